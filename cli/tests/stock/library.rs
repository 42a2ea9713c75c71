//! The library itself: its symbols, and its contract as a C program sees it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use madrigal_link::UMAD;
use madrigal_test_support::{have_file, skip};

use crate::fabric::{Fabric, LIBRARY, Running, assert_has, compile};

/// The system's own library, or else the test is skipped.
pub fn installed(name: &str, package: &str) -> Option<PathBuf> {
    let found =
        Running::start(Command::new("cc").arg(format!("-print-file-name={name}"))).succeed();
    let path = Some(PathBuf::from(found.trim())).filter(|path| path.is_absolute());
    path.or_else(|| {
        skip(&format!("{name} is missing (Debian package {package})"));
        None
    })
}

pub fn exports(library: &Path) -> BTreeSet<String> {
    let listed = Running::start(
        Command::new("nm")
            .args(["-D", "--defined-only"])
            .arg(library),
    );
    let listed = listed.succeed();
    let symbols = listed.lines().filter(|line| !line.contains(" A "));
    symbols
        .filter_map(|line| line.split(' ').nth(2))
        .map(String::from)
        .collect()
}

#[test]
fn it_exports_the_listed_symbols_and_no_others() {
    let exported = exports(&LIBRARY);
    assert_eq!(exported, UMAD.symbols().unwrap().into_iter().collect());
    assert_eq!(exported.len(), 42);
    assert!(exported.contains("umad_get_smi_gsi_pairs@@IBUMAD_1.4"));
}

#[test]
fn it_exports_every_symbol_of_the_installed_library_in_the_same_version() {
    let Some(installed) = installed("libibumad.so.3", "libibumad3") else {
        return;
    };
    let theirs = exports(&installed);
    assert!(theirs.len() >= 39);
    assert_eq!(theirs.difference(&exports(&LIBRARY)).next(), None);
}

#[test]
fn names_and_addresses_are_those_of_the_installed_library() {
    let (Some(installed), folder) = (
        installed("libibumad.so.3", "libibumad3"),
        tempfile::tempdir().unwrap(),
    ) else {
        return;
    };
    let Some(program) = compile("cli/tests/stock/programs/offline.c", folder.path()) else {
        return;
    };
    let [ours, theirs] = [&*LIBRARY, &installed].map(|library| {
        let mut command = Command::new(&program);
        Running::start(command.env("LD_LIBRARY_PATH", library.parent().unwrap())).succeed()
    });
    assert_has(&ours, "attribute 0x3 0x35 PathRecord");
    assert_eq!(ours, theirs);
}

fn start(scenario: &str) -> Option<(Fabric, Running)> {
    start_on("fat-tree:40", [scenario, "2", "40"])
}

fn start_on(source: &str, arguments: [&str; 3]) -> Option<(Fabric, Running)> {
    if !have_file("/usr/include/infiniband/umad.h", "libibumad-dev") {
        return None;
    }
    let fabric = Fabric::start(&[source]);
    compile("cli/tests/stock/programs/contract.c", fabric.scratch())?;
    let mut command = fabric.command(fabric.scratch().join("contract"));
    let program = Running::start(command.args(arguments));
    Some((fabric, program))
}

fn check(scenario: &str) {
    if let Some((_fabric, program)) = start(scenario) {
        program.succeed();
    }
}

#[test]
fn the_attached_node_is_the_one_device() {
    check("devices");
}

#[test]
fn agents_follow_the_rules_of_the_kernel() {
    check("agents");
}

#[test]
fn a_request_is_retried_then_handed_back_and_answered_at_most_once() {
    check("timeouts");
}

#[test]
fn long_messages_cross_whole_while_their_sender_is_away() {
    check("rmpp");
}

#[test]
fn the_descriptor_is_readable_just_while_a_message_waits() {
    check("descriptor");
}

#[test]
fn threads_share_a_port_and_can_be_cancelled() {
    check("threads");
}

#[test]
fn more_than_a_ring_holds_is_sent_in_order() {
    check("backlog");
}

#[test]
fn holding_the_issm_file_sets_the_capability() {
    check("issm");
}

#[test]
fn a_forked_child_is_refused_the_ports_of_its_parent_and_opens_its_own() {
    check("forks");
}

#[test]
fn a_signal_interrupts_a_wait() {
    check("interruption");
}

#[test]
fn the_end_of_the_simulator_fails_a_wait_and_is_explained_once() {
    let Some((fabric, program)) = start("abandonment") else {
        return;
    };
    program.await_output("waiting");
    drop(fabric);
    assert_eq!(program.succeed().matches("simulator has ended").count(), 1);
}

#[test]
fn an_adapter_is_described_up_to_nine_ports() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "Ca 9 \"nine\"\n[1] \"ten\"[1]\n\nCa 10 \"ten\"\n[1] \"nine\"[1]\n";
    std::fs::write(&file, text).unwrap();
    let source = file.path().to_str().unwrap();
    if let Some((_fabric, program)) = start_on(source, ["ports", "nine", "ten"]) {
        assert_has(&program.succeed(), "no room for the 10 ports");
    }
}
