//! Building the command with its shared libraries, and installing them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use madrigal_link::{MADRIGAL, SharedLibrary, Tree, UMAD, VERBS};
use xshell::cmd;

use crate::workspace::{root, shell, target};

const LIBRARIES: [SharedLibrary; 3] = [MADRIGAL, UMAD, VERBS];

#[derive(clap::Args)]
pub struct Build {
    /// The cargo profile to build with.
    #[arg(long, value_name = "NAME", default_value = "release")]
    pub profile: String,
}

#[derive(clap::Args)]
pub struct Options {
    /// Install into DIR/bin, DIR/include, DIR/lib and DIR/share.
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

/// Where cargo puts what it builds with a profile.
pub fn built_folder(profile: &str) -> PathBuf {
    target().join(if profile == "dev" { "debug" } else { profile })
}

/// Builds a package's programs, and gives their folder.
pub fn build_package(package: &str, profile: &str) -> Result<PathBuf> {
    let sh = shell()?;
    cmd!(sh, "cargo build -p {package} --profile {profile}").run()?;
    Ok(built_folder(profile))
}

/// Builds the command and, beside it, the libraries. Gives the command's folder.
pub fn build(profile: &str) -> Result<PathBuf> {
    for library in LIBRARIES {
        build_library(library, profile)?;
    }
    build_package("madrigal-cli", profile)
}

/// Builds a library, and gives the paths of its static and its shared form.
pub fn build_library(library: SharedLibrary, profile: &str) -> Result<(PathBuf, PathBuf)> {
    // With an rlib among the crate types, cargo would leave out link-time optimisation.
    let (sh, package) = (shell()?, library.package);
    let rustc = cmd!(sh, "cargo rustc --lib --crate-type staticlib -p {package}");
    rustc.args(["--profile", profile]).run()?;
    let folder = built_folder(profile);
    let archive = folder.join(library.archive_stem() + ".a");
    let shared = library.path_under(&folder);
    let linked = library.link(&archive, &shared);
    linked.with_context(|| format!("cannot link {}", library.soname))?;
    Ok((archive, shared))
}

pub fn install(options: &Options) -> Result<()> {
    let tree = Tree::new(&options.prefix, options.destdir.as_deref())?;
    let prefix = std::path::absolute(&options.prefix)?;
    fill(&tree, &build(&options.build.profile)?, &prefix)?;
    println!("installed into {}", tree.root().display());
    Ok(())
}

/// Installs what [`build`] has put into `built`, with the manuals, to be run from `prefix`.
pub fn fill(tree: &Tree, built: &Path, prefix: &Path) -> Result<()> {
    let archive = built.join(MADRIGAL.archive_stem() + ".a");
    tree.add_libmadrigal(&MADRIGAL.path_under(built), &archive)?;
    for library in [UMAD, VERBS] {
        let path = library.path_under(Path::new(""));
        tree.copy(&built.join(&path), &path, 0o644)?;
        tree.link(library.soname, &path.with_extension("").to_string_lossy())?;
    }
    tree.copy(&built.join("madrigal"), "bin/madrigal", 0o755)?;

    let share = tempfile::tempdir()?;
    let (sh, manuals) = (shell()?, share.path());
    cmd!(sh, "{built}/madrigal --write-manuals {manuals}").run()?;
    tree.copy_folder(manuals, Path::new("share"))?;
    let documents = Path::new("share/doc/madrigal");
    tree.copy_folder(&root().join("docs"), &documents.join("docs"))?;
    for name in ["README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        tree.copy(&root().join(name), documents.join(name), 0o644)?;
    }
    add_monitoring(tree, prefix)
}

/// Installs the exporter's units, rules and dashboard, for a command that runs from `prefix`.
fn add_monitoring(tree: &Tree, prefix: &Path) -> Result<()> {
    let folder = root().join("packaging");
    let program = prefix.join("bin/madrigal").display().to_string();
    // Systemd splits at spaces, and takes `%` for a specifier.
    let start = format!("ExecStart=\"{}\"", program.replace('%', "%%"));
    let template = std::fs::read_to_string(folder.join("madrigal-export@.service"))?;
    // A site with one fabric needs no name for it.
    let plain = template.replace("-%i", "").replace(" %i", "");
    for (mark, unit) in [("@", template), ("", plain)] {
        let unit = unit.replace("ExecStart=/usr/bin/madrigal", &start);
        tree.write(
            unit.as_bytes(),
            format!("lib/systemd/system/madrigal-export{mark}.service"),
            0o644,
        )?;
    }
    for name in ["alerts.yml", "dashboard.json"] {
        tree.copy(&folder.join(name), format!("share/madrigal/{name}"), 0o644)?;
    }
    Ok(())
}
