//! Loads for `cargo xtask bench` that the `madrigal` command does not offer.
//!
//! Each uses the public API alone, checks what it receives, and prints `name=value` figures.

#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use madrigal::sweep::CounterSweep;
use madrigal::topology::{self, Topology};
use madrigal::wire::{NodeInfo, NodeRecord, PerfCapabilities, PortCounters};
use madrigal::{
    Class, CounterReading, Disposition, Gsi, Lid, Options, Port, Provider, Request, SaClient,
};

const WINDOW: u64 = 64;

/// How many bytes of a table an RMPP segment carries.
const SEGMENT_BYTES: usize = 200;

#[derive(Parser)]
struct Arguments {
    /// The simulator's socket.
    #[arg(long, env = "MADRIGAL_FABRIC")]
    fabric: PathBuf,
    #[command(subcommand)]
    load: Load,
}

#[derive(clap::Subcommand)]
enum Load {
    /// PortCounters round trips to the LIDs from 1 to HOSTS, with CLIENTS registered in all.
    RoundTrips { hosts: u16, clients: u8, count: u64 },
    /// Read the SA's table of nodes COUNT times.
    Tables { topology: PathBuf, count: usize },
    /// Read the counters of the ports of a known topology.
    Counters {
        topology: PathBuf,
        timeout_ms: u64,
        retries: u8,
    },
    /// Print the GUID of the node at LID, and stay attached until the input ends.
    Attach { lid: u16 },
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let port = Provider::simulator(arguments.fabric).default_port()?;
    match arguments.load {
        Load::RoundTrips {
            hosts,
            clients,
            count,
        } => round_trips(&port, hosts, clients, count),
        Load::Tables { topology, count } => tables(&port, &load(&topology)?, count),
        Load::Counters {
            topology,
            timeout_ms,
            retries,
        } => {
            let options = Options::default()
                .timeout(Duration::from_millis(timeout_ms))
                .retries(retries);
            counters(&Gsi::open_with(&[port], options)?, &load(&topology)?)
        }
        Load::Attach { lid } => attach(&port, Lid(lid)),
    }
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
    let mut lids = (1..=hosts).map(Lid).cycle();
    let (start, mut sent) = (Instant::now(), 0);
    for received in 0..count {
        for lid in lids
            .by_ref()
            .take((count.min(received + WINDOW) - sent) as usize)
        {
            // Without capabilities, a reading is one PortCounters request.
            CounterReading::push_requests(&mut batch, lid, 1, PerfCapabilities::default(), || lid);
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
    println!(
        "per_second={:.0}",
        count as f64 / start.elapsed().as_secs_f64()
    );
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
    let start = Instant::now();
    for _ in 0..count {
        ensure!(administrator.nodes()? == first, "the table changed");
    }
    let segments =
        (first.len() * size_of::<NodeRecord>().next_multiple_of(8)).div_ceil(SEGMENT_BYTES);
    println!(
        "per_second={:.0}",
        (segments * count) as f64 / start.elapsed().as_secs_f64()
    );
    Ok(())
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

fn attach(port: &Port, lid: Lid) -> Result<()> {
    let client = Gsi::open(port)?.client()?;
    let response = client.request(&Request::get::<NodeInfo>(lid))?;
    println!("{}", response.attribute::<NodeInfo>().node_guid());
    std::io::stdin().read_line(&mut String::new())?;
    Ok(())
}
