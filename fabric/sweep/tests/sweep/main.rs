//! The sweeps against the simulator, on virtual time.

mod access;
mod adversity;
mod counters;
mod discovery;
mod identity;
mod inventory;
mod registers;

use std::time::Duration;

use madrigal_gsi::{Client, Gsi};
use madrigal_sim::{Scenario, Simulator};
use madrigal_snapshot::Snapshot;
use madrigal_sweep::{Survey, discover};
use madrigal_topology::Topology;

/// Four tries of 500 ms, and one alone.
const ONE_SILENCE: Duration = Duration::from_millis(2500);

struct Bench {
    sim: Simulator,
    gsi: Gsi,
    client: Client,
    /// What was simulated, with LIDs assigned.
    fabric: Topology,
}

impl Bench {
    fn new(fabric: Topology) -> Bench {
        Bench::with(fabric, Scenario::default())
    }

    fn with(mut fabric: Topology, scenario: Scenario) -> Bench {
        fabric.assign_lids().unwrap();
        let sim = Simulator::builder()
            .virtual_time()
            .seed(1)
            .scenario(scenario)
            .start_topology(fabric.clone())
            .unwrap();
        let gsi = Gsi::open(&sim.port().unwrap()).unwrap();
        let client = gsi.client().unwrap();
        Bench {
            sim,
            gsi,
            client,
            fabric,
        }
    }

    fn of_text(text: &str) -> Bench {
        Bench::new(
            madrigal_topology::parse("text", text.as_bytes())
                .unwrap()
                .topology,
        )
    }

    fn fat_tree(hosts: usize) -> Bench {
        Bench::new(madrigal_topology::fat_tree(hosts).unwrap())
    }

    fn survey(&self) -> Snapshot {
        Survey::new(&self.client).take().unwrap()
    }

    fn discovered(&self) -> Topology {
        let found = discover(&self.client).unwrap();
        assert!(found.problems.is_empty(), "{:?}", found.problems);
        found.topology
    }

    /// What `job` gives, the simulated time that it takes, and the MADs that it sends.
    fn measure<T>(&self, job: impl FnOnce() -> T) -> (T, Duration, u64) {
        let now = || (self.sim.elapsed().unwrap(), self.gsi.statistics().sent);
        let (before, result, after) = (now(), job(), now());
        (result, after.0 - before.0, after.1 - before.1)
    }
}
