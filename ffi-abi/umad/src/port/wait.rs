//! Waiting for messages, from any number of threads.
//!
//! A sleeper watches the doorbell and an alarm of its own. The doorbell wakes whoever gets
//! to it first, so that thread raises the alarms of the others. So does a thread that queues
//! a message, or sets a timer that they would sleep through.

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use madrigal_device::driver::PortDriver;
use madrigal_device::poll::event;
use madrigal_device::ring::spin_until;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::EventFd;

use super::Port;
use super::table::{Locked, find};
use crate::cancellation;
use crate::system::{MILLISECOND, NEVER, Nanos, now};

/// No doorbell tells of room in the send ring, so it is looked for this often.
const CONGESTION_PAUSE: Nanos = MILLISECOND / 4;

/// OpenSM repeats a failed receive at once and for ever, so on a dead port an endless wait
/// fails only after this long.
const DEAD_PAUSE: Nanos = 1000 * MILLISECOND;

fn raise(event: &EventFd) {
    let _ = cancellation::deferred(|| event.write(1));
}

fn lower(event: &EventFd) {
    let _ = cancellation::deferred(|| event.read());
}

/// One sleep of one thread. It keeps the descriptors open, even if the port is closed.
pub struct Sleeper {
    port: i32,
    alarm: Arc<EventFd>,
    driver: Option<Arc<dyn PortDriver>>,
    /// The longest that it may sleep.
    pub limit: Nanos,
}

impl Sleeper {
    /// The doorbell, or -1 if that is not to be watched, and the alarm.
    pub fn descriptors(&self) -> [RawFd; 2] {
        let mut doorbell = -1;
        if let Some(driver) = &self.driver {
            driver.descriptors(&mut |descriptor| doorbell = descriptor.as_raw_fd());
        }
        [doorbell, self.alarm.as_raw_fd()]
    }

    /// Sleeps here, which only a thread that is never cancelled may do.
    pub(super) fn sleep(self) {
        let mut watched = vec![PollFd::new(self.alarm.as_fd(), PollFlags::POLLIN)];
        if let Some(driver) = &self.driver {
            driver.descriptors(&mut |doorbell| {
                watched.push(PollFd::new(doorbell, PollFlags::POLLIN))
            });
        }
        let limit = Duration::from_nanos(self.limit);
        let _ = ppoll(&mut watched, Some(limit.into()), None);
        let doorbell_rang = watched[1..].iter().any(|it| it.any() != Some(false));
        self.woke(doorbell_rang);
    }

    /// Ends the sleep. Cancellation must be deferred.
    pub fn woke(self, doorbell_rang: bool) {
        let Ok(mut port) = find(self.port) else {
            return;
        };
        let asleep = &mut port.sleepers.asleep;
        // The id may have passed to another port meanwhile.
        let is_own = |it: &Asleep| Arc::ptr_eq(&it.alarm, &self.alarm);
        let Some(place) = asleep.iter().position(is_own) else {
            return;
        };
        if asleep.swap_remove(place).is_raised {
            lower(&self.alarm);
        }
        port.sleepers.spare.push(self.alarm);
        if doorbell_rang {
            if let Err(cause) = port.driver.woken() {
                port.fail(cause);
            }
            port.sleepers.wake(|_| true);
        }
    }
}

struct Asleep {
    alarm: Arc<EventFd>,
    is_raised: bool,
    until: Nanos,
    wants_message: bool,
}

#[derive(Default)]
pub(super) struct Sleepers {
    asleep: Vec<Asleep>,
    spare: Vec<Arc<EventFd>>,
}

impl Sleepers {
    fn wake(&mut self, should: impl Fn(&Asleep) -> bool) {
        let asleep = self.asleep.iter_mut();
        for sleeper in asleep.filter(|it| !it.is_raised && should(it)) {
            sleeper.is_raised = true;
            raise(&sleeper.alarm);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.asleep.is_empty()
    }
}

impl Drop for Sleepers {
    fn drop(&mut self) {
        self.wake(|_| true);
    }
}

impl Port {
    /// Tells those who wait about what has just changed.
    #[inline]
    pub(super) fn notify(&mut self) {
        if !self.sleepers.is_empty() || self.exported.is_some() {
            self.tell_waiters();
        }
    }

    fn tell_waiters(&mut self) {
        let has_news = !self.ready.is_empty() || self.is_dead;
        let due = self.next_work();
        self.sleepers
            .wake(|sleeper| has_news && sleeper.wants_message || due < sleeper.until);
        if self.exported == Some(!has_news) {
            self.exported = Some(has_news);
            (if has_news { raise } else { lower })(&self.descriptor);
        }
    }

    fn next_work(&self) -> Nanos {
        match self.next_timer() {
            _ if self.is_dead => NEVER,
            timer if self.is_congested() => timer.min(now() + CONGESTION_PAUSE),
            timer => timer,
        }
    }

    /// Registers a sleep that ends by `deadline`, unless a datagram has just arrived.
    pub(super) fn prepare_sleep(
        &mut self,
        deadline: Nanos,
        wants_message: bool,
    ) -> Result<Option<Sleeper>, Errno> {
        if !self.incoming.watch().arm() && !self.is_dead {
            return Ok(None);
        }
        let spare = self.sleepers.spare.pop();
        let alarm = spare.map_or_else(|| event().map(Arc::new), Ok)?;
        let until = deadline.min(self.next_work());
        let asleep = Asleep {
            alarm: Arc::clone(&alarm),
            is_raised: false,
            until,
            wants_message,
        };
        self.sleepers.asleep.push(asleep);
        let driver = (!self.is_dead).then(|| Arc::clone(&self.driver));
        Ok(Some(Sleeper {
            port: self.id(),
            alarm,
            driver,
            limit: until.saturating_sub(now()),
        }))
    }
}

pub enum Awaited {
    /// The port has a message.
    Message(Locked),
    /// Sleep, and then ask again.
    Sleep(Sleeper),
}

/// Looks for a message, spinning briefly. A negative `timeout_ms` is endless. `deadline`
/// starts as 0 and is kept between the rounds of one wait.
#[inline]
pub fn await_message(id: i32, timeout_ms: i32, deadline: &mut Nanos) -> Result<Awaited, Errno> {
    let port = find(id)?;
    if port.ready.is_empty() {
        await_arrival(port, timeout_ms, deadline)
    } else {
        Ok(Awaited::Message(port))
    }
}

fn await_arrival(
    mut port: Locked,
    timeout_ms: i32,
    deadline: &mut Nanos,
) -> Result<Awaited, Errno> {
    let (id, is_first_round) = (port.id(), *deadline == 0);
    let mut spinning_pays = is_first_round || !port.rmpp.is_idle();
    loop {
        let now = now();
        port.background.caller_came = true;
        port.pump(now);
        if !port.ready.is_empty() {
            return Ok(Awaited::Message(port));
        }
        if *deadline == 0 {
            *deadline = Nanos::try_from(timeout_ms).map_or(NEVER, |ms| now + ms * MILLISECOND);
        }
        if port.is_dead {
            if !is_first_round || timeout_ms >= 0 {
                return Err(Errno::EIO);
            }
            let sleeper = port.prepare_sleep(now + DEAD_PAUSE, false)?;
            return sleeper.map(Awaited::Sleep).ok_or(Errno::EIO);
        }
        if now >= *deadline {
            return Err(Errno::ETIMEDOUT);
        }
        if spinning_pays {
            let watch = port.incoming.watch();
            drop(port);
            spinning_pays = spin_until(|| watch.is_ready(), || watch.shares_cpu());
            port = find(id)?;
        } else if let Some(sleeper) = port.prepare_sleep(*deadline, true)? {
            return Ok(Awaited::Sleep(sleeper));
        }
    }
}
