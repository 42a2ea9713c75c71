//! What `cargo xtask fuzz` checks: a module for each target, with its properties and seeds.

#![forbid(unsafe_code)]

mod control;
mod formats;
mod input;
mod names;
mod relay;
mod requests;
mod responses;
mod rmpp;
mod scenario;
mod settings;
mod snapshot;
mod surveys;
mod topology;
mod views;

use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use madrigal::sim::{SimulatorBuilder, StartError};
use madrigal::topology::Topology;
use madrigal::{Simulator, wire};

/// Something that reads untrusted bytes.
pub struct Target {
    /// Its name on the command line.
    pub name: &'static str,
    /// Panics if the input breaks a property.
    pub check: fn(&[u8]),
    /// Well-formed inputs, to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Words of the format that the seeds may lack, with `|` between them.
    pub words: &'static str,
}

/// Every target.
pub const TARGETS: &[Target] = &[
    requests::TARGET,
    responses::TARGET,
    surveys::SURVEYS,
    surveys::REGISTERS,
    rmpp::TARGET,
    control::TARGET,
    topology::TARGET,
    formats::DUMPS,
    formats::PLANS,
    formats::TABLES,
    names::TARGET,
    snapshot::TARGET,
    scenario::TARGET,
    settings::TARGET,
];

impl Target {
    /// Writes the seeds to `folder/corpus`, and the words to `folder/dictionary`.
    pub fn prepare(&self, folder: &Path) -> io::Result<()> {
        let corpus = folder.join("corpus");
        fs::create_dir_all(&corpus)?;
        for (number, seed) in (self.seeds)().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed)?;
        }
        let entry = |word: &str| {
            let escaped: String = word.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
            format!("\"{escaped}\"\n")
        };
        let entries: String = self.words.split('|').map(entry).collect();
        fs::write(folder.join("dictionary"), entries)
    }
}

/// Two switches with a self-cable, a two-port adapter with an LMC, and a router. LIDs 1 to 8.
const LAB: &str = include_str!("../../../fabric/topology/tests/topology/lab.topo");

fn lab() -> Topology {
    static PARSED: LazyLock<Topology> = LazyLock::new(|| {
        let loaded = madrigal::topology::parse("lab", LAB.as_bytes());
        loaded.unwrap().topology
    });
    PARSED.clone()
}

fn start_lab(builder: SimulatorBuilder) -> Simulator {
    builder.start_topology(lab()).unwrap()
}

fn virtual_lab() -> Simulator {
    start_lab(Simulator::builder().virtual_time())
}

/// The simulator runs whatever a reader accepts, or says why not.
fn check_start(started: Result<Simulator, StartError>) {
    match started {
        Ok(fabric) => fabric.warnings().iter().for_each(assert_printable),
        Err(error) => assert_printable(error),
    }
}

/// Fails unless `message` says something, on one line, that is safe to show on a terminal.
#[track_caller]
fn assert_printable(message: impl ToString) {
    let text = message.to_string();
    assert!(!text.is_empty());
    assert_eq!(wire::printable(text.as_bytes()), text);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_properties_hold_of_every_seed_and_of_a_damaged_copy() {
        let mut random = fastrand::Rng::with_seed(0);
        for target in TARGETS {
            let seeds = (target.seeds)();
            assert!(!seeds.is_empty(), "{} has no seeds", target.name);
            for mut seed in seeds {
                (target.check)(&seed);
                let place = random.usize(..seed.len());
                seed[place] = random.u8(..);
                (target.check)(&seed);
            }
        }
    }
}
