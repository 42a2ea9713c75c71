//! The topology crate, through its public API.

mod damaged;
mod dialects;
mod generated;
mod limits;
mod lookups;
mod name_maps;
mod port_lists;
mod routes;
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
