//! `winverbs.h`.

use crate::harness::{Mode, Program, pkg_config, stdout_of};
use crate::legacy::Served;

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

#[test]
fn a_port_tells_its_transport_and_extended_speed() {
    let Some(program) = Program::build("madrigal-winverbs", "winverbs/speed.c") else {
        return;
    };
    let fabric = Served::start("fat-tree:4");
    let speeds = ["QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR"].map(|speed| {
        let command = ["set-rate", "1", "1", &format!("4x{speed}")];
        fabric.simulator.control(&command).unwrap();
        stdout_of(&mut fabric.command(&program, Mode::Plain))
    });
    assert_eq!(speeds, ["0 0", "0 1", "1 0", "2 0", "4 0", "8 0", "8 0"]);
}
