//! `madrigal check`.

use madrigal_test_support::{Ibsim, OpenSm};
use serde_json::{Value, json};

use super::wiring::Wiring;
use super::{Scratch, TIMEOUT, TREE, briefly, planted, rows};
use crate::daemon::Daemon;
use crate::support::BINARY;
use crate::{Run, command, madrigal};

#[track_caller]
fn assert_finds(faults: &[&str], status: i32, expected: &[&str]) -> Run {
    let run = planted(TREE, faults).madrigal(&["check", "--json", TIMEOUT]);
    assert_eq!(briefly(&run), expected);
    run.exited(status)
}

#[test]
fn a_healthy_fabric_has_no_finding() {
    for source in ["fat-tree:700", &super::sample("good.topo")] {
        let run = madrigal(&["--sim", source, "check"]).done();
        assert_eq!(run.stdout, "");
        assert!(run.stderr.contains("healthy: "), "{}", run.stderr);
    }
    // Nor is a count of waits one, even if it is full.
    let run = assert_finds(&["set-counter 3 1 PortXmitWait 4294967295"], 0, &[]);
    assert_eq!(
        run.json_lines(),
        [json!({"healthy": true, "complete": true, "findings": []})]
    );
}

#[test]
fn a_silent_node_is_named_by_its_link() {
    assert_finds(&["silence 20"], 3, &["silent leaf002/2"]);
}

#[test]
fn a_node_that_is_only_discovered_is_named_once() {
    let faults = ["silence-services 20", "silence-services spine02"];
    assert_finds(
        &faults,
        3,
        &["silent spine02", "silent host00020/1 leaf002/2"],
    );
}

#[test]
fn a_link_below_what_both_ends_support_is_found() {
    let faults = ["set-rate leaf001 28 4xDDR", "set-rate 5 1 1xQDR"];
    let run = assert_finds(
        &faults,
        4,
        &[
            "degraded leaf001/5 host00005/1",
            "degraded leaf001/28 spine02/1",
        ],
    );
    assert_eq!(
        (&rows(&run)[1]["found"], &rows(&run)[1]["expected"]),
        (&json!("4xDDR"), &json!("4xQDR"))
    );
}

#[test]
fn extended_and_mellanox_speeds_are_compared_too() {
    let pairs = [
        ("4xFDR10", "4xQDR"),
        ("4xFDR", "4xFDR10"),
        ("4xHDR", "4xSDR"),
        ("4xNDR", "1xNDR"),
        ("4xXDR", "4xNDR"),
    ];
    let mut text = String::from("Switch 8 \"top\"\n");
    let mut hosts = String::new();
    for (port, (best, _)) in (1..).zip(pairs) {
        text += &format!("[{port}] \"h{port}\"[1] {best}\n");
        hosts += &format!("\nHca 1 \"h{port}\"\n[1] \"top\"[{port}]\n");
    }
    let scratch = Scratch::new();
    let daemon = Daemon::start(&scratch.file("rates.topo", text + &hosts));
    daemon.madrigal(&["check"]).done();
    for (port, (_, lower)) in (1..).zip(pairs) {
        daemon.ctl(&["set-rate", "top", &format!("{port}"), lower]);
    }
    let found = rows(&daemon.madrigal(&["check", "--json"]).exited(4));
    let mut found: Vec<_> = found
        .iter()
        .map(|row| {
            (
                row["expected"].as_str().unwrap(),
                row["found"].as_str().unwrap(),
            )
        })
        .collect();
    found.sort_by_key(|pair| pairs.iter().position(|it| it == pair));
    assert_eq!(found, pairs);
}

#[test]
fn a_stuck_link_is_one_finding_whatever_lies_behind_it() {
    assert_finds(
        &["set-state 20 1 init"],
        3,
        &["not_active leaf002/2 host00020/1"],
    );
    assert_finds(
        &["set-state leaf001 19 armed"],
        4,
        &["not_active leaf001/19 spine01/1"],
    );
}

#[test]
fn a_fabric_without_a_subnet_manager_is_one_finding_for_all_its_links() {
    let daemon = Daemon::start_with(command().args(["sim", "serve", TREE, "--blank"]));
    let run = daemon.madrigal(&["check"]).exited(3);
    assert_eq!(
        (
            run.stdout.lines().count(),
            run.stdout.matches("no_manager").count()
        ),
        (2, 1)
    );
    assert!(
        run.stdout.contains("is a subnet manager running?"),
        "{}",
        run.stdout
    );
    let said = daemon
        .madrigal(&["check", "--node=leaf002"])
        .exited(3)
        .stderr;
    assert!(said.contains("a port on the way is not Active"), "{said}");
}

#[test]
fn duplicate_and_missing_addresses_are_found() {
    assert_finds(
        &["set-lid 20 1 7"],
        3,
        &["duplicate_lid host00007/1 host00020/1"],
    );
    assert_finds(&["set-lid 20 1 0"], 3, &["no_lid host00020/1 leaf002/2"]);
    let run = assert_finds(
        &["set-guid 20 0x0200000100000070"],
        3,
        &["duplicate_guid leaf002/2"],
    );
    assert!(
        rows(&run)[0]["message"]
            .as_str()
            .unwrap()
            .contains("\"leaf001\" port 7")
    );

    let text = String::from_utf8(Wiring::of(TREE).text()).unwrap();
    let scratch = Scratch::new();
    let file = scratch.file(
        "twins.topo",
        text.replace("(200000100000141)", "(200000100000071)"),
    );
    let run = madrigal(&["--sim", &file, "check", "--json"]).exited(4);
    assert_eq!(briefly(&run), ["duplicate_guid host00007/1 host00020/1"]);
}

#[test]
fn the_worst_comes_first() {
    let faults = [
        "set-firmware 9 2.8.0",
        "set-counter 3 1 SymbolErrorCounter 20",
        "set-counter leaf004 36 PortRcvErrors 9000",
        "set-rate 5 1 1xSDR",
        "set-state leaf001 19 init",
    ];
    let expected = [
        "not_active leaf001/19 spine01/1",
        "degraded leaf001/5 host00005/1",
        "errors leaf004/36 spine02/36",
        "errors host00003/1 leaf001/3",
        "mixed_firmware host00009/1 leaf001/9",
    ];
    assert_finds(&faults, 4, &expected);
}

#[test]
fn thresholds_filters_and_ignored_kinds_narrow_the_findings() {
    let faults = [
        "set-counter 3 1 SymbolErrorCounter 10",
        "set-counter 20 1 PortXmitDiscards 101",
    ];
    let daemon = planted(TREE, &faults);
    let check = |options: &[&str]| {
        let run = daemon.madrigal(&[&["check", "--json"], options].concat());
        let found = briefly(&run);
        run.exited(if found.is_empty() { 0 } else { 4 });
        found
    };
    let (symbols, discards) = (
        "errors host00003/1 leaf001/3",
        "errors host00020/1 leaf002/2",
    );
    assert_eq!(check(&[]), [discards]);
    assert_eq!(check(&["--threshold", "errors=0"]), [discards, symbols]);
    assert_eq!(
        check(&["--threshold", "errors=off,symbolerrorcounter=9"]),
        [symbols]
    );
    assert_eq!(check(&["--match", "host00020"]), [discards]);
    assert_eq!(check(&["--node", "leaf002"]), [discards]);
    assert!(check(&["--node", "leaf003"]).is_empty());
    assert!(check(&["--ignore", "errors"]).is_empty());
    daemon
        .madrigal(&["check", "--threshold", "Symbols=1"])
        .exited(2);
}

#[test]
fn a_filter_does_not_change_which_firmware_is_the_usual_one() {
    let faults = ["set-firmware 8 1.2.3", "set-firmware 9 1.2.3"];
    let daemon = planted(TREE, &faults);
    let check = |filter| briefly(&daemon.madrigal(&["check", "--json", filter]));
    let odd = ["mixed_firmware host00009/1 leaf001/9"];
    assert_eq!(check("--node=9"), odd);
    assert_eq!(check("--match=host0000[789]")[1..], odd);
    assert_eq!(check("--match=leaf001|host00020"), [""; 0]);
}

#[test]
fn what_was_not_examined_is_never_healthy() {
    let daemon = planted(TREE, &["silence 20"]);
    let run = daemon
        .madrigal(&["check", "--json", "--ignore", "silent", TIMEOUT])
        .exited(3);
    assert_eq!(run.json_lines()[0]["healthy"], false);
    // On a busy machine the deadline may pass before there is anything to print.
    let cut = daemon.madrigal(&["check", "--json", "--timeout=60000", "--deadline=0.5"]);
    assert_eq!(cut.status, if cut.stdout.is_empty() { 1 } else { 3 });
    let is_empty = |it: &Value| it["findings"] == json!([]) && it["unexamined"].is_string();
    let is_partial = |it: &Value| it["healthy"] == false && it["complete"] == false;
    assert!(
        cut.json_lines()
            .iter()
            .all(|it| is_empty(it) && is_partial(it)),
        "{}",
        cut.stdout
    );
}

#[test]
fn a_closed_pipe_leaves_the_verdict_alone() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let daemon = planted(TREE, &["set-rate 5 1 1xSDR"]);
    Run::of(daemon.command().arg("check").stdout(writer)).exited(4);
}

#[test]
fn on_ibsim_the_slow_links_are_those_that_iblinkinfo_doubts() {
    let text = "Switch 4 \"top\"\n[1] \"a\"[1] w=2 s=4\n[2] \"b\"[1] w=1 s=4\n[3] \"c\"[1] w=2 s=2\n\n\
        Hca 1 \"a\"\n[1] \"top\"[1] w=2 s=4\n\nHca 1 \"b\"\n[1] \"top\"[2] w=1 s=4\n\n\
        Hca 1 \"c\"\n[1] \"top\"[3] w=2 s=2\n";
    let Some(ibsim) = Ibsim::start_or_skip(text, OpenSm::Absent) else {
        return;
    };
    let theirs = Run::of(
        ibsim
            .command("iblinkinfo")
            .args(["--line", "--switches-only"]),
    )
    .done()
    .stdout;
    let theirs: Vec<&str> = theirs
        .lines()
        .filter(|line| line.contains("Could be"))
        .collect();
    let ours = rows(&Run::of(ibsim.command(BINARY).args([
        "check",
        "--json",
        "--ignore=not_active,no_manager,slower_than_peers",
    ])));
    assert!(theirs.len() >= 2, "{theirs:?}");
    assert_eq!(ours.len(), theirs.len(), "{ours:?} {theirs:?}");
    for finding in ours {
        let ends = ["description", "peer_description"].map(|key| finding[key].to_string());
        let host = ends.into_iter().find(|name| name != "\"top\"").unwrap();
        let line = theirs.iter().find(|line| line.contains(&host)).unwrap();
        let [found, best] = ["found", "expected"]
            .map(|key| finding[key].as_str().unwrap().split_once('x').unwrap());
        assert_eq!(
            line.contains(&format!("Could be {}X", best.0)),
            found.0 != best.0,
            "{line} {finding}"
        );
        assert_eq!(
            line.contains("Could be 10.0 Gbps"),
            found.1 != best.1,
            "{line} {finding}"
        );
    }
}
