//! Columns of text for people to read.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;
use tabwriter::TabWriter;

use crate::csv::{self, Format};
use crate::output::Output;

/// Stands for a row's last cell while the others are lined up.
const LAST_CELL: &str = "\0";

/// Rows whose columns line up. A row may be short; its last cell then runs on as far as it needs.
pub struct Table {
    columns: usize,
    /// Every row has all columns here, since tabwriter would start afresh after a short one.
    aligned: TabWriter<Vec<u8>>,
    last_cells: Vec<String>,
    has_headings: bool,
}

impl Table {
    pub fn new(headings: &[&str]) -> Table {
        let mut table = Table::without_headings(headings.len());
        table.row(&Vec::from_iter(headings.iter().map(|text| text as _)));
        table.has_headings = true;
        table
    }

    pub fn without_headings(columns: usize) -> Table {
        Table {
            columns,
            aligned: TabWriter::new(Vec::new()).minwidth(0).ansi(true),
            last_cells: Vec::new(),
            has_headings: false,
        }
    }

    /// Adds a row. Text from the fabric must already be printable.
    pub fn row(&mut self, cells: &[&dyn Display]) {
        let Some((last, cells)) = cells.split_last() else {
            return;
        };
        let start: String = cells.iter().map(|cell| format!("{cell}\t")).collect();
        let missing = "\t".repeat(self.columns.saturating_sub(cells.len() + 1));
        // Writing to memory cannot fail.
        let _ = writeln!(self.aligned, "{start}{LAST_CELL}{missing}");
        self.last_cells.push(last.to_string());
    }

    /// The headings go only to a terminal, so that a script gets rows alone.
    pub fn print(self, out: &mut Output) -> io::Result<()> {
        let text = self.aligned.into_inner().map_err(io::Error::other)?;
        let text = String::from_utf8_lossy(&text);
        let rows = text.lines().zip(self.last_cells);
        for (line, last) in rows.skip(usize::from(self.has_headings && !out.is_terminal())) {
            let (start, _) = line.rsplit_once(LAST_CELL).unwrap_or_default();
            out.put(start).put(last).end_line()?;
        }
        Ok(())
    }
}

/// Prints `rows` as JSON lines, as CSV of these `fields` of theirs, or as the table that `add`
/// makes of them.
pub fn print_rows<R: Serialize>(
    mut rows: impl Iterator<Item = R>,
    format: Format,
    out: &mut Output,
    (headings, add): (&[&str], impl Fn(&mut Table, R)),
    fields: &[&str],
) -> io::Result<()> {
    match format {
        Format::Json => rows.try_for_each(|row| out.json_line(&row)),
        Format::Csv => {
            csv::headings(out, fields)?;
            rows.try_for_each(|row| csv::record(out, fields, &row))
        }
        Format::Text => {
            let mut table = Table::new(headings);
            rows.for_each(|row| add(&mut table, row));
            table.print(out)
        }
    }
}

/// A cell that may have no value.
pub struct OrDash<T>(pub Option<T>);

impl<T: Display> Display for OrDash<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.pad("-"),
        }
    }
}
