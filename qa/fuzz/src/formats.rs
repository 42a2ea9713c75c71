//! The readers of dumps, cabling plans and forwarding tables. An input is a file.

use madrigal::health::diff;
use madrigal::snapshot::Snapshot;
use madrigal::topology::{parse, parse_tables};

use crate::{Target, assert_printable, lab, topology};

macro_rules! samples {
    ($($name:literal),*) => {
        vec![$(include_bytes!(concat!("../../../fabric/topology/tests/topology/", $name)).into()),*]
    };
}

pub const DUMPS: Target = Target {
    name: "dumps",
    check,
    seeds: || {
        samples![
            "pair.lst",
            "pair.db_csv",
            "pair.net_dump",
            "pair.iblinkinfo",
            "pair.iblinkinfo-l"
        ]
    },
    words: "Rt|LOG=INI|SPD=FDR10|(FDR10)|Router:|Initialize|1X|N/A|MF0;|65535|255|\r\n",
};

pub const PLANS: Target = Target {
    name: "plans",
    check,
    seeds: || [samples!["plan.xlsx"], vec![SHEET.into(), IBDM.into()]].concat(),
    words: "guid|peer_guid|lid|width|Type|Ethernet|HCA|Location|;|\t|\"|#|IB1/5|1/1/1/2|U2/P1|255|\
        0x00aa000000000010|Aggregation Node|CFG:|\r\n",
};

pub const TABLES: Target = Target {
    name: "tables",
    check: |input| parse_tables("input", input).map_or_else(assert_printable, drop),
    seeds: || vec![FORWARDING.into()],
    words: "Multicast|0xbfff|255|\r\n",
};

const SHEET: &str = "Hall 2\nRack,U,Name,Port,Rack,U,Name,Port,Speed\nR1,7,oak,HCA-1,R2,40,leaf,1/2/1,4xNDR\n\
    ,,leaf,1/2/2,,,core,Blade 3_Port 2/17\n,,elm,1,,,leaf,1/3/1\n";
const IBDM: &str = "MQM8700 leaf\n  P1 -4x-50G-> HCA_2 oak U2/P1\n  P2 -> MTS14400 core L1/P1\n";
const FORWARDING: &str = "dump_ucast_routes: Switch 0x10\n0x0001 : 003  : 01   : yes\n0x0002 : UNREACHABLE\n\
    Unicast lids [0-3] of switch Lid 1 guid 0x20 ('a'):\n0x0001 001 # host\n";

/// What loads is a sound graph, and can be compared with a fabric either way round.
fn check(input: &[u8]) {
    topology::check(input);
    if let Ok(loaded) = parse("input", input) {
        let (file, lab) = (Snapshot::from(loaded), Snapshot::plan(lab()));
        for comparison in [diff(&file, &lab), diff(&lab, &file)] {
            comparison.changes.iter().for_each(assert_printable);
            comparison.unplaced.iter().for_each(assert_printable);
        }
        madrigal::health::check(&file)
            .findings
            .iter()
            .for_each(assert_printable);
    }
}
