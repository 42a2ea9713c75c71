//! Connected queue pairs, and shared receive queues.

use anyhow::Result;
use madrigal::verbs::{
    Access, Capacity, CompletionStatus, Event, Operation, QueuePairAttributes, QueuePairState,
    SendRequest, Transport, VerbsError,
};

use super::side::{PATIENCE, Side, assert_says, connect, connection, everything, pattern};
use crate::{Lab, Suite, tests};

pub const SUITE: Suite = Suite {
    name: "verbs_connected",
    tests: tests![
        messages_of_every_kind_arrive: [SecondPort, Connected],
        an_unreliable_connection_sends_but_cannot_read: [SecondPort, Connected],
        attributes_are_named_when_missing_and_read_back: [SecondPort, Connected],
        a_failure_flushes_the_unsignalled_too: [SecondPort, Connected],
        a_shared_queue_serves_several_pairs: [SecondPort, Connected],
    ],
    roles: &[],
    rows: &[],
};

fn messages_of_every_kind_arrive(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let [sender, receiver] = connection(&a, &b)?;
    b.expect(&receiver, 4, 70_000)?;
    type Adjust = fn(SendRequest) -> SendRequest;
    let kinds: [(usize, Adjust, _); 4] = [
        (0, |plain| plain, None),
        (32, SendRequest::inline, None),
        (70_000, SendRequest::fenced, None),
        (
            5,
            |plain| plain.with_immediate(0x0102_0304),
            Some(0x0102_0304),
        ),
    ];
    for (id, (length, adjust, immediate)) in (0..).zip(kinds) {
        let message = pattern(length, id);
        a.perform(&sender, adjust(SendRequest::send(id, a.holding(&message)?)))?;
        let received = b.next()?;
        assert_eq!(
            (received.id(), received.operation()),
            (id, Operation::Receive)
        );
        assert_eq!(
            (received.bytes(), received.immediate()),
            (&message[..], immediate)
        );
    }
    Ok(())
}

fn an_unreliable_connection_sends_but_cannot_read(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let pairs = [&a, &b].map(|side| side.pair(Transport::UnreliableConnected).unwrap());
    let [sender, receiver] = connect([&a, &b], pairs)?;
    b.expect(&receiver, 1, 64)?;
    let buffer = a
        .perform(&sender, SendRequest::send(0, a.holding(b"unreliable")?))?
        .into_buffer();
    assert_eq!(b.next()?.bytes(), b"unreliable");
    let read = SendRequest::read(
        0,
        buffer.unwrap(),
        b.domain.region(64, everything())?.remote(),
    );
    assert_says(sender.post_send(read), "needs a reliable queue pair");
    Ok(())
}

fn attributes_are_named_when_missing_and_read_back(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let (pair, to) = (a.reliable()?, QueuePairAttributes::to);
    pair.modify(
        &to(QueuePairState::Init)
            .port(a.end.port)
            .pkey_index(0)
            .access(Access::NONE),
    )?;
    let partial = to(QueuePairState::ReadyToReceive)
        .path(a.way_to(&b.end))
        .path_mtu(1024);
    let Err(VerbsError::MissingAttributes { missing, .. }) = pair.modify(&partial.receive_psn(0))
    else {
        panic!("a partial change was not refused by name");
    };
    assert_eq!(
        missing,
        ["remote_qp", "responder_resources", "min_rnr_timer"]
    );

    let [ours, theirs] = connection(&a, &b)?;
    let mut wanted = to(QueuePairState::ReadyToSend)
        .port(a.end.port)
        .pkey_index(0);
    wanted = wanted
        .access(everything())
        .path(a.way_to(&b.end))
        .path_mtu(1024);
    wanted = wanted
        .remote_qp(theirs.number())
        .send_psn(0x12_3456)
        .receive_psn(77);
    wanted = wanted
        .responder_resources(4)
        .initiator_depth(4)
        .min_rnr_timer(12);
    let mut now = ours.query()?;
    // Adapters add local write, and fill in the path as they like.
    assert!(
        now.access
            .is_some_and(|access| access.contains(everything()))
    );
    assert_eq!(now.path.map(|path| path.lid), Some(b.end.lid()));
    assert_eq!(
        now.path.and_then(|path| Some(path.grh?.gid)),
        b.end.address().grh.map(|grh| grh.gid)
    );
    (now.access, now.path) = (wanted.access, wanted.path);
    assert_eq!(now, wanted.ack_timeout(18).retries(7).rnr_retries(7));
    Ok(())
}

fn a_failure_flushes_the_unsignalled_too(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let [writer, _target] = connection(&a, &b)?;
    let [open, closed] =
        [everything(), Access::REMOTE_READ].map(|it| b.domain.region(8, it).unwrap());
    let places = [&open, &closed, &open, &open].map(|region| region.remote());
    let write = |(id, place)| SendRequest::write(id, a.holding(b"written").unwrap(), place);
    writer.post_sends(
        &mut (0..)
            .zip(places)
            .map(write)
            .map(SendRequest::unsignalled)
            .collect(),
    )?;

    use CompletionStatus::{Flushed, RemoteAccess, Success};
    let all = a.take(4)?;
    let outcomes: Vec<_> = all.iter().map(|done| (done.id(), done.status())).collect();
    assert_eq!(
        outcomes,
        [(0, Success), (1, RemoteAccess), (2, Flushed), (3, Flushed)]
    );
    assert!(all.iter().all(|done| done.bytes() == b"written"));
    assert_eq!(writer.state()?, QueuePairState::Error);
    assert_eq!(
        closed.words()[0].load(std::sync::atomic::Ordering::Acquire),
        0
    );
    Ok(())
}

fn a_shared_queue_serves_several_pairs(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let (shared, events) = (b.domain.shared_receive_queue(100)?, b.context.events()?);
    let room = shared.query()?.receives as usize;
    assert!(room >= 100);
    shared.post_receives(&mut (0..).zip(b.domain.buffers(7, 64)?).collect())?;
    shared.post_receive(7, b.domain.buffer(64)?)?;
    shared.set_limit(4)?;
    assert_eq!(shared.query()?.limit, 4);

    // Each has a completion queue of its own.
    let queues = [
        b.context.completion_queue(16)?,
        b.context.completion_queue(16)?,
    ];
    let links = queues.each_ref().map(|queue| {
        let (transport, capacity) = (Transport::ReliableConnected, Capacity::new(4, 0));
        let pair = b
            .domain
            .queue_pair_shared(transport, capacity, queue, queue, &shared);
        connect([&a, &b], [a.reliable().unwrap(), pair.unwrap()]).unwrap()
    });
    assert_says(
        links[0][1].post_receive(0, b.domain.buffer(8)?),
        "shared receive queue",
    );
    for turn in 0..6 {
        let ([sender, receiver], message) = (&links[turn % 2], pattern(64, turn as u64));
        a.perform(sender, SendRequest::send(0, a.holding(&message)?))?;
        let mut received = Vec::new();
        queues[turn % 2].wait(&mut received, 8, PATIENCE)?;
        let seen = (
            received[0].id(),
            received[0].queue_pair(),
            received[0].bytes(),
        );
        assert_eq!(seen, (turn as u64, receiver.number(), &message[..]));
    }
    while events.wait(PATIENCE)? != Event::SharedQueueLow(shared.id()) {}

    // Two are still posted.
    let mut receives: Vec<_> = (0..).zip(b.domain.buffers(room + 100, 8)?).collect();
    assert!(matches!(
        shared.post_receives(&mut receives),
        Err(VerbsError::QueueFull)
    ));
    assert!(
        receives
            .iter()
            .map(|(id, _)| *id as usize)
            .eq(room - 2..room + 100)
    );
    Ok(())
}
