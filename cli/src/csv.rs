//! Comma-separated values that a spreadsheet cannot take for formulas.

use std::io;

use serde::Serialize;
use serde_json::Value;

use crate::context::Context;
use crate::outcome::UsageError;
use crate::output::Output;

const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// The option of the commands that print rows.
#[derive(clap::Args)]
pub struct CsvFlag {
    /// Print CSV, with a row of headings
    #[arg(long)]
    csv: bool,
}

/// How rows are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Csv,
}

impl CsvFlag {
    pub fn format(&self, context: &Context) -> Result<Format, UsageError> {
        match (self.csv, context.json()) {
            (false, false) => Ok(Format::Text),
            (false, true) => Ok(Format::Json),
            (true, false) => Ok(Format::Csv),
            (true, true) => Err(UsageError("give only one of --csv and --json".to_owned())),
        }
    }
}

pub fn headings(out: &mut Output, names: &[&str]) -> io::Result<()> {
    out.put(names.join(",")).end_line()
}

/// Prints the fields that `record` has in JSON under these names. `null` is an empty cell.
pub fn record(out: &mut Output, names: &[&str], record: &impl Serialize) -> io::Result<()> {
    let fields = serde_json::to_value(record)?;
    for (index, name) in names.iter().enumerate() {
        out.put(if index == 0 { "" } else { "," });
        match &fields[name] {
            Value::Null => {}
            Value::String(string) => text(out, string),
            Value::Number(number) => _ = out.put(number.to_string()),
            // A list of numbers begins with its bracket, so no minus sign is taken for a formula.
            other => text(out, &other.to_string()),
        }
    }
    out.end_line()
}

/// Appends one cell, without a comma. It is quoted if it has anything that a spreadsheet may
/// split at, such as the semicolon in a Mellanox switch's description.
pub fn text(out: &mut Output, cell: &str) {
    if !cell.starts_with(FORMULA_STARTS) && !cell.contains([',', ';', '"', ' ', '\t', '\r', '\n']) {
        out.put(cell);
        return;
    }
    out.put("\"");
    // A spreadsheet that is set to semicolons begins a cell at each, whatever the quotes say.
    for piece in cell.split_inclusive(';') {
        if (piece.trim_start_matches([' ', '"'])).starts_with(FORMULA_STARTS) {
            out.put("'");
        }
        out.put(piece.replace('"', "\"\""));
    }
    out.put("\"");
}
