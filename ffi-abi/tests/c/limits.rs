//! The limits of the C interfaces in docs/limits.md that are too large for valgrind.

use crate::harness::{Mode, Program, stdout_of};
use crate::legacy::Served;

/// Runs one case of `API/limits.c`.
fn run(api: &str, case: &str, fabric: &Served) {
    if let Some(program) = Program::build(&format!("madrigal-{api}"), &format!("{api}/limits.c")) {
        stdout_of(fabric.command(&program, Mode::Plain).arg(case));
    }
}

fn small() -> Served {
    Served::start("fat-tree:4")
}

#[test]
fn a_pool_holds_4_gib_and_an_element_65536_buffers() {
    run("iba", "pool", &small());
}

#[test]
fn a_sar_message_holds_64_mib() {
    run("iba", "message", &small());
}

#[test]
#[ignore = "holds 1.1 GiB of datagrams"]
fn clients_hold_524288_received_datagrams() {
    run("iba", "held", &small());
}

#[test]
fn ibis_has_254_bindings_and_takes_65535_mads_at_once() {
    run("ibis", "batch", &small());
}

#[test]
fn ibis_limits_a_mad_a_register_call_and_a_log_line() {
    run("ibis", "sizes", &small());
}

#[test]
fn ibis_lists_32_ports() {
    for ports in [32, 33] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = format!("Ca {ports} \"host\"\n[1] \"switch\"[1]\n\nSwitch 8 \"switch\"\n");
        std::fs::write(&file, text).unwrap();
        run("ibis", &ports.to_string(), &Served::start(file.path()));
    }
}

#[test]
fn a_work_request_holds_2_gib() {
    for (package, api) in [("madrigal", "native"), ("madrigal-winverbs", "winverbs")] {
        if let Some(program) = Program::build(package, &format!("{api}/limits.c")) {
            stdout_of(
                program
                    .command(Mode::Plain)
                    .env("MADRIGAL_SIM", "fat-tree:4"),
            );
        }
    }
}
