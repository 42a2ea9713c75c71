use std::time::Duration;

use madrigal_gsi::Gsi;
use madrigal_sweep::{ProblemKind, discover};
use madrigal_topology::Topology;

use crate::{Bench, ONE_SILENCE};

fn text(topology: &Topology) -> String {
    let mut text = Vec::new();
    topology.write_ibnetdiscover(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// Every record, in an order that does not depend on the numbering.
pub fn records(topology: &Topology) -> Vec<String> {
    let mut records: Vec<String> = text(topology)
        .trim_end()
        .split("\n\n")
        .skip(1)
        .map(Into::into)
        .collect();
    records.sort();
    records
}

pub const MIXED: &str = r#"
Switch 255 "a" # "a" enhanced port 0 lid 9 lmc 0
[1] "twin"[1] 4xFDR10
[2] "b"[1] 4xFDR10
[3] "b"[2] 2xNDR
[4] "a"[5] 4xQDR
[5] "a"[4] 1xQDR
[6] "a"[6] 4xEDR
[254] "gate"[2] 8xDDR
Switch 8 "b"
[1] "a"[2]
[2] "a"[3]
[3] "twin"[3] 4xXDR
[4] "pair"[1] 12xFDR
[5] "pair"[2] 4xHDR
Hca 3 "twin"
[1] "a"[1] # lid 64 lmc 3
[3] "b"[3]
Hca 2 "pair"
[1] "b"[4]
[2] "b"[5]
Rt 2 "gate"
[2] "a"[254]
"#;

#[test]
fn finds_every_kind_of_node_cable_and_speed_from_every_node() {
    let bench = Bench::of_text(MIXED);
    for node in bench.fabric.nodes() {
        let port = bench.sim.port_on(node.guid()).unwrap();
        let found = discover(&Gsi::open(&port).unwrap().client().unwrap()).unwrap();
        assert!(
            found.problems.is_empty(),
            "from {node}: {:?}",
            found.problems
        );
        assert_eq!(
            records(&found.topology),
            records(&bench.fabric),
            "from {node}"
        );
        assert_eq!(found.topology.origin().unwrap().node().guid(), node.guid());
    }
}

#[test]
fn finds_fabrics_with_no_switch() {
    for text in [
        "Hca 2 \"a\"\n[2] \"b\" 4xFDR10\nHca 1 \"b\"\n[1] \"a\"[2]",
        "Hca 2 \"a\"\n[1] \"a\"[2] 4xSDR\n[2] \"a\"[1]",
        "Hca 1 \"a\"",
    ] {
        let bench = Bench::of_text(text);
        assert_eq!(records(&bench.discovered()), records(&bench.fabric));
    }
}

#[test]
fn probes_each_cable_about_once() {
    let bench = Bench::fat_tree(700);
    let (found, _, sent) = bench.measure(|| bench.discovered());
    assert_eq!(records(&found), records(&bench.fabric));
    let switches = found.node_count() - 700;
    // For each QDR cable a NodeInfo and the question about FDR10.
    let least = 1 + 2 * found.link_count() + found.node_count() + switches * (2 + 36) + 700;
    assert!(
        (least..least * 105 / 100).contains(&(sent as usize)),
        "{sent} against {least}"
    );
}

#[test]
fn the_result_does_not_depend_on_the_order_of_answers() {
    let bench = Bench::fat_tree(100);
    let calm = text(&bench.discovered());
    bench
        .sim
        .set_reordering(0.5, Duration::from_millis(1))
        .unwrap();
    bench.sim.set_loss(0.01).unwrap();
    bench.sim.set_duplication(0.05).unwrap();
    assert_eq!(text(&bench.discovered()), calm);
}

#[test]
fn slow_nodes_are_asked_side_by_side() {
    let bench = Bench::fat_tree(648);
    bench
        .sim
        .set_processor(Duration::from_micros(100), 8)
        .unwrap();
    let (_, time, sent) = bench.measure(|| bench.discovered());
    assert_eq!(bench.gsi.statistics().timeouts, 0);
    assert!(
        time < Duration::from_micros(100) * sent as u32 / 7,
        "{time:?} for {sent}"
    );
}

#[test]
fn silent_nodes_are_reported_at_the_ports_that_lead_to_them() {
    let bench = Bench::fat_tree(648);
    bench.sim.silence("spine03").unwrap();
    bench.sim.silence("host00100 HCA-1").unwrap();
    let (found, time, _) = bench.measure(|| discover(&bench.client).unwrap());
    assert_eq!(found.topology.node_count(), bench.fabric.node_count() - 2);
    assert_eq!(found.problems.len(), 36 + 1);
    for problem in &found.problems {
        let port = found
            .topology
            .node_by_guid(problem.node)
            .unwrap()
            .port(problem.port.unwrap())
            .unwrap();
        assert!(
            matches!(problem.kind, ProblemKind::PeerUnanswered(_))
                && port.has_link()
                && !port.is_cabled()
        );
    }
    assert!(time < ONE_SILENCE, "{time:?}");
}

#[test]
fn a_link_that_is_down_is_no_problem() {
    let bench = Bench::fat_tree(36);
    bench.sim.link_down("leaf002", 19).unwrap();
    assert_eq!(
        bench.discovered().link_count(),
        bench.fabric.link_count() - 1
    );
}

#[test]
fn a_removed_device_is_an_error() {
    let bench = Bench::fat_tree(2);
    bench.sim.remove_device("1").unwrap();
    assert!(
        discover(&bench.client)
            .unwrap_err()
            .to_string()
            .contains("removed")
    );
}
