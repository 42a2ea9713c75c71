//! OpenSM takes the fabric over.

use madrigal_test_support::have_program;
use nix::sys::signal::Signal;

use crate::diagnostics::check_saquery;
use crate::fabric::{Fabric, Running, assert_has, eventually, field};

const OPENSM: &str = "opensm -Fopensm.conf -d2 --log_file opensm.log";

pub fn prepare(options: &[&str]) -> Option<Fabric> {
    let installed = have_program("opensm", "opensm") && have_program("ibstat", "infiniband-diags");
    let fabric = installed.then(|| Fabric::start(options))?;
    // A busy machine must not look like a lossy fabric. Only traps start a sweep.
    let settings = "transaction_timeout 5000\nsweep_interval 0\n";
    std::fs::write(fabric.scratch().join("opensm.conf"), settings).unwrap();
    Some(fabric)
}

fn await_log(fabric: &Fabric, text: &str, count: usize) {
    eventually(text, || {
        (fabric.read("opensm.log").matches(text).count() >= count).then_some(())
    });
}

pub fn bring_up(fabric: &Fabric, options: &str) -> Running {
    let opensm = fabric.spawn_on("", &format!("{OPENSM}{options}"));
    await_log(fabric, "SUBNET UP", 1);
    opensm
}

#[track_caller]
pub fn assert_no_errors(fabric: &Fabric) {
    let log = fabric.read("opensm.log");
    // The trap for its own IsSM bit may come before OpenSM has a table of LIDs.
    let is_early_trap = |line: &str| line.contains("ERR 7504") || line.contains("ERR 3809");
    assert!(
        log.lines()
            .all(|line| !line.contains(" ERR ") || is_early_trap(line)),
        "{log}"
    );
}

fn count_rows(fabric: &Fabric, table: &str) -> usize {
    let rows = fabric.run(&format!("madrigal sa {table} --json"));
    rows.lines().filter(|line| line.starts_with('{')).count()
}

#[test]
fn opensm_takes_over_648_hosts_and_keeps_their_lids() {
    let Some(fabric) = prepare(&["fat-tree:648"]) else {
        return;
    };
    let mut opensm = bring_up(&fabric, "");
    assert_has(&fabric.run("smpquery nd 648"), "host00648");
    assert_eq!(count_rows(&fabric, "nodes"), 702);
    assert_eq!(count_rows(&fabric, "links"), 4 * 648);
    assert_eq!(count_rows(&fabric, "ports"), 648 + 54 * 37);
    // The simulator's own administrator has no such table, so OpenSM has answered.
    assert_has(&fabric.run("saquery MCMR"), "MCMember");
    assert_no_errors(&fabric);

    // It stops its receiver by cancelling the thread.
    opensm.signal(Signal::SIGTERM);
    assert!(opensm.status().success());
    assert_has(&fabric.read("opensm.log"), "Exiting SM");
}

#[test]
fn opensm_brings_up_648_blank_hosts() {
    let Some(fabric) = prepare(&["--blank", "fat-tree:648"]) else {
        return;
    };
    let last = || fabric.spawn_on("host00648 HCA-1", "ibstat").succeed();
    let before = last();
    assert_eq!(
        [field(&before, "State"), field(&before, "Base lid")],
        ["Initializing", "0"]
    );
    fabric.run(&format!("{OPENSM} --once"));
    assert_has(&fabric.read("opensm.log"), "SUBNET UP");
    assert_no_errors(&fabric);

    let after = last();
    assert_eq!(field(&after, "State"), "Active");
    assert_has(
        &fabric.run(&format!("smpquery nd {}", field(&after, "Base lid"))),
        "host00648",
    );
    assert_eq!(fabric.run("iblinkinfo").matches("Active/").count(), 4 * 648);
}

#[test]
fn opensm_hears_of_a_link_that_goes_down_and_routes_around_it() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    let _opensm = bring_up(&fabric, "");
    check_saquery(&fabric);
    let uplink = || {
        let trace = fabric.try_run("ibtracert -t 200 1 40").ok()?;
        Some(trace.lines().nth(2)?[1..3].to_owned())
    };
    let cut = uplink().unwrap();
    fabric.run(&format!("madrigal sim ctl link-down leaf001 {cut}"));
    await_log(&fabric, "num:128", 1);
    assert_ne!(eventually("a new route", uplink), cut);

    fabric.run("madrigal sim ctl link-down leaf003 4");
    await_log(&fabric, "Removed port with GUID:0x0200000100000281", 1);
    eventually("the record to go", || {
        (count_rows(&fabric, "nodes") == 44).then_some(())
    });
    fabric.run("madrigal sim ctl link-up leaf003 4");
    eventually("the host to return", || {
        fabric.try_run("perfquery -t 200 40 1").ok()
    });
}

#[test]
fn opensm_sets_partitions_and_service_levels() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    let partitions = "Default=0x7fff : ALL=full;\nblue=0x12 : 0x0200000100000071=full;\n";
    std::fs::write(fabric.scratch().join("partitions"), partitions).unwrap();
    let _opensm = bring_up(&fabric, " -P partitions -Q");
    assert_has(&fabric.run("smpquery pkeys 7"), "0: 0xffff 0x8012 0x0000");
    assert_has(&fabric.run("smpquery pkeys 8"), "0: 0xffff 0x0000");
    assert_has(&fabric.run("smpquery sl2vl 7"), "| 0| 1| 2| 3|");
    assert_no_errors(&fabric);
}

#[test]
fn a_standby_opensm_takes_over_when_the_master_is_killed() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    let master = bring_up(&fabric, " --priority 9");
    let settings = "sminfo_polling_timeout 100\npolling_retry_number 2\n";
    std::fs::write(fabric.scratch().join("standby.conf"), settings).unwrap();
    let _standby = fabric.spawn_on("40", "opensm -Fstandby.conf --log_file standby.log");
    let reports = |line, text| fabric.try_run(line).is_ok_and(|state| state.contains(text));
    eventually("the standby", || {
        reports("sminfo -t 200 40", "SMINFO_STANDBY").then_some(())
    });
    drop(master);
    eventually("the handover", || {
        reports("sminfo -t 200", "sm lid 40 ").then_some(())
    });
    eventually("the new master", || {
        reports("sminfo -t 200", "SMINFO_MASTER").then_some(())
    });
}

#[test]
fn osmtest_lists_every_node_and_passes_all_its_flows() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    // With several threads, each sweep may enter a switch by another port, and osmtest takes
    // the change of LocalPortNum for an error.
    let _opensm = bring_up(&fabric, " -d1");
    let osmtest = |flow| {
        fabric
            .spawn_on("7", &format!("osmtest -f {flow} -t 500 -l osmtest.log"))
            .succeed()
    };
    assert_has(&osmtest("c"), "\"Create Inventory\" PASS");
    let inventory = fabric.read("osmtest.dat");
    assert_eq!(inventory.matches("DEFINE_NODE").count(), 45);
    assert_has(&inventory, "0x0200000100000281");
    assert_has(&osmtest("a"), "\"All Validations\" PASS");
}
