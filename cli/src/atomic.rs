//! Replacing a file whole, or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

const BUFFER_BYTES: usize = 64 << 10;
/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// Gives `path` what `contents` writes. Until all of that is on the disk, `path` is as it was.
///
/// A file keeps its permissions, and a symbolic link stays one. What cannot be replaced, such as
/// a pipe or a terminal, is written in place.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let written = match fs::metadata(path) {
        Ok(old) if !old.is_file() => File::create(path).and_then(|file| fill(&file, contents)),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        old => replace(&behind_links(path), old.ok(), contents),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn replace(
    path: &Path,
    old: Option<fs::Metadata>,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path.parent().filter(|parent| *parent != Path::new(""));
    let folder = folder.unwrap_or(Path::new("."));
    // Hidden, and with an ending that no collector of files looks for.
    let new = tempfile::Builder::new()
        .prefix(".madrigal-")
        .suffix(".tmp")
        .permissions(Permissions::from_mode(
            old.as_ref().map_or(0o666, |_| 0o600),
        ))
        .tempfile_in(folder)?;
    if let Some(old) = old {
        // Anyone but root can keep at most the group.
        let _ = fchown(&new, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(&new, None, Some(old.gid())));
        new.as_file().set_permissions(old.permissions())?;
    }
    fill(new.as_file(), contents)?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    // Should this fail, a power cut brings back the previous file, which is whole.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

fn fill(file: &File, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file);
    contents(&mut writer)?;
    writer.flush()
}

/// Unlike `canonicalize`, this follows a link to a file that does not exist yet.
fn behind_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            break;
        };
        path.pop();
        path.push(target);
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_old_file_stands_until_the_new_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("fabric");
        fs::write(&path, "old").unwrap();
        let error = write(&path, |out| {
            out.write_all(&vec![0; 3 * BUFFER_BYTES])?;
            assert_eq!(fs::read(&path)?, b"old");
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(error.unwrap_err().to_string().contains("fabric"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn links_and_permissions_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let (link, file) = (folder.path().join("link"), folder.path().join("file"));
        std::os::unix::fs::symlink("file", &link).unwrap();
        write(&link, |out| out.write_all(b"first")).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        write(&link, |out| out.write_all(b"second")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"second");
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o640);
    }
}
