//! What must not pass for healthy: lost links, slow ones, growing errors and files with faults.

use serde_json::json;

use super::{Scratch, TIMEOUT, TREE, briefly, plant, planted, rows, sample};
use crate::daemon::Daemon;
use crate::madrigal;

fn check(daemon: &Daemon, options: &[&str]) -> Vec<String> {
    briefly(&daemon.madrigal(&[&["check", "--json", TIMEOUT], options].concat()))
}

#[test]
fn a_link_that_has_died_is_found_with_its_errors() {
    let daemon = planted(
        TREE,
        &[
            "set-counter leaf001 3 SymbolErrorCounter 60000",
            "link-down leaf001 3",
        ],
    );
    let run = daemon.madrigal(&["check", "--json"]).exited(4);
    assert_eq!(briefly(&run), ["link_lost leaf001/3"]);
    assert_eq!(
        rows(&run)[0]["found"],
        json!({"SymbolErrorCounter": 60000, "LinkDownedCounter": 1})
    );
    for command in [&["counters"][..], &["snapshot", "-"]] {
        assert_eq!(
            daemon
                .madrigal(command)
                .done()
                .stdout
                .matches("60000")
                .count(),
            1
        );
    }
    daemon.madrigal(&["port", "disable", "leaf001", "4"]).done();
    assert_eq!(
        check(&daemon, &[]),
        ["link_lost leaf001/3", "port_disabled leaf001/4"]
    );
}

#[test]
fn errors_of_an_enhanced_port_0_are_found() {
    let daemon = planted(
        &sample("good.topo"),
        &["set-counter leaf-b 0 PortRcvErrors 11"],
    );
    assert_eq!(check(&daemon, &[]), ["errors leaf-b/0"]);
}

#[test]
fn a_leaf_that_is_gone_or_cut_off_is_not_healthy() {
    let found = check(&planted(TREE, &["remove leaf002"]), &[]);
    assert!(
        found.len() == 18 && found.iter().all(|it| it.starts_with("link_lost spine")),
        "{found:?}"
    );
    let uplinks = Vec::from_iter((19..=36).map(|port| format!("link-down leaf001 {port}")));
    let found = check(
        &planted(TREE, &Vec::from_iter(uplinks.iter().map(|it| &**it))),
        &[],
    );
    assert!(
        found.len() == 18 && found.iter().all(|it| it.starts_with("link_lost leaf001")),
        "{found:?}"
    );
}

#[test]
fn a_local_link_that_is_down_comes_first() {
    let scratch = Scratch::new();
    let scenario = scratch.file("down", "0s link-down leaf001 1\n");
    let run =
        |command: &[&str]| madrigal(&[&["--sim", TREE, "--scenario", &scenario], command].concat());
    assert_eq!(
        briefly(&run(&["check", "--json", "--node=leaf002"]).exited(3)),
        ["link_lost host00001/1"]
    );
    for command in [
        &["discover"][..],
        &["counters"],
        &["links"],
        &["routes"],
        &["snapshot", "-"],
    ] {
        let run = run(command).exited(1);
        assert!(
            run.stdout.is_empty() && run.stderr.contains("port 1 is down"),
            "{run:?}"
        );
    }
}

#[test]
fn the_exporter_has_a_lost_link_from_its_start_and_its_peer_from_its_state() {
    let (daemon, scratch) = (planted(&sample("good.topo"), &[]), Scratch::new());
    let state = scratch.path("state");
    let page = |options: &[&str]| {
        daemon
            .madrigal(&[&["export", "--once"], options].concat())
            .done()
            .stdout
    };
    page(&["--state", &state]);
    plant(&daemon, "link-down leaf-a 36");
    for (options, knows_peer) in [
        (&[][..], false),
        (&["--state", &state], true),
        (&["--state", &state], true),
    ] {
        let (page, port) = (page(options), "{guid=\"0x00aa000000000100\",port=\"36\"");
        assert!(
            page.contains(&format!("madrigal_port_link_up{port}}} 0")),
            "{page}"
        );
        let info = page
            .lines()
            .find(|it| it.starts_with(&format!("madrigal_port_info{port}")));
        assert_eq!(info.unwrap().contains("peer_node=\"leaf-b\""), knows_peer);
    }
    let other = scratch.file("notes", "{}");
    daemon
        .madrigal(&["export", "--once", "--state", &other])
        .exited(1);
    assert_eq!(std::fs::read_to_string(other).unwrap(), "{}");
}

#[test]
fn a_rate_that_is_written_counts_in_a_file_and_in_its_simulation() {
    let slow = madrigal(&[
        "diff",
        &sample("good.topo"),
        &sample("one-link-sdr.topo"),
        "--json",
    ])
    .exited(4);
    assert_eq!(
        rows(&slow)
            .iter()
            .map(|it| it["kind"].clone())
            .collect::<Vec<_>>(),
        ["link_degraded"]
    );
    let file = sample("one-link-ddr-and-lid0.topo");
    let kinds = |run: &crate::Run| {
        Vec::from_iter(
            rows(run)
                .iter()
                .map(|it| it["kind"].as_str().unwrap().to_owned()),
        )
    };
    let simulated = madrigal(&["--sim", &file, "check", "--json"]).exited(4);
    assert_eq!(kinds(&simulated), ["slower_than_peers"]);
    assert!(
        simulated.stderr.contains("warning") && simulated.stderr.contains("LID"),
        "{simulated:?}"
    );
    let judged = madrigal(&["check", &file, "--json"]).exited(4);
    assert_eq!(kinds(&judged), ["no_lid", "slower_than_peers"]);
    assert!(
        judged.stderr.contains("not covered: ") && judged.stderr.contains("counters"),
        "{judged:?}"
    );
    madrigal(&["check", &sample("good.topo")]).done();
}

#[test]
fn a_gap_that_both_sides_have_leaves_a_comparison_incomplete() {
    let (daemon, scratch) = (planted(TREE, &["silence leaf001"]), Scratch::new());
    daemon
        .madrigal(&["snapshot", &scratch.path("old"), "--timeout=50"])
        .exited(3);
    let run = madrigal(&["diff", &scratch.path("old"), &scratch.path("old"), "--json"]).exited(3);
    assert_eq!(run.json_lines()[0]["complete"], false);
}

#[test]
fn ten_link_downs_and_a_slow_link_get_one_verdict_everywhere() {
    let daemon = planted(
        "rails:2",
        &[
            "set-rate leaf001-rail1 2 1xSDR",
            "set-counter leaf001-rail2 2 LinkDownedCounter 10",
        ],
    );
    assert_eq!(
        check(&daemon, &[]),
        [
            "degraded leaf001-rail1/2 gpu0002 mlx5_1/1",
            "errors leaf001-rail2/2 gpu0002 mlx5_2/1"
        ]
    );
    let page = daemon.madrigal(&["export", "--once"]).done().stdout;
    let kinds = Vec::from_iter(page.lines().filter_map(|it| {
        it.strip_prefix("madrigal_finding{kind=\"")?
            .split('"')
            .next()
    }));
    assert_eq!(kinds, ["degraded", "errors"]);
    assert!(
        daemon
            .madrigal(&["discover", "--format=svg"])
            .done()
            .stdout
            .contains("2 problems")
    );
    let page = daemon
        .madrigal(&[
            "export",
            "--once",
            "--ignore=degraded",
            "--threshold=errors=off",
        ])
        .done()
        .stdout;
    assert!(!page.contains("madrigal_finding{"));
}

#[test]
fn a_card_at_half_its_chips_rate_is_sound_unless_the_site_expects_more() {
    let daemon = planted("rails:8", &[]);
    (1..=8).for_each(|port| plant(&daemon, &format!("set-rate leaf001-rail0 {port} 2xNDR")));
    assert_eq!(check(&daemon, &[]), [""; 0]);
    assert_eq!(check(&daemon, &["--expect-rate=ndr"]).len(), 8);
    assert_eq!(check(&daemon, &["--expect-rate=4xNDR,2xndr"]), [""; 0]);
    plant(&daemon, "set-rate leaf001-rail1 2 2xNDR");
    assert_eq!(
        check(&daemon, &[]),
        ["slower_than_peers leaf001-rail1/2 gpu0002 mlx5_1/1"]
    );
    daemon.madrigal(&["check", "--expect-rate=fast"]).exited(2);
}

#[test]
fn expected_firmware_outranks_the_most_common() {
    let daemon = planted(
        "fat-tree:3",
        &[
            "set-firmware 1 2.1.0",
            "set-firmware 2 2.1.0",
            "set-firmware 3 2.2.0",
        ],
    );
    assert_eq!(
        check(&daemon, &[]),
        ["mixed_firmware host00003/1 leaf001/3"]
    );
    assert_eq!(check(&daemon, &["--expect-firmware=2.2.0"]).len(), 2);
    daemon
        .madrigal(&["check", "--expect-firmware=MT_0=1.1.1"])
        .exited(3);
}

#[test]
fn an_accepted_finding_hides_no_other_of_its_kind() {
    let (daemon, scratch) = (
        planted(TREE, &["set-rate 5 1 1xSDR", "set-rate 6 1 1xSDR"]),
        Scratch::new(),
    );
    for text in [
        "degraded leaf001 5 # until Friday\n",
        "\u{feff}Known faults\r\n\r\nKind;Node;Port\r\nDEGRADED;\"host00005\";\r\n",
        "port,why,node,kind\n5.0,\"old, short cable\",leaf001,degraded\n",
        &daemon
            .madrigal(&["check", "--csv", "--node=5"])
            .exited(4)
            .stdout,
    ] {
        assert_eq!(
            check(&daemon, &["--accept", &scratch.file("accepted", text)]),
            ["degraded leaf001/6 host00006/1"]
        );
    }
    let run = daemon.madrigal(&[
        "check",
        "--accept",
        &scratch.file("accepted", "\ndegarded leaf001"),
    ]);
    assert!(run.exited(1).stderr.contains("accepted:2: "));
}

#[test]
fn a_baseline_leaves_only_what_has_happened_since() {
    let daemon = planted(
        TREE,
        &[
            "set-counter 3 1 PortRcvErrors 500",
            "set-counter 4 1 PortRcvErrors 500",
            "link-down leaf001 7",
        ],
    );
    let scratch = Scratch::new();
    daemon.madrigal(&["snapshot", &scratch.path("old")]).done();
    daemon
        .madrigal(&["check", "--baseline", &scratch.path("old")])
        .done();
    for fault in [
        "set-counter 3 1 PortRcvErrors 510",
        "set-counter 4 1 PortRcvErrors 511",
        "link-down leaf001 8",
    ] {
        plant(&daemon, fault);
    }
    let run = daemon.madrigal(&["check", "--json", "--baseline", &scratch.path("old")]);
    assert_eq!(
        briefly(&run),
        ["link_lost leaf001/8", "errors host00004/1 leaf001/4"]
    );
    assert!(
        rows(&run)[0]["message"]
            .as_str()
            .unwrap()
            .contains("it led to \"host00008 HCA-1\"")
    );
}

#[test]
fn errors_that_still_grow_come_before_old_totals() {
    let daemon = planted(
        TREE,
        &[
            "set-counter 3 1 PortRcvErrors 9000",
            "set-counter 4 1 PortRcvErrors 20",
        ],
    );
    let run = std::thread::scope(|scope| {
        let check = scope.spawn(|| daemon.madrigal(&["check", "--json"]));
        for count in (21..).take_while(|_| !check.is_finished()) {
            plant(&daemon, &format!("set-counter 4 1 PortRcvErrors {count}"));
        }
        check.join().unwrap()
    });
    assert_eq!(
        briefly(&run),
        [
            "errors host00004/1 leaf001/4",
            "errors host00003/1 leaf001/3"
        ]
    );
    assert_eq!(rows(&run)[0]["growing"], true);
}
