//! Cabling plans: a row for each cable, with the names of its two devices and of their ports.
//!
//! `delimited` and `workbook` give rows to `table`, which finds their columns by `headings`. It and
//! `ibdm` note the cables in a [`Plan`], which `build` makes a topology of. A plan does not say which
//! devices are switches, or how their front panels are numbered. `guess` settles that from the plan
//! alone, and `fit` from the fabric that it is compared with.

mod build;
pub(super) mod delimited;
mod fit;
mod guess;
mod headings;
pub(super) mod ibdm;
mod label;
mod table;
pub(super) mod workbook;

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use madrigal_wire::{Guid, Lid, printable};

use super::cables::conclude;
use super::rate::Rate;
use super::report::{Place, Report, excerpt};
use super::{LoadError, Loaded};
use crate::BuildError;
use crate::limits::{MAX_NAME_BYTES, MAX_NODES, MAX_PORTS};
use crate::short_name::names_aggregation_node;
pub(crate) use build::Planned;
pub use fit::Fitted;
pub use headings::{Columns, ColumnsError};
use label::{Label, Panel};

/// How many of the rows that were left out a warning names.
const NAMED_ROWS: usize = 10;

/// A row of a file, or of one of a workbook's sheets.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Row {
    sheet: usize,
    line: u32,
}

type Failure = (Row, String);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Switch,
    Host,
}

#[derive(Default)]
struct Device {
    name: Box<[u8]>,
    guid: Option<Guid>,
    location: Option<Box<str>>,
    /// What the plan itself shows it to be.
    role: Option<Role>,
    panel: Panel,
}

#[derive(Clone, Copy)]
struct End {
    device: usize,
    label: Label,
    lid: Lid,
}

struct Cable {
    row: Row,
    ends: [End; 2],
    rate: Option<Rate>,
}

/// One end of a cable as a row has it. What the row does not have is empty.
#[derive(Default)]
struct Written<'a> {
    device: &'a [u8],
    port: &'a [u8],
    guid: Option<Guid>,
    lid: Lid,
    rack: &'a [u8],
    unit: &'a [u8],
    location: &'a [u8],
    role: Option<Role>,
}

#[derive(Default)]
pub(super) struct Plan {
    /// By GUID if it has one, or else by name in lower case.
    devices: IndexMap<Box<[u8]>, Device, RandomState>,
    /// The names of adapters, without those of their hosts.
    adapters: IndexSet<Box<[u8]>, RandomState>,
    cables: Vec<Cable>,
    /// None for a file that is no workbook.
    sheets: Vec<String>,
    /// The rows that are no cables of the fabric, by the reason.
    left_out: IndexMap<&'static str, (usize, Vec<Row>), RandomState>,
    key: Vec<u8>,
}

impl Plan {
    fn add(&mut self, row: Row, ends: [Written; 2], rate: Option<Rate>) -> Result<(), String> {
        // These are inside their switches, and all have one name.
        let is_inside = |end: &Written| end.guid.is_none() && names_aggregation_node(end.device);
        if ends.iter().any(is_inside) {
            return Ok(());
        } else if self.cables.len() == MAX_PORTS / 2 {
            return Err(BuildError::TooManyPorts.to_string());
        }
        let ends = [self.end(&ends[0])?, self.end(&ends[1])?];
        self.cables.push(Cable { row, ends, rate });
        Ok(())
    }

    fn end(&mut self, written: &Written) -> Result<End, String> {
        if written.device.len().max(written.port.len()) > MAX_NAME_BYTES {
            return Err(format!(
                "a name is longer than the limit of {MAX_NAME_BYTES} bytes"
            ));
        }
        let index = self.device(written)?;
        let label = Label::parse(written, &mut self.adapters);
        let label = label.ok_or_else(|| label::unknown(written.port, written.device))?;
        let device = &mut self.devices[index];
        device.panel.note(label);
        let role = written.role.or(label.role());
        device.role = device.role.or(role);
        if device.location.is_none() {
            device.location = location(written);
        }
        Ok(End {
            device: index,
            label,
            lid: written.lid,
        })
    }

    fn device(&mut self, written: &Written) -> Result<usize, String> {
        self.key.clear();
        match written.guid {
            Some(guid) => self.key.extend([0].into_iter().chain(guid.0.to_be_bytes())),
            None => self
                .key
                .extend(written.device.iter().map(u8::to_ascii_lowercase)),
        }
        if let Some(index) = self.devices.get_index_of(&*self.key) {
            return Ok(index);
        } else if self.devices.len() == MAX_NODES {
            return Err(BuildError::TooManyNodes.to_string());
        }
        let device = Device {
            name: written.device.into(),
            guid: written.guid,
            ..Device::default()
        };
        Ok(self.devices.insert_full(self.key[..].into(), device).0)
    }

    fn leave_out(&mut self, row: Row, why: &'static str) {
        let (count, rows) = self.left_out.entry(why).or_default();
        *count += 1;
        if rows.len() < NAMED_ROWS {
            rows.push(row);
        }
    }

    /// A row in words.
    fn name(&self, row: Row) -> String {
        match self.sheets.get(row.sheet) {
            Some(sheet) => format!("row {} of sheet {}", row.line, excerpt(sheet.as_bytes())),
            None => format!("row {}", row.line),
        }
    }

    fn error(&self, report: &Report, (row, cause): Failure) -> LoadError {
        match self.sheets.get(row.sheet).filter(|_| row.line != 0) {
            Some(sheet) => {
                let sheet = excerpt(sheet.as_bytes());
                report.error(row.place(), format_args!("in sheet {sheet}, {cause}"))
            }
            None => report.error(row.place(), cause),
        }
    }

    /// The topology of a plan whose reading came to `outcome`.
    fn finish(self, outcome: Result<(), Failure>, mut report: Report) -> Result<Loaded, LoadError> {
        outcome.map_err(|failure| self.error(&report, failure))?;
        if self.cables.is_empty() {
            return Err(report.error(Place::default(), "the plan has no cables"));
        }
        for (why, (count, rows)) in &self.left_out {
            let more = if *count > rows.len() { " and more" } else { "" };
            let rows = Vec::from_iter(rows.iter().map(|&row| self.name(row))).join(", ");
            let noun = if *count == 1 { "row" } else { "rows" };
            report.warn(
                Place::default(),
                format!("left out {count} {noun} {why}: {rows}{more}"),
            );
        }
        let plan = Arc::new(self);
        let built = guess::shapes(&plan).and_then(|shapes| build::build(&plan, shapes));
        let built = built.map_err(|failure| plan.error(&report, failure))?;
        let places = Vec::from_iter(built.first_rows.iter().map(|row| row.place()));
        let place_of = |port: crate::Port| places[port.node().id().index()];
        Ok(conclude(built.topology, place_of, &places, report))
    }
}

impl Row {
    fn of_text(line: u32) -> Row {
        Row { sheet: 0, line }
    }

    fn place(self) -> Place {
        let line = self.line;
        Place { file: 0, line }
    }
}

fn location(written: &Written) -> Option<Box<str>> {
    let parts = [
        ("", written.location),
        ("rack ", written.rack),
        ("unit ", written.unit),
    ];
    let given = parts.into_iter().filter(|(_, text)| !text.is_empty());
    let word = |(noun, text): (&str, &[u8])| {
        format!(
            "{noun}{}",
            printable(&text[..text.len().min(MAX_NAME_BYTES)])
        )
    };
    let words = Vec::from_iter(given.map(word));
    (!words.is_empty()).then(|| words.join(", ").into())
}
