//! `cargo xtask soak` and `cargo xtask crashes`, which run `madrigal-soak`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace;

/// A bug for the soak to find: a file, a line of it, and what replaces that.
const BUG: [&str; 3] = [
    "gsi/src/transactions/transaction.rs",
    "got.tid() as u32 == self.tid",
    // The client id and 15 bits of the sequence: all that finds the transaction's slot.
    "(got.tid() as u32 ^ self.tid) << 9 == 0",
];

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

/// Succeeds if a short soak catches [`BUG`]. Only a copy of the source tree ever has it.
pub fn catch_planted_bug() -> Result<()> {
    let folder = workspace::target().join("planted");
    let tree = folder.join("tree");
    copy_source(&tree)?;
    let [file, right, wrong] = BUG;
    let source = fs::read_to_string(tree.join(file))?;
    fs::write(tree.join(file), source.replacen(right, wrong, 1))?;

    let mut cargo = workspace::cargo();
    cargo.current_dir(&tree).env("CARGO_TARGET_DIR", &folder);
    workspace::run(cargo.args(["build", "--package=madrigal-soak"]))?;
    for seed in 1..=3 {
        let output = Command::new(folder.join("debug/madrigal-soak"))
            .args(["soak", "--transactions=300000", "--processes=2"])
            .arg(format!("--seed={seed}"))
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
    println!("the soak caught the planted bug each time");
    Ok(())
}

fn copy_source(tree: &Path) -> Result<()> {
    let mut git = Command::new("git");
    git.args([
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]);
    let listing = git.current_dir(workspace::root()).output()?;
    ensure!(listing.status.success(), "git cannot list the source files");
    if tree.exists() {
        fs::remove_dir_all(tree)?;
    }
    for file in String::from_utf8(listing.stdout)?.split_terminator('\0') {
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
    let [file, right, _] = BUG;
    let source = fs::read_to_string(workspace::root().join(file)).unwrap();
    assert_eq!(source.matches(right).count(), 1, "bring BUG up to date");
}
