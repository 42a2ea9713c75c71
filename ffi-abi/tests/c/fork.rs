//! In every interface, a forked child is refused what it inherits, can open its own, and leaves
//! its parent unharmed.

use madrigal::Simulator;

use crate::harness::{Mode, Program, stdout_of};

/// Not under valgrind, to which the stacks of the parent's threads are leaks of the child.
fn run(package: &str, source: &str) {
    let Some(program) = Program::build(package, source) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("fabric");
    let _served = Simulator::builder()
        .socket(&socket)
        .start("fat-tree:4")
        .unwrap();
    let command = || program.command(Mode::Plain);
    stdout_of(command().env("MADRIGAL_SIM", "fat-tree:4"));
    stdout_of(command().env("MADRIGAL_FABRIC", &socket));
}

#[test]
fn native() {
    run("madrigal", "native/fork.c");
}

#[test]
fn ibaccess() {
    run("madrigal-iba", "iba/fork.c");
}

#[test]
fn ibis() {
    run("madrigal-ibis", "ibis/fork.c");
}

#[test]
fn winverbs() {
    run("madrigal-winverbs", "winverbs/fork.c");
}
