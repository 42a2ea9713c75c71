//! What the exporter says of a fabric that changes.

use std::fs;
use std::process::Stdio;

use nix::sys::signal::Signal;

use super::support::{
    Exporter, FOR_EVER, HASTY, LEAF, Metrics, PORTS, Running, TAMED, TREE, host, hostile_fabric,
};
use crate::daemon::{Daemon, eventually};
use crate::{command, madrigal};

fn watched(options: &[&str]) -> (Daemon, Exporter) {
    let daemon = Daemon::start(TREE);
    let exporter = Exporter::start(&mut daemon.command(), options);
    exporter.until(|it| it.ports_read() == PORTS);
    (daemon, exporter)
}

#[test]
fn data_is_in_bytes_and_no_counter_is_cleared() {
    let (daemon, exporter) = watched(&[]);
    daemon.ctl(&[
        "set-counter",
        "leaf001",
        "2",
        "PortXmitData",
        "9223372036854775808",
    ]);
    daemon.ctl(&["set-counter", "leaf001", "2", "PortRcvData", "1000"]);
    daemon.ctl(&[
        "set-counter",
        "leaf001",
        "2",
        "PortXmitPkts",
        &u64::MAX.to_string(),
    ]);
    daemon.ctl(&["set-counter", "leaf001", "2", "SymbolErrorCounter", "12"]);
    let seen = exporter.until(|it| it.port("new_errors_total", LEAF, 2) == Some(12.0));
    assert_eq!(
        seen.port("transmit_bytes_total", LEAF, 2),
        Some(2_f64.powi(65))
    );
    assert_eq!(seen.port("receive_bytes_total", LEAF, 2), Some(4000.0));
    assert_eq!(seen.port("capacity_bytes_per_second", LEAF, 2), Some(4e9));
    assert_eq!(seen.port("transmit_packets_total", LEAF, 2), None);
    assert_eq!(
        seen.counter("saturated", LEAF, 2, "PortXmitPkts"),
        Some(1.0)
    );
    assert_eq!(seen.all("port_errors_total").len(), 1);
    let info = format!(
        "port_info{{guid=\"{LEAF}\",port=\"2\",node=\"leaf001\",type=\"switch\",lid=\"37\",\
         width=\"4x\",speed=\"QDR\",peer_guid=\"{}\",peer_port=\"1\",\
         peer_node=\"host00002 HCA-1\",peer_type=\"ca\"}}",
        host(2)
    );
    assert_eq!(seen.get(&info), Some(1.0));

    let symbols = |it: &Metrics| it.counter("errors_total", LEAF, 2, "SymbolErrorCounter");
    let later =
        exporter.until(|it| it.get("sweeps_total") > seen.get("sweeps_total").map(|n| n + 3.0));
    assert_eq!(symbols(&later), Some(12.0));
    daemon.ctl(&["set-counter", "leaf001", "2", "SymbolErrorCounter", "0"]);
    let reset = exporter.until(|it| symbols(it) == Some(0.0));
    assert_eq!(reset.port("new_errors_total", LEAF, 2), Some(12.0));
    assert_eq!(exporter.end(), "");
}

#[test]
fn a_trap_alone_brings_a_link_that_was_never_seen() {
    let daemon = Daemon::start(TREE);
    daemon.ctl(&["link-down", "leaf001", "3"]);
    let exporter = Exporter::start(&mut daemon.command(), &["--rediscover", "1h"]);
    let before = exporter.until(|it| it.ports_read() == PORTS - 1);
    assert_eq!(before.get("traps_subscribed"), Some(1.0));
    daemon.ctl(&["link-up", "leaf001", "3"]);
    exporter.until(|it| it.ports_read() == PORTS);
}

#[test]
fn without_traps_a_pulled_cable_shows_as_down_and_the_timer_finds_it_again() {
    for rediscover in ["1h", "100ms"] {
        let (daemon, exporter) = watched(&["--no-traps", "--rediscover", rediscover]);
        daemon.ctl(&["link-down", "leaf001", "20"]);
        let down = exporter.until(|it| it.port("link_up", LEAF, 20) == Some(0.0));
        assert_eq!(down.all("port_info").len(), PORTS);
        assert_eq!(down.get("traps_subscribed"), Some(0.0));
        if rediscover == "100ms" {
            daemon.ctl(&["link-up", "leaf001", "20"]);
            exporter.until(|it| it.port("link_up", LEAF, 20) == Some(1.0));
        }
    }
}

#[test]
fn neither_a_dead_node_nor_a_stuck_discovery_holds_up_the_others() {
    let (daemon, exporter) = watched(&[&FOR_EVER[..], &["--rediscover", "50ms"]].concat());
    daemon.ctl(&["silence", "spine01"]);
    for words in 1..=5 {
        daemon.ctl(&["set-counter", "30", "1", "PortRcvData", &words.to_string()]);
        exporter
            .until(|it| it.port("receive_bytes_total", &host(30), 1) == Some(f64::from(4 * words)));
    }
    exporter.until(|it| it.all("port_sample_age_seconds").len() == 36);
    exporter.end();
}

#[test]
fn the_hosts_behind_a_silent_switch_keep_their_samples() {
    let (daemon, exporter) = watched(&[&HASTY[..], &["--rediscover", "500ms"]].concat());
    daemon.ctl(&["silence", "leaf002"]);
    exporter.until(|it| {
        it.get("discovery_problems") > Some(0.0) && it.port("link_up", &host(30), 1).is_none()
    });
    daemon.ctl(&["set-counter", "30", "1", "PortRcvData", "1"]);
    let seen = exporter.until(|it| {
        it.port("receive_bytes_total", &host(30), 1) == Some(4.0) && it.ports_read() == PORTS - 36
    });
    assert_eq!(seen.all("port_info").len(), PORTS);
    daemon.ctl(&["restore", "leaf002"]);
    exporter.until(|it| it.ports_read() == PORTS && it.get("discovery_problems") == Some(0.0));
}

#[test]
fn a_discovery_that_cannot_start_is_a_problem() {
    let options = [&HASTY[..], &["--no-traps", "--rediscover", "50ms"]].concat();
    let (daemon, mut exporter) = watched(&options);
    daemon.ctl(&["silence", "1"]);
    exporter.await_note("links are shown as they last were: cannot discover");
    exporter.until(|it| it.get("discovery_problems") > Some(0.0));
    daemon.ctl(&["restore", "1"]);
    exporter.until(|it| it.ports_read() == PORTS && it.get("discovery_problems") == Some(0.0));
}

#[test]
fn a_new_node_at_an_old_lid_never_lends_its_figures() {
    let (daemon, exporter) = watched(&["--no-traps", "--rediscover", "1h"]);
    let (old, new) = (host(5), host(999));
    daemon.ctl(&["set-guid", "5", &new]);
    daemon.ctl(&["set-counter", "5", "1", "PortRcvData", "1000"]);
    let seen = exporter.until(|it| {
        assert_ne!(it.port("receive_bytes_total", &old, 1), Some(4000.0));
        it.port("receive_bytes_total", &new, 1) == Some(4000.0)
    });
    assert!(seen.0.keys().all(|series| !series.contains(&old)));
}

fn is_lost(metrics: &Metrics) -> bool {
    metrics.get("up") == Some(0.0) && metrics.all("port_").len() == metrics.all("port_info").len()
}

#[test]
fn it_recovers_when_a_killed_simulator_is_back() {
    let (mut daemon, exporter) = watched(&[]);
    let descriptors = || {
        fs::read_dir(format!("/proc/{}/fd", exporter.process.0.id()))
            .unwrap()
            .count()
    };
    let before = descriptors();
    for round in 1..=3 {
        daemon.end(Signal::SIGKILL);
        exporter.until(is_lost);
        let mut serve = command();
        serve
            .args(["sim", "serve", TREE, "--socket"])
            .arg(&daemon.socket);
        daemon.child = serve.stdout(Stdio::null()).spawn().unwrap();
        let back = exporter.until(|it| it.ports_read() == PORTS);
        assert_eq!(
            (back.get("up"), back.get("reconnects_total")),
            (Some(1.0), Some(round.into()))
        );
    }
    eventually(|| descriptors() <= before);
    let log = exporter.end();
    for news in ["lost the fabric", "the fabric is back"] {
        assert_eq!(log.matches(news).count(), 3, "{log}");
    }
}

#[test]
fn a_capture_goes_on_when_the_port_is_back() {
    let folder = tempfile::tempdir().unwrap();
    let capture = folder.path().join("capture");
    let (daemon, exporter) = watched(&["--pcap", capture.to_str().unwrap()]);
    daemon.ctl(&["remove", "1"]);
    exporter.until(is_lost);
    daemon.ctl(&[
        "set-counter",
        "2",
        "1",
        "PortXmitData",
        "0x0123456789abcdef",
    ]);
    daemon.ctl(&["restore", "1"]);
    exporter.until(|it| it.ports_read() == PORTS);
    exporter.end();
    let count = 0x0123_4567_89ab_cdef_u64.to_be_bytes();
    assert!(fs::read(capture).unwrap().windows(8).any(|it| it == count));
}

#[test]
fn it_recovers_when_its_device_or_its_own_link_is_back() {
    let (daemon, exporter) = watched(&HASTY);
    for [fault, remedy] in [
        [&["remove", "1"][..], &["restore", "1"]],
        [&["link-down", "1", "1"], &["link-up", "1", "1"]],
    ] {
        daemon.ctl(fault);
        exporter.until(is_lost);
        daemon.ctl(remedy);
        exporter.until(|it| it.ports_read() == PORTS);
    }
}

#[test]
fn a_textfile_is_whole_whenever_it_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fabric.prom");
    let mut export = command();
    export.args(["--sim", TREE, "export", "--interval", "10ms", "--textfile"]);
    let mut exporter = Running::start(export.arg(&path));
    eventually(|| {
        let Ok(text) = fs::read_to_string(&path) else {
            return false;
        };
        assert!(
            ["port_saturated", "finding"]
                .iter()
                .any(|last| text.ends_with(&format!("madrigal_{last} gauge\n")))
        );
        Metrics::parse(&text).get("sweeps_total") > Some(10.0)
    });
    assert_eq!(exporter.end(), Some(0));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let run = madrigal(&[
        "--sim",
        TREE,
        "export",
        "--textfile",
        "/nonexistent/fabric.prom",
    ]);
    assert!(
        run.exited(1)
            .stderr
            .contains("cannot write /nonexistent/fabric.prom")
    );
}

#[test]
fn one_sweep_takes_a_filter_and_tells_of_failures_by_its_status() {
    let daemon = Daemon::start(TREE);
    let run = daemon.madrigal(&["export", "--once", "--node", "leaf001", "--zero-errors"]);
    let metrics = Metrics::parse(&run.done().stdout);
    assert_eq!(
        (metrics.ports_read(), metrics.all("port_errors_total").len()),
        (36, 36 * 13)
    );
    daemon
        .madrigal(&["export", "--once", "--node", "nobody"])
        .exited(1);

    daemon.ctl(&["silence-services", "7"]);
    let run = daemon
        .madrigal(&["export", "--once", "--retries", "1"])
        .exited(3);
    assert_eq!(
        Metrics::parse(&run.stdout).port("up", &host(7), 1),
        Some(0.0)
    );
}

#[test]
fn a_hostile_description_stays_inside_its_label() {
    let fabric = hostile_fabric();
    let run = madrigal(&["--sim", fabric.path().to_str().unwrap(), "export", "--once"]).done();
    let escaped = TAMED.replace('\\', r"\\").replace('"', "\\\"");
    assert_eq!(
        run.stdout.matches(&format!("node=\"{escaped}\",")).count(),
        3,
        "{}",
        run.stdout
    );
    super::prometheus::check_metrics(&run.stdout);
}
