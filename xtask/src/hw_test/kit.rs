//! A folder with the suite and its C programs, which runs wherever it is copied to.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use madrigal_link::{MADRIGAL, Tree, UMAD, VERBS};
use xshell::{Shell, cmd};

use crate::install::{build_library, build_package};
use crate::workspace::{cc, shell};

const SUITE: &str = "madrigal-hw-tests";

/// Begins the line of a program's source that names its pkg-config packages.
const PACKAGES: &str = "// Packages:";

pub struct Kit {
    pub folder: PathBuf,
    /// The installed programs that the chosen tests call.
    pub stock: Vec<String>,
    sh: Shell,
    profile: String,
    /// Where libmadrigal is installed to compile against, once it is.
    prefix: Option<tempfile::TempDir>,
}

impl Kit {
    pub fn new(parent: &Path, profile: &str) -> Result<Kit> {
        let (sh, folder) = (shell()?, parent.join("kit"));
        sh.remove_path(&folder)?;
        sh.create_dir(folder.join("bin"))?;
        let kit = Kit {
            folder,
            stock: Vec::new(),
            sh,
            profile: profile.to_owned(),
            prefix: None,
        };
        kit.add_built(SUITE, SUITE)?;
        Ok(kit)
    }

    fn add_built(&self, package: &str, program: &str) -> Result<()> {
        let built = build_package(package, &self.profile)?.join(program);
        Ok(self.sh.copy_file(built, self.folder.join("bin"))?)
    }

    pub fn suite(&self) -> Command {
        Command::new(self.folder.join("bin").join(SUITE))
    }

    /// Builds the programs that a run with these arguments calls.
    pub fn add_programs(&mut self, arguments: &[String]) -> Result<()> {
        let folder = &self.folder;
        let list = cmd!(self.sh, "{folder}/bin/{SUITE} --programs {arguments...}");
        for line in list.read()?.lines() {
            let program = line.split_once(' ');
            match program.context("the suite's list is garbled")? {
                ("stock", name) => self.stock.push(name.to_owned()),
                (_, "madrigal") => self.add_built("madrigal-cli", "madrigal")?,
                (_, name) => self.compile(name)?,
            }
        }
        Ok(())
    }

    /// Adds the libraries that put stock programs on the simulator.
    pub fn add_replacements(&self) -> Result<()> {
        for library in [UMAD, VERBS] {
            let (_, shared) = build_library(library, &self.profile)?;
            let inside = library.path_under(Path::new(""));
            Tree::new(&self.folder, None)?.copy(&shared, inside, 0o644)?;
        }
        Ok(())
    }

    /// A program whose packages are not installed is left out, and its tests say so.
    fn compile(&mut self, name: &str) -> Result<()> {
        let source = format!("hw-tests/programs/{name}.c");
        let text = self.sh.read_file(&source)?;
        let packages = text.lines().find_map(|line| line.strip_prefix(PACKAGES));
        let packages = packages.with_context(|| format!("{name}.c has no line {PACKAGES:?}"))?;
        let search = packages.contains("madrigal").then(|| self.libmadrigal());
        let search = search.transpose()?.map(|path| ("PKG_CONFIG_PATH", path));
        let packages = packages.split_whitespace();
        let pkg_config = cmd!(self.sh, "pkg-config --cflags --libs {packages...}");
        let flags = match pkg_config.envs(search).read() {
            Ok(flags) => flags,
            Err(error) => {
                eprintln!("{name} is not built: {error:#}");
                return Ok(());
            }
        };
        let (cc, program) = (cc(), self.folder.join("bin").join(name));
        let compile = cmd!(self.sh, "{cc} -O2 -Wall -Wextra -pthread -o {program}");
        let compile = compile.arg(source).args(flags.split_whitespace());
        Ok(compile.arg("-Wl,-rpath,$ORIGIN/../lib").run()?)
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
