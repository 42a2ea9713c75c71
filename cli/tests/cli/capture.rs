//! tshark reads `--pcap` captures, and finds in them what we print.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use madrigal::wire::PerfCapabilities;
use madrigal::{Class, Counter, CounterTable, PerfAgent, Simulator};
use madrigal_test_support::have_program;
use serde_json::Value;

use crate::support::SITE;
use crate::{Run, madrigal};

const COUNTERS: [(Counter, &str); 16] = [
    (Counter::SymbolErrorCounter, "symbolerrorcounter"),
    (
        Counter::LinkErrorRecoveryCounter,
        "linkerrorrecoverycounter",
    ),
    (Counter::LinkDownedCounter, "linkdownedcounter"),
    (Counter::PortRcvErrors, "portrcverrors"),
    (
        Counter::PortRcvRemotePhysicalErrors,
        "portrcvremotephysicalerrors",
    ),
    (
        Counter::PortRcvSwitchRelayErrors,
        "portrcvswitchrelayerrors",
    ),
    (Counter::PortXmitDiscards, "portxmitdiscards"),
    (
        Counter::PortXmitConstraintErrors,
        "portxmitconstrainterrors",
    ),
    (Counter::PortRcvConstraintErrors, "portrcvconstrainterrors"),
    (
        Counter::LocalLinkIntegrityErrors,
        "locallinkintegrityerrors",
    ),
    (
        Counter::ExcessiveBufferOverrunErrors,
        "excessivebufferoverrunerrors",
    ),
    (Counter::Vl15Dropped, "vl15dropped"),
    (Counter::PortXmitData, "portxmitdata"),
    (Counter::PortRcvData, "portrcvdata"),
    (Counter::PortXmitPkts, "portxmitpkts"),
    (Counter::PortRcvPkts, "portrcvpkts"),
];

/// The requests in a capture, in which each record ends with its MAD and two checksums.
pub fn requests(capture: &Path) -> Vec<madrigal::Mad> {
    let (bytes, mut mads) = (std::fs::read(capture).unwrap(), Vec::new());
    let mut rest = &bytes[24..];
    while let Some((header, records)) = rest.split_first_chunk::<16>() {
        let length = u32::from_le_bytes(header[8..12].try_into().unwrap());
        let record;
        (record, rest) = records.split_at(length as usize);
        mads.push(madrigal::Mad::from_bytes(
            *record[..record.len() - 6].last_chunk().unwrap(),
        ));
    }
    assert!(mads.iter().all(|mad| mad.base_version() == 1));
    // The acknowledgements of a table ask for nothing.
    mads.retain(|mad| !mad.method().has_response_bit());
    mads
}

type Rows = BTreeSet<Vec<u64>>;

fn number(text: &str) -> u64 {
    let hex = text
        .strip_prefix("0x")
        .map(|digits| u64::from_str_radix(digits, 16));
    hex.unwrap_or_else(|| text.parse())
        .unwrap_or_else(|_| panic!("{text:?}"))
}

fn json_number(value: &Value) -> u64 {
    value
        .as_u64()
        .unwrap_or_else(|| number(value.as_str().unwrap()))
}

/// For each group of fields, their values in the responses that have them all. One run of tshark
/// serves every group, since it is slow to start.
fn decode<const N: usize>(capture: &Path, groups: [Vec<String>; N]) -> [Rows; N] {
    let mut tshark = Command::new("tshark");
    tshark.arg("-r").arg(capture).args([
        "-T",
        "fields",
        "-e",
        "_ws.malformed",
        "-e",
        "infiniband.mad.method",
    ]);
    tshark.args(
        groups
            .iter()
            .flatten()
            .map(|field| format!("-einfiniband.{field}")),
    );
    let mut found = [const { Rows::new() }; N];
    for line in Run::of(&mut tshark).done().stdout.lines() {
        let mut fields = line.split('\t');
        assert_eq!(fields.next(), Some(""), "malformed: {line}");
        let is_response = number(fields.next().unwrap()) == 0x81;
        for (group, rows) in groups.iter().zip(&mut found) {
            let values: Vec<&str> = fields.by_ref().take(group.len()).collect();
            if is_response && !values.contains(&"") {
                rows.insert(values.into_iter().map(number).collect());
            }
        }
    }
    found
}

#[test]
fn tshark_finds_our_values_in_the_capture() {
    if !have_program("tshark", "tshark") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (socket, capture) = (folder.path().join("socket"), folder.path().join("capture"));
    let sim = Simulator::builder().socket(&socket).start(SITE).unwrap();
    // An agent without the extended attribute, so that it is read by PortCounters.
    let mut table = CounterTable::new(1..=1).with_capabilities(PerfCapabilities::default());
    for ((counter, _), place) in COUNTERS.into_iter().zip(0..) {
        table.set(1, counter, counter.narrow_max().unwrap() - 1 - place);
    }
    sim.add_agent("oak HCA-1", Class::PERFORMANCE, PerfAgent::new(table))
        .unwrap();
    let run = |name| {
        let (socket, capture) = (socket.to_str().unwrap(), capture.to_str().unwrap());
        madrigal(&["--fabric", socket, "--pcap", capture, "--json", name])
            .done()
            .json_lines()
    };
    let (fabric, counters) = (run("discover").remove(0), run("counters").remove(0));

    let fields = |attribute: &str, names: &[&str]| {
        names
            .iter()
            .map(|name| format!("{attribute}.{name}"))
            .collect()
    };
    let mut port_fields: Vec<String> =
        fields("portinfo", &["lid", "lmc", "linkwidthactive", "portstate"]);
    port_fields.push("mad.attributemodifier".into());
    let [nodes, ports, readings] = decode(
        &capture,
        [
            fields(
                "nodeinfo",
                &[
                    "nodeguid",
                    "systemimageguid",
                    "numports",
                    "deviceid",
                    "vendorid",
                ],
            ),
            port_fields,
            fields("portcounters", &COUNTERS.map(|(_, field)| field)),
        ],
    );

    let node = |node: &Value| {
        [
            "guid",
            "system_guid",
            "port_count",
            "device_id",
            "vendor_id",
        ]
        .map(|key| json_number(&node[key]))
        .to_vec()
    };
    assert_eq!(
        nodes,
        fabric["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .map(node)
            .collect()
    );
    for end in fabric["links"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|link| [&link["from"], &link["to"]])
    {
        let [lid, lmc, number] = ["lid", "lmc", "port"].map(|key| json_number(&end[key]));
        let width = if end["width"] == "1x" { 1 } else { 2 };
        assert!(
            ports.iter().any(|port| port[2..] == [width, 4, number]),
            "{end}"
        );
        assert!(
            ports
                .iter()
                .any(|port| port[..2] == [lid, lmc] && [0, number].contains(&port[4])),
            "{end}"
        );
    }
    let ours = COUNTERS.map(|(counter, _)| json_number(&counters["counters"][counter.name()]));
    assert_eq!(readings, Rows::from([ours.to_vec()]));
    assert_eq!(ours[15], u64::from(u32::MAX) - 16);
}
