//! The command on the umad driver, in front of ibsim, OpenSM and the stock diagnostics.

use std::collections::{BTreeMap, BTreeSet};

use madrigal::topology::{self, Topology};
use madrigal_test_support::{Ibsim, OpenSm, have_program};

use crate::Run;
use crate::support::BINARY;

/// Three leaves under two spines.
const HOSTS: usize = 40;

struct Fabric {
    ibsim: Ibsim,
    topology: Topology,
}

impl Fabric {
    fn start(opensm: OpenSm) -> Option<Fabric> {
        let topology = topology::fat_tree(HOSTS).unwrap();
        let mut text = Vec::new();
        topology.write_ibnetdiscover(&mut text).unwrap();
        let ibsim = have_program("perfquery", "infiniband-diags")
            .then(|| Ibsim::start_or_skip(text, opensm))??;
        Some(Fabric { ibsim, topology })
    }

    fn run(&self, program: &str, arguments: &str) -> Run {
        Run::of(
            self.ibsim
                .command("timeout")
                .args(["120", program])
                .args(arguments.split(' ')),
        )
    }

    /// The `Name:....value` lines that a stock tool prints.
    fn fields(&self, program: &str, arguments: &str) -> BTreeMap<String, String> {
        let field = |line: &str| {
            let (name, value) = line.trim().split_once("..")?;
            Some((
                name.trim_end_matches(':').to_owned(),
                value.trim_start_matches('.').to_owned(),
            ))
        };
        self.run(program, arguments)
            .done()
            .stdout
            .lines()
            .filter_map(field)
            .collect()
    }
}

/// Every line that describes a node or a cable. Only the order of the nodes may differ.
fn records(run: &Run) -> BTreeSet<Vec<String>> {
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let record = |text: &str| {
        text.lines()
            .filter(|line| !line.starts_with('#'))
            .map(words)
            .filter(|line| !line.is_empty())
            .collect()
    };
    run.stdout
        .split("\n\n")
        .map(record)
        .filter(|record: &Vec<_>| !record.is_empty())
        .collect()
}

#[test]
fn discover_finds_what_ibnetdiscover_finds() {
    for opensm in [OpenSm::Once, OpenSm::Absent] {
        let Some(fabric) = Fabric::start(opensm) else {
            return;
        };
        let ours = records(&fabric.run(BINARY, "discover").done());
        assert_eq!(ours.len(), fabric.topology.node_count());
        assert_eq!(
            ours,
            records(&fabric.run("ibnetdiscover", "--timeout=5000").done())
        );
    }
}

#[test]
fn counters_agree_with_perfquery() {
    let Some(fabric) = Fabric::start(OpenSm::Once) else {
        return;
    };
    let [host, leaf] = [HOSTS, HOSTS + 3].map(|lid| (lid, 1));
    // Traffic counters move with every query, so they must lie between perfquery's two readings.
    let read = |(lid, port): (usize, u8)| {
        let mut fields = fabric.fields("perfquery", &format!("{lid} {port}"));
        fields.extend(fabric.fields("perfquery", &format!("-x {lid} {port}")));
        fields
    };
    let host_guid = fabric.topology.find(&HOSTS.to_string()).unwrap().guid();
    for (counter, value) in [
        ("SymbolErrorCounter", 1234),
        ("LinkDownedCounter", 7),
        ("PortXmitWait", 70_000),
    ] {
        let line = format!(
            "PerformanceSet \"H-{:016x}\"[1] PortCounters.{counter}={value}",
            host_guid.0
        );
        fabric.ibsim.console(&line).unwrap();
    }
    crate::daemon::eventually(|| read(host)["PortXmitWait"] == "70000");

    let before = [host, leaf].map(read);
    let rows = fabric.run(BINARY, "counters --json").done().json_lines();
    assert_eq!(rows.len(), 2 * fabric.topology.link_count());
    for (port, before) in [host, leaf].into_iter().zip(before) {
        let after = read(port);
        let row = rows
            .iter()
            .find(|row| row["lid"] == port.0 && row["port"] == port.1)
            .unwrap();
        let counters = row["counters"].as_object().unwrap();
        assert!(
            counters.len() >= 16 && counters["PortXmitData"] != 0,
            "{row}"
        );
        for (name, value) in counters {
            let [low, high] = [&before, &after].map(|fields| fields[name].parse::<u64>().unwrap());
            assert!(
                (low..=high).contains(&value.as_u64().unwrap()),
                "{name} is {value}, not {low} to {high}"
            );
        }
        assert_eq!(
            counters["SymbolErrorCounter"],
            if port == host { 1234 } else { 0 }
        );
    }
}

#[test]
fn inventory_reports_the_missing_agents_row_by_row() {
    let Some(fabric) = Fabric::start(OpenSm::Once) else {
        return;
    };
    let rows = fabric
        .run(BINARY, "inventory --json")
        .exited(3)
        .json_lines();
    let guids = BTreeSet::from_iter(
        rows.iter()
            .map(|row| row["guid"].as_str().unwrap().to_owned()),
    );
    assert_eq!(
        guids,
        fabric
            .topology
            .nodes()
            .map(|node| node.guid().to_string())
            .collect()
    );
    assert!(
        rows.iter()
            .all(|row| row["serial"].is_null() && row["error"].is_string())
    );
}

#[test]
fn a_port_that_no_subnet_manager_has_set_up_says_so() {
    let Some(fabric) = Fabric::start(OpenSm::Absent) else {
        return;
    };
    assert!(
        fabric
            .run(BINARY, "devices")
            .done()
            .stdout
            .contains("ibsim0")
    );
    let refusal = fabric.run(BINARY, "counters").exited(1).stderr;
    assert!(
        refusal.contains("ibsim0 port 1") && refusal.contains("start a subnet manager"),
        "{refusal}"
    );
}

#[test]
fn opensm_gives_the_path_record_that_saquery_gets() {
    let Some(fabric) = Fabric::start(OpenSm::Running) else {
        return;
    };
    let ours = &fabric
        .run(BINARY, "sa path 2 39 --json")
        .done()
        .json_lines()[0];
    let theirs = fabric.fields("saquery", "PR --slid 2 --dlid 39");
    assert_eq!((&ours["slid"], &ours["dlid"]), (&2.into(), &39.into()));
    assert_eq!(
        (&ours["sgid"], &ours["dgid"]),
        (
            &theirs["sgid"].as_str().into(),
            &theirs["dgid"].as_str().into()
        )
    );
    assert_eq!(
        (&*theirs["pkey"], &*theirs["mtu"], &*theirs["rate"]),
        ("0xFFFF", "0x84", "0x87")
    );
    assert_eq!(
        [&ours["p_key"], &ours["mtu"], &ours["rate_mbps"]],
        [0xffff, 2048, 40_000]
    );
}
