//! The names that a site gives its nodes.

use std::borrow::Cow;
use std::io::Read;
use std::num::IntErrorKind;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use madrigal_wire::{Guid, printable};

use crate::limits::{MAX_MAPPED_NAMES, MAX_NAME_BYTES};
use crate::read::{each_line, excerpt, open_text};
use crate::{LoadError, Topology};

/// A node name map, in the format of infiniband-diags and OpenSM: a line of `GUID "NAME"` for
/// each node. Clones share the names.
///
/// ```
/// use madrigal_topology::{NameMap, fat_tree};
///
/// let mut fabric = fat_tree(4)?;
/// let guid = fabric.find("leaf001")?.guid();
/// NameMap::parse("names", format!("{guid} \"rack 7\"").as_bytes())?.apply(&mut fabric);
/// assert_eq!(fabric.find("leaf001")?.description(), "rack 7");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct NameMap {
    names: Option<Arc<HashMap<Guid, Box<[u8]>>>>,
}

impl NameMap {
    /// Reads a file. Of several names for one GUID the first counts, as in the stock tools.
    ///
    /// # Errors
    /// If the file cannot be read, or as for [`parse`](Self::parse).
    pub fn load(path: impl AsRef<Path>) -> Result<NameMap, LoadError> {
        NameMap::read(path.as_ref(), open_text(path.as_ref())?)
    }

    /// Reads the text of a file. Messages call it `name`.
    ///
    /// # Errors
    /// If a line is not a GUID and a name, or passes a limit.
    pub fn parse(name: impl AsRef<Path>, text: &[u8]) -> Result<NameMap, LoadError> {
        NameMap::read(name.as_ref(), text)
    }

    fn read(file: &Path, input: impl Read) -> Result<NameMap, LoadError> {
        let mut names = HashMap::default();
        each_line(file, input, |_, line| {
            if let (guid, name @ [_, ..]) = entry(line)? {
                names.entry(guid).or_insert_with(|| name.into());
            }
            if names.len() > MAX_MAPPED_NAMES {
                return Err(format!("more than the limit of {MAX_MAPPED_NAMES} names"));
            }
            Ok(())
        })?;
        let names = Some(Arc::new(names));
        Ok(NameMap { names })
    }

    /// The name for a node GUID, made safe for a terminal by [`printable`].
    pub fn get(&self, guid: Guid) -> Option<Cow<'_, str>> {
        self.bytes(guid).map(printable)
    }

    /// The node GUIDs that have this name, in no order.
    pub fn guids_named(&self, name: &str) -> impl Iterator<Item = Guid> {
        let entries = self.names.iter().flat_map(|names| names.iter());
        entries.filter_map(move |(&guid, known)| (**known == *name.as_bytes()).then_some(guid))
    }

    /// Has `topology` show these names, in place of any earlier map's: in
    /// [`Node::description`](crate::Node::description) and in the files that it writes.
    /// [`Topology::find`] then takes either a name or a node's own description.
    pub fn apply(&self, topology: &mut Topology) {
        topology.names = self.clone();
        topology.by_name.take();
    }

    #[inline]
    pub(crate) fn bytes(&self, guid: Guid) -> Option<&[u8]> {
        self.names.as_ref()?.get(&guid).map(|name| &**name)
    }
}

/// The GUID and the name, which is empty on a line that is yet to be filled in.
fn entry(line: &[u8]) -> Result<(Guid, &[u8]), String> {
    let ends_word = |byte: &u8| byte.is_ascii_whitespace() || b"\"#".contains(byte);
    let (word, rest) = line.split_at(line.iter().position(ends_word).unwrap_or(line.len()));
    let guid = guid(word).ok_or_else(|| {
        let line = excerpt(line);
        format!("{line} does not start with a GUID; write a line as 0x0002c903007b78b0 \"name\"")
    })?;
    let name = match rest.trim_ascii() {
        // As in the stock tools, the closing quote may be missing, and any note may follow it.
        [b'"', quoted @ ..] => &quoted[..memchr::memchr(b'"', quoted).unwrap_or(quoted.len())],
        bare => bare[..memchr::memchr(b'#', bare).unwrap_or(bare.len())].trim_ascii(),
    };
    if name.len() > MAX_NAME_BYTES {
        Err(format!(
            "the name is longer than the limit of {MAX_NAME_BYTES} bytes"
        ))
    } else if name.contains(&0) {
        Err("the name holds a zero byte".to_owned())
    } else {
        Ok((guid, name))
    }
}

/// Hex after `0x` or in groups with colons, or decimal. The stock tools take a leading zero for
/// octal, which nobody means of 16 digits, so those are hex. They take too large a number for the
/// largest.
fn guid(word: &[u8]) -> Option<Guid> {
    let word = str::from_utf8(word.strip_prefix(b"+").unwrap_or(word)).ok()?;
    let word = word.to_ascii_lowercase();
    let (digits, radix) = match word.strip_prefix("0x") {
        Some(digits) => (digits.to_owned(), 16),
        None if word.split(':').map(str::len).eq([4; 4]) => (word.replace(':', ""), 16),
        None if !word.starts_with('0') && word.bytes().all(|b| b.is_ascii_digit()) => (word, 10),
        None if word.len() == 16 => (word, 16),
        None => (word, 8),
    };
    match u64::from_str_radix(&digits, radix) {
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(Guid(u64::MAX)),
        number => number.ok().map(Guid),
    }
}
