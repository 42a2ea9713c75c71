//! The simulator on virtual time: it runs inside its clients' own calls.

use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use madrigal_device::driver::VirtualClock;
use madrigal_device::{DeviceError, lock};

use super::{Multiplexer, Session};
use crate::device::Connection;
use crate::protocol::Request;

/// Centuries away, and far enough from `Duration::MAX` that timers can still be set.
const END_OF_TIME: Duration = Duration::from_nanos(u64::MAX);

#[derive(Clone)]
pub(crate) struct Lockstep(Arc<Mutex<Multiplexer>>);

impl Lockstep {
    pub fn new(mux: Multiplexer) -> Lockstep {
        Lockstep(Arc::new(Mutex::new(mux)))
    }

    /// Runs `job`, and then all that can happen without time passing.
    pub fn with<T>(&self, job: impl FnOnce(&mut Multiplexer) -> T) -> T {
        let mux = &mut *lock(&self.0);
        let result = job(mux);
        let is_due = |mux: &Multiplexer| {
            mux.fabric
                .next_deadline()
                .is_some_and(|time| time <= mux.now())
        };
        while mux.round() || is_due(mux) {}
        mux.evicted.clear();
        result
    }

    pub fn connect(&self) -> impl Connection + use<> {
        DirectConnection {
            fabric: self.clone(),
            session: Mutex::default(),
        }
    }

    /// Lets `time` pass.
    pub fn pass(&self, time: Duration) {
        let end = self.now().saturating_add(time).min(END_OF_TIME);
        while self.now() < end {
            self.advance(end);
        }
    }
}

impl VirtualClock for Lockstep {
    fn now(&self) -> Duration {
        lock(&self.0).now()
    }

    fn advance(&self, deadline: Duration) {
        self.with(|mux| {
            let next = mux
                .fabric
                .next_deadline()
                .map_or(deadline, |time| time.min(deadline));
            mux.fabric.advance(next);
            mux.tick();
        });
    }
}

/// A connection whose requests are answered on the caller's thread.
struct DirectConnection {
    fabric: Lockstep,
    session: Mutex<Session>,
}

impl Connection for DirectConnection {
    fn exchange(&self, request: Request) -> Result<(Vec<u8>, Vec<OwnedFd>), DeviceError> {
        let mut session = lock(&self.session);
        Ok(self.fabric.with(|mux| session.answer(mux, request)))
    }

    fn virtual_clock(&self) -> Option<Arc<dyn VirtualClock>> {
        Some(Arc::new(self.fabric.clone()))
    }

    fn run_simulator(&self) -> Result<(), DeviceError> {
        match &lock(&self.session).opened {
            Some(port) if self.fabric.with(|mux| mux.activate(port.client)) => Ok(()),
            _ => Err(DeviceError::Removed),
        }
    }
}

impl Drop for DirectConnection {
    fn drop(&mut self) {
        let mut session = lock(&self.session);
        self.fabric.with(|mux| session.release(mux));
        if let Some(port) = &session.opened {
            self.fabric.with(|mux| mux.hang_up(port.client));
        }
    }
}
