//! `counters --watch`, and the habits of `counters`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use madrigal_test_support::have_program;
use serde_json::{Value, json};

use super::support::{LEAF, PORTS, Running, TAMED, TREE, host, hostile_fabric};
use crate::daemon::Daemon;
use crate::madrigal;

const SENT: &str = "transmit_bytes_per_second";

#[test]
fn rates_and_new_errors_stream_and_neither_a_reset_nor_a_leap_is_a_rate() {
    let daemon = Daemon::start(TREE);
    let mut watch = daemon.command();
    watch.args([
        "counters",
        "--watch",
        "--interval",
        "20ms",
        "--node",
        "2",
        "--json",
    ]);
    let mut watch = Running::start(watch.stdout(Stdio::piped()));
    let lines = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    let rows = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut rows = rows.filter(|row| row["error"].is_null()).take(3000);
    let first = rows.find(|row| row[SENT] == 0.0).unwrap();
    assert_eq!(
        (&first["guid"], &first["link"]),
        (&json!(host(2)), &json!("up"))
    );

    let mut after = |counter, value: u64| {
        daemon.ctl(&["set-counter", "2", "1", counter, &value.to_string()]);
        rows.find(|row| row[SENT] != 0.0 || row["new_errors"] != json!({}))
            .unwrap()
    };
    // A sweep that a busy machine has held up gives no rate.
    let rate = (1..100).find_map(|step| after("PortXmitData", 1000 * step)[SENT].as_f64());
    assert!(rate.unwrap() > 0.0);
    assert_eq!(after("PortXmitData", 1 << 60)[SENT], Value::Null);
    assert_eq!(after("PortXmitData", 5)[SENT], Value::Null);
    for (value, growth) in [(7, 7), (9, 2), (1, 1)] {
        assert_eq!(
            after("PortRcvErrors", value)["new_errors"],
            json!({"PortRcvErrors": growth})
        );
    }
    assert_eq!(
        after("PortXmitData", u64::MAX)["saturated"],
        json!(["PortXmitData"])
    );

    // A reader that leaves ends it quietly.
    drop(rows);
    assert_eq!(watch.0.wait().unwrap().code(), Some(0));
}

#[test]
fn a_count_gives_so_many_rows_for_each_port_and_a_status() {
    let daemon = Daemon::start(TREE);
    daemon.ctl(&["silence-services", "7"]);
    let run = daemon.madrigal(&["counters", "--watch", "--interval", "50ms", "--count", "2"]);
    let text = run.exited(3).stdout;
    assert_eq!(text.lines().count(), 2 * PORTS);
    assert_eq!(
        text.matches("\"host00007 HCA-1\" error: no answer").count(),
        2
    );
}

#[test]
fn the_options_of_watching_need_it() {
    for options in [
        &["--count", "1"][..],
        &["--interval", "1"],
        &["--no-traps"],
        &["--watch", "--deadline", "1"],
        &["--watch", "reset", "1", "1", "PortXmitData"],
    ] {
        madrigal(&[&["--sim", TREE, "counters"], options].concat()).exited(2);
    }
}

#[test]
fn a_hostile_description_stays_text_in_every_format() {
    let fabric = hostile_fabric();
    let start = ["--sim", fabric.path().to_str().unwrap(), "counters"];
    let watching = ["--watch", "--interval", "20ms", "--count", "1"];
    let (quoted, cell) = (
        json!(TAMED).to_string(),
        format!(",\"'{}\",", TAMED.replace('"', "\"\"")),
    );
    for mode in [&watching[..], &[]] {
        for (format, expected) in [
            (&[][..], &quoted),
            (&["--json"], &quoted),
            (&["--csv"], &cell),
        ] {
            let text = madrigal(&[&start, mode, format].concat()).stdout;
            assert!(text.contains(expected), "{text}");
            assert!(!text.contains(|it: char| it.is_control() && it != '\n'));
        }
    }
}

#[test]
fn one_sweep_takes_a_filter_a_deadline_and_csv() {
    let daemon = Daemon::start(TREE);
    daemon.ctl(&["set-counter", "leaf001", "4", "PortRcvErrors", "8"]);
    let text = daemon
        .madrigal(&["counters", "--csv", "--match", "^leaf001|00007"])
        .done()
        .stdout;
    let rows = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split(','))));
    assert_eq!(rows.len(), 1 + 36 + 1);
    assert!(rows.iter().all(|row| row.len() == rows[0].len()));
    let column = rows[0]
        .iter()
        .position(|name| *name == "PortRcvErrors")
        .unwrap();
    let row = rows
        .iter()
        .find(|row| row[..4] == [LEAF, "37", "4", "leaf001"]);
    assert_eq!(row.unwrap()[column], "8");

    daemon.ctl(&["silence-services", "7"]);
    let run = daemon.madrigal(&[
        "counters",
        "--csv",
        "--node",
        "7",
        "--timeout",
        "3600000",
        "--deadline",
        "2",
    ]);
    let text = run.exited(3).stdout;
    let (cells, error) = text
        .lines()
        .nth(1)
        .unwrap()
        .split_once(",\"LID 7: ")
        .unwrap();
    assert_eq!(rows[0][cells.split(',').count()], "error");
    assert!(error.starts_with("cancelled"));
}

#[test]
fn the_monitor_only_ever_reads() {
    if !have_program("tshark", "tshark") {
        return;
    }
    let capture = tempfile::NamedTempFile::new().unwrap();
    let path = capture.path().to_str().unwrap();
    madrigal(&[
        "--sim",
        "fat-tree:2",
        "--pcap",
        path,
        "counters",
        "--watch",
        "--no-traps",
        "--interval",
        "20ms",
        "--count",
        "2",
    ]);
    let mut tshark = std::process::Command::new("tshark");
    tshark.args([
        "-r",
        path,
        "-T",
        "fields",
        "-e",
        "infiniband.mad.mgmtclass",
        "-e",
        "infiniband.mad.method",
    ]);
    let fields = crate::Run::of(&mut tshark).done().stdout;
    assert!(fields.contains("0x04\t0x01"), "{fields}");
    // They are Get and GetTable, and their responses.
    let reads = |line: &str| {
        ["0x01", "0x81", "0x12", "0x92"]
            .iter()
            .any(|it| line.ends_with(it))
    };
    assert!(fields.lines().all(reads), "{fields}");
}
