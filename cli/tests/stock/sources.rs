//! Generated fabrics and port lists, as the stock tools see them.

use std::collections::BTreeSet;

use madrigal::topology::{self, Port, Topology};
use madrigal_test_support::{Ibsim, OpenSm, have_program};

use crate::fabric::Fabric;
use crate::manager::{assert_no_errors, bring_up, prepare};

/// Has an adapter with two ports, a cable from a switch to itself, and five speeds.
const SITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/site.topo");

/// All that a port list tells of each cable.
fn cables(fabric: &Topology) -> BTreeSet<[String; 2]> {
    let end = |port: Port| {
        let (node, number, lid) = (port.node(), port.number(), port.lid());
        let rate = format!("{}{}", port.width(), port.speed());
        format!(
            "{} {} {} {number} {lid} {rate}",
            node.node_type(),
            node.description(),
            port.guid()
        )
    };
    fabric
        .links()
        .flat_map(|(a, b)| [[end(a), end(b)], [end(b), end(a)]])
        .collect()
}

#[track_caller]
fn assert_same(text: &[u8], expected: &Topology) -> Topology {
    let found = topology::parse("output", text).unwrap().topology;
    assert_eq!(cables(&found), cables(expected));
    assert_eq!(found.node_count(), expected.node_count());
    assert_eq!(
        found.origin().unwrap().guid(),
        expected.origin().unwrap().guid()
    );
    found
}

#[test]
fn opensm_routes_the_generated_shapes() {
    for source in ["dragonfly:73", "rails:33"] {
        let Some(fabric) = prepare(&[source]) else {
            return;
        };
        let planned = topology::load(source).unwrap().topology;
        let check = || {
            assert_same(fabric.run("madrigal discover").as_bytes(), &planned);
            let rows = fabric.run("madrigal counters --timeout 5000");
            assert_eq!(rows.lines().count(), 2 * planned.link_count());
        };
        check();
        let _opensm = bring_up(&fabric, "");
        check();
        assert_same(
            fabric.run("ibnetdiscover --timeout=5000").as_bytes(),
            &planned,
        );
        assert_no_errors(&fabric);
    }
}

#[test]
fn a_port_list_of_the_simulator_loads_as_the_same_fabric() {
    if !have_program("ibnetdiscover", "infiniband-diags") {
        return;
    }
    for source in [SITE, "dragonfly:20"] {
        let fabric = Fabric::start(&[source]);
        let whole = topology::parse("whole", fabric.run("madrigal discover").as_bytes());
        let list = fabric.run("ibnetdiscover --timeout=5000 -p");
        let listed = assert_same(list.as_bytes(), &whole.unwrap().topology);

        let path = fabric.scratch().join("ports");
        std::fs::write(&path, &list).unwrap();
        let replayed = Fabric::start(&[path.to_str().unwrap()]);
        assert_same(replayed.run("madrigal discover").as_bytes(), &listed);
    }
}

#[test]
fn a_port_list_of_ibsim_loads_as_the_same_fabric() {
    let mut text = Vec::new();
    topology::fat_tree(40)
        .unwrap()
        .write_ibnetdiscover(&mut text)
        .unwrap();
    if !have_program("ibnetdiscover", "infiniband-diags") {
        return;
    }
    let Some(ibsim) = Ibsim::start_or_skip(text, OpenSm::Once) else {
        return;
    };
    let run = |options: &[&str]| {
        let mut command = ibsim.command("timeout");
        command
            .args(["120", "ibnetdiscover", "--timeout=5000"])
            .args(options);
        command.output().unwrap().stdout
    };
    let whole = topology::parse("whole", &run(&[])).unwrap().topology;
    let listed = topology::parse("list", &run(&["-p"])).unwrap().topology;
    assert_eq!(cables(&listed), cables(&whole));
    assert_eq!(listed.node_count(), 45);
}
