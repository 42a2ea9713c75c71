//! A back end that does nothing but what a test tells it, in any order that an adapter might.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard};

use madrigal_wire::{Gid, Guid};
use nix::sys::eventfd::{EfdFlags, EventFd};

use crate::driver::{DeviceDriver, Rings, open_device};
use crate::verbs::backend::{self, EventSink, PairParts, Result};
use crate::verbs::raw::{PostError, ReceiveWork, SendWork, WorkCompletion};
use crate::verbs::*;
use crate::{DeviceError, DeviceInfo, PortAttributes};

type Posted = std::result::Result<(), PostError>;

/// What the test sees and sets.
#[derive(Default)]
pub struct Desk {
    /// The tag and the flags of each request that was taken.
    pub posted: Vec<(u64, u32)>,
    pub entries: VecDeque<WorkCompletion>,
    /// How many more requests it takes, if there is an end.
    pub room: Option<usize>,
    pub fails_to_destroy: bool,
    pub sink: EventSink,
    pub regions: usize,
    /// The state of every queue pair. With none they stay ReadyToSend.
    pub state: Option<QueuePairState>,
}

#[derive(Clone)]
pub struct Adapter(Arc<(Mutex<Desk>, EventFd)>);

impl Adapter {
    pub fn open() -> (Adapter, Context) {
        let bell = EventFd::from_flags(EfdFlags::EFD_NONBLOCK).unwrap();
        let adapter = Adapter(Arc::new((Mutex::default(), bell)));
        let device = open_device(Box::new(adapter.clone()), None, Arc::new(())).unwrap();
        (adapter, device.verbs().unwrap())
    }

    pub fn desk(&self) -> MutexGuard<'_, Desk> {
        self.0.0.lock().unwrap()
    }

    /// Ends the request that was taken as number `index`.
    pub fn complete(&self, index: usize, status: u32) {
        let mut desk = self.desk();
        let id = desk.posted[index].0;
        desk.entries.push_back(WorkCompletion {
            id,
            status,
            length: u32::MAX,
            ..Default::default()
        });
        self.0.1.write(1).unwrap();
    }

    fn take(&self, chain: impl Iterator<Item = (u64, u32)>) -> Posted {
        let mut desk = self.desk();
        for (posted, request) in chain.enumerate() {
            if desk.room == Some(0) {
                return Err(PostError {
                    posted,
                    error: VerbsError::QueueFull,
                });
            }
            desk.room = desk.room.map(|room| room - 1);
            desk.posted.push(request);
        }
        Ok(())
    }
}

impl DeviceDriver for Adapter {
    fn query(&self) -> std::result::Result<DeviceInfo, DeviceError> {
        Ok(DeviceInfo::new("scripted".into(), "test", Guid(1)))
    }

    fn query_port(&self, _: u8) -> std::result::Result<PortAttributes, DeviceError> {
        unreachable!()
    }

    fn gids(&self, _: u8) -> std::result::Result<Vec<Gid>, DeviceError> {
        unreachable!()
    }

    fn pkeys(&self, _: u8) -> std::result::Result<Vec<u16>, DeviceError> {
        unreachable!()
    }

    fn open_rings(&self, _: u8) -> std::result::Result<Rings, DeviceError> {
        unreachable!()
    }

    fn open_verbs(&self, sink: EventSink) -> Result<Box<dyn backend::Context>> {
        self.desk().sink = sink;
        Ok(Box::new(self.clone()))
    }
}

impl backend::Context for Adapter {
    fn limits(&self) -> Result<DeviceLimits> {
        Ok(DeviceLimits::default())
    }

    fn port_limits(&self, _: u8) -> Result<PortLimits> {
        unreachable!()
    }

    fn protection_domain(&self) -> Result<Box<dyn backend::Domain>> {
        Ok(Box::new(self.clone()))
    }

    fn completion_queue(&self, _: u32) -> Result<Box<dyn backend::Completions>> {
        Ok(Box::new(self.clone()))
    }
}

struct Region(Adapter);

impl backend::Region for Region {
    fn keys(&self) -> (u32, u32) {
        (1, 2)
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.0.desk().regions -= 1;
    }
}

impl backend::Domain for Adapter {
    unsafe fn register(&self, _: *mut u8, _: usize, _: Access) -> Result<Box<dyn backend::Region>> {
        self.desk().regions += 1;
        Ok(Box::new(Region(self.clone())))
    }

    fn address_handle(&self, _: &AddressVector) -> Result<Box<dyn backend::Handle>> {
        unreachable!()
    }

    fn queue_pair(&self, parts: PairParts<'_>) -> Result<Box<dyn backend::Pair>> {
        Ok(Box::new(Pair(self.clone(), parts.capacity)))
    }

    fn shared_queue(&self, _: SharedCapacity) -> Result<Box<dyn backend::SharedQueue>> {
        Ok(Box::new(self.clone()))
    }
}

// SAFETY: it touches no request's memory.
unsafe impl backend::Completions for Adapter {
    fn capacity(&self) -> u32 {
        1000
    }

    fn poll(&self, into: &mut [WorkCompletion]) -> Result<usize> {
        let entries = &mut self.desk().entries;
        let count = into.len().min(entries.len());
        into[..count].fill_with(|| entries.pop_front().unwrap());
        Ok(count)
    }

    fn arm(&self, _: Notify) -> Result<()> {
        Ok(())
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.1.as_fd()
    }

    fn acknowledge(&self) -> Result<bool> {
        Ok(self.0.1.read().is_ok())
    }
}

struct Pair(Adapter, Capacity);

// SAFETY: it follows no request's pointers, and so never uses their memory.
unsafe impl backend::Pair for Pair {
    fn number(&self) -> u32 {
        9
    }

    fn capacity(&self) -> Capacity {
        self.1
    }

    fn query(&self) -> Result<QueuePairAttributes> {
        let state = self.0.desk().state.unwrap_or(QueuePairState::ReadyToSend);
        Ok(QueuePairAttributes::to(state))
    }

    fn modify(&self, change: &QueuePairAttributes) -> Result<()> {
        if let Some(state) = &mut self.0.desk().state {
            *state = change.state.unwrap_or(*state);
        }
        Ok(())
    }

    unsafe fn post_send(&self, first: *mut SendWork) -> Posted {
        // SAFETY: this method requires a list that ends.
        self.0
            .take(unsafe { SendWork::list(first) }.map(|work| (work.id, work.flags)))
    }

    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> Posted {
        self.0.take(chain.iter().map(|work| (work.id, 0)))
    }

    fn destroy(&mut self) -> Result<()> {
        match self.0.desk().fails_to_destroy {
            true => Err(VerbsError::invalid("busy")),
            false => Ok(()),
        }
    }
}

// SAFETY: it follows no request's pointers, and so never uses their memory.
unsafe impl backend::SharedQueue for Adapter {
    fn query(&self) -> Result<SharedCapacity> {
        unreachable!()
    }

    fn modify(&self, _: Option<u32>, _: Option<u32>) -> Result<()> {
        unreachable!()
    }

    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> Posted {
        self.take(chain.iter().map(|work| (work.id, 0)))
    }

    fn id(&self) -> u64 {
        0
    }
}
