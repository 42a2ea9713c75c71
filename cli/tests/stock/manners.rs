//! OpenSM and the exporter share switches that are slow, and whose queues are short.

use std::thread;
use std::time::Duration;

use crate::manager::{bring_up, prepare};

/// The routes in OpenSM's log that timed out, but for those over the cable that changes. That one
/// joins port 36 of a leaf to port 18 of a spine, and an SMP is lost if it goes down just before.
fn timed_out(log: &str) -> usize {
    let routes = log
        .split("ERR 5411")
        .skip(1)
        .filter_map(|it| it.split("Initial path = ").nth(1));
    let routes = routes.filter_map(|it| it.split(", Return").next());
    let hops = routes.map(|route| Vec::from_iter(route.split(',')));
    hops.filter(|hops| !matches!(hops[..], [_, _, _, "18"] | [_, _, _, _, "36"]))
        .count()
}

/// OpenSM's timeouts while a link changes every 5 s. It keeps its usual 200 ms and three retries.
fn timeouts(has_exporter: bool) -> Option<usize> {
    let fabric = prepare(&["fat-tree:72", "--traffic", "40"])?;
    std::fs::write(fabric.scratch().join("opensm.conf"), "").unwrap();
    let _opensm = bring_up(&fabric, "");
    fabric.run("madrigal sim ctl processor 20000 4");
    let exporter = has_exporter.then(|| fabric.spawn_on("", "madrigal export --listen 0"));
    exporter.iter().for_each(|it| it.await_output("serving"));
    let count = || timed_out(&fabric.read("opensm.log"));
    let before = count();
    // OpenSM's own routes take a leaf's first uplinks, and would fail with those.
    for change in ["link-down", "link-up"].repeat(6) {
        fabric.run(&format!("madrigal sim ctl {change} leaf002 36"));
        thread::sleep(Duration::from_secs(5));
    }
    Some(count() - before)
}

#[test]
#[ignore = "watches ten fabrics for a minute"]
fn opensm_has_no_more_timeouts_beside_the_exporter_than_alone() {
    let runs =
        [false, true].map(|is_beside| [(); 5].map(|()| thread::spawn(move || timeouts(is_beside))));
    let [alone, beside] =
        runs.map(|runs| Vec::from_iter(runs.into_iter().filter_map(|it| it.join().unwrap())));
    println!("alone: {alone:?}; beside the exporter: {beside:?}");
    assert!(beside.iter().sum::<usize>() <= alone.iter().sum());
}
