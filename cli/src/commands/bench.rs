//! `madrigal bench`.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, bail};
use hdrhistogram::Histogram;
use madrigal::topology::{Node, Topology};
use madrigal::wire::{PerfCapabilities, PortCounters};
use madrigal::{Client, CounterReading, ErrorKind, Lid, RequestError};
use serde::Serialize;

use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::{Output, note};

/// Measure PortCounters round trips over all hosts, checking every response
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal --sim fat-tree:648 bench --window 64 --count 1000000
  madrigal --fabric /tmp/fabric.sock bench --window 1")]
pub struct Args {
    /// The most requests in flight
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
    window: u16,
    /// How many requests to make
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
}

#[derive(Serialize)]
struct Figures {
    per_second: u64,
    p50_us: f64,
    p99_us: f64,
    failed: u64,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    // With fewer hosts than requests in flight, the usual window of each would cap the whole.
    context.gsi_with(|options| options.window(args.window, args.window))?;
    let found = context.discover_routed()?;
    let hosts = hosts(&found.topology);
    if hosts.is_empty() {
        bail!("the fabric has no host with a LID");
    }

    // In nanoseconds. Two significant digits keep each quantile within 1%.
    let mut latencies = Histogram::new_with_max(u64::MAX, 2)?;
    let start = Instant::now();
    let first_failure = measure(context.client()?, &hosts, &args, &mut latencies)?;
    let seconds = start.elapsed().as_secs_f64();
    let answered = latencies.len();
    match first_failure {
        Some(error) if answered == 0 => {
            bail!("no request was answered, the first being to {error}")
        }
        Some(error) => note(error),
        None => {}
    }
    let micros = |part| latencies.median_equivalent(latencies.value_at_quantile(part)) as f64 / 1e3;
    let (per_second, failed) = ((answered as f64 / seconds) as u64, args.count - answered);
    let (p50_us, p99_us) = (micros(0.5), micros(0.99));
    if context.json() {
        out.json_line(&Figures {
            per_second,
            p50_us,
            p99_us,
            failed,
        })?;
    } else {
        writeln!(
            out,
            "per_second={per_second} p50_us={p50_us:.2} p99_us={p99_us:.2}"
        )?;
    }
    let discovered = super::discover::report_problems(&found.problems);
    Ok(Outcome::of_sweep(failed as usize, args.count as usize, "requests").and(discovered))
}

/// The LID and number of each port of a host.
fn hosts(topology: &Topology) -> Vec<(Lid, u8)> {
    let hosts = topology.nodes().filter(|node| !node.is_switch());
    let ports = hosts.flat_map(Node::ports);
    let addressed = ports.filter(|port| port.lid().is_unicast());
    addressed.map(|port| (port.lid(), port.number())).collect()
}

/// Records the latency of each answer, and gives the first failure.
fn measure(
    client: &Client,
    hosts: &[(Lid, u8)],
    args: &Args,
    latencies: &mut Histogram<u64>,
) -> Result<Option<RequestError>> {
    let (mut batch, mut first_failure) = (client.batch::<u8>(), None);
    let mut targets = hosts.iter().cycle().take(args.count as usize);
    // An agent with no capabilities is read by PortCounters alone.
    let basic = PerfCapabilities::default();
    let mut room = usize::from(args.window);
    loop {
        for &(lid, port) in targets.by_ref().take(room) {
            CounterReading::push_requests(&mut batch, lid, port, basic, || port);
        }
        room = 1;
        match batch.next_result() {
            None => return Ok(first_failure),
            Some((port, Ok(response))) => {
                let answered = response.attribute::<PortCounters>().port_select();
                if answered != port {
                    let lid = response.source().lid;
                    bail!("LID {lid} answered for port {answered}, not {port}");
                }
                latencies.saturating_record(response.elapsed().as_nanos() as u64);
            }
            Some((_, Err(error))) if matches!(error.kind(), ErrorKind::Port(_)) => bail!(error),
            Some((_, Err(error))) => _ = first_failure.get_or_insert(error),
        }
    }
}
