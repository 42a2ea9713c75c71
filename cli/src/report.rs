//! What `check` and `diff` share: their options, their rows, and how they end.

use std::io::{self, Write};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use madrigal::health::{Finding, Kind};
use serde::Serialize;

use crate::csv::Format;
use crate::outcome::Outcome;
use crate::output::Output;
use crate::table::{Table, print_rows};

/// The exit status when all was examined, and something was found.
const FOUND: u8 = 4;

/// The columns of CSV: those of a cable's ends among others.
pub fn columns<'a>(before: &[&'a str], after: &[&'a str]) -> Vec<&'a str> {
    let place = [
        "guid",
        "description",
        "port",
        "peer_guid",
        "peer_description",
        "peer_port",
    ];
    [before, &place, after].concat()
}

/// The last columns of a finding or a change.
const SIGNS: [&str; 3] = ["label", "peer_label", "cable_serial"];

/// For `value_parser`: one of these `kinds`, by its name.
pub fn one_of(kinds: Vec<Kind>) -> impl TypedValueParser<Value = Kind> {
    let names = PossibleValuesParser::new(kinds.into_iter().map(Kind::name));
    names.try_map(|name| Kind::named(&name).ok_or("no such kind"))
}

/// `count` and the `noun`, in its plural if need be.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// Prints the `whole` report as JSON, or else its `rows` as [`print_rows`] does.
pub fn print_report<'r, D: Serialize>(
    (whole, rows): (&impl Serialize, &'r [Finding<D>]),
    format: Format,
    out: &mut Output,
    table: (&[&str], impl Fn(&mut Table, &'r Finding<D>)),
    fields: &[&str],
) -> io::Result<()> {
    match format {
        Format::Json => out.json_line(whole)?,
        Format::Text if rows.is_empty() => {}
        _ => print_rows(rows.iter(), format, out, table, &[fields, &SIGNS].concat())?,
    }
    // The summary on standard error comes after.
    out.flush()
}

/// How a command ends that has `found` so many of what it looks for.
pub fn verdict(is_complete: bool, found: usize) -> Outcome {
    match (is_complete, found) {
        (false, _) => Outcome::Partial,
        (true, 0) => Outcome::Done,
        (true, _) => Outcome::Exit(FOUND),
    }
}
