//! `devices`, `discover`, `inventory`, `counters` and `bench` on the simulator.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::support::{SITE, records};
use crate::{Run, command, madrigal};

#[test]
fn devices_lists_the_simulated_adapter() {
    let run = Run::of(
        command()
            .args(["devices", "--json"])
            .env("MADRIGAL_SIM", SITE),
    )
    .done();
    let [device] = &run.json_lines()[..] else {
        panic!("{run:?}")
    };
    assert_eq!(device["guid"], "0x00aa000000000020");
    assert_eq!(
        (&device["ports"][0]["lid"], &device["ports"][0]["speed"]),
        (&json!(4), &json!("EDR"))
    );
    let unknown = madrigal(&["--sim", SITE, "devices", "--device", "0x1234"]).exited(1);
    assert!(unknown.stderr.contains("0x00aa000000000020"), "{unknown:?}");
}

#[test]
fn discover_prints_the_file_that_is_simulated() {
    let run = madrigal(&["--sim", SITE, "discover"]).done();
    assert_eq!(
        records(&run.stdout),
        records(&fs::read_to_string(SITE).unwrap())
    );
    assert_eq!(run.stderr, "");

    let fabric = &madrigal(&["discover", "--json", "--sim", SITE])
        .done()
        .json_lines()[0];
    let length = |key: &str| fabric[key].as_array().unwrap().len();
    assert_eq!(["nodes", "links", "errors"].map(length), [4, 5, 0]);
    let link = &fabric["links"][0];
    assert_eq!(
        (&link["from"]["guid"], &link["to"]["port"], &link["speed"]),
        (&json!("0x00aa000000000020"), &json!(3), &json!("EDR"))
    );
}

#[test]
fn inventory_and_counters_give_a_row_each() {
    for (name, rows) in [("inventory", 100 + 6 + 3), ("counters", 2 * (100 + 6 * 18))] {
        let text = madrigal(&["--sim", "fat-tree:100", name]).done();
        assert_eq!(text.stdout.lines().count(), rows);
        let lines = madrigal(&["--sim", "fat-tree:100", name, "--json"])
            .done()
            .json_lines();
        assert!(lines.iter().all(|line| line.get("error").is_none()));
        let key = |line: &Value| match name {
            "inventory" => line["serial"].to_string(),
            _ => format!("{} {}", line["guid"], line["port"]),
        };
        assert_eq!(lines.iter().map(key).collect::<HashSet<_>>().len(), rows);
    }
}

#[test]
fn counters_are_wide_flagged_when_full_and_never_reset() {
    let daemon = Daemon::start(SITE);
    daemon.ctl(&[
        "set-counter",
        "elm HCA-1",
        "2",
        "PortXmitData",
        "9007199254740993",
    ]);
    daemon.ctl(&[
        "set-counter",
        "elm HCA-1",
        "2",
        "SymbolErrorCounter",
        "18446744073709551615",
    ]);
    let lines = daemon.madrigal(&["counters", "--json"]).done().json_lines();
    let row = lines.iter().find(|line| line["lid"] == 6).unwrap();
    assert_eq!(
        (&row["guid"], &row["port"]),
        (&json!("0x00aa000000000040"), &json!(2))
    );
    assert_eq!(row["counters"]["PortXmitData"], 9_007_199_254_740_993u64);
    assert_eq!(row["saturated"], json!(["SymbolErrorCounter"]));
    let expected = "0x00aa000000000040 lid 6 port 2 \"elm HCA-1\" PortXmitData=9007199254740993 PortRcvData=0 \
                    PortXmitPkts=0 PortRcvPkts=0 SymbolErrorCounter=18446744073709551615+";
    assert_eq!(
        daemon.madrigal(&["counters"]).done().stdout.lines().last(),
        Some(expected)
    );
}

#[test]
fn a_silent_node_gets_its_row_and_status_3() {
    let daemon = Daemon::start("fat-tree:4");
    daemon.ctl(&["silence", "3"]);
    for (name, rows) in [("inventory", 6), ("counters", 44)] {
        let lines = daemon
            .madrigal(&[name, "--json", "--timeout", "300", "--retries", "2"])
            .exited(3)
            .json_lines();
        let errors: Vec<&str> = lines
            .iter()
            .filter_map(|line| line["error"].as_str())
            .collect();
        assert_eq!(lines.len(), rows);
        assert!(
            matches!(errors[..], [only] if only.starts_with("0x0200000200000050 \"leaf001\" port 3: ")),
            "{errors:?}"
        );
    }
}

#[test]
fn hostile_descriptions_stay_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        b"Hca 1 \"a\" # \"\x1b[2J\",\\ \xff\xc2\x9b\"\n[1] \"a2\"\nHca 1 \"a2\"\n[1] \"a\"",
    )
    .unwrap();
    for name in ["devices", "discover", "inventory", "counters"] {
        let args = ["--sim", file.path().to_str().unwrap(), name, "--json"];
        let (text, json) = (madrigal(&args[..3]).done(), madrigal(&args).done());
        assert!(!json.json_lines().is_empty());
        for output in [text.stdout, json.stdout] {
            assert!(
                output.contains("[2J")
                    && !output.contains(|c: char| c.is_control() && !"\n\t".contains(c)),
                "{output}"
            );
        }
    }
}

#[test]
fn bench_makes_exactly_the_requests_asked_for() {
    let daemon = Daemon::start("fat-tree:4");
    let run = daemon
        .madrigal(&["bench", "--window", "16", "--count", "2000"])
        .done();
    let figures: Vec<(&str, &str)> = run
        .stdout
        .split_whitespace()
        .filter_map(|word| word.split_once('='))
        .collect();
    let [("per_second", rate), ("p50_us", median), ("p99_us", tail)] = figures[..] else {
        panic!("{run:?}")
    };
    let [rate, median, tail] = [rate, median, tail].map(|figure| figure.parse::<f64>().unwrap());
    assert!(rate > 0.0 && 0.0 < median && median <= tail, "{run:?}");

    daemon.ctl(&["silence-services", "3"]);
    let lossy = daemon
        .madrigal(&[
            "bench",
            "--count",
            "40",
            "--json",
            "--timeout",
            "300",
            "--retries",
            "2",
        ])
        .exited(3);
    assert_eq!(lossy.json_lines()[0]["failed"], 10);
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_full_disk_does_not() {
    let counters = ["--sim", "fat-tree:648", "counters", "--json"];
    let mut child = command()
        .args(counters)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!(
        (ended.status.code(), &ended.stderr[..]),
        (Some(0), &b""[..])
    );

    let full = File::options().write(true).open("/dev/full").unwrap();
    let run = Run::of(command().args(["--sim", SITE, "discover"]).stdout(full)).exited(1);
    assert!(run.stderr.contains("No space left"), "{run:?}");
    let run = madrigal(&["--sim", SITE, "discover", "--pcap", "/dev/full"]).exited(1);
    assert!(
        run.stderr.contains("cannot write the capture /dev/full"),
        "{run:?}"
    );
}

#[test]
fn a_bad_source_is_named_with_its_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    fs::write(path, "Hca 1 \"a\"\n[2] \"b\"\n").unwrap();
    let run = madrigal(&["--sim", path, "discover"]).exited(1);
    assert_eq!(
        run.stderr,
        format!("madrigal: {path}:2: there is no port 2: the node at line 1 has 1\n")
    );
    fs::write(path, "Hca 1 \"a\"\nHca 1 \"b\"\n").unwrap();
    assert!(
        madrigal(&["--sim", path, "discover"])
            .done()
            .stderr
            .contains("\"b\" cannot be reached")
    );
}
