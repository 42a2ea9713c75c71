//! Blocking, batched, callback and `async` callers.

use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;

use madrigal::wire::PerfCapabilities;
use madrigal::{
    Client, CounterReading, Destination, DeviceError, Disposition, ErrorKind, Gsi, Lid, Mad,
    Method, Options, Request, Response, Simulator, Status, Verdict,
};
use nix::poll::{PollFd, PollFlags, poll};

use crate::far_end::{CLASS, FarEnd, PATIENCE, PEER, mad, record};

pub const HOSTS: u16 = 16;

/// Gives each host an agent that answers a number with that number plus its own LID.
pub fn add_adders(simulator: &Simulator) {
    for lid in 1..=HOSTS {
        let agent = move |mad: &mut Mad| {
            mad.set_key(mad.key() + u64::from(lid));
            mad.make_response(Status::OK);
            Verdict::Reply
        };
        simulator.add_agent(Lid(lid), CLASS, agent).unwrap();
    }
}

fn lid_of(number: u64) -> u16 {
    (number % u64::from(HOSTS)) as u16 + 1
}

pub fn sum(number: u64) -> Request {
    Request::new(Lid(lid_of(number)), mad(CLASS, Method::GET, 0)).key(number << 16)
}

#[track_caller]
pub fn check_sum(number: u64, response: &Response) {
    assert_eq!(
        response.mad().key(),
        number << 16 | u64::from(lid_of(number))
    );
}

pub fn adding_client() -> Client {
    let simulator = Simulator::start(format!("fat-tree:{HOSTS}")).unwrap();
    add_adders(&simulator);
    let options = Options::default().timeout(PATIENCE);
    Gsi::open_with(&[simulator.port().unwrap()], options)
        .unwrap()
        .client()
        .unwrap()
}

#[test]
fn every_kind_of_caller_shares_one_client_at_once_and_each_gets_its_own_answers() {
    let client = &adding_client();
    let numbers = |thread: u64| thread << 20..(thread << 20) + 2000;
    thread::scope(|scope| {
        for thread in 0..3 {
            scope.spawn(move || {
                numbers(thread).for_each(|n| check_sum(n, &client.request(&sum(n)).unwrap()))
            });
            scope.spawn(move || {
                let (requests, mut count) = (numbers(thread + 3).map(|n| (n, sum(n))), 0);
                client.stream(requests, |n, result| {
                    check_sum(n, result.unwrap());
                    count += 1;
                });
                assert_eq!(count, 2000);
            });
        }
        let (sender, results) = mpsc::channel();
        for (n, sender) in numbers(6).zip(std::iter::repeat(sender)) {
            client.request_with(&sum(n), move |result| _ = sender.send((n, result)));
        }
        let checked = results
            .iter()
            .inspect(|(n, result)| check_sum(*n, result.as_ref().unwrap()));
        assert_eq!(checked.count(), 2000);
    });
}

#[test]
fn a_batch_can_grow_from_its_own_results_and_block_in_between() {
    let client = adding_client();
    let (mut batch, mut seen) = (client.batch(), Vec::new());
    batch.push(1, &sum(1));
    while let Some((n, result)) = batch.next_result() {
        check_sum(n, result.unwrap());
        check_sum(n + 7, &client.request(&sum(n + 7)).unwrap());
        seen.push(n);
        [2 * n, 2 * n + 1]
            .into_iter()
            .filter(|child| *child < 512)
            .for_each(|child| batch.push(child, &sum(child)));
    }
    seen.sort_unstable();
    assert!(seen.into_iter().eq(1..512));
}

#[test]
fn a_batch_keeps_to_its_limit() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let mut batch = gsi.client().unwrap().batch().limit(3);
    while batch.has_room() {
        batch.push((), &sum(batch.len() as u64));
    }
    batch.flush();
    assert_eq!(gsi.statistics().sent, 3);
    far.answer(Status::OK);
    assert!(batch.next_result().unwrap().1.is_ok() && batch.has_room());
}

#[test]
fn counter_requests_built_in_place_keep_nothing_of_what_lay_there() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let mut batch = gsi.client().unwrap().batch();
    let capabilities = [PerfCapabilities::default(), PerfCapabilities::FULL];
    for capabilities in capabilities.into_iter().cycle().take(6) {
        let mut litter = sum(0);
        litter.mad_mut().data_mut().fill(0xff);
        batch.push((), &litter);
        CounterReading::push_requests(&mut batch, PEER, 7, capabilities, || ());
        batch.flush();
        far.answer(Status::OK);
        for expected in CounterReading::requests(PEER, 7, capabilities) {
            let mut sent = far.receive();
            let mut bare = sent.mad;
            bare.set_tid(0);
            assert_eq!(
                (bare.bytes(), sent.address.lid),
                (expected.mad().bytes(), PEER)
            );
            sent.mad.make_response(Status::OK);
            far.send_datagram(&sent);
        }
        batch.run([], |(), result| assert!(result.is_ok()));
    }
}

#[test]
fn a_dropped_batch_leaves_no_result_for_the_next() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let client = gsi.client().unwrap();
    let mut dropped = client.batch();
    dropped.push((), &sum(0));
    dropped.flush();
    drop(dropped);
    far.answer(Status::INVALID_VALUE);
    let mut next = client.batch();
    next.push((), &sum(0));
    next.flush();
    far.answer(Status::OK);
    assert!(next.next_result().unwrap().1.is_ok());
}

#[test]
fn a_request_that_cannot_be_sent_says_why() {
    let (_far, gsi) = FarEnd::with_gsi();
    let get = mad(CLASS, Method::GET, 0);
    let requests = [
        Request::new(Lid(0), get),
        Request::new(Lid(0xc000), get),
        Request::new(Destination::directed(&[1]).unwrap(), get),
        Request::new(Destination::from(PEER).via(1), get),
        Request::new(PEER, mad(CLASS, Method::GET_RESP, 0)),
    ];
    for result in gsi.client().unwrap().request_all(&requests) {
        assert!(matches!(result.unwrap_err().kind(), ErrorKind::Invalid(_)));
    }
    assert!(Destination::directed(&[1; 63]).is_some() && Destination::directed(&[1; 64]).is_none());
}

#[test]
fn a_removed_device_fails_every_waiter_and_every_later_request() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (client, (sender, results)) = (gsi.client().unwrap(), mpsc::channel());
    for n in 0..4 {
        let (client, sender) = (client.clone(), sender.clone());
        thread::spawn(move || _ = sender.send(client.request(&sum(n))));
    }
    client.request_with(&sum(4), move |result| _ = sender.send(result));
    (0..5).for_each(|_| _ = far.receive());
    drop(far);
    let mut results: Vec<_> = results.iter().collect();
    results.push(client.request(&sum(5)));
    assert_eq!(results.len(), 6);
    for result in results {
        assert!(matches!(
            result.unwrap_err().kind(),
            ErrorKind::Port(DeviceError::Removed)
        ));
    }
}

#[test]
fn an_agent_is_served_while_a_caller_waits_and_after_it_has_left() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (_agent, seen) = record(gsi.register(CLASS).responder(), Disposition::Completed);
    let client = gsi.client().unwrap();
    for round in 0..50 {
        thread::scope(|scope| {
            scope.spawn(|| client.request(&sum(round)).unwrap());
            let mut request = far.receive();
            far.send(mad(CLASS, Method::GET, 1));
            seen.recv_timeout(PATIENCE).unwrap();
            request.mad.make_response(Status::OK);
            far.send_datagram(&request);
        });
        far.send(mad(CLASS, Method::GET, 2));
        assert_eq!(seen.recv_timeout(PATIENCE).unwrap().mad().tid(), 2);
    }
}

#[test]
fn a_short_timeout_wakes_a_thread_that_sleeps_on_a_long_one() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let client = gsi.client().unwrap();
    let slow = client.request_async(&sum(0));
    far.receive();
    let quick = sum(1).timeout(std::time::Duration::from_millis(5));
    assert_eq!(client.request(&quick).unwrap_err().tries(), 4);
    assert!(
        std::pin::pin!(slow)
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
}

#[test]
fn manual_callbacks_run_only_when_asked_and_on_the_asking_thread() {
    let (mut far, port) = FarEnd::with_port();
    let gsi = Gsi::open_with(
        &[port],
        Options::default().timeout(PATIENCE).manual_callbacks(),
    )
    .unwrap();
    let is_due = |wait: u16| {
        poll(
            &mut [PollFd::new(gsi.callback_descriptor(), PollFlags::POLLIN)],
            wait,
        ) == Ok(1)
    };
    let (sender, threads) = mpsc::channel();
    gsi.client()
        .unwrap()
        .request_with(&sum(0), move |_| _ = sender.send(thread::current().id()));
    assert!(!is_due(0));
    far.answer(Status::OK);
    assert!(is_due(60_000) && threads.try_recv().is_err());
    assert_eq!(
        (gsi.run_callbacks(), threads.try_recv()),
        (1, Ok(thread::current().id()))
    );
    assert!(!is_due(0));
}

#[tokio::test(flavor = "multi_thread")]
async fn futures_run_on_tokio() {
    let (client, mut tasks) = (adding_client(), tokio::task::JoinSet::new());
    for n in 0..500 {
        let client = client.clone();
        tasks.spawn(async move { check_sum(n, &client.request_async(&sum(n)).await.unwrap()) });
    }
    assert_eq!(tasks.join_all().await.len(), 500);
}

#[tokio::test]
async fn dropping_a_future_cancels_its_request() {
    let (mut far, port) = FarEnd::with_port();
    let gsi = Gsi::open_with(&[port], Options::default().timeout(PATIENCE).window(1, 1)).unwrap();
    let client = gsi.client().unwrap();
    let [dropped, next] = [0, HOSTS.into()].map(|n| client.request_async(&sum(n)));
    drop(dropped);
    far.answer(Status::INVALID_VALUE);
    far.answer(Status::OK);
    assert!(next.await.is_ok());
    assert_eq!(gsi.statistics().stray, 1);
}

#[test]
fn a_stopped_client_sends_nothing_more_even_from_a_warm_batch() {
    let client = adding_client();
    let requests = || (0..8).map(|number| (number, sum(number)));
    client.stream(requests(), |number, result| {
        check_sum(number, result.unwrap())
    });
    client.stop();
    assert!(!client.was_cut_short());
    let mut cancelled = 0;
    client.stream(requests(), |_, result| {
        cancelled += u32::from(result.is_err_and(|error| error.is_cancelled()));
    });
    assert_eq!((cancelled, client.gsi().statistics().sent), (8, 8));
    assert!(client.was_cut_short());
}

#[test]
fn a_stopped_client_ends_all_its_requests_and_no_others() {
    let simulator = Simulator::start(format!("fat-tree:{HOSTS}")).unwrap();
    add_adders(&simulator);
    simulator.silence(Lid(lid_of(1))).unwrap();
    let options = Options::default().timeout(PATIENCE);
    let gsi = Gsi::open_with(&[simulator.port().unwrap()], options).unwrap();
    let [busy, idle] = [(); 2].map(|()| gsi.client().unwrap());

    let mut batch = busy.batch();
    batch.push((), &sum(1));
    batch.flush();
    thread::scope(|scope| {
        scope.spawn(|| busy.stop());
        assert!(batch.next_result().unwrap().1.unwrap_err().is_cancelled());
    });
    assert!(busy.was_cut_short());
    check_sum(2, &idle.request(&sum(2)).unwrap());

    idle.stop();
    assert!(!idle.was_cut_short());
    assert!(idle.request(&sum(2)).unwrap_err().is_cancelled());
    assert!(idle.was_cut_short());

    drop((batch, busy, idle));
    for _ in 0..=u8::MAX {
        check_sum(2, &gsi.client().unwrap().request(&sum(2)).unwrap());
    }
}
