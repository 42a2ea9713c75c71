//! Cutting a stream into lines, in constant memory.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr;

use crate::limits::{MAX_FILE_BYTES, MAX_LINE_BYTES, MAX_LINES};

use super::syntax::starts_statement;

const BUFFER_BYTES: usize = 2 * MAX_LINE_BYTES;

/// How files of gzip, zstd and xz begin.
const COMPRESSED: [&[u8]; 3] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zX"];

#[derive(Debug, thiserror::Error)]
pub(super) enum InputError {
    #[error("cannot read the file: {0}")]
    Io(#[from] io::Error),
    #[error("the line is longer than the limit of {} KiB", MAX_LINE_BYTES >> 10)]
    LongLine,
    #[error("the input is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error("the input has more than the limit of {MAX_LINES} lines")]
    TooManyLines,
    #[error("the file is compressed; unpack it first")]
    Compressed,
}

/// What has been read of a file and all that it includes.
pub(super) struct Budget {
    bytes: u64,
    lines: u64,
    most_bytes: u64,
    most_lines: u64,
}

impl Default for Budget {
    fn default() -> Budget {
        Budget {
            most_lines: MAX_LINES.into(),
            ..Budget::of_bytes(MAX_FILE_BYTES)
        }
    }
}

impl Budget {
    /// A budget with no limit on lines.
    pub fn of_bytes(most_bytes: u64) -> Budget {
        Budget {
            bytes: 0,
            lines: 0,
            most_bytes,
            most_lines: u64::MAX,
        }
    }

    pub fn check(&self, more_bytes: u64) -> Result<(), InputError> {
        let fits = self.bytes.saturating_add(more_bytes) <= self.most_bytes;
        fits.then_some(())
            .ok_or(InputError::TooLarge(self.most_bytes))
    }
}

/// The text of a file, without its byte order mark. UTF-16 that has one becomes UTF-8. All other
/// bytes pass unchanged, since a node's description need not be valid UTF-8.
pub fn decode_text(input: impl Read) -> impl Read {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.utf8_passthru(true).strip_bom(true).build(input)
}

pub(super) struct Lines<'a> {
    input: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    start: usize,
    at_end: bool,
    /// LF, or CR in a file that has no other line ends.
    terminator: u8,
    /// Whether the buffer holds a CR. If not, no line needs to be searched for one.
    has_returns: bool,
}

impl<'a> Lines<'a> {
    pub fn new(input: impl Read + 'a, budget: &mut Budget) -> Result<Self, InputError> {
        let mut lines = Lines {
            input: Box::new(decode_text(input)),
            buffer: Vec::with_capacity(BUFFER_BYTES),
            start: 0,
            at_end: false,
            terminator: b'\n',
            has_returns: false,
        };
        lines.refill(budget)?;
        let start = &lines.buffer;
        if COMPRESSED.iter().any(|magic| start.starts_with(magic)) {
            return Err(InputError::Compressed);
        } else if lines.has_returns && memchr(b'\n', start).is_none() {
            lines.terminator = b'\r';
        }
        Ok(lines)
    }

    /// The next line without its end, and whether it may hold a CR.
    #[inline]
    pub fn next(&mut self, budget: &mut Budget) -> Result<Option<(&[u8], bool)>, InputError> {
        let length = loop {
            let rest = &self.buffer[self.start..];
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
        } else if budget.lines > budget.most_lines {
            return Err(InputError::TooManyLines);
        }
        let line = &self.buffer[self.start..][..length];
        self.start = self.buffer.len().min(self.start + length + 1);
        Ok(Some((line, self.has_returns)))
    }

    fn refill(&mut self, budget: &mut Budget) -> Result<(), InputError> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let room = (BUFFER_BYTES - self.buffer.len()) as u64;
        let count = (&mut self.input).take(room).read_to_end(&mut self.buffer)? as u64;
        budget.check(count)?;
        budget.bytes += count;
        self.at_end = count < room;
        self.has_returns = memchr(b'\r', &self.buffer).is_some();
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
