//! The state that all users of a dispatcher share, and the turns in which they drive it.
//!
//! Whichever thread needs a result locks the state, moves a batch of datagrams each way,
//! and unlocks it. No code of the user's runs, or is dropped, under that lock.

mod access;
mod callback_thread;
mod callbacks;
mod incoming;
mod mail;
mod port;
mod posting;
mod receiving;
mod registry;
mod send_ring;
mod waiting;

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use madrigal_device::clock::Clock;
use madrigal_device::driver::{Bypass, PortDriver};
use madrigal_device::fork::ProcessBound;
pub(crate) use madrigal_device::lock;
use madrigal_device::ring::Watch;
use madrigal_device::{BiasedGuard, BiasedMutex, DeviceError, Port};
use madrigal_wire::Kind;

pub(crate) use self::callbacks::run_work;
pub use self::incoming::{Disposition, Incoming, Sent};
pub(crate) use self::mail::{CALLBACKS, Mail, Mailbox, Signal, Work, WorkQueue};
pub(crate) use self::port::PortState;
pub(crate) use self::posting::Receipt;
pub(crate) use self::registry::{
    Audience, Callbacks, Entry, Interest, OnPortLost, OnSent, canonical,
};
use self::waiting::Waiters;
use crate::transactions::{Id, Nanos, Owner, Sink, Staged};
use crate::{ErrorKind, Options, Request, RequestError};

pub(crate) struct Engine {
    /// A forked child leaks it, and with it the ports' drivers.
    state: ProcessBound<BiasedMutex<State>>,
    /// What such a child locks instead, since a thread that it lacks may hold the other lock.
    child_state: OnceLock<Box<BiasedMutex<State>>>,
    pub ports: Vec<SharedPort>,
    pub options: Options,
    clock: Clock,
    /// The flag wakes a watcher that spins, and the signal one that sleeps. Both change only
    /// under the lock.
    is_woken: AtomicBool,
    waker: Signal,
    /// Readable while callbacks wait to be run by hand.
    has_work: Arc<Signal>,
    /// Held while callbacks run, so that they run one at a time and in order.
    pub running: Mutex<WorkQueue>,
    /// Held while a registration changes what the ports listen for.
    pub registering: Mutex<()>,
    /// A try has gone unanswered since the ports' P_Keys were read.
    has_timed_out: Arc<AtomicBool>,
    refreshed_at: AtomicU64,
}

/// What can be used of a port without the lock.
pub(crate) struct SharedPort {
    port: Port,
    pub driver: Arc<dyn PortDriver>,
    pub bypass: Option<Arc<dyn Bypass>>,
    /// The partition of a bypass queue pair.
    pub bypass_pkey: u16,
    watch: Watch,
    is_dead: Arc<AtomicBool>,
}

pub(crate) struct State {
    pub ports: Vec<PortState>,
    pub mail: Mail,
    waiters: Waiters,
    spare: Option<Box<Request>>,
    /// By client id.
    pub halts: [Halt; 256],
    /// Why there is no port, in a forked child.
    forked: Option<DeviceError>,
}

/// Whether a client may still make requests.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Halt {
    Running,
    Stopped,
    /// Stopped, and a request has failed because of that.
    CutShort,
}

pub(crate) type Locked<'a> = BiasedGuard<'a, State>;

/// Names a transaction on any port.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket {
    port: u16,
    id: Id,
}

impl Engine {
    pub fn open(ports: &[Port], options: Options) -> Result<Engine, DeviceError> {
        let has_timed_out = Arc::<AtomicBool>::default();
        let open = |(index, port)| PortState::open(index, port, &options, &has_timed_out);
        let opened: Result<(Vec<_>, Vec<_>), _> = (0..=u16::MAX).zip(ports).map(open).collect();
        let (states, shared) = opened?;
        let has_work = Arc::new(Signal::new()?);
        let signal = options.has_manual_callbacks.then(|| Arc::clone(&has_work));
        Ok(Engine {
            state: ProcessBound::new(State::new(states, signal, None)),
            child_state: OnceLock::new(),
            clock: Clock::new(shared.iter().find_map(|port| port.driver.virtual_clock())),
            ports: shared,
            options,
            is_woken: AtomicBool::new(false),
            waker: Signal::new()?,
            has_work,
            running: Mutex::default(),
            registering: Mutex::default(),
            has_timed_out,
            refreshed_at: AtomicU64::new(0),
        })
    }

    #[inline]
    pub fn lock(&self) -> Locked<'_> {
        match self.state.owned() {
            Ok(state) => state.lock(),
            Err(forked) => self.lock_in_child(forked),
        }
    }

    /// Fails in a forked child.
    #[inline]
    pub fn check_owner(&self) -> Result<(), DeviceError> {
        self.state.owned().map(drop)
    }

    #[cold]
    fn lock_in_child(&self, forked: DeviceError) -> Locked<'_> {
        let without_ports = || Box::new(State::new(Vec::new(), None, Some(forked)));
        self.child_state.get_or_init(without_ports).lock()
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        self.clock.now()
    }

    /// Sends what can be sent, wakes the threads that have work, and unlocks.
    #[inline]
    pub fn finish(&self, mut state: Locked<'_>) {
        self.transmit(&mut state);
        self.wake_others(&mut state);
    }

    #[inline]
    fn transmit(&self, state: &mut State) {
        for port in &mut state.ports {
            port.transmit(&self.clock, &mut state.mail);
        }
    }

    /// One turn at the rings. Only for when no thread is watching them.
    #[inline]
    fn turn(&self, state: &mut State) {
        self.transmit(state);
        for port in &mut state.ports {
            port.receive(&self.clock, &mut state.mail);
        }
        self.transmit(state);
    }

    pub fn cancel(&self, ticket: Ticket) {
        let mut locked = self.lock();
        let State { ports, mail, .. } = &mut *locked;
        if let Some(port) = ports.get_mut(usize::from(ticket.port)) {
            port.transactions
                .fail(self.clock.now(), ticket.id, ErrorKind::Cancelled, mail);
        }
        self.finish(locked);
    }

    /// Cancels every transaction for whose client and owner `is_chosen` holds.
    pub fn cancel_where(&self, state: &mut State, mut is_chosen: impl FnMut(u8, Owner) -> bool) {
        let (now, kind) = (self.clock.now(), ErrorKind::Cancelled);
        for port in &mut state.ports {
            port.transactions
                .fail_where(now, &mut is_chosen, &kind, &mut state.mail);
        }
    }

    pub fn work_descriptor(&self) -> BorrowedFd<'_> {
        self.has_work.as_fd()
    }

    fn wake_watcher(&self) {
        if !self.is_woken.swap(true, Ordering::Relaxed) {
            self.waker.raise();
        }
    }
}

impl State {
    fn new(
        ports: Vec<PortState>,
        signal: Option<Arc<Signal>>,
        forked: Option<DeviceError>,
    ) -> BiasedMutex<State> {
        BiasedMutex::new(State {
            ports,
            mail: Mail::new(signal),
            waiters: Waiters::default(),
            spare: None,
            halts: [Halt::Running; 256],
            forked,
        })
    }

    /// Like [`State::submit`], but copies the request.
    #[inline]
    pub fn submit_copy(
        &mut self,
        now: Nanos,
        client: u8,
        request: &Request,
        owner: Owner,
    ) -> Option<Ticket> {
        let spare = self.spare.take();
        let mut copy = spare.unwrap_or_else(|| Box::new(Request::blank()));
        copy.copy_from(request);
        let ticket = self.submit(now, client, &mut copy, owner);
        self.spare = Some(copy);
        ticket
    }

    /// Starts the transactions of one mailbox in order, and leaves spare boxes in their places.
    #[inline]
    pub fn submit_all(&mut self, now: Nanos, client: u8, mailbox: u32, mut staged: &mut [Staged]) {
        let mut is_fast = self.halts[usize::from(client)] == Halt::Running;
        if self.ports.iter().any(|port| port.access.is_needed) {
            // The slow path completes a request again, and reports why it cannot.
            for (_, request) in &mut *staged {
                let port = self.ports.get(usize::from(request.local_port));
                is_fast &= port.is_some_and(|port| port.access.complete(request).is_ok());
            }
        }
        while let Some((_, first)) = staged.first() {
            let port = self.ports.get_mut(usize::from(first.local_port));
            let port = port.filter(|_| is_fast);
            let started = port.map_or(0, |port| port.start_run(now, client, mailbox, staged));
            if started == 0 {
                self.submit_staged(now, client, mailbox, &mut staged[0]);
            }
            staged = &mut staged[started.max(1)..];
        }
    }

    #[inline(never)]
    fn submit_staged(&mut self, now: Nanos, client: u8, mailbox: u32, staged: &mut Staged) {
        let token = staged.0;
        self.submit(now, client, &mut staged.1, Owner { mailbox, token });
    }

    /// Starts a transaction, and leaves a spare box in the request's place. One that cannot
    /// start has its error delivered, and no ticket.
    #[inline(always)]
    pub fn submit(
        &mut self,
        now: Nanos,
        client: u8,
        request: &mut Box<Request>,
        owner: Owner,
    ) -> Option<Ticket> {
        let halt = &mut self.halts[usize::from(client)];
        let port = match request.mad.kind() {
            _ if *halt != Halt::Running => {
                *halt = Halt::CutShort;
                Err(ErrorKind::Cancelled)
            }
            Kind::Request => usable_port(&mut self.ports, &self.forked, request).and_then(|port| {
                if port.access.is_needed {
                    port.access.complete(request).map_err(ErrorKind::Invalid)?;
                }
                Ok(port)
            }),
            _ => Err(ErrorKind::Invalid("nothing answers this method")),
        };
        match port {
            Ok(port) => {
                let id = port.submit(now, client, request, owner);
                let port = port.index;
                Some(Ticket { port, id })
            }
            Err(kind) => {
                self.mail.fail(owner, RequestError::unsent(kind, request));
                None
            }
        }
    }

    /// Queues a datagram outside any transaction, under `tid`. [`Engine::finish`] sends it.
    #[inline]
    pub fn post(
        &mut self,
        request: &Request,
        tid: u64,
        receipt: Option<Receipt<&Arc<Entry>>>,
    ) -> Result<(), RequestError> {
        self.waiters.needs_thread = true;
        usable_port(&mut self.ports, &self.forked, request)
            .and_then(|port| port.post(request, tid, receipt, &mut self.mail))
            .map_err(|kind| RequestError::unsent(kind, request))
    }

    /// Why no port works, if none does.
    pub fn total_failure(&self) -> Option<DeviceError> {
        let is_total = self.ports.iter().all(|port| port.failure.is_some());
        self.ports.first()?.failure.clone().filter(|_| is_total)
    }

    #[inline]
    fn deadline(&self) -> Nanos {
        let deadlines = self.ports.iter().map(PortState::deadline);
        deadlines.min().unwrap_or(Nanos::MAX)
    }
}

#[inline]
fn usable_port<'a>(
    ports: &'a mut [PortState],
    forked: &Option<DeviceError>,
    request: &Request,
) -> Result<&'a mut PortState, ErrorKind> {
    let Some(port) = ports.get_mut(usize::from(request.local_port)) else {
        let absent = ErrorKind::Invalid("there is no such local port");
        return Err(forked.clone().map_or(absent, ErrorKind::Port));
    };
    match (&port.failure, request.flaw()) {
        (Some(failure), _) => Err(ErrorKind::Port(failure.clone())),
        (None, Some(flaw)) => Err(ErrorKind::Invalid(flaw)),
        (None, None) => Ok(port),
    }
}
