//! What a monitor watches and how often, and the two ways to start it.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use async_channel::Receiver;
use madrigal_gsi::Gsi;
use madrigal_health::Check;
use madrigal_provider::Provider;
use madrigal_snapshot::Filter;
use madrigal_topology::NameMap;

use super::{Frame, KnownLinks, Monitor, Stop};
use crate::SweepError;

/// Every time is cut to this, so that no sum of times can overflow.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// The settings of a [`Monitor`].
#[derive(Clone, Debug)]
#[must_use]
pub struct MonitorBuilder {
    pub(super) provider: Provider,
    pub(super) gsi: Option<Gsi>,
    pub(super) interval: Duration,
    pub(super) is_patient: bool,
    pub(super) discovery: DiscoverySettings,
    pub(super) check: Option<Check>,
    pub(super) stop: Stop,
}

#[derive(Clone, Debug)]
pub(super) struct DiscoverySettings {
    pub filter: Filter,
    pub names: NameMap,
    pub interval: Duration,
    pub forget: Duration,
    pub uses_traps: bool,
    pub known: Arc<KnownLinks>,
}

impl Monitor {
    /// Begins to set up a monitor on the default port of `provider`.
    pub fn builder(provider: Provider) -> MonitorBuilder {
        MonitorBuilder {
            provider,
            gsi: None,
            interval: Duration::from_secs(5),
            is_patient: false,
            discovery: DiscoverySettings {
                filter: Filter::default(),
                names: NameMap::default(),
                interval: Duration::from_secs(60),
                forget: Duration::from_secs(7 * 24 * 3600),
                uses_traps: true,
                known: Arc::default(),
            },
            check: Some(Check::default()),
            stop: Stop::default(),
        }
    }
}

impl MonitorBuilder {
    /// Uses the first port of `gsi`, which must be one of the provider's, in place of the default. If
    /// the port is lost, the monitor opens it again with the same options.
    pub fn on(mut self, gsi: Gsi) -> MonitorBuilder {
        self.gsi = Some(gsi);
        self
    }

    /// The time from one sweep to the next. Default: 5 s.
    pub fn interval(mut self, interval: Duration) -> MonitorBuilder {
        self.interval = interval.min(LONGEST);
        self
    }

    /// Whether a sweep waits for every answer or timeout. By default, a late one goes into the next frame.
    pub fn patient(mut self, is_patient: bool) -> MonitorBuilder {
        self.is_patient = is_patient;
        self
    }

    /// Watches only the nodes that pass `filter`. A port that has passed once stays watched.
    pub fn filter(mut self, filter: Filter) -> MonitorBuilder {
        self.discovery.filter = filter;
        self
    }

    /// Shows the nodes under these names, which the filter sees too.
    pub fn names(mut self, names: NameMap) -> MonitorBuilder {
        self.discovery.names = names;
        self
    }

    /// Discovers the whole fabric and reads its slow facts this often. In between, it looks again wherever a trap or a sweep
    /// hints at a change. Default: 1 minute.
    pub fn rediscover(mut self, interval: Duration) -> MonitorBuilder {
        self.discovery.interval = interval.min(LONGEST);
        self
    }

    /// Stops watching a port that has been down or out of reach for this long. Default: 7 days.
    pub fn forget(mut self, time: Duration) -> MonitorBuilder {
        self.discovery.forget = time;
        self
    }

    /// Begins with the ports that an earlier monitor has watched, so that a link that is down by now still has its peer.
    pub fn knowing(mut self, known: KnownLinks) -> MonitorBuilder {
        self.discovery.known = known.into();
        self
    }

    /// Whether to subscribe to the subnet administrator's reports, which it does by default. Only one
    /// program on a port can take them.
    pub fn traps(mut self, uses_traps: bool) -> MonitorBuilder {
        self.discovery.uses_traps = uses_traps;
        self
    }

    /// The rules by which a frame's [examination](Frame::examination) is made, which by default are the
    /// usual ones. It reads no forwarding table. With none, only counters are read.
    pub fn check(mut self, check: Option<Check>) -> MonitorBuilder {
        self.check = check;
        self
    }

    /// Lets `stop` end the monitor from another thread.
    pub fn stopped_by(mut self, stop: &Stop) -> MonitorBuilder {
        self.stop = stop.clone();
        self
    }

    /// Opens the port and discovers the fabric.
    ///
    /// # Errors
    ///
    /// If the port cannot be opened or is not Active, or if the filter does not fit the fabric.
    pub fn start(self) -> Result<Monitor, SweepError> {
        Monitor::start(self)
    }

    /// Like [`start`](Self::start), for any runtime. The monitor gets a thread of its own.
    ///
    /// # Errors
    ///
    /// Those of [`start`](Self::start).
    pub async fn start_async(self) -> Result<Frames, SweepError> {
        let (sender, frames) = async_channel::bounded(1);
        let stop = self.stop.clone();
        let (started, has_started) = async_channel::bounded(1);
        let watch = move || match self.start() {
            Ok(mut monitor) if started.try_send(Ok(())).is_ok() => {
                _ = monitor.try_for_each(|frame| sender.force_send(frame).map(drop));
            }
            failed => _ = started.try_send(failed.map(drop)),
        };
        let thread = thread::Builder::new().name("monitor".into());
        thread.spawn(watch).map_err(SweepError::Thread)?;
        let frames = Frames { frames, stop };
        has_started.recv().await.expect("the monitor panicked")?;
        Ok(frames)
    }
}

/// The frames of a monitor that runs on a thread of its own. Dropping this asks its [`Stop`], and
/// does not wait.
#[derive(Debug)]
pub struct Frames {
    frames: Receiver<Arc<Frame>>,
    stop: Stop,
}

impl Frames {
    /// Waits for a frame that has not been taken yet, and gives the newest. There is none once the
    /// monitor has been stopped. Dropping the future loses no frame.
    pub async fn next(&mut self) -> Option<Arc<Frame>> {
        self.frames.recv().await.ok()
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        self.stop.ask();
    }
}
