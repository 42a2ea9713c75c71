//! Keeping the list of ports current, on a thread that no sweep waits for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant, SystemTime};

use madrigal_classes::{SaClient, SaError, Subscription};
use madrigal_device::lock;
use madrigal_gsi::{Client, Gsi};
use madrigal_wire::{InformInfo, Notice};

use super::builder::DiscoverySettings;
use super::{Frame, WatchedPorts};
use crate::{Discovery, SweepError, discover};

/// The traps that can mean another topology.
const TRAPS: [u16; 4] = [
    Notice::GID_IN_SERVICE,
    Notice::GID_OUT_OF_SERVICE,
    Notice::LINK_STATE_CHANGED,
    Notice::LOCAL_CHANGE,
];
/// How often it tries to subscribe, until that has worked. A subscription then keeps itself in force.
const SUBSCRIBING: Duration = Duration::from_secs(5);
/// Hints start this many discoveries at once, and then one in each [`HINT_INTERVAL`], so that a
/// flapping link cannot keep the fabric's management processors busy.
const HINT_BURST: u32 = 10;
const HINT_INTERVAL: Duration = Duration::from_secs(10);
/// One event sends several traps, which this gathers into one discovery.
const SETTLING: Duration = Duration::from_millis(100);

/// How a monitor has kept its list of ports current.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiscoveryStatus {
    /// How many discoveries have succeeded.
    pub count: u64,
    /// When the last of them ended.
    pub ended: Option<SystemTime>,
    /// How long it took.
    pub duration: Duration,
    /// The places that it could not see into. There is at least one while discoveries fail.
    pub problems: usize,
    /// Why the last discovery failed, if it did. The ports are then those of an older one.
    pub error: Option<Arc<str>>,
    /// Whether the subnet administrator reports changes.
    pub is_subscribed: bool,
    /// Why not, if that is wanted.
    pub trap_error: Option<Arc<str>>,
}

#[derive(Default)]
struct Shared {
    latest: Mutex<(Arc<WatchedPorts>, DiscoveryStatus)>,
    has_hint: AtomicBool,
    is_ending: AtomicBool,
}

/// The handle of the discovery thread. Dropping it ends the thread.
pub(super) struct Rediscovery {
    shared: Arc<Shared>,
    client: Client,
    thread: Option<JoinHandle<()>>,
}

impl Rediscovery {
    /// Discovers once, to revise the ports of `frame`, and then goes on in the background.
    pub fn start(
        gsi: &Gsi,
        settings: &DiscoverySettings,
        frame: &Frame,
    ) -> Result<Self, SweepError> {
        let (shared, client) = (Arc::<Shared>::default(), gsi.client()?);
        let mut worker = Worker {
            shared: Arc::clone(&shared),
            client: client.clone(),
            administrator: gsi.client()?,
            subscription: None,
            settings: settings.clone(),
            ports: Arc::clone(&frame.ports),
            status: DiscoveryStatus {
                error: None,
                ..frame.discovery.clone()
            },
        };
        // In this order, no change falls between the two.
        worker.subscribe();
        worker.discover()?;
        worker.publish();
        let thread = thread::Builder::new().name("discovery".into());
        let thread = thread.spawn(move || worker.run());
        Ok(Rediscovery {
            shared,
            client,
            thread: Some(thread.map_err(SweepError::Thread)?),
        })
    }

    /// The list is the same allocation for as long as nothing changes.
    pub fn latest(&self) -> (Arc<WatchedPorts>, DiscoveryStatus) {
        lock(&self.shared.latest).clone()
    }

    pub fn hint(&self) {
        self.shared.has_hint.store(true, Ordering::Relaxed);
        self.thread.iter().for_each(|it| it.thread().unpark());
    }
}

impl Drop for Rediscovery {
    fn drop(&mut self) {
        self.shared.is_ending.store(true, Ordering::Relaxed);
        self.client.stop();
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            _ = thread.join();
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

struct Worker {
    shared: Arc<Shared>,
    client: Client,
    /// It is not stopped with the other, so that it can still unsubscribe.
    administrator: Client,
    subscription: Option<Subscription>,
    settings: DiscoverySettings,
    ports: Arc<WatchedPorts>,
    status: DiscoveryStatus,
}

impl Worker {
    fn run(mut self) {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let start = Instant::now();
        let (mut subscribing, mut discovery) =
            (start + SUBSCRIBING, start + self.settings.interval);
        let mut limit = RateLimit::new(start);
        while !self.shared.is_ending.load(Ordering::Relaxed) {
            let now = Instant::now();
            if self.take_traps(&waker) | self.shared.has_hint.swap(false, Ordering::Relaxed) {
                discovery = discovery.min(limit.earliest(now + SETTLING));
            }
            if now >= discovery {
                limit.count(now);
                let pause = self.rediscover();
                discovery = Instant::now() + pause;
            } else if now >= subscribing {
                self.subscribe();
                subscribing = Instant::now() + SUBSCRIBING;
            } else {
                thread::park_timeout(discovery.min(subscribing) - now);
            }
            self.publish();
        }
    }

    fn publish(&mut self) {
        if let Some(subscription) = &self.subscription {
            self.note_subscription(subscription.status());
        }
        *lock(&self.shared.latest) = (Arc::clone(&self.ports), self.status.clone());
    }

    /// Gives the time until the next is due.
    fn rediscover(&mut self) -> Duration {
        self.status.error = self.discover().err().map(|it| it.to_string().into());
        if self.status.error.is_none() {
            return self.settings.interval;
        }
        self.status.problems = self.status.problems.max(1);
        self.settings.interval.min(HINT_INTERVAL)
    }

    fn discover(&mut self) -> Result<(), SweepError> {
        let (start, settings) = (Instant::now(), &self.settings);
        let Discovery {
            mut topology,
            problems,
        } = discover(&self.client).map_err(SweepError::Discovery)?;
        settings.names.apply(&mut topology);
        let chosen = match self.status.count {
            0 => settings.filter.select(&topology)?,
            _ => settings.filter.matching(&topology),
        };
        let concerned = problems.iter().filter(|it| it.concerns(&topology, &chosen));
        self.status.problems = concerned.count();
        let ports = (self.ports).revised(topology, &problems, |it| chosen.has(it), settings.forget);
        if self.status.count == 0 || *ports != **self.ports {
            self.ports = Arc::new(ports);
        }
        self.status.count += 1;
        self.status.ended = Some(SystemTime::now());
        self.status.duration = start.elapsed();
        Ok(())
    }

    fn subscribe(&mut self) {
        if self.settings.uses_traps && self.subscription.is_none() {
            let interests = TRAPS.map(InformInfo::trap);
            let sa = SaClient::new(&self.administrator);
            let subscribed = sa.and_then(|sa| sa.subscribe(&interests));
            let subscribed = subscribed.map(|it| self.subscription = Some(it));
            self.note_subscription(subscribed);
        }
    }

    fn note_subscription(&mut self, status: Result<(), SaError>) {
        self.status.is_subscribed = status.is_ok();
        self.status.trap_error = status.err().map(|error| error.to_string().into());
    }

    /// Whether any have come, or may have been missed.
    fn take_traps(&mut self, waker: &Waker) -> bool {
        let (mut context, mut has_any) = (task::Context::from_waker(waker), false);
        while let Some(subscription) = &mut self.subscription
            && let Poll::Ready(Ok(_) | Err(SaError::Missed(_))) =
                subscription.poll_next(&mut context)
        {
            has_any = true;
        }
        has_any
    }
}

/// Limits the discoveries that hints start.
pub(super) struct RateLimit {
    /// When those so far would have been made, at one in each [`HINT_INTERVAL`].
    caught_up: Instant,
}

impl RateLimit {
    pub fn new(now: Instant) -> RateLimit {
        RateLimit { caught_up: now }
    }

    pub fn earliest(&self, wanted: Instant) -> Instant {
        let ahead = self.caught_up.saturating_duration_since(wanted);
        wanted + ahead.saturating_sub(HINT_INTERVAL * (HINT_BURST - 1))
    }

    pub fn count(&mut self, now: Instant) {
        let latest = now + HINT_INTERVAL * HINT_BURST;
        self.caught_up = (self.caught_up.max(now) + HINT_INTERVAL).min(latest);
    }
}
