//! The reader of topology files. An input is a file.

use madrigal::topology::{Node, Port, Topology, fat_tree, parse};
use madrigal::{Guid, Simulator};

use crate::{LAB, Target, assert_printable, check_start};

pub const TARGET: Target = Target {
    name: "topology",
    check,
    seeds,
    words: "Ca|Hca|Rt|Switch|Chassis |base port 0|enhanced port 0|caguid=|rtguid=|switchguid=|\
        hcaguids |switchguids |sysimgguid=|vendid=|devid=|include |module|pdebug|do |[ext 1]|\
        lid |lmc |width|speed|extspeed|w=|s=|e=|12x|SDR|FDR10|NDR|\r\n|\u{feff}|\
        49151|65535|255|0xffffffffffffffff",
};

/// ibsim's own dialect, which has names and no GUIDs.
const HANDWRITTEN: &str = "switchguids 0x100\nSwitch 4 \"s\"\n[1] \"a\"[1] w=4 s=2\n\
    [2] \"b\"[2]\n\nHca 1 \"a\"\n[1] \"s\"[1]\n\nHca 2 \"b\"\n[2] \"s\"[2]\ndo Dump\n";

const PORT_LIST: &str = "\
    CA 2 1 0x0000000000000021 4x HDR - SW 1 3 0x0000000000000010 ( 'oak' - 'leaf' )\n\
    SW 1 3 0x0000000000000010 4x HDR - CA 2 1 0x0000000000000021 ( 'leaf' - 'oak' )\n\
    SW 1 2 0x0000000000000010 1x SDR - RT 9 2 0x0000000000000051 ( 'leaf' - 'gate' )\n\
    SW 1 1 0x0000000000000010 ?? undefined (0) 'leaf'\n";

pub fn check(input: &[u8]) {
    match parse("input", input) {
        Err(error) => assert_printable(error),
        Ok(loaded) => {
            loaded.warnings.iter().for_each(assert_printable);
            check_graph(&loaded.topology);
            check_start(
                Simulator::builder()
                    .virtual_time()
                    .start_topology(loaded.topology),
            );
        }
    }
}

fn written(topology: &Topology) -> String {
    let mut text = Vec::new();
    topology.write_ibnetdiscover(&mut text).unwrap();
    String::from_utf8(text).expect("what is written is text")
}

/// Cables have two ends, GUIDs name their nodes, and the file that is written reads back.
pub fn check_graph(topology: &Topology) {
    for node in topology.nodes() {
        assert_eq!(topology.node_by_guid(node.guid()).unwrap().id(), node.id());
        for port in node.cabled_ports() {
            assert_eq!(port.peer().unwrap().peer().unwrap().id(), port.id());
        }
    }
    // A GUID of 0 asks the reader for a new one, and a port without a cable has no line.
    let has_guids = |node: Node| {
        let mut ports = node.cabled_ports().chain(node.port(0));
        node.guid() != Guid(0) && ports.all(|port| port.guid() != Guid(0))
    };
    let copy = read_back(topology);
    if topology.nodes().all(has_guids) && topology.origin().is_none_or(Port::is_cabled) {
        assert_eq!(written(&copy), written(topology));
    }
}

pub fn read_back(topology: &Topology) -> Topology {
    let copy = parse("copy", written(topology).as_bytes())
        .unwrap()
        .topology;
    assert_eq!(copy.node_count(), topology.node_count());
    assert_eq!(copy.link_count(), topology.link_count());
    copy
}

/// As Windows saves text.
pub fn utf16(text: &str) -> Vec<u8> {
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let files = [LAB, HANDWRITTEN, PORT_LIST, &written(&fat_tree(2).unwrap())].map(Vec::from);
    files.into_iter().chain([utf16(HANDWRITTEN)]).collect()
}
