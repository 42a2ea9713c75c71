//! The fields of header lines and port lines.

use madrigal_wire::{Guid, NodeType};
use memchr::{memmem, memrchr};

use crate::limits::MAX_NAME_BYTES;

use super::notes::{Address, Notes, RateCache};
use super::report::excerpt;
use super::scan::{Scanner, hex, hex_digits};

/// What stands between the quotes that name a node.
#[derive(Clone, Copy)]
pub(super) struct Id<'a> {
    pub text: &'a [u8],
    /// What an id such as `S-00aa000000000010` says.
    pub says: Option<(NodeType, Guid)>,
}

pub(super) struct Header<'a> {
    pub port_count: u8,
    pub id: Id<'a>,
    pub description: Option<&'a [u8]>,
    pub enhanced_port0: bool,
    pub address: Address,
}

pub(super) struct PortLine<'a> {
    pub number: u8,
    pub guid: Option<&'a [u8]>,
    pub peer: Id<'a>,
    pub peer_number: Option<u8>,
    pub peer_guid: Option<&'a [u8]>,
    pub notes: Notes,
}

#[cold]
pub(super) fn expected(what: &str, mut found: Scanner) -> String {
    match found.rest() {
        [] => format!("expected {what}, but the line ends"),
        rest => format!("expected {what}, but found {}", excerpt(rest)),
    }
}

#[inline]
pub(super) fn quoted<'a>(line: &mut Scanner<'a>, what: &str) -> Result<&'a [u8], String> {
    if !line.eat(b'"') {
        return Err(expected(&format!("{what} in double quotes"), *line));
    }
    line.until(b'"')
        .ok_or_else(|| format!("{what} has no closing quote"))
}

#[inline]
pub(super) fn name<'a>(line: &mut Scanner<'a>, what: &str) -> Result<&'a [u8], String> {
    match quoted(line, what)? {
        text if text.len() <= MAX_NAME_BYTES => Ok(text),
        _ => Err(format!(
            "{what} is longer than the limit of {MAX_NAME_BYTES} bytes"
        )),
    }
}

#[inline(always)]
fn id<'a>(line: &mut Scanner<'a>, what: &str) -> Result<Id<'a>, String> {
    if let Some(([b'"', text @ .., b'"'], rest)) = line.rest().split_first_chunk::<20>()
        && let [letter, b'-', digits @ ..] = text
        && let Some(node_type) = node_type_of(*letter)
        && let Some(guid) = hex_digits(digits)
    {
        line.0 = rest;
        let says = Some((node_type, Guid(guid)));
        return Ok(Id { text, says });
    }
    match name(line, what)? {
        [] => Err(format!("{what} is empty")),
        text => Ok(Id { text, says: None }),
    }
}

#[inline]
fn node_type_of(letter: u8) -> Option<NodeType> {
    match letter.to_ascii_uppercase() {
        b'S' => Some(NodeType::Switch),
        b'H' => Some(NodeType::Ca),
        b'R' => Some(NodeType::Router),
        _ => None,
    }
}

/// Takes `[3]`, and the front-panel number that may follow it.
#[inline(always)]
pub(super) fn port_number(line: &mut Scanner) -> Result<u8, String> {
    let start = *line;
    line.eat(b'[');
    let (Some(number @ 1..=255), true) = (line.decimal(), line.eat(b']')) else {
        return Err(expected("a port number from 1 to 255 in brackets", start));
    };
    let panel = *line;
    if line.eat(b'[') && !(line.eat_word("ext") && line.decimal().is_some() && line.eat(b']')) {
        return Err(expected("a front-panel number such as `[ext 6]`", panel));
    }
    Ok(number as u8)
}

#[inline(always)]
pub(super) fn parenthesised<'a>(line: &mut Scanner<'a>) -> Result<Option<&'a [u8]>, String> {
    if !line.eat(b'(') {
        return Ok(None);
    }
    let text = line.until(b')');
    Ok(Some(text.ok_or("a GUID has no closing parenthesis")?))
}

/// The GUID in `text`, or what to tell the user.
#[inline]
pub(super) fn guid(text: &[u8]) -> Result<Guid, String> {
    let ignored = || format!("{} is not a GUID, and is ignored", excerpt(text));
    hex(text).map(Guid).ok_or_else(ignored)
}

/// Reads what follows `Switch`, `Ca` and the like.
pub(super) fn header(mut line: Scanner<'_>) -> Result<Header<'_>, String> {
    let start = line;
    let port_count = match (line.decimal(), line.peek()) {
        (Some(count @ 1..=255), next) if !next.is_some_and(|b| b.is_ascii_digit()) => count as u8,
        _ => return Err(expected("a port count from 1 to 255", start)),
    };
    let id = id(&mut line, "the node's id")?;
    if !line.eat(b'#') && line.peek().is_some() {
        return Err(expected("`#` or the end of the line after the id", line));
    }
    let description = description(&mut line)?;
    let enhanced_port0 = line.eat_word("enhanced");
    let mut notes = Notes::default();
    notes.read_comment(line, true, None, &mut RateCache::default())?;
    Ok(Header {
        port_count,
        id,
        description,
        enhanced_port0,
        address: notes.own,
    })
}

fn description<'a>(line: &mut Scanner<'a>) -> Result<Option<&'a [u8]>, String> {
    if line.eat(b'"') {
        // Writers escape nothing, so only the last quote is sure to be the closing one.
        let end = memrchr(b'"', line.0).ok_or("the description has no closing quote")?;
        let text = &line.0[..end];
        line.0 = &line.0[end + 1..];
        return Ok(Some(text));
    }
    let rest = line.rest();
    let field_start = |word: &&str| {
        memmem::find_iter(rest, word).find(|&at| at == 0 || rest[at - 1].is_ascii_whitespace())
    };
    let starts = ["enhanced port ", "base port ", "lid ", "lmc "].iter();
    let text;
    (text, line.0) = rest.split_at(starts.filter_map(field_start).min().unwrap_or(rest.len()));
    Ok(Some(text.trim_ascii_end()).filter(|text| !text.is_empty()))
}

#[inline]
pub(super) fn port_line<'a>(
    mut line: Scanner<'a>,
    on_switch: bool,
    rates: &mut RateCache,
) -> Result<PortLine<'a>, String> {
    let number = port_number(&mut line)?;
    // ibdiagnet repeats a switch's port number in parentheses.
    let guid = parenthesised(&mut line)?.filter(|_| !on_switch);
    let peer = id(&mut line, "the peer's id")?;
    let peer_number = match line.peek() {
        Some(b'[') => Some(port_number(&mut line)?),
        _ if peer.says.is_some() => return Err(expected("the peer's port in brackets", line)),
        _ => None,
    };
    let peer_guid = parenthesised(&mut line)?;
    let mut notes = Notes::default();
    notes.read_options(&mut line, rates)?;
    notes.read_port_comment(line, on_switch, peer.says.is_some(), rates)?;
    Ok(PortLine {
        number,
        guid,
        peer,
        peer_number,
        peer_guid,
        notes,
    })
}
