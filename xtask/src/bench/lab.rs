//! The programs and fabrics of one run. Each fabric comes up once, when it is first needed.

use std::cell::OnceCell;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use madrigal_link::MADRIGAL;
use madrigal_test_support::{Ibsim, OpenSm};
use madrigal_topology::Node;
use tempfile::TempDir;

use super::Options;
use super::daemon::Daemon;
use super::fabric::Fabric;
use crate::{install, workspace};

/// The size of the fat tree for round trips and OpenSM. Its hosts have the LIDs from 1 to this.
pub const TREE_HOSTS: &str = "648";

/// Something that is made on first use. A failure is remembered too.
struct Once<T>(OnceCell<Result<T>>);

impl<T> Once<T> {
    fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        self.0
            .get_or_init(make)
            .as_ref()
            .map_err(|error| anyhow!("{error:#}"))
    }
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Once(OnceCell::new())
    }
}

/// The simulators of one fabric.
#[derive(Default)]
struct Simulators {
    ibsim: Once<Ibsim>,
    ours: Once<Daemon>,
    slow: Once<Daemon>,
    partly_silent: Once<Daemon>,
}

/// Which fabric.
#[derive(Clone, Copy)]
pub enum Shape {
    /// The fat tree of [`TREE_HOSTS`].
    Tree,
    /// The one that the user named.
    Swept,
}

pub struct Lab {
    pub tree: Fabric,
    pub swept: Fabric,
    /// The folder of our programs.
    pub built: PathBuf,
    is_quick: bool,
    simulators: [Simulators; 2],
    scratch: TempDir,
}

impl Lab {
    pub fn prepare(options: &Options) -> Result<Lab> {
        let scratch = tempfile::tempdir()?;
        let (tree, swept) = (
            Fabric::new(TREE_HOSTS, scratch.path())?,
            Fabric::new(&options.fabric, scratch.path())?,
        );
        let built = install::build(&options.profile)?;
        let driver = [
            "build",
            "--package",
            "madrigal-bench",
            "--profile",
            &options.profile,
        ];
        workspace::run(workspace::cargo().args(driver))?;
        Ok(Lab {
            tree,
            swept,
            built,
            is_quick: options.quick,
            simulators: Default::default(),
            scratch,
        })
    }

    pub fn fat_tree(&self, hosts: &str) -> Result<Fabric> {
        Fabric::new(hosts, self.scratch.path())
    }

    /// The program `qa/bench/NAME.c`, compiled.
    pub fn c_program(&self, name: &str, flags: &[&str]) -> Result<PathBuf> {
        let program = self.scratch.path().join(name);
        if !program.exists() {
            let source = workspace::root().join(format!("qa/bench/{name}.c"));
            workspace::run(
                workspace::cc()
                    .args(["-O2", "-o"])
                    .arg(&program)
                    .arg(source)
                    .args(flags),
            )?;
        }
        Ok(program)
    }

    /// The same, against the built libmadrigal, by one of its pkg-config names.
    pub fn libmadrigal_program(&self, name: &str, family: &str) -> Result<PathBuf> {
        let include = workspace::root().join("ffi-abi/include").join(family);
        let library = MADRIGAL.path_under(&self.built);
        let flags = [
            format!("-I{}", include.display()),
            format!("-Wl,-rpath,{}", self.built.join("lib").display()),
            library.display().to_string(),
        ];
        self.c_program(name, &flags.each_ref().map(String::as_str))
    }

    /// How many times to repeat something, as an argument.
    pub fn count(&self, full: u32) -> String {
        (if self.is_quick { full / 50 } else { full }).to_string()
    }

    fn parts(&self, shape: Shape) -> (&Fabric, &Simulators) {
        match shape {
            Shape::Swept if self.swept.file != self.tree.file => (&self.swept, &self.simulators[1]),
            _ => (&self.tree, &self.simulators[0]),
        }
    }

    /// ibsim, brought up by OpenSM.
    pub fn ibsim(&self, shape: Shape) -> Result<&Ibsim> {
        let (fabric, simulators) = self.parts(shape);
        simulators.ibsim.get(|| {
            eprintln!(
                "(OpenSM is bringing {} nodes up on ibsim)",
                fabric.nodes().count()
            );
            Ok(Ibsim::start(fs::read(&fabric.file)?, OpenSm::Once)?)
        })
    }

    pub fn daemon(&self, shape: Shape) -> Result<&Daemon> {
        let (fabric, simulators) = self.parts(shape);
        simulators
            .ours
            .get(|| Daemon::start(&self.built, &fabric.file, &[]))
    }

    /// With management processors that take 100 µs a MAD, and have finite queues.
    pub fn slow_daemon(&self, shape: Shape) -> Result<&Daemon> {
        let (fabric, simulators) = self.parts(shape);
        simulators.slow.get(|| self.start_slow(fabric))
    }

    /// A slow daemon on which the [`silent_nodes`](Self::silent_nodes) never answer.
    pub fn partly_silent_daemon(&self) -> Result<&Daemon> {
        self.parts(Shape::Swept).1.partly_silent.get(|| {
            let daemon = self.start_slow(&self.swept)?;
            for node in self.silent_nodes() {
                daemon.control(&["silence", &node.guid().to_string()])?;
            }
            Ok(daemon)
        })
    }

    /// One node in a hundred, switches and adapters alike.
    pub fn silent_nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.swept.remote_nodes().step_by(100)
    }

    fn start_slow(&self, fabric: &Fabric) -> Result<Daemon> {
        let daemon = Daemon::start(&self.built, &fabric.file, &[])?;
        daemon.control(&["processor", "100"])?;
        Ok(daemon)
    }
}
