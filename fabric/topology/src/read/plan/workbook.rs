//! Plans as `.xlsx` workbooks. Every visible sheet that has the headings is read.

use std::io::{self, Cursor, Read};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use madrigal_wire::printable;
use zip::ZipArchive;

use super::table::Table;
use super::{Columns, Failure, Plan, Row};
use crate::limits::{MAX_COLUMNS, MAX_FILE_BYTES, MAX_NAME_BYTES, MAX_SHEETS};
use crate::read::report::{Place, Report, excerpt};
use crate::read::{LoadError, Loaded, NO_HEADINGS};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(in crate::read) fn read(
    bytes: &[u8],
    named: Option<&Columns>,
    mut report: Report,
) -> Result<Loaded, LoadError> {
    let mut workbook = open(bytes).map_err(|cause| report.error(Place::default(), cause))?;
    let (mut plan, mut has_headings) = (Plan::default(), false);
    for sheet in workbook.sheets_metadata().to_vec() {
        let (mut table, name) = (Table::new(named), excerpt(sheet.name.as_bytes()));
        if sheet.visible != SheetVisible::Visible {
            report.warn(
                Place::default(),
                format!("left out the sheet {name}, which is hidden"),
            );
        } else if sheet.typ == SheetType::WorkSheet {
            plan.sheets.push(sheet.name);
            if let Err(failure) = read_sheet(&mut workbook, &mut plan, &mut table) {
                return plan.finish(Err(failure), report);
            } else if table.has_any_row() && !table.has_headings() {
                let cause = format!("left out the sheet {name}, which has no headings of cables");
                report.warn(Place::default(), cause);
            }
        }
        has_headings |= table.has_headings();
    }
    if !has_headings {
        return Err(report.error(Place::default(), format!("no sheet has {NO_HEADINGS}")));
    }
    plan.finish(Ok(()), report)
}

fn damaged(error: impl ToString) -> String {
    format!(
        "the workbook is damaged: {}",
        printable(error.to_string().as_bytes())
    )
}

fn open(bytes: &[u8]) -> Result<Workbook<'_>, String> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    if archive.index_for_name("xl/workbook.xml").is_none() {
        let is_other = ["content.xml", "xl/workbook.bin"].map(|it| archive.index_for_name(it));
        return Err(match is_other {
            [None, None] => "this is a zip archive; unpack it, and give one file".into(),
            _ => "this is an .ods or .xlsb workbook; save it as .xlsx or CSV".into(),
        });
    }
    let too_large = || {
        format!(
            "the workbook unpacks to more than the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        )
    };
    if archive.decompressed_size() > Some(MAX_FILE_BYTES.into()) {
        return Err(too_large());
    }
    // An archive may lie about its sizes, and the workbook's reader has no limit of its own.
    let mut room = MAX_FILE_BYTES;
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(damaged)?.take(room + 1);
        let size = io::copy(&mut part, &mut io::sink()).map_err(damaged)?;
        room = room.checked_sub(size).ok_or_else(too_large)?;
    }
    let workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    if workbook.sheets_metadata().len() > MAX_SHEETS {
        return Err(format!(
            "the workbook has more than the limit of {MAX_SHEETS} sheets"
        ));
    }
    Ok(workbook)
}

/// Reads the sheet that `plan` names last, cell by cell: a whole sheet would take memory for every
/// empty cell between its corners.
fn read_sheet(workbook: &mut Workbook, plan: &mut Plan, table: &mut Table) -> Result<(), Failure> {
    let sheet = plan.sheets.len() - 1;
    let unreadable = |error| (Row::default(), damaged(error));
    let mut reader = workbook
        .worksheet_cells_reader(&plan.sheets[sheet])
        .map_err(unreadable)?;
    let (mut row, mut cells) = (Row { sheet, line: 0 }, Vec::<Vec<u8>>::new());
    while !table.is_given_up() {
        let cell = reader.next_cell().map_err(unreadable)?;
        let line = cell
            .as_ref()
            .map(|it| it.get_position().0.saturating_add(1));
        if line != Some(row.line) {
            let read = table.read_row(plan, row, cells.iter().map(Vec::as_slice));
            read.map_err(|cause| (row, cause))?;
            cells.clear();
        }
        let Some((cell, line)) = cell.zip(line) else {
            break;
        };
        row.line = line;
        let column = cell.get_position().1 as usize;
        if column < MAX_COLUMNS && *cell.get_value() != DataRef::Empty {
            cells.resize(cells.len().max(column + 1), Vec::new());
            cells[column] = text(cell.get_value());
        }
    }
    Ok(())
}

fn text(value: &DataRef) -> Vec<u8> {
    // Any number of cells can share one long string. What is kept is still too long for a name.
    let start = |text: &str| text.as_bytes()[..text.len().min(2 * MAX_NAME_BYTES)].to_vec();
    match value {
        DataRef::SharedString(text) => start(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) => start(text),
        DataRef::Int(number) => number.to_string().into(),
        DataRef::Float(number) => number.to_string().into(),
        DataRef::DateTime(date) if (0.0..3e6).contains(&date.as_f64()) => {
            let (year, month, day, ..) = date.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02}").into()
        }
        DataRef::Error(error) => error.to_string().into(),
        _ => b"?".into(),
    }
}
