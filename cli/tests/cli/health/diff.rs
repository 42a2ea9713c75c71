//! `madrigal diff`.

use super::wiring::Wiring;
use super::{Scratch, TIMEOUT, TREE, briefly, plant, planted, rows};
use crate::support::SITE;
use crate::{Run, madrigal};

const LEAF1: u16 = 73;
const LEAF2: u16 = 74;
const LEAF4: u16 = 76;
const SPINE1: u16 = 77;
const SPINE2: u16 = 78;

/// Compares a snapshot of the tree with the live tree after these `faults`.
#[track_caller]
fn assert_planted(faults: &[&str], status: i32, expected: &[&str]) -> Run {
    let (daemon, scratch) = (planted(TREE, &[]), Scratch::new());
    let before = scratch.path("before");
    daemon.madrigal(&["snapshot", &before]).done();
    faults.iter().for_each(|fault| plant(&daemon, fault));
    let run = daemon.madrigal(&["diff", &before, "--json", TIMEOUT]);
    assert_eq!(briefly(&run), expected);
    run.exited(status)
}

/// Compares the tree with a changed one, as topology files and as snapshots. Gives the changes the
/// other way round.
#[track_caller]
fn assert_rewired(
    change: impl FnOnce(&mut Wiring) -> &mut Wiring,
    expected: &[&str],
) -> Vec<String> {
    let scratch = Scratch::new();
    let old = scratch.file("old.topo", Wiring::of(TREE).text());
    let new = scratch.file("new.topo", change(&mut Wiring::of(TREE)).text());
    let snapshots = [&old, &new].map(|file| {
        let snapshot = format!("{file}.json");
        madrigal(&["--sim", file, "snapshot", &snapshot]).done();
        snapshot
    });
    let kinds = |changes: &[String]| {
        changes
            .iter()
            .map(|it| it.split(' ').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let changes = briefly(&madrigal(&["diff", &snapshots[0], &snapshots[1], "--json"]).exited(4));
    assert_eq!(changes, expected);
    let of_files = briefly(&madrigal(&["diff", &old, &new, "--json"]).exited(4));
    assert_eq!(kinds(&of_files), kinds(&changes));
    briefly(&madrigal(&["diff", &snapshots[1], &snapshots[0], "--json"]).exited(4))
}

#[test]
fn traffic_is_no_change() {
    assert_planted(&["set-counter 3 1 PortXmitData 12345"], 0, &[]);
    assert_eq!(madrigal(&["--sim", SITE, "diff", SITE]).done().stdout, "");
}

#[test]
fn each_planted_change_is_named_once() {
    let faults = [
        "link-down leaf002 20",
        "remove 40",
        "set-rate 5 1 1xQDR",
        "set-state leaf004 30 init",
        "set-firmware spine01 7.5.0",
        "set-counter 9 1 PortRcvErrors 1",
        "set-guid 60 0x0002c90300112233",
    ];
    let expected = [
        "node_gone host00040/1 leaf003/4",
        "node_replaced host00060/1 leaf004/6",
        "cable_gone spine01/11 leaf002/20",
        "link_degraded leaf001/5 host00005/1",
        "link_degraded spine02/30 leaf004/30",
        "errors_grown host00009/1 leaf001/9",
        "firmware_changed spine01",
    ];
    assert_planted(&faults, 4, &expected);
}

#[test]
fn a_switch_takes_its_cables_and_hosts_with_it() {
    let run = assert_planted(
        &["remove leaf003", "remove spine02"],
        4,
        &["node_gone spine02", "node_gone leaf003"],
    );
    assert_eq!(rows(&run)[1]["message"], "gone, with 18 nodes behind it");
}

#[test]
fn what_is_silent_is_not_said_to_be_gone() {
    let faults = ["silence leaf003", "silence 20", "silence-services 5"];
    let expected = [
        "node_silent leaf003",
        "node_silent host00020/1 leaf002/2",
        "node_silent host00005/1 leaf001/5",
    ];
    let (daemon, scratch) = (planted(TREE, &[]), Scratch::new());
    let [before, after] = ["before", "after"].map(|name| scratch.path(name));
    daemon.madrigal(&["snapshot", &before]).done();
    faults.iter().for_each(|fault| plant(&daemon, fault));
    daemon.madrigal(&["snapshot", &after, TIMEOUT]).exited(3);
    assert_eq!(
        briefly(&madrigal(&["diff", &before, &after, "--json"]).exited(3)),
        expected
    );
    let back = briefly(&madrigal(&["diff", &after, &before, "--json"]).exited(3));
    assert_eq!(
        back,
        expected.map(|change| change.replace("silent", "answers"))
    );

    let cut = daemon.madrigal(&[
        "diff",
        &before,
        "--json",
        "--timeout=60000",
        "--deadline=0.5",
    ]);
    // On a busy machine the deadline may pass before there is anything to print.
    assert_eq!(cut.status, if cut.stdout.is_empty() { 1 } else { 3 });
    assert!(!cut.stdout.contains("\"kind\""), "{}", cut.stdout);
}

#[test]
fn a_reset_counter_has_grown_only_by_what_it_shows() {
    let faults = [
        "set-counter 3 1 SymbolErrorCounter 50",
        "set-counter 4 1 SymbolErrorCounter 50",
    ];
    let (daemon, scratch) = (planted(TREE, &faults), Scratch::new());
    daemon
        .madrigal(&["snapshot", &scratch.path("before")])
        .done();
    plant(&daemon, "set-counter 3 1 SymbolErrorCounter 0");
    plant(&daemon, "set-counter 4 1 SymbolErrorCounter 7");
    let diff = |more: &str| daemon.madrigal(&["diff", &scratch.path("before"), "--json", more]);
    let run = diff("--node=leaf001").exited(4);
    assert_eq!(briefly(&run), ["errors_grown host00004/1 leaf001/4"]);
    assert_eq!(
        rows(&run)[0]["message"],
        "SymbolErrorCounter was reset from 50, and has grown to 7"
    );
    diff("--node=leaf002").done();
    diff("--ignore=errors_grown").done();
}

#[test]
fn swapped_cables_are_two_moves() {
    assert_rewired(
        |tree| tree.plug((5, 1), (LEAF2, 2)).plug((20, 1), (LEAF1, 5)),
        &[
            "cable_moved host00005/1 leaf002/2",
            "cable_moved host00020/1 leaf001/5",
        ],
    );
    assert_rewired(
        |tree| {
            tree.plug((LEAF1, 19), (SPINE2, 1))
                .plug((LEAF1, 28), (SPINE1, 1))
        },
        &[
            "cable_moved leaf001/19 spine02/1",
            "cable_moved leaf001/28 spine01/1",
        ],
    );
}

#[test]
fn a_host_in_the_port_of_one_that_has_gone_has_moved() {
    let back = assert_rewired(
        |tree| tree.remove([20]).plug((5, 1), (LEAF2, 2)),
        &[
            "node_gone host00020/1 leaf002/2",
            "cable_moved host00005/1 leaf002/2",
        ],
    );
    assert_eq!(
        back,
        [
            "node_new host00020/1 leaf002/2",
            "cable_moved host00005/1 leaf001/5"
        ]
    );
}

#[test]
fn what_is_added_is_named_once_too() {
    let back = assert_rewired(
        |tree| tree.remove((55..=72).chain([LEAF4])).unplug((LEAF1, 19)),
        &["node_gone leaf004", "cable_gone leaf001/19 spine01/1"],
    );
    assert_eq!(
        back,
        ["node_new leaf004", "cable_added leaf001/19 spine01/1"]
    );
}

#[test]
fn a_node_in_the_place_of_another_replaces_it_whatever_its_name() {
    assert_rewired(
        |tree| {
            tree.replace(LEAF2)
                .describe(LEAF2, "Quantum")
                .replace(20)
                .describe(20, "spare")
                .describe(7, "elm")
        },
        &[
            "node_replaced Quantum",
            "node_replaced spare/1 Quantum/2",
            "node_renamed elm/1 leaf001/7",
        ],
    );
}

#[test]
fn a_plan_needs_no_guids_or_rates() {
    let scratch = Scratch::new();
    let plan = scratch.file("plan.topo", Wiring::of(TREE).plan());
    let compare = |tree: &mut Wiring| {
        let built = scratch.file("built.topo", tree.text());
        briefly(&madrigal(&["--sim", &built, "diff", &plan, "--json"]))
    };
    // Unmanaged switches have their maker's name, and are known by their cables.
    let unmanaged = || {
        let mut tree = Wiring::of(TREE);
        (LEAF1..=SPINE2).for_each(|lid| _ = tree.describe(lid, "Quantum"));
        tree
    };
    assert_eq!(compare(&mut Wiring::of(TREE)), [""; 0]);
    assert_eq!(compare(&mut unmanaged()), [""; 0]);
    let changes = compare(
        unmanaged()
            .remove([19])
            .plug((5, 1), (LEAF2, 1))
            .describe(40, "stranger"),
    );
    let expected = [
        "node_gone host00019/1 leaf002/1",
        "cable_moved host00005/1 Quantum/1",
        "node_renamed stranger/1 Quantum/4",
    ];
    assert_eq!(changes, expected);
}
