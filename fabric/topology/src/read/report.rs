//! What the reader has to say about a file.

use std::fmt;
use std::path::{Path, PathBuf};

use madrigal_wire::printable;

/// The most warnings that one load reports in full.
const MAX_WARNINGS: usize = 20;
/// The most bytes of a file that a message quotes.
const EXCERPT_BYTES: usize = 60;

macro_rules! located_message {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        /// It prints as `FILE:LINE: CAUSE`.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name {
            file: PathBuf,
            line: u32,
            cause: String,
        }

        impl $name {
            /// A message about a line of `file`, or about all of it if `line` is 0.
            pub fn new(file: &Path, line: u32, cause: String) -> Self {
                let file = file.to_owned();
                Self { file, line, cause }
            }

            /// The file, which may be an included one.
            pub fn file(&self) -> &Path {
                &self.file
            }

            /// The line, counted from 1, unless this is about the whole file.
            pub fn line(&self) -> Option<u32> {
                (self.line != 0).then_some(self.line)
            }

            /// What is wrong.
            pub fn cause(&self) -> &str {
                &self.cause
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&printable(self.file.as_os_str().as_encoded_bytes()))?;
                if let Some(line) = self.line() {
                    write!(f, ":{line}")?;
                }
                write!(f, ": {}", self.cause)
            }
        }
    };
}

located_message! {
    /// Why a fabric cannot be loaded.
    LoadError
}
located_message! {
    /// Something odd about a fabric that was loaded all the same.
    Warning
}

impl std::error::Error for LoadError {}

/// A line of one of the files read; line 0 is the whole file.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub file: u32,
    pub line: u32,
}

/// The files read so far and the warnings about them.
#[derive(Default)]
pub(super) struct Report {
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
    left_out: usize,
}

impl Report {
    pub fn path(&self, place: Place) -> &Path {
        &self.files[place.file as usize]
    }

    #[cold]
    pub fn error(&self, place: Place, cause: impl fmt::Display) -> LoadError {
        LoadError::new(self.path(place), place.line, cause.to_string())
    }

    #[cold]
    pub fn warn(&mut self, place: Place, cause: impl fmt::Display) {
        if self.warnings.len() >= MAX_WARNINGS {
            self.left_out += 1;
        } else {
            self.warn_always(place, cause);
        }
    }

    /// For the few warnings that a flood of others must not push out.
    pub fn warn_always(&mut self, place: Place, cause: impl fmt::Display) {
        let warning = Warning::new(self.path(place), place.line, cause.to_string());
        self.warnings.push(warning);
    }

    /// Says how many warnings were left out. Only `warn_always` may follow.
    pub fn close(&mut self) {
        let count = self.left_out;
        if count != 0 {
            self.warn_always(Place::default(), format!("{count} more warnings"));
        }
    }

    /// Names `other` in a message about `place`.
    pub fn refer(&self, place: Place, other: Place) -> String {
        if place.file == other.file {
            return format!("line {}", other.line);
        }
        let path = self.path(other).as_os_str().as_encoded_bytes();
        format!("{}:{}", printable(path), other.line)
    }
}

/// The start of `text`, safe to show, in backquotes.
pub fn excerpt(text: &[u8]) -> String {
    let (start, rest) = text.split_at(text.len().min(EXCERPT_BYTES));
    let more = if rest.is_empty() { "" } else { "..." };
    let start = start.iter();
    let start: Vec<u8> = start.map(|&b| if b == b'\t' { b' ' } else { b }).collect();
    let pieces: Vec<_> = start.split(|&b| b == 0).map(printable).collect();
    format!("`{}{more}`", pieces.join("\\x00"))
}
