//! Plans as text with commas, semicolons or tabs.

use super::table::Table;
use super::{Columns, Failure, Plan, Row};
use crate::read::report::Report;
use crate::read::rows::Rows;
use crate::read::{LoadError, Loaded};

/// The separator with which `opening` has a row of headings, clear or not.
pub(in crate::read) fn delimiter(opening: &[u8], named: Option<&Columns>) -> Option<u8> {
    b",;\t|".iter().copied().find(|&delimiter| {
        let (mut rows, mut table) = (Rows::new(opening, delimiter), Table::new(named));
        while let Ok(Some((_, cells))) = rows.next()
            && !table.is_given_up()
        {
            let read = table.read_row(&mut Plan::default(), Row::default(), cells.iter());
            if read.is_err() || table.has_headings() {
                return true;
            }
        }
        false
    })
}

pub(in crate::read) fn read(
    text: &[u8],
    delimiter: u8,
    named: Option<&Columns>,
    report: Report,
) -> Result<Loaded, LoadError> {
    let mut plan = Plan::default();
    let outcome = read_rows(&mut plan, text, delimiter, Table::new(named));
    plan.finish(outcome, report)
}

fn read_rows(plan: &mut Plan, text: &[u8], delimiter: u8, mut table: Table) -> Result<(), Failure> {
    let mut rows = Rows::new(text, delimiter);
    let in_row = |(line, cause)| (Row::of_text(line), cause);
    // A cell may have several lines, but a quote that is never closed takes in whole rows.
    let is_row = |line: &[u8]| memchr::memchr_iter(delimiter, line).count() >= 3;
    let has_rows = |cell: &[u8]| cell.split(|it| b"\r\n".contains(it)).skip(1).any(is_row);
    while let Some((line, cells)) = rows.next().map_err(in_row)? {
        if memchr::memchr2(b'\r', b'\n', cells.as_slice()).is_some() && cells.iter().any(has_rows) {
            return Err(in_row((line, "a quote is not closed".into())));
        }
        let read = table.read_row(plan, Row::of_text(line), cells.iter());
        read.map_err(|cause| in_row((line, cause)))?;
    }
    Ok(())
}
