//! `cargo xtask limits`: the tests of docs/limits.md, each in a process of its own, under caps.

mod capped;
mod map;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::workspace::{self, read};
use capped::Cost;

const MANUAL: &str = "docs/limits.md";
const MAP: &str = "xtask/src/limits/tests.txt";

#[derive(clap::Args)]
pub struct Options {
    /// Only the limits whose row, or one of whose tests, contains one of these.
    filters: Vec<String>,
    /// The cap on each test's time.
    #[arg(long, default_value_t = 600)]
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
    let text = read(MAP)?;
    let mut limits = map::parse(&text, &read(MANUAL)?).context(MAP)?;
    let matches = |text: &str| filters.is_empty() || filters.iter().any(|it| text.contains(it));
    limits.retain(|it| matches(it.row) || it.tests.iter().any(|test| matches(test.name)));
    ensure!(!limits.is_empty(), "no limit matches {filters:?}");

    let built = build()?;
    let (mut tried, mut failed, mut most) = (HashSet::new(), Vec::new(), Cost::default());
    for limit in &limits {
        println!("{}", limit.row);
        for &test in &limit.tests {
            if !tried.insert(test.name) {
                println!("  {:18}  {}", "as above", test.name);
                continue;
            }
            match try_test(&built, test, *seconds) {
                Ok(cost) => {
                    println!("  {cost}  {}", test.name);
                    most = most.max(cost);
                }
                Err(error) => {
                    println!("  {:18}  {}: {error}", "FAILED", test.name);
                    failed.push(test.name);
                }
            }
        }
        for untried in &limit.untried {
            println!("  {:18}  {untried}", "short of the limit");
        }
    }
    println!("The most that a test took\n  {most}");
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    let short = limits.iter().filter(|it| !it.untried.is_empty()).count();
    let (tests, rows) = (tried.len(), limits.len());
    println!("{tests} tests passed; {short} of {rows} rows are not tried in full");
    Ok(())
}

fn build() -> Result<Vec<Built>> {
    let mut cargo = workspace::cargo();
    cargo.args(["test", "--workspace", "--tests", "--no-run"]);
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

fn try_test(built: &[Built], test: map::Test, seconds: u32) -> Result<Cost> {
    let is_named = |it: &&Built| it.path.rsplit("::").next() == Some(test.name);
    let found = Vec::from_iter(built.iter().filter(is_named));
    let [found] = found[..] else {
        bail!("{} tests have this name", found.len());
    };
    capped::run(
        &found.program,
        &found.folder,
        &found.path,
        test.gibibytes,
        seconds,
    )
}

/// CI does not run the task, so this is what notices a row or a test that has come or gone.
#[test]
fn the_map_has_the_rows_of_the_manual_and_names_only_tests_that_exist() {
    let text = read(MAP).unwrap();
    let limits = map::parse(&text, &read(MANUAL).unwrap()).unwrap();
    let mut grep = Command::new("grep");
    grep.args([
        "-rhoE",
        "--include=*.rs",
        "--exclude-dir=target",
        r"fn \w+\(\)",
    ]);
    let functions = workspace::stdout_of(grep.arg(workspace::root())).unwrap();
    for map::Test { name, .. } in limits.iter().flat_map(|limit| &limit.tests) {
        assert!(functions.contains(&format!("fn {name}()")), "{name}");
    }
}
