//! `vpd`, `cr`, `counters reset` and `agent`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use madrigal::Counter::*;
use madrigal::{Gsi, Lid, PerfClient, Simulator};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Run, command};

/// A fabric whose state lasts from one command to the next.
struct Fabric {
    sim: Simulator,
    folder: TempDir,
}

impl Fabric {
    fn start() -> Fabric {
        let folder = tempfile::tempdir().unwrap();
        let builder = Simulator::builder().socket(folder.path().join("fabric"));
        Fabric {
            sim: builder.start("fat-tree:16").unwrap(),
            folder,
        }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = command();
        command
            .arg("--fabric")
            .arg(self.folder.path().join("fabric"))
            .args(line.split(' '));
        command
    }

    fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    /// The one line that a command prints.
    #[track_caller]
    fn says(&self, line: &str) -> String {
        self.run(line)
            .done()
            .stdout
            .strip_suffix('\n')
            .unwrap()
            .to_owned()
    }

    /// Starts `agent` on LID 9, and waits until it serves.
    fn agent(&self, line: &str) -> Agent {
        let mut command = self.command(line);
        command
            .arg("--json")
            .env("MADRIGAL_NODE", "9")
            .stdout(Stdio::piped());
        let mut agent = Agent(command.spawn().unwrap());
        let ready = BufReader::new(agent.0.stdout.take().unwrap())
            .lines()
            .next();
        let ready: Value = serde_json::from_str(&ready.unwrap().unwrap()).unwrap();
        assert_eq!(ready["lid"], 9);
        agent
    }
}

struct Agent(Child);

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn vpd_that_is_written_reads_back_on_that_node_alone() {
    let (fabric, hex) = (Fabric::start(), "00c0ffee".repeat(100));
    let place = "--selector 0xa8 --offset 0x1000";
    assert_eq!(
        fabric.says(&format!("vpd write 9 {place} --hex {hex}")),
        hex
    );
    assert_eq!(
        fabric.says(&format!("vpd read 9 {place} --length 400 --dialect send")),
        hex
    );
    assert_eq!(
        fabric.says(&format!("vpd read 10 {place} --length 2")),
        "0000"
    );
    assert_eq!(
        fabric
            .run(&format!("vpd write 9 {place} --hex 0xAB:cd --json"))
            .done()
            .json_lines(),
        [json!({"lid": 9, "selector": 168, "offset": 4096, "length": 2, "hex": "abcd"})]
    );
}

#[test]
fn a_node_can_be_named_by_its_guid() {
    let fabric = Fabric::start();
    let guid = fabric.sim.port_on(9).unwrap().device().guid();
    fabric.says(&format!("cr write {guid} 0x40 7"));
    assert_eq!(fabric.says("cr read 9 0x40"), "0x00000007");
}

#[test]
fn a_masked_register_write_changes_those_bits_alone() {
    let fabric = Fabric::start();
    assert_eq!(fabric.says("cr write 9 0x10120 0x11223344"), "0x11223344");
    assert_eq!(
        fabric.says("cr write 9 0x10120 0xffffffff --mask 0xff00"),
        "0x1122ff44"
    );
    assert_eq!(fabric.says("cr read 10 0x10120"), "0x00000000");
    assert_eq!(
        fabric.run("cr read 9 0x10120 --json").done().json_lines(),
        [json!({"lid": 9, "address": "0x00010120", "value": "0x1122ff44"})]
    );
}

#[test]
fn a_reset_says_that_it_ignores_the_options_of_a_sweep() {
    let fabric = Fabric::start();
    for (options, is_warned) in [("", false), ("--node 3 ", true), ("--deadline 1 ", true)] {
        let run = fabric.run(&format!("counters {options}reset 9 1 PortXmitData"));
        assert_eq!(run.done().stderr.contains("ignores"), is_warned);
    }
}

#[test]
fn impossible_arguments_are_usage_errors_that_say_why() {
    let fabric = Fabric::start();
    for (line, reason) in [
        ("vpd read 9 --offset 65535 --length 2", "pass the end"),
        ("vpd read 9 --offset 65536 --length 1", "16 bits"),
        ("vpd write 9 --offset 0 --hex abc", "two hex digits"),
        ("vpd write 9 --offset 0 --hex é1", "not a hex digit"),
        ("vpd write 9 --offset 0 --hex=", "no byte"),
        ("cr read 9 2 --json", "multiple of 4"),
        ("cr write 9 0x1000002 1", "not a multiple of 4"),
        ("cr write 9 0 0x100000000", "32 bits"),
        ("counters reset 9 1", "<NAME>"),
        ("counters reset 9 1 Symbols", "SymbolErrorCounter"),
    ] {
        let run = fabric.run(line).exited(2);
        assert!(
            run.stderr.contains(reason) && run.stdout.is_empty(),
            "{line}: {run:?}"
        );
    }
}

#[test]
fn a_failure_names_its_cause_and_has_its_json_line() {
    let fabric = Fabric::start();
    fabric.sim.silence(10).unwrap();
    for (line, cause) in [
        (
            "vpd read 9 --selector 1 --offset 0 --length 1",
            "invalid VPD device",
        ),
        ("counters reset 9 7 PortXmitWait", "invalid value"),
        ("cr read 10 0 --timeout 1", "no answer"),
        ("cr write 10 0 1 --timeout 1", "outcome unknown"),
    ] {
        let run = fabric.run(&format!("{line} --json")).exited(1);
        assert!(run.stderr.contains(cause), "{run:?}");
        assert!(
            run.json_lines()[0]["error"]
                .as_str()
                .unwrap()
                .contains(cause)
        );
    }
}

#[test]
fn reset_clears_the_named_counters_of_one_port() {
    let fabric = Fabric::start();
    for (lid, counter) in [
        (9, SymbolErrorCounter),
        (9, LinkDownedCounter),
        (10, SymbolErrorCounter),
    ] {
        fabric.sim.set_counter(lid, 1, counter, 5).unwrap();
    }
    assert_eq!(
        fabric
            .run("counters reset 9 1 symbolerrorcounter --json")
            .done()
            .json_lines(),
        [json!({"lid": 9, "port": 1, "reset": ["SymbolErrorCounter"]})]
    );
    let perf = PerfClient::new(
        &Gsi::open(&fabric.sim.port().unwrap())
            .unwrap()
            .client()
            .unwrap(),
    );
    let value = |lid, counter| perf.counters(Lid(lid), 1).unwrap().get(counter).unwrap();
    assert_eq!(value(9, SymbolErrorCounter), 0);
    assert_eq!(
        (value(9, LinkDownedCounter), value(10, SymbolErrorCounter)),
        (5, 5)
    );
}

#[test]
fn an_agent_answers_for_its_port_until_it_is_signalled() {
    let fabric = Fabric::start();
    let mut agent = fabric.agent("agent --key 5 --dialect send --write-protect");
    assert_eq!(
        fabric.says("cr write 9 0x40 0xff --mask 0x0f --key 5"),
        "0x0000000f"
    );
    assert_eq!(
        fabric.says("vpd read 9 --offset 0x3e --length 2 --key 5"),
        "534e"
    );
    let refused = fabric
        .run("vpd write 9 --offset 0 --hex 01 --key 5")
        .exited(1);
    assert!(refused.stderr.contains("write protected"), "{refused:?}");
    fabric.run("cr read 9 0x40 --timeout 10").exited(1);

    kill(Pid::from_raw(agent.0.id() as i32), Signal::SIGTERM).unwrap();
    assert!(agent.0.wait().unwrap().success());
    assert_eq!(fabric.says("cr read 9 0x40"), "0x00000000");
}

#[test]
fn a_second_agent_is_refused_and_the_first_fails_when_its_device_goes() {
    let fabric = Fabric::start();
    let mut agent = fabric.agent("agent");
    let second = Run::of(fabric.command("agent").env("MADRIGAL_NODE", "9")).exited(1);
    assert!(second.stderr.contains("cannot serve VPD"), "{second:?}");
    fabric.sim.remove_device(9).unwrap();
    assert_eq!(agent.0.wait().unwrap().code(), Some(1));
}
