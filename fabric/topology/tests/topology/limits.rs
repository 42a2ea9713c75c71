//! The largest files that load, and the smallest that do not.

use std::fs;
use std::io::Read;
use std::path::Path;

use madrigal_topology::read_stream;

use crate::damaged::assert_refused;
use crate::{LAB, load};

const NODE: &str = "Hca 1 \"a\"\n";

#[test]
fn a_file_holds_256_mib() {
    let comment = format!("#{}\n", "x".repeat(4094));
    let mut text = comment.repeat((256 << 20) / comment.len());
    text.replace_range(..=NODE.len(), &format!("{NODE}#"));
    assert_eq!(load(&text).topology.node_count(), 1);
    let error = read_stream(Path::new("f"), text.as_bytes().chain(&b"\n"[..]), None).unwrap_err();
    assert!(error.cause().contains("limit of 256 MiB"), "{error}");

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("whole"), text).unwrap();
    fs::write(folder.path().join("outer"), "include \"whole\"").unwrap();
    madrigal_topology::load(folder.path().join("whole")).unwrap();
    let error = madrigal_topology::load(folder.path().join("outer")).unwrap_err();
    assert!(error.cause().contains("limit of 256 MiB"), "{error}");
}

#[test]
fn a_file_holds_8388608_lines() {
    let text = format!("{NODE}{}", "\n".repeat(8_388_607));
    load(&text);
    assert_refused(text + "\n", 8_388_609, "limit of 8388608 lines");
}

#[test]
fn an_id_holds_256_bytes() {
    let node = |length| format!("Hca 1 \"{}\"\n", "n".repeat(length));
    load(node(256));
    assert_refused(node(257), 1, "limit of 256 bytes");
}

#[test]
fn a_file_may_follow_16384_includes() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("empty"), "").unwrap();
    let including = |count| {
        let text = format!("{}{LAB}", "include \"empty\"\n".repeat(count));
        fs::write(folder.path().join("f"), text).unwrap();
        madrigal_topology::load(folder.path().join("f"))
    };
    including(16_384).unwrap();
    let error = including(16_385).unwrap_err();
    assert!(error.cause().contains("16384 includes"), "{error}");
}

#[test]
#[ignore = "makes 4 million ports, three times"]
fn a_topology_holds_262144_nodes_and_4194304_ports() {
    let switches =
        |count, ports| String::from_iter((0..count).map(|id| format!("Switch {ports} \"{id}\"\n")));
    // Each has a port 0 too.
    assert_eq!(load(switches(262_144, 15)).topology.node_count(), 262_144);
    assert_refused(switches(262_145, 1), 262_145, "more than 262144 nodes");
    let text = switches(262_143, 15) + "Switch 16 \"last\"\n";
    assert_refused(text, 262_144, "more than 4194304 ports");
}

#[test]
fn a_node_has_up_to_255_ports() {
    let topology = load("Switch 255 \"a\"\n").topology;
    assert!(topology.find("a").unwrap().port(255).is_some());
    assert_refused("Switch 256 \"a\"\n", 1, "port count from 1 to 255");
}

#[test]
fn a_fat_tree_has_up_to_48054_hosts() {
    madrigal_topology::load("fat-tree:48054").unwrap();
    let error = madrigal_topology::load("fat-tree:48055").unwrap_err();
    assert!(error.cause().contains("1 to 48054"), "{error}");
}

#[test]
fn a_description_holds_64_bytes() {
    for (length, warnings) in [(64, 0), (65, 1)] {
        let loaded = load(described_adapters(1, length));
        let node = loaded.topology.nodes().next().unwrap();
        assert_eq!(node.description_bytes(), [b'd'; 64]);
        assert_eq!(loaded.warnings.len(), warnings);
    }
}

#[test]
fn past_20_warnings_the_rest_are_counted() {
    for (adapters, summaries) in [(20, 0), (21, 1)] {
        let warnings = load(described_adapters(adapters, 65)).warnings;
        let count = |text| {
            warnings
                .iter()
                .filter(|it| it.to_string().contains(text))
                .count()
        };
        assert_eq!(
            ["description", ": 1 more warnings"].map(count),
            [20, summaries]
        );
    }
}

fn described_adapters(count: usize, length: usize) -> String {
    let adapter = |id| format!("Hca 1 \"{id}\" # \"{}\"\n", "d".repeat(length));
    (0..count).map(adapter).collect()
}
