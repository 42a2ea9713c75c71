//! The files that a command writes, and those that it must not.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use madrigal::{file, topology};

use crate::signals;

/// Replaces `path` whole. After a signal to stop, an old file is kept and no temporary is left.
pub fn replace(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write = || file::replace_unless(path, contents, signals::has_arrived);
    // A pipe can block for ever, and has no temporary file.
    let written = if file::is_stream(path) {
        write()
    } else {
        signals::defer_death(write)
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub fn refuse_if(is_read: bool, output: &Path) -> Result<()> {
    let name = output.display();
    ensure!(!is_read, "cannot write {name}: this command also reads it");
    Ok(())
}

/// Whether both are one regular file, by whatever links, or would be once it is made.
pub fn is_same(a: &Path, b: &Path) -> bool {
    let place = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        let folder = path.parent()?.canonicalize().ok()?;
        Some(folder.join(path.file_name()?))
    };
    match (fs::metadata(a), fs::metadata(b)) {
        (Ok(a), Ok(b)) => a.is_file() && (a.dev(), a.ino()) == (b.dev(), b.ino()),
        _ => place(a).is_some_and(|a| Some(a) == place(b)),
    }
}

/// Whether `output` is the fabric's file `source`, or one that it includes.
pub fn is_part_of(output: &Path, source: &Path) -> bool {
    // The search for includes reads the source, which a pipe would not survive. It is needless
    // for an output that has nothing to lose.
    let has_text = |path| fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0);
    let is_output = |file: &PathBuf| is_same(output, file);
    has_text(output) && has_text(source) && topology::files_of(source).iter().any(is_output)
}
