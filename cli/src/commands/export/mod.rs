//! `madrigal export`.

mod body;
mod connections;
mod examination;
mod http;
mod labels;
mod metrics;
mod state;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result};
use madrigal::monitor::Monitor;

use crate::context::Context;
use crate::filter::FilterOptions;
use crate::monitor::{self, DiscoveryOptions, Warnings};
use crate::options::duration;
use crate::outcome::{Outcome, UsageError};
use crate::output::{Output, note};
use crate::rules::RuleOptions;
use crate::{allocator, files, signals};
use metrics::{Page, Style};

const DEFAULT_PORT: u16 = 9684;

/// Serve every port's counters, optics and findings as Prometheus metrics, until signalled
#[derive(clap::Args)]
#[command(after_help = "\
It sweeps in the background and resets no counter. A scrape gets the last sweep at once.

Examples:
  madrigal export                                 Serve http://127.0.0.1:9684/metrics
  madrigal export --listen 0.0.0.0:9684           Serve other machines too
  madrigal export --type switch --interval 1s     Only switch ports, every second
  madrigal export --textfile /var/lib/prometheus/node-exporter/fabric.prom --interval 30s")]
pub struct Args {
    /// HOST:PORT to serve on; a port alone is on loopback [default: 127.0.0.1:9684]
    #[arg(long, value_name = "ADDRESS", value_parser = address, conflicts_with_all = ["textfile", "once"])]
    listen: Option<SocketAddr>,
    /// Replace this file after each sweep, for the node exporter, and serve nothing
    #[arg(long, value_name = "FILE")]
    textfile: Option<PathBuf>,
    /// Sweep once, write the metrics to --textfile or standard output, and end
    #[arg(long)]
    once: bool,
    /// The time from one sweep to the next
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    interval: Duration,
    /// Give a series to each error counter even while it is 0, which doubles the metrics
    #[arg(long)]
    zero_errors: bool,
    /// Give a series to each lane's optical power, and not only on ports that have a finding
    #[arg(long)]
    lanes: bool,
    /// Keep the known links in this file, so that one that is down at the next start still has its peer
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    discovery: DiscoveryOptions,
    #[command(flatten)]
    filter: FilterOptions,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let mut found = text
        .to_socket_addrs()
        .map_err(|error| format!("{error}; give HOST:PORT, such as 0.0.0.0:{DEFAULT_PORT}"))?;
    found.next().ok_or_else(|| "the host has no address".into())
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    if context.json() {
        return Err(UsageError("metrics have no JSON form; see `counters --watch`".into()).into());
    }
    for path in args.textfile.iter().chain(&args.state) {
        context.check_output(path)?;
        args.rules
            .inputs()
            .try_for_each(|input| files::refuse_if(files::is_same(path, input), path))?;
    }
    if let Some((page, state)) = args.textfile.as_ref().zip(args.state.as_ref()) {
        files::refuse_if(files::is_same(page, state), page)?;
    }
    let (check, known) = (
        args.rules.check(context)?,
        args.state.as_deref().map(state::load).transpose()?,
    );
    let stop = monitor::stop_on_signal()?;
    let default = (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into();
    let address = args.listen.unwrap_or(default);
    // A port that is taken shows before a long discovery.
    let listen = || TcpListener::bind(address).context(format!("cannot listen on {address}"));
    let is_server = args.textfile.is_none() && !args.once;
    let listener = is_server.then(listen).transpose()?;
    let mut monitor = args.discovery.monitor(context, &args.filter)?;
    monitor = monitor
        .check(Some(check))
        .knowing(known.unwrap_or_default());
    if args.once {
        monitor = monitor.patient(true).traps(false);
    }
    let style = Style {
        has_zero_errors: args.zero_errors,
        has_all_lanes: args.lanes,
        has_ages: args.textfile.is_none(),
    };
    let monitor = monitor.interval(args.interval).stopped_by(&stop).start()?;
    let mut pages = pages(monitor, style, args.state.map(state::Keeper::new));
    match (listener, args.textfile.as_deref()) {
        (Some(listener), _) => serve(listener, pages),
        (None, Some(path)) if !args.once => keep_writing(path, pages),
        (None, path) => {
            let page = pages
                .next()
                .context("interrupted before the sweep was done")?;
            match path {
                Some(path) => files::replace(path, |file| page.write(file))?,
                None => page.write(out).and_then(|()| out.flush())?,
            }
            monitor::outcome(&page.frame)
        }
    }
}

fn pages(
    monitor: Monitor,
    style: Style,
    mut keeper: Option<state::Keeper>,
) -> impl Iterator<Item = Page> {
    let mut warnings = Warnings::default();
    monitor.map(move |frame| {
        warnings.tell(&frame);
        allocator::return_freed_memory();
        keeper.iter_mut().for_each(|it| it.keep(&frame));
        Page { frame, style }
    })
}

fn serve(listener: TcpListener, mut pages: impl Iterator<Item = Page>) -> Result<Outcome> {
    if let Some(first) = pages.next() {
        let address = listener.local_addr()?;
        let server = http::Server::start(listener, first)?;
        note(format_args!("serving http://{address}/metrics"));
        pages.for_each(|page| server.show(page));
    }
    Ok(Outcome::Done)
}

/// Only the first write must succeed: a disk that fills up later may be cleared.
fn keep_writing(path: &Path, pages: impl Iterator<Item = Page>) -> Result<Outcome> {
    let mut was_written = None;
    for page in pages {
        let written = files::replace(path, |file| page.write(file));
        match (was_written.replace(written.is_ok()), written) {
            _ if signals::has_arrived() => {}
            (None, written) => written?,
            (Some(true), Err(error)) => note(format_args!("warning: {error:#}")),
            (Some(false), Ok(())) => note(format_args!("{} is current again", path.display())),
            _ => {}
        }
    }
    Ok(Outcome::Done)
}
