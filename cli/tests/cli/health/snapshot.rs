//! `madrigal snapshot`, and `--sim` of what it writes.

use std::process::Command;

use madrigal::{Counter, Gsi, Lid, PerfClient, Simulator};
use madrigal_test_support::repository;
use serde_json::{Value, json};

use super::{Scratch, TIMEOUT, TREE, briefly, planted};
use crate::support::{BINARY, SITE};
use crate::{Run, madrigal};

fn kept_file() -> String {
    let path = repository().join("fabric/snapshot/tests/version-1.json");
    path.to_str().unwrap().into()
}

fn untimed(snapshot: &str) -> Value {
    let mut value: Value = serde_json::from_str(snapshot).unwrap();
    assert!(value["taken"].take().is_string());
    value
}

#[track_caller]
fn assert_replays(snapshot: &str) -> Scratch {
    let scratch = Scratch::new();
    let first = scratch.file("first", snapshot);
    let again = madrigal(&["--sim", &first, "snapshot", "-", TIMEOUT]).stdout;
    let second = scratch.file("second", &again);
    assert_eq!(madrigal(&["diff", &first, &second]).done().stdout, "");
    assert_eq!(untimed(&again), untimed(snapshot));
    scratch
}

#[test]
fn a_replayed_snapshot_gives_the_same_snapshot() {
    assert_replays(&madrigal(&["--sim", SITE, "snapshot", "-"]).done().stdout);
    assert_replays(&std::fs::read_to_string(kept_file()).unwrap());
}

#[test]
fn a_replay_keeps_every_fault() {
    let faults = [
        "set-guid 60 0x0200000100000070",
        "set-lid 20 1 8",
        "set-lid 21 1 0",
        "set-state leaf001 19 init",
        "set-rate leaf002 30 1xSDR",
        "silence-services spine02",
        "silence leaf003",
        "link-down leaf004 36",
    ];
    let daemon = planted(TREE, &faults);
    let scratch = assert_replays(
        &daemon
            .madrigal(&["snapshot", "-", TIMEOUT])
            .exited(3)
            .stdout,
    );
    let replayed = madrigal(&["--sim", &scratch.path("first"), "check", TIMEOUT]);
    assert_eq!(replayed.stdout, daemon.madrigal(&["check", TIMEOUT]).stdout);
}

#[test]
fn a_replay_keeps_what_only_real_hardware_does() {
    let mut snapshot = untimed(
        &madrigal(&["--sim", "fat-tree:4", "snapshot", "-"])
            .done()
            .stdout,
    );
    snapshot["taken"] = json!("2026-03-02T08:00:00Z");
    // No baseboard agent, narrow counters, and a speed that is turned off.
    let host = &mut snapshot["nodes"][0];
    host.as_object_mut().unwrap().remove("serial");
    host["ports"][0]["counters"] =
        json!({"capabilities": 0, "nonzero": {"PortRcvConstraintErrors": 255}});
    host["ports"][0]["link"]["supported"] = json!("1x 2x 4x SDR DDR QDR FDR10 FDR EDR HDR");
    host["ports"][0]["link"]["enabled"] = json!("1x 4x SDR DDR QDR");
    // A cable that never finishes training.
    let ports = snapshot["nodes"][1]["ports"].as_array_mut().unwrap();
    ports[1]["link"]["supported"] = json!("1x 4x SDR DDR QDR FDR EDR");
    let link = json!({"state": "Down", "physical_state": "PortConfigurationTraining", "supported": "4x SDR"});
    ports.insert(5, json!({"port": 9, "link": link}));
    snapshot["totals"]["ports"] = json!(snapshot["totals"]["ports"].as_u64().unwrap() + 1);

    let scratch = assert_replays(&snapshot.to_string());
    let check = madrigal(&[
        "--sim",
        &scratch.path("first"),
        "check",
        "--json",
        "--threshold=errors=1000",
        TIMEOUT,
    ]);
    let expected = [
        "not_active leaf001/9",
        "degraded host00001/1 leaf001/1",
        "errors host00001/1 leaf001/1",
    ];
    assert_eq!(briefly(&check), expected);
    let text = check.exited(4).stdout;
    assert!(
        text.contains("both ends support 4xEDR; its settings allow only 4xQDR"),
        "{text}"
    );
    assert!(text.contains("has stopped at its maximum, 255"), "{text}");
}

#[test]
fn the_library_and_the_daemon_start_a_snapshot_too() {
    let fabric = Simulator::start(kept_file()).unwrap();
    let client = Gsi::open(&fabric.port().unwrap())
        .unwrap()
        .client()
        .unwrap();
    let counters = PerfClient::new(&client).counters(Lid(1), 1).unwrap();
    assert_eq!(counters.get(Counter::PortXmitData), Some(u64::MAX - 1));

    let run = planted(&kept_file(), &["heal"])
        .madrigal(&["discover"])
        .done();
    assert!(run.stdout.contains("\"unidentified\""));
}

#[test]
fn snapshots_and_topologies_may_come_through_pipes() {
    let script = r#""$0" --sim fat-tree:4 "$1" $2 | "$0" diff /dev/stdin fat-tree:5 --json"#;
    for words in [["snapshot", "-"], ["discover", ""]] {
        let run = Run::of(Command::new("sh").args(["-c", script, BINARY]).args(words)).exited(4);
        assert!(
            briefly(&run).contains(&"node_new host00005/1 leaf001/5".into()),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn a_truncated_or_newer_file_is_refused_by_name() {
    let (scratch, whole) = (
        Scratch::new(),
        std::fs::read_to_string(kept_file()).unwrap(),
    );
    let newer = whole.replace("\"version\":1", "\"version\":2");
    for (text, cause) in [
        (&whole[..whole.len() - 1], "truncated"),
        ("{", "truncated"),
        ("", ""),
        (&newer, "version 2"),
    ] {
        let file = scratch.file("monday", text);
        for words in [["--sim", &file, "check"], ["diff", TREE, &file]] {
            let said = madrigal(&words).exited(1).stderr;
            assert!(said.contains(&file) && said.contains(cause), "{said}");
        }
    }
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_previous_file() {
    let scratch = Scratch::new();
    let file = scratch.file("kept", "previous");
    // Past the size limit a write fails as on a full disk; unless the signal is ignored, it kills.
    for trap in ["trap '' XFSZ", "ulimit -c 0"] {
        let daemon = planted(TREE, &[]);
        let script = format!("{trap}; ulimit -f 16; exec \"$0\" --fabric \"$1\" snapshot \"$2\"");
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-c", &script, BINARY])
            .arg(&daemon.socket)
            .arg(&file)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), trap.starts_with("trap").then_some(1));
        assert_eq!(std::fs::read(&file).unwrap(), b"previous");
    }
}

#[test]
fn a_snapshot_keeps_the_nodes_own_descriptions() {
    let scratch = Scratch::new();
    let (map, file) = (
        scratch.file("names", "0x0200000100000070 \"elm\"\n"),
        scratch.path("kept"),
    );
    let daemon = planted(TREE, &[]);
    daemon
        .madrigal(&["snapshot", &file, "--node-name-map", &map])
        .done();
    daemon.madrigal(&["diff", &file]).done();
    daemon.ctl(&["remove", "7"]);
    let run = daemon.madrigal(&["diff", &file, "--json", "--node-name-map", &map]);
    assert_eq!(briefly(&run), ["node_gone elm/1 leaf001/7"]);
}
