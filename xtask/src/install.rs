//! Building the command with its shared libraries, and installing them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use madrigal_link::{SharedLibrary, UMAD};

use crate::workspace::{cargo, run, target};

const LIBRARIES: [SharedLibrary; 1] = [UMAD];

#[derive(clap::Args)]
pub struct Build {
    /// The cargo profile to build with.
    #[arg(long, value_name = "NAME", default_value = "release")]
    profile: String,
}

#[derive(clap::Args)]
pub struct Options {
    /// Install into DIR/bin and DIR/lib.
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Put the prefix under DIR, for packaging.
    #[arg(long, value_name = "DIR")]
    destdir: Option<PathBuf>,
    #[command(flatten)]
    build: Build,
}

impl Build {
    pub fn run(&self) -> Result<()> {
        println!("{}", build(&self.profile)?.join("madrigal").display());
        Ok(())
    }
}

/// Builds the command and, beside it, the libraries. Gives the command's folder.
pub fn build(profile: &str) -> Result<PathBuf> {
    let folder = target().join(if profile == "dev" { "debug" } else { profile });
    run(cargo().args(["build", "--package", "madrigal-cli", "--profile", profile]))?;
    for library in LIBRARIES {
        // With an rlib among the crate types, cargo would leave out link-time optimisation.
        let only_static = ["rustc", "--lib", "--crate-type", "staticlib"];
        run(cargo()
            .args(only_static)
            .args(["--package", library.package, "--profile", profile]))?;
        let archive = folder.join(library.archive_stem() + ".a");
        let linked = library.link(&archive, &library.path_under(&folder));
        linked.with_context(|| format!("cannot link {}", library.soname))?;
    }
    Ok(folder)
}

pub fn install(options: &Options) -> Result<()> {
    let built = build(&options.build.profile)?;
    let prefix = std::path::absolute(&options.prefix)?;
    let root = match &options.destdir {
        Some(destdir) => destdir.join(prefix.strip_prefix("/")?),
        None => prefix,
    };
    place(&built.join("madrigal"), &root.join("bin/madrigal"), 0o755)?;
    for library in LIBRARIES {
        place(
            &library.path_under(&built),
            &library.path_under(&root),
            0o644,
        )?;
    }
    Ok(())
}

/// Replaces `to` in one step, so that a program that is running from it is not harmed.
fn place(from: &Path, to: &Path, mode: u32) -> Result<()> {
    let copy = || -> Result<()> {
        let folder = to.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        fs::copy(from, &draft)?;
        fs::set_permissions(&draft, fs::Permissions::from_mode(mode))?;
        Ok(draft.persist(to).map(drop)?)
    };
    copy().with_context(|| format!("cannot install {}", to.display()))?;
    println!("{}", to.display());
    Ok(())
}
