//! The listings of what users rely on, in `qa/compat/`, and the check that each break of them has
//! an upgrade step.

mod c;
mod changelog;
mod dwarf;
mod listing;
mod output;
mod rust;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use xshell::cmd;

use crate::workspace::shell;
use changelog::Steps;
use listing::Listing;

#[derive(clap::Args)]
pub struct Options {
    /// Record nothing, and also fail on an addition that is not recorded.
    #[arg(long)]
    check: bool,
    /// With --check, fail only on a break.
    #[arg(long, requires = "check")]
    allow_additions: bool,
    /// The listings to look at [default: all]
    surfaces: Vec<Surface>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Surface {
    /// What the `madrigal` package re-exports.
    Rust,
    /// Symbols, prototypes, constants and struct layouts.
    C,
    /// Commands, flags and defaults.
    Commands,
    /// Exit statuses, JSON fields and metrics.
    Output,
}

pub fn run(options: &Options) -> Result<()> {
    let surfaces = match options.surfaces.as_slice() {
        [] => Surface::value_variants(),
        chosen => chosen,
    };
    let sh = shell()?;
    let changelog = sh.read_file("CHANGELOG.md")?;
    let (steps, mut failed) = (Steps::parse(&changelog), Vec::new());
    for surface in surfaces {
        let file = format!("qa/compat/{surface:?}.txt").to_lowercase();
        let recorded = sh.read_file(&file)?.lines().map(String::from).collect();
        let present = match surface {
            Surface::Rust => rust::listing(&recorded),
            Surface::C => c::listing(),
            Surface::Commands => commands(),
            Surface::Output => output::listing(),
        };
        let present = present.with_context(|| file.clone())?;
        let faults = faults(&recorded, &present, &steps, options);
        faults.iter().for_each(|fault| println!("{file}: {fault}"));
        println!("{file}: {} lines, {} faults", present.len(), faults.len());
        if !faults.is_empty() {
            failed.push(file);
        } else if !options.check {
            sh.write_file(file, present.to_string())?;
        }
    }
    ensure!(
        failed.is_empty(),
        "{failed:?}: undo each break, or give it an upgrade step in CHANGELOG.md; then record \
         what is new with `cargo xtask compat`"
    );
    Ok(())
}

/// The breaks that have no upgrade step, and the additions that should have been recorded.
fn faults(recorded: &Listing, present: &Listing, steps: &Steps, options: &Options) -> Vec<String> {
    let mut faults = recorded.breaks(present, |line| steps.allow(line));
    if options.check && !options.allow_additions {
        faults.extend(recorded.additions(present).map(|it| format!("new: {it}")));
    }
    faults
}

/// Only the command's own tests can reach its `clap::Command`, so one of them prints the listing.
fn commands() -> Result<Listing> {
    let (sh, test) = (shell()?, ["--nocapture", "every_command_is_listed"]);
    let printed = cmd!(sh, "cargo test -q --workspace --bin=madrigal -- {test...}").read()?;
    let lines = printed.lines().filter_map(|it| it.strip_prefix("listed: "));
    Ok(lines.map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a release may drop `Gsi::old_name` and `counters --all` under this changelog.
    fn passes(changelog: &str) -> bool {
        let kept = "pub fn madrigal::Gsi::client(&self)";
        let dropped = [
            "pub fn madrigal::Gsi::old_name(&self)",
            "madrigal counters: --all",
        ];
        let recorded = dropped
            .into_iter()
            .chain([kept])
            .map(String::from)
            .collect();
        let present = Listing::from_iter([kept.to_owned()]);
        let options = Options {
            check: true,
            allow_additions: false,
            surfaces: Vec::new(),
        };
        let changelog = format!("# Changelog\n\n{changelog}");
        faults(&recorded, &present, &Steps::parse(&changelog), &options).is_empty()
    }

    #[test]
    fn a_break_passes_only_with_its_own_unreleased_upgrade_step() {
        let heading = "## Unreleased\n\n### Upgrade steps\n\n";
        let both = "- `Gsi::old_name`,\n  `madrigal counters --all`: leave it out.\n";
        assert!(passes(&format!("{heading}{both}")));
        assert!(passes(&format!(
            "{heading}- `Gsi`: do.\n- `--all`: do.\n\n### Added\n"
        )));
        for without in [
            String::new(),
            format!("{heading}- `Gsi::old_name`: leave it out.\n"),
            format!("{heading}- `Gsi::old`, `--all`: leave it out.\n"),
            format!("{heading}- `inventory --all`, `Gsi::old_name`: leave it out.\n"),
            format!("{heading}- `Gsi::old_name`: use `--all`.\n"),
            format!("{heading}- `Gsi::old_name`, `--all`:\n"),
            format!("{heading}- `madrigal`: everything is new.\n"),
            format!("{heading}### Added\n\n{both}"),
            format!("{heading}## 0.1.0\n\n### Upgrade steps\n\n{both}"),
        ] {
            assert!(!passes(&without), "{without}");
        }
    }
}
