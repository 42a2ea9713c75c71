//! `cargo xtask soak` and `cargo xtask crashes`, which run `madrigal-soak`.

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::workspace::{shell, target};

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
    let sh = shell()?;
    let soak = cmd!(sh, "cargo run --profile=profiling -p madrigal-soak --");
    Ok(soak.arg(role).args(arguments).run()?)
}

/// Succeeds if the soak catches `bug`. Only a copy of the source tree ever has it.
pub fn catch(bug: Bug) -> Result<()> {
    let (mask, profile, load, seeds) = match bug {
        Bug::FewBits => (0x7f_ffff, "dev", "300000", 3),
        Bug::NoWrapCount => (u32::MAX, "profiling", "20000000", 1),
    };
    let (sh, folder) = (shell()?, target().join("planted"));
    let tree = folder.join("tree");
    sh.remove_path(&tree)?;
    let files = cmd!(sh, "git ls-files -z -co --exclude-standard").read()?;
    for file in files.split_terminator('\0').filter(|it| sh.path_exists(it)) {
        sh.write_file(tree.join(file), sh.read_binary_file(file)?)?;
    }
    sh.change_dir(tree);
    let wrong = RIGHT.replace("==", &format!("& {mask:#x} =="));
    sh.write_file(MATCHING, sh.read_file(MATCHING)?.replacen(RIGHT, &wrong, 1))?;

    sh.set_var("CARGO_TARGET_DIR", &folder);
    for seed in (1..=seeds).map(|seed| seed.to_string()) {
        let soak = cmd!(sh, "cargo run -q -p madrigal-soak --profile {profile}");
        let soak = soak.args(["--", "soak"]);
        let soak = soak.args(["--processes=1", "--transactions", load, "--seed", &seed]);
        let output = soak.ignore_status().output()?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let caught = errors.lines().find(|line| line.starts_with("wrong answer"));
        let caught = caught.with_context(|| format!("the soak missed the bug: {errors}"))?;
        let has_failed = !output.status.success();
        ensure!(has_failed, "the soak passed despite: {caught}");
        println!("seed {seed}: {caught}");
    }
    println!("the soak caught the planted bug");
    Ok(())
}

#[test]
fn the_bug_can_still_be_planted() {
    let source = shell().unwrap().read_file(MATCHING).unwrap();
    assert_eq!(source.matches(RIGHT).count(), 1, "bring RIGHT up to date");
}
