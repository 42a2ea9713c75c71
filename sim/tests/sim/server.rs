//! The server thread under many clients, and under bad ones.

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use madrigal_sim::{Simulator, Statistics};
use madrigal_wire::{Class, Lid, Method, Status};

use crate::probe::*;

fn start() -> Simulator {
    Simulator::start("fat-tree:36").unwrap()
}

fn wait_until(fabric: &Simulator, holds: impl Fn(Statistics) -> bool) {
    let start = Instant::now();
    while !holds(fabric.statistics().unwrap()) {
        assert!(
            start.elapsed() < PATIENCE,
            "{}",
            fabric.statistics().unwrap()
        );
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Sends all the requests before it reads any answer.
fn exchange(probe: &mut Probe, lid: u16, count: u64) {
    (0..count).for_each(|tid| probe.send(&numbered(counters(lid), tid)));
    for tid in 0..count {
        let answer = probe.receive().unwrap();
        assert_eq!((number(&answer), answer.address.lid), (tid, Lid(lid)));
    }
}

#[test]
fn four_rings_full_of_requests_are_answered_in_order() {
    exchange(&mut Probe::on(&start(), 1), 30, 4096);
    exchange(&mut Probe::on(&fabric(), 1), 30, 4096);
}

#[test]
fn two_hundred_clients_work_at_once_and_leave_nothing_behind() {
    let fabric = start();
    let probes: Vec<_> = (0..200)
        .map(|index| (Probe::on(&fabric, 1 + index % 36), 1 + index % 37))
        .collect();
    std::thread::scope(|scope| {
        for (mut probe, lid) in probes {
            scope.spawn(move || (0..3).for_each(|_| exchange(&mut probe, lid, 21)));
        }
    });
    wait_until(&fabric, |statistics| {
        statistics.clients == 0 && statistics.delivered == 200 * 63
    });
}

#[test]
fn a_client_that_floods_and_never_reads_is_paused_and_loses_nothing() {
    let fabric = start();
    let (mut deaf, mut other) = (Probe::on(&fabric, 1), Probe::on(&fabric, 1));
    // Its receive ring and its backlog, and most of its send ring.
    let (served, sent) = (1024 + 32_768, 1024 + 32_768 + 1000);
    (0..sent).for_each(|tid| deaf.send(&numbered(counters(2), tid)));
    wait_until(&fabric, |statistics| statistics.sent >= served);
    exchange(&mut other, 3, 2000);
    assert!(fabric.statistics().unwrap().sent - 2000 < served + 64);
    assert!((0..sent).all(|tid| number(&deaf.receive().unwrap()) == tid));
}

#[test]
fn a_listener_that_never_reads_loses_requests_but_can_still_send() {
    let fabric = fabric();
    let (mut asker, mut deaf) = (Probe::on(&fabric, 1), Probe::on(&fabric, 2));
    deaf.listen(Class::PERFORMANCE, &[Method::GET]).unwrap();
    (0..1024 + 16_384 + 5).for_each(|_| asker.send(&counters(2)));
    assert_eq!(fabric.statistics().unwrap().unread, 5);
    let mut request = deaf.take().unwrap();
    request.mad.make_response(Status::OK);
    deaf.send(&request);
    assert!(asker.take().is_some());
}

#[test]
fn a_busy_client_does_not_keep_others_from_attaching_or_being_served() {
    let (fabric, is_done) = (start(), AtomicBool::new(false));
    let mut busy = Probe::on(&fabric, 1);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                exchange(&mut busy, 2, 1000);
            }
        });
        (0..5).for_each(|_| exchange(&mut Probe::on(&fabric, 3), 4, 1));
        is_done.store(true, Ordering::Relaxed);
    });
}

#[test]
fn on_real_time_an_answer_is_never_early() {
    let fabric = start();
    let mut probe = Probe::on(&fabric, 1);
    fabric.set_processor(Duration::from_micros(200), 8).unwrap();
    fabric.set_delay(Duration::from_micros(300)).unwrap();
    for pause in [0, 0, 0, 5] {
        std::thread::sleep(Duration::from_millis(pause));
        let start = Instant::now();
        exchange(&mut probe, 2, 2);
        assert!(
            start.elapsed() >= Duration::from_micros(700),
            "{:?}",
            start.elapsed()
        );
    }
}

#[test]
fn the_fabric_and_its_socket_last_as_long_as_a_device_does() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("fabric");
    let serve = || Simulator::builder().socket(&socket).start("fat-tree:36");
    let mut probe = Probe::on(&serve().unwrap(), 1);
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(
        serve()
            .unwrap_err()
            .to_string()
            .contains("another program is listening")
    );
    assert!(probe.reaches(2));
    assert!(
        Simulator::control_at(&socket, &["stats"])
            .unwrap()
            .starts_with("clients=1\nsent=1\n")
    );
    drop(probe);
    assert!(!socket.exists());
}
