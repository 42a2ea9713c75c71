//! `--scenario` and `--traffic`.

use crate::daemon::{Daemon, eventually};
use crate::habits::file;
use crate::{Run, command, madrigal};

#[test]
fn a_scenario_plays_on_a_private_fabric_and_on_a_daemon() {
    let scenario = file("0s set-counter 2 1 PortRcvErrors 9\r\n+50ms link-down leaf001 3\r\n");
    let private = Run::of(
        command()
            .args(["--sim", "fat-tree:4", "counters", "--scenario"])
            .arg(scenario.path()),
    );
    assert!(private.stdout.contains("PortRcvErrors=9"), "{private:?}");

    let daemon = Daemon::start_with(
        command()
            .args(["sim", "serve", "fat-tree:4", "--scenario"])
            .arg(scenario.path()),
    );
    eventually(|| !daemon.madrigal(&["discover"]).stdout.contains("host00003"));
}

#[test]
fn a_bad_scenario_stops_the_start_at_its_line() {
    let scenario = file("1s loss 5\n1h link-down leaf001 37\n");
    let run = Run::of(
        command()
            .args(["--sim", "fat-tree:4", "discover", "--scenario"])
            .arg(scenario.path()),
    );
    let cause = format!(
        "{}:2: 0x0200000200000050 \"leaf001\" has no port 37",
        scenario.path().display()
    );
    assert!(run.exited(1).stderr.contains(&cause));
}

#[test]
fn only_a_fabric_that_the_command_starts_takes_them() {
    let daemon = Daemon::start("fat-tree:4");
    for line in ["discover --traffic 5", "sim ctl heal --scenario f"] {
        let run = daemon
            .madrigal(&line.split(' ').collect::<Vec<_>>())
            .exited(2);
        assert!(run.stderr.contains("--sim"), "{run:?}");
    }
    madrigal(&["--sim", "fat-tree:4", "--traffic", "101", "counters"]).exited(2);
}

#[test]
fn traffic_moves_the_counters_while_the_daemon_sleeps() {
    let daemon =
        Daemon::start_with(command().args(["sim", "serve", "fat-tree:4", "--traffic", "100"]));
    let sent = || {
        daemon.madrigal(&["counters", "--json"]).done().json_lines()[0]["counters"]["PortXmitData"]
            .as_u64()
    };
    let before = sent();
    // Its threads are switched to whenever they wake.
    let switches = || {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", daemon.child.id())).unwrap();
        let status =
            |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("status")).unwrap();
        let all: String = tasks.flatten().map(status).collect();
        let is_telling = |line: &&str| line.contains("ctxt_switches") || line.starts_with("State:");
        all.lines().filter(is_telling).collect::<String>()
    };
    eventually(|| {
        let first = switches();
        std::thread::sleep(std::time::Duration::from_millis(200));
        first == switches() && !first.contains("running")
    });
    assert!(sent() > before);
}
