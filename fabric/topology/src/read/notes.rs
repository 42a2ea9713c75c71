//! The LIDs, rate and options that follow the id on a header line or a port line.

use madrigal_wire::Lid;
use memchr::{memchr, memrchr};

use crate::builder::MAX_LMC;

use super::fields::expected;
use super::rate::{Masks, Rate, looks_like_rate, parse_rate};
use super::scan::Scanner;

/// A LID and an LMC. Each is 0 unless it is given.
#[derive(Clone, Copy, Default)]
pub(super) struct Address {
    pub lid: Lid,
    pub lmc: u8,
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
                    let choices = "`w=`, `s=`, `e=`, a rate such as `4xHDR`, or `#`";
                    return Err(expected(choices, start));
                }
                self.rate = Some(rates.parse(word)?);
            }
        }
        Ok(())
    }

    /// `by_tool` says that a program wrote the line, so that its comment is data and not prose.
    #[inline]
    pub fn read_port_comment(
        &mut self,
        line: Scanner,
        on_switch: bool,
        by_tool: bool,
        rates: &mut RateCache,
    ) -> Result<(), String> {
        let comment = line.0;
        if self.read_exact_comment(comment, on_switch, rates).is_some() {
            return Ok(());
        }
        let (Some(open), Some(close)) = (memchr(b'"', comment), memrchr(b'"', comment)) else {
            return self.read_comment(line, !on_switch, Some(by_tool), rates);
        };
        if open == close && by_tool {
            return Err("the peer's description has no closing quote".into());
        }
        self.read_comment(Scanner(&comment[..open]), !on_switch, Some(by_tool), rates)?;
        self.read_comment(Scanner(&comment[close + 1..]), false, Some(by_tool), rates)
    }

    /// The fast path: a comment exactly as `ibnetdiscover` writes it, with the last line's rate.
    #[inline(always)]
    fn read_exact_comment(
        &mut self,
        comment: &[u8],
        on_switch: bool,
        rates: &RateCache,
    ) -> Option<()> {
        let (mut rest, mut own) = (comment, self.own);
        if !on_switch {
            own.lid = Lid(labelled(&mut rest, b" lid ")?);
            own.lmc = labelled(&mut rest, b" lmc ").filter(|&lmc| lmc <= MAX_LMC.into())? as u8;
        }
        let rest = rest.strip_prefix(b" \"")?;
        let rest = rest.strip_suffix(&rates.0[..])?.strip_suffix(b" ")?;
        let close = rest.iter().rposition(|&byte| byte == b'"')?;
        let mut tail = &rest[close + 1..];
        let peer_lid = labelled(&mut tail, b" lid ").filter(|_| tail.is_empty())?;
        self.rate = Some(rates.1?);
        (self.own, self.peer.lid) = (own, Lid(peer_lid));
        Some(())
    }

    /// Picks the fields out of a comment. A first LID is the line's `own` or else the peer's.
    /// `link` is `None` on a header line, and otherwise says whether a bad rate is an error.
    #[inline(always)]
    pub fn read_comment(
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
            // After a rate, `w=` and `s=` are no masks: `ibnetdiscover --full` prints codes there.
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

/// Takes `label` and the decimal number right after it.
#[inline(always)]
fn labelled(text: &mut &[u8], label: &[u8; 5]) -> Option<u16> {
    let mut line = Scanner(text.strip_prefix(label)?);
    let value = line.decimal()?.try_into().ok()?;
    *text = line.0;
    Some(value)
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
            self.lid = Lid(value.and_then(|lid| lid.try_into().ok()).unwrap_or(0));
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
