//! Subnet managers and partitions.

use serde_json::json;

use super::{Scratch, TREE, briefly, plant, planted};
use crate::madrigal;

#[test]
fn managers_are_listed_judged_compared_and_replayed() {
    let (daemon, scratch) = (
        planted(
            TREE,
            &[
                "set-fact 9 1 manager_state standby",
                "set-fact 9 1 manager_priority 7",
            ],
        ),
        Scratch::new(),
    );
    let listed = daemon.madrigal(&["managers", "--json"]).done().json_lines();
    let listed = Vec::from_iter(
        listed
            .iter()
            .map(|it| json!([it["lid"], it["state"], it["priority"]])),
    );
    assert_eq!(listed, [json!([1, "master", 0]), json!([9, "standby", 7])]);
    let old = scratch.path("old");
    daemon.madrigal(&["snapshot", &old]).done();
    assert_eq!(
        madrigal(&["--sim", &old, "managers"]).done().stdout,
        daemon.madrigal(&["managers"]).done().stdout
    );
    assert!(
        daemon
            .madrigal(&["export", "--once"])
            .done()
            .stdout
            .contains("node=\"host00009 HCA-1\",state=\"standby\",priority=\"7\"} 1")
    );

    let found = || briefly(&daemon.madrigal(&["check", "--json"]));
    assert_eq!(found(), [""; 0]);
    plant(&daemon, "set-fact 9 1 manager_state master");
    assert_eq!(found(), ["two_masters host00001/1 host00009/1"]);
    assert_eq!(
        briefly(&daemon.madrigal(&["diff", &old, "--json"])),
        ["manager_changed host00009/1 leaf001/9"]
    );
    plant(&daemon, "set-fact 9 1 manager_state standby");
    plant(&daemon, "set-fact 20 1 manager_lid 9");
    assert_eq!(found(), ["other_manager host00020/1 leaf002/2"]);
    plant(&daemon, "set-fact 1 1 manager_state standby");
    assert_eq!(found(), ["no_manager host00001/1 leaf001/1"]);
}

#[test]
fn the_planes_of_a_port_have_one_manager() {
    let daemon = planted(
        "xdr:80",
        &[
            "set-fact 1 2 manager_state master",
            "set-fact 1 2 manager_priority 0",
        ],
    );
    for via in [&[][..], &["--via", "sa"]] {
        let listed = daemon.madrigal(&[&["managers", "--json"], via].concat());
        assert_eq!(listed.done().json_lines().len(), 1);
    }
}

#[test]
fn partitions_are_listed_compared_and_counted() {
    let (daemon, scratch) = (planted(TREE, &[]), Scratch::new());
    daemon.madrigal(&["snapshot", &scratch.path("old")]).done();
    plant(&daemon, "set-fact 9 1 partitions 0xffff,0x8012");
    plant(&daemon, "set-fact 10 1 partitions 0xffff,0x12");
    let csv = daemon.madrigal(&["partitions", "--csv"]).done().stdout;
    let rows = Vec::from_iter(csv.lines().skip(1));
    assert!(
        rows[0].starts_with("0x0012,full,0x0200000100000090,")
            && rows[1].starts_with("0x0012,limited,"),
        "{csv}"
    );
    assert_eq!(
        rows.iter()
            .filter(|it| it.starts_with("0x7fff,full,"))
            .count(),
        78
    );
    let changes = briefly(&daemon.madrigal(&["diff", &scratch.path("old"), "--json"]));
    assert_eq!(
        changes,
        [
            "partitions_changed host00009/1 leaf001/9",
            "partitions_changed host00010/1 leaf001/10"
        ]
    );
    let page = daemon.madrigal(&["export", "--once"]).done().stdout;
    assert!(page.contains("madrigal_partition_members{pkey=\"0x0012\",membership=\"limited\"} 1"));
}
