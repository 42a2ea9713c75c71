//! `cargo xtask fuzz`: libFuzzer on each parser in turn, over a corpus that is kept.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use xshell::cmd;

use crate::workspace;

#[derive(clap::Args)]
pub struct Options {
    /// The targets to run, by default all.
    targets: Vec<String>,
    /// How long each target runs.
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

pub fn run(options: &Options) -> Result<()> {
    let (sh, fuzzer) = (workspace::shell()?, build()?);
    let listed = cmd!(sh, "{fuzzer}").read()?;
    let targets = Vec::from_iter(listed.lines());
    for name in &options.targets {
        let is_known = targets.contains(&name.as_str());
        ensure!(is_known, "{name} is none of {}", targets.join(", "));
    }
    println!("target      wall s  processor s  executions   edges  corpus");
    for target in targets {
        if options.targets.is_empty() || options.targets.iter().any(|name| name == target) {
            fuzz(&fuzzer, target, options.seconds)?;
        }
    }
    Ok(())
}

/// With debug assertions and overflow checks. A sanitizer would need a nightly compiler.
fn build() -> Result<PathBuf> {
    let (sh, folder) = (workspace::shell()?, workspace::target().join("fuzz"));
    let host = cmd!(sh, "rustc --print=host-tuple").read()?;
    sh.set_var("CARGO_TARGET_DIR", &folder);
    sh.set_var("CARGO_PROFILE_RELEASE_LTO", "off");
    let build = cmd!(sh, "cargo fuzz build --fuzz-dir qa/fuzz --target {host}");
    let build = build.args(["--sanitizer=none", "--features=libfuzzer"]);
    let build = build.arg("--codegen-units=16");
    (build.run()).context("is cargo-fuzz installed? `cargo install cargo-fuzz`")?;
    Ok(folder.join(host).join("release/fuzzer"))
}

fn fuzz(fuzzer: &Path, target: &str, seconds: u32) -> Result<()> {
    let sh = workspace::shell()?;
    let folder = sh.create_dir(workspace::target().join("fuzz").join(target))?;
    sh.change_dir(&folder);
    let (start, used) = (Instant::now(), processor_time()?);
    sh.set_var("MADRIGAL_FUZZ_TARGET", target);
    sh.set_var("MADRIGAL_FUZZ_FOLDER", &folder);
    let time = format!("-max_total_time={seconds}");
    let run = cmd!(sh, "{fuzzer} -timeout=20 -rss_limit_mb=1024 {time}");
    let run = run.args(["-dict=dictionary", "corpus"]);
    let output = run.ignore_status().output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    let Some([executions, edges, corpus]) = totals(&log).filter(|_| output.status.success()) else {
        let findings = log.lines().filter(|line| !line.starts_with(['#', '\t']));
        findings.for_each(|line| eprintln!("{line}"));
        bail!("{target} failed; its input is in {}", folder.display());
    };
    let (wall, processor) = (start.elapsed().as_secs(), processor_time()? - used);
    let processor = processor.as_secs();
    println!("{target:10} {wall:7} {processor:12} {executions:>11} {edges:>7} {corpus:>7}");
    Ok(())
}

/// From a line such as `#1234 DONE cov: 56 ft: 78 corp: 9/10b`.
fn totals(log: &str) -> Option<[&str; 3]> {
    let line = log.lines().rfind(|line| line.contains("\tDONE"))?;
    let after = |label| line.split_once(label)?.1.split(['\t', ' ', '/']).next();
    Some([after("#")?, after("cov: ")?, after("corp: ")?])
}

fn processor_time() -> Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let time = usage.user_time() + usage.system_time();
    Ok(Duration::from_micros(time.num_microseconds() as u64))
}
