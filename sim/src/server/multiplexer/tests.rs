//! What takes the memory behind a client's rings, or a look at who is polled.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use madrigal_device::ring::Channel;
use madrigal_device::{Address, Datagram};
use madrigal_wire::{AttributeId, Class, Lid, Mad, Method, NodeRecord};

use super::*;
use crate::subnet::Subnet;

fn mux() -> Multiplexer {
    let subnet = Subnet::configured(madrigal_topology::fat_tree(4).unwrap());
    Multiplexer::new(Fabric::new(subnet, 0), Clock::Virtual)
}

/// A client's end of its rings, and the memory that holds them.
fn connect(mux: &mut Multiplexer) -> (Channel, File) {
    let (channel, handoff) = Channel::create().unwrap();
    let port = mux.fabric.subnet().origin().unwrap();
    mux.connect(port, channel).unwrap();
    let memory = handoff.memory.try_clone().unwrap().into();
    (Channel::join(handoff).unwrap(), memory)
}

/// Publishes requests, and says whether the doorbell is wanted.
fn send(client: &mut Channel, count: usize) -> bool {
    let mad = Mad::new(
        Class::PERFORMANCE,
        Method::GET,
        AttributeId::CLASS_PORT_INFO,
    );
    assert!((0..count).all(|_| client.send.push(&Datagram::new(Address::gsi(Lid(2)), mad))));
    client.send.publish()
}

#[test]
fn a_client_that_scribbles_costs_only_its_own_connection() {
    let mut mux = mux();
    let ((vandal, memory), (mut other, _)) = (connect(&mut mux), connect(&mut mux));
    memory
        .write_all_at(&vec![0x55; memory.metadata().unwrap().len() as usize], 0)
        .unwrap();
    send(&mut other, 1);
    while mux.round() {}
    assert_eq!(other.receive.refresh().unwrap(), 1);
    assert!(!vandal.doorbell.clear());
    assert_eq!((mux.evicted.len(), mux.fabric.statistics.clients), (1, 1));
}

#[test]
fn a_round_gives_a_flood_one_turn() {
    let mut mux = mux();
    let ((mut flooder, _), (mut other, _)) = (connect(&mut mux), connect(&mut mux));
    send(&mut flooder, SLOTS);
    send(&mut other, 1);
    mux.round();
    assert_eq!(
        [flooder, other].map(|mut client| client.receive.refresh().unwrap()),
        [64, 1]
    );
}

#[test]
fn a_quiet_client_is_not_polled_but_asked_to_ring() {
    let mut mux = mux();
    let (mut client, _) = connect(&mut mux);
    assert!(!send(&mut client, 1) && mux.round());
    mux.fabric.advance(2 * QUIET);
    mux.retire_quiet();
    assert!(!mux.has_active() && mux.retry_in().is_none() && mux.fabric.next_deadline().is_none());
    assert!(send(&mut client, 1) && !mux.round());
}

#[test]
fn a_search_of_the_subnet_administrator_is_a_whole_turn_even_for_a_client_that_leaves() {
    let mut mux = mux();
    let (mut flooder, _) = connect(&mut mux);
    let query = NodeRecord::query().to_mad(Method::GET_TABLE);
    while flooder
        .send
        .push(&Datagram::new(Address::gsi(Lid(1)), query))
    {}
    let _ = flooder.send.publish();
    mux.round();
    assert_eq!(mux.fabric.statistics.sent, 1);
    let client = mux.active().next().unwrap().client;
    mux.hang_up(client);
    assert_eq!(mux.fabric.statistics.sent, 1 + 32);
}

#[test]
fn the_last_of_16383_open_ports_is_served() {
    let mut mux = mux();
    // One for all, since few machines give a process as many descriptors.
    let doorbell = Channel::create().unwrap().0.doorbell;
    let open = |mux: &mut Multiplexer| {
        let (Channel { send, receive, .. }, _) = Channel::create().unwrap();
        let doorbell = Arc::clone(&doorbell);
        mux.connect(
            mux.fabric.subnet().origin().unwrap(),
            Channel {
                send,
                receive,
                doorbell,
            },
        )
    };
    (1..16_383).for_each(|_| _ = open(&mut mux).unwrap());
    let (mut last, _) = connect(&mut mux);
    let refusal = open(&mut mux).unwrap_err();
    assert!(refusal.to_string().contains("16383 open ports"));
    send(&mut last, 1);
    while mux.round() {}
    assert_eq!(last.receive.refresh().unwrap(), 1);
}
