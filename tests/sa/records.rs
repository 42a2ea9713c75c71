//! The tables hold what the topology does, and component masks narrow them.

use std::collections::BTreeSet;

use madrigal::wire::*;
use madrigal::*;
use madrigal_topology::fat_tree;

use crate::{FIRST_LEAF, HOSTS, client_on, connect, fabric};

#[test]
fn node_records_are_the_topologys_nodes() {
    let topology = fat_tree(2000).unwrap();
    let expected: BTreeSet<_> = topology
        .nodes()
        .map(|node| (node.lid(), node.guid(), node.description().into_owned()))
        .collect();
    let nodes = connect(&Simulator::start("fat-tree:2000").unwrap())
        .nodes()
        .unwrap();
    assert_eq!(nodes.len(), expected.len());
    let found = nodes
        .iter()
        .map(|node| (node.lid(), node.node_guid(), node.description().to_string()));
    assert_eq!(found.collect::<BTreeSet<_>>(), expected);
}

#[test]
fn link_records_are_the_cables_in_both_directions() {
    let topology = fat_tree(HOSTS.into()).unwrap();
    let both_ways = topology.links().flat_map(|(a, b)| [(a, b), (b, a)]);
    let mut expected: Vec<_> = both_ways
        .map(|(a, b)| (a.lid(), a.number(), b.lid(), b.number()))
        .collect();
    let links = connect(&fabric()).links().unwrap();
    let mut found: Vec<_> = links
        .iter()
        .map(|l| (l.from_lid(), l.from_port(), l.to_lid(), l.to_port()))
        .collect();
    expected.sort();
    found.sort();
    assert_eq!(found, expected);
}

#[test]
fn port_records_are_what_the_ports_say_themselves() {
    let simulator = fabric();
    let client = client_on(&simulator, 2, Options::default());
    let ports = connect(&simulator).ports().unwrap();
    let switches = fat_tree(HOSTS.into()).unwrap().node_count() - usize::from(HOSTS);
    assert_eq!(ports.len(), usize::from(HOSTS) + switches * 37);
    for record in ports {
        let request = Request::get::<PortInfo>(record.lid()).modifier(record.port().into());
        let mut own = *client.request(&request).unwrap().attribute::<PortInfo>();
        own.set_local_port(record.port());
        assert_eq!(record.port_info(), own);
    }
}

#[test]
fn component_masks_narrow_a_table() {
    let sa = connect(&fabric());
    let all = sa.nodes().unwrap();
    let host = *all.iter().find(|node| node.lid() == Lid(7)).unwrap();
    let query = NodeRecord::query();
    for query in [
        query.lid(Lid(7)),
        query.node_guid(host.node_guid()),
        query.port_guid(host.port_guid()),
        query.description(host.description()),
    ] {
        assert_eq!(sa.table(&query).unwrap(), [host]);
        assert_eq!(sa.get(&query).unwrap(), Some(host));
    }
    assert_eq!(
        sa.table(&query.node_type(NodeType::Ca)).unwrap().len(),
        usize::from(HOSTS)
    );
    assert_eq!(
        sa.table(&query.lid(Lid(7)).node_type(NodeType::Switch))
            .unwrap(),
        []
    );

    let to_host = sa.table(&LinkRecord::query().to_lid(Lid(7))).unwrap();
    assert_eq!(
        to_host.iter().map(LinkRecord::from_lid).collect::<Vec<_>>(),
        [FIRST_LEAF]
    );
    let port = sa
        .get(&PortInfoRecord::query().lid(FIRST_LEAF).port(7))
        .unwrap()
        .unwrap();
    assert_eq!(
        (port.port(), port.port_info().state()),
        (7, PortState::Active)
    );
}

#[test]
fn a_get_finds_one_record_or_none_and_refuses_several() {
    let sa = connect(&fabric());
    assert_eq!(sa.get(&NodeRecord::query().lid(Lid(999))).unwrap(), None);
    let error = sa.get(&NodeRecord::query()).unwrap_err();
    assert_eq!(error.status(), Some(SaStatus::TooManyRecords));
    assert!(
        error.to_string().contains("more than one record"),
        "{error}"
    );
}

#[test]
fn the_manager_its_switches_and_their_tables_are_listed() {
    let sa = connect(&fabric());
    assert_eq!(sa.class_port_info().unwrap().class_version(), 2);
    let manager = sa.get(&SmInfoRecord::query()).unwrap().unwrap();
    assert_eq!((manager.lid(), manager.sm_info().state()), (Lid(1), 3));
    let switches = sa.table(&SwitchInfoRecord::query()).unwrap();
    assert_eq!(
        switches.len(),
        sa.nodes().unwrap().len() - usize::from(HOSTS)
    );
    let routes = sa
        .get(&ForwardingRecord::query().lid(FIRST_LEAF).block(0))
        .unwrap()
        .unwrap();
    assert_eq!(
        (
            routes.ports().get(7),
            routes.ports().get(FIRST_LEAF.0.into())
        ),
        (7, 0)
    );
    let keys = sa
        .get(&PKeyRecord::query().lid(Lid(7)).block(0))
        .unwrap()
        .unwrap();
    assert_eq!(keys.p_keys().get(0), 0xffff);
    let guids = sa
        .get(&GuidInfoRecord::query().lid(Lid(1)).block(0))
        .unwrap()
        .unwrap();
    assert_eq!(guids.guids().get(0), manager.sm_info().guid());
}

#[test]
fn a_host_that_is_cut_off_leaves_the_tables() {
    let simulator = fabric();
    let sa = connect(&simulator);
    let sizes = || (sa.nodes().unwrap().len(), sa.links().unwrap().len());
    let (nodes, links) = sizes();
    simulator.link_down(Lid(7), 1).unwrap();
    assert_eq!(sizes(), (nodes - 1, links - 2));
    assert_eq!(sa.path(Lid(2), Lid(7)).unwrap(), None);
    simulator.link_up(Lid(7), 1).unwrap();
    assert_eq!(sizes(), (nodes, links));
}

#[test]
fn what_the_administrator_lacks_gets_the_proper_status() {
    let client = client_on(&fabric(), 2, Options::default());
    let ask = |method, id| {
        Request::new(
            Lid(1),
            Mad::new(Class::SUBNET_ADMIN, method, AttributeId(id)),
        )
    };
    let status = |request: Request| client.request(&request).unwrap_err().status().unwrap();
    assert_eq!(
        status(ask(Method::GET_TABLE, 0x38)),
        Status::UNSUPPORTED_ATTRIBUTE
    );
    assert_eq!(
        status(ask(Method::SET, 0x11)),
        Status::UNSUPPORTED_ATTRIBUTE
    );
    assert_eq!(
        status(ask(Method::GET_MULTI, 0x3a).payload(vec![0; 1000])),
        Status::UNSUPPORTED_METHOD
    );
    let mut old = ask(Method::GET, 0x11);
    old.mad_mut().set_class_version(1);
    assert_eq!(status(old), Status::UNSUPPORTED_VERSION);
}

#[test]
fn a_fabric_without_a_manager_says_so() {
    let simulator = Simulator::builder().blank().start("fat-tree:4").unwrap();
    let client = Gsi::open(&simulator.port().unwrap())
        .unwrap()
        .client()
        .unwrap();
    assert!(matches!(SaClient::new(&client), Err(SaError::NoManager)));
}

#[tokio::test]
async fn tables_and_records_come_to_tasks_too() {
    let sa = connect(&fabric());
    let (all, one) = (NodeRecord::query(), NodeRecord::query().lid(Lid(3)));
    let (table, record) = tokio::join!(sa.table_async(&all), sa.get_async(&one));
    assert_eq!(table.unwrap(), sa.nodes().unwrap());
    assert_eq!(record.unwrap().unwrap().lid(), Lid(3));
}
