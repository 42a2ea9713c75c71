//! `cargo xtask limits`: the tests of docs/limits.md, each in a process of its own, under caps.

mod capped;
mod map;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::workspace::shell;
use capped::{Built, Cost};

const MANUAL: [&str; 2] = ["docs/limits.md", "docs/internal-limits.md"];
const MAP: &str = "xtask/src/limits/tests.txt";

#[derive(clap::Args)]
pub struct Options {
    /// Only the limits whose row, or one of whose tests, contains one of these.
    filters: Vec<String>,
    /// The cap on each test's time.
    #[arg(long, default_value_t = 600)]
    seconds: u32,
}

pub fn run(Options { filters, seconds }: &Options) -> Result<()> {
    let sh = shell()?;
    let text = sh.read_file(MAP)?;
    let pages = [sh.read_file(MANUAL[0])?, sh.read_file(MANUAL[1])?];
    let mut limits = map::parse(&text, &pages).context(MAP)?;
    let matches = |text: &str| filters.is_empty() || filters.iter().any(|it| text.contains(it));
    limits.retain(|it| matches(it.row) || it.tests.iter().any(|test| matches(test.name)));
    ensure!(!limits.is_empty(), "no limit matches {filters:?}");

    let built = build(&sh)?;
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

fn build(sh: &Shell) -> Result<Vec<Built>> {
    let format = "--message-format=json-render-diagnostics";
    let messages = cmd!(sh, "cargo test --workspace --tests --no-run {format}").read()?;
    let mut built = Vec::new();
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        let [program, manifest] = ["executable", "manifest_path"].map(|it| message[it].as_str());
        let folder = manifest.and_then(|it| Path::new(it).parent());
        if let Some((program, folder)) = program.zip(folder)
            && message["profile"]["test"] == true
        {
            let listed = cmd!(sh, "{program} --list").read()?;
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
    capped::run(found, test.gibibytes, seconds)
}

/// CI does not run the task, so this is what notices a row or a test that has come or gone.
#[test]
fn the_map_has_the_rows_of_the_manual_and_names_only_tests_that_exist() {
    let sh = shell().unwrap();
    let text = sh.read_file(MAP).unwrap();
    let limits = map::parse(&text, &MANUAL.map(|page| sh.read_file(page).unwrap())).unwrap();
    let grep = cmd!(sh, "grep -rhoE --include=*.rs --exclude-dir=target");
    let functions = grep.args([r"fn \w+\(\)", "."]).read().unwrap();
    for map::Test { name, .. } in limits.iter().flat_map(|limit| &limit.tests) {
        assert!(functions.contains(&format!("fn {name}()")), "{name}");
    }
}
