//! The processes that the suite starts from its own program.
//!
//! A child reads its job from the first line of its input, so that it may as well be on
//! another machine, behind any command that passes standard input and output on.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::unistd::alarm;
use serde::{Deserialize, Serialize};

use crate::catalogue::{self, Skip};
use crate::setup::Setup;
use crate::{End, Lab, Process, hear, say};

/// The exit status of a test that was skipped. Its last line is the reason.
pub const SKIPPED: u8 = 77;

/// How long a child outlives its test's time limit, if nobody is left to end it.
const GRACE_SECONDS: u32 = 10;

#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    Case(String),
    Role(String, Vec<String>),
    Program(String, Vec<String>),
    /// Prints the port that `DEVICE[/PORT]` names.
    Describe(String),
}

/// The command that starts a child: `launcher`, or if that is empty this program.
pub fn command(launcher: &[String]) -> Result<Command> {
    let mut command = match launcher {
        [] => Command::new(std::env::current_exe()?),
        [program, ..] => Command::new(program),
    };
    command.args(launcher.iter().skip(1)).arg("--child");
    Ok(command)
}

/// Tells a child its job.
pub fn brief(input: &mut impl Write, setup: &Setup, job: &Job) -> Result<()> {
    let line = serde_json::to_string(&(setup, job))? + "\n";
    Ok(input.write_all(line.as_bytes())?)
}

pub fn start(setup: &Setup, launcher: &[String], job: Job) -> Result<Process> {
    let (Job::Case(name) | Job::Role(name, _) | Job::Program(name, _) | Job::Describe(name)) = &job;
    let mut process = Process::start(name, &mut command(launcher)?)?;
    brief(process.input()?, setup, &job)?;
    Ok(process)
}

pub fn main() -> Result<ExitCode> {
    let (setup, job): (Setup, Job) = serde_json::from_str(&hear()?)
        .context("cannot read the job: both machines need the same build of the suite")?;
    alarm::set(setup.time_limit + GRACE_SECONDS);
    let lab = Lab::new(setup);
    let outcome = match job {
        Job::Case(name) => {
            // A test leads a process group, which an interrupt at the terminal does not reach.
            set_pdeathsig(Signal::SIGKILL)?;
            let case = catalogue::all_cases().find(|case| case.name == name);
            case.context("no such test")?.run(&lab)
        }
        Job::Role(name, arguments) => (catalogue::role(&name)?.run)(&lab, &arguments)
            .with_context(|| format!("the role {name} failed")),
        Job::Program(name, arguments) => Err(lab.program(&name).args(arguments).exec())
            .with_context(|| format!("cannot start {name}")),
        Job::Describe(choice) => {
            say(serde_json::to_string(&End::find(Some(&choice))?)?);
            Ok(())
        }
    };
    match outcome.map_err(anyhow::Error::downcast) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(Ok(Skip(reason))) => {
            eprintln!("\n{}", reason.replace('\n', " "));
            Ok(ExitCode::from(SKIPPED))
        }
        Err(Err(error)) => Err(error),
    }
}
