//! Forwarding tables, as OpenSM, ibdiagnet and `dump_fts` write them.
//!
//! ```text
//! dump_ucast_routes: Switch 0x00aa000000000100
//! 0x0003 : 001  : 01   : yes
//! Unicast lids [0-4] of switch Lid 1 guid 0x00aa000000000100 ('leaf'):
//! 0x0003 001 # Channel Adapter
//! ```

use std::io::Read;
use std::path::Path;

use foldhash::HashSet;
use madrigal_wire::{Guid, Lid};

use super::{expected, guid, port_number, split_once};
use crate::limits::{MAX_NODES, MAX_TABLE_ENTRIES, MAX_TABLES_BYTES};
use crate::read::lines::Budget;
use crate::read::plain::each_line_within;
use crate::read::scan::{Scanner, hex};
use crate::read::{LoadError, open_source, unpacked};

const NO_ROUTE: u8 = 0xff;

/// For each switch's GUID, its exit port by LID, or 255 where it has no route.
pub type ForwardingDump = Vec<(Guid, Vec<u8>)>;

/// Reads `opensm.fdbs`, `opensm-lfts.dump`, `ibdiagnet.fdbs` or what `dump_fts` prints. The file
/// may be gzipped, and `-` is standard input.
///
/// # Errors
/// If the file cannot be read, or as for [`parse_tables`].
pub fn load_tables(path: impl AsRef<Path>) -> Result<ForwardingDump, LoadError> {
    let path = path.as_ref();
    let file = open_source(path)?;
    let size = file.metadata().map_or(0, |about| about.len());
    let fits = Budget::of_bytes(MAX_TABLES_BYTES).check(size);
    fits.map_err(|error| LoadError::new(path, 0, error.to_string()))?;
    read(path, unpacked(path, file)?)
}

/// Reads the text of such a file. Messages call it `name`.
///
/// # Errors
/// If it has no table, has a bad entry, or passes a [limit](crate::limits).
pub fn parse_tables(name: impl AsRef<Path>, text: &[u8]) -> Result<ForwardingDump, LoadError> {
    read(name.as_ref(), text)
}

#[derive(Default)]
struct Tables {
    tables: ForwardingDump,
    seen: HashSet<Guid>,
    entries: usize,
    is_in_table: bool,
}

fn read(path: &Path, input: impl Read) -> Result<ForwardingDump, LoadError> {
    let (mut tables, budget) = (Tables::default(), Budget::of_bytes(MAX_TABLES_BYTES));
    each_line_within(budget, path, input, |_, text| tables.read_line(text))?;
    if tables.tables.is_empty() {
        let cause = "there are no forwarding tables: expected opensm.fdbs, opensm-lfts.dump, \
            ibdiagnet.fdbs, or what `dump_fts` prints";
        return Err(LoadError::new(path, 0, cause.into()));
    }
    Ok(tables.tables)
}

impl Tables {
    fn read_line(&mut self, text: &[u8]) -> Result<(), String> {
        let mut line = Scanner(text);
        if line.eat_word("0x") {
            return self.read_entry(line);
        } else if line.eat_word("Multicast") {
            self.is_in_table = false;
        }
        let unicast = line
            .eat_word("Unicast lids")
            .then(|| split_once(text, " guid "));
        let heading = unicast.unwrap_or_else(|| split_once(text, "dump_ucast_routes: Switch"));
        if let Some((_, rest)) = heading {
            let guid = guid(Scanner(rest).word())?;
            if !self.seen.insert(guid) {
                return Err(format!("the switch {guid} already has a table"));
            } else if self.seen.len() > MAX_NODES {
                return Err(format!("more than the limit of {MAX_NODES} tables"));
            }
            self.tables.push((guid, Vec::new()));
            self.is_in_table = true;
        }
        Ok(())
    }

    fn read_entry(&mut self, mut line: Scanner) -> Result<(), String> {
        let Some((_, table)) = self.tables.last_mut().filter(|_| self.is_in_table) else {
            return Ok(());
        };
        let digits = line.take_while(|byte| byte.is_ascii_alphanumeric());
        let lid = hex(digits).filter(|&lid| lid <= Lid::MAX_UNICAST.0.into());
        let lid = lid.ok_or_else(|| expected("a unicast LID", digits))? as usize;
        line.eat(b':');
        if line.eat_word("UNREACHABLE") {
            return Ok(());
        }
        let port = port_number(line.take_while(|byte| byte.is_ascii_alphanumeric()))?;
        if lid >= table.len() {
            self.entries += lid + 1 - table.len();
            if self.entries > MAX_TABLE_ENTRIES {
                return Err(format!(
                    "more than the limit of {MAX_TABLE_ENTRIES} entries"
                ));
            }
            table.resize(lid + 1, NO_ROUTE);
        }
        table[lid] = port;
        Ok(())
    }
}
