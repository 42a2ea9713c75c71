//! IbAccess.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use madrigal_test_support::have_file;

use crate::harness::{Mode, Program, stdout_of};
use crate::legacy::{Served, compare_layouts, run_cases};

const PACKAGE: &str = "madrigal-iba";

const TWO_PORTS: &str = r#"
Ca 2 "host"
[1] "switch"[1]
[2] "switch"[2]

Switch 8 "switch"
[1] "host"[1]
[2] "host"[2]
"#;

fn small_fabric() -> Served {
    Served::start("fat-tree:4")
}

#[test]
fn pools_keep_their_rules_and_refuse_bad_input() {
    run_cases(PACKAGE, "iba/pools.c", small_fabric);
}

#[test]
fn datagrams_are_dispatched_by_the_rules() {
    run_cases(PACKAGE, "iba/dispatch.c", small_fabric);
}

#[test]
fn posted_lists_come_back_once_from_any_port() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, TWO_PORTS).unwrap();
    run_cases(PACKAGE, "iba/sending.c", || Served::start(file.path()));
}

#[test]
fn sar_works_in_both_directions() {
    run_cases(PACKAGE, "iba/sar.c", small_fabric);
}

#[test]
fn an_sa_client_lists_every_node() {
    let Some(client) = Program::build(PACKAGE, "iba/sa_client.c") else {
        return;
    };
    let topology = madrigal::topology::fat_tree(100).unwrap();
    let mut nodes: Vec<_> = topology
        .nodes()
        .map(|it| format!("{} {}", it.lid().0, it.description()))
        .collect();
    let printed = client.run_on("fat-tree:100", &[]);
    let mut listed: Vec<_> = printed.lines().collect();
    listed.sort_unstable();
    nodes.sort_unstable();
    assert_eq!(listed, nodes);

    let one = stdout_of(small_fabric().command(&client, Mode::Plain).arg("2"));
    assert!(one.starts_with("2 ") && one.lines().count() == 1, "{one}");

    let mut unserved = client.command(Mode::Plain);
    let failed = unserved
        .env("MADRIGAL_FABRIC", "no-such-socket")
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&failed.stderr);
    assert!(message.contains("no-such-socket"), "{message}");
}

#[test]
fn a_baseboard_agent_answers_an_ibis_client_in_another_process() {
    let agent = Program::build(PACKAGE, "iba/baseboard_agent.c");
    let Some((agent, client)) = agent.zip(Program::build("madrigal-ibis", "ibis/read_serial.c"))
    else {
        return;
    };
    for mode in Mode::all() {
        let fabric = small_fabric();
        let mut command = fabric.command(&agent, mode);
        command.env("MADRIGAL_NODE", "3");
        let mut running = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let first_line = BufReader::new(running.stdout.take().unwrap())
            .lines()
            .next();
        assert_eq!(first_line.unwrap().unwrap(), "ready");
        let printed = stdout_of(fabric.command(&client, mode).arg("3"));
        assert_eq!(printed, "SERVED-FROM-C 0x5a\n");
        // Waiting closes its input.
        assert!(running.wait().unwrap().success());
    }
}

#[test]
fn types_constants_and_macros_match_libopamgt() {
    if have_file("/usr/include/opamgt/iba/ib_mad.h", "libopamgt-dev") {
        let original = ["-isystem", "/usr/include/opamgt", "-DLINUX", "-D__LINUX__"];
        compare_layouts(PACKAGE, "iba/layout.c", &original, 70);
    }
}
