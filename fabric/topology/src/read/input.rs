//! Opening a file that a user names.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::lines::InputError;
use super::{LoadError, open_text};

/// No text begins with this byte, and every file of gzip does.
const GZIP_START: u8 = 0x1f;

/// Opens the file at `path`, or standard input for `-`.
///
/// # Errors
/// If the file cannot be opened.
pub fn open_source(path: &Path) -> Result<File, LoadError> {
    if path != Path::new("-") {
        return open_text(path);
    }
    let input = io::stdin().as_fd().try_clone_to_owned();
    input
        .map(File::from)
        .map_err(|error| unreadable(path, error))
}

/// The bytes of `file`, which may be gzipped.
///
/// # Errors
/// If the file cannot be read.
pub fn unpacked(path: &Path, file: File) -> Result<Box<dyn Read>, LoadError> {
    let mut file = BufReader::new(file);
    let start = file.fill_buf().map_err(|error| unreadable(path, error))?;
    Ok(match start.first() {
        Some(&GZIP_START) => Box::new(MultiGzDecoder::new(file)),
        _ => Box::new(file),
    })
}

fn unreadable(path: &Path, error: io::Error) -> LoadError {
    LoadError::new(path, 0, InputError::from(error).to_string())
}
