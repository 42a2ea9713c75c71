//! Watches a device's ports while somebody waits for one to change.

#![forbid(unsafe_code)]

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use madrigal::{Device, DeviceError, Gid, Port, PortAttributes};
use nix::sys::eventfd::EventFd;

use super::overlapped::{Overlapped, Promise};
use super::status::Status;
use crate::boundary::{lock, spawn};

/// The kernel's umad interface has no events, so ports are looked at.
const INTERVAL: Duration = Duration::from_millis(100);

const EVENT_ERROR: u32 = 0x01;
const EVENT_STATE: u32 = 0x02;
const EVENT_ADDRESS: u32 = 0x04;
const EVENT_LINK_ADDRESS: u32 = 0x08;
const EVENT_PARTITION: u32 = 0x10;
const EVENT_MANAGEMENT: u32 = 0x20;

#[derive(Clone)]
struct Snapshot {
    attributes: PortAttributes,
    gids: Vec<Gid>,
    pkeys: Vec<u16>,
}

impl Snapshot {
    fn of(port: &Port) -> Result<Snapshot, DeviceError> {
        Ok(Snapshot {
            attributes: port.query()?,
            gids: port.gids()?,
            pkeys: port.pkeys()?,
        })
    }

    fn events_since(&self, earlier: &Snapshot) -> u32 {
        let (now, then) = (&self.attributes, &earlier.attributes);
        let changes = [
            (now.state != then.state, EVENT_STATE),
            (self.gids != earlier.gids, EVENT_ADDRESS),
            (
                (now.lid, now.lmc) != (then.lid, then.lmc),
                EVENT_LINK_ADDRESS,
            ),
            (self.pkeys != earlier.pkeys, EVENT_PARTITION),
            (
                (now.sm_lid, now.sm_sl) != (then.sm_lid, then.sm_sl),
                EVENT_MANAGEMENT,
            ),
        ];
        changes
            .iter()
            .filter(|(changed, _)| *changed)
            .map(|(_, event)| event)
            .sum()
    }
}

pub struct Notifier(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// A request came or ended, or the device is closing.
    changed: Condvar,
    completions: Arc<EventFd>,
}

struct State {
    /// Each port as it was last reported, so that no lasting change falls between two requests.
    ports: Vec<(Port, Snapshot)>,
    waiting: Vec<(u8, Promise)>,
    thread: Option<JoinHandle<()>>,
    is_closed: bool,
}

impl State {
    fn has(&self, overlapped: &Overlapped) -> bool {
        self.waiting
            .iter()
            .any(|(_, promise)| std::ptr::eq(promise.overlapped(), overlapped))
    }
}

impl Notifier {
    pub fn new(device: &Device, completions: Arc<EventFd>) -> Result<Notifier, DeviceError> {
        let ports = device
            .ports()
            .map(|port| Snapshot::of(&port).map(|now| (port, now)));
        let state = State {
            ports: ports.collect::<Result<_, _>>()?,
            waiting: Vec::new(),
            thread: None,
            is_closed: false,
        };
        Ok(Notifier(Arc::new(Shared {
            state: Mutex::new(state),
            changed: Condvar::new(),
            completions,
        })))
    }

    pub fn add(&self, port: u8, promise: Promise) -> Result<(), Status> {
        let mut state = lock(&self.0.state);
        if state.is_closed {
            return Err(Status::CANCELLED);
        }
        if state.has(promise.overlapped()) {
            return Err(Status::parameter(2));
        }
        if state.thread.is_none() {
            let shared = Arc::clone(&self.0);
            let thread = spawn("madrigal-notify", move || shared.watch());
            state.thread = Some(thread.map_err(|_| Status::INSUFFICIENT_RESOURCES)?);
        }
        promise.begin();
        state.waiting.push((port, promise));
        self.0.changed.notify_all();
        Ok(())
    }

    pub fn result(&self, overlapped: &Overlapped, wait: bool) -> Result<(), Status> {
        let is_awaited = |state: &mut State| wait && state.has(overlapped);
        let state = self.0.changed.wait_while(lock(&self.0.state), is_awaited);
        let state = state.unwrap_or_else(PoisonError::into_inner);
        match overlapped.status() {
            _ if state.has(overlapped) => Err(Status::IO_PENDING),
            // It is another object's.
            Status::PENDING => Err(Status::parameter(1)),
            Status::SUCCESS => Ok(()),
            failure => Err(failure),
        }
    }

    pub fn cancel(&self) {
        self.0
            .complete(&mut lock(&self.0.state), |_| true, Err(Status::CANCELLED));
    }

    /// Cancels all requests, takes no more, and ends the thread.
    pub fn close(&self) {
        let mut state = lock(&self.0.state);
        state.is_closed = true;
        self.0
            .complete(&mut state, |_| true, Err(Status::CANCELLED));
        let thread = state.thread.take();
        drop(state);
        if let Some(thread) = thread {
            // A panic there has been printed, and its requests are cancelled.
            let _ = thread.join();
        }
    }
}

impl Shared {
    fn complete(
        &self,
        state: &mut State,
        is_port: impl Fn(u8) -> bool,
        outcome: Result<u32, Status>,
    ) {
        for (_, promise) in state.waiting.extract_if(.., |(port, _)| is_port(*port)) {
            promise.keep(outcome);
            // It fails only when the count is full, and so readable anyway.
            let _ = self.completions.write(1);
        }
        self.changed.notify_all();
    }

    fn watch(&self) {
        let mut state = lock(&self.state);
        while !state.is_closed {
            (0..state.ports.len()).for_each(|index| self.look(&mut state, index));
            let pause = if state.waiting.is_empty() {
                Duration::MAX
            } else {
                INTERVAL
            };
            let woken = self.changed.wait_timeout(state, pause);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn look(&self, state: &mut State, index: usize) {
        let (port, reported) = &mut state.ports[index];
        let number = port.number();
        if !state.waiting.iter().any(|(wanted, _)| *wanted == number) {
            return;
        }
        let events = match Snapshot::of(port) {
            Ok(now) => now.events_since(&std::mem::replace(reported, now.clone())),
            Err(_) => EVENT_ERROR,
        };
        if events != 0 {
            self.complete(state, |port| port == number, Ok(events));
        }
    }
}

#[cfg(test)]
mod tests {
    use madrigal::wire::PortState;
    use madrigal::{Lid, Simulator};

    use super::*;

    #[test]
    fn each_kind_of_change_has_its_event() {
        let port = Simulator::start("fat-tree:4").unwrap().port().unwrap();
        let before = Snapshot::of(&port).unwrap();
        let after = |change: fn(&mut Snapshot)| {
            let mut now = before.clone();
            change(&mut now);
            now.events_since(&before)
        };
        assert_eq!(after(|_| ()), 0);
        assert_eq!(
            after(|now| now.attributes.state = PortState::Init),
            EVENT_STATE
        );
        assert_eq!(after(|now| now.gids[0].0[0] ^= 1), EVENT_ADDRESS);
        assert_eq!(after(|now| now.attributes.lmc = 2), EVENT_LINK_ADDRESS);
        assert_eq!(after(|now| now.pkeys[1] = 0x8001), EVENT_PARTITION);
        assert_eq!(
            after(|now| now.attributes.sm_lid = Lid(99)),
            EVENT_MANAGEMENT
        );
    }
}
