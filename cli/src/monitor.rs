//! What `export`, `top` and `counters --watch` share: their options, and what they say of a frame.

use std::time::Duration;

use anyhow::{Result, bail};
use madrigal::Gsi;
use madrigal::monitor::{Frame, Monitor, MonitorBuilder, Sample, Stop};
use madrigal::snapshot::Cause;

use crate::access;
use crate::context::Context;
use crate::filter::FilterOptions;
use crate::options::duration;
use crate::outcome::Outcome;
use crate::output::note;
use crate::signals::StopSignals;

/// How the topology is kept current.
#[derive(Clone, clap::Args)]
#[group(id = "discovery")]
pub struct DiscoveryOptions {
    /// Discover the whole fabric this often; traps and sweeps show most changes sooner
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = duration)]
    rediscover: Duration,
    /// Stop showing a port that has been down or out of reach for this long
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = duration)]
    forget: Duration,
    /// Do not subscribe to the subnet administrator's reports
    #[arg(long)]
    no_traps: bool,
}

impl DiscoveryOptions {
    /// A monitor of the fabric that the global options name.
    pub fn monitor(&self, context: &Context, filter: &FilterOptions) -> Result<MonitorBuilder> {
        crate::allocator::reuse_freed_memory();
        // The context never lets go of its own port, but it is the one that is captured.
        let gsi = match context.options().pcap {
            Some(_) => context.gsi()?.clone(),
            None => Gsi::open_with(&[context.open_port()?], context.gsi_options()?)?,
        };
        if context.options().access.is_via_sa() {
            access::note_managers_view();
        }
        Ok(Monitor::builder(context.provider()?.clone())
            .on(gsi)
            .names(context.names().clone())
            .filter(filter.filter())
            .rediscover(self.rediscover)
            .forget(self.forget)
            .traps(!self.no_traps))
    }
}

/// A stop that a signal asks for. Call this before any thread starts.
pub fn stop_on_signal() -> Result<Stop> {
    let stop = Stop::default();
    let asker = stop.clone();
    StopSignals::block()?.on_arrival(move || asker.ask());
    Ok(stop)
}

/// How a command ends whose last frame this is.
pub fn outcome(frame: &Frame) -> Result<Outcome> {
    if frame.is_key_refused {
        note(access::KEY_REMEDIES);
    }
    if let Some(reason) = &frame.lost {
        bail!("{reason}");
    }
    let has_failed = |it: &&Sample| it.failure().is_some() || !it.is_fresh;
    let failed = frame.samples.iter().filter(has_failed).count();
    let swept = Outcome::of_sweep(failed, frame.samples.len(), "ports");
    if frame.discovery.problems == 0 {
        return Ok(swept);
    }
    note("a part of the fabric did not answer; `madrigal discover` says which");
    Ok(Outcome::Partial)
}

/// Tells standard error when the fabric is lost and regained, or its changes cannot be followed.
#[derive(Default)]
pub struct Warnings {
    was_lost: bool,
    was_key_refused: bool,
    had_trap_error: bool,
    had_discovery_error: bool,
}

impl Warnings {
    pub fn tell(&mut self, frame: &Frame) {
        let was_lost = std::mem::replace(&mut self.was_lost, frame.lost.is_some());
        match (&frame.lost, was_lost) {
            (Some(reason), false) => note(format_args!("lost the fabric, retrying: {reason}")),
            (None, true) => note("the fabric is back"),
            _ => {}
        }
        if !std::mem::replace(&mut self.was_key_refused, frame.is_key_refused)
            && frame.is_key_refused
        {
            note(match frame.lost {
                Some(_) => access::M_KEY_REMEDIES.into(),
                None => format!("warning: {}; {}", Cause::Key, access::KEY_REMEDIES),
            });
        }
        let status = &frame.discovery;
        let effect = "no traps, so a new link shows only at the next --rediscover";
        warn_at_onset(
            &mut self.had_trap_error,
            status.trap_error.as_deref(),
            effect,
        );
        let effect = "links are shown as they last were";
        warn_at_onset(
            &mut self.had_discovery_error,
            status.error.as_deref(),
            effect,
        );
    }
}

fn warn_at_onset(was_so: &mut bool, reason: Option<&str>, effect: &str) {
    if !std::mem::replace(was_so, reason.is_some())
        && let Some(reason) = reason
    {
        note(format_args!("warning: {effect}: {reason}"));
    }
}
