//! Registers and VPD, written by one tool and read by another.

use madrigal_test_support::have_program;

use crate::fabric::{Fabric, Running, assert_has, compile_with, field};

/// Where ibis takes VPD from in a response.
const VPD_DATA: usize = 73;

fn with_ibis() -> Option<Fabric> {
    have_program("ibis", "ibutils").then(|| Fabric::start(&["fat-tree:40"]))
}

fn ibis_command(fabric: &Fabric, script: &str) -> std::process::Command {
    let start =
        "ibis_opts configure -log_file ibis.log; ibis_init; ibis_set_port 0x0200000100000011";
    std::fs::write(
        fabric.scratch().join("script.tcl"),
        format!("{start}\n{script}\n"),
    )
    .unwrap();
    let mut command = fabric.command("ibis");
    command.arg("script.tcl");
    command
}

fn ibis(fabric: &Fabric, script: &str) -> String {
    Running::start(&mut ibis_command(fabric, script)).succeed()
}

#[test]
fn vendstat_names_the_device_and_its_firmware() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let info = fabric.run("vendstat -N 41");
    assert_eq!(field(&info, "hw_dev_id"), "0xbd36");
    assert_eq!(field(&info, "fw_version"), "07.04.100");
    let host = fabric.run("vendstat -N 1");
    assert_eq!(
        [
            field(&host, "fw_version"),
            field(&fabric.run("ibstat"), "Firmware version")
        ],
        ["02.09.100", "2.9.100"]
    );
}

#[test]
fn vendstat_and_madrigal_read_each_others_registers() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    fabric.run("vendstat -W 0x2000,0x12345678,0xffffffff 41");
    fabric.run("vendstat -W 0x2000,0xaaaaaaaa,0x0000ff00 41");
    assert_eq!(fabric.run("madrigal cr read 41 0x2000"), "0x1234aa78\n");
    assert_eq!(fabric.run("madrigal cr read 42 0x2000"), "0x00000000\n");
    fabric.run("madrigal cr write 41 0x2004 0xcafef00d");
    assert_has(
        &fabric.run("vendstat -R 0x2004,0xffffffff 41"),
        "at 0x2004: 0xcafef00d",
    );
}

#[test]
fn ibis_and_madrigal_read_each_others_registers() {
    let Some(fabric) = with_ibis() else { return };
    fabric.run("madrigal cr write 41 0x12004 0x7afef00d");
    let read = ibis(
        &fabric,
        "crWrite 41 0x1234 0x12000; puts [crRead 41 0x12004]; puts [crRead 41 0xf0014]",
    );
    assert_has(&read, "{data 0x7afef00d}");
    assert_has(&read, "{data 0xa0bd36}");
    assert_eq!(fabric.run("madrigal cr read 41 0x12000"), "0x00001234\n");

    // ibis sends a block where madrigal sends a masked record.
    ibis(&fabric, "crWrite 41 0x5678 0x900000");
    assert_eq!(fabric.run("madrigal cr read 41 0x900000"), "0x00005678\n");
}

#[test]
fn mstflint_and_madrigal_read_each_others_registers_at_any_address() {
    if !have_program("mstmcra", "mstflint") {
        return;
    }
    let fabric = Fabric::start(&["fat-tree:40"]);
    for address in [0x2000, 0x7f_fff8, 0x7f_fffc, 0x80_2000, 0x7f00_2000_u32] {
        let mstmcra = format!("mstmcra lid-41 {address:#x}");
        assert_eq!(fabric.run(&mstmcra), "0x00000000\n");
        fabric.run(&format!("madrigal cr write 41 {address:#x} 0xcafef00d"));
        assert_eq!(fabric.run(&mstmcra), "0xcafef00d\n");
        fabric.run(&format!("{mstmcra} 0x12345678"));
        let read = fabric.run(&format!("madrigal cr read 41 {address:#x}"));
        assert_eq!(read, "0x12345678\n");
    }
}

/// ibis 1.5.7 ends every `bbm` command with an error, even when it has succeeded, and prints
/// no data. So the test looks at the responses that ibis receives.
#[test]
fn ibis_and_madrigal_read_each_others_vpd() {
    let Some(fabric) = with_ibis() else { return };
    let spy = ["-shared", "-fPIC"];
    let Some(spy) = compile_with("cli/tests/stock/programs/spy.c", fabric.scratch(), &spy) else {
        return;
    };
    let vpd = |selector, offset, length| {
        let line = format!(
            "madrigal vpd read 41 --selector {selector} --offset {offset} --length {length}"
        );
        fabric.run(&line).split_whitespace().collect::<String>()
    };
    fabric.run("madrigal vpd write 41 --selector 0xa0 --offset 0x400 --hex 0123456789abcdef");
    let reads = [
        ("bbmVpdRead 41 0xa0 8 0x400", "0123456789abcdef".to_owned()),
        ("bbmFWVerRead 41", "070464".to_owned()),
        ("bbmBSNRead 41", vpd(0xa0, 0x3e, 32)),
        ("bbmVSDRead 41", vpd(0xa0, 0x3e, 32)),
        ("bbmModRead 41", vpd(0xa0, 0x177, 68)),
        ("bbmChaRead 41", vpd(0xa8, 0x9e, 96)),
    ];
    let script: String = reads
        .iter()
        .map(|(command, _)| format!("catch {{{command}}}\n"))
        .collect();
    let output = Running::start(ibis_command(&fabric, &script).env("LD_PRELOAD", spy)).succeed();
    let responses: Vec<_> = output
        .lines()
        .filter_map(|line| line.strip_prefix("received "))
        .collect();
    assert_eq!(responses.len(), reads.len(), "{output}");
    for (response, (command, data)) in responses.iter().zip(reads) {
        assert!(
            response.starts_with("010501810000"),
            "{command}: {response}"
        );
        assert_eq!(response[2 * VPD_DATA..][..data.len()], data, "{command}");
    }

    ibis(&fabric, "catch {bbmVpdWrite 41 0xa0 1 0x402 0x5a}");
    assert_eq!(vpd(0xa0, 0x400, 4), "01235a67");
}
