//! Cutting a stream into lines, in constant memory.

use std::io::{self, Read};

use memchr::memchr;

use crate::limits::{MAX_FILE_BYTES, MAX_LINE_BYTES, MAX_LINES};

use super::syntax::starts_statement;

const BUFFER_BYTES: usize = 2 * MAX_LINE_BYTES;

#[derive(Debug, thiserror::Error)]
pub(super) enum InputError {
    #[error("cannot read the file: {0}")]
    Io(#[from] io::Error),
    #[error("the line is longer than the limit of {} KiB", MAX_LINE_BYTES >> 10)]
    LongLine,
    #[error("the input is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("the input has more than the limit of {MAX_LINES} lines")]
    TooManyLines,
    #[error("the file is compressed; unpack it first")]
    Compressed,
}

/// What has been read of a file and all that it includes.
#[derive(Default)]
pub(super) struct Budget {
    bytes: u64,
    lines: u32,
}

impl Budget {
    pub fn check(&self, more_bytes: u64) -> Result<(), InputError> {
        match self.bytes.saturating_add(more_bytes) > MAX_FILE_BYTES {
            true => Err(InputError::TooLarge),
            false => Ok(()),
        }
    }
}

pub(super) struct Lines<'a> {
    input: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    at_end: bool,
    /// LF, or CR in a file that has no other line ends.
    terminator: u8,
    /// Whether the buffer holds a CR, without which a line needs no second look.
    has_returns: bool,
    number: u32,
}

impl<'a> Lines<'a> {
    pub fn new(mut input: impl Read + 'a, budget: &mut Budget) -> Result<Self, InputError> {
        let mut magic = Vec::new();
        input.by_ref().take(4).read_to_end(&mut magic)?;
        let whole = io::Cursor::new(magic.clone()).chain(input);
        let input: Box<dyn Read> = match magic[..] {
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd] | [0xfd, b'7', b'z', b'X'] => {
                return Err(InputError::Compressed);
            }
            [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0] => {
                Box::new(Utf16::new(whole, u16::from_le_bytes))
            }
            [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255] => {
                Box::new(Utf16::new(whole, u16::from_be_bytes))
            }
            _ => Box::new(whole),
        };
        let mut lines = Lines {
            input,
            buffer: vec![0; BUFFER_BYTES],
            start: 0,
            end: 0,
            at_end: false,
            terminator: b'\n',
            has_returns: false,
            number: 0,
        };
        lines.refill(budget)?;
        if lines.has_returns && memchr(b'\n', &lines.buffer[..lines.end]).is_none() {
            lines.terminator = b'\r';
        }
        Ok(lines)
    }

    /// The number of the last line given, or of the one that could not be read.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The next line without its end, and whether it may hold a CR.
    #[inline]
    pub fn next(&mut self, budget: &mut Budget) -> Result<Option<(&[u8], bool)>, InputError> {
        self.number += 1;
        let length = loop {
            let rest = &self.buffer[self.start..self.end];
            match memchr(self.terminator, rest) {
                Some(length) => break length,
                None if rest.len() > MAX_LINE_BYTES => return Err(InputError::LongLine),
                None if !self.at_end => self.refill(budget)?,
                None if rest.is_empty() => return Ok(None),
                None => break rest.len(),
            }
        };
        budget.lines += 1;
        if length > MAX_LINE_BYTES {
            return Err(InputError::LongLine);
        } else if budget.lines > MAX_LINES {
            return Err(InputError::TooManyLines);
        }
        let line = &self.buffer[self.start..][..length];
        self.start = self.end.min(self.start + length + 1);
        Ok(Some((line, self.has_returns)))
    }

    fn refill(&mut self, budget: &mut Budget) -> Result<(), InputError> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while self.end < BUFFER_BYTES && !self.at_end {
            let count = match self.input.read(&mut self.buffer[self.end..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                result => result?,
            };
            budget.check(count as u64)?;
            budget.bytes += count as u64;
            self.end += count;
            self.at_end = count == 0;
        }
        self.has_returns = memchr(b'\r', &self.buffer[..self.end]).is_some();
        Ok(())
    }
}

/// Cuts a line at each CR that a statement follows, and drops the other CRs.
pub(super) fn split_at_returns(line: &[u8]) -> Vec<Vec<u8>> {
    let mut lines: Vec<Vec<u8>> = Vec::new();
    for piece in line.split(|&byte| byte == b'\r') {
        match lines.last_mut() {
            Some(last) if !starts_statement(piece) => last.extend_from_slice(piece),
            _ => lines.push(piece.to_vec()),
        }
    }
    lines
}

/// Turns UTF-16, as Windows shells write it, into UTF-8.
struct Utf16<R> {
    input: R,
    unit: fn([u8; 2]) -> u16,
    decoded: io::Cursor<Vec<u8>>,
}

impl<R: Read> Utf16<R> {
    fn new(input: R, unit: fn([u8; 2]) -> u16) -> Self {
        let decoded = io::Cursor::default();
        Utf16 {
            input,
            unit,
            decoded,
        }
    }

    fn read_units(&mut self, count: u64, units: &mut Vec<u16>) -> io::Result<()> {
        let mut bytes = Vec::new();
        self.input
            .by_ref()
            .take(2 * count)
            .read_to_end(&mut bytes)?;
        units.extend(bytes.as_chunks().0.iter().copied().map(self.unit));
        Ok(())
    }
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.position() == self.decoded.get_ref().len() as u64 {
            let mut units = Vec::new();
            self.read_units(1 << 14, &mut units)?;
            if let Some(0xd800..0xdc00) = units.last() {
                self.read_units(1, &mut units)?;
            }
            self.decoded = io::Cursor::new(String::from_utf16_lossy(&units).into_bytes());
        }
        self.decoded.read(buffer)
    }
}
