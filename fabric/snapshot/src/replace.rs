//! Writing a file that a user names, without losing what is there.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};
use nix::unistd::{AccessFlags, eaccess, linkat};

const BUFFER_BYTES: usize = 64 << 10;
/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// Gives `path` what `contents` writes. Until all of that is on the disk, `path` is as it was.
///
/// The file keeps its permissions, and a symbolic link stays one. A pipe, a device, or a name for
/// an open descriptor such as `/dev/stdout` is written through instead. A killed process leaves
/// no temporary file, except on a file system that lacks `O_TMPFILE`, such as NFS.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("hosts");
/// madrigal_snapshot::replace(&path, |file| writeln!(file, "gpu001"))?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
/// The file is read-only, it or its folder cannot be written, or `contents` fails.
pub fn replace(
    path: impl AsRef<Path>,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    replace_unless(path, contents, || false)
}

/// Like [`replace`], but asks `is_cancelled` at the last moment at which an old file can be kept.
///
/// # Errors
/// Those of [`replace`], and [`ErrorKind::Interrupted`] if it was cancelled.
pub fn replace_unless(
    path: impl AsRef<Path>,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    is_cancelled: impl FnOnce() -> bool,
) -> io::Result<()> {
    if is_stream(&path) {
        return fill(&open_stream(path.as_ref())?, contents);
    }
    let path = links(path.as_ref()).last().unwrap_or_default();
    let (old, folder) = (writable(&path)?, folder_of(&path));
    let mut options = File::options();
    options.write(true);
    options.mode(old.as_ref().map_or(0o666, |_| 0o600));
    // The name is hidden, and has an ending that no collector of files looks for.
    let mut names = tempfile::Builder::new();
    names.prefix(".madrigal-").suffix(".tmp");
    let (new, name) = match open_unnamed(options.clone(), folder) {
        Some(file) => (file, None),
        None => {
            let named = names.make_in(folder, |name| options.create_new(true).open(name))?;
            let (file, name) = named.into_parts();
            (file, Some(name))
        }
    };
    if let Some(old) = &old {
        // Anyone but root can keep at most the group.
        let _ = fchown(&new, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(&new, None, Some(old.gid())));
        new.set_permissions(old.permissions())?;
    }
    fill(&new, contents)?;
    new.sync_all()?;
    if old.is_some() && is_cancelled() {
        let cause = "interrupted, so it is left as it was";
        return Err(io::Error::new(ErrorKind::Interrupted, cause));
    }
    let (unnamed, follow) = (descriptor_path(&new), AtFlags::AT_SYMLINK_FOLLOW);
    let link = |name: &Path| Ok(linkat(AT_FDCWD, &unnamed, AT_FDCWD, name, follow)?);
    match name {
        Some(name) => name.persist(&path)?,
        None => names.make_in(folder, link)?.persist(&path)?,
    }
    // Should this fail, a power cut brings back the previous file, which is whole.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Opens `path` for what is written as it happens, such as a capture or a log. A regular file is
/// emptied, or made with `mode`; anything else is written through, as by [`replace`].
///
/// # Errors
/// The file is read-only, or cannot be opened.
pub fn create(path: impl AsRef<Path>, mode: u32) -> io::Result<File> {
    if is_stream(&path) {
        return open_stream(path.as_ref());
    }
    writable(path.as_ref())?;
    let mut options = File::options();
    options.write(true).create(true).truncate(true);
    options.mode(mode).open(path)
}

/// Whether `path` is written through: it is no regular file, or it names an open descriptor.
pub fn is_stream(path: impl AsRef<Path>) -> bool {
    let in_proc = |link: PathBuf| {
        fs::canonicalize(folder_of(&link)).is_ok_and(|folder| folder.starts_with("/proc"))
    };
    fs::metadata(&path).is_ok_and(|file| !file.is_file()) || links(path.as_ref()).any(in_proc)
}

fn open_stream(path: &Path) -> io::Result<File> {
    let (target, opened) = (fs::metadata(path)?, File::options().append(true).open(path));
    // A file that is opened again has an offset of its own, so the shell's next command would
    // write over ours. A socket, or another user's pipe, cannot be opened again at all.
    if target.is_file() || opened.is_err() {
        for standard in [io::stdout().as_fd(), io::stderr().as_fd()] {
            let file = File::from(standard.try_clone_to_owned()?);
            let about = file.metadata()?;
            if (about.dev(), about.ino()) == (target.dev(), target.ino()) {
                return Ok(file);
            }
        }
    }
    opened
}

/// The file at `path`, if there is one. Neither a rename nor root would heed its permissions.
fn writable(path: &Path) -> io::Result<Option<Metadata>> {
    let old = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        old => old?,
    };
    if old.permissions().readonly() || eaccess(path, AccessFlags::W_OK).is_err() {
        let cause = "the file is read-only";
        return Err(io::Error::new(ErrorKind::PermissionDenied, cause));
    }
    Ok(Some(old))
}

/// A file that vanishes with the process. It gets a name through `/proc`, which may be absent.
fn open_unnamed(mut options: fs::OpenOptions, folder: &Path) -> Option<File> {
    let file = options.custom_flags(OFlag::O_TMPFILE.bits()).open(folder);
    file.ok().filter(|file| descriptor_path(file).exists())
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn fill(file: &File, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file);
    contents(&mut writer)?;
    writer.flush()
}

/// `path`, and then the target of each symbolic link. The last need not exist yet.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS + 1)
}

fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|parent| *parent != Path::new(""));
    folder.unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn the_old_file_stands_until_the_new_is_whole_and_wanted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("fabric");
        fs::write(&path, "old").unwrap();
        let failed = replace(&path, |out| {
            out.write_all(&vec![0; 3 * BUFFER_BYTES])?;
            assert_eq!(fs::read(&path)?, b"old");
            Err(ErrorKind::StorageFull.into())
        });
        assert_eq!(failed.unwrap_err().kind(), ErrorKind::StorageFull);
        let cancelled = replace_unless(&path, |out| out.write_all(b"new"), || true);
        assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Interrupted);
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn links_and_permissions_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let (link, file) = (folder.path().join("link"), folder.path().join("file"));
        symlink("file", &link).unwrap();
        replace(&link, |out| out.write_all(b"first")).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        replace(&link, |out| out.write_all(b"second")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"second");
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }

    #[test]
    fn a_loop_of_links_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link");
        symlink("link", &link).unwrap();
        replace(&link, |out| out.write_all(b"new")).unwrap_err();
        assert!(link.is_symlink());
    }
}
