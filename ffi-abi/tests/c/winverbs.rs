//! `winverbs.h`.

use crate::harness::{Program, pkg_config};

#[test]
fn from_c_beside_the_native_interface() {
    let flags = || pkg_config(&["--cflags", "--libs", "madrigal-winverbs", "madrigal"]);
    if let Some(program) = Program::build_with("winverbs/device.c", flags) {
        program.run_on("fat-tree:4", &[]);
    }
}

#[test]
fn from_cpp() {
    if let Some(program) = Program::build("madrigal-winverbs", "winverbs/device.cpp") {
        program.run_on("fat-tree:4", &[]);
    }
}
