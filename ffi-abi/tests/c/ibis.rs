//! IBIS.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use madrigal::wire::{Dialect, VpdDevice};
use madrigal::{BaseboardAgent, Class, Guid, VendorAgent};
use madrigal_test_support::{have_file, have_program};

use crate::harness::{prefix, stdout_of};
use crate::legacy::{Served, compare_layouts, run_cases};

const PACKAGE: &str = "madrigal-ibis";
const OPENSM_HEADER: &str = "/usr/include/infiniband/opensm/osm_madw.h";

/// The nodes that `programs/ibis/fabric.h` names.
pub fn fabric() -> Served {
    let served = Served::start("fat-tree:16");
    let (simulator, agent) = (&served.simulator, || BaseboardAgent::new(Guid(1)));
    simulator.silence(3).unwrap();
    let agents = [
        agent().with_dialect(Dialect::Send),
        agent().with_dialect(Dialect::GetSet),
        agent().with_write_protection(VpdDevice::MODULE, 0..=u16::MAX),
        agent().with_key(0x1234, true),
    ];
    for (lid, agent) in (4..).zip(agents) {
        simulator.add_agent(lid, Class::BASEBOARD, agent).unwrap();
    }
    simulator.make_busy(8, 2).unwrap();
    simulator.redirect(9, 2).unwrap();
    let old_switch = VendorAgent::new(0xb924, Guid(1)).with_strict_addresses();
    simulator
        .add_agent(16, Class::VENDOR_09, old_switch)
        .unwrap();
    served
}

#[test]
fn controllers_bind_call_back_and_release() {
    run_cases(PACKAGE, "ibis/controller.c", fabric);
}

#[test]
fn batches_and_registers_report_every_result() {
    run_cases(PACKAGE, "ibis/batches.c", fabric);
}

#[test]
fn vpd_is_read_and_written_in_both_dialects() {
    run_cases(PACKAGE, "ibis/vpd.c", fabric);
}

#[test]
fn events_atomics_and_the_smp_dump_work() {
    run_cases(PACKAGE, "ibis/complib.c", fabric);
}

#[test]
fn types_and_constants_match_opensm() {
    if have_file(OPENSM_HEADER, "libopensm-dev") {
        let original = ["-isystem", "/usr/include/infiniband"];
        compare_layouts(PACKAGE, "ibis/layout.c", &original, 80);
    }
}

fn exported(library: &Path) -> BTreeSet<String> {
    let options = ["--dynamic", "--defined-only", "--just-symbols"];
    let names = stdout_of(Command::new("nm").args(options).arg(library));
    let unversioned = names.lines().filter_map(|name| name.split('@').next());
    unversioned.map(str::to_owned).collect()
}

#[test]
fn no_symbol_clashes_with_one_of_opensm() {
    if !have_program("cc", "gcc") || !have_file(OPENSM_HEADER, "libopensm-dev") {
        return;
    }
    let ours = exported(&prefix().join("lib/libmadrigal.so"));
    assert!(ours.contains("ibis_mad_pool_get"));
    for name in ["opensm", "osmcomp", "osmvendor"] {
        let path = stdout_of(Command::new("cc").arg(format!("-print-file-name=lib{name}.so")));
        let theirs = exported(Path::new(path.trim()));
        let shared: Vec<_> = ours.intersection(&theirs).collect();
        assert!(
            !theirs.is_empty() && shared.is_empty(),
            "lib{name} has {shared:?}"
        );
    }
}
