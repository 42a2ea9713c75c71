//! What takes the memory behind a client's rings, or a look at who is polled.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use madrigal_device::ring::Channel;
use madrigal_device::{Address, Datagram};
use madrigal_wire::{AttributeId, Class, Lid, Mad, Method, NodeRecord};

use super::*;
use crate::subnet::Subnet;

fn board() -> Switchboard {
    let subnet = Subnet::configured(madrigal_topology::fat_tree(4).unwrap());
    Switchboard::new(Fabric::new(subnet, 0), Clock::Virtual)
}

/// A client's end of its rings, and the memory that holds them.
fn connect(board: &mut Switchboard) -> (Channel, File) {
    let (channel, handoff) = Channel::create().unwrap();
    let port = board.fabric.subnet().origin().unwrap();
    board.connect(port, channel.into()).unwrap();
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
    let mut board = board();
    let ((vandal, memory), (mut other, _)) = (connect(&mut board), connect(&mut board));
    memory
        .write_all_at(&vec![0x55; memory.metadata().unwrap().len() as usize], 0)
        .unwrap();
    send(&mut other, 1);
    while board.round() {}
    assert_eq!(other.receive.refresh().unwrap(), 1);
    assert!(!vandal.doorbell.clear());
    assert_eq!(
        (board.evicted.len(), board.fabric.statistics.clients),
        (1, 1)
    );
}

#[test]
fn a_round_gives_a_flood_one_turn() {
    let mut board = board();
    let ((mut flooder, _), (mut other, _)) = (connect(&mut board), connect(&mut board));
    send(&mut flooder, SLOTS);
    send(&mut other, 1);
    board.round();
    assert_eq!(
        [flooder, other].map(|mut client| client.receive.refresh().unwrap()),
        [64, 1]
    );
}

#[test]
fn a_quiet_client_is_not_polled_but_asked_to_ring() {
    let mut board = board();
    let (mut client, _) = connect(&mut board);
    assert!(!send(&mut client, 1) && board.round());
    board.fabric.advance(2 * QUIET);
    board.retire_quiet();
    assert!(
        !board.has_active() && board.retry_in().is_none() && board.fabric.next_deadline().is_none()
    );
    assert!(send(&mut client, 1) && !board.round());
}

#[test]
fn a_search_of_the_subnet_administrator_is_a_whole_turn_even_for_a_client_that_leaves() {
    let mut board = board();
    let (mut flooder, _) = connect(&mut board);
    let query = NodeRecord::query().to_mad(Method::GET_TABLE);
    while flooder
        .send
        .push(&Datagram::new(Address::gsi(Lid(1)), query))
    {}
    let _ = flooder.send.publish();
    board.round();
    assert_eq!(board.fabric.statistics.sent, 1);
    let client = board.active().next().unwrap().client;
    board.hang_up(client);
    assert_eq!(board.fabric.statistics.sent, 1 + 32);
}

#[test]
#[ignore = "maps 16,384 pairs of rings"]
fn the_last_of_16383_open_ports_is_served() {
    let mut board = board();
    // One for all, since few machines give a process as many descriptors.
    let doorbell = Arc::new(Channel::create().unwrap().0.doorbell);
    let open = |board: &mut Switchboard| {
        let (Channel { send, receive, .. }, _) = Channel::create().unwrap();
        let doorbell = Arc::clone(&doorbell);
        board.connect(
            board.fabric.subnet().origin().unwrap(),
            ClientRings {
                send,
                receive,
                doorbell,
            },
        )
    };
    (1..16_383).for_each(|_| _ = open(&mut board).unwrap());
    let (mut last, _) = connect(&mut board);
    let refusal = open(&mut board).unwrap_err();
    assert!(refusal.to_string().contains("16383 open ports"));
    send(&mut last, 1);
    while board.round() {}
    assert_eq!(last.receive.refresh().unwrap(), 1);
}
