//! Routes reach everything, make no credit loop, and are balanced.

use std::collections::{HashSet, VecDeque};

use madrigal_topology::{Node, NodeSpec, Port, Routes, Topology, TopologyBuilder, fat_tree};
use madrigal_wire::{Guid, Lid, NodeType};
use proptest::prelude::*;

use crate::{LAB, clean};

/// The ports by which a packet leaves each switch on its way.
fn walk<'a>(routes: &Routes, mut switch: Node<'a>, lid: Lid) -> Option<Vec<Port<'a>>> {
    let mut exits = Vec::new();
    while switch.is_switch() {
        let exit = switch.port(routes.next_hop(switch.id(), lid)?).unwrap();
        let Some(peer) = exit.peer() else { break };
        exits.push(exit);
        assert!(exits.len() < 1000, "a loop");
        switch = peer.node();
    }
    assert!(switch.ports().any(|port| port.lid() == lid));
    Some(exits)
}

fn distances(topology: &Topology, from: Node) -> Vec<Option<usize>> {
    let mut distances = vec![None; topology.node_count()];
    let mut queue = VecDeque::from([(from, 0)]);
    while let Some((node, distance)) = queue.pop_front() {
        if distances[node.id().index()].is_none() {
            distances[node.id().index()] = Some(distance);
            queue.extend(
                node.ports()
                    .filter_map(Port::peer)
                    .map(|peer| (peer.node(), distance + 1)),
            );
        }
    }
    distances
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn routes_reach_all_that_cables_join_and_no_links_wait_in_a_circle(cables in prop::collection::vec((0..70usize, 0..70usize), 40..120)) {
        let mut builder = TopologyBuilder::new();
        let switches: Vec<_> = (1..=70)
            .map(|guid| builder.add_node(NodeSpec::new(NodeType::Switch, Guid(guid), 240)).unwrap())
            .collect();
        for (&(a, b), number) in cables.iter().zip(1..) {
            let [a, b] = [(a, number), (b, number + 120)]
                .map(|(switch, port)| builder.topology().node(switches[switch]).port(port).unwrap().id());
            builder.connect(a, b).unwrap();
        }
        let mut fabric = builder.finish();
        fabric.assign_lids().unwrap();
        let routes = Routes::new(&fabric);
        let mut waits = HashSet::new();
        for from in fabric.nodes() {
            for (to, distance) in fabric.nodes().zip(distances(&fabric, from)) {
                let exits = walk(&routes, from, to.lid());
                prop_assert_eq!(exits.is_some(), distance.is_some());
                waits.extend(exits.unwrap_or_default().windows(2).map(|it| (it[0].id(), it[1].id())));
            }
        }
        while !waits.is_empty() {
            let (waiting, before) = (HashSet::<_>::from_iter(waits.iter().map(|it| it.0)), waits.len());
            waits.retain(|it| waiting.contains(&it.1));
            prop_assert!(waits.len() < before, "a credit loop");
        }
    }
}

#[test]
fn on_a_tree_each_route_to_a_host_is_a_shortest_path() {
    let tree = fat_tree(700).unwrap();
    let routes = Routes::new(&tree);
    for leaf in tree
        .nodes()
        .filter(|it| it.description().starts_with("leaf"))
    {
        for (to, distance) in tree
            .nodes()
            .zip(distances(&tree, leaf))
            .filter(|it| !it.0.is_switch())
        {
            assert_eq!(walk(&routes, leaf, to.lid()).map(|it| it.len()), distance);
        }
    }
}

#[test]
fn traffic_between_pods_loads_every_level_evenly() {
    let tree = fat_tree(1296).unwrap();
    let routes = Routes::new(&tree);
    let mut load = vec![0u32; tree.port_slots()];
    for leaf in tree
        .nodes()
        .filter(|node| node.description().starts_with("leaf"))
    {
        for host in 1..=1296 {
            for exit in walk(&routes, leaf, Lid(host)).unwrap() {
                load[exit.id().index()] += 1;
            }
        }
    }
    for (level, ports, ratio) in [
        ("leaf", 19..=36, 1.0),
        ("spine", 19..=36, 1.6),
        ("core", 1..=36, 1.6),
    ] {
        let switches = tree
            .nodes()
            .filter(|node| node.description().starts_with(level));
        let loads: Vec<u32> = switches
            .flat_map(|switch| ports.clone().map(move |port| switch.port(port).unwrap()))
            .map(|port| load[port.id().index()])
            .collect();
        let mean = f64::from(loads.iter().sum::<u32>()) / loads.len() as f64;
        let most = f64::from(*loads.iter().max().unwrap());
        assert!(most <= mean * ratio, "{level}: {most} against {mean}");
    }
}

#[test]
fn a_table_covers_lmc_ranges_and_leaves_gaps() {
    let lab = clean(LAB);
    let (leaf, mut table) = (lab.find("1").unwrap(), [0; 11]);
    Routes::new(&lab).fill(leaf.id(), Lid(0), &mut table);
    assert_eq!(table, [255, 0, 7, 7, 3, 3, 3, 3, 7, 255, 255]);

    let down = leaf.port(7).unwrap().id();
    Routes::over(&lab, |port| port != down).fill(leaf.id(), Lid(1), &mut table[..4]);
    assert_eq!(table[..4], [0, 255, 255, 3]);
    assert_eq!(Routes::new(&lab).next_hop(leaf.id(), Lid::PERMISSIVE), None);
}
