//! Comma-separated values that a spreadsheet cannot take for formulas.

use std::fmt::Display;
use std::io;

use serde::Serialize;
use serde_json::Value;

use crate::context::Context;
use crate::outcome::UsageError;
use crate::output::Output;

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

/// Prints a row of cells, each as [`text`] does.
pub fn row(out: &mut Output, cells: &[&dyn Display]) -> io::Result<()> {
    for (index, cell) in cells.iter().enumerate() {
        text(
            out.put(if index == 0 { "" } else { "," }),
            &cell.to_string(),
        );
    }
    out.end_line()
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
            other => text(out, &other.to_string()),
        }
    }
    out.end_line()
}

/// Appends one cell, without a comma.
pub fn text(out: &mut Output, cell: &str) {
    if !cell.starts_with(starts_formula) && !cell.contains([',', ';', '"', ' ', '\t', '\r', '\n']) {
        out.put(cell);
    } else {
        out.put(quoted(cell));
    }
}

fn starts_formula(character: char) -> bool {
    matches!(character, '=' | '+' | '-' | '@' | '\t' | '\r')
}

/// Puts `'` before what would start a formula: at the start, and after a semicolon, where a
/// spreadsheet that is set to those begins a cell whatever the quotes say.
fn quoted(cell: &str) -> String {
    let guard = |piece: &str| {
        let start = piece.trim_start_matches([' ', '"']);
        let mark = if start.starts_with(starts_formula) {
            "'"
        } else {
            ""
        };
        format!("{mark}{}", piece.replace('"', "\"\""))
    };
    let guarded: String = cell.split_inclusive(';').map(guard).collect();
    format!("\"{guarded}\"")
}
