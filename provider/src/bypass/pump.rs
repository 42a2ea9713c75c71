//! Moves datagrams between the port's rings and its two paths.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use madrigal_device::driver::{Bypassed, PortDriver, VirtualClock};
use madrigal_device::ring::{Producer, ReceiveSlots, SLOTS, SendSlot, SendSlots};
use madrigal_device::verbs::VerbsError;
use madrigal_device::{DeviceError, Port, poll};
use madrigal_wire::Kind;
use memmap2::MmapRaw;
use nix::sys::epoll::Epoll;

use super::arrivals::Listens;
use super::destinations::{Destinations, Path};
use super::direct::{DirectPath, Queued};
use super::queue_pair::CHAIN;
use super::traffic::{is_plain_class, is_plain_request, is_within_reach};

/// The longest that a busy port leaves the kernel path unread. Reading it takes system calls.
const MAX_READ_INTERVAL: Duration = Duration::from_millis(2);

/// The path that the bypass driver stands in front of.
pub struct Kernel {
    driver: Arc<dyn PortDriver>,
    send: Producer,
    /// Whether to read it at every turn, since that costs no system call.
    is_cheap: bool,
    used_at: Duration,
    read_at: Duration,
}

impl Kernel {
    pub fn new(send: Producer, driver: Arc<dyn PortDriver>) -> Kernel {
        Kernel {
            is_cheap: driver.fills_unprompted() || driver.virtual_clock().is_some(),
            driver,
            send,
            used_at: Duration::ZERO,
            read_at: Duration::ZERO,
        }
    }

    /// There is room, since the port's ring holds a slot for each that this one does.
    #[inline]
    fn push(&mut self, slot: &SendSlot<'_>) {
        let _ = self
            .send
            .push_parts(&slot.address, slot.mad, slot.timeout_ms);
    }

    #[inline]
    fn flush(&mut self, now: Duration) -> Result<(), DeviceError> {
        if self.send.unpublished() == 0 {
            return Ok(());
        }
        self.mark_used(now);
        self.driver.transmit(self.send.publish())
    }

    #[inline]
    fn mark_used(&mut self, now: Duration) {
        (self.used_at, self.read_at) = (now, now);
    }

    /// The longer it has been idle, the less often it is read. A sleeping thread is woken at once.
    #[inline]
    fn is_due(&mut self, now: Duration) -> bool {
        let is_due = self.is_cheap || now >= self.read_at;
        if is_due {
            self.read_at = now + MAX_READ_INTERVAL.min(now.saturating_sub(self.used_at) / 4);
        }
        is_due
    }
}

/// The queue pair is opened when it is first of use, and never again once it has failed.
enum State {
    Unopened,
    Open(Box<DirectPath>),
    Closed,
}

/// What a [`Pump`] works on.
pub struct Parts {
    pub port: Port,
    /// The queue pair is in the default partition, which is here in the port's table.
    pub pkey_index: u16,
    pub kernel: Kernel,
    pub outbound: SendSlots,
    pub inbound: ReceiveSlots,
    pub memory: Arc<MmapRaw>,
    /// Gets the queue pair's descriptor, which may come and go while a thread sleeps.
    pub wakeup: Arc<Epoll>,
    /// Whether requests go directly without a probe.
    pub is_forced: bool,
}

pub struct Pump {
    state: State,
    parts: Parts,
    destinations: Destinations,
    pub listens: Listens,
    queued: Vec<Queued>,
    virtual_clock: Option<Arc<dyn VirtualClock>>,
    started: Instant,
    posted_at: Duration,
    pub bypassed: Bypassed,
}

impl Pump {
    pub fn new(parts: Parts) -> Pump {
        Pump {
            state: State::Unopened,
            virtual_clock: parts.kernel.driver.virtual_clock(),
            parts,
            destinations: Destinations::default(),
            listens: Listens::default(),
            queued: Vec::with_capacity(CHAIN),
            started: Instant::now(),
            posted_at: Duration::ZERO,
            bypassed: Bypassed::default(),
        }
    }

    #[inline]
    fn now(&self) -> Duration {
        match &self.virtual_clock {
            Some(clock) => clock.now(),
            None => self.started.elapsed(),
        }
    }

    pub fn open(&mut self) -> Result<(), DeviceError> {
        self.state = State::Closed;
        let Parts {
            port,
            wakeup,
            memory,
            inbound,
            ..
        } = &self.parts;
        let is_virtual = self.virtual_clock.is_some();
        let mut direct =
            DirectPath::open(port, self.parts.pkey_index, memory, inbound, is_virtual)?;
        (wakeup.add(&direct.pair.completions, poll::readable(0)))
            .map_err(DeviceError::os("watch the completion channel"))?;
        // Another thread may be asleep already.
        direct.arm()?;
        let (device, number, qp) = (port.device().name(), port.number(), direct.pair.number());
        tracing::info!("{device} port {number} bypasses the kernel by queue pair {qp:#x}");
        self.state = State::Open(Box::new(direct));
        Ok(())
    }

    /// The direct path, if there is or can be one.
    #[inline]
    pub fn direct(&mut self) -> Option<&mut DirectPath> {
        if matches!(self.state, State::Unopened)
            && let Err(error) = self.open()
        {
            let (device, number) = (self.parts.port.device().name(), self.parts.port.number());
            tracing::info!("{device} port {number} stays on umad: {error}");
        }
        match &mut self.state {
            State::Open(direct) => Some(direct),
            _ => None,
        }
    }

    /// Runs `step` if the queue pair is open, and gives the queue pair up if that fails.
    #[inline]
    fn on_direct<T>(
        &mut self,
        step: impl FnOnce(&mut DirectPath, &mut Parts) -> Result<T, VerbsError>,
    ) -> Option<T> {
        let State::Open(direct) = &mut self.state else {
            return None;
        };
        let result = step(direct, &mut self.parts);
        result.map_err(|error| self.give_up(&error)).ok()
    }

    #[cold]
    fn give_up(&mut self, error: &VerbsError) {
        let (device, number) = (self.parts.port.device().name(), self.parts.port.number());
        tracing::warn!("{device} port {number} goes on by umad alone: {error}");
        self.close();
    }

    /// An open verbs context can hold up the removal of its device.
    pub fn close(&mut self) {
        if let State::Open(direct) = std::mem::replace(&mut self.state, State::Closed) {
            direct.close(&mut self.parts.inbound, &self.parts.wakeup);
        }
    }

    /// Empties the send ring.
    pub fn send(&mut self) -> Result<(), DeviceError> {
        let now = self.now();
        loop {
            let is_empty = self.sort(now);
            // These go first: they are the older ones of any agent that has just changed paths.
            self.parts.kernel.flush(now)?;
            if !self.queued.is_empty() {
                self.post(now);
                self.parts.kernel.flush(now)?;
            }
            if is_empty {
                self.release();
                return Ok(());
            }
        }
    }

    /// Sorts datagrams to the two paths until the ring is empty, which it tells, or a chain is full.
    #[inline]
    fn sort(&mut self, now: Duration) -> bool {
        while self.queued.len() < CHAIN {
            let Some(slot) = self.parts.outbound.take() else {
                return true;
            };
            let (to, mad, position) = (&slot.address, &*slot.mad, slot.position);
            let path = match &self.state {
                State::Closed => Path::Kernel,
                _ if !is_plain_class(mad.class())
                    || !is_within_reach(to, self.parts.pkey_index) =>
                {
                    Path::Kernel
                }
                State::Open(direct)
                    if mad.kind() == Kind::Response && direct.served.has(to, mad) =>
                {
                    Path::Direct
                }
                _ if slot.timeout_ms == 0 || !is_plain_request(mad) => Path::Kernel,
                _ if self.parts.is_forced => self.destinations.force_direct(mad),
                _ => {
                    let timeout = Duration::from_millis(slot.timeout_ms.into());
                    self.destinations.choose(to, mad, timeout, now)
                }
            };
            if path != Path::Direct {
                self.parts.kernel.push(&slot);
            }
            let probe = match path {
                Path::Kernel => continue,
                Path::KernelAndProbe(number) => Some(number),
                Path::Direct => None,
            };
            self.queued.push(Queued { position, probe });
        }
        false
    }

    /// Posts the queued slots. Those that the queue pair does not take go to the kernel path.
    #[inline]
    fn post(&mut self, now: Duration) {
        let mut queued = std::mem::take(&mut self.queued);
        let is_mad = |entry: &&Queued| entry.probe.is_none();
        let offered = queued.iter().filter(is_mad).count();
        self.direct();
        self.on_direct(|direct, parts| direct.send(&mut parts.outbound, &mut queued, now));
        let mut refused = 0;
        for entry in queued.iter().filter(is_mad) {
            let slot = self.parts.outbound.held(entry.position);
            self.parts.kernel.push(&slot);
            refused += 1;
        }
        self.bypassed.sent += (offered - refused) as u64;
        self.posted_at = now;
        queued.clear();
        self.queued = queued;
    }

    /// Gives back the slots that neither path needs.
    #[inline]
    fn release(&mut self) {
        let (kernel, outbound) = (&mut self.parts.kernel, &mut self.parts.outbound);
        let oldest = match &self.state {
            State::Open(direct) => direct.pair.oldest_send(),
            _ => None,
        };
        let adapters = oldest.map_or(0, |oldest| outbound.next().wrapping_sub(oldest));
        let kernels = (SLOTS - kernel.send.room()) as u32;
        outbound.release_all_but(adapters.max(kernels));
    }

    /// Fills the receive rings.
    pub fn collect(&mut self) -> Result<(), DeviceError> {
        if let State::Open(_) = self.state {
            let now = self.now();
            if self.parts.kernel.is_due(now) {
                self.parts.kernel.driver.collect()?;
            }
            self.poll();
            self.on_direct(|direct, _| direct.check_progress(now));
        } else {
            self.parts.kernel.driver.collect()?;
        }
        self.release();
        Ok(())
    }

    /// Moves the queue pair's arrivals into their ring, and tells whether that holds any.
    #[inline]
    pub fn poll(&mut self) -> bool {
        if let State::Open(direct) = &mut self.state {
            let inbound = &mut self.parts.inbound;
            match direct.receive(inbound, &mut self.destinations, &self.listens) {
                Ok(count) => self.bypassed.received += count,
                Err(error) => self.give_up(&error),
            }
        }
        self.parts.inbound.is_unread()
    }

    /// Whether the next datagram is likely to come by the queue pair.
    pub fn is_direct(&self) -> bool {
        self.posted_at > self.parts.kernel.used_at
    }

    pub fn arm(&mut self) {
        self.on_direct(|direct, _| direct.arm());
    }

    /// If both paths have woken the port, the kernel path does so again.
    pub fn woken(&mut self) -> Result<(), DeviceError> {
        if self.on_direct(|direct, _| direct.acknowledge()) == Some(true) {
            return Ok(());
        }
        self.parts.kernel.mark_used(self.now());
        self.parts.kernel.driver.woken()
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.close();
    }
}
