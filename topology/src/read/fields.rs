//! The fields of header lines and port lines.

use madrigal_wire::{Guid, NodeType};
use memchr::{memchr, memmem, memrchr};

use crate::builder::MAX_LMC;
use crate::limits::MAX_NAME_BYTES;

use super::rate::{Masks, Rate, looks_like_rate, parse_rate};
use super::report::excerpt;
use super::scan::{Scanner, hex, hex_digits};

/// What stands between the quotes that name a node.
#[derive(Clone, Copy)]
pub(super) struct Id<'a> {
    pub text: &'a [u8],
    /// What an id such as `S-00aa000000000010` says.
    pub says: Option<(NodeType, Guid)>,
}

/// A LID and an LMC, as far as they are given.
#[derive(Clone, Copy, Default)]
pub(super) struct Address {
    pub lid: Option<u16>,
    pub lmc: u8,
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

/// What follows the id on a line, before and after the `#`.
#[derive(Default)]
pub(super) struct Notes {
    pub own: Address,
    pub peer: Address,
    pub rate: Option<Rate>,
    pub masks: Masks,
}

/// The last rate read, since the next is nearly always the same.
#[derive(Default)]
pub(super) struct RateCache(Vec<u8>, Option<Rate>);

#[cold]
fn expected(what: &str, mut found: Scanner) -> String {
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
    match line.until(b')') {
        Some(text) => Ok(Some(text)),
        None => Err("a GUID has no closing parenthesis".into()),
    }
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

impl Notes {
    /// Reads up to and including the `#`, where nothing unknown may stand.
    #[inline]
    pub fn read_options(
        &mut self,
        line: &mut Scanner,
        rates: &mut RateCache,
    ) -> Result<(), String> {
        while line.peek().is_some() && !line.eat(b'#') {
            let start = *line;
            if let Some(option) = option_letter(line) {
                self.masks.set(option, line.number())?;
            } else if !self.own.read(line, &mut false)? {
                let word = line.take_while(|byte| byte.is_ascii_graphic() && byte != b'#');
                if !looks_like_rate(word) {
                    return Err(expected(
                        "`w=`, `s=`, `e=`, a rate such as `4xHDR`, or `#`",
                        start,
                    ));
                }
                self.rate = Some(rates.parse(word)?);
            }
        }
        Ok(())
    }

    /// `by_tool` says that a program wrote the line, so that its comment is data and not prose.
    #[inline]
    fn read_port_comment(
        &mut self,
        line: Scanner,
        on_switch: bool,
        by_tool: bool,
        rates: &mut RateCache,
    ) -> Result<(), String> {
        let comment = line.0;
        let (Some(open), Some(close)) = (memchr(b'"', comment), memrchr(b'"', comment)) else {
            return self.read_comment(line, !on_switch, Some(by_tool), rates);
        };
        if open == close && by_tool {
            return Err("the peer's description has no closing quote".into());
        }
        self.read_comment(Scanner(&comment[..open]), !on_switch, Some(by_tool), rates)?;
        self.read_comment(Scanner(&comment[close + 1..]), false, Some(by_tool), rates)
    }

    /// Picks the fields out of a comment. A first LID is the line's `own` or else the peer's.
    /// `link` is `None` on a header line, and otherwise says whether a bad rate is an error.
    #[inline(always)]
    fn read_comment(
        &mut self,
        mut line: Scanner,
        mut own: bool,
        link: Option<bool>,
        rates: &mut RateCache,
    ) -> Result<(), String> {
        let mut seen_lid = false;
        while let Some(first) = line.peek() {
            if first | 0x20 == b'l' {
                own &= !(seen_lid && { line }.eat_word("lid"));
                let address = if own { &mut self.own } else { &mut self.peer };
                if address.read(&mut line, &mut seen_lid)? {
                    continue;
                }
            }
            // After a rate, `w=` and `s=` are the full form's raw codes for it.
            if let (Some(_), None) = (link, self.rate)
                && let Some(option) = option_letter(&mut line)
            {
                self.masks.set(option, line.number())?;
                continue;
            }
            let word = line.word();
            match link.filter(|_| looks_like_rate(word)) {
                Some(true) => self.rate = Some(rates.parse(word)?),
                Some(false) => self.rate = rates.parse(word).ok().or(self.rate),
                None => {}
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn option_letter(line: &mut Scanner) -> Option<u8> {
    let letter = line.peek()?.to_ascii_lowercase();
    let mut after = Scanner(&line.0[1..]);
    (matches!(letter, b'w' | b's' | b'e') && after.eat(b'=')).then(|| {
        *line = after;
        letter
    })
}

impl Address {
    /// Takes `lid N` or `lmc N`, if that comes next. A LID that is empty or out of range is no
    /// LID, as hand edits mean it.
    #[inline(always)]
    fn read(&mut self, line: &mut Scanner, seen_lid: &mut bool) -> Result<bool, String> {
        let mut after = *line;
        let is_lid = after.eat_word("lid");
        if !(is_lid || after.eat_word("lmc"))
            || after.0.first().is_some_and(u8::is_ascii_alphabetic)
        {
            return Ok(false);
        }
        let value = whole_number(&mut after);
        if is_lid {
            self.lid = value.and_then(|lid| lid.try_into().ok());
            *seen_lid = true;
        } else {
            self.lmc = match value.unwrap_or(0) {
                lmc if lmc <= MAX_LMC.into() => lmc as u8,
                lmc => return Err(format!("lmc {lmc} is above the highest LMC, {MAX_LMC}")),
            };
        }
        *line = after;
        Ok(true)
    }
}

/// Takes a number only if it is a word of its own, and so not the 4 of `4xHDR`.
#[inline(always)]
fn whole_number(line: &mut Scanner) -> Option<u64> {
    let mut after = *line;
    let value = match after.rest() {
        [b'0', b'x' | b'X', ..] => after.number()?,
        _ => after.decimal()?.into(),
    };
    let ends = match after.0 {
        [b'.' | b',', next, ..] => !next.is_ascii_digit(),
        [next, ..] => !next.is_ascii_alphanumeric(),
        [] => true,
    };
    ends.then(|| {
        *line = after;
        value
    })
}

impl RateCache {
    #[inline]
    fn parse(&mut self, word: &[u8]) -> Result<Rate, String> {
        match self.1 {
            Some(rate) if self.0 == word => Ok(rate),
            _ => {
                let rate = parse_rate(word)?;
                word.clone_into(&mut self.0);
                Ok(*self.1.insert(rate))
            }
        }
    }
}
