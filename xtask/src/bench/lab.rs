//! The programs and fabrics of one run. Each fabric comes up once, when it is first needed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use madrigal_test_support::OpenSm;
use tempfile::TempDir;
use xshell::cmd;

use super::Options;
use super::fabric::Fabric;
use super::simulator::Simulator;
use crate::install::{self, build_package};
use crate::workspace::{cc, shell};

/// The size of the fat tree for round trips and OpenSM. Its hosts have the LIDs from 1 to this.
pub const TREE_HOSTS: &str = "648";
pub const TREE: Shape = Shape::Tree(TREE_HOSTS);

/// Which fabric: a fat tree of so many hosts, or the one that the user named.
#[derive(Clone, Copy)]
pub enum Shape {
    Tree(&'static str),
    Swept,
}

/// Which `madrigal` binary.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Build {
    Ours,
    /// With the features `no-fast-paths`.
    SlowPaths,
    /// That of `--against`.
    Other,
}

/// Which simulator.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum On {
    /// Brought up by OpenSM.
    Ibsim,
    Sim(Build),
    /// Ours, with management processors that take 100 µs a MAD and have finite queues.
    SlowAgents,
    /// The same, but they take 1 ms.
    SlowRegisters,
    /// With 100 µs, and the fabric's [silent nodes](Fabric::silent_nodes) never answer.
    PartlySilent,
    /// The same, but those are its [dead hosts](Fabric::dead_hosts).
    DeadHosts,
}

/// Things that are made on first use. A failure is remembered too.
pub struct Cache<K, V>(RefCell<HashMap<K, Result<Rc<V>>>>);

impl<K: Eq + Hash, V> Cache<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Rc<V>> {
        let mut made = self.0.borrow_mut();
        let entry = made.entry(key).or_insert_with(|| make().map(Rc::new));
        entry.as_ref().cloned().map_err(|it| anyhow!("{it:#}"))
    }
}

pub struct Lab<'a> {
    pub options: &'a Options,
    /// The folder of our programs.
    pub built: PathBuf,
    /// The figures of runs that are too long to repeat in every round.
    pub long_runs: Cache<&'static str, Vec<f64>>,
    binaries: HashMap<Build, PathBuf>,
    simulators: Cache<(String, On), Simulator>,
    fabrics: Cache<String, Fabric>,
    scratch: TempDir,
}

impl<'a> Lab<'a> {
    /// Builds what the rows of these names need.
    pub fn prepare(options: &'a Options, rows: &[&str]) -> Result<Lab<'a>> {
        let (scratch, profile) = (tempfile::tempdir()?, &options.profile);
        let built = install::built_folder(profile);
        let mut binaries = HashMap::from([(Build::Ours, built.join("madrigal"))]);
        if let Some(other) = &options.against {
            let found = fs::canonicalize(other).with_context(|| format!("cannot find {other:?}"));
            binaries.insert(Build::Other, found?);
        }
        if rows.iter().any(|row| row.starts_with("fast-")) {
            let sh = shell()?;
            let build = cmd!(
                sh,
                "cargo build -p madrigal-cli -p madrigal-gsi -p madrigal-sim"
            );
            let features = "madrigal-gsi/no-fast-paths,madrigal-sim/no-fast-paths";
            build.args(["--profile", profile, "-F", features]).run()?;
            fs::copy(built.join("madrigal"), scratch.path().join("madrigal"))?;
            binaries.insert(Build::SlowPaths, scratch.path().join("madrigal"));
        }
        build_package("madrigal-cli", profile)?;
        if !rows
            .iter()
            .all(|row| row.starts_with("fast-") || row.starts_with("against-"))
        {
            install::build(profile)?;
            build_package("madrigal-bench", profile)?;
        }
        Ok(Lab {
            options,
            built,
            long_runs: Cache(RefCell::default()),
            binaries,
            simulators: Cache(RefCell::default()),
            fabrics: Cache(RefCell::default()),
            scratch,
        })
    }

    pub fn madrigal(&self, build: Build) -> &Path {
        &self.binaries[&build]
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The program `qa/bench/NAME.c`, compiled.
    pub fn c_program(&self, name: &str, flags: &[&str]) -> Result<PathBuf> {
        self.c_file(name, name.rsplit('/').next().unwrap_or(name), flags)
    }

    /// The same, under the name `output`.
    pub fn c_file(&self, name: &str, output: &str, flags: &[&str]) -> Result<PathBuf> {
        let program = self.scratch.path().join(output);
        if !program.exists() {
            let (sh, cc) = (shell()?, cc());
            cmd!(sh, "{cc} -O2 -o {program} qa/bench/{name}.c {flags...}").run()?;
        }
        Ok(program)
    }

    /// How many times to repeat something, as an argument.
    pub fn count(&self, full: u32) -> String {
        (if self.options.quick { full / 50 } else { full }).to_string()
    }

    fn source(&self, shape: Shape) -> &str {
        match shape {
            Shape::Tree(hosts) => hosts,
            Shape::Swept => self.options.fabric.trim_start_matches("fat-tree:"),
        }
    }

    pub fn fabric(&self, shape: Shape) -> Result<Rc<Fabric>> {
        let source = self.source(shape);
        let make = || Fabric::new(source, self.scratch.path());
        self.fabrics.get(source.into(), make)
    }

    /// A simulator that rows share.
    pub fn simulator(&self, shape: Shape, on: On) -> Result<Rc<Simulator>> {
        let fabric = self.fabric(shape)?;
        self.simulators.get((self.source(shape).into(), on), || {
            let serve = |build| Simulator::serve(self.madrigal(build), &fabric, &[]);
            let simulator = match on {
                On::Ibsim => {
                    eprintln!("(OpenSM is bringing a fabric up on ibsim)");
                    return Simulator::ibsim(&fabric, OpenSm::Once);
                }
                On::Sim(build) => return serve(build),
                _ => serve(Build::Ours)?,
            };
            simulator.control(&[
                "processor",
                if on == On::SlowRegisters {
                    "1000"
                } else {
                    "100"
                },
            ])?;
            let silent = fabric.silent_nodes().filter(|_| on == On::PartlySilent);
            for node in silent.chain(fabric.dead_hosts().filter(|_| on == On::DeadHosts)) {
                simulator.control(&["silence", &node.guid().to_string()])?;
            }
            Ok(simulator)
        })
    }
}
