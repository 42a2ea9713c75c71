//! The commands and their flags, as `-h` shows them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::listing::Listing;
use crate::workspace::{cargo, run, stdout_of, target};

/// Builds the command.
pub fn binary() -> Result<PathBuf> {
    run(cargo().args(["build", "--quiet", "--package", "madrigal-cli"]))?;
    Ok(target().join("debug/madrigal"))
}

pub fn listing() -> Result<Listing> {
    let mut listing = Listing::default();
    walk(&binary()?, "madrigal", &mut listing)?;
    Ok(listing)
}

/// Lists `command` and those under it, and gives the ones that work without a subcommand.
pub fn walk(binary: &Path, command: &str, listing: &mut Listing) -> Result<Vec<String>> {
    let words = command.split(' ').skip(1);
    let help = stdout_of(Command::new(binary).args(words).arg("-h"))?;
    let required = required(&help, command);
    let mut complete =
        Vec::from_iter((!required.contains(&"COMMAND".into())).then(|| command.into()));
    listing.add(command);
    required.iter().for_each(|it| listing.demand(command, it));

    let mut position = 0;
    for (heading, entry) in entries(&help) {
        let (form, text) = entry.split_once("  ").unwrap_or((&entry, ""));
        let names = match heading {
            "Commands:" if form != "help" => {
                complete.extend(walk(binary, &format!("{command} {form}"), listing)?);
                continue;
            }
            "Arguments:" => {
                position += 1;
                vec![format!("argument {position}")]
            }
            _ if form.starts_with('-') => flags(form),
            _ => continue,
        };
        for name in names {
            listing.add(format!("{command}: {name}"));
            for detail in details(form, text) {
                listing.add(format!("{command}: {name} {detail}"));
            }
        }
    }
    Ok(complete)
}

/// Each entry under each heading, with the lines that it was wrapped over joined.
fn entries(help: &str) -> Vec<(&str, String)> {
    /// That of a flag without a short form.
    const DEEPEST_INDENT: usize = 6;
    let (mut heading, mut entries) = ("", Vec::<(&str, String)>::new());
    for line in help.lines() {
        let text = line.trim_start();
        match (line.len() - text.len(), entries.last_mut()) {
            (0, _) => heading = line,
            (..=DEEPEST_INDENT, _) => entries.push((heading, format!("{text} "))),
            (_, Some((_, entry))) => *entry += &format!(" {text}"),
            (_, None) => {}
        }
    }
    entries
        .iter_mut()
        .for_each(|(_, entry)| entry.truncate(entry.trim_end().len()));
    entries
}

/// What the first usage line has outside brackets. The names of values are no promise.
fn required(help: &str, command: &str) -> Vec<String> {
    let usage = help.lines().find_map(|line| line.strip_prefix("Usage: "));
    let words = usage
        .unwrap_or_default()
        .split(' ')
        .skip(command.split(' ').count());
    let (mut required, mut position, mut after_flag) = (Vec::new(), 0, false);
    for word in words.filter(|word| *word != "--") {
        if word.starts_with("--") || word.starts_with("<--") {
            required.push(word.trim_matches(['<', '>']).to_owned());
        } else if word == "<COMMAND>" {
            required.push("COMMAND".into());
        } else if word.starts_with('<') && !after_flag {
            position += 1;
            required.push(format!("argument {position}"));
        }
        after_flag = word.contains("--");
    }
    required
}

fn flags(form: &str) -> Vec<String> {
    let value = if form.contains('<') { " VALUE" } else { "" };
    let words = form
        .split([' ', ',', '[', '.'])
        .filter(|it| it.starts_with('-'));
    words.map(|flag| format!("{flag}{value}")).collect()
}

fn details(form: &str, text: &str) -> Vec<String> {
    let note = |label| Some(text.split_once(label)?.1.split_once(']')?.0);
    // A default that is described in words may be described better.
    let default = note("[default: ").filter(|value| !value.contains(' '));
    let values = note("[possible values: ")
        .into_iter()
        .flat_map(|list| list.split(','));
    let mut details: Vec<_> = values
        .map(|value| format!("may be {}", value.trim()))
        .collect();
    details.extend(default.map(|value| format!("defaults to {value}")));
    details.extend(note("[env: ").map(|name| format!("is also {}", name.trim_end_matches('='))));
    details.extend(form.ends_with("...").then(|| "repeats".into()));
    details
}
