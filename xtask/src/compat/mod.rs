//! The listings of what users rely on, in `qa/compat/`, and the check that none of it is broken.

mod c;
mod commands;
mod dwarf;
mod listing;
mod output;
mod rust;
mod signature;

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::workspace::root;
use listing::Listing;

#[derive(clap::Args)]
pub struct Options {
    /// Record nothing, and fail on a break or on an addition that is not recorded.
    #[arg(long)]
    check: bool,
    /// With --check, fail only on a break.
    #[arg(long, requires = "check")]
    allow_additions: bool,
    /// The listings to look at [default: all]
    surfaces: Vec<Surface>,
}

#[derive(Clone, Copy, ValueEnum)]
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

impl Surface {
    fn file(self) -> &'static str {
        match self {
            Surface::Rust => "qa/compat/rust.txt",
            Surface::C => "qa/compat/c.txt",
            Surface::Commands => "qa/compat/commands.txt",
            Surface::Output => "qa/compat/output.txt",
        }
    }

    fn present(self, options: &Options) -> Result<Listing> {
        match self {
            Surface::Rust => rust::listing(),
            Surface::C => c::listing(),
            Surface::Commands => commands::listing(),
            Surface::Output => {
                let (listing, unsampled) = output::listing()?;
                ensure!(
                    unsampled.is_empty() || options.allow_additions,
                    "add {unsampled:?} to qa/compat/samples.sh"
                );
                Ok(listing)
            }
        }
    }

    fn recorded(self) -> Result<Listing> {
        match fs::read_to_string(root().join(self.file())) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Listing::default()),
            text => Ok(text?.lines().map(String::from).collect()),
        }
    }
}

pub fn run(options: &Options) -> Result<()> {
    let surfaces = match options.surfaces.as_slice() {
        [] => Surface::value_variants(),
        chosen => chosen,
    };
    let (mut breaks, mut unrecorded) = (0, 0);
    for surface in surfaces {
        let file = surface.file();
        let recorded = surface.recorded().with_context(|| file)?;
        let present = surface.present(options).with_context(|| file)?;
        ensure!(!options.check || !recorded.is_empty(), "{file} is missing");
        let broken = recorded.breaks(&present);
        let added: Vec<_> = recorded.additions(&present).collect();
        broken.iter().for_each(|line| println!("{file}: {line}"));
        if options.check && !options.allow_additions {
            added
                .iter()
                .for_each(|line| println!("{file}: new: {line}"));
            unrecorded += added.len();
        }
        let (kept, new) = (present.len() - added.len(), added.len());
        println!("{file}: {kept} kept, {new} new, {} broken", broken.len());
        if broken.is_empty() && !options.check {
            fs::write(root().join(file), present.to_string())?;
        }
        breaks += broken.len();
    }
    ensure!(
        breaks == 0,
        "this breaks programs that use a release: add to the interface, and change nothing in it"
    );
    ensure!(
        unrecorded == 0,
        "if these additions are meant to be kept for ever, record them with `cargo xtask compat`"
    );
    Ok(())
}
