//! `madrigal listen`.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Stdio};

use madrigal::wire::{InformInfoRecord, Notice};
use madrigal::{AttributeId, Class, Client, Gsi, Lid, Mad, Method, Provider, Request, SaClient};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::Run;
use crate::daemon::{Daemon, eventually};

/// A `listen` on the second host, which is killed if it is dropped early.
struct Listener(Child, BufReader<ChildStderr>);

impl Listener {
    fn start(daemon: &Daemon, args: &[&str]) -> Listener {
        let mut command = daemon.command();
        command.env("MADRIGAL_NODE", "2").arg("listen").args(args);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let (mut listener, mut greeting) = (Listener(child, stderr), String::new());
        listener.1.read_line(&mut greeting).unwrap();
        assert_eq!(greeting, "madrigal: listening on LID 2\n");
        listener
    }

    fn end(mut self) -> Run {
        eventually(|| self.0.try_wait().unwrap().is_some());
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.0
            .stdout
            .take()
            .unwrap()
            .read_to_string(&mut stdout)
            .unwrap();
        self.1.read_to_string(&mut stderr).unwrap();
        Run {
            status: self.0.wait().unwrap().code().unwrap(),
            stdout,
            stderr,
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn client(daemon: &Daemon) -> Client {
    let port = Provider::simulator(&daemon.socket)
        .open_port(None, None)
        .unwrap();
    Gsi::open(&port).unwrap().client().unwrap()
}

#[test]
fn a_link_that_goes_down_is_printed() {
    let daemon = Daemon::start("fat-tree:16");
    let listener = Listener::start(&daemon, &["--count", "2"]);
    daemon.ctl(&["link-down", "7", "1"]);
    let text = listener.end().done().stdout;
    let mut lines: Vec<_> = text
        .lines()
        .map(|line| line.split_once("Z ").unwrap().1)
        .collect();
    lines.sort();
    let expected = [
        "report 128 from LID 17: link state changed, LID 17",
        "report 65 from LID 1: port out of service, GID fe80::200:1:0:71",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn only_the_traps_asked_for_are_printed() {
    let daemon = Daemon::start("fat-tree:16");
    let listener = Listener::start(&daemon, &["--trap", "64", "--count", "1", "--json"]);
    daemon.ctl(&["link-down", "7", "1"]);
    daemon.ctl(&["link-up", "7", "1"]);
    let mut row = listener.end().done().json_lines().remove(0);
    humantime::parse_rfc3339(row["time"].take().as_str().unwrap()).unwrap();
    let details = format!("{:0<108}", "000000000000fe800000000000000200000100000071");
    let expected = json!({
        "time": null, "kind": "report", "class": 3, "generic": true, "trap": 64, "event": "port in service",
        "type": 3, "producer": 4, "issuer_lid": 1, "lid": null, "gid": "fe80::200:1:0:71", "details": details,
    });
    assert_eq!(row, expected);
}

#[test]
fn a_trap_of_a_chosen_class_is_printed_and_repressed() {
    let daemon = Daemon::start("fat-tree:16");
    let listener = Listener::start(
        &daemon,
        &["--class", "5", "--no-reports", "--count", "1", "--json"],
    );
    let mut trap = Mad::new(Class::BASEBOARD, Method::TRAP, AttributeId::NOTICE);
    *trap.data_as_mut() = Notice::generic(2, 1, 259, Lid(1));
    let repress = client(&daemon)
        .request(&Request::new(Lid(2), trap))
        .unwrap();
    assert_eq!(repress.mad().method(), Method::TRAP_REPRESS);
    let row = listener.end().done().json_lines().remove(0);
    assert_eq!(
        json!([row["kind"], row["class"], row["trap"]]),
        json!(["trap", 5, 259])
    );
}

#[test]
fn a_signal_ends_it_and_its_subscriptions() {
    let daemon = Daemon::start("fat-tree:16");
    let sa = SaClient::new(&client(&daemon)).unwrap();
    let subscriptions = || sa.table(&InformInfoRecord::query()).unwrap().len();
    let listener = Listener::start(&daemon, &[]);
    assert_eq!(subscriptions(), 2);
    kill(Pid::from_raw(listener.0.id() as i32), Signal::SIGTERM).unwrap();
    listener.end().done();
    assert_eq!(subscriptions(), 0);
}

#[test]
fn a_second_listener_on_the_port_is_refused_and_a_lost_fabric_ends_the_first() {
    let mut daemon = Daemon::start("fat-tree:16");
    let listener = Listener::start(&daemon, &[]);
    let second = Run::of(daemon.command().env("MADRIGAL_NODE", "2").arg("listen")).exited(1);
    assert!(second.stderr.contains("cannot receive"), "{second:?}");
    daemon.end(Signal::SIGKILL);
    assert!(
        listener
            .end()
            .exited(1)
            .stderr
            .contains("cannot go on listening")
    );
}
