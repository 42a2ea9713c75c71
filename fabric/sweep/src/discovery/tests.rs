//! Discovery of fabrics that lie, which the simulator never does.

use std::collections::VecDeque;

use madrigal_gsi::{Destination, Request, RequestBuilder};
use madrigal_topology::{BuildError, Port, Topology, fat_tree};
use madrigal_wire::{
    Attribute, AttributeId, Class, Guid, Lid, LinkWidth, Mad, Method, NodeInfo, NodeType, PortInfo,
    PortState,
};

use crate::job::Job;

use super::questions::{Asked, Outbox};
use super::{Discovery, Explorer, ProblemKind};

impl Outbox for VecDeque<(Asked, Request)> {
    fn place(&mut self, question: Asked, attribute: AttributeId) -> RequestBuilder<'_> {
        let (_, request) = self.push_back_mut((question, Request::new(Lid(1), Mad::ZERO)));
        let mad = Mad::new(Class::SUBNET, Method::GET, attribute);
        request.reuse(Destination::local(), &mad)
    }
}

/// Explores the fabric that `node_at` and `is_up` describe by route. With `newest_first` the
/// answers come in the worst order, so that the first route to a node is a long one.
fn explore(
    node_at: impl Fn(&[u8]) -> NodeInfo,
    is_up: impl Fn(&[u8], u8) -> bool,
    newest_first: bool,
) -> Discovery {
    let mut explorer = Explorer::new(&node_at(&[]), &[]).unwrap();
    let mut asked = VecDeque::new();
    while !explorer.is_over() {
        while explorer.ask_into(&mut asked) {}
        let next = if newest_first {
            asked.pop_back()
        } else {
            asked.pop_front()
        };
        let Some((question, request)) = next else {
            match explorer.settle() {
                true => continue,
                false => break,
            }
        };
        let mut mad = *request.mad();
        let hops = mad.route().hops().unwrap().to_vec();
        if mad.attribute_id() == NodeInfo::ID {
            *mad.attribute_mut() = node_at(&hops);
        } else if mad.attribute_id() == PortInfo::ID && is_up(&hops, mad.modifier() as u8) {
            let info = mad.attribute_mut::<PortInfo>();
            info.set_state(PortState::Active);
            info.set_width(LinkWidth::X4);
        }
        explorer.hear(question, Ok(&mad));
    }
    explorer.finish(Default::default())
}

fn node_info(node_type: NodeType, guid: u64, port_count: u8, entry: u8) -> NodeInfo {
    let mut info = NodeInfo::default();
    info.set_node_type(node_type);
    info.set_node_guid(Guid(guid));
    info.set_port_count(port_count);
    info.set_local_port(entry);
    info
}

/// Explores `fabric`, with `lie` changing what the node of each description says.
fn explore_liar(fabric: &Topology, lie: impl Fn(&str, &mut NodeInfo)) -> Discovery {
    let entry = |hops: &[u8]| -> Port {
        let step = |at: Port<'_>, &exit: &u8| at.node().port(exit).unwrap().peer().unwrap().id();
        hops.iter().fold(fabric.origin().unwrap(), |at, exit| {
            fabric.port(step(at, exit))
        })
    };
    let node_at = |hops: &[u8]| {
        let (node, number) = (entry(hops).node(), entry(hops).number());
        let mut info = node_info(node.node_type(), node.guid().0, node.port_count(), number);
        lie(&node.description(), &mut info);
        info
    };
    explore(
        node_at,
        |hops, port| entry(hops).node().port(port).unwrap().is_cabled(),
        false,
    )
}

fn kinds(found: &Discovery) -> impl Iterator<Item = &ProblemKind> {
    assert!(!found.problems.is_empty());
    found.problems.iter().map(|problem| &problem.kind)
}

#[test]
fn impossible_nodes_are_reported_and_left_out() {
    let fabric = fat_tree(20).unwrap();
    let lies: [fn(&mut NodeInfo); 4] = [
        |info| info.set_port_count(0),
        |info| info.set_local_port(0),
        |info| info.set_local_port(2),
        |info| info.set_node_type(NodeType::from(9)),
    ];
    for lie in lies {
        let found = explore_liar(&fabric, |name, info| {
            if name == "host00020 HCA-1" {
                lie(info)
            }
        });
        assert!(kinds(&found).all(|kind| matches!(kind, ProblemKind::ImpossibleNode(_))));
        assert_eq!(found.topology.node_count(), fabric.node_count() - 1);
    }
}

#[test]
fn duplicate_guids_are_reported() {
    let fabric = fat_tree(54).unwrap();
    for (liar, victim) in [
        ("host00020 HCA-1", "host00040 HCA-1"),
        ("host00020 HCA-1", "host00001 HCA-1"),
        ("host00020 HCA-1", "leaf001"),
        ("leaf002", "leaf003"),
        ("spine01", "spine02"),
    ] {
        let stolen = fabric.find(victim).unwrap().guid();
        let found = explore_liar(&fabric, |name, info| {
            if name == liar {
                info.set_node_guid(stolen)
            }
        });
        let names_it = |kind: &ProblemKind| matches!(kind, ProblemKind::DuplicateGuid { guid, .. } if *guid == stolen);
        assert!(kinds(&found).any(names_it), "{liar}: {:?}", found.problems);
    }
}

#[test]
fn a_switch_that_is_behind_all_its_own_ports_ends_the_search() {
    let found = explore(
        |_| node_info(NodeType::Switch, 1, 255, 7),
        |_, _| true,
        false,
    );
    assert_eq!(found.topology.node_count(), 1);
    assert!(kinds(&found).all(|kind| matches!(kind, ProblemKind::DuplicateGuid { .. })));
}

#[test]
fn an_endless_chain_ends_at_63_hops() {
    let link = |hops: &[u8]| node_info(NodeType::Switch, hops.len() as u64, 2, 1);
    let found = explore(link, |hops, port| port == 2 || !hops.is_empty(), false);
    assert_eq!(found.topology.node_count(), 64);
    assert!(matches!(
        kinds(&found).collect::<Vec<_>>()[..],
        [ProblemKind::TooFar]
    ));
}

#[test]
fn a_long_way_round_does_not_hide_a_near_node() {
    // A ring of 100 switches. The one that is 63 hops away one way round has a host on port 3.
    let place = |hops: &[u8]| {
        hops.iter()
            .fold(0, |at, exit| (at + [0, 99, 1, 0][usize::from(*exit)]) % 100)
    };
    for host in [37, 63] {
        let node_at = |hops: &[u8]| match hops.last() {
            Some(3) => node_info(NodeType::Ca, 1000, 1, 1),
            exit => node_info(
                NodeType::Switch,
                place(hops),
                3,
                exit.map_or(0, |exit| 3 - exit),
            ),
        };
        let found = explore(node_at, |hops, port| port != 3 || place(hops) == host, true);
        assert!(found.problems.is_empty(), "{:?}", found.problems);
        assert_eq!(
            (found.topology.node_count(), found.topology.link_count()),
            (101, 101)
        );
    }
}

/// Explores `count` nodes, numbered in rows under switches of 255 ports. The leaves are adapters.
fn explore_tree(count: u64, adapter_ports: u8) -> Discovery {
    let child = |parent: u64, port: u8| 254 * parent + u64::from(port) - 1;
    // Port 1 leads back up, by which discovery confirms some cables.
    let step = |(at, _): (u64, u8), exit: &u8| match exit {
        1 => ((at - 1) / 254, ((at - 1) % 254 + 2) as u8),
        _ => (child(at, *exit), 1),
    };
    let arrive = |hops: &[u8]| hops.iter().fold((0, 1), step);
    let node_at = |hops: &[u8]| match arrive(hops) {
        (at, entry) if child(at, 2) < count => node_info(NodeType::Switch, at + 1, 255, entry),
        (at, entry) => node_info(NodeType::Ca, at + 1, adapter_ports, entry),
    };
    let is_up = |hops: &[u8], port| match (arrive(hops).0, port) {
        (at, 0 | 1) => at != 0,
        (at, _) => child(at, port) < count,
    };
    explore(node_at, is_up, false)
}

#[test]
#[ignore = "discovers 262,144 nodes, twice"]
fn a_discovery_holds_262144_nodes_and_4194304_ports() {
    for (most, adapter_ports, error) in [
        (262_144, 1, BuildError::TooManyNodes),
        (4_194_304 / 256, 255, BuildError::TooManyPorts),
    ] {
        let [whole, cut] = [most, most + 1].map(|count| explore_tree(count, adapter_ports));
        assert!(whole.problems.is_empty(), "{:?}", whole.problems[0]);
        assert!(kinds(&cut).all(|kind| matches!(kind, ProblemKind::TooLarge(it) if *it == error)));
        let counts = [whole, cut].map(|found| found.topology.node_count() as u64);
        assert_eq!(counts, [most; 2]);
    }
}

#[test]
fn an_endless_tree_ends_at_the_limit() {
    let guid = |hops: &[u8]| {
        hops.iter()
            .fold(1, |guid, &exit| guid << 8 | u64::from(exit))
    };
    let found = explore(
        |hops| node_info(NodeType::Switch, guid(hops), 255, 1),
        |_, _| true,
        false,
    );
    assert!(
        kinds(&found).any(|kind| matches!(kind, ProblemKind::TooLarge(BuildError::TooManyPorts)))
    );
}

#[test]
fn discovery_stops_at_the_4097th_change_of_its_routes() {
    let mut explorer = Explorer::new(&node_info(NodeType::Ca, 1, 1, 1), &[]).unwrap();
    (0..4096).for_each(|_| explorer.reroute());
    assert!(!explorer.is_over());
    explorer.reroute();
    assert!(explorer.is_over());
    assert!(
        explorer.finish(Default::default()).problems[0]
            .to_string()
            .contains("too many links")
    );
}

#[test]
fn a_switch_with_anothers_guid_is_found_by_the_adapter_whose_port_it_claims() {
    let text = "Hca 1 \"h\"\n[1] \"top\"[1]\n\
        Switch 4 \"top\"\n[1] \"h\"\n[2] \"a\"[1]\n[3] \"b\"[3]\n\
        Switch 40 \"a\"\n[1] \"top\"[2]\n[3] \"x\"\n[4] \"y\"\n\
        Switch 40 \"b\"\n[3] \"top\"[3]\nHca 1 \"x\"\n[1] \"a\"[3]\nHca 1 \"y\"\n[1] \"a\"[4]";
    let fabric = madrigal_topology::parse("text", text.as_bytes())
        .unwrap()
        .topology;
    let stolen = fabric.find("a").unwrap().guid();
    let found = explore_liar(&fabric, |name, info| {
        if name == "b" {
            info.set_node_guid(stolen)
        }
    });
    assert!(kinds(&found).all(|kind| matches!(kind, ProblemKind::DuplicateGuid { .. })));
}
