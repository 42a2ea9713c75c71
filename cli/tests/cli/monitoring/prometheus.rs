//! The metrics, the rules and the dashboard, before a real Prometheus.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use madrigal_test_support::{have_program, repository};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::support::{Exporter, HASTY, LEAF, PORTS, Running, TREE, get, host};
use crate::daemon::{Daemon, eventually};
use crate::{Run, command};

fn shipped(name: &str) -> PathBuf {
    repository().join("packaging").join(name)
}

/// Has promtool parse and lint a page.
pub fn check_metrics(text: &str) {
    if have_program("promtool", "prometheus") {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let mut promtool = Command::new("promtool");
        Run::of(
            promtool
                .args(["check", "metrics"])
                .stdin(file.reopen().unwrap()),
        )
        .done();
    }
}

struct Prometheus {
    address: SocketAddr,
    _process: Running,
    _folder: TempDir,
}

impl Prometheus {
    fn scraping(exporters: &[&Exporter]) -> Prometheus {
        let folder = tempfile::tempdir().unwrap();
        let targets = json!([{"targets": Vec::from_iter(exporters.iter().map(|it| it.address))}]);
        let config = json!({
            "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
            "rule_files": [shipped("alerts.yml")],
            "scrape_configs": [{"job_name": "fabric", "static_configs": targets}],
        });
        fs::write(folder.path().join("config"), config.to_string()).unwrap();
        let log = folder.path().join("log");
        let process = Running::start(
            Command::new("prometheus")
                .args(["--config.file=config", "--storage.tsdb.path=data"])
                .arg("--web.listen-address=127.0.0.1:0")
                .current_dir(&folder)
                .stderr(File::create(&log).unwrap()),
        );
        let mut address = None;
        eventually(|| {
            let log = fs::read_to_string(&log).unwrap();
            let rest = log.split_once("msg=\"Listening on\" address=");
            address = rest.and_then(|(_, rest)| rest.split_once('\n')?.0.parse().ok());
            address.is_some()
        });
        Prometheus {
            address: address.unwrap(),
            _process: process,
            _folder: folder,
        }
    }

    /// The series that `query` gives, once it gives any.
    #[track_caller]
    fn until(&self, query: &str) -> Vec<Value> {
        eprintln!("asking for {query}");
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let mut series = Vec::new();
        eventually(|| {
            if let Some(answer) = get(self.address, &format!("/api/v1/query?query={encoded}")) {
                let answer: Value = serde_json::from_str(&answer).unwrap();
                series.clone_from(answer["data"]["result"].as_array().unwrap());
            }
            if series.is_empty() {
                std::thread::sleep(Duration::from_millis(100));
            }
            !series.is_empty()
        });
        series
    }
}

#[test]
fn promtool_accepts_the_rules_and_their_tests() {
    if have_program("promtool", "prometheus") {
        for (verb, file) in [("check", "alerts.yml"), ("test", "alerts.test.yml")] {
            Run::of(
                Command::new("promtool")
                    .args([verb, "rules"])
                    .arg(shipped(file)),
            )
            .done();
        }
    }
}

#[test]
fn prometheus_sees_a_scenarios_faults_and_the_other_ports_keep_their_samples() {
    if !have_program("prometheus", "prometheus") {
        return;
    }
    // It repeats, so that the exporter sees the fabric whole however late it starts.
    let scenario = tempfile::NamedTempFile::new().unwrap();
    let round = "+2s link-down leaf001 3\n+0s silence 30\n+8s heal\n";
    fs::write(&scenario, round.repeat(20)).unwrap();
    let mut serve = command();
    serve.args(["sim", "serve", TREE, "--traffic", "40", "--scenario"]);
    let daemon = Daemon::start_with(serve.arg(scenario.path()));
    let exporter = Exporter::start(&mut daemon.command(), &HASTY);
    // Only present-day devices have optics and sensors.
    let modern = Daemon::start("rails:1");
    modern.ctl(&["set-rate", "gpu0001 mlx5_1", "1", "1xSDR"]);
    let second = Exporter::start(&mut modern.command(), &HASTY);
    let prometheus = Prometheus::scraping(&[&exporter, &second]);
    prometheus.until(r#"ALERTS{alertname="InfinibandLinkDegraded",kind="degraded"}"#);

    let (unplugged, silent) = (host(3), host(30));
    // All at one instant. The switch's end of the pulled cable is still read, but does not move.
    let own = format!(r#"{{instance="{}"}}"#, exporter.address);
    let facts = [
        format!(
            r#"madrigal_port_info{{node="leaf001",peer_guid="{unplugged}"}} and on (guid, port) madrigal_port_link_up == 0"#
        ),
        "count(madrigal_port_link_up == 0) == 2".into(),
        format!(r#"madrigal_port_up{{guid="{silent}"}} == 0 and madrigal_port_link_up == 1"#),
        format!(r#"absent(madrigal_port_receive_bytes_total{{guid="{silent}"}})"#),
        format!(
            "count(madrigal_port_up{own} == 1 and madrigal_port_receive_bytes_total) == {PORTS} - 2"
        ),
        format!(
            "count(madrigal_port_link_up == 1 and madrigal_port_up == 1 and irate(madrigal_port_receive_bytes_total[2s]) > 0) == {PORTS} - 3"
        ),
        format!(
            r#"ALERTS{{alertname="InfinibandLinkDown",guid="{LEAF}",port="3",peer_node="host00003 HCA-1"}}"#
        ),
        r#"ALERTS{alertname="InfinibandNodeSilent",node="host00030 HCA-1"}"#.into(),
    ];
    prometheus.until(&facts.map(|fact| format!("({fact})")).join(" and on () "));

    daemon.ctl(&["set-counter", "leaf001", "5", "SymbolErrorCounter", "12"]);
    daemon.ctl(&[
        "set-counter",
        "leaf001",
        "5",
        "PortRcvErrors",
        &u64::MAX.to_string(),
    ]);
    exporter.until(|it| !it.all("port_saturated").is_empty());
    check_metrics(&get(exporter.address, "/metrics").unwrap());
    check_dashboard(&prometheus);
}

/// Every panel must find something.
fn check_dashboard(prometheus: &Prometheus) {
    let dashboard: Value =
        serde_json::from_slice(&fs::read(shipped("dashboard.json")).unwrap()).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    assert!(panels.len() > 10);
    for panel in panels {
        let query = panel["targets"][0]["expr"].as_str().unwrap();
        let query = query
            .replace("$instance", ".*")
            .replace("$node", "leaf.*|host.*|gpu.*");
        let series = prometheus.until(&query.replace("$__rate_interval", "1m"));
        let legend = panel["targets"][0]["legendFormat"].as_str().unwrap_or("");
        for (label, _) in legend.split("{{").filter_map(|it| it.split_once("}}")) {
            assert!(series[0]["metric"][label].is_string(), "{label}: {panel}");
        }
    }
}
