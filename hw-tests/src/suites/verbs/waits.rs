//! Completion queues, and every way for a wait to end.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use madrigal::verbs::{
    Canceller, Capacity, Completion, Event, Notify, QueuePair, SendRequest, Transport, VerbsError,
    Wait,
};

use super::endpoints::Link;
use super::side::{PATIENCE, QKEY, Side, connect, connection, everything, is_readable};
use crate::{Holdings, Lab, Suite, tests, wait_until};

pub const SUITE: Suite = Suite {
    name: "verbs_waits",
    tests: tests![
        the_descriptor_tells_of_a_completion: [SecondPort, Verbs],
        a_wait_times_out_or_is_cancelled: [Verbs],
        only_a_solicited_message_notifies: [SecondPort, Connected],
        a_resize_keeps_the_entries: [SecondPort, Connected],
        an_overrun_is_an_event_and_an_error: [SecondPort, Connected],
        removal_under_datagrams_fails_every_waiter: [SecondPort, Verbs, Removal],
        removal_under_a_connection_fails_every_waiter: [SecondPort, Connected, Ip, Removal],
    ],
    roles: &[],
    rows: &[],
};

fn the_descriptor_tells_of_a_completion(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let (sender, receiver, mut done) = (a.datagram()?, b.datagram()?, Vec::new());
    b.expect(&receiver, 2, 512)?;
    for _ in 0..2 {
        let idle = b.completions.wait(&mut done, 8, Duration::ZERO);
        assert!(matches!(idle, Err(VerbsError::TimedOut)), "{idle:?}");
        assert!(!is_readable(&b.completions, Duration::ZERO)?);
        let (buffer, to) = (a.domain.buffer(256)?, a.handle(&b)?);
        a.perform(
            &sender,
            SendRequest::datagram(0, buffer, &to, receiver.number(), QKEY),
        )?;
        assert!(is_readable(&b.completions, PATIENCE)?);
        assert_eq!(b.completions.wait(&mut done, 8, Duration::ZERO)?, 1);
    }
    Ok(())
}

fn a_wait_times_out_or_is_cancelled(lab: &Lab) -> Result<()> {
    let (side, canceller) = (Side::open(lab)?, Canceller::new()?);
    let (events, wait) = (side.context.events()?, Wait::FOREVER.or_until(&canceller));
    thread::scope(|scope| {
        let waiters = [
            scope.spawn(|| side.completions.wait(&mut Vec::new(), 1, wait).map(drop)),
            scope.spawn(|| side.completions.wait_notified(wait)),
            scope.spawn(|| (0..).try_for_each(|_| events.wait(wait).map(drop))),
        ];
        let timed = side
            .completions
            .wait(&mut Vec::new(), 1, Duration::from_millis(100));
        canceller.cancel();
        assert!(matches!(timed, Err(VerbsError::TimedOut)));
        for waiter in waiters {
            assert!(matches!(waiter.join().unwrap(), Err(VerbsError::Cancelled)));
        }
    });
    Ok(())
}

fn only_a_solicited_message_notifies(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let [sender, receiver] = connection(&a, &b)?;
    b.expect(&receiver, 2, 8)?;
    b.completions.arm(Notify::Solicited)?;
    a.perform(&sender, SendRequest::send(0, a.holding(b"quiet")?))?;
    let quiet = b.completions.wait_notified(Duration::from_millis(100));
    assert!(matches!(quiet, Err(VerbsError::TimedOut)));
    a.perform(
        &sender,
        SendRequest::send(0, a.holding(b"loud")?).solicited(),
    )?;
    b.completions.wait_notified(PATIENCE)?;
    assert_eq!(b.completions.poll(&mut Vec::new(), 8)?, 2);
    Ok(())
}

/// A connection whose receiver has a small completion queue, and 100 receives.
fn cramped(lab: &Lab) -> Result<([Side; 2], [QueuePair; 2])> {
    let [a, mut b] = Side::both(lab)?;
    b.completions = b.context.completion_queue(4)?;
    let (queue, capacity) = (&b.completions, Capacity::new(1, 100));
    let receiver = b
        .domain
        .queue_pair(Transport::ReliableConnected, capacity, queue, queue)?;
    let pairs = connect([&a, &b], [a.reliable()?, receiver])?;
    b.expect(&pairs[1], 100, 8)?;
    Ok(([a, b], pairs))
}

fn a_resize_keeps_the_entries(lab: &Lab) -> Result<()> {
    let ([a, b], [sender, _receiver]) = cramped(lab)?;
    assert!(b.completions.capacity() < 100);
    for number in 0..100 {
        if number == 3 {
            b.completions.resize(100)?;
        }
        a.perform(&sender, SendRequest::send(0, a.holding(&[number])?))?;
    }
    assert!(b.completions.capacity() >= 100);
    assert!(b.take(100)?.iter().map(|done| done.bytes()[0]).eq(0..100));
    assert!(b.completions.resize(u32::MAX).is_err());
    Ok(())
}

fn an_overrun_is_an_event_and_an_error(lab: &Lab) -> Result<()> {
    let ([a, b], [sender, _receiver]) = cramped(lab)?;
    let events = b.context.events()?;
    let buffers = a
        .domain
        .buffers(b.completions.capacity() as usize + 2, 8)?
        .into_iter();
    sender.post_sends(&mut buffers.map(|buffer| SendRequest::send(0, buffer)).collect())?;
    while events.wait(PATIENCE)? != Event::CompletionQueueError(b.completions.id()) {}
    let end = (0..).try_for_each(|_| b.completions.wait(&mut Vec::new(), 8, PATIENCE).map(drop));
    assert!(matches!(end, Err(VerbsError::Overrun)), "{end:?}");
    Ok(())
}

type Waiter<'a> = &'a (dyn Fn() -> Result<(), VerbsError> + Sync);

/// Removes the device while `pair` posts `request`s, and `others` and some of our own wait.
fn remove_under_load(
    lab: &Lab,
    side: &Side,
    pair: &QueuePair,
    request: impl Fn(madrigal::verbs::Buffer) -> SendRequest + Sync,
    others: &[Waiter<'_>],
) -> Result<crate::Removal> {
    let (idle, events) = (side.context.completion_queue(8)?, side.context.events()?);
    let count = AtomicUsize::new(0);
    let load = || {
        let (mut free, mut done) = (side.domain.buffers(8, 256)?, Vec::new());
        loop {
            pair.post_sends(&mut free.drain(..).map(&request).collect())?;
            count.fetch_add(
                side.completions.wait(&mut done, 8, Wait::FOREVER)?,
                Ordering::Relaxed,
            );
            free.extend(done.drain(..).filter_map(Completion::into_buffer));
        }
    };
    let own: [Waiter<'_>; 5] = [
        &load,
        &|| idle.wait(&mut Vec::new(), 1, Wait::FOREVER).map(drop),
        &|| idle.wait(&mut Vec::new(), 1, Wait::FOREVER).map(drop),
        &|| idle.wait_notified(Wait::FOREVER),
        &|| (0..).try_for_each(|_| events.wait(Wait::FOREVER).map(drop)),
    ];
    let removal = thread::scope(|scope| {
        let waiters: Vec<_> = own
            .iter()
            .chain(others)
            .map(|waiter| scope.spawn(waiter))
            .collect();
        wait_until("the load was running", || {
            count.load(Ordering::Relaxed) > 100
        })?;
        let removal = lab.remove_device();
        for (index, waiter) in waiters.into_iter().enumerate() {
            let end = waiter.join().unwrap();
            assert!(
                matches!(end, Err(VerbsError::Removed)),
                "waiter {index}: {end:?}"
            );
        }
        removal
    })?;
    assert!(is_readable(&idle, Duration::ZERO)?);
    assert!(matches!(side.domain.buffer(8), Err(VerbsError::Removed)));
    assert!(matches!(pair.query(), Err(VerbsError::Removed)));
    Ok(removal)
}

fn removal_under_datagrams_fails_every_waiter(lab: &Lab) -> Result<()> {
    let before = Holdings::now()?;
    let [a, b] = Side::both(lab)?;
    let (pair, sink, to) = (a.datagram()?, b.datagram()?, a.handle(&b)?);
    a.expect(&pair, 8, 512)?;
    let request = |buffer| SendRequest::datagram(0, buffer, &to, sink.number(), QKEY);
    let removal = remove_under_load(lab, &a, &pair, request, &[])?;
    // A device alone must not hold the removal up.
    let device = a.context.device().clone();
    drop((a, b, pair, sink, to));
    removal.wait()?;
    assert!(matches!(device.verbs(), Err(VerbsError::Removed)));
    drop(device);
    before.check_restored()
}

fn removal_under_a_connection_fails_every_waiter(lab: &Lab) -> Result<()> {
    let before = Holdings::now()?;
    let [a, b] = Side::both(lab)?;
    let (link, region) = (
        Link::make(lab, &a, &b)?,
        b.domain.region(256, everything())?,
    );
    let listener = lab.provider().connect_endpoint()?;
    listener.bind(SocketAddr::new(a.end.ip.unwrap(), 0))?;
    listener.listen(1)?;
    let removal = remove_under_load(
        lab,
        &a,
        &link.pairs[0],
        |buffer| SendRequest::write(0, buffer, region.remote()),
        &[&|| listener.next_request(Wait::FOREVER).map(drop), &|| {
            link.endpoints[0].wait_disconnected(Wait::FOREVER)
        }],
    )?;
    drop((a, b, link, region, listener));
    removal.wait()?;
    before.check_restored()
}
