//! `cargo xtask limits`: the tests of docs/limits.md, each in a process of its own, under caps.

mod map;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use serde_json::Value;

use crate::workspace;

const MAP: &str = "xtask/src/limits/tests.txt";

/// The packages that have such tests.
const PACKAGES: [&str; 12] = [
    "madrigal",
    "madrigal-cli",
    "madrigal-device",
    "madrigal-ffi-abi",
    "madrigal-gsi",
    "madrigal-provider",
    "madrigal-sim",
    "madrigal-snapshot",
    "madrigal-soak",
    "madrigal-sweep",
    "madrigal-topology",
    "madrigal-umad",
];

/// The status of `timeout` when the time is up.
const TIMED_OUT: i32 = 124;

#[derive(clap::Args)]
pub struct Options {
    /// Only the limits whose row, or one of whose tests, contains one of these.
    filters: Vec<String>,
    /// The cap on each test's time.
    #[arg(long, default_value_t = 600)]
    seconds: u32,
}

/// One test. Only a process with no other children can tell its peak memory.
#[derive(clap::Args)]
pub struct Capped {
    program: PathBuf,
    test: String,
    gibibytes: u64,
    seconds: u32,
}

/// A test that cargo has built.
struct Built {
    program: PathBuf,
    /// The folder of its package.
    folder: PathBuf,
    /// Its name, with its modules.
    path: String,
}

pub fn run(Options { filters, seconds }: &Options) -> Result<()> {
    let read = |path| fs::read_to_string(workspace::root().join(path));
    let text = read(MAP)?;
    let mut limits = map::parse(&text, &read("docs/limits.md")?).context(MAP)?;
    let matches = |text: &str| filters.is_empty() || filters.iter().any(|it| text.contains(it));
    limits.retain(|it| matches(it.row) || it.tests.iter().any(|test| matches(test.name)));
    ensure!(!limits.is_empty(), "no limit matches {filters:?}");

    let built = build()?;
    let (mut tried, mut failed) = (HashSet::new(), Vec::new());
    for limit in &limits {
        println!("{}", limit.row);
        for &test in &limit.tests {
            if !tried.insert(test.name) {
                println!("  {:18}  {}", "as above", test.name);
            } else if let Err(error) = try_test(&built, test, *seconds) {
                println!("  {:18}  {}: {error}", "FAILED", test.name);
                failed.push(test.name);
            }
        }
        for untried in &limit.untried {
            println!("  {:18}  {untried}", "short of the limit");
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    let short = limits.iter().filter(|it| !it.untried.is_empty()).count();
    let (tests, rows) = (tried.len(), limits.len());
    println!("{tests} tests passed; {short} of {rows} rows are not tried in full");
    Ok(())
}

fn build() -> Result<Vec<Built>> {
    let mut cargo = workspace::cargo();
    cargo.args(["test", "--tests", "--no-run"]);
    cargo.args(PACKAGES.map(|package| format!("--package={package}")));
    let messages = workspace::stdout_of(cargo.arg("--message-format=json-render-diagnostics"))?;
    let mut built = Vec::new();
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        let [program, manifest] = ["executable", "manifest_path"].map(|it| message[it].as_str());
        let folder = manifest.and_then(|it| Path::new(it).parent());
        if let Some((program, folder)) = program.zip(folder)
            && message["profile"]["test"] == true
        {
            let listed = workspace::stdout_of(Command::new(program).arg("--list"))?;
            let paths = listed.lines().filter_map(|it| it.strip_suffix(": test"));
            built.extend(paths.map(|path| Built {
                program: program.into(),
                folder: folder.into(),
                path: path.into(),
            }));
        }
    }
    Ok(built)
}

fn try_test(built: &[Built], test: map::Test, seconds: u32) -> Result<()> {
    let is_named = |it: &&Built| it.path.rsplit("::").next() == Some(test.name);
    let found = Vec::from_iter(built.iter().filter(is_named));
    let [found] = found[..] else {
        bail!("{} tests have this name", found.len());
    };
    let mut command = Command::new(env::current_exe()?);
    command.arg("capped").arg(&found.program).arg(&found.path);
    command.args([test.gibibytes.to_string(), seconds.to_string()]);
    command.env("RUST_LIB_BACKTRACE", "0");
    let output = command.current_dir(&found.folder).output()?;
    let [figures, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(output.status.success(), "{errors}");
    println!("  {}  {}", figures.trim_end(), test.name);
    Ok(())
}

impl Capped {
    /// Runs the test, and prints the peak memory of its largest process, and its time.
    pub fn run(&self) -> Result<()> {
        // Unlike the address space, this leaves out what is only reserved, such as malloc's arenas.
        let bytes = self.gibibytes << 30;
        setrlimit(Resource::RLIMIT_DATA, bytes, bytes)?;
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        let mut command = Command::new("timeout");
        command.args(["--kill-after=5", &self.seconds.to_string()]);
        command.arg(&self.program).arg(&self.test);
        command.args(["--exact", "--include-ignored", "--color=never"]);
        // A test that lacks a tool must fail, not pass.
        command.env("MADRIGAL_NO_SKIP", "1");
        command
            .env_remove("MADRIGAL_SIM")
            .env_remove("MADRIGAL_FABRIC");

        let start = Instant::now();
        let output = command.output().context("cannot start timeout")?;
        let (seconds, status) = (start.elapsed().as_secs_f64(), output.status);
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(
            status.code() != Some(TIMED_OUT),
            "it took over {} s",
            self.seconds
        );
        ensure!(status.success(), "it ended with {status}\n{printed}");
        ensure!(
            printed.contains("ok. 1 passed;"),
            "it did not run\n{printed}"
        );
        let mebibytes = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() >> 10;
        println!("{mebibytes:5} MiB {seconds:6.1} s");
        Ok(())
    }
}
