//! Stock verbs programs between two simulated hosts, and what they are held against.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use madrigal_test_support::{free_port, is_listening};

use super::lab::Build::Ours;
use super::lab::On::Sim;
use super::lab::{Lab, TREE, TREE_HOSTS};
use super::process::{Running, TIME_LIMIT, finish};
use super::row::Rows;
use super::row::Unit::PerSecond;

/// The bytes of a message, and how many messages make a run.
type Load = (&'static str, u32);

const WRITES: Load = ("1048576", 20_000);
const ROUND_TRIPS: Load = ("4096", 200_000);

pub fn rows(rows: &mut Rows) {
    rows.add(
        "verbs-write",
        PerSecond,
        "Messages of 1 MiB between two processes",
    )
    .with("ib_write_bw", writes)
    .with("memcpy", |lab| peer(lab, "copy", WRITES))
    .target(0.334);
    rows.add(
        "verbs-ping-pong",
        PerSecond,
        "Round trips of 4 KiB between two processes",
    )
    .with("ibv_rc_pingpong", round_trips)
    .with("TCP on loopback, polling", |lab| {
        peer(lab, "tcp", ROUND_TRIPS)
    })
    .target(1.0);
}

fn peer(lab: &Lab, kind: &str, (size, count): Load) -> Result<f64> {
    let mut command = std::process::Command::new(lab.c_program("verbs-peers", &[])?);
    finish(command.args([kind, size, &lab.count(count)]))?.figure("per_second")
}

/// What the client prints, of a program whose ends run on the first and the last host.
fn between_hosts(lab: &Lab, program: &[&str], (size, count): Load) -> Result<String> {
    let (simulator, port) = (lab.simulator(TREE, Sim(Ours))?, free_port());
    let end = |node: &str| {
        let mut command = simulator.command(program[0]);
        command.args(&program[1..]).env("MADRIGAL_NODE", node);
        command.args(["-s", size, "-n", &lab.count(count), "-p", &port.to_string()]);
        command
    };
    let server = end("1").stdout(Stdio::null()).spawn();
    let mut server = Running(server.with_context(|| format!("cannot start {}", program[0]))?);
    let start = Instant::now();
    while !is_listening(port) {
        let is_alive = server.0.try_wait()?.is_none() && start.elapsed() < TIME_LIMIT;
        ensure!(is_alive, "the server did not listen");
        std::thread::sleep(Duration::from_millis(1));
    }
    let output = finish(end(TREE_HOSTS).arg("127.0.0.1"))?.output;
    ensure!(server.0.wait()?.success(), "the server failed");
    Ok(output)
}

/// The figure in this column, of the line that starts with `start`.
fn column(output: &str, start: &[&str], column: usize) -> Result<f64> {
    let mut lines = output
        .lines()
        .map(|it| Vec::from_iter(it.split_whitespace()));
    let line = lines.find(|words| words.starts_with(start));
    let figure = line.and_then(|words| words.get(column)?.parse().ok());
    figure.with_context(|| format!("no result in {output:?}"))
}

/// Its average is in MiB a second, and so in messages.
fn writes(lab: &Lab) -> Result<f64> {
    let output = between_hosts(lab, &["ib_write_bw", "-F", "--noPeak"], WRITES)?;
    column(&output, &[WRITES.0, &lab.count(WRITES.1)], 3)
}

fn round_trips(lab: &Lab) -> Result<f64> {
    let output = between_hosts(lab, &["ibv_rc_pingpong"], ROUND_TRIPS)?;
    Ok(1e6 / column(&output, &[&lab.count(ROUND_TRIPS.1), "iters"], 6)?)
}
