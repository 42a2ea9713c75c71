//! OpenSM gives two hosts each other's LIDs in the middle of a sweep.

use serde_json::Value;

use crate::fabric::{Fabric, eventually, field};
use crate::manager::prepare;

const OPENSM: &str = "opensm -Fopensm.conf --log_file opensm.log --once";
/// The port GUIDs of hosts 2 and 3.
const HOSTS: [&str; 2] = ["0x0200000100000021", "0x0200000100000031"];

/// Runs `command`, and swaps the LIDs after its discovery and before the two hosts answer it.
fn with_a_swap(fabric: &Fabric, command: &str) -> String {
    fabric.run(OPENSM);
    fabric.run("madrigal sim ctl set-counter 2 1 SymbolErrorCounter 7777");
    for lid in [2, 3] {
        fabric.run(&format!("madrigal sim ctl silence-services {lid}"));
    }
    let mut sweep = fabric.spawn_on("", &format!("madrigal --json --retries 250 {command}"));
    eventually("the end of discovery", || {
        let statistics = fabric.run("madrigal sim ctl stats");
        (!statistics.contains("silenced=0")).then_some(())
    });

    let [a, b] = HOSTS;
    let lids = fabric.read("guid2lid").replace(a, "first");
    let lids = lids.replace(b, a).replace("first", b);
    std::fs::write(fabric.scratch().join("guid2lid"), lids).unwrap();
    fabric.run(OPENSM);
    assert_eq!(field(&fabric.run("smpquery ni 2"), "PortGuid"), b);
    fabric.run("madrigal sim ctl heal");

    assert!(!sweep.status().success(), "{}", sweep.output());
    sweep.output()
}

#[test]
fn no_row_is_another_hosts() {
    for (command, reading) in [("counters", "counters"), ("inventory", "serial")] {
        let Some(fabric) = prepare(&["fat-tree:40"]) else {
            return;
        };
        let output = with_a_swap(&fabric, command);
        let rows = output.lines().filter(|line| line.starts_with('{'));
        let rows = rows.map(|line| serde_json::from_str::<Value>(line).unwrap());
        let failed = Vec::from_iter(rows.filter(|row| row[reading].is_null()));
        let names = Vec::from_iter(failed.iter().map(|row| &row["description"]));
        assert_eq!(names, ["host00002 HCA-1", "host00003 HCA-1"], "{output}");
        for row in &failed {
            assert!(row["error"].as_str().unwrap().contains("has changed"));
        }
    }
}

#[test]
fn no_finding_is_another_hosts() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    let output = with_a_swap(&fabric, "check");
    let report: Value = serde_json::from_str(output.lines().next().unwrap()).unwrap();
    assert_eq!(report["complete"], false);
    let findings = report["findings"].as_array().unwrap();
    assert!(!findings.is_empty(), "{output}");
    assert!(
        findings
            .iter()
            .all(|it| it["kind"] == "unexamined" || it["kind"] == "no_manager"),
        "{output}"
    );
}
