//! The topology crate, through its public API.

mod damaged;
mod dialects;
mod dumps;
mod generated;
mod levels;
mod limits;
mod lookups;
mod name_maps;
mod plan_limits;
mod plans;
mod port_lists;
mod routes;
mod short_names;
mod workbooks;
mod writer;

use madrigal_topology::{Loaded, Topology};

/// Two switches with a self-cable, a two-port adapter and a router.
const LAB: &str = include_str!("lab.topo");

#[track_caller]
fn load(text: impl AsRef<[u8]>) -> Loaded {
    madrigal_topology::parse("f", text.as_ref()).unwrap_or_else(|error| panic!("{error}"))
}

/// Loads a file that must draw no warning.
#[track_caller]
fn clean(text: impl AsRef<[u8]>) -> Topology {
    let loaded = load(text);
    assert_eq!(loaded.warnings, []);
    loaded.topology
}

fn written(topology: &Topology) -> String {
    let mut text = Vec::new();
    topology.write_ibnetdiscover(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// `LAB` with the first `old` replaced.
#[track_caller]
fn edited(old: &str, new: &str) -> String {
    assert!(LAB.contains(old), "{old}");
    LAB.replacen(old, new, 1)
}

/// The width and speed of a port, as in `4xHDR`.
fn rate(topology: &Topology, node: &str, port: u8) -> String {
    let port = topology.find(node).unwrap().port(port).unwrap();
    format!("{}{}", port.width(), port.speed())
}

/// Each cable as `NAME[PORT] NAME[PORT]`, with a switch's name in angle brackets, sorted.
fn cables(topology: &Topology) -> Vec<String> {
    let end = |port: madrigal_topology::Port| match port.node() {
        node if node.is_switch() => format!("<{}>[{}]", node.description(), port.number()),
        node => format!("{}[{}]", node.description(), port.number()),
    };
    let cable = |(a, b)| {
        let mut ends = [end(a), end(b)];
        ends.sort();
        ends.join(" ")
    };
    let mut cables = Vec::from_iter(topology.links().map(cable));
    cables.sort();
    cables
}

#[track_caller]
fn error_of(text: impl AsRef<[u8]>) -> String {
    let loaded = madrigal_topology::parse("f", text.as_ref());
    loaded.unwrap_err().to_string()
}

#[track_caller]
fn assert_fails(text: impl AsRef<[u8]>, start: &str) {
    let error = error_of(text);
    assert!(error.starts_with(start), "{error}");
}

fn utf16(text: &str) -> Vec<u8> {
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}
