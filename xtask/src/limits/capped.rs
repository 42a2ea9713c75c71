//! Running one test under a cap on memory and time.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

/// The status of `timeout` when the time is up.
const TIMED_OUT: i32 = 124;

/// The peak memory of a test's largest process, and its time.
#[derive(Clone, Copy, Default, derive_more::Display)]
#[display("{mebibytes:5} MiB {seconds:6.1} s")]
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

/// A test that cargo has built.
pub struct Built {
    pub program: PathBuf,
    /// The folder of its package, in which it runs.
    pub folder: PathBuf,
    /// Its name, with its modules.
    pub path: String,
}

pub fn run(test: &Built, gibibytes: u64, seconds: u32) -> Result<Cost> {
    let (sh, figures) = (Shell::new()?, tempfile::NamedTempFile::new()?);
    sh.change_dir(&test.folder);
    let (file, limit) = (figures.path(), seconds.to_string());
    // Unlike the address space, the data leaves out what is only reserved, such as malloc's arenas.
    let data = format!("--data={}", gibibytes << 30);
    let output = cmd!(sh, "time -f '%M %e' -o {file} prlimit --core=0 {data}")
        .args(["timeout", "--kill-after=5", &limit])
        .arg(&test.program)
        .args([&test.path, "--exact", "--include-ignored", "--color=never"])
        // A test that lacks a tool must fail, not pass.
        .envs([("MADRIGAL_NO_SKIP", "1"), ("RUST_LIB_BACKTRACE", "0")])
        .env_remove("MADRIGAL_SIM")
        .env_remove("MADRIGAL_FABRIC")
        .ignore_status()
        .output()
        .context("is GNU time installed?")?;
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
