//! `madrigal sim run` as a wrapper of other programs.

use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;

use crate::fabric::{LIBRARY, MADRIGAL, Running, assert_has, sim_run};

fn shell(script: &str) -> Running {
    Running::start(&mut sim_run(&["fat-tree:2", "--", "sh", "-c", script]))
}

#[test]
fn the_exit_status_is_that_of_the_program() {
    assert_eq!(shell("exit 7").status().code(), Some(7));
    assert_eq!(shell("kill -KILL $$").status().code(), Some(128 + 9));
    let mut missing = Running::start(&mut sim_run(&["fat-tree:2", "--", "/no/such/program"]));
    assert_eq!(missing.status().code(), Some(127));
    assert_has(&missing.output(), "cannot run /no/such/program");
}

#[test]
fn a_signal_reaches_the_program_and_the_socket_is_removed() {
    let script =
        r#"trap 'exit 5' TERM; echo "$MADRIGAL_FABRIC ready"; while sleep 0.05; do :; done"#;
    let mut running = shell(script);
    running.await_output(" ready");
    let output = running.output();
    let socket = Path::new(output.strip_suffix(" ready\n").unwrap());
    assert!(socket.exists());
    running.signal(Signal::SIGTERM);
    assert_eq!(running.status().code(), Some(5));
    assert!(!socket.parent().unwrap().exists());
}

#[test]
fn the_program_starts_with_no_signal_blocked_and_keeps_its_library_path() {
    let mut command = sim_run(&["fat-tree:2", "--", "grep", "SigBlk", "/proc/self/status"]);
    assert_has(&Running::start(&mut command).succeed(), "0000000000000000");
    let mut command = sim_run(&["fat-tree:2", "--", "printenv", "LD_LIBRARY_PATH"]);
    let path = Running::start(command.env("LD_LIBRARY_PATH", "/opt/lib")).succeed();
    assert_eq!(
        path,
        format!("{}:/opt/lib\n", LIBRARY.parent().unwrap().display())
    );
}

#[test]
fn madrigal_itself_finds_the_private_fabric() {
    let mut command = sim_run(&["fat-tree:2", "--", MADRIGAL, "discover"]);
    let output = Running::start(command.env("MADRIGAL_SIM", "fat-tree:3")).succeed();
    assert_eq!(output.matches("\nCa\t").count(), 2);
}

#[test]
fn the_library_is_found_in_an_installation_and_its_absence_has_a_remedy() {
    let prefix = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let command = prefix.path().join("bin/madrigal");
    let place = |from: &Path, to: &Path| {
        std::fs::create_dir_all(to.parent().unwrap()).unwrap();
        std::fs::hard_link(from, to).unwrap();
    };
    let run = || {
        let arguments = [
            "sim",
            "run",
            "fat-tree:2",
            "--",
            "printenv",
            "LD_LIBRARY_PATH",
        ];
        Running::start(Command::new(&command).args(arguments)).finish()
    };
    place(MADRIGAL.as_ref(), &command);
    assert_has(&run().unwrap_err(), "cargo xtask install --prefix");
    let library = madrigal_link::UMAD.path_under(prefix.path());
    place(&LIBRARY, &library);
    assert_has(&run().unwrap(), library.parent().unwrap().to_str().unwrap());
}
