//! One line of a port list:
//!
//! ```text
//! CA 2 1 0x00aa000000000021 4x HDR - SW 1 3 0x00aa000000000010 ( 'oak HCA-1' - 'leaf a' )
//! SW 1 4 0x00aa000000000010 4x ???   'leaf a'
//! ```

use madrigal_wire::{Guid, Lid, NodeType};

use crate::read::rate::{Rate, parse_rate};
use crate::read::report::{Place, excerpt};
use crate::read::scan::{Scanner, hex};

const NODE_TYPES: [(&str, NodeType); 3] = [
    ("SW", NodeType::Switch),
    ("CA", NodeType::Ca),
    ("RT", NodeType::Router),
];

/// A port as a line names it.
#[derive(Clone, Copy)]
pub(super) struct Named {
    pub node_type: NodeType,
    pub lid: Lid,
    pub number: u8,
    pub guid: Guid,
}

impl Named {
    pub fn key(&self) -> (Guid, u8) {
        (self.guid, self.number)
    }
}

pub(super) struct Row {
    pub place: Place,
    pub port: Named,
    pub cable: Option<(Named, Rate)>,
    /// All between the outermost quotes: with a cable, both descriptions.
    pub quoted: Box<[u8]>,
}

/// Whether `text` starts with a type and two numbers, as no prose and no other format does.
pub(in crate::read) fn is_row(text: &[u8]) -> bool {
    let mut line = Scanner(text);
    node_type(&mut line).is_some() && line.decimal().is_some() && line.decimal().is_some()
}

impl Row {
    pub fn parse(text: &[u8], place: Place) -> Result<Row, String> {
        let mut line = Scanner(text);
        let port = named(&mut line)?;
        // The rate of a port without a cable means nothing, and may be `undefined (0)`.
        let [width, speed] = [line.word(), line.word()];
        let cable = if line.eat(b'-') {
            Some((named(&mut line)?, parse_rate(&[width, speed].concat())?))
        } else {
            None
        };
        let rest = line.rest();
        let quotes = memchr::memchr(b'\'', rest).zip(memchr::memrchr(b'\'', rest));
        let is_whole = |&(first, last): &(usize, usize)| {
            first < last && (cable.is_none() || Scanner(&rest[last + 1..]).eat(b')'))
        };
        let (first, last) = (quotes.filter(is_whole))
            .ok_or("expected descriptions in straight quotes; is the line cut short?")?;
        if cable.is_none() && has_guid(&rest[..first]) {
            return Err("expected a width, a speed and a plain `-` before the peer".into());
        }
        let quoted = rest[first + 1..last].into();
        Ok(Row {
            place,
            port,
            cable,
            quoted,
        })
    }

    /// The description of this end. Nothing is escaped, so `quoted` may divide in several ways.
    /// The one that agrees with the far end's line is taken.
    pub fn description(&self, far: Option<&Row>) -> &[u8] {
        let Some(far) = far else {
            return &self.quoted;
        };
        let way = self.agreed_division(far).or(self.divisions().next());
        way.map_or(&self.quoted, |(own, _)| own)
    }

    /// The descriptions of this end and the other, if the line of that gives the same.
    pub fn agreed_division(&self, far: &Row) -> Option<(&[u8], &[u8])> {
        self.divisions()
            .find(|&(own, peer)| far.divisions().any(|way| way == (peer, own)))
    }

    /// The first few ways to read `quoted` as `A' - 'B`. A description has room for no more.
    fn divisions(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let divide = |at: usize| {
            let mut rest = Scanner(&self.quoted[at + 1..]);
            (rest.eat(b'-') && rest.eat(b'\'')).then(|| (&self.quoted[..at], rest.0))
        };
        memchr::memchr_iter(b'\'', &self.quoted)
            .filter_map(divide)
            .take(32)
    }
}

fn has_guid(text: &[u8]) -> bool {
    text.windows(2).any(|pair| pair.eq_ignore_ascii_case(b"0x"))
}

fn node_type(line: &mut Scanner) -> Option<NodeType> {
    let found = NODE_TYPES.iter().find(|(name, _)| line.eat_word(name));
    found.map(|&(_, node_type)| node_type)
}

fn named(line: &mut Scanner) -> Result<Named, String> {
    let whole = line.rest();
    let expected = |what| format!("expected {what} in {}", excerpt(whole));
    let node_type = node_type(line).ok_or_else(|| expected("SW, CA or RT"))?;
    let lid = line.decimal().and_then(|lid| lid.try_into().ok());
    let lid = Lid(lid.ok_or_else(|| expected("a LID up to 65535"))?);
    let number = line.decimal().and_then(|number| number.try_into().ok());
    let number = number.filter(|&number| number != 0);
    let number = number.ok_or_else(|| expected("a port number from 1 to 255"))?;
    let guid = Guid(hex(line.word()).ok_or_else(|| expected("a GUID"))?);
    Ok(Named {
        node_type,
        lid,
        number,
        guid,
    })
}
