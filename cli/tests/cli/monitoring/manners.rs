//! The SMPs that a monitor sends, and its rates when answers are held up.

use std::io::Write;

use super::support::{Exporter, Metrics, host};
use crate::daemon::Daemon;
use crate::madrigal;

const FABRIC: &str = "fat-tree:648";
const PORTS: usize = 2592;

fn sweeps(metrics: &Metrics) -> f64 {
    metrics.get("sweeps_total").unwrap()
}

/// An exporter that has confirmed every port, and seen each of their counters move.
fn settled(options: &[&str]) -> (Daemon, Exporter) {
    let daemon =
        Daemon::start_with(crate::command().args(["sim", "serve", FABRIC, "--traffic", "50"]));
    let patient = ["--timeout", "5000", "--rediscover", "1h"];
    let exporter = Exporter::start(&mut daemon.command(), &[&patient, options].concat());
    let read = sweeps(&exporter.until(|it| it.ports_read() == PORTS));
    exporter.until(|it| sweeps(it) >= read + 3.0);
    (daemon, exporter)
}

#[test]
fn a_quiet_fabric_costs_under_one_smp_a_switch_and_a_change_only_those_of_its_switches() {
    let (daemon, exporter) = settled(&[]);
    let (smps, first) = (daemon.statistic("smps"), sweeps(&exporter.scrape()));
    let last = sweeps(&exporter.until(|it| sweeps(it) >= first + 10.0));
    assert!((daemon.statistic("smps") - smps) as f64 <= 54.0 * (last - first));

    for (command, is_up) in [("link-down", 0.0), ("link-up", 1.0)] {
        let smps = daemon.statistic("smps");
        daemon.ctl(&[command, "30", "1"]);
        let ports = PORTS - 1 + is_up as usize;
        exporter.until(|it| {
            it.port("link_up", &host(30), 1) == Some(is_up) && it.ports_read() == ports
        });
        let spent = daemon.statistic("smps") - smps;
        assert!(spent <= 500, "{command}: {spent}");
    }
}

#[test]
fn by_the_administrator_a_monitor_follows_a_change_with_no_smp() {
    let (daemon, exporter) = settled(&["--via", "sa"]);
    daemon.ctl(&["link-down", "30", "1"]);
    let seen = exporter.until(|it| it.port("link_up", &host(30), 1) == Some(0.0));
    assert_eq!(
        (seen.get("via_sa"), daemon.statistic("smps")),
        (Some(1.0), 0)
    );
}

#[test]
fn a_rate_is_right_or_left_out_when_answers_are_held_up() {
    let rates = |scenario: &str| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        writeln!(file, "{scenario}").unwrap();
        let fabric = [
            "--sim",
            "fat-tree:8",
            "--traffic",
            "100",
            "--scenario",
            file.path().to_str().unwrap(),
        ];
        let watch = [
            "counters",
            "--watch",
            "--json",
            "--count",
            "6",
            "--interval",
            "500ms",
        ];
        let rows = madrigal(&[&fabric[..], &watch].concat()).json_lines();
        Vec::from_iter(
            rows.iter()
                .filter_map(|row| row["transmit_bytes_per_second"].as_f64()),
        )
    };
    // At full load, every port sends what 4xQDR carries.
    let rates = rates("0s reorder 30 400000");
    assert!(!rates.is_empty());
    assert!(
        rates.iter().all(|rate| (rate / 4e9 - 1.0).abs() <= 0.05),
        "{rates:?}"
    );
}
