//! Opening whatever a user names as a fabric.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use madrigal_topology::{LoadError, Loaded};

use crate::file::{MAX_FILE_BYTES, is_snapshot, too_large};
use crate::{Snapshot, parse};

/// How much of a file is read to tell its kind.
const OPENING_BYTES: u64 = 4096;

/// A stored or generated fabric.
#[derive(Debug)]
pub enum Source {
    /// A snapshot file.
    Snapshot(Snapshot),
    /// Anything that [`madrigal_topology::load`] takes.
    Topology(Loaded),
}

/// Opens a snapshot, a topology file or a generator such as `fat-tree:HOSTS`. A file is told by
/// its content and read once, so it may be a pipe.
pub fn open(source: impl AsRef<OsStr>) -> Result<Source, LoadError> {
    let path = Path::new(source.as_ref());
    let Ok(file) = File::open(path) else {
        return madrigal_topology::load(path).map(Source::Topology);
    };
    let refuse = |cause| LoadError::new(path, 0, cause);
    let read = |text: &mut Vec<u8>, most: u64| {
        let read = (&file).take(most).read_to_end(text);
        read.map_err(|error| refuse(format!("cannot read the file: {error}")))
    };
    let size = file.metadata().ok().filter(|about| about.is_file());
    let size = size.map(|about| about.len());
    let mut text = Vec::new();
    read(&mut text, OPENING_BYTES)?;
    match (is_snapshot(&text), size) {
        (false, Some(_)) => madrigal_topology::load(path).map(Source::Topology),
        (false, None) => {
            madrigal_topology::read_stream(path, text.chain(file)).map(Source::Topology)
        }
        (true, Some(size)) if size > MAX_FILE_BYTES => Err(refuse(too_large())),
        (true, _) => {
            read(&mut text, MAX_FILE_BYTES)?;
            parse(path, &text).map(Source::Snapshot)
        }
    }
}
