//! `madrigal snapshot`, and `--sim` of what it writes.

use std::process::Command;

use madrigal::snapshot::{FactState, Snapshot};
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
    assert_eq!(
        madrigal(&["diff", &first, &second]).stderr.get(..19),
        Some("madrigal: 0 changes")
    );
    assert_eq!(untimed(&again), untimed(snapshot));
    scratch
}

#[test]
fn a_replayed_snapshot_gives_the_same_snapshot() {
    assert_replays(&madrigal(&["--sim", SITE, "snapshot", "-"]).done().stdout);
}

#[test]
fn a_replay_of_version_1_has_all_its_facts_and_gaps() {
    let again = madrigal(&["--sim", &kept_file(), "snapshot", "-", TIMEOUT]).stdout;
    let scratch = assert_replays(&again);
    let [old, new] = [kept_file(), scratch.path("first")].map(|it| Snapshot::load(it).unwrap());
    assert!(old.gaps().iter().all(|gap| new.gaps().contains(gap)));
    assert_eq!(old.places().count(), new.places().count());
    for (before, after) in old.places().zip(new.places()) {
        assert_eq!(before.to_string(), after.to_string());
        for (name, value) in old.known(before) {
            assert_eq!(new.fact(after, name), FactState::Known(value), "{before}");
        }
    }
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
    host["facts"].as_object_mut().unwrap().remove("serial");
    let port = &mut host["ports"][0];
    port["capabilities"] = json!(0);
    port["facts"]["PortRcvConstraintErrors"] = json!(255);
    port["facts"]["supported"] = json!("1x 2x 4x SDR DDR QDR FDR10 FDR EDR HDR");
    port["facts"]["enabled"] = json!("1x 4x SDR DDR QDR");
    // A cable that never finishes training.
    let ports = &mut snapshot["nodes"][1]["ports"];
    ports[1]["facts"]["supported"] = json!("1x 4x SDR DDR QDR FDR EDR");
    ports[9]["facts"]["supported"] = json!("4x SDR");
    ports[9]["facts"]["physical_state"] = json!("PortConfigurationTraining");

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
    let newer = whole.replace("\"version\":1", "\"version\":3");
    for (text, cause) in [
        (&whole[..whole.len() - 1], "truncated"),
        ("{", "truncated"),
        ("", ""),
        (&newer, "version 3"),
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
