//! Loading whatever a user names as a fabric, and saving a snapshot.

use std::ffi::OsStr;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use madrigal_topology::{
    Columns, LoadError, Loaded, decode_text, open_source, read_file, read_stream, unpacked,
};

use crate::file::{MAX_FILE_BYTES, is_snapshot, too_large};
use crate::{Snapshot, replace};

/// How much of a file is read to tell its kind.
const OPENING_BYTES: u64 = 4096;

impl Snapshot {
    /// Loads a snapshot of any version; or as a [plan](Self::plan), a topology file, a dump, a cabling
    /// plan or a generator such as `fat-tree:HOSTS`. A file is told by its content, and may be gzipped
    /// or a pipe. `-` is standard input.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged, is past a limit, or is of a later version.
    pub fn load(source: impl AsRef<OsStr>) -> Result<Snapshot, LoadError> {
        Snapshot::load_with(source, None)
    }

    /// Like [`load`](Self::load). A cabling plan may have these `columns` in place of the usual.
    ///
    /// # Errors
    ///
    /// Those of [`load`](Self::load).
    pub fn load_with(
        source: impl AsRef<OsStr>,
        columns: Option<&Columns>,
    ) -> Result<Snapshot, LoadError> {
        let path = Path::new(source.as_ref());
        let Ok(file) = open_source(path) else {
            return madrigal_topology::load(path).map(Snapshot::from);
        };
        let unreadable = |error| LoadError::new(path, 0, format!("cannot read the file: {error}"));
        let about = file.metadata().map_err(unreadable)?;
        let unpacked = unpacked(path, file)?;
        let (mut input, mut text) = (decode_text(unpacked), Vec::new());
        let mut read = |text: &mut Vec<u8>, most| input.by_ref().take(most).read_to_end(text);
        read(&mut text, OPENING_BYTES).map_err(unreadable)?;
        if !is_snapshot(&text) {
            // Only a file that is opened by its name can include others.
            let loaded = if about.is_file() && path != Path::new("-") {
                read_file(path, columns)
            } else {
                read_stream(path, text.chain(input), columns)
            };
            return loaded.map(Snapshot::from);
        }
        if about.len() > MAX_FILE_BYTES {
            return Err(LoadError::new(path, 0, too_large()));
        }
        read(&mut text, MAX_FILE_BYTES).map_err(unreadable)?;
        Snapshot::parse(path, &text)
    }

    /// Saves it, gzipped if `path` ends in `.gz`. Until all of it is on the disk, an old file is as it was.
    ///
    /// # Errors
    ///
    /// If the file is read-only, or cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        replace(&path, |file| self.write_as(&path, file))
    }

    /// Writes to `out` what [`save`](Self::save) would put in a file of this name.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write_as(&self, name: impl AsRef<Path>, out: impl Write) -> io::Result<()> {
        let ending = name.as_ref().extension();
        if !ending.is_some_and(|ending| ending.eq_ignore_ascii_case("gz")) {
            return self.write(out);
        }
        let mut packer = BufWriter::new(GzEncoder::new(out, Compression::default()));
        self.write(&mut packer)?;
        packer.into_inner()?.finish().map(drop)
    }

    /// Like [`load`](Self::load), on another thread, for any runtime.
    ///
    /// # Errors
    ///
    /// Those of [`load`](Self::load).
    pub async fn load_async(source: impl AsRef<OsStr>) -> Result<Snapshot, LoadError> {
        let source = source.as_ref().to_owned();
        blocking::unblock(move || Snapshot::load(source)).await
    }

    /// Like [`save`](Self::save), on another thread, for any runtime.
    ///
    /// # Errors
    ///
    /// Those of [`save`](Self::save).
    pub async fn save_async(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let (snapshot, path) = (self.clone(), path.as_ref().to_owned());
        blocking::unblock(move || snapshot.save(path)).await
    }
}

impl From<Loaded> for Snapshot {
    fn from(loaded: Loaded) -> Snapshot {
        let mut plan = Snapshot::plan(loaded.topology);
        plan.contents().warnings = loaded.warnings;
        plan
    }
}
