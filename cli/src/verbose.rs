//! `--verbose`: what the library has to say, on standard error.

use std::io::{self, Write};

use crate::output::note;

/// Prints the library's information and warnings from now on.
pub fn start() {
    let subscriber = tracing_subscriber::fmt().without_time().with_level(false);
    subscriber.with_target(false).with_writer(|| Notes).init();
}

/// Takes one whole line in each write.
struct Notes;

impl Write for Notes {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        note(String::from_utf8_lossy(line).trim());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
