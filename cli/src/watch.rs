//! Stopping a sweep at its deadline, or at Ctrl-C.
//!
//! The sweep's clients are stopped, and their requests then end as cancelled. So a sweep needs no
//! code of its own to be stopped, and every target that it did not reach still has its row.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use madrigal::Client;
use nix::sys::signal::Signal;
use parking_lot::Mutex;

use crate::options::duration;
use crate::signals::{self, StopSignals};

/// The option of the commands that sweep once.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Limits {
    /// Stop after this long (2.5 or 2500ms), and print what is known by then
    #[arg(long, value_name = "SECONDS", value_parser = duration)]
    deadline: Option<Duration>,
}

impl Limits {
    pub fn is_given(&self) -> bool {
        self.deadline.is_some()
    }
}

/// Why the work was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Stop {
    #[display("stopped to keep the deadline of {_0:?}")]
    Deadline(Duration),
    #[display("interrupted")]
    Interrupt,
}

/// A part of a command's work. Each ends no later than the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Discovery,
    Sweep,
}

pub struct Watch(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    clients: Vec<(Stage, Client)>,
    /// The last stage that is over.
    stopped: Option<(Stage, Stop)>,
}

impl State {
    fn is_interrupted(&self) -> bool {
        matches!(self.stopped, Some((_, Stop::Interrupt)))
    }

    fn stop(&mut self, over: Stage, why: Stop) {
        if !self.is_interrupted() {
            self.stopped = Some((over, why));
        }
        for (_, client) in self.clients.iter().filter(|(stage, _)| *stage <= over) {
            client.stop();
        }
    }
}

impl Watch {
    /// Call this before any thread starts. Discovery may use `discovery_share` of the deadline.
    pub fn start(limits: &Limits, discovery_share: f64) -> Result<Watch> {
        let signals = StopSignals::block_unignored()?;
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        thread::Builder::new().spawn(move || {
            while let Ok(signal) = signals.wait() {
                let mut state = shared.lock();
                // With no work under way there is nothing to save, and a second Ctrl-C means "now".
                if signal != Signal::SIGINT || state.is_interrupted() || state.clients.is_empty() {
                    signals::die_of(signal);
                }
                state.stop(Stage::Sweep, Stop::Interrupt);
            }
        })?;
        if let Some(time) = limits.deadline {
            let (shared, for_discovery) = (Arc::clone(&state), time.mul_f64(discovery_share));
            thread::Builder::new().spawn(move || {
                thread::sleep(for_discovery);
                shared.lock().stop(Stage::Discovery, Stop::Deadline(time));
                thread::sleep(time.saturating_sub(for_discovery));
                shared.lock().stop(Stage::Sweep, Stop::Deadline(time));
            })?;
        }
        Ok(Watch(state))
    }

    /// Has `client` stopped when `stage` is over.
    pub fn add(&self, stage: Stage, client: &Client) {
        let mut state = self.0.lock();
        if state.stopped.is_some_and(|(over, _)| stage <= over) {
            client.stop();
        }
        state.clients.push((stage, client.clone()));
    }

    /// Why a request was left undone, if one was.
    pub fn cut_short(&self) -> Option<Stop> {
        let state = self.0.lock();
        let is_cut = state.clients.iter().any(|(_, it)| it.was_cut_short());
        state.stopped.filter(|_| is_cut).map(|(_, why)| why)
    }

    pub fn is_interrupted(&self) -> bool {
        self.0.lock().is_interrupted()
    }
}

impl Drop for Watch {
    /// The threads go on to the end of the process, but must not keep the port open.
    fn drop(&mut self) {
        self.0.lock().clients.clear();
    }
}
