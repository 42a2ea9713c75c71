//! Fabrics that are slow, lossy or changing: no healthy node is accused, and no node is crowded.

use std::time::Duration;

use madrigal_gsi::{Gsi, Options};
use madrigal_probes::Cause;
use madrigal_sim::Scenario;
use madrigal_sweep::{ProblemKind, Survey, discover};
use madrigal_topology::{Node, Topology};

use crate::{Bench, ONE_SILENCE};

fn play(source: &str, scenario: &str) -> Bench {
    let scenario = Scenario::parse("test", scenario.replace(';', "\n").as_bytes()).unwrap();
    Bench::with(madrigal_topology::load(source).unwrap().topology, scenario)
}

fn size(topology: &Topology) -> (usize, usize) {
    (topology.node_count(), topology.link_count())
}

#[test]
fn a_link_that_dies_under_a_survey_is_gone_round() {
    let mut changes = 0;
    for (port, time) in (19..=36).zip((300..).step_by(170)).chain([(19, 700)]) {
        let bench = play(
            "fat-tree:72",
            &format!("0s delay 20000;{time}ms link-down leaf001 {port}"),
        );
        let snapshot = bench.survey();
        assert_eq!(snapshot.gaps(), [], "port {port} at {time} ms");
        assert_eq!(snapshot.topology().node_count(), 78);
        assert_eq!(snapshot.conditions().loss, 0.0);
        let changed = snapshot.conditions().changed_links;
        assert!(changed == 0 || (changed, snapshot.topology().link_count()) == (1, 143));
        changes += changed;
    }
    assert!(changes > 0);
}

#[test]
fn links_that_come_up_during_discovery_are_no_duplicates() {
    let mut changes = 0;
    for time in (200..3000).step_by(100) {
        let ports =
            (2..=4).flat_map(|leaf| (20..=27).map(move |port| format!("leaf00{leaf} {port}")));
        let flap = |port| format!("0s link-down {port};{time}ms link-up {port};");
        let bench = play(
            "fat-tree:72",
            &("0s delay 20000;".to_owned() + &String::from_iter(ports.map(flap))),
        );
        let found = discover(&bench.client).unwrap();
        assert!(
            found.problems.is_empty(),
            "at {time} ms: {:?}",
            found.problems
        );
        assert_eq!(found.topology.node_count(), 78);
        changes += found.conditions.changed_links;
    }
    assert!(changes > 0);
}

#[test]
fn a_switch_that_goes_away_leaves_no_node_accused() {
    for time in (200..3000).step_by(200) {
        let bench = play(
            "fat-tree:72",
            &format!("0s delay 20000;{time}ms remove spine01"),
        );
        let found = discover(&bench.client).unwrap();
        let hosts = found.topology.nodes().filter(|node| !node.is_switch());
        assert_eq!(hosts.count(), 72, "at {time} ms");
        assert!(
            found.problems.is_empty(),
            "at {time} ms: {:?}",
            found.problems
        );
    }
}

#[test]
fn slow_nodes_with_short_queues_are_not_silent() {
    for (source, processor) in [
        ("rails:256", "40000 8"),
        ("rails:32", "20000 4"),
        ("fat-tree:72", "100000 4"),
    ] {
        let bench = play(source, &format!("0s processor {processor}"));
        let snapshot = bench.survey();
        assert_eq!(
            (snapshot.gaps(), size(snapshot.topology())),
            (&[][..], size(&bench.fabric))
        );
        assert_eq!(snapshot.conditions().loss, 0.0, "{source}");
    }
}

#[test]
fn loss_is_told_as_loss() {
    let bench = play("fat-tree:648", "0s loss 10");
    let (snapshot, time, _) = bench.measure(|| bench.survey());
    assert_eq!(
        (snapshot.gaps(), size(snapshot.topology())),
        (&[][..], size(&bench.fabric))
    );
    // Each request and each answer has its chance.
    assert!(
        (0.17..0.21).contains(&snapshot.conditions().loss),
        "{:?}",
        snapshot.conditions()
    );
    assert!(time < Duration::from_secs(30), "{time:?}");
}

#[test]
fn under_loss_a_dead_node_is_still_found_and_under_heavy_loss_none_is_accused() {
    let causes = |scenario| {
        let snapshot = play("fat-tree:36", scenario).survey();
        Vec::from_iter(snapshot.gaps().iter().map(|gap| gap.cause.clone()))
    };
    assert_eq!(
        causes("0s silence 30;10us loss 10;0s delay 10"),
        [Cause::Silent]
    );
    let heavy = causes("0s silence 30;0s delay 10;30us loss 30");
    assert!(
        !heavy.is_empty() && heavy.iter().all(|it| *it == Cause::Lost),
        "{heavy:?}"
    );
}

#[test]
fn the_smp_window_holds_whatever_the_delay() {
    for delay in [0, 300, 20_000, 400_000, 900_000] {
        for window in [2, 8] {
            let bench = play("fat-tree:40", &format!("0s delay {delay};0s silence 7"));
            let options = Options::default().smp_window(window, 4);
            let gsi = Gsi::open_with(&[bench.sim.port().unwrap()], options).unwrap();
            let snapshot = Survey::new(&gsi.client().unwrap()).take().unwrap();
            assert_eq!(
                snapshot.gaps().len(),
                1,
                "{delay} µs: {:?}",
                snapshot.gaps()
            );
            let peak = bench.sim.statistics().unwrap().peak_smps;
            // The first request is sent four times before anything is known of the delay.
            let most = if delay > 500_000 {
                window.max(4)
            } else {
                window
            };
            assert!((1..=most.into()).contains(&peak), "{delay} µs: {peak}");
            assert!(delay == 0 || peak >= window.into());
        }
    }
}

#[test]
fn dead_hosts_cannot_fill_the_window() {
    let dead = (10..1000)
        .step_by(16)
        .map(|lid| format!("0s silence {lid};"));
    let [(_, healthy), (gaps, time)] = [String::new(), dead.collect()].map(|dead| {
        let bench = play("fat-tree:1000", &format!("{dead}0s processor 100 8"));
        let (snapshot, time, _) = bench.measure(|| bench.survey());
        (snapshot.gaps().len(), time)
    });
    assert_eq!(gaps, 62);
    assert!(time < healthy + ONE_SILENCE, "{time:?} against {healthy:?}");
}

#[test]
fn a_survey_takes_one_smp_a_node_more_than_discovery() {
    let bench = play("rails:64", "");
    let smps = |job: &dyn Fn()| {
        let before = bench.sim.statistics().unwrap().smps;
        job();
        bench.sim.statistics().unwrap().smps - before
    };
    let survey = madrigal_sweep::Survey::new(&bench.client).facts(|it| !it.probe().is_directed);
    let more = smps(&|| drop(survey.take())) - smps(&|| drop(bench.discovered()));
    // One more asks whether the subnet manager runs.
    assert_eq!(more, bench.fabric.node_count() as u64 + 1);
}

fn duplicates(text: &str, clone: &str, original: &str) -> usize {
    let bench = Bench::of_text(text);
    let guid = bench.fabric.find(original).map(Node::guid).unwrap();
    bench
        .sim
        .control(&["set-guid", clone, &guid.to_string()])
        .unwrap();
    let problems = discover(&bench.client).unwrap().problems;
    let names_it =
        |kind: &_| matches!(*kind, ProblemKind::DuplicateGuid { guid: it, .. } if it == guid);
    assert!(problems.iter().all(|it| names_it(&it.kind)), "{problems:?}");
    problems.len()
}

#[test]
fn two_adapters_with_one_guid_are_found_though_they_use_different_ports() {
    for names in [["b", "c"], ["same", "same"]] {
        let [b, c] = names;
        let text = format!(
            "Switch 8 \"sw\"\n[1] \"a\"[1]\n[2] \"b\"[1]\n[3] \"c\"[2]\nHca 2 \"a\"\n[1] \"sw\"[1]\n\
             sysimgguid=0x77\nHca 2 \"b\" # \"{b}\"\n[1] \"sw\"[2] # lid 20\n\
             sysimgguid=0x77\nHca 2 \"c\" # \"{c}\"\n[2] \"sw\"[3] # lid 30"
        );
        assert_eq!(duplicates(&text, "30", "20"), 1, "{names:?}");
    }
}
