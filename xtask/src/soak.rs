//! `cargo xtask soak` and `cargo xtask crashes`, which run `madrigal-soak`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace;

/// Where responses are matched with requests, and the test of their TIDs there.
const MATCHING: &str = "gsi/src/transactions/tids.rs";
const RIGHT: &str = "(sent ^ got) & self.kept == 0";

/// A bug for the soak to find.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Bug {
    /// Compare only the bits of a TID that find its transaction. A short run shows it.
    FewBits,
    /// Ignore how often the TIDs have wrapped. It takes a whole wrap to show.
    NoWrapCount,
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// What `madrigal-soak` takes; see `--help`.
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

/// Runs `madrigal-soak ROLE`, optimised.
pub fn run(role: &str, Arguments { arguments }: &Arguments) -> Result<()> {
    let mut cargo = workspace::cargo();
    cargo.args(["run", "--profile=profiling", "--package=madrigal-soak"]);
    workspace::run(cargo.args(["--", role]).args(arguments))
}

/// Succeeds if the soak catches `bug`. Only a copy of the source tree ever has it.
pub fn catch(bug: Bug) -> Result<()> {
    let (mask, [profile, output], load, seeds) = match bug {
        Bug::FewBits => (0x7f_ffff, ["dev", "debug"], 300_000, 3),
        Bug::NoWrapCount => (u32::MAX, ["profiling"; 2], 20_000_000, 1),
    };
    let folder = workspace::target().join("planted");
    let (tree, program) = (
        folder.join("tree"),
        folder.join(output).join("madrigal-soak"),
    );
    copy_source(&tree)?;
    let source = fs::read_to_string(tree.join(MATCHING))?;
    let wrong = RIGHT.replace("==", &format!("& {mask:#x} =="));
    fs::write(tree.join(MATCHING), source.replacen(RIGHT, &wrong, 1))?;

    let mut cargo = workspace::cargo();
    cargo.current_dir(&tree).env("CARGO_TARGET_DIR", &folder);
    workspace::run(cargo.args(["build", "--package=madrigal-soak", "--profile", profile]))?;
    for seed in 1..=seeds {
        let output = Command::new(&program)
            .args(["soak", "--processes=1"])
            .args([format!("--transactions={load}"), format!("--seed={seed}")])
            .output()?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let caught = errors.lines().find(|line| line.starts_with("wrong answer"));
        let caught = caught.with_context(|| format!("the soak missed the bug: {errors}"))?;
        ensure!(
            !output.status.success(),
            "the soak passed despite: {caught}"
        );
        println!("seed {seed}: {caught}");
    }
    println!("the soak caught the planted bug");
    Ok(())
}

fn copy_source(tree: &Path) -> Result<()> {
    let mut git = Command::new("git");
    git.args(["ls-files", "-z", "-co", "--exclude-standard"]);
    let listing = workspace::stdout_of(git.current_dir(workspace::root()))?;
    if tree.exists() {
        fs::remove_dir_all(tree)?;
    }
    for file in listing.split_terminator('\0') {
        let (original, copy) = (workspace::root().join(file), tree.join(file));
        if original.is_file() {
            fs::create_dir_all(copy.parent().unwrap_or(tree))?;
            fs::copy(original, copy)?;
        }
    }
    Ok(())
}

#[test]
fn the_bug_can_still_be_planted() {
    let source = fs::read_to_string(workspace::root().join(MATCHING)).unwrap();
    assert_eq!(source.matches(RIGHT).count(), 1, "bring RIGHT up to date");
}
