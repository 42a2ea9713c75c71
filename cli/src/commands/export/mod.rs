//! `madrigal export`.

mod body;
mod connections;
mod http;
mod labels;
mod metrics;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::filter::Filter;
use crate::monitor::{self, Frame, News, Settings, Stop, Upkeep};
use crate::options::duration;
use crate::outcome::{Outcome, UsageError};
use crate::output::{Output, note};
use crate::{files, signals};
use labels::Labels;
use metrics::{Page, Style};

const DEFAULT_PORT: u16 = 9684;

/// Serve every port's counters as Prometheus metrics, until signalled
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
    #[command(flatten)]
    upkeep: Upkeep,
    #[command(flatten)]
    filter: Filter,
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
    if let Some(path) = &args.textfile {
        context.check_output(path)?;
    }
    let exporter = Exporter {
        context,
        stop: Stop::on_signal()?,
        settings: Settings {
            interval: args.interval,
            is_patient: args.once,
            upkeep: args.upkeep.with_traps_if(!args.once),
            filter: args.filter,
        },
        style: Style {
            has_zero_errors: args.zero_errors,
            has_ages: args.textfile.is_none(),
        },
    };
    let default = SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_PORT));
    match (args.textfile.as_deref(), args.once) {
        (path, true) => exporter.write_once(path, out),
        (Some(path), false) => exporter.keep_writing(path),
        (None, false) => exporter.serve(args.listen.unwrap_or(default)),
    }
}

struct Exporter<'a> {
    context: &'a Context,
    stop: Stop,
    settings: Settings,
    style: Style,
}

impl Exporter<'_> {
    fn run(&self, mut each: impl FnMut(Page) -> Result<ControlFlow<()>>) -> Result<Outcome> {
        let (mut news, mut labels) = (News::default(), None::<Arc<Labels>>);
        let on_frame = |frame: &Arc<Frame>| {
            news.tell(frame);
            labels.take_if(|labels| !labels.are_of(&frame.plan));
            each(Page {
                labels: Arc::clone(labels.get_or_insert_with(|| Labels::of(&frame.plan).into())),
                frame: Arc::clone(frame),
                style: self.style,
            })
        };
        monitor::run(self.context, &self.settings, &self.stop, on_frame)?;
        Ok(Outcome::Done)
    }

    fn serve(&self, address: SocketAddr) -> Result<Outcome> {
        let listener =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        let mut server = None::<Arc<http::Server>>;
        self.run(|page| {
            match &server {
                Some(server) => server.show(page),
                None => {
                    server = Some(http::Server::start(listener.try_clone()?, page)?);
                    let address = listener.local_addr()?;
                    note(format_args!("serving http://{address}/metrics"));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Only the first write must succeed: a disk that fills up later may be cleared.
    fn keep_writing(&self, path: &Path) -> Result<Outcome> {
        let mut was_written = None;
        self.run(|page| {
            let written = files::replace(path, |file| page.write(file));
            match (was_written.replace(written.is_ok()), written) {
                _ if signals::has_arrived() => {}
                (None, written) => written?,
                (Some(true), Err(error)) => note(format_args!("warning: {error:#}")),
                (Some(false), Ok(())) => note(format_args!("{} is current again", path.display())),
                _ => {}
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    fn write_once(&self, path: Option<&Path>, out: &mut Output) -> Result<Outcome> {
        let mut swept = None;
        self.run(|page| {
            swept = Some(page);
            Ok(ControlFlow::Break(()))
        })?;
        let page = swept.context("interrupted before the sweep was done")?;
        match path {
            Some(path) => files::replace(path, |file| page.write(file))?,
            None => page.write(out).and_then(|()| out.flush())?,
        }
        page.frame.outcome()
    }
}
