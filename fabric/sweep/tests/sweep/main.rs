//! The sweeps against the simulator, on virtual time.

mod counters;
mod discovery;
mod identity;
mod inventory;

use std::time::Duration;

use madrigal_gsi::{Client, Gsi};
use madrigal_sim::Simulator;
use madrigal_sweep::discover;
use madrigal_topology::Topology;

/// Four tries of 500 ms.
const ONE_REQUESTS_TIMEOUTS: Duration = Duration::from_secs(2);

struct Bench {
    sim: Simulator,
    gsi: Gsi,
    client: Client,
    /// What was simulated, with LIDs assigned.
    fabric: Topology,
}

impl Bench {
    fn new(mut fabric: Topology) -> Bench {
        fabric.assign_lids().unwrap();
        let sim = Simulator::builder()
            .virtual_time()
            .seed(1)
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
