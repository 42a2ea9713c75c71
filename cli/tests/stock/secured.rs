//! OpenSM sets keys and partitions, as a fabric's vendor recommends.

use std::collections::BTreeSet;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::fabric::{Fabric, MADRIGAL, assert_has, eventually};
use crate::manager::{bring_up, prepare};

const KEY: &str = "0xabcde";
const KEY_SETTINGS: &str = "m_key 0xabcde\nm_key_protection_level 2\nm_key_lease_period 0\n";
const ONCE: &str = "opensm -Fopensm.conf --log_file opensm.log --once";
const HEALTHY: &str = "healthy: 45 nodes and 94 links";

fn write(fabric: &Fabric, name: &str, text: &str) {
    std::fs::write(fabric.scratch().join(name), text).unwrap();
}

fn add_key(fabric: &Fabric) {
    write(
        fabric,
        "opensm.conf",
        &(fabric.read("opensm.conf") + KEY_SETTINGS),
    );
}

fn statistic(fabric: &Fabric, name: &str) -> u64 {
    let all: Value = serde_json::from_str(&fabric.run("madrigal sim ctl stats --json")).unwrap();
    all[name].as_u64().unwrap()
}

/// The exit status and the output of a line of words on host 2, where OpenSM does not run.
fn on_a_host(fabric: &Fabric, line: &str) -> (i32, String) {
    let mut program = fabric.spawn_on("2", line);
    (program.status().code().unwrap(), program.output())
}

#[track_caller]
fn assert_shows_no_key(text: &str) {
    assert!(
        !text.to_lowercase().contains("abcd") && !text.contains("70371"),
        "{text}"
    );
}

#[test]
fn with_the_m_key_every_sweep_works_and_without_it_the_remedies_are_named() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    add_key(&fabric);
    fabric.run(ONCE);
    write(
        &fabric,
        "ibdiag.conf",
        &format!("# Site defaults\nm_key={KEY}\n"),
    );
    let before = statistic(&fabric, "key_violations");
    for way in [
        &format!("--m-key {KEY}"),
        "--key-dir .",
        "--config ibdiag.conf",
    ] {
        assert_has(
            &fabric.run(&format!("madrigal {way} check --ignore no_manager")),
            HEALTHY,
        );
    }
    for command in [
        "discover",
        "counters",
        "inventory",
        "snapshot -",
        "export --once",
        "vpd read 7 --offset 0 --length 4",
    ] {
        assert_shows_no_key(&fabric.run(&format!(
            "env MADRIGAL_M_KEY={KEY} {MADRIGAL} --verbose {command}"
        )));
    }
    assert_eq!(statistic(&fabric, "key_violations"), before);

    for (way, cause) in [
        ("", "none was given"),
        (" --m-key 0xabcdf", "the M_Key is wrong"),
    ] {
        let (status, output) = on_a_host(&fabric, &format!("madrigal --timeout 200 check{way}"));
        assert_eq!(status, 1);
        for part in ["M_Key", cause, "--m-key", "--key-dir", "--via sa"] {
            assert_has(&output, part);
        }
        assert_shows_no_key(&output);
    }
    assert_eq!(statistic(&fabric, "key_violations"), before + 8);
}

/// Each cable, as its two ends and its rate.
fn cables(json: &str) -> BTreeSet<String> {
    let found: Value =
        serde_json::from_str(json.lines().find(|it| it.starts_with('{')).unwrap()).unwrap();
    let parts = ["nodes", "links", "errors"].map(|part| found[part].as_array().unwrap());
    parts.into_iter().flatten().map(Value::to_string).collect()
}

#[test]
fn opensms_administrator_gives_the_same_fabric_and_needs_no_key() {
    let Some(fabric) = prepare(&["rails:8"]) else {
        return;
    };
    add_key(&fabric);
    let opensm = bring_up(&fabric, "");
    let by_smp = fabric.run(&format!("madrigal discover --json --m-key {KEY}"));
    let quiet = || {
        (
            statistic(&fabric, "smps"),
            statistic(&fabric, "key_violations"),
        )
    };
    let before = quiet();
    let by_sa = fabric.run("madrigal discover --json --via sa");
    assert_has(&by_sa, "the subnet manager's view");
    assert_eq!(cables(&by_sa), cables(&by_smp));
    for command in [
        "check",
        "counters",
        "inventory",
        "snapshot -",
        "export --once",
    ] {
        assert_has(
            &fabric.run(&format!("madrigal --via sa {command}")),
            "the subnet manager's view",
        );
    }
    assert_eq!(quiet(), before);
    drop(opensm);
}

#[test]
fn a_tenants_key_at_index_0_is_passed_over() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    write(
        &fabric,
        "partitions",
        "Default=0x7fff : ALL=full ;\ntenant=0x10, indx0 : ALL_CAS=full ;\n",
    );
    let _opensm = bring_up(&fabric, " -P partitions");
    assert_has(&fabric.run("smpquery pkeys 2"), "0: 0x8010 0xffff");
    for driver in ["umad", "bypass"] {
        let (status, output) = on_a_host(&fabric, &format!("madrigal check --driver {driver}"));
        assert_eq!((status, output.contains(HEALTHY)), (0, true), "{output}");
    }

    // The switches are no members of the tenant's partition.
    let (status, output) = on_a_host(&fabric, "madrigal check --pkey 0x10");
    assert_eq!(status, 3);
    assert_has(&output, "0 findings");
    assert_has(&output, "and so at 4 more nodes");
    let (status, output) = on_a_host(&fabric, "madrigal check --pkey 0x11");
    assert_eq!(status, 1);
    assert_has(&output, "no member of partition 0x0011");
}

#[test]
fn a_limited_member_accuses_no_host() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    write(
        &fabric,
        "partitions",
        "Default=0x7fff : ALL=limited, SELF=full, ALL_SWITCHES=full ;\n",
    );
    let mut opensm = bring_up(&fabric, " -P partitions");
    let check = |options: &str| {
        let (status, output) = on_a_host(
            &fabric,
            &format!("madrigal check --ignore no_manager{options}"),
        );
        assert_eq!(
            (status, output.matches("limited membership").count()),
            (3, 1),
            "{output}"
        );
        assert_has(&output, "0 findings");
    };
    check("");
    check(" --via sa");
    assert_has(&fabric.run("madrigal check"), HEALTHY);
    // With no administrator to say who is reached, the hosts are asked in vain.
    opensm.signal(Signal::SIGTERM);
    opensm.status();
    check("");
}

#[test]
fn a_running_exporter_names_the_key_that_locks_it_out_and_takes_it_from_the_managers_files() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    fabric.run(ONCE);
    let export = |name: &str, options: &str| {
        let exporter = fabric.spawn_on(
            "2",
            &format!("madrigal export --interval 200ms --textfile {name}{options}"),
        );
        eventually("a sweep", || {
            fabric
                .read(name)
                .contains("madrigal_key_refused 0")
                .then_some(())
        });
        exporter
    };
    let (keyless, _keyed) = (export("keyless", ""), export("keyed", " --key-dir ."));
    add_key(&fabric);
    fabric.run(ONCE);

    eventually("the metric", || {
        fabric
            .read("keyless")
            .contains("madrigal_key_refused 1")
            .then_some(())
    });
    assert_has(&fabric.read("keyless"), "madrigal_up 0");
    keyless.await_output("--key-dir");
    assert_has(&keyless.output(), "an M_Key guards it");

    fabric.run("madrigal sim ctl set-counter 7 1 SymbolErrorCounter 9");
    eventually("the errors", || {
        fabric
            .read("keyed")
            .contains("\"SymbolErrorCounter\"} 9")
            .then_some(())
    });
    assert_shows_no_key(
        &fabric
            .read("keyed")
            .lines()
            .filter(|it| !it.contains("_seconds"))
            .collect::<String>(),
    );
}
