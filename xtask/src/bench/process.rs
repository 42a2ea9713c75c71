//! Running programs, and reading what they cost.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;
use tempfile::NamedTempFile;

pub use crate::workspace::Running;

/// A contestant that takes longer has hung.
pub const TIME_LIMIT: Duration = Duration::from_secs(300);

/// What a program printed, and how long it took from its start to its end.
pub struct Finished {
    pub output: String,
    pub seconds: f64,
}

impl Finished {
    /// The number after `name=`.
    pub fn figure(&self, name: &str) -> Result<f64> {
        let mut words = self.output.split_whitespace();
        let value = words.find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
        value.with_context(|| format!("no {name} in {:?}", self.output))
    }
}

/// Runs a program that must succeed. Its output goes to a file, so that no reader competes with it.
pub fn finish(command: &mut Command) -> Result<Finished> {
    finish_with(command, 0)
}

/// Likewise, for one that must end with this exit status.
pub fn finish_with(command: &mut Command, wanted: i32) -> Result<Finished> {
    finish_as(command, |status| status == wanted)
}

pub fn finish_as(command: &mut Command, is_right: impl Fn(i32) -> bool) -> Result<Finished> {
    let (output, errors) = (NamedTempFile::new()?, NamedTempFile::new()?);
    command.stdin(Stdio::null()).stdout(output.reopen()?);
    command.stderr(errors.reopen()?);
    let program = command.get_program().to_string_lossy().into_owned();
    let start = Instant::now();
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start {program}"))?;
    let (ended, end) = mpsc::channel::<()>();
    let pid = Pid::from_raw(child.id().cast_signed());
    std::thread::spawn(move || {
        if end.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
            let _ = kill(pid, Signal::SIGKILL);
        }
    });
    let status = child.wait()?;
    let seconds = start.elapsed().as_secs_f64();
    drop(ended);
    let text = |file| fs::read(file).map(|it| String::from_utf8_lossy(&it).into_owned());
    let (output, errors) = (text(&output)?, text(&errors)?);
    let why = errors.lines().last().unwrap_or_default();
    ensure!(
        status.code().is_some_and(is_right),
        "{program} ended with {status}: {why}"
    );
    Ok(Finished { output, seconds })
}

fn threads(pid: u32) -> Result<Vec<Pid>> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task"))?;
    tasks
        .map(|task| Ok(Pid::from_raw(task?.file_name().to_string_lossy().parse()?)))
        .collect()
}

/// The processor time of a process, with that of its threads that have ended.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(pid.cast_signed()))?;
    Ok(Duration::from(clock.now()?).as_secs_f64())
}

/// The most memory that a process has had resident.
pub fn peak_mebibytes(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let (_, rest) = status.split_once("VmHWM:").context("it has ended")?;
    let (kibibytes, _) = rest.split_once("kB").context("no unit")?;
    Ok(kibibytes.trim().parse::<f64>()? / 1024.0)
}

/// Runs `work` while the process `pid`, and any that `work` starts, share one core.
pub fn sharing_a_core<T>(pid: u32, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let this_thread = Pid::from_raw(0);
    let all = sched_getaffinity(this_thread)?;
    let mut one = CpuSet::new();
    let last = (0..CpuSet::count()).rfind(|&core| all.is_set(core) == Ok(true));
    one.set(last.context("no core")?)?;
    let confine = |cores: &CpuSet| -> Result<()> {
        let mut threads = [this_thread].into_iter().chain(threads(pid)?);
        Ok(threads.try_for_each(|thread| sched_setaffinity(thread, cores))?)
    };
    let result = confine(&one).and_then(|()| work());
    sched_setaffinity(this_thread, &all)?;
    confine(&all).and(result)
}
