//! The built-in administrator's tables and services, as OpenSM's tools read them.

use madrigal::wire::{MulticastForwardingBlock, MulticastForwardingRecord};
use madrigal::{Gsi, Lid, Provider, SaClient, SmpClient};

use crate::fabric::{assert_has, field};
use crate::manager::{bring_up, prepare};

#[test]
fn osmtest_registers_services_and_finds_them_by_key() {
    if let Some(fabric) = prepare(&["fat-tree:8"]) {
        let printed = fabric.run("osmtest -f s -t 5000");
        assert_has(&printed, "TEST \"Services Registration\" PASS");
    }
}

#[test]
fn the_tables_that_opensm_wrote_read_the_same_after_it_has_gone() {
    let Some(fabric) = prepare(&["fat-tree:8"]) else {
        return;
    };
    let settings = "qos TRUE\nqos_vlarb_low 1:11,2:22\nqos_vlarb_high 3:33\n\
                    qos_swe_sl2vl 7,6,5,4,3,2,1,0,7,6,5,4,3,2,1,0\n\
                    qos_ca_sl2vl 1,1,1,1,2,2,2,2,3,3,3,3,4,4,4,4\n";
    let file = fabric.scratch().join("opensm.conf");
    std::fs::write(file, fabric.read("opensm.conf") + settings).unwrap();
    let queries = ["SL2VL 3", "SL2VL 9/2/5", "VLAR 3/1/1", "VLAR 9/5/3"];
    let ask = || queries.map(|query| fabric.run(&format!("saquery {query}")));
    let opensm = bring_up(&fabric, "");
    let theirs = ask();
    drop(opensm);
    assert_has(&theirs[0], "VL: 1| 1| 1| 1| 2|");
    assert_has(&theirs[1], "VL: 7| 6| 5|");
    assert_has(&theirs[2], "11|22|");
    assert_has(&theirs[3], "33|");
    assert_eq!(ask(), theirs);
    let count = |query| fabric.run(query).matches("Record dump").count();
    assert_eq!(count("saquery SL2VL"), 8 + 2 * 37 * 37);
    assert_eq!(count("saquery VLAR"), 2 * (8 + 2 * 37));
}

#[test]
fn a_multicast_block_is_a_record_once_it_is_written() {
    let Some(fabric) = prepare(&["fat-tree:8"]) else {
        return;
    };
    assert_eq!(fabric.run("saquery MFTR"), "");
    let socket = fabric.run("printenv MADRIGAL_FABRIC");
    let port = Provider::simulator(socket.trim_end()).default_port();
    let client = Gsi::open(&port.unwrap()).unwrap().client().unwrap();
    let mut block = MulticastForwardingBlock::default();
    block.set(3, 0x0106);
    let smp = SmpClient::new(&client);
    smp.set(Lid(9), 1 << 28 | 2, &block).unwrap();

    let printed = fabric.run("saquery MFTR 9/1/2");
    let place = ["LID", "Position", "Block"].map(|name| field(&printed, name));
    assert_eq!(place, ["9", "1", "2"]);
    assert_has(&printed, "0xc043\t0x0106");
    let sa = SaClient::new(&client).unwrap();
    let query = MulticastForwardingRecord::query().position(1);
    assert_eq!(sa.get(&query.block(2)).unwrap().unwrap().ports(), block);
    assert_eq!(sa.get(&query.block(1)).unwrap(), None);
}
