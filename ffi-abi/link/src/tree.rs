//! An installed tree: where each file goes, and how it gets there.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::{MADRIGAL, SYSTEM_LIBRARIES, source};

/// One of the library's interfaces.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    /// Its name for pkg-config, and that of its include folder.
    pub name: &'static str,
    description: &'static str,
}

/// The interfaces. Their base types conflict, so each has an include folder of its own.
pub const FAMILIES: [Family; 4] = [
    Family {
        name: "madrigal",
        description: "The madrigal InfiniBand management stack",
    },
    Family {
        name: "madrigal-iba",
        description: "The IbAccess general services interface, on madrigal",
    },
    Family {
        name: "madrigal-ibis",
        description: "The IBIS MAD controller and clients, on madrigal",
    },
    Family {
        name: "madrigal-winverbs",
        description: "WinVerbs, on madrigal",
    },
];

/// A prefix to install into.
#[derive(Clone, Debug)]
pub struct Tree {
    /// Where programs will find the files.
    prefix: PathBuf,
    /// Where they are written.
    root: PathBuf,
}

impl Tree {
    /// The tree at `prefix`, written under `destdir` if there is one.
    pub fn new(prefix: &Path, destdir: Option<&Path>) -> io::Result<Tree> {
        let prefix: PathBuf = std::path::absolute(prefix)?.components().collect();
        let root = match destdir {
            Some(destdir) => destdir.join(prefix.strip_prefix("/").unwrap_or(&prefix)),
            None => prefix.clone(),
        };
        Ok(Tree { prefix, root })
    }

    /// The folder that the files are written to.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Installs both forms of libmadrigal, with their headers and pkg-config files.
    pub fn add_libmadrigal(&self, shared: &Path, archive: &Path) -> io::Result<()> {
        self.copy(shared, MADRIGAL.path_under(Path::new("")), 0o644)?;
        self.link(MADRIGAL.soname, "lib/libmadrigal.so")?;
        self.copy(archive, "lib/libmadrigal.a", 0o644)?;
        self.copy_folder(&source("ffi-abi/include"), Path::new("include"))?;
        for family in FAMILIES {
            let path = format!("lib/pkgconfig/{}.pc", family.name);
            self.write(self.pkg_config(family)?.as_bytes(), path, 0o644)?;
        }
        Ok(())
    }

    /// Installs a copy of the file `from`.
    pub fn copy(&self, from: &Path, to: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        self.write(File::open(from).map_err(about("read", from))?, to, mode)
    }

    /// Replaces `to` in one step, so that a program that is running from it is not harmed.
    pub fn write(&self, mut content: impl Read, to: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        let to = self.root.join(to);
        let mut write = || {
            let folder = to.parent().unwrap_or(&self.root);
            make_folder(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            io::copy(&mut content, draft.as_file_mut())?;
            fs::set_permissions(&draft, Permissions::from_mode(mode))?;
            Ok(draft.persist(&to).map(drop)?)
        };
        write().map_err(about("install", &to))
    }

    /// Installs a copy of everything in the folder `from`.
    pub fn copy_folder(&self, from: &Path, to: &Path) -> io::Result<()> {
        for entry in fs::read_dir(from).map_err(about("read", from))? {
            let entry = entry?;
            let to = to.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                self.copy_folder(&entry.path(), &to)?;
            } else {
                self.copy(&entry.path(), to, 0o644)?;
            }
        }
        Ok(())
    }

    /// Installs a symbolic link to `target`.
    pub fn link(&self, target: &str, at: &str) -> io::Result<()> {
        let at = self.root.join(at);
        let draft = at.with_added_extension(std::process::id().to_string());
        let linked = symlink(target, &draft).and_then(|()| fs::rename(draft, &at));
        linked.map_err(about("install", &at))
    }

    fn pkg_config(&self, Family { name, description }: Family) -> io::Result<String> {
        let prefix = self.prefix.to_str().filter(|it| !it.contains(['\n', '$']));
        let prefix = prefix.ok_or_else(|| {
            io::Error::other("pkg-config needs a prefix in UTF-8, with no $ and no line break")
        })?;
        let mut escaped = String::new();
        for letter in prefix.chars() {
            escaped.extend(" \t\\\"'#".contains(letter).then_some('\\'));
            escaped.push(letter);
        }
        // The compiler adds the form of libgcc that suits the link.
        let private = SYSTEM_LIBRARIES.iter().filter(|it| **it != "-lgcc_s");
        Ok(format!(
            "prefix={escaped}\n\
             libdir=${{prefix}}/lib\n\
             includedir=${{prefix}}/include\n\
             \n\
             Name: {name}\n\
             Description: {description}\n\
             Version: {}\n\
             Cflags: -I${{includedir}}/{name}\n\
             Libs: -L${{libdir}} -lmadrigal\n\
             Libs.private: {}\n",
            env!("CARGO_PKG_VERSION"),
            private.copied().collect::<Vec<_>>().join(" "),
        ))
    }
}

/// Makes the folders that are missing readable by all, whatever the umask.
fn make_folder(folder: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let missing: Vec<_> = folder.ancestors().take_while(is_missing).collect();
    fs::create_dir_all(folder)?;
    let mut missing = missing.into_iter();
    missing.try_for_each(|folder| fs::set_permissions(folder, Permissions::from_mode(0o755)))
}

fn about(action: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    let what = format!("cannot {action} {}", path.display());
    move |error| io::Error::new(error.kind(), format!("{what}: {error}"))
}
