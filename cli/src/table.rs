//! Columns of text for people to read.

use std::fmt::{Display, Write};
use std::io;

use serde::Serialize;

use crate::color::visible_length;
use crate::csv::{self, Format};
use crate::output::Output;

/// Rows whose columns line up. A row may be short; its last cell then runs on as far as it needs.
pub struct Table {
    text: String,
    /// Where each cell ends in `text`, and whether it ends its row.
    cells: Vec<(usize, bool)>,
    widths: Vec<usize>,
    headings: usize,
}

impl Table {
    pub fn new(headings: &[&str]) -> Table {
        let mut table = Table {
            text: String::new(),
            cells: Vec::new(),
            widths: Vec::new(),
            headings: headings.len(),
        };
        table.row(
            &headings
                .iter()
                .map(|heading| heading as &dyn Display)
                .collect::<Vec<_>>(),
        );
        table
    }

    /// Adds a row. Text from the fabric must already be printable.
    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.widths.resize(self.widths.len().max(cells.len()), 0);
        for (column, cell) in cells.iter().enumerate() {
            let (start, is_last) = (self.text.len(), column + 1 == cells.len());
            // Writing to a string cannot fail.
            let _ = write!(self.text, "{cell}");
            if !is_last {
                self.widths[column] = self.widths[column].max(visible_length(&self.text[start..]));
            }
            self.cells.push((self.text.len(), is_last));
        }
    }

    /// The headings go only to a terminal, so that a script gets rows alone.
    pub fn print(&self, out: &mut Output) -> io::Result<()> {
        let skipped = if out.is_terminal() { 0 } else { self.headings };
        let (headings, cells) = self.cells.split_at(skipped);
        let (mut start, mut column) = (headings.last().map_or(0, |cell| cell.0), 0);
        for &(end, is_last) in cells {
            let cell = &self.text[start..end];
            out.put(cell);
            if is_last {
                out.end_line()?;
            } else {
                for _ in visible_length(cell)..self.widths[column] + 2 {
                    out.put(" ");
                }
            }
            (start, column) = (end, if is_last { 0 } else { column + 1 });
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
