//! Endpoints at both ends, and IP addresses.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use madrigal::verbs::{
    Canceller, CompletionStatus, ConnectEndpoint, ConnectParameters, GRH_BYTES, QueuePair,
    QueuePairState, SendRequest, Transport, VerbsError, Wait,
};

use super::side::{PATIENCE, Side, assert_says, is_readable, pattern};
use crate::{End, Holdings, Lab, Suite, tests};

pub const SUITE: Suite = Suite {
    name: "verbs_endpoints",
    tests: tests![
        an_address_translates_to_its_port: [Peer, Ip],
        a_connection_carries_private_data_and_ends: [SecondPort, Connected, Ip],
        dropping_an_endpoint_disconnects: [SecondPort, Connected, Ip],
        a_refusal_says_why: [SecondPort, Connected, Ip],
        misuse_is_an_error: [SecondPort, Connected, Ip],
        a_lookup_finds_a_datagram_queue_pair: [SecondPort, Verbs, Ip],
    ],
    roles: &[],
    rows: &[],
};

/// An end's address, with a port that is yet to be chosen.
pub fn socket(end: &End) -> SocketAddr {
    SocketAddr::new(end.ip.expect("the test must need Ip"), 0)
}

pub fn bound(lab: &Lab, end: &End) -> Result<ConnectEndpoint> {
    let endpoint = lab.provider().connect_endpoint()?;
    endpoint.bind(socket(end))?;
    Ok(endpoint)
}

pub fn listener(lab: &Lab, end: &End) -> Result<ConnectEndpoint> {
    let listener = bound(lab, end)?;
    listener.listen(8)?;
    Ok(listener)
}

/// Starts a connection, and gives both its ends before it is accepted.
fn ask(
    lab: &Lab,
    [a, b]: [&Side; 2],
    pair: &QueuePair,
    data: &[u8],
) -> Result<[ConnectEndpoint; 2]> {
    let (active, listener) = (bound(lab, &a.end)?, listener(lab, &b.end)?);
    let address = listener.local_address()?;
    assert_eq!(active.resolve(address, PATIENCE)?.guid, a.end.node_guid());
    active.connect(pair, address, &ConnectParameters::with_data(data))?;
    assert!(is_readable(&listener, PATIENCE)?);
    Ok([active, listener.next_request(PATIENCE)?])
}

/// A connection, with the end that asked for it first.
pub struct Link {
    pub endpoints: [ConnectEndpoint; 2],
    pub pairs: [QueuePair; 2],
}

impl Link {
    pub fn make(lab: &Lab, a: &Side, b: &Side) -> Result<Link> {
        let pairs = [a.reliable()?, b.reliable()?];
        let endpoints = ask(lab, [a, b], &pairs[0], &pattern(56, 1))?;
        let mut parameters = ConnectParameters::with_data(&pattern(196, 2));
        (parameters.responder_resources, parameters.initiator_depth) = (2, 4);
        endpoints[1].accept(&pairs[1], &parameters)?;
        for endpoint in &endpoints {
            endpoint.wait_connected(PATIENCE)?;
        }
        Ok(Link { endpoints, pairs })
    }
}

fn an_address_translates_to_its_port(lab: &Lab) -> Result<()> {
    let (provider, end) = (lab.provider(), lab.local());
    let found = provider.translate_address(socket(end))?;
    assert_eq!((found.guid, found.port), (end.node_guid(), end.port));
    assert!(lab.port()?.find_pkey(found.pkey)?.is_some(), "{found:?}");
    for none in [
        Ipv4Addr::UNSPECIFIED,
        Ipv4Addr::LOCALHOST,
        Ipv4Addr::new(203, 0, 113, 9),
    ] {
        assert_says(
            provider.translate_address((none, 0).into()),
            "no RDMA device has the address",
        );
    }
    Ok(())
}

fn a_connection_carries_private_data_and_ends(lab: &Lab) -> Result<()> {
    let before = Holdings::now()?;
    let [a, b] = Side::both(lab)?;
    let Link {
        endpoints: [active, passive],
        pairs,
    } = Link::make(lab, &a, &b)?;
    assert_eq!(passive.peer_parameters().unwrap().data, pattern(56, 1));
    assert_eq!(active.peer_parameters().unwrap().data, pattern(196, 2));
    assert_eq!(active.peer_address()?, passive.local_address()?);
    assert_eq!(passive.peer_address()?, active.local_address()?);
    assert_eq!(passive.device_address()?.guid, b.end.node_guid());
    let depths = |pair: &QueuePair| {
        pair.query()
            .map(|now| (now.responder_resources, now.initiator_depth))
    };
    assert_eq!(
        [depths(&pairs[0])?, depths(&pairs[1])?],
        [(Some(4), Some(2)), (Some(2), Some(4))]
    );

    b.expect(&pairs[1], 2, 16)?;
    a.perform(&pairs[0], SendRequest::send(0, a.holding(b"connected")?))?;
    assert_eq!(b.next()?.bytes(), b"connected");

    assert!(matches!(
        passive.wait_disconnected(Duration::ZERO),
        Err(VerbsError::TimedOut)
    ));
    active.disconnect()?;
    passive.wait_disconnected(PATIENCE)?;
    active.wait_disconnected(PATIENCE)?;
    assert_eq!(b.take(1)?[0].status(), CompletionStatus::Flushed);
    drop((a, b, active, passive, pairs));
    before.check_restored()
}

fn dropping_an_endpoint_disconnects(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let Link {
        endpoints: [active, passive],
        pairs,
    } = Link::make(lab, &a, &b)?;
    drop(passive);
    active.wait_disconnected(PATIENCE)?;
    assert_eq!(
        [pairs[0].state()?, pairs[1].state()?],
        [QueuePairState::Error; 2]
    );
    Ok(())
}

fn refusal<T: std::fmt::Debug>(result: Result<T, VerbsError>) -> (u32, Vec<u8>) {
    match result {
        Err(VerbsError::Rejected { reason, data, .. }) => (reason, data),
        other => panic!("{other:?} is no refusal"),
    }
}

/// One queue pair makes all the tries.
fn a_refusal_says_why(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let pair = a.reliable()?;
    let [active, passive] = ask(lab, [&a, &b], &pair, &[])?;
    assert_says(passive.reject(&[0; 149]), "holds 148");
    passive.reject(&pattern(148, 3))?;
    assert_eq!(
        refusal(active.wait_connected(PATIENCE)),
        (28, pattern(148, 3))
    );
    drop((active, passive));

    let [active, _] = ask(lab, [&a, &b], &pair, &[])?;
    assert_eq!(refusal(active.wait_connected(PATIENCE)).0, 28);

    let (active, deaf) = (bound(lab, &a.end)?, bound(lab, &b.end)?);
    active.connect(&pair, deaf.local_address()?, &ConnectParameters::default())?;
    assert_says(
        active.wait_connected(PATIENCE),
        "nothing listens on that port",
    );
    Ok(())
}

fn misuse_is_an_error(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let (idle, pair) = (bound(lab, &a.end)?, a.reliable()?);
    let (address, usual) = (idle.local_address()?, ConnectParameters::default());
    assert_says(idle.peer_address(), "has no peer");
    assert_says(idle.wait_connected(Wait::FOREVER), "Idle cannot wait");
    assert_says(
        idle.next_request(Wait::FOREVER),
        "Idle cannot take requests",
    );
    assert_says(idle.accept(&pair, &usual), "Idle cannot accept");
    assert_says(
        idle.connect(&pair, address, &ConnectParameters::with_data(&[0; 57])),
        "holds 56",
    );
    assert_says(
        idle.accept(&pair, &ConnectParameters::with_data(&[0; 197])),
        "holds 196",
    );
    assert_says(
        idle.connect(&a.datagram()?, address, &usual),
        "not a Datagram one",
    );
    if a.end.device != b.end.device {
        assert_says(idle.prepare(&b.reliable()?), &b.end.device);
    }
    assert_says(lab.provider().connect_endpoint()?.bind(address), "in use");

    let canceller = Canceller::new()?;
    canceller.cancel();
    assert_says(
        listener(lab, &a.end)?.next_request(Wait::FOREVER.or_until(&canceller)),
        "cancelled",
    );
    Ok(())
}

fn a_lookup_finds_a_datagram_queue_pair(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let at = |end: &End| {
        let endpoint = lab.provider().datagram_endpoint()?;
        endpoint.bind(socket(end)).map(|()| endpoint)
    };
    let listener = at(&b.end)?;
    listener.listen(8)?;
    let address = listener.local_address()?;
    let ask = || -> Result<_> {
        let seeker = at(&a.end)?;
        seeker.resolve(address, PATIENCE)?;
        assert_says(seeker.lookup(address, &[0; 181]), "holds 180");
        seeker.lookup(address, &pattern(180, 1))?;
        Ok((seeker, listener.next_request(PATIENCE)?))
    };
    let (seeker, request) = ask()?;
    request.reject(b"no")?;
    assert_eq!(refusal(seeker.wait_found(PATIENCE)).0, 28);

    let (seeker, request) = ask()?;
    assert_eq!(request.peer_data(), Some(pattern(180, 1)));
    let [sender, receiver] = [a.pair(Transport::Datagram)?, b.pair(Transport::Datagram)?];
    assert_says(request.accept(&receiver, &[0; 137]), "holds 136");
    request.accept(&receiver, &pattern(136, 2))?;
    let peer = seeker.wait_found(PATIENCE)?;
    assert_eq!((peer.qp, peer.data), (receiver.number(), pattern(136, 2)));

    seeker.prepare(&sender)?;
    b.expect(&receiver, 1, GRH_BYTES + 16)?;
    let to = a.domain.address_handle(&peer.vector)?;
    a.perform(
        &sender,
        SendRequest::datagram(0, a.holding(b"found")?, &to, peer.qp, peer.qkey),
    )?;
    assert_eq!(b.next()?.datagram(), b"found");
    Ok(())
}
