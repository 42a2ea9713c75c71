//! Taking words and numbers off the front of a line.

/// What pasting leaves between words: the no-break space, and the two spaces of no width.
pub(super) const ODD_SPACES: [&str; 3] = ["\u{a0}", "\u{200b}", "\u{feff}"];

/// The part of a line not yet read. Each method first skips blanks.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a>(pub &'a [u8]);

impl<'a> Scanner<'a> {
    /// The next byte that is not blank.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.0.first()? {
                byte @ 0x21..0x7f => return Some(byte),
                b' ' | b'\t' => self.0 = &self.0[1..],
                byte => match odd_blank(self.0) {
                    0 => return Some(byte),
                    length => self.0 = &self.0[length..],
                },
            }
        }
    }

    #[inline(always)]
    pub fn rest(&mut self) -> &'a [u8] {
        self.peek();
        self.0
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        if found {
            self.0 = &self.0[1..];
        }
        found
    }

    /// Takes `word`, in any case.
    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let Some((start, rest)) = self.rest().split_at_checked(word.len()) else {
            return false;
        };
        let found = start == word.as_bytes() || start.eq_ignore_ascii_case(word.as_bytes());
        if found {
            self.0 = rest;
        }
        found
    }

    #[inline(always)]
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !wanted(byte));
        let taken;
        (taken, self.0) = rest.split_at(length.unwrap_or(rest.len()));
        taken
    }

    /// Takes all up to the next blank, and at least one byte if there is any.
    #[inline(always)]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.take_while(|byte| byte.is_ascii_graphic());
        match self.0.split_at_checked(1) {
            Some((odd, rest)) if word.is_empty() => {
                self.0 = rest;
                odd
            }
            _ => word,
        }
    }

    /// Takes all up to `end`, and `end` too.
    #[inline(always)]
    pub fn until(&mut self, end: u8) -> Option<&'a [u8]> {
        let length = memchr::memchr(end, self.0)?;
        let taken = &self.0[..length];
        self.0 = &self.0[length + 1..];
        Some(taken)
    }

    /// Takes decimal digits; too large a number comes out as `u32::MAX`.
    #[inline(always)]
    pub fn decimal(&mut self) -> Option<u32> {
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let push =
            |sum: u32, digit: &u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
        (!digits.is_empty()).then(|| digits.iter().fold(0, push))
    }

    /// Takes a decimal number, or a hex one after `0x`.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        match self.rest() {
            [b'0', b'x' | b'X', ..] => hex(self.take_while(|byte| byte.is_ascii_alphanumeric())),
            _ => {
                let digits = self.take_while(|byte| byte.is_ascii_digit());
                str::from_utf8(digits).ok()?.parse().ok()
            }
        }
    }
}

/// The length of the rarer kind of blank that `text` starts with, or 0.
#[cold]
fn odd_blank(text: &[u8]) -> usize {
    match text {
        [b'\r' | b'\n' | 0x0b | 0x0c | 0x1a, ..] => 1,
        // A terminal's colour or cursor sequence.
        [0x1b, b'[', rest @ ..] => rest.iter().position(|&b| b >= 0x40).map_or(0, |at| at + 3),
        _ => {
            let is_next = |blank: &&str| text.starts_with(blank.as_bytes());
            ODD_SPACES.into_iter().find(is_next).map_or(0, str::len)
        }
    }
}

/// The value of each hex digit; 0xff for other bytes.
const DIGITS: [u8; 256] = {
    let mut table = [0xff; 256];
    let mut byte = 0;
    while byte < 128 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            table[byte] = value as u8;
        }
        byte += 1;
    }
    table
};

/// The value of 1 to 16 hex digits and nothing else.
#[inline(always)]
pub(crate) fn hex_digits(digits: &[u8]) -> Option<u64> {
    let (mut value, mut all) = (0u64, 0);
    for &byte in digits {
        let digit = DIGITS[usize::from(byte)];
        value = value << 4 | u64::from(digit);
        all |= digit;
    }
    (all < 16 && (1..=16).contains(&digits.len())).then_some(value)
}

/// The value of a hex number, with or without `0x`.
#[inline]
pub(super) fn hex(text: &[u8]) -> Option<u64> {
    match text.trim_ascii() {
        [b'0', b'x' | b'X', digits @ ..] | digits => hex_digits(digits),
    }
}
