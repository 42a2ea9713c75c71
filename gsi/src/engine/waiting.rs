//! How threads wait. One at a time watches the rings; the others park until it brings
//! their mail or leaves. A lone caller thus gets its answers with no other thread involved.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering;
use std::thread::{self, Thread};
use std::time::Duration;

use madrigal_device::clock::{Clock, nanos};
use madrigal_device::ring::{spin_for, spin_until};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use smallvec::SmallVec;

use super::callback_thread::CallbackThread;
use super::{CALLBACKS, Engine, Locked, SharedPort, State};
use crate::transactions::Nanos;

/// While SMPs wait for the window, each moment asleep is lost to all of them. So answers that come within
/// this time are waited for awake.
const SPIN_FOR_SMPS: Duration = Duration::from_micros(250);

/// An adapter needs no processor to answer, so it is polled without yielding. This many polls take a few
/// times as long as sleeping and being woken would.
const ADAPTER_POLLS: u32 = 1024;

#[derive(Default)]
pub(super) struct Waiters {
    pub watcher: Option<Watcher>,
    /// Parked callers and their mailboxes.
    pub parked: Vec<(u32, Thread)>,
    /// Counts the times that callers have come to wait.
    pub waits: u64,
    pub callbacks: CallbackThread,
    /// Something was sent whose sender will not come to wait for the answer.
    pub needs_thread: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Watcher {
    mailbox: u32,
    until: Nanos,
}

impl Engine {
    /// Drives the ports until `mailbox` has mail, `is_enough` holds, or `timeout` has passed.
    #[inline]
    pub fn wait<'a>(
        &'a self,
        mut state: Locked<'a>,
        mailbox: u32,
        timeout: Option<Duration>,
        is_enough: impl Fn(&State) -> bool,
    ) -> Locked<'a> {
        let limit = timeout.map_or(Nanos::MAX, |time| self.now().saturating_add(nanos(time)));
        state.waiters.waits += 1;
        loop {
            match state.waiters.watcher {
                None => self.turn(&mut state),
                Some(_) => self.transmit(&mut state),
            }
            let is_late = || timeout.is_some() && self.now() >= limit;
            if state.mail.has_mail(mailbox) || is_enough(&state) || is_late() {
                self.wake_others(&mut state);
                return state;
            }
            state = match state.waiters.watcher {
                None => self.watch(state, mailbox, limit),
                Some(_) => self.park_caller(state, mailbox, limit),
            };
        }
    }

    /// Wakes every thread that has something to do. Called before each unlock.
    #[inline]
    pub(super) fn wake_others(&self, state: &mut State) {
        if let Some(Watcher { mailbox, until }) = state.waiters.watcher
            && (state.mail.has_mail(mailbox) || state.deadline() < until)
        {
            self.wake_watcher();
        }
        wake_parked(state);
    }

    #[cold]
    fn park_caller<'a>(&'a self, mut state: Locked<'a>, mailbox: u32, limit: Nanos) -> Locked<'a> {
        self.wake_others(&mut state);
        state.waiters.parked.push((mailbox, thread::current()));
        drop(state);
        match limit {
            Nanos::MAX => thread::park(),
            _ => thread::park_timeout(Duration::from_nanos(limit.saturating_sub(self.now()))),
        }
        let mut state = self.lock();
        state.waiters.parked.retain(|it| it.0 != mailbox);
        state
    }

    /// Unlocks until a ring has a datagram, a timer or `limit` is due, or another thread wakes it.
    pub(super) fn watch<'a>(
        &'a self,
        mut state: Locked<'a>,
        mailbox: u32,
        limit: Nanos,
    ) -> Locked<'a> {
        let until = state.deadline().min(limit);
        state.waiters.watcher = Some(Watcher { mailbox, until });
        let is_held_up = state
            .ports
            .iter()
            .any(|it| it.transactions.awaits_smps_within(nanos(SPIN_FOR_SMPS)));
        wake_parked(&mut state);
        drop(state);

        let woken = match &self.clock {
            _ if self.is_ready() => SmallVec::new(),
            Clock::Virtual(clock) if until != Nanos::MAX => {
                clock.advance(Duration::from_nanos(until));
                SmallVec::new()
            }
            _ if self.spin(is_held_up) => SmallVec::new(),
            _ => self.sleep(until),
        };

        let mut locked = self.lock();
        let state = &mut *locked;
        state.waiters.watcher = None;
        if self.is_woken.load(Ordering::Relaxed) {
            self.is_woken.store(false, Ordering::Relaxed);
            self.waker.clear();
        }
        for index in woken {
            let port = &mut state.ports[index];
            if let Err(error) = port.driver.woken() {
                port.fail(self.clock.now(), error, &mut state.mail);
            }
        }
        locked
    }

    #[inline]
    fn live_ports(&self) -> impl Iterator<Item = &SharedPort> {
        self.ports
            .iter()
            .filter(|port| !port.is_dead.load(Ordering::Relaxed))
    }

    #[inline]
    fn is_ready(&self) -> bool {
        let has_arrival = |port: &SharedPort| port.bypass.as_ref().is_some_and(|it| it.poll());
        self.live_ports()
            .any(|port| port.watch.is_ready() || has_arrival(port))
            || self.is_woken.load(Ordering::Relaxed)
    }

    #[inline]
    fn spin(&self, is_held_up: bool) -> bool {
        let shares_cpu = || self.live_ports().any(|port| port.watch.shares_cpu());
        let is_adapter = |port: &SharedPort| port.bypass.as_ref().is_some_and(|it| it.is_adapter());
        let poll = |_| {
            std::hint::spin_loop();
            self.is_ready()
        };
        self.ports.iter().all(|port| port.driver.fills_unprompted())
            && match is_held_up {
                true => spin_for(SPIN_FOR_SMPS, || self.is_ready(), shares_cpu),
                false if self.ports.iter().all(is_adapter) => (0..ADAPTER_POLLS).any(poll),
                false => spin_until(|| self.is_ready(), shares_cpu),
            }
    }

    /// Sleeps on the ports' descriptors, and gives the ports whose descriptors had events.
    fn sleep(&self, until: Nanos) -> SmallVec<[usize; 4]> {
        let mut descriptors = SmallVec::<[PollFd; 8]>::new();
        let mut owners = SmallVec::<[usize; 8]>::new();
        let mut may_sleep = true;
        for (index, port) in self.ports.iter().enumerate() {
            if !port.is_dead.load(Ordering::Relaxed) {
                may_sleep &= port.watch.arm() && port.bypass.as_ref().is_none_or(|it| it.arm());
                port.driver.descriptors(&mut |descriptor| {
                    descriptors.push(PollFd::new(descriptor, PollFlags::POLLIN));
                    owners.push(index);
                });
            }
        }
        descriptors.push(PollFd::new(self.waker.as_fd(), PollFlags::POLLIN));

        let milliseconds = until.saturating_sub(self.clock.now()).div_ceil(1_000_000);
        let timeout = PollTimeout::try_from(milliseconds).unwrap_or(PollTimeout::MAX);
        // An interrupted poll is an early wake-up like any other.
        let has_polled = may_sleep && poll(&mut descriptors, timeout).is_ok();
        self.live_ports().for_each(|port| port.watch.disarm());

        let has_event = |descriptor: &PollFd| has_polled && descriptor.any().unwrap_or(true);
        let polled = owners.into_iter().zip(&descriptors);
        let woken = polled.filter(|(_, descriptor)| has_event(descriptor));
        woken.map(|(index, _)| index).collect()
    }
}

/// Unparks the threads that have mail and, if nobody watches, one to take over.
#[inline]
fn wake_parked(State { waiters, mail, .. }: &mut State) {
    let mut has_watcher = waiters.watcher.is_some();
    if !waiters.parked.is_empty() {
        waiters.parked.retain(|(mailbox, thread)| {
            let has_mail = mail.has_mail(*mailbox);
            if has_mail {
                thread.unpark();
            }
            has_watcher |= has_mail;
            !has_mail
        });
        if !has_watcher && let Some((_, thread)) = waiters.parked.pop() {
            thread.unpark();
            has_watcher = true;
        }
    }
    let is_wanted = waiters.needs_thread || mail.awaits_callbacks();
    if mail.has_mail(CALLBACKS)
        || !has_watcher && (is_wanted || waiters.callbacks.sleeps_until_woken())
    {
        waiters.callbacks.wake();
    }
}
