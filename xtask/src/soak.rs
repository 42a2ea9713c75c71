//! `cargo xtask soak`, `truth` and `crashes`, which run `madrigal-soak`.

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::workspace::{shell, target};

/// A bug for the soak to find.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Bug {
    /// Compare only the bits of a TID that find its transaction. A short run shows it.
    FewBits,
    /// Ignore how often the TIDs have wrapped. It takes a whole wrap to show.
    NoWrapCount,
    /// Take a port that has lost its link only once for one that never had any. The truth test shows it.
    FirstLoss,
}

impl Bug {
    /// A file, its right text, and the wrong one.
    fn edit(self) -> [&'static str; 3] {
        let (matching, right) = (
            "gsi/src/transactions/tids.rs",
            "(sent ^ got) & self.kept == 0",
        );
        match self {
            Bug::FewBits => [matching, right, "(sent ^ got) & self.kept & 0x7f_ffff == 0"],
            Bug::NoWrapCount => [
                matching,
                right,
                "(sent ^ got) & self.kept & 0xffff_ffff == 0",
            ],
            Bug::FirstLoss => [
                "fabric/health/src/check/lost.rs",
                "None => downs != 0.0",
                "None => downs > 1.0",
            ],
        }
    }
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

pub fn soak(arguments: &Arguments) -> Result<()> {
    if arguments.arguments.is_empty() {
        run("truth", arguments)?;
    }
    run("soak", arguments)
}

/// Succeeds if the soak catches `bug`. Only a copy of the source tree ever has it.
pub fn catch(bug: Bug) -> Result<()> {
    let (profile, role, seeds) = match bug {
        Bug::FewBits => ("dev", "soak --processes=1 --transactions=300000", 3),
        Bug::NoWrapCount => ("profiling", "soak --processes=1 --transactions=20000000", 1),
        Bug::FirstLoss => ("dev", "truth --fabrics=200", 1),
    };
    let (sh, folder) = (shell()?, target().join("planted"));
    let tree = folder.join("tree");
    sh.remove_path(&tree)?;
    let files = cmd!(sh, "git ls-files -z -co --exclude-standard").read()?;
    for file in files.split_terminator('\0').filter(|it| sh.path_exists(it)) {
        sh.write_file(tree.join(file), sh.read_binary_file(file)?)?;
    }
    sh.change_dir(tree);
    let [file, right, wrong] = bug.edit();
    sh.write_file(file, sh.read_file(file)?.replacen(right, wrong, 1))?;

    sh.set_var("CARGO_TARGET_DIR", &folder);
    for seed in (1..=seeds).map(|seed| seed.to_string()) {
        let soak = cmd!(sh, "cargo run -q -p madrigal-soak --profile {profile}");
        let soak = soak.arg("--").args(role.split(' ')).args(["--seed", &seed]);
        let output = soak.ignore_status().output()?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let caught = errors
            .lines()
            .find(|line| line.starts_with("wrong answer") || line.contains("wrong verdict"));
        let caught = caught.with_context(|| format!("the soak missed the bug: {errors}"))?;
        let has_failed = !output.status.success();
        ensure!(has_failed, "the soak passed despite: {caught}");
        println!("seed {seed}: {caught}");
    }
    println!("the soak caught the planted bug");
    Ok(())
}

#[test]
fn the_bugs_can_still_be_planted() {
    for bug in <Bug as clap::ValueEnum>::value_variants() {
        let [file, right, _] = bug.edit();
        assert_eq!(
            shell()
                .unwrap()
                .read_file(file)
                .unwrap()
                .matches(right)
                .count(),
            1,
            "bring {right:?} up to date"
        );
    }
}
