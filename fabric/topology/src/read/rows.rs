//! The rows of text with separated values.

use csv::{ByteRecord, ReaderBuilder};

use crate::limits::{MAX_LINE_BYTES, MAX_LINES};

use super::lines::InputError;

/// A line's number, and what is wrong with it.
pub(super) type Failure = (u32, String);

pub(super) struct Rows<'a> {
    text: &'a [u8],
    reader: csv::Reader<&'a [u8]>,
    record: ByteRecord,
    line_end: u8,
    /// Where the last row starts, and on which line.
    start: usize,
    line: u32,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a [u8], delimiter: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true);
        Rows {
            text,
            reader: builder.from_reader(text),
            record: ByteRecord::new(),
            line_end: memchr::memchr(b'\n', text).map_or(b'\r', |_| b'\n'),
            start: 0,
            line: 1,
        }
    }

    /// The next row that is not an empty line, and the line on which it starts.
    pub fn next(&mut self) -> Result<Option<(u32, &ByteRecord)>, Failure> {
        // The reader's own count of lines leaves out the empty ones before a row.
        let after = self.reader.position().byte() as usize;
        let ends = self.text[after..]
            .iter()
            .take_while(|it| b"\r\n".contains(it));
        let start = after + ends.count();
        let passed = memchr::memchr_iter(self.line_end, &self.text[self.start..start]).count();
        (self.start, self.line) = (start, self.line + passed as u32);
        let fail = |cause: &dyn ToString| Err((self.line, cause.to_string()));
        let ahead = self.text[start..].get(..=MAX_LINE_BYTES);
        if ahead.is_some_and(|it| memchr::memchr2(b'\n', b'\r', it).is_none()) {
            return fail(&InputError::LongLine);
        }
        match self.reader.read_byte_record(&mut self.record) {
            Ok(false) => Ok(None),
            Ok(true) if self.line > MAX_LINES => fail(&InputError::TooManyLines),
            Ok(true) => Ok(Some((self.line, &self.record))),
            Err(error) => fail(&error),
        }
    }
}
