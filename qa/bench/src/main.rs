//! Loads for `cargo xtask bench` that the `madrigal` command does not offer.
//!
//! Each uses the public API alone, checks what it receives, and prints `name=value` figures.

#![forbid(unsafe_code)]

mod verbs;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use madrigal::sweep::{CounterSweep, discover};
use madrigal::topology::{self, Topology};
use madrigal::wire::{NodeInfo, NodeRecord, PerfCapabilities, PortCounters};
use madrigal::{
    Batch, Class, CounterReading, Disposition, Gsi, Lid, Options, Port, Provider, Request,
    SaClient, Simulator,
};

const WINDOW: u64 = 64;

/// By then every agent has been probed, and is asked by the bypass driver.
const WARM_UP_ROUNDS: u64 = 8;

/// How many bytes of a table an RMPP segment carries.
const SEGMENT_BYTES: usize = 200;

/// The environment chooses the fabric.
#[derive(Parser)]
enum Load {
    /// PortCounters round trips to the LIDs from 1 to HOSTS, with CLIENTS registered in all.
    RoundTrips { hosts: u16, clients: u8, count: u64 },
    /// The same on an adapter, with WINDOW in flight. All must go by the bypass driver.
    Mads { hosts: u16, window: u64, count: u64 },
    /// Post COUNT writes in chains, and poll for the last of each.
    Writes {
        /// After another thread has used the queue.
        #[arg(long)]
        shared: bool,
        chain: u64,
        count: u64,
    },
    /// Poll an empty completion queue.
    EmptyPolls {
        /// After another thread has used the queue.
        #[arg(long)]
        shared: bool,
        count: u64,
    },
    /// Read the SA's table of nodes COUNT times.
    Tables { topology: PathBuf, count: usize },
    /// Read the counters of the ports of a known topology.
    Counters {
        topology: PathBuf,
        timeout_ms: u64,
        retries: u8,
    },
    /// Unplug every other host of a simulated fat tree of HOSTS, by name, one after another.
    Unplug { hosts: usize },
    /// Print the GUID of the node at LID, and stay attached until the input ends.
    Attach { lid: u16 },
}

fn main() -> Result<()> {
    let port = || Provider::from_environment()?.default_port();
    match Load::parse() {
        Load::Unplug { hosts } => unplug(hosts),
        Load::RoundTrips {
            hosts,
            clients,
            count,
        } => round_trips(&port()?, hosts, clients, count),
        Load::Mads {
            hosts,
            window,
            count,
        } => bypassed(&port()?, hosts, window, count),
        Load::Writes {
            shared,
            chain,
            count,
        } => verbs::Loop::open(&port()?, shared)?.writes(chain, count),
        Load::EmptyPolls { shared, count } => {
            verbs::Loop::open(&port()?, shared)?.empty_polls(count)
        }
        Load::Tables { topology, count } => tables(&port()?, &load(&topology)?, count),
        Load::Counters {
            topology,
            timeout_ms,
            retries,
        } => {
            let options = Options::default()
                .timeout(Duration::from_millis(timeout_ms))
                .retries(retries);
            counters(&Gsi::open_with(&[port()?], options)?, &load(&topology)?)
        }
        Load::Attach { lid } => attach(&port()?, Lid(lid)),
    }
}

/// Times `work`, which does something `count` times.
fn print_rate(count: u64, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    work()?;
    println!(
        "per_second={:.0}",
        count as f64 / start.elapsed().as_secs_f64()
    );
    Ok(())
}

/// The topology with the LIDs that the simulator gives it.
fn load(file: &Path) -> Result<Topology> {
    let mut topology = topology::load(file)?.topology;
    topology.assign_lids()?;
    Ok(topology)
}

fn round_trips(port: &Port, hosts: u16, clients: u8, count: u64) -> Result<()> {
    let gsi = Gsi::open(port)?;
    // The bystanders come first and share the class, which is the worst case for a dispatcher.
    let bystander = |_| {
        gsi.register(Class::PERFORMANCE)
            .traps()
            .on_receive(|_| Disposition::NotFound)
    };
    let _bystanders = (1..clients).map(bystander).collect::<Result<Vec<_>, _>>()?;
    let mut batch = gsi.client()?.batch();
    print_rate(count, || ask(&mut batch, hosts, WINDOW, count))
}

fn bypassed(port: &Port, hosts: u16, window: u64, count: u64) -> Result<()> {
    let gsi = Gsi::open(port)?;
    let mut batch = gsi.client()?.batch();
    ask(&mut batch, hosts, window, WARM_UP_ROUNDS * u64::from(hosts))?;
    let before = gsi.statistics().received_by_bypass;
    print_rate(count, || ask(&mut batch, hosts, window, count))?;
    let bypassed = gsi.statistics().received_by_bypass - before;
    ensure!(bypassed == count, "only {bypassed} came by bypass");
    Ok(())
}

#[inline(never)]
fn ask(batch: &mut Batch<Lid>, hosts: u16, window: u64, count: u64) -> Result<()> {
    let (mut lids, mut sent) = ((1..=hosts).map(Lid).cycle(), 0);
    for received in 0..count {
        for lid in lids
            .by_ref()
            .take((count.min(received + window) - sent) as usize)
        {
            // Without capabilities, a reading is one PortCounters request.
            CounterReading::push_requests(batch, lid, 1, PerfCapabilities::default(), || lid);
            sent += 1;
        }
        let (lid, response) = batch
            .next_result()
            .ok_or_else(|| anyhow::anyhow!("a request vanished"))?;
        let response = response?;
        let answered = (
            response.source().lid,
            response.attribute::<PortCounters>().port_select(),
        );
        ensure!(
            answered == (lid, 1),
            "LID {lid} got the answer of {answered:?}"
        );
    }
    Ok(())
}

fn tables(port: &Port, topology: &Topology, count: usize) -> Result<()> {
    let administrator = SaClient::new(&Gsi::open(port)?.client()?)?;
    let first = administrator.nodes()?;
    let listed: BTreeSet<_> = first
        .iter()
        .map(|record| record.node_info().node_guid())
        .collect();
    ensure!(
        listed == topology.nodes().map(|node| node.guid()).collect(),
        "the table lists other nodes"
    );
    let segments =
        (first.len() * size_of::<NodeRecord>().next_multiple_of(8)).div_ceil(SEGMENT_BYTES);
    print_rate((segments * count) as u64, || {
        for _ in 0..count {
            ensure!(administrator.nodes()? == first, "the table changed");
        }
        Ok(())
    })
}

fn counters(gsi: &Gsi, topology: &Topology) -> Result<()> {
    let start = Instant::now();
    let rows = CounterSweep::new(topology).run(&gsi.client()?)?;
    let seconds = start.elapsed().as_secs_f64();
    println!(
        "seconds={seconds} read={}",
        rows.iter().filter(|row| row.counters.is_ok()).count()
    );
    Ok(())
}

/// Afterwards a discovery must find exactly the others.
fn unplug(hosts: usize) -> Result<()> {
    let tree = topology::fat_tree(hosts)?;
    let leaving = tree
        .nodes()
        .filter(|node| !node.is_switch())
        .skip(1)
        .step_by(2);
    let names = Vec::from_iter(leaving.map(|node| node.description().into_owned()));
    let (nodes, fabric) = (
        tree.node_count(),
        Simulator::builder().start_topology(tree)?,
    );
    print_rate(names.len() as u64, || {
        Ok(names
            .iter()
            .try_for_each(|name| fabric.link_down(name, 1))?)
    })?;
    let found = discover(&Gsi::open(&fabric.port()?)?.client()?)?.topology;
    ensure!(
        found.node_count() + names.len() == nodes,
        "{found:?} are left"
    );
    Ok(())
}

fn attach(port: &Port, lid: Lid) -> Result<()> {
    let client = Gsi::open(port)?.client()?;
    let response = client.request(&Request::get::<NodeInfo>(lid))?;
    println!("{}", response.attribute::<NodeInfo>().node_guid());
    std::io::stdin().read_line(&mut String::new())?;
    Ok(())
}
