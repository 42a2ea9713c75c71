//! Runs each test in a process of its own.

use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use madrigal::Simulator;
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use crate::catalogue::{self, Case};
use crate::child::{self, Job, SKIPPED};
use crate::options::Options;
use crate::report::{Entry, Report, Verdict};
use crate::setup::{Ground, Setup, start_fabric};
use crate::{Lab, Need, output};

pub fn run(options: &Options) -> Result<Report> {
    let folder = tempfile::tempdir()?;
    let setup = match options {
        Options { sim: true, .. } => Setup::simulated(folder.path().join("fabric"), options)?,
        Options { guest: true, .. } => Setup::guest(options)?,
        _ => Setup::lab(options)?,
    };
    let mut report = Report::new(&setup, options.verbose || options.bench)?;
    for case in (0..options.repeat).flat_map(|_| catalogue::cases(options)) {
        let start = Instant::now();
        let (verdict, output) = judge(&case, &setup, options)?;
        report.add(Entry {
            name: case.name,
            verdict,
            output,
            time: start.elapsed(),
        });
    }
    Ok(report)
}

fn judge(case: &Case, setup: &Setup, options: &Options) -> Result<(Verdict, String)> {
    let needs = || case.needs.iter();
    let mut beyond = needs().filter(|need| need.is_beyond(options));
    if let Some(reason) = beyond.find_map(|need| need.lack(setup)) {
        return Ok((Verdict::Skipped(reason), String::new()));
    }
    let (verdict, output) = match needs().find_map(|need| need.lack(setup)) {
        Some(reason) => (Verdict::Skipped(reason), String::new()),
        None => run_on_fresh_ground(case, setup)?,
    };
    let must_run = options.guest || options.sim && std::env::var_os("MADRIGAL_NO_SKIP").is_some();
    Ok(match verdict {
        Verdict::Skipped(reason) if must_run => {
            let reason = format!("it should run here, but was skipped: {reason}");
            (Verdict::Failed(reason), output)
        }
        verdict => (verdict, output),
    })
}

fn run_on_fresh_ground(case: &Case, setup: &Setup) -> Result<(Verdict, String)> {
    let _fabric = match &setup.ground {
        Ground::Simulator(socket) => Some(start_fabric(Simulator::builder().socket(socket))?),
        _ => None,
    };
    let outcome = run_in_process(case, setup)?;
    if setup.ground == Ground::Guest && case.needs.contains(&Need::Removal) {
        output(&mut Lab::new(setup.clone()).program("add-devices"))?;
    }
    Ok(outcome)
}

fn run_in_process(case: &Case, setup: &Setup) -> Result<(Verdict, String)> {
    let mut log = tempfile::tempfile()?;
    let mut command = child::command(&[])?;
    command.process_group(0).stdin(Stdio::piped());
    command.stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut test = command.spawn().context("cannot start a test")?;
    let mut input = test.stdin.take().context("no pipe")?;
    child::brief(&mut input, setup, &Job::Case(case.name.clone()))?;
    let status = wait(test, Duration::from_secs(setup.time_limit.into()), &mut log)?;

    let mut bytes = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut bytes)?;
    let output = String::from_utf8_lossy(&bytes).into_owned();
    let verdict = match status {
        None => Verdict::Failed(format!("it did not end in {} s", setup.time_limit)),
        Some(status) if status.success() => Verdict::Passed,
        Some(status) if status.code() == Some(SKIPPED.into()) => {
            let (before, reason) = output.trim_end().rsplit_once('\n').unwrap_or_default();
            return Ok((Verdict::Skipped(reason.to_owned()), before.to_owned()));
        }
        Some(status) => Verdict::Failed(format!("it ended with {status}")),
    };
    Ok((verdict, output))
}

/// How a test ended, unless its time ran out. Then `log` gets the state of its threads. Whatever
/// it started ends with it.
fn wait(mut test: Child, limit: Duration, log: &mut impl Write) -> Result<Option<ExitStatus>> {
    let group = Pid::from_raw(test.id().try_into()?);
    let (tell, ended) = mpsc::channel();
    // Until the test is reaped, no other group can have its id.
    let unreaped = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT;
    thread::spawn(move || tell.send(waitid(Id::Pid(group), unreaped)));
    let has_ended = ended.recv_timeout(limit).is_ok();
    let threads = (!has_ended).then(|| crate::threads::of_group(group));
    let _ = killpg(group, Signal::SIGKILL);
    // One that is stuck in the kernel would never be reaped.
    let is_dead = has_ended || ended.recv_timeout(Duration::from_secs(5)).is_ok();
    let status = is_dead.then(|| test.wait()).transpose()?;
    log.write_all(threads.unwrap_or_default().as_bytes())?;
    Ok(status.filter(|_| has_ended))
}
