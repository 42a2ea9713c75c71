//! `listen` follows OpenSM when it moves or restarts.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::fabric::{Fabric, Running, assert_has, eventually};
use crate::manager::prepare;

const GAP: &str = "events may have been missed";

/// Starts OpenSM on `host`, and waits until it has brought the subnet up.
fn opensm_on(fabric: &Fabric, host: &str, log: &str) -> Running {
    let opensm = fabric.spawn_on(host, &format!("opensm -Fopensm.conf -d2 --log_file {log}"));
    eventually(log, || fabric.read(log).contains("SUBNET UP").then_some(()));
    opensm
}

/// OpenSM on host 1, and `listen` on host 2.
fn start() -> Option<(Fabric, Running, Running)> {
    let fabric = prepare(&["fat-tree:40"])?;
    let opensm = opensm_on(&fabric, "1", "first.log");
    let listener = fabric.spawn_on("2", "madrigal listen --trap 65 --retries 10");
    listener.await_output("listening");
    Some((fabric, opensm, listener))
}

fn end(mut program: Running, signal: Signal) -> (Option<i32>, String) {
    program.signal(signal);
    (program.status().code(), program.output())
}

/// Starts the next OpenSM on `host`, and expects `listen` to follow it.
fn expect_it_to_follow(fabric: &Fabric, listener: Running, host: &str) {
    let _opensm = opensm_on(fabric, host, "second.log");
    let up = Instant::now();
    eventually("the subscription", || {
        let records = fabric.spawn_on("5", "saquery IIR").finish().ok()?;
        records.contains("InformInfoRecord dump").then_some(())
    });
    assert!(up.elapsed() < Duration::from_secs(10));
    listener.await_output("subscribed again");
    fabric.run("madrigal sim ctl link-down 7 1");
    listener.await_output(&format!(
        "from LID {host}: port out of service, GID fe80::200:1:0:71"
    ));
    let (status, printed) = end(listener, Signal::SIGTERM);
    assert_has(&printed, GAP);
    assert_eq!(status, Some(3));
    assert_eq!(fabric.spawn_on("5", "saquery IIR").succeed(), "");
}

#[test]
fn listen_follows_opensm_to_another_host() {
    let Some((fabric, opensm, listener)) = start() else {
        return;
    };
    end(opensm, Signal::SIGTERM);
    expect_it_to_follow(&fabric, listener, "20");
}

#[test]
fn listen_follows_opensm_through_a_restart() {
    let Some((fabric, opensm, listener)) = start() else {
        return;
    };
    end(opensm, Signal::SIGKILL);
    expect_it_to_follow(&fabric, listener, "1");
}

#[test]
fn listen_tells_of_a_gap_that_began_just_before_its_end() {
    let Some((_fabric, opensm, listener)) = start() else {
        return;
    };
    end(opensm, Signal::SIGKILL);
    let (status, printed) = end(listener, Signal::SIGTERM);
    assert_has(&printed, GAP);
    assert_eq!(status, Some(3));
}

#[test]
fn listen_sees_no_gap_while_opensm_stays() {
    let Some((_fabric, _opensm, listener)) = start() else {
        return;
    };
    // Time for two checks.
    std::thread::sleep(Duration::from_secs(5));
    let (status, printed) = end(listener, Signal::SIGTERM);
    assert_eq!(status, Some(0), "{printed}");
}
