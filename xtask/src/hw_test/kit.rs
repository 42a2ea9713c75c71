//! A folder with the suite and its C programs, which runs wherever it is copied to.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use madrigal_link::{MADRIGAL, Tree};

use crate::install::{build_library, built_folder};
use crate::workspace::{cargo, cc, root, run, stdout_of};

const SUITE: &str = "madrigal-hw-tests";

/// Begins the line of a program's source that names its pkg-config packages.
const PACKAGES: &str = "// Packages:";

pub struct Kit {
    pub folder: PathBuf,
    /// The installed programs that the chosen tests call.
    pub stock: Vec<String>,
    profile: String,
    /// Where libmadrigal is installed to compile against, once it is.
    prefix: Option<tempfile::TempDir>,
}

impl Kit {
    pub fn new(parent: &Path, profile: &str) -> Result<Kit> {
        let folder = parent.join("kit");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(folder.join("bin"))?;
        let kit = Kit {
            folder,
            stock: Vec::new(),
            profile: profile.to_owned(),
            prefix: None,
        };
        kit.add_built(SUITE, SUITE)?;
        Ok(kit)
    }

    fn add_built(&self, package: &str, program: &str) -> Result<()> {
        let build = ["build", "--quiet", "--profile", &self.profile];
        run(cargo().args(build).args(["--package", package]))?;
        let built = built_folder(&self.profile).join(program);
        fs::copy(built, self.folder.join("bin").join(program))?;
        Ok(())
    }

    pub fn suite(&self) -> Command {
        Command::new(self.folder.join("bin").join(SUITE))
    }

    /// Builds the programs that a run with these arguments calls.
    pub fn add_programs(&mut self, arguments: &[String]) -> Result<()> {
        for line in stdout_of(self.suite().arg("--programs").args(arguments))?.lines() {
            match line
                .split_once(' ')
                .context("the suite's list is garbled")?
            {
                ("stock", name) => self.stock.push(name.to_owned()),
                (_, "madrigal") => self.add_built("madrigal-cli", "madrigal")?,
                (_, name) => self.compile(name)?,
            }
        }
        Ok(())
    }

    /// A program whose packages are not installed is left out, and its tests say so.
    fn compile(&mut self, name: &str) -> Result<()> {
        let source = root().join(format!("hw-tests/programs/{name}.c"));
        let text = fs::read_to_string(&source)
            .with_context(|| format!("cannot read {}", source.display()))?;
        let packages = text.lines().find_map(|line| line.strip_prefix(PACKAGES));
        let packages = packages.with_context(|| format!("{name}.c has no line {PACKAGES:?}"))?;
        let mut pkg_config = Command::new("pkg-config");
        if packages.contains("madrigal") {
            pkg_config.env("PKG_CONFIG_PATH", self.libmadrigal()?);
        }
        pkg_config.args(["--cflags", "--libs"]);
        let flags = match stdout_of(pkg_config.args(packages.split_whitespace())) {
            Ok(flags) => flags,
            Err(error) => {
                eprintln!("{name} is not built: {error:#}");
                return Ok(());
            }
        };
        run(cc()
            .args(["-O2", "-Wall", "-Wextra", "-pthread", "-o"])
            .args([self.folder.join("bin").join(name), source])
            .args(flags.split_whitespace())
            .arg("-Wl,-rpath,$ORIGIN/../lib"))
    }

    /// Adds libmadrigal, and gives the search path for its pkg-config files.
    fn libmadrigal(&mut self) -> Result<OsString> {
        let prefix = match self.prefix.take() {
            Some(prefix) => prefix,
            None => {
                let (archive, shared) = build_library(MADRIGAL, &self.profile)?;
                let prefix = tempfile::tempdir()?;
                Tree::new(prefix.path(), None)?.add_libmadrigal(&shared, &archive)?;
                let inside = MADRIGAL.path_under(Path::new(""));
                Tree::new(&self.folder, None)?.copy(&shared, inside, 0o644)?;
                prefix
            }
        };
        let own = self.prefix.insert(prefix).path().join("lib/pkgconfig");
        let mut path = own.into_os_string();
        if let Some(others) = std::env::var_os("PKG_CONFIG_PATH") {
            path.extend([":".into(), others]);
        }
        Ok(path)
    }
}
