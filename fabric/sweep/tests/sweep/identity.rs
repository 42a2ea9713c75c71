//! A reading belongs to the node that it is shown for.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use madrigal_gsi::{Gsi, Verdict};
use madrigal_probes::{Cause, Value};
use madrigal_snapshot::FactState;
use madrigal_sweep::{CounterRow, CounterSweep, Survey, discover, inventory};
use madrigal_topology::{Node, Topology, TopologyBuilder};
use madrigal_wire::{Class, Counter, Mad};

use crate::Bench;

const HOSTS: [&str; 2] = ["host00002 HCA-1", "host00003 HCA-1"];

/// The fabric as it would have been discovered before the two hosts exchanged their LIDs.
pub fn with_lids_swapped(fabric: &Topology) -> Topology {
    let [a, b] = HOSTS.map(|name| fabric.find_port(name).unwrap());
    let mut builder = TopologyBuilder::resume(fabric.clone());
    builder.set_lid(a.id(), b.lid(), 0);
    builder.set_lid(b.id(), a.lid(), 0);
    builder.finish()
}

pub fn failures(topology: &Topology, rows: &[CounterRow]) -> Vec<(String, Cause)> {
    let name = |row: &CounterRow| topology.port(row.port).node().description().into();
    let failure = |row: &CounterRow| Some((name(row), row.counters.as_ref().err()?.cause()));
    rows.iter().filter_map(failure).collect()
}

pub fn both_moved() -> [(String, Cause); 2] {
    HOSTS.map(|name| (name.into(), Cause::Moved))
}

#[test]
fn lids_that_changed_before_a_sweep_give_errors_and_no_rows() {
    let bench = Bench::fat_tree(36);
    let stale = with_lids_swapped(&bench.fabric);
    let rows = CounterSweep::new(&stale).run(&bench.client).unwrap();
    assert_eq!(failures(&stale, &rows), both_moved());

    let rows = inventory(&bench.client, &stale).unwrap();
    let failed = Vec::from_iter(rows.iter().filter(|row| row.error.is_some()));
    assert_eq!(failed.len(), 2);
    assert!(
        failed
            .iter()
            .all(|row| row.serial.is_none() && row.firmware.is_none())
    );
}

#[test]
fn lids_that_changed_since_discovery_leave_gaps_in_a_snapshot() {
    let bench = Bench::fat_tree(36);
    bench
        .sim
        .set_counter(HOSTS[0], 1, Counter::SymbolErrorCounter, 77)
        .unwrap();
    let mut found = discover(&bench.client).unwrap();
    found.topology = with_lids_swapped(&found.topology);
    let snapshot = Survey::new(&bench.client).complete(found).unwrap();
    for name in HOSTS {
        let port = snapshot.topology().find_port(name).unwrap();
        let moved = FactState::Unknown(Cause::Moved);
        assert_eq!(snapshot.fact(port, "SymbolErrorCounter"), moved);
        assert_eq!(snapshot.fact(port.node(), "serial"), moved);
    }
    let other = snapshot.topology().find_port("host00004 HCA-1").unwrap();
    assert_eq!(
        snapshot.fact(other, "SymbolErrorCounter"),
        FactState::Known(Value::Count(0))
    );
}

#[test]
fn another_node_with_the_same_lid_in_the_same_place_is_not_taken_for_it() {
    let bench = Bench::fat_tree(4);
    let mut sweep = CounterSweep::new(&bench.fabric);
    assert_eq!(
        failures(&bench.fabric, &sweep.run(&bench.client).unwrap()),
        []
    );
    bench.sim.control(&["set-guid", HOSTS[0], "0x77"]).unwrap();
    let rows = sweep.run(&bench.client).unwrap();
    assert_eq!(failures(&bench.fabric, &rows), both_moved()[..1]);
}

#[test]
fn a_dead_link_on_the_way_is_gone_round() {
    let bench = Bench::fat_tree(648);
    let mut sweep = CounterSweep::new(&bench.fabric);
    // The first of the local leaf's uplinks is on the route to every other leaf.
    bench.sim.link_down("leaf001", 19).unwrap();
    let (rows, ..) = bench.measure(|| sweep.run(&bench.client).unwrap());
    assert_eq!(failures(&bench.fabric, &rows), []);
    let (rows, time, _) = bench.measure(|| sweep.run(&bench.client).unwrap());
    assert_eq!(failures(&bench.fabric, &rows), []);
    assert!(
        time < Duration::from_millis(100),
        "the way round is not kept: {time:?}"
    );
}

#[test]
fn a_topology_that_was_seen_from_elsewhere_will_do() {
    let bench = Bench::fat_tree(100);
    let mut sweep = CounterSweep::new(&bench.fabric);
    for node in ["host00090 HCA-1", "leaf003", "host00001 HCA-1"] {
        let client = Gsi::open(&bench.sim.port_on(node).unwrap())
            .unwrap()
            .client()
            .unwrap();
        assert_eq!(failures(&bench.fabric, &sweep.run(&client).unwrap()), []);
    }
}

#[test]
fn no_smp_is_routed_by_lid() {
    let bench = Bench::fat_tree(36);
    let capture = tempfile::NamedTempFile::new().unwrap();
    bench.gsi.start_capture(capture.reopen().unwrap()).unwrap();
    Survey::new(&bench.client).take().unwrap();
    bench.gsi.finish_capture().unwrap();
    let bytes = std::fs::read(capture.path()).unwrap();
    // A Get begins with its base version, class, class version and method, and a status of 0.
    let gets_of = |class| {
        bytes
            .windows(6)
            .filter(|it| *it == [1, class, 1, 1, 0, 0])
            .count()
    };
    assert!(gets_of(0x81) > 2 * bench.fabric.node_count());
    assert_eq!(gets_of(0x01), 0);
}

#[test]
fn a_switch_is_asked_once_what_it_offers() {
    let bench = Bench::fat_tree(36);
    let asked = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&asked);
    let counting = move |mad: &mut Mad| {
        count.fetch_add(usize::from(mad.attribute_id().0 == 1), Ordering::Relaxed);
        Verdict::Pass
    };
    let leaf = bench.fabric.find("leaf002").map(Node::lid).unwrap();
    bench
        .sim
        .add_agent(leaf, Class::PERFORMANCE, counting)
        .unwrap();
    let mut sweep = CounterSweep::new(&bench.fabric);
    for _ in 0..2 {
        sweep.run(&bench.client).unwrap();
    }
    assert_eq!(asked.load(Ordering::Relaxed), 1);
}
