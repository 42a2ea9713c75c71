//! How a command ends.

use std::process::ExitCode;

use nix::sys::signal::Signal;

use crate::output::{is_closed_pipe, note};
use crate::{access, signals};

/// The end of a command that did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// All was done.
    Done,
    /// Done, but some targets did not answer.
    Partial,
    /// With the status of another program.
    Exit(u8),
    /// By Ctrl-C, with what was known by then.
    Interrupted,
}

impl Outcome {
    /// The outcome of a sweep in which `failed` of `total` targets failed, which it tells the user.
    pub fn of_sweep(failed: usize, total: usize, targets: &str) -> Outcome {
        if failed == 0 {
            return Outcome::Done;
        }
        note(format_args!("{failed} of {total} {targets} failed"));
        Outcome::Partial
    }

    /// `Done` only if both are.
    pub fn and(self, other: Outcome) -> Outcome {
        if self == Outcome::Done { other } else { self }
    }
}

/// A command line that parses but makes no sense.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

pub fn exit_code(result: anyhow::Result<Outcome>) -> ExitCode {
    ExitCode::from(match result {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::Partial) => 3,
        Ok(Outcome::Exit(status)) => status,
        Ok(Outcome::Interrupted) => signals::die_of(Signal::SIGINT),
        // The reader has all that it wants.
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            note(format_args!("{error:#}"));
            if access::is_key_refused(&error) {
                note(access::M_KEY_REMEDIES);
            }
            if error.is::<UsageError>() { 2 } else { 1 }
        }
    })
}
