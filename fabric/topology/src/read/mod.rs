//! The readers of files. `format` tells a dump or a plan, which have readers of their own, from a
//! file of `ibnetdiscover` or in ibsim's dialect, which is read here.
//!
//! `lines` cuts the input up, `syntax` tells each line's kind and `fields` and `notes` take it
//! apart. `records` adds the nodes and notes each port line; once all nodes are known, `cables`
//! joins them. `port_list` reads what `ibnetdiscover -p` prints.

mod cables;
mod dumps;
mod fields;
mod format;
mod input;
mod lines;
mod names;
mod notes;
mod plain;
mod plan;
mod port_list;
mod rate;
mod records;
mod report;
mod rows;
mod scan;
mod settings;
mod syntax;
mod undeclared;

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Topology;
use crate::limits::{MAX_FILE_BYTES, MAX_INCLUDE_DEPTH, MAX_INCLUDES};

pub use dumps::{ForwardingDump, load_tables, parse_tables};
use format::{Format, OPENING_BYTES, has_records};
pub use input::{open_source, unpacked};
pub use lines::decode_text;
use lines::{Budget, InputError, Lines, split_at_returns};
pub use plain::{each_line, open_text};
pub(crate) use plan::Planned;
pub use plan::{Columns, ColumnsError, Fitted};
use port_list::PortList;
use records::Records;
use report::Place;
pub use report::{LoadError, Warning, excerpt};
use scan::Scanner;
pub(crate) use scan::hex_digits;
use syntax::{Statement, classify};

const NO_HEADINGS: &str = "headings such as `Source Device`, `Source Port`, `Dest Device` and \
    `Dest Port`; give others to `madrigal diff --columns`";

/// A fabric, with what was odd about its source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The fabric, with the LIDs that the source gives, usable or not.
    pub topology: Topology,
    /// What the user should be told.
    pub warnings: Vec<Warning>,
}

/// Reads the contents of a topology file, a dump or a cabling plan. Messages call it `name`.
///
/// Since the text may come from anywhere, `include` lines are refused.
///
/// # Errors
/// If the text is no topology, contradicts itself, or passes a [limit](crate::limits).
pub fn parse(name: impl AsRef<Path>, text: &[u8]) -> Result<Loaded, LoadError> {
    let mut reader = Reader::default();
    reader.start_file(name.as_ref());
    reader.records.expect_bytes(text.len() as u64);
    reader.read_any(text, None)
}

/// Reads the file at `path`. A cabling plan may have these `columns` in place of the usual.
///
/// # Errors
/// As for [`load`](crate::load).
pub fn read_file(path: &Path, columns: Option<&Columns>) -> Result<Loaded, LoadError> {
    let (mut reader, file) = (Reader::default(), open_source(path)?);
    reader.enter(path, &file)?;
    reader.read_any(unpacked(path, file)?, columns)
}

/// `path`, and the files that it includes if it is a topology file. It reads them to find out.
pub fn files_of(path: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut reader = Reader::default();
    // A reader stops at the first error, so what follows is never opened.
    let _ = reader.read_path(path.as_ref());
    let mut files = reader.records.report.files;
    files.resize(files.len().max(1), path.as_ref().into());
    files
}

/// Reads the file at `path` from `input`, for a pipe that cannot be opened again.
///
/// # Errors
/// As for [`load`](crate::load).
pub fn read_stream(
    path: &Path,
    input: impl Read,
    columns: Option<&Columns>,
) -> Result<Loaded, LoadError> {
    let mut reader = Reader::default();
    reader.start_file(path);
    reader.open.push(path.to_owned());
    reader.read_any(input, columns)
}

#[derive(Default)]
struct Reader {
    records: Records,
    port_list: PortList,
    budget: Budget,
    /// The files being read, the outermost first.
    open: Vec<PathBuf>,
}

impl Reader {
    fn finish(self) -> Result<Loaded, LoadError> {
        if self.records.headers.is_empty() && !self.port_list.is_empty() {
            self.port_list.finish(self.records.report)
        } else {
            self.records.finish()
        }
    }

    fn start_file(&mut self, path: &Path) -> Place {
        let file = self.records.report.files.len() as u32;
        self.records.report.files.push(path.to_owned());
        Place { file, line: 0 }
    }

    fn error(&self, place: Place, cause: impl std::fmt::Display) -> LoadError {
        self.records.report.error(place, cause)
    }

    /// Notes that `file` is being read, unless it is too large.
    fn enter(&mut self, path: &Path, file: &File) -> Result<Place, LoadError> {
        let start = self.start_file(path);
        let size = file.metadata().map_err(|e| self.error(start, e))?.len();
        self.budget.check(size).map_err(|e| self.error(start, e))?;
        self.records.expect_bytes(size);
        self.open
            .push(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        Ok(start)
    }

    fn read_path(&mut self, path: &Path) -> Result<(), LoadError> {
        let file = open_text(path)?;
        let start = self.enter(path, &file)?;
        self.read(file, start)?;
        self.open.pop();
        Ok(())
    }

    /// Reads the first file, in whatever format it is.
    fn read_any(
        mut self,
        input: impl Read,
        columns: Option<&Columns>,
    ) -> Result<Loaded, LoadError> {
        let (start, mut input, mut text) = (Place::default(), decode_text(input), Vec::new());
        let mut take = |text: &mut Vec<u8>, most| {
            let read = input.by_ref().take(most).read_to_end(text);
            read.map_err(InputError::from)?;
            Budget::default().check(text.len() as u64)
        };
        take(&mut text, OPENING_BYTES).map_err(|e| self.error(start, e))?;
        if let Some(format) = Format::of(&text, columns) {
            take(&mut text, MAX_FILE_BYTES).map_err(|e| self.error(start, e))?;
            if !(format.is_text() && has_records(&text)) {
                return format.read(&text, columns, self.records.report);
            }
        }
        self.read(text.chain(input), start)?;
        self.finish()
    }

    fn read(&mut self, input: impl Read, mut place: Place) -> Result<(), LoadError> {
        let mut lines = Lines::new(input, &mut self.budget).map_err(|e| self.error(place, e))?;
        loop {
            place.line += 1;
            match lines.next(&mut self.budget) {
                Err(error) => return Err(self.error(place, error)),
                Ok(None) => return Ok(()),
                Ok(Some((line, true))) if line.trim_ascii().contains(&b'\r') => {
                    for line in split_at_returns(line) {
                        self.statement(&line, place)?;
                    }
                }
                Ok(Some((line, _))) => self.statement(line, place)?,
            }
        }
    }

    fn statement(&mut self, text: &[u8], place: Place) -> Result<(), LoadError> {
        let text = text.trim_ascii_end();
        let mut line = Scanner(text);
        let records = &mut self.records;
        if records.headers.is_empty() && port_list::is_row(text) {
            records.end_skipping(!self.port_list.is_empty());
            self.port_list.read(text, place, &records.report);
            return Ok(());
        }
        let result = match classify(&mut line) {
            Statement::Port => records.port(line, place),
            Statement::Setting(key) => records.setting(key, line, place),
            Statement::Header(node_type) => records.header(node_type, line, place),
            Statement::GuidOffset(node_type) => records.guid_offset(node_type, line),
            Statement::PortName => records.port_name(line, place),
            Statement::Include => return self.include(line, place),
            Statement::Blank => Ok(()),
            Statement::Comment => {
                records.comment(line, place);
                Ok(())
            }
            Statement::Command => {
                let cause = format!("ibsim's console commands are not run: {}", excerpt(text));
                records.report.warn(place, cause);
                Ok(())
            }
            Statement::Other => {
                records.skip(text, place);
                Ok(())
            }
        };
        result.map_err(|cause| self.error(place, cause))
    }

    fn include(&mut self, line: Scanner, place: Place) -> Result<(), LoadError> {
        let path = self.included_path(line, place);
        let path = path.map_err(|cause| self.error(place, cause))?;
        self.records.end_record();
        self.read_path(&path)?;
        self.records.end_record();
        Ok(())
    }

    /// Looks beside the including file, and then, as ibsim does, in the working directory.
    fn included_path(&self, mut line: Scanner, place: Place) -> Result<PathBuf, String> {
        let name = fields::quoted(&mut line, "the file's name")?;
        let refuse = |why: &str| format!("cannot include {}: {why}", excerpt(name));
        let report = &self.records.report;
        if self.open.is_empty() {
            return Err(refuse("this text is not from a file"));
        } else if self.open.len() > MAX_INCLUDE_DEPTH {
            let why = format!("includes nest deeper than the limit of {MAX_INCLUDE_DEPTH}");
            return Err(refuse(&why));
        } else if report.files.len() > MAX_INCLUDES {
            let why = format!("there are more than the limit of {MAX_INCLUDES} includes");
            return Err(refuse(&why));
        }
        let given = Path::new(OsStr::from_bytes(name));
        let beside = report.path(place).with_file_name(given);
        let path = if beside.exists() { &beside } else { given };
        let real = path.canonicalize().map_err(|it| refuse(&it.to_string()))?;
        let why = if self.open.contains(&real) {
            "it is already being read, so the includes form a loop"
        } else if !real.is_file() {
            "it is not a regular file"
        } else {
            return Ok(path.into());
        };
        Err(refuse(why))
    }
}
