//! Telling a file's format from its content.

use memchr::memmem;

use super::dumps::{Listing, db_csv, link_info, lst, net_dump};
use super::lines::Budget;
use super::plain::each_line_within;
use super::plan::{Columns, delimited, ibdm, workbook};
use super::report::{Place, Report};
use super::scan::Scanner;
use super::syntax::{Statement, classify};
use super::{LoadError, Loaded, fields, port_list};

/// How much of a file is read to tell its format.
pub(super) const OPENING_BYTES: u64 = 64 << 10;

/// A format other than those of `ibnetdiscover`.
#[derive(Clone, Copy)]
pub(super) enum Format {
    Lst,
    LinkInfo,
    DbCsv,
    NetDump,
    Ibdm,
    Delimited(u8),
    Workbook,
    /// What it is, and the way round.
    Unread(&'static str),
}

/// Takes the number and the text of a line.
type LineReader<'a> = dyn FnMut(u32, &[u8]) -> Result<(), String> + 'a;

const UNPACK: &str = "the file is compressed; unpack it first";

/// Formats that are not read, by bytes at an offset.
const BY_MAGIC: [(usize, &[u8], &str); 7] = [
    (0, b"\x1f\x8b", UNPACK),
    (0, b"\x28\xb5\x2f\xfd", UNPACK),
    (0, b"\xfd7zX", UNPACK),
    (4, b"1AY&SY", UNPACK),
    (
        0,
        b"\xd0\xcf\x11\xe0",
        "this is an .xls workbook, or one with a password; save it as plain .xlsx or CSV",
    ),
    (
        0,
        b"%PDF-",
        "this is a PDF; ask for the spreadsheet behind it",
    ),
    (
        257,
        b"ustar",
        "this is a tar archive; unpack it, and give one file, such as ibdiagnet2.db_csv",
    ),
];

const TABLES: &str = "these are forwarding tables, with no cables; give the .lst that was written \
    with them, and these to `madrigal routes --tables`";

/// Formats that are not read, by words in one of their lines.
const BY_WORDS: [(&str, &str); 7] = [
    ("dump_ucast_routes:", TABLES),
    ("Unicast lids [", TABLES),
    (
        "Conn LID (#)",
        "this is a .net_dump_ext of ibdiagnet, which is not read; give the .net_dump or .db_csv beside it",
    ),
    (
        "symbol_error_counter",
        "these are ibdiagnet's counters, with no cables; give the .lst or .db_csv beside them",
    ),
    (
        "TOPSYSTEM ",
        "this is ibdm's netlist of one system; give the .topo file that uses it",
    ),
    (
        "SwitchName=",
        "this is Slurm's topology.conf, which has no ports; give what `ibnetdiscover` prints",
    ),
    (
        "\t: 0x",
        "this is a list of nodes, with no cables; give what `ibnetdiscover` or `iblinkinfo` prints",
    ),
];

impl Format {
    /// The format of a file that starts with `opening`, unless it is to be read as a topology file.
    pub fn of(opening: &[u8], columns: Option<&Columns>) -> Option<Format> {
        let is_at = |offset, magic| {
            opening
                .get(offset..)
                .is_some_and(|it| it.starts_with(magic))
        };
        if is_at(0, b"PK\x03\x04") {
            return Some(Format::Workbook);
        } else if let Some(&(.., cause)) = BY_MAGIC.iter().find(|it| is_at(it.0, it.1)) {
            return Some(Format::Unread(cause));
        } else if has_records(opening) {
            return None;
        }
        let unread = || {
            let is_in = |words: &str| memmem::find(opening, words.as_bytes()).is_some();
            let found = BY_WORDS.iter().find(|(words, _)| is_in(words));
            found.map(|&(_, cause)| Format::Unread(cause))
        };
        (lines(opening).find_map(Format::of_line))
            .or_else(|| delimited::delimiter(opening, columns).map(Format::Delimited))
            .or_else(unread)
    }

    fn of_line(line: &[u8]) -> Option<Format> {
        type IsMark = fn(&[u8]) -> bool;
        let marks: [(IsMark, _); 5] = [
            (lst::is_row, Format::Lst),
            (link_info::is_row, Format::LinkInfo),
            (db_csv::is_start, Format::DbCsv),
            (net_dump::is_switch, Format::NetDump),
            (ibdm::is_cable, Format::Ibdm),
        ];
        let found = marks.iter().find(|(is_mark, _)| is_mark(line.trim_ascii()));
        found.map(|&(_, format)| format)
    }

    pub fn read(
        self,
        text: &[u8],
        columns: Option<&Columns>,
        report: Report,
    ) -> Result<Loaded, LoadError> {
        let path = report.path(Place::default());
        let each_line =
            |each: &mut LineReader| each_line_within(Budget::default(), path, text, each);
        let listing = match self {
            Format::Lst => {
                let mut listing = Listing::default();
                each_line(&mut |line, text| lst::read_line(&mut listing, line, text))?;
                Ok(listing)
            }
            Format::LinkInfo => {
                let mut dump = link_info::LinkInfo::default();
                each_line(&mut |line, text| dump.read_line(line, text))?;
                dump.finish()
            }
            Format::NetDump => {
                let mut dump = net_dump::NetDump::default();
                each_line(&mut |line, text| dump.read_line(line, text))?;
                dump.finish()
            }
            Format::DbCsv => db_csv::read(text),
            Format::Ibdm => return ibdm::read(text, report),
            Format::Delimited(by) => return delimited::read(text, by, columns, report),
            Format::Workbook => return workbook::read(text, columns, report),
            Format::Unread(cause) => Err((0, cause.into())),
        };
        let listing = listing.map_err(|(line, cause)| LoadError::new(path, line, cause))?;
        listing.finish(report)
    }

    /// Whether it is text, in which a topology file may still follow, as in the log of a terminal.
    pub fn is_text(self) -> bool {
        !matches!(self, Format::Workbook)
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// Whether `text` has a node of a topology file, or a row of a port list.
pub(super) fn has_records(text: &[u8]) -> bool {
    // Each of those has a quote, and most plans have none.
    let quoted = |line: &&[u8]| memchr::memchr2(b'"', b'\'', line).is_some();
    quoted(&text)
        && lines(text).filter(quoted).any(|text| {
            let mut line = Scanner(text);
            match classify(&mut line) {
                Statement::Header(_) => fields::header(line).is_ok(),
                Statement::Include => true,
                _ => port_list::is_sound_row(text),
            }
        })
}
