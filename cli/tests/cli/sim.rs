//! `sim serve` and `sim ctl`.

use std::process::{Command, Stdio};
use std::time::Duration;

use madrigal::wire::PortState;
use madrigal::{Gsi, Lid, Provider};
use nix::sys::signal::Signal;

use crate::daemon::{Daemon, eventually};
use crate::support::BINARY;
use crate::{Run, command, madrigal};

fn node_count(run: Run) -> usize {
    run.json_lines()[0]["nodes"].as_array().unwrap().len()
}

fn statistic(daemon: &Daemon, name: &str) -> u64 {
    daemon.ctl(&["stats", "--json"]).json_lines()[0][name]
        .as_u64()
        .unwrap()
}

#[test]
fn a_signal_ends_the_daemon_cleanly() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let mut daemon = Daemon::start("fat-tree:2");
        assert!(
            daemon.end(signal).success() && !daemon.socket.exists(),
            "{signal}"
        );
    }
}

#[test]
fn under_nohup_the_daemon_outlives_a_hangup() {
    let daemon =
        Daemon::start_with(Command::new("nohup").args([BINARY, "sim", "serve", "fat-tree:2"]));
    daemon.signal(Signal::SIGHUP);
    daemon.madrigal(&["discover"]).done();
    daemon.ctl(&["heal"]);
}

#[test]
fn a_live_socket_is_kept_and_a_stale_one_replaced() {
    let mut first = Daemon::start("fat-tree:2");
    let mut serve = command();
    serve
        .args(["sim", "serve", "fat-tree:4", "--socket"])
        .arg(&first.socket);
    assert!(
        Run::of(&mut serve)
            .exited(1)
            .stderr
            .contains("another program is listening")
    );
    first.end(Signal::SIGKILL);
    assert!(
        first
            .madrigal(&["discover"])
            .exited(1)
            .stderr
            .contains("has ended")
    );
    first.child = serve.spawn().unwrap();
    eventually(|| first.madrigal(&["devices"]).status == 0);
    assert_eq!(
        node_count(first.madrigal(&["discover", "--json"]).done()),
        6
    );
}

#[test]
fn a_source_that_does_not_load_leaves_no_socket() {
    let folder = tempfile::tempdir().unwrap();
    let run = Run::of(command().current_dir(&folder).args([
        "sim",
        "serve",
        "absent.topo",
        "--socket",
        "fabric",
    ]));
    assert!(run.exited(1).stderr.contains("absent.topo"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn ctl_changes_what_a_client_finds() {
    let daemon = Daemon::start("fat-tree:36");
    let discover = || daemon.madrigal(&["discover", "--json"]);
    assert_eq!(daemon.ctl(&["link-down", "leaf002", "3"]).stdout, "");
    assert_eq!(node_count(discover().done()), 38);
    daemon.ctl(&["link-up", "21", "1"]);
    assert_eq!(node_count(discover().done()), 39);
    assert!(daemon.ctl(&["stats"]).stdout.contains("\nlost=0\n"));
}

#[test]
fn ctl_tells_misuse_from_failure() {
    let daemon = Daemon::start("fat-tree:2");
    let stderr = |words: &[&str], status| {
        daemon
            .madrigal(&[&["sim", "ctl"], words].concat())
            .exited(status)
            .stderr
    };
    assert!(stderr(&["fly"], 2).contains("link-down"));
    assert!(stderr(&["loss", "-5"], 2).contains("not a percentage"));
    assert!(stderr(&["silence", "99"], 1).contains("no node has the LID 99"));
    assert!(
        madrigal(&["sim", "ctl", "heal"])
            .exited(2)
            .stderr
            .contains("--fabric")
    );
    assert!(
        madrigal(&["sim", "ctl", "--help"])
            .done()
            .stdout
            .contains("set-counter NODE PORT NAME VALUE")
    );
}

#[test]
fn the_options_are_in_force_from_the_start() {
    let options = [
        "--blank",
        "--seed",
        "3",
        "--service-time",
        "3600000000",
        "--queue-depth",
        "1",
    ];
    let daemon = Daemon::start_with(command().args(["sim", "serve", "fat-tree:2"]).args(options));
    let port = Provider::simulator(&daemon.socket)
        .default_port()
        .unwrap()
        .query()
        .unwrap();
    assert_eq!((port.lid, port.state), (Lid(0), PortState::Init));
    assert_ne!(
        daemon
            .madrigal(&["discover", "--timeout", "1", "--retries", "2"])
            .status,
        0
    );
    eventually(|| statistic(&daemon, "clients") == 0);
    assert_eq!(
        statistic(&daemon, "overflowed"),
        statistic(&daemon, "sent") - 1
    );
}

#[test]
fn killed_clients_leave_nothing_behind() {
    let daemon = Daemon::start("fat-tree:2");
    let descriptors = || {
        std::fs::read_dir(format!("/proc/{}/fd", daemon.child.id()))
            .unwrap()
            .count()
    };
    let at_rest = descriptors();
    daemon.ctl(&["delay", "3600000000"]);
    let spawn = |_| {
        daemon
            .command()
            .args(["discover", "--timeout", "3600000"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let clients: Vec<_> = (0..8).map(spawn).collect();
    eventually(|| statistic(&daemon, "clients") == 8);
    for mut client in clients {
        client.kill().unwrap();
        client.wait().unwrap();
    }
    eventually(|| statistic(&daemon, "clients") == 0);
    eventually(|| descriptors() <= at_rest);
    daemon.ctl(&["heal"]);
    daemon.madrigal(&["discover"]).done();
}

#[test]
fn an_idle_daemon_sleeps_with_a_client_attached() {
    let daemon = Daemon::start("fat-tree:2");
    let _client = Gsi::open(&Provider::simulator(&daemon.socket).default_port().unwrap()).unwrap();
    daemon.madrigal(&["discover"]).done();
    // The state of each thread, and how often it has run.
    let threads = || -> Vec<String> {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", daemon.child.id())).unwrap();
        let statuses =
            tasks.map(|task| std::fs::read_to_string(task.unwrap().path().join("status")).unwrap());
        let telling = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
        statuses
            .map(|status| status.lines().filter(telling).collect())
            .collect()
    };
    eventually(|| {
        let before = threads();
        std::thread::sleep(Duration::from_millis(100));
        before.iter().all(|thread| thread.contains("sleeping")) && before == threads()
    });
}
