//! `route`, `routes`, and a job's view.

use serde_json::{Value, json};

use super::{Scratch, TREE, briefly, plant, planted, rows};
use crate::daemon::Daemon;
use crate::{Run, command, madrigal};

fn report(run: Run) -> Value {
    run.json_lines().remove(0)
}

#[test]
fn generated_fabrics_have_all_their_pairs_and_no_credit_loop() {
    for (source, hosts) in [
        ("fat-tree:700", 700),
        ("rails:33", 264),
        ("dragonfly:72", 72),
        ("dragonfly:342", 342),
        ("xdr:80", 80),
    ] {
        let found = report(madrigal(&["--sim", source, "routes", "--json", "--one-lane"]).done());
        let planes = if source == "xdr:80" { 4 } else { 1 };
        assert_eq!(
            json!([found["pairs"], found["unreachable"], found["credit_loop"]]),
            json!([planes * hosts * (hosts - 1), 0, false]),
            "{source}"
        );
    }
}

#[test]
fn a_wrong_entry_is_found_compared_and_replayed() {
    let (daemon, scratch) = (planted(TREE, &[]), Scratch::new());
    let [old, new] = ["old", "new"].map(|name| scratch.path(name));
    daemon.madrigal(&["snapshot", &old]).done();
    plant(&daemon, "set-route leaf002 40 5");
    let run = daemon.madrigal(&["check", "--json"]).exited(4);
    assert_eq!(briefly(&run), ["unreachable leaf002"]);
    let message = rows(&run)[0]["message"].to_string();
    assert!(
        message.contains("LID 40 to port 5")
            && message.contains("cannot reach \\\"host00040 HCA-1\\\", of 18 pairs"),
        "{message}"
    );
    daemon.madrigal(&["snapshot", &new]).done();
    assert_eq!(
        briefly(&madrigal(&["diff", &old, &new, "--json"])),
        ["route_broken leaf002"]
    );
    for arguments in [
        &["--sim", &new, "routes", "--json"][..],
        &["routes", &new, "--json"],
    ] {
        assert_eq!(report(madrigal(arguments).exited(4))["unreachable"], 18);
    }
    let skipped = daemon
        .madrigal(&["check", "--skip=routes", "--json"])
        .done();
    assert!(
        skipped.stderr.contains("not covered: routes")
            && report(skipped)["not_covered"] == json!(["routes"])
    );
    let traced = daemon
        .madrigal(&["route", "20", "40", "--interval=1ms"])
        .exited(4);
    assert!(
        traced.stderr.contains("\"leaf002\" sends LID 40 to port 5"),
        "{traced:?}"
    );
    assert!(
        madrigal(&["routes", TREE])
            .exited(1)
            .stderr
            .contains("--tables")
    );
}

#[test]
fn a_loop_is_blamed_on_the_entry_that_makes_it() {
    let run = planted(TREE, &["set-route leaf003 40 19"])
        .madrigal(&["routes", "--json"])
        .exited(4);
    assert_eq!(briefly(&run), ["route_loop leaf003"]);
    assert_eq!(report(run)["looping"], 71);
}

#[test]
fn a_path_has_the_rate_load_and_errors_of_each_hop() {
    let daemon = Daemon::start_with(command().args(["sim", "serve", TREE, "--traffic", "40"]));
    plant(&daemon, "set-counter leaf003 4 PortXmitDiscards 7");
    let hops = report(
        daemon
            .madrigal(&["route", "host00002", "40", "--json"])
            .done(),
    )["hops"]
        .take();
    let hops = hops.as_array().unwrap();
    let ports = |index: usize| json!([hops[index]["in_port"], hops[index]["out_port"]]);
    assert_eq!(
        (hops.len(), ports(0), ports(4)),
        (5, json!([null, 1]), json!([1, null]))
    );
    assert_eq!(
        json!([hops[3]["out_port"], hops[3]["out_errors"], hops[3]["rate"]]),
        json!([4, {"PortXmitDiscards": 7}, "4xQDR"])
    );
    // A busy machine may leave a rate untimed.
    assert!(
        hops.iter()
            .any(|it| it["load"].as_f64().is_some_and(|it| 0.0 < it && it <= 1.0)),
        "{hops:?}"
    );
}

/// The manual's walk-through.
#[test]
fn a_jobs_view_has_every_link_between_its_hosts_and_no_other() {
    let faults = [
        "set-rate leaf002 30 1xQDR",
        "set-rate leaf003 30 1xQDR",
        "set-rate 5 1 1xQDR",
    ];
    let (daemon, job) = (
        planted(TREE, &faults),
        "--hosts=host[00001-00004,00019-00022]",
    );
    assert_eq!(
        briefly(&daemon.madrigal(&["check", "--json", job]).exited(4)),
        ["degraded spine02/12 leaf002/30"]
    );
    for command in ["links", "counters"] {
        assert_eq!(
            daemon
                .madrigal(&[command, job])
                .done()
                .stdout
                .lines()
                .count(),
            2 * (8 + 2 * 18)
        );
    }
    let picture = daemon
        .madrigal(&["discover", "--format=dot", job])
        .done()
        .stdout;
    assert!(
        picture.contains("4 switches, 8 host adapters, 44 links, 1 problem"),
        "{picture}"
    );
    daemon.madrigal(&["check", "--hosts=host0000[1-4]"]).done();
    daemon
        .madrigal(&["check", "--hosts=host00001,host00002,nobody"])
        .exited(3);

    assert_eq!(
        report(daemon.madrigal(&["routes", "--json", job]).done())["collisions"],
        json!([])
    );
    (19..=22).for_each(|lid| plant(&daemon, &format!("set-route leaf001 {lid} 19")));
    let routes = report(daemon.madrigal(&["routes", "--json", job]).done());
    let worst = &routes["collisions"][0];
    assert_eq!(
        json!([
            routes["pairs"],
            worst["description"],
            worst["port"],
            worst["collisions"]
        ]),
        json!([56, "leaf001", 19, 4])
    );
}
