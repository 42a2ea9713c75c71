//! Finding nodes, and giving them LIDs.

use madrigal_topology::FindError;
use madrigal_wire::Lid;

use crate::{LAB, clean, load, written};

#[test]
fn a_node_is_found_by_lid_guid_or_description() {
    let lab = clean(LAB);
    for (name, port) in [
        ("4", 1),
        ("7", 1),
        ("0x8", 2),
        ("0xaa000000000020", 1),
        ("00aa000000000022", 2),
        ("00aa:0000:0000:0022", 2),
        ("oak  HCA-1", 1),
    ] {
        let found = lab.find_port(name).unwrap();
        assert_eq!(
            (&*found.node().description(), found.number()),
            (" oak  HCA-1 ", port),
            "{name}"
        );
    }
    assert_eq!(
        lab.find("9").unwrap_err().to_string(),
        "no node has the LID 9"
    );
    let twins = clean(LAB.replace("gate", "spine"));
    assert!(
        matches!(twins.find("spine"), Err(FindError::Ambiguous(why)) if why.contains("0x00aa000000000040"))
    );
}

#[test]
fn fresh_lids_go_only_to_ports_that_need_them() {
    let mut sound = clean(LAB);
    assert_eq!(sound.assign_lids(), Ok(vec![]));
    assert_eq!(written(&sound), LAB);

    let text = LAB
        .replace("lid 4 ", "lid 65535 ")
        .replace("lid 3 ", "lid 2 ")
        .replace("lid 8 ", "lid 0 ");
    let mut lab = load(text).topology;
    let changes: Vec<_> = lab
        .assign_lids()
        .unwrap()
        .iter()
        .map(|c| (c.old.0, c.new.0))
        .collect();
    assert_eq!(changes, [(65535, 4), (0, 3), (2, 8)]);
    assert_eq!(
        lab.port_by_lid(Lid(8)).unwrap().node().description(),
        "gate"
    );
    assert_eq!(lab.lid_clashes().count(), 0);
}

#[test]
fn running_out_of_lids_is_an_error() {
    let switches = |count| -> String {
        (0..count)
            .map(|i| format!("Switch 1 \"{i}\" # lmc 7\n"))
            .collect()
    };
    assert!(load(switches(383)).topology.assign_lids().is_ok());
    assert_eq!(
        load(switches(384))
            .topology
            .assign_lids()
            .unwrap_err()
            .ports,
        384
    );
}

#[test]
fn an_adapter_passes_nothing_on() {
    let loaded = load(
        "Hca 1 \"a\"\n[1] \"b\"[1]\nHca 2 \"b\"\n[1] \"a\"\n[2] \"c\"\nHca 1 \"c\"\n[1] \"b\"[2]",
    );
    let fabric = loaded.topology;
    assert_eq!(
        fabric.reachable_from(fabric.origin().unwrap().id()),
        [true, true, false]
    );
}
