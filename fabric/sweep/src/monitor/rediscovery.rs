//! Keeping the list of ports current, on a thread that no sweep waits for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant, SystemTime};

use madrigal_classes::{SaClient, SaError, Subscription};
use madrigal_device::lock;
use madrigal_gsi::{Client, Gsi, Via};
use madrigal_topology::{Node, Topology};
use madrigal_wire::{InformInfo, Notice, SmInfoRecord};

use super::builder::DiscoverySettings;
use super::examiner::Order;
use super::hints::Hints;
use super::{Frame, WatchedPorts};
use crate::discovery::{Search, Suspects, ask_local_node};
use crate::reach::Reach;
use crate::{Discovery, DiscoveryError, SweepError};

/// The traps that can mean another topology.
const TRAPS: [u16; 4] = [
    Notice::GID_IN_SERVICE,
    Notice::GID_OUT_OF_SERVICE,
    Notice::LINK_STATE_CHANGED,
    Notice::LOCAL_CHANGE,
];
/// How often it tries to subscribe, until that has worked. A subscription then keeps itself in force.
const SUBSCRIBING: Duration = Duration::from_secs(5);
/// Hints start this many whole discoveries at once, and then one in each [`HINT_INTERVAL`], so that a
/// flapping link cannot keep the fabric's management processors busy.
const HINT_BURST: u32 = 10;
const HINT_INTERVAL: Duration = Duration::from_secs(10);
/// One event sends several traps, which this gathers into one discovery.
const SETTLING: Duration = Duration::from_millis(100);
/// The subnet manager sweeps after a trap. It has ended when it sends next to nothing for this long,
/// which is more than its own timeout.
const MANAGER_QUIET: Duration = Duration::from_millis(300);
/// One that goes on for longer is not waited for.
const MANAGER_PATIENCE: Duration = Duration::from_secs(5);
/// The local node is asked whether it still takes the M_Key once a sweep, but no more often than this.
const KEY_CHECK: Duration = Duration::from_secs(1);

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
    /// Whether the ports and their links are the subnet manager's view.
    pub via_sa: bool,
    /// Whether the subnet administrator reports changes.
    pub is_subscribed: bool,
    /// Why not, if that is wanted.
    pub trap_error: Option<Arc<str>>,
}

#[derive(Default)]
struct Shared {
    latest: Mutex<(Arc<WatchedPorts>, DiscoveryStatus)>,
    suspects: Mutex<Suspects>,
    has_swept: AtomicBool,
    /// Once this is set, the thread ends.
    key_error: OnceLock<DiscoveryError>,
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
        orders: Option<Sender<Order>>,
    ) -> Result<Self, SweepError> {
        let (shared, client) = (Arc::<Shared>::default(), gsi.client()?);
        let mut worker = Worker {
            shared: Arc::clone(&shared),
            client: client.clone(),
            administrator: gsi.client()?,
            subscription: None,
            settings: settings.clone(),
            ports: Arc::clone(&frame.ports),
            found: None,
            hints: Hints::default(),
            flapped: Suspects::new(),
            orders,
            status: DiscoveryStatus {
                error: None,
                via_sa: gsi.options().topology_source() == Via::Sa,
                ..frame.discovery.clone()
            },
        };
        // In this order, no change falls between the two.
        worker.subscribe();
        worker.discover(None)?;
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

    /// Takes the `suspects`, to look at them again.
    pub fn hint(&self, suspects: &mut Suspects) {
        lock(&self.shared.suspects).append(suspects);
        self.thread.iter().for_each(|it| it.thread().unpark());
    }

    pub fn note_sweep(&self) {
        self.shared.has_swept.store(true, Ordering::Relaxed);
        self.thread.iter().for_each(|it| it.thread().unpark());
    }

    /// Fails if the local node has stopped taking the M_Key, so that nothing can be confirmed.
    pub fn check_key(&self) -> Result<(), SweepError> {
        let error = self.shared.key_error.get().cloned();
        error.map_or(Ok(()), |error| Err(SweepError::Discovery(error)))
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
    /// The last discovery, unless it is of no use to the next.
    found: Option<Discovery>,
    hints: Hints,
    /// The ports at which sweeps have seen a change, since the examiner was last told.
    flapped: Suspects,
    orders: Option<Sender<Order>>,
    status: DiscoveryStatus,
}

impl Worker {
    fn run(mut self) {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let start = Instant::now();
        let (mut subscribing, mut discovery) =
            (start + SUBSCRIBING, start + self.settings.interval);
        let (mut limit, mut key_check) = (RateLimit::new(start), start);
        while !self.is_ending() {
            let now = Instant::now();
            self.take_hints(&waker);
            if self.hints.need_whole_discovery(self.found.as_ref())
                && limit.earliest(now) < discovery
            {
                // The trap that says where a new port is may come after the one that names it.
                self.pause(SETTLING);
                self.take_hints(&waker);
                if self.hints.need_whole_discovery(self.found.as_ref()) {
                    discovery = limit.earliest(now);
                }
            }
            if now >= discovery {
                limit.count(now);
                self.await_manager(&waker);
                self.hints = Hints::default();
                let pause = self.rediscover(None);
                discovery = Instant::now() + pause;
            } else if self.hints.are_local(self.found.as_ref()) {
                self.await_manager(&waker);
                let suspects = self.hints.take_suspects();
                let pause = self.rediscover(Some(&suspects));
                discovery = discovery.min(Instant::now() + pause);
                self.hints.review(self.found.as_ref());
            } else if now >= subscribing {
                self.subscribe();
                subscribing = Instant::now() + SUBSCRIBING;
            } else if self.shared.has_swept.swap(false, Ordering::Relaxed) && now >= key_check {
                key_check = now + KEY_CHECK;
                self.check_key();
            } else {
                thread::park_timeout(discovery.min(subscribing) - now);
            }
            self.publish();
        }
    }

    fn is_ending(&self) -> bool {
        self.shared.is_ending.load(Ordering::Relaxed) || self.shared.key_error.get().is_some()
    }

    /// It asks twice, so that loss does not pass for a key.
    fn check_key(&self) {
        let ask = || ask_local_node(&self.client).err();
        let refusal = || ask().filter(|it| matches!(it, DiscoveryError::Key { .. }));
        if !self.status.via_sa
            && let Some(error) = refusal().and_then(|_| refusal())
        {
            _ = self.shared.key_error.set(error);
        }
    }

    fn pause(&self, time: Duration) {
        let end = Instant::now() + time;
        while let Some(left) = end.checked_duration_since(Instant::now())
            && !self.is_ending()
        {
            thread::park_timeout(left);
        }
    }

    /// After a hint, leaves the switches to the subnet manager until it has dealt with the change. What is
    /// found then is also what will stay.
    fn await_manager(&mut self, waker: &Waker) {
        if self.hints.is_empty() {
            return;
        }
        self.pause(SETTLING);
        let sa = SaClient::new(&self.client)
            .ok()
            .filter(|_| self.status.is_subscribed);
        let activity = || {
            let managers = sa.as_ref()?.table(&SmInfoRecord::query()).ok()?;
            let counts = managers.iter().map(|it| it.sm_info().activity_count());
            Some(counts.fold(0, u32::wrapping_add))
        };
        let (mut last, end) = (activity(), Instant::now() + MANAGER_PATIENCE);
        while let Some(before) = last.filter(|_| Instant::now() < end) {
            self.pause(MANAGER_QUIET);
            last = activity().filter(|now| now.wrapping_sub(before) > 1);
        }
        self.take_hints(waker);
    }

    fn publish(&mut self) {
        if let Some(subscription) = &self.subscription {
            self.note_subscription(subscription.status());
        }
        *lock(&self.shared.latest) = (Arc::clone(&self.ports), self.status.clone());
    }

    /// Gives the time until the next is due.
    fn rediscover(&mut self, suspects: Option<&Suspects>) -> Duration {
        self.status.error = self
            .discover(suspects)
            .err()
            .map(|it| it.to_string().into());
        if self.status.error.is_none() {
            return self.settings.interval;
        }
        self.status.problems = self.status.problems.max(1);
        self.settings.interval.min(HINT_INTERVAL)
    }

    /// Looks at the `suspects`, or else at everything. Only the first time is anyone waiting for it.
    fn discover(&mut self, suspects: Option<&Suspects>) -> Result<(), SweepError> {
        let (start, settings) = (Instant::now(), &self.settings);
        let earlier = self.found.take().filter(|_| suspects.is_some());
        let pause: &dyn Fn(_) = &|time| self.pause(time);
        let search = Search {
            pause: (self.status.count != 0).then_some(pause),
            revisit: earlier.as_ref().zip(suspects),
            ..Search::default()
        };
        let mut found = search.run(&self.client).map_err(SweepError::Discovery)?;
        found.topology.share_memory(&self.ports.topology);
        // A path query is work for the manager, and gives wrong paths while it is routing.
        let has_no_new_port =
            earlier.is_some_and(|it| has_no_new_port(&it.topology, &found.topology));
        let (mut topology, problems) = (found.topology.clone(), found.problems.clone());
        let origin = topology.origin().expect("a discovery has the local node");
        let reach = match has_no_new_port {
            true => self.ports.reach.clone(),
            false => Reach::learn(&self.client, &topology, origin.id()),
        };
        settings.names.apply(&mut topology);
        let chosen = match self.status.count {
            0 => settings.filter.select(&topology)?,
            _ => settings.filter.matching(&topology),
        };
        let flapped = std::mem::take(&mut self.flapped);
        let order = self.orders.is_some().then(|| Order {
            found: Discovery {
                topology: topology.clone(),
                ..found.clone()
            },
            reach: reach.clone(),
            chosen: chosen.clone(),
            flapped,
            is_whole: suspects.is_none(),
        });
        self.found = Some(found).filter(|_| !self.status.via_sa);
        let concerned = problems.iter().filter(|it| it.concerns(&topology, &chosen));
        self.status.problems = concerned.count();
        if self.status.count == 0 {
            let known = std::mem::take(&mut self.settings.known);
            self.ports = known
                .first_ports(
                    &self.client,
                    (&topology, &reach),
                    &chosen,
                    self.settings.forget,
                )
                .into();
        }
        let ports = (self.ports).revised(
            (topology, reach),
            &problems,
            |it| chosen.has_port(it),
            self.settings.forget,
        );
        if self.status.count == 0 || *ports != **self.ports {
            self.ports = Arc::new(ports);
        } else {
            drop(ports);
        }
        // Only now, so that a second list of ports and a second snapshot are not in memory together.
        if let (Some(orders), Some(order)) = (&self.orders, order) {
            _ = orders.send(order);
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

    fn take_hints(&mut self, waker: &Waker) {
        let mut suspects = std::mem::take(&mut *lock(&self.shared.suspects));
        self.flapped.extend(&suspects);
        self.hints.add_suspects(&mut suspects);
        let mut context = task::Context::from_waker(waker);
        while let Some(subscription) = &mut self.subscription {
            match subscription.poll_next(&mut context) {
                Poll::Ready(Ok(notice)) => self.hints.add_notice(&notice, self.found.as_ref()),
                Poll::Ready(Err(SaError::Missed(_))) => self.hints.add_gap(),
                _ => return,
            }
        }
    }
}

fn has_no_new_port(old: &Topology, new: &Topology) -> bool {
    let mut ports = new
        .nodes()
        .flat_map(Node::ports)
        .filter(|it| it.lid().is_unicast());
    ports.all(|it| {
        old.port_by_lid(it.lid())
            .is_some_and(|old| old.guid() == it.guid())
    })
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
