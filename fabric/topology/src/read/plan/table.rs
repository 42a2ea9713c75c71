//! The rows of one table of a plan: titles, then headings, then cables.

use std::borrow::Cow;

use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth};
use smallvec::SmallVec;

use super::headings::{Columns, Field, Layout};
use super::{Plan, Row, Written};
use crate::limits::{MAX_COLUMNS, MAX_TITLE_ROWS};
use crate::read::dumps::width;
use crate::read::plain::with_plain_spaces;
use crate::read::rate::{Rate, parse_rate};
use crate::read::report::excerpt;
use crate::read::scan::{Scanner, hex};

/// What a column such as `LinkType` or `State` says of a row that is no cable of the fabric.
const OTHER_PURPOSES: [&str; 5] = ["Ethernet", "Power", "Console", "Disabled", "Disconnected"];

const NO_CABLE: &str = "of titles, totals or comments";

pub(super) struct Table<'a> {
    named: Option<&'a Columns>,
    layout: Option<Layout>,
    titles: usize,
}

impl<'a> Table<'a> {
    pub fn new(named: Option<&'a Columns>) -> Self {
        Table {
            named,
            layout: None,
            titles: 0,
        }
    }

    pub fn has_headings(&self) -> bool {
        self.layout.is_some()
    }

    /// Whether so many rows have passed without headings that this is no table of cables.
    pub fn is_given_up(&self) -> bool {
        self.layout.is_none() && self.titles > MAX_TITLE_ROWS
    }

    pub fn has_any_row(&self) -> bool {
        self.titles > 0
    }

    pub fn read_row<'c>(
        &mut self,
        plan: &mut Plan,
        row: Row,
        cells: impl Iterator<Item = &'c [u8]>,
    ) -> Result<(), String> {
        let cells = SmallVec::<[_; 16]>::from_iter(cells.take(MAX_COLUMNS).map(cleaned));
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        let headings = || Layout::of(&Vec::from_iter(cells.iter().map(|it| &**it)), self.named);
        let Some(layout) = &self.layout else {
            if filled > 0 {
                self.layout = headings()?;
                self.titles += 1;
            }
            return Ok(());
        };
        // Where two plans are joined, the second brings its own headings. Those are no ports.
        let has_digit = |field| {
            let cell = layout.column(field, 0).and_then(|it| cells.get(it));
            cell.is_some_and(|cell| cell.iter().any(u8::is_ascii_digit))
        };
        let may_be_headings = filled > 3 && !has_digit(Field::Port) && !has_digit(Field::Adapter);
        if may_be_headings && let Some(layout) = headings()? {
            self.layout = Some(layout);
        } else if filled == 1 || (filled > 0 && is_comment(&cells[0])) {
            plan.leave_out(row, NO_CABLE);
        } else if filled > 0 {
            read_cable(plan, row, layout, &cells)?;
        }
        Ok(())
    }
}

/// A number such as `#12` is none.
fn is_comment(first_cell: &[u8]) -> bool {
    matches!(first_cell, [b'#', rest @ ..] if !rest.first().is_some_and(u8::is_ascii_digit))
}

/// A cell without the spaces and quotes around it, or the mark that keeps it from being a formula.
fn cleaned(cell: &[u8]) -> Cow<'_, [u8]> {
    fn bare(cell: &[u8]) -> &[u8] {
        match cell.trim_ascii() {
            [b'"', inner @ .., b'"'] | [b'=', b'"', inner @ .., b'"'] | [b'\'', inner @ ..] => {
                inner.trim_ascii()
            }
            cell => cell,
        }
    }
    match with_plain_spaces(cell) {
        Cow::Borrowed(cell) => bare(cell).into(),
        Cow::Owned(cell) => bare(&cell).to_vec().into(),
    }
}

fn read_cable(
    plan: &mut Plan,
    row: Row,
    layout: &Layout,
    cells: &[Cow<[u8]>],
) -> Result<(), String> {
    let cell = |column: Option<usize>| column.and_then(|it| cells.get(it)).map_or(&[][..], |it| it);
    let is_other = |column: &usize| {
        let purpose = cell(Some(*column));
        (OTHER_PURPOSES.iter()).any(|other| purpose.eq_ignore_ascii_case(other.as_bytes()))
    };
    if layout.purposes.iter().any(is_other) {
        plan.leave_out(row, "of other networks or unused ports");
        return Ok(());
    }
    let of = |field, end| cell(layout.column(field, end));
    let ports = [0, 1].map(
        |end| match (of(Field::Adapter, end), of(Field::Port, end)) {
            ([], only) | (only, []) => Cow::Borrowed(only),
            (adapter, port) => [adapter, b"/", port].concat().into(),
        },
    );
    let lacks_device = |end| of(Field::Device, end).is_empty();
    if ports.iter().all(|port| port.is_empty()) && (lacks_device(0) || lacks_device(1)) {
        plan.leave_out(row, NO_CABLE);
        return Ok(());
    }
    let written = |end: usize| {
        let written = Written {
            device: of(Field::Device, end),
            port: &ports[end],
            guid: guid(of(Field::Guid, end))?,
            lid: Lid(Scanner(of(Field::Lid, end))
                .number()
                .and_then(|it| it.try_into().ok())
                .unwrap_or(0)),
            rack: of(Field::Rack, end),
            unit: of(Field::Unit, end),
            location: of(Field::Location, end),
            role: None,
        };
        let which = ["first", "second"][end];
        match (written.device, written.guid, written.port) {
            ([], None, []) => Err(format!("the cable's {which} end is missing")),
            ([], None, _) => Err(format!("the cable's {which} end has no device")),
            (device, _, []) => Err(format!(
                "the cable's {which} end, {}, has no port",
                excerpt(device)
            )),
            _ => Ok(written),
        }
    };
    plan.add(
        row,
        [written(0)?, written(1)?],
        rate(cell(layout.width), cell(layout.speed)),
    )
}

fn guid(cell: &[u8]) -> Result<Option<Guid>, String> {
    if cell.is_empty() || cell.eq_ignore_ascii_case(b"N/A") {
        return Ok(None);
    }
    let digits = Vec::from_iter(cell.iter().copied().filter(|&byte| byte != b':'));
    let guid = hex(&digits).ok_or_else(|| format!("{} is not a GUID", excerpt(cell)))?;
    Ok(Some(Guid(guid)).filter(|_| guid != 0))
}

/// A speed such as `200G` fits several rates, so it states none.
fn rate(lanes: &[u8], speed: &[u8]) -> Option<Rate> {
    if lanes.is_empty() && speed.is_empty() {
        return None;
    }
    let named = str::from_utf8(speed).ok().and_then(|it| it.parse().ok());
    let rate = match named {
        Some(speed) => (width(lanes), speed),
        None => parse_rate(speed).unwrap_or((width(lanes), LinkSpeed::Unknown)),
    };
    (rate != (LinkWidth::Unknown(0), LinkSpeed::Unknown)).then_some(rate)
}
