//! The record of a request, from its making to its completion.
//!
//! A [`Buffer`](super::Buffer), a [`SendRequest`](super::SendRequest) and a
//! [`Completion`](super::Completion) are each a pointer to the same record. So a request is written
//! once, where the driver reads it, and nothing more than that pointer ever moves.

#![forbid(unsafe_code)]

use std::sync::Arc;

use super::memory::Extent;
use super::raw::{Extra, Kind, SendWork, WorkCompletion};
use super::window::Core;
use super::{AddressHandle, MemoryRegion};
use crate::lock;

/// The fields are in the order of their use by a send, which touches only the first two cache lines.
#[repr(C, align(64))]
pub(super) struct Slot {
    pub extent: Extent,
    /// The user's.
    pub id: u64,
    pub status: u32,
    pub qp: u32,
    pub kind: Kind,
    pub extra: Extra,
    pub work: SendWork,
    pub held: Option<Held>,
    /// The entry that ended it, if it is a receive that succeeded.
    pub arrival: WorkCompletion,
}

static_assertions::const_assert!(size_of::<Slot>() <= 256);

/// What else must outlive a request.
pub(super) enum Held {
    Handle(AddressHandle),
    Binding(Box<(Arc<Core>, MemoryRegion)>),
}

impl Slot {
    pub fn new(extent: Extent) -> Box<Slot> {
        Box::new(Slot {
            extent,
            id: 0,
            status: 0,
            qp: 0,
            kind: Kind::Send,
            extra: Extra::Nothing,
            work: SendWork::BLANK,
            held: None,
            arrival: WorkCompletion::default(),
        })
    }

    /// Makes it a request that counts as having succeeded until it is [ended](Self::end).
    #[inline(always)]
    pub fn begin(&mut self, id: u64, kind: Kind) {
        (self.id, self.kind, self.status) = (id, kind, 0);
    }

    /// Records how it ended. An unsignalled send that succeeded needs none of this.
    #[inline(always)]
    pub fn end(&mut self, entry: &WorkCompletion) {
        (self.status, self.qp) = (entry.status, entry.qp);
        match self.kind {
            Kind::Receive => self.end_receive(entry),
            Kind::BindWindow => self.end_binding(),
            _ => {}
        }
    }

    #[inline(always)]
    fn end_receive(&mut self, entry: &WorkCompletion) {
        let mut length = entry.length as usize;
        if entry.status != 0 {
            length = 0;
        } else if entry.opcode == WorkCompletion::RECEIVE_WRITE {
            (self.kind, length) = (Kind::ReceiveWrite, 0);
        }
        self.extent.set_len(length.min(self.extent.capacity()));
        self.arrival = *entry;
    }

    #[cold]
    fn end_binding(&mut self) {
        if let (Some(Held::Binding(bound)), 0) = (self.held.take(), self.status) {
            let (window, region) = *bound;
            *lock(&window.region) = Some(region);
        }
    }

    #[inline(never)]
    pub fn release_held(&mut self) {
        self.held = None;
    }
}
