//! Watching a fabric: a [`Frame`] of every port's counters and rates after each sweep.
//!
//! A thread keeps the list of ports current by discovery, and another reads the slow facts. The sweeps
//! run on the caller's thread, and never wait for those.

mod builder;
mod examiner;
mod frame;
mod hints;
mod known;
mod ports;
mod rediscovery;
mod sample;
mod session;
mod stop;
mod sweeper;
#[cfg(test)]
mod tests;
mod throughput;

use std::sync::Arc;
use std::time::{Duration, Instant};

use madrigal_gsi::{Gsi, Options};

use crate::SweepError;
pub use builder::{Frames, MonitorBuilder};
pub use examiner::Examination;
pub use frame::{Frame, Row};
pub use known::KnownLinks;
pub use ports::{End, LinkState, WatchedPort, WatchedPorts};
pub use rediscovery::DiscoveryStatus;
pub use sample::Sample;
use session::Session;
pub use stop::Stop;
pub use throughput::{Measurement, Throughput};

/// Tries to get a lost port back are an interval apart, within these bounds.
const REOPEN_PAUSE: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];

/// Each try with a wrong M_Key counts as a violation, so those are further apart.
const KEY_PAUSE: Duration = Duration::from_secs(5);

/// Sweeps a fabric at an interval, and only reads. Each call of `next` waits for a sweep and gives its
/// frame. If the local port is lost, frames say so until it is back. It ends only by its [`Stop`].
///
/// ```
/// # use madrigal_provider::Provider;
/// use std::time::Duration;
/// use madrigal_sweep::monitor::Monitor;
///
/// # let fabric = madrigal_sim::Simulator::start("fat-tree:4")?;
/// # let provider = Provider::with_driver(fabric.driver());
/// let monitor = Monitor::builder(provider).interval(Duration::from_millis(10)).start()?;
/// for frame in monitor.take(2) {
///     for (port, sample) in frame.samples() {
///         println!("{} {}: {:?}", port.end.name, port.end.port, sample.throughput().transmit_bytes);
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Monitor {
    settings: MonitorBuilder,
    /// The local port by name, so that another adapter, on another fabric, never stands in for it.
    local_port: (String, u8),
    options: Options,
    session: Option<Session>,
    frame: Frame,
    /// The frames that were handed out, oldest first, so that their memory is used again.
    published: Vec<Arc<Frame>>,
    /// When the next sweep should begin.
    due: Option<Instant>,
}

impl Monitor {
    fn start(mut settings: MonitorBuilder) -> Result<Monitor, SweepError> {
        let gsi = match settings.gsi.take() {
            Some(gsi) => gsi,
            None => Gsi::open(&settings.provider.default_port()?)?,
        };
        let (port, mut frame) = (&gsi.ports()[0], Frame::new());
        let session = Session::open(&gsi, &settings, &mut frame)?;
        settings.discovery.known = Arc::default();
        Ok(Monitor {
            local_port: (port.device().name().into(), port.number()),
            options: gsi.options(),
            session: Some(session),
            settings,
            frame,
            published: Vec::new(),
            due: None,
        })
    }

    fn sweep(&mut self) -> Result<(), SweepError> {
        let (interval, stop) = (self.settings.interval, self.settings.stop.clone());
        if self.frame.lost.is_some() {
            self.session = None;
            self.due = None;
            let usual = interval.clamp(REOPEN_PAUSE[0], REOPEN_PAUSE[1]);
            stop.sleep_until(
                Instant::now()
                    + if self.frame.is_key_refused {
                        KEY_PAUSE
                    } else {
                        usual
                    },
            );
        }
        let session = match &mut self.session {
            _ if stop.is_asked() => return Ok(()),
            Some(session) => session,
            closed => {
                let (device, number) = &self.local_port;
                let port = self
                    .settings
                    .provider
                    .open_port(Some(device), Some(*number))?;
                let gsi = Gsi::open_with(&[port], self.options.clone())?;
                let session = Session::open(&gsi, &self.settings, &mut self.frame)?;
                self.frame.lost = None;
                self.frame.reconnects += 1;
                closed.insert(session)
            }
        };
        if let Some(due) = self.due {
            session.wait_until(due, &mut self.frame, &stop)?;
        }
        // Sweeps stay an interval apart, unless that would crowd two of them together.
        let now = Instant::now();
        let start = self.due.filter(|&due| now - due < interval / 10);
        let due = *self.due.insert(start.unwrap_or(now) + interval);
        session.sweep(due, &mut self.frame, &stop)
    }
}

impl Iterator for Monitor {
    type Item = Arc<Frame>;

    fn next(&mut self) -> Option<Arc<Frame>> {
        // The copy is made as late as can be, so that readers have let go of the frame before the latest.
        if let (Some(session), Some(due), Some(latest)) =
            (&mut self.session, self.due, self.published.last())
            && latest.lost.is_none()
        {
            session.rest_until(due, &self.settings.stop);
        }
        if let Some(latest) = self.published.pop() {
            let is_unused = |frame: &mut Arc<Frame>| Arc::strong_count(frame) == 1;
            let spare = self.published.extract_if(.., is_unused).last();
            self.frame = latest.successor(spare.and_then(Arc::into_inner));
            self.published.push(latest);
        }
        if let Err(error) = self.sweep() {
            self.frame.lose(&error);
        }
        if self.settings.stop.is_asked() {
            return None;
        }
        let frame = Arc::new(std::mem::replace(&mut self.frame, Frame::new()));
        self.published.push(Arc::clone(&frame));
        Some(frame)
    }
}

impl std::fmt::Debug for Monitor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut monitor = f.debug_struct("Monitor");
        monitor
            .field("port", &self.local_port)
            .finish_non_exhaustive()
    }
}
