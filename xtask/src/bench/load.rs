//! A program that repeats one operation: its rate, and its instructions for each.

use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::lab::Lab;
use super::process::finish;

/// Two runs under callgrind differ by so many operations. Their start and end cancel out.
const COUNTED: u32 = 64_000;

type MakeCommand = dyn Fn(&Lab) -> Result<Command>;

/// Its last argument is a count. It checks every operation, and prints `per_second=`.
#[derive(Clone)]
pub struct Load {
    command: Rc<MakeCommand>,
    count: u32,
}

impl Load {
    /// `command` lacks the count.
    pub fn new(count: u32, command: impl Fn(&Lab) -> Result<Command> + 'static) -> Load {
        let command = Rc::new(command);
        Load { command, count }
    }

    pub fn rate(&self, lab: &Lab) -> Result<f64> {
        finish((self.command)(lab)?.arg(lab.count(self.count)))?.figure("per_second")
    }

    /// Those of the program and its libraries, without the simulator's or the kernel's.
    pub fn instructions(&self, lab: &Lab) -> Result<f64> {
        let total = |count: u32| {
            let (load, profile) = ((self.command)(lab)?, tempfile::NamedTempFile::new()?);
            let mut callgrind = Command::new("valgrind");
            callgrind.arg("--tool=callgrind");
            callgrind.arg(format!("--callgrind-out-file={}", profile.path().display()));
            callgrind.arg(load.get_program()).args(load.get_args());
            for (name, value) in load.get_envs() {
                match value {
                    Some(value) => callgrind.env(name, value),
                    None => callgrind.env_remove(name),
                };
            }
            callgrind.current_dir(load.get_current_dir().unwrap_or(lab.scratch()));
            finish(callgrind.arg(count.to_string()))?;
            let profile = std::fs::read_to_string(profile)?;
            let total = profile.lines().find_map(|it| it.strip_prefix("totals: "));
            Ok::<f64, anyhow::Error>(total.context("callgrind gave no total")?.parse()?)
        };
        Ok((total(COUNTED + COUNTED / 5)? - total(COUNTED / 5)?) / f64::from(COUNTED))
    }
}
