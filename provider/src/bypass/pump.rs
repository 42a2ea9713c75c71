//! Moves datagrams between the port's rings and its two paths.

#![forbid(unsafe_code)]

use std::sync::Arc;

use madrigal_device::clock::{Clock, Nanos};
use madrigal_device::driver::{Bypassed, PortDriver};
use madrigal_device::ring::{Producer, ReceiveSlots, SLOTS, SendSlot, SendSlots};
use madrigal_device::verbs::VerbsError;
use madrigal_device::{DeviceError, Port, poll};
use madrigal_wire::Kind;
use memmap2::MmapRaw;
use nix::sys::epoll::Epoll;

use super::arrivals::Listens;
use super::destinations::{Destinations, Path};
use super::direct::DirectPath;
use super::queue_pair::CHAIN;
use super::traffic::{is_plain_class, is_plain_request, is_within_reach};

/// The longest that a busy port leaves the kernel path unread. Reading it takes system calls.
const MAX_READ_INTERVAL: Nanos = 2 * MILLISECOND;
const MILLISECOND: Nanos = 1_000_000;

/// The path that the bypass driver stands in front of.
pub struct Kernel {
    driver: Arc<dyn PortDriver>,
    send: Producer,
    /// Whether to read it at every turn, since that costs no system call.
    is_cheap: bool,
    used_at: Nanos,
    read_at: Nanos,
}

impl Kernel {
    pub fn new(send: Producer, driver: Arc<dyn PortDriver>) -> Kernel {
        Kernel {
            is_cheap: driver.fills_unprompted() || driver.virtual_clock().is_some(),
            driver,
            send,
            used_at: 0,
            read_at: 0,
        }
    }

    /// There is room, since the port's ring holds a slot for each that this one does.
    #[inline(never)]
    fn push(&mut self, slot: &SendSlot<'_>) {
        let _ = self
            .send
            .push_parts(&slot.address, slot.mad, slot.timeout_ms);
    }

    #[inline]
    fn flush(&mut self, now: Nanos) -> Result<(), DeviceError> {
        if self.send.unpublished() == 0 {
            return Ok(());
        }
        self.mark_used(now);
        self.driver.transmit(self.send.publish())
    }

    #[inline]
    fn mark_used(&mut self, now: Nanos) {
        (self.used_at, self.read_at) = (now, now);
    }

    /// The longer it has been idle, the less often it is read. A sleeping thread is woken at once.
    #[inline]
    fn is_due(&mut self, now: Nanos) -> bool {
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
    clock: Clock,
    posted_at: Nanos,
    pub bypassed: Bypassed,
}

impl Pump {
    pub fn new(parts: Parts) -> Pump {
        Pump {
            state: State::Unopened,
            clock: Clock::new(parts.kernel.driver.virtual_clock()),
            parts,
            destinations: Destinations::default(),
            listens: Listens::default(),
            posted_at: 0,
            bypassed: Bypassed::default(),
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
        let is_virtual = matches!(self.clock, Clock::Virtual(_));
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
        let now = self.clock.now();
        loop {
            if let State::Open(direct) = &mut self.state {
                direct.renew(self.parts.outbound.next(), now);
            }
            let is_empty = self.sort(now);
            // These go first: they are the older ones of any agent that has just changed paths.
            self.parts.kernel.flush(now)?;
            if matches!(&self.state, State::Open(direct) if direct.pair.staged() != 0) {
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
    fn sort(&mut self, now: Nanos) -> bool {
        for _ in 0..CHAIN {
            let Some(mut slot) = self.parts.outbound.take() else {
                return true;
            };
            let (to, mad, position) = (&slot.address, &*slot.mad, slot.position);
            let path = match &self.state {
                State::Closed => Path::Kernel,
                _ if !is_within_reach(to, self.parts.pkey_index) => Path::Kernel,
                _ if slot.timeout_ms != 0 && is_plain_request(mad) => match self.parts.is_forced {
                    true => self.destinations.force_direct(mad),
                    false => {
                        let timeout = Nanos::from(slot.timeout_ms) * MILLISECOND;
                        self.destinations.choose(to, mad, timeout, now)
                    }
                },
                State::Open(direct)
                    if mad.kind() == Kind::Response
                        && is_plain_class(mad.class())
                        && direct.served.has(to, mad) =>
                {
                    Path::Direct
                }
                _ => Path::Kernel,
            };
            if let (Path::Direct, State::Open(direct)) = (path, &mut self.state)
                && direct.stage(&mut slot, None)
            {
                self.bypassed.sent += 1;
            } else {
                self.send_by_kernel(position, path);
            }
        }
        false
    }

    /// The first probe opens the queue pair.
    #[inline(never)]
    fn send_by_kernel(&mut self, position: u32, path: Path) {
        self.parts.kernel.push(&self.parts.outbound.held(position));
        if let Path::KernelAndProbe(number) = path
            && self.direct().is_some()
            && let State::Open(direct) = &mut self.state
        {
            direct.stage(&mut self.parts.outbound.held(position), Some(number));
        }
    }

    /// Posts the chain. Slots that the queue pair does not take go to the kernel path.
    #[inline]
    fn post(&mut self, now: Nanos) {
        let mut refused = 0;
        self.on_direct(|direct, parts| {
            direct.send(|position| {
                parts.kernel.push(&parts.outbound.held(position));
                refused += 1;
            })
        });
        self.bypassed.sent -= refused;
        self.posted_at = now;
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
            let now = self.clock.now();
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
        self.parts.kernel.mark_used(self.clock.now());
        self.parts.kernel.driver.woken()
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.close();
    }
}
