//! `port`, `counters reset --all` and `snapshot --anonymize`.

use serde_json::json;

use super::{Scratch, TREE, briefly, planted};
use crate::madrigal;

#[test]
fn a_port_is_disabled_enabled_and_reset_by_another_way() {
    let daemon = planted("rails:2", &[]);
    let change = |action, port| {
        let row = daemon
            .madrigal(&["port", action, "leaf001-rail1", port, "--json"])
            .done()
            .json_lines()
            .remove(0);
        json!([row["port"], row["state"], row["physical_state"]])
    };
    let before = daemon.madrigal(&["discover"]).done().stdout;
    for (name, number) in [("33", 33), ("1/2", 2)] {
        assert_eq!(change("disable", name), json!([number, "Down", "Disabled"]));
        assert_eq!(change("enable", name), json!([number, "Active", "LinkUp"]));
        assert_eq!(change("enable", name), change("reset", name));
    }
    assert_eq!(daemon.madrigal(&["discover"]).done().stdout, before);
    let downs = daemon
        .madrigal(&["counters", "--node=leaf001-rail1"])
        .done()
        .stdout;
    assert_eq!(downs.matches("LinkDownedCounter=2").count(), 2, "{downs}");
}

#[test]
fn our_only_way_to_a_port_is_cut_only_by_force() {
    let daemon = planted(TREE, &[]);
    for place in [["leaf001", "1"], ["host00001", "1"], ["host00020", "1"]] {
        for action in ["disable", "reset"] {
            let refused = daemon
                .madrigal(&["port", action, place[0], place[1]])
                .exited(1)
                .stderr;
            assert!(
                refused.contains("--force")
                    && refused.contains("\"leaf002\" port 2") == (place[0] == "host00020"),
                "{refused}"
            );
        }
    }
    daemon.madrigal(&["check"]).done();
    daemon
        .madrigal(&[
            "port",
            "disable",
            "host00020",
            "1",
            "--force",
            "--timeout=50",
        ])
        .exited(3);
    assert_eq!(
        briefly(&daemon.madrigal(&["check", "--json"])),
        ["link_lost leaf002/2"]
    );
}

#[test]
fn the_errors_of_all_chosen_ports_are_cleared_and_their_traffic_is_not() {
    let faults = [
        "set-counter leaf001 3 PortRcvErrors 50",
        "set-counter leaf001 3 PortMalformedPktErrors 50",
        "set-counter leaf001 3 PortXmitPkts 777",
        "set-counter leaf002 1 SymbolErrorCounter 99",
        "link-down leaf001 5",
    ];
    let daemon = planted(TREE, &faults);
    let cleared = daemon
        .madrigal(&["counters", "reset", "--all", "--node=leaf001", "--json"])
        .done()
        .json_lines();
    assert_eq!(
        Vec::from_iter(cleared.iter().map(|it| &it["reset"])),
        [
            &json!({"PortRcvErrors": 50}),
            &json!({"LinkDownedCounter": 1})
        ]
    );
    assert_eq!(
        briefly(&daemon.madrigal(&["check", "--json"])),
        ["errors leaf002/1 host00019/1"]
    );
    daemon.ctl(&["set-counter", "leaf001", "3", "PortRcvErrors", "1"]);
    let left = daemon
        .madrigal(&["counters", "--node=leaf001"])
        .done()
        .stdout;
    assert!(
        left.contains("PortXmitPkts=777") && !left.contains("Malformed"),
        "{left}"
    );
    daemon.madrigal(&["counters", "reset", "--all"]).done();
    daemon.madrigal(&["check", "--threshold=errors=0"]).done();
}

#[test]
fn an_anonymised_snapshot_has_the_same_findings_and_no_name_guid_or_serial() {
    let faults = [
        "link-down leaf001-rail2 2",
        "set-rate leaf001-rail1 3 1xSDR",
        "set-fact leaf001-rail1 0 serial SECRET",
        "set-route leaf001-rail3 9 255",
    ];
    let (daemon, scratch) = (planted("rails:6", &faults), Scratch::new());
    let [own, shown] = [&[][..], &["--anonymize"]]
        .map(|more| daemon.madrigal(&[&["snapshot", "-"], more].concat()).stdout);
    let snapshot = madrigal::snapshot::Snapshot::parse("own", own.as_bytes()).unwrap();
    for place in snapshot.places() {
        let serials = snapshot
            .known(place)
            .filter(|it| it.0.ends_with("serial"))
            .map(|it| it.1.to_string());
        let guids = [
            place.node().guid(),
            place.node().system_guid(),
            place.port().map_or(place.node().guid(), |it| it.guid()),
        ];
        for secret in serials.chain(guids.map(|it| it.to_string())).chain([place
            .node()
            .short_name()
            .unwrap()
            .system
            .into()])
        {
            assert!(
                own.contains(&secret) && !shown.contains(&secret),
                "{secret}"
            );
        }
    }
    let [own, shown] = [own, shown].map(|text| {
        let findings = super::rows(&madrigal(&[
            "check",
            "--json",
            &scratch.file("snapshot", text),
        ]));
        Vec::from_iter(findings.iter().map(|it| {
            json!([
                it["kind"],
                it["port"],
                it["peer_port"],
                it["label"],
                it["expected"]
            ])
        }))
    });
    assert_eq!((own.len(), &own), (4, &shown));
}

#[test]
fn the_local_check_judges_a_host_by_what_it_should_have() {
    let daemon = planted(
        "rails:2",
        &[
            "remove 8",
            "link-down 7 1",
            "set-counter 7 1 LinkDownedCounter 0",
            "set-firmware 2 28.1.1",
        ],
    );
    let check =
        |options: &[&str]| daemon.madrigal(&[&["check", "--local", "--json"], options].concat());
    let kinds = |options: &[&str]| {
        let report = check(options).exited(4).json_lines().remove(0);
        let findings = report["findings"].as_array().unwrap().iter();
        json!(Vec::from_iter(findings.map(|it| [
            &it["kind"],
            &it["description"],
            &it["found"]
        ])))
    };
    // A port that has never had a link may have no cable, and adapters may differ on purpose.
    let plain = check(&[]).done().json_lines().remove(0);
    assert_eq!(
        [&plain["healthy"], &plain["not_covered"]],
        [&json!(true), &json!(["rates"])]
    );
    check(&["--expect-ports=6"]).done();
    assert_eq!(
        kinds(&["--expect-ports=8"]),
        json!([["ports_missing", "mlx5_6", 6]])
    );
    assert_eq!(
        kinds(&["--device=mlx5_6"]),
        json!([["ports_missing", "mlx5_6", 0]])
    );
    assert_eq!(
        kinds(&["--expect-firmware=28.1.1"])
            .as_array()
            .unwrap()
            .len(),
        6
    );
    check(&["--expect-firmware=99.1.1"]).exited(3);
    check(&["--node=1"]).exited(2);
    daemon.madrigal(&["check", "--expect-ports=8"]).exited(2);
}
