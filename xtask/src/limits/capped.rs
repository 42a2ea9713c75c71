//! Running one test under a cap on memory and time.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The status of `timeout` when the time is up.
const TIMED_OUT: i32 = 124;

/// The peak memory of a test's largest process, and its time.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    mebibytes: u64,
    seconds: f64,
}

impl Cost {
    /// The larger of each figure.
    pub fn max(self, other: Cost) -> Cost {
        Cost {
            mebibytes: self.mebibytes.max(other.mebibytes),
            seconds: self.seconds.max(other.seconds),
        }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:5} MiB {:6.1} s", self.mebibytes, self.seconds)
    }
}

/// Runs the test `name` of a test program, in the folder of its package.
pub fn run(
    program: &Path,
    folder: &Path,
    name: &str,
    gibibytes: u64,
    seconds: u32,
) -> Result<Cost> {
    let figures = tempfile::NamedTempFile::new()?;
    let mut command = Command::new("time");
    command.args(["-f", "%M %e", "-o"]).arg(figures.path());
    // Unlike the address space, the data leaves out what is only reserved, such as malloc's arenas.
    command.args([
        "prlimit",
        "--core=0",
        &format!("--data={}", gibibytes << 30),
    ]);
    command.args(["timeout", "--kill-after=5", &seconds.to_string()]);
    command.arg(program).current_dir(folder);
    command.args([name, "--exact", "--include-ignored", "--color=never"]);
    // A test that lacks a tool must fail, not pass.
    command.envs([("MADRIGAL_NO_SKIP", "1"), ("RUST_LIB_BACKTRACE", "0")]);
    command.env_remove("MADRIGAL_SIM");
    command.env_remove("MADRIGAL_FABRIC");

    let output = command.output().context("is GNU time installed?")?;
    let (status, printed) = (output.status, [output.stdout, output.stderr].concat());
    let printed = String::from_utf8_lossy(&printed);
    ensure!(status.code() != Some(TIMED_OUT), "it took over {seconds} s");
    ensure!(status.success(), "it ended with {status}\n{printed}");
    ensure!(printed.contains("ok. 1 passed;"), "no test ran\n{printed}");
    let figures = std::fs::read_to_string(figures)?;
    let (kibibytes, seconds) = figures.trim().split_once(' ').context("no figures")?;
    Ok(Cost {
        mebibytes: kibibytes.parse::<u64>()? >> 10,
        seconds: seconds.parse()?,
    })
}
