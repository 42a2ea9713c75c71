//! The messages that wait for the program to read them.

use std::collections::VecDeque;

use madrigal_device::ring::SLOTS;
use madrigal_device::umad::Header;
use madrigal_wire::Mad;

/// What one `umad_recv` gives: the header, the start of `mad`, and then `rest`.
#[derive(derive_more::Constructor)]
pub struct Message {
    pub header: Header,
    pub mad: Mad,
    /// How much of `mad` counts.
    pub used: usize,
    pub rest: Vec<u8>,
}

impl Message {
    #[inline]
    pub fn length(&self) -> usize {
        self.used + self.rest.len()
    }
}

/// Messages are boxed and the boxes reused, so that a MAD is copied in once and never moved.
#[derive(Default, derive_more::Deref)]
#[expect(clippy::vec_box)]
pub struct Inbox {
    #[deref]
    waiting: VecDeque<Box<Message>>,
    spare: Vec<Box<Message>>,
}

impl Inbox {
    #[inline]
    pub fn push(&mut self, mut header: Header, mad: &Mad, used: usize, rest: Vec<u8>) {
        header.length = (Header::SIZE + used + rest.len()) as u32;
        let fresh = || Box::new(Message::new(header, Mad::ZERO, used, Vec::new()));
        let mut message = self.spare.pop().unwrap_or_else(fresh);
        message.header = header;
        message.used = used;
        message.rest = rest;
        message.mad = *mad;
        self.waiting.push_back(message);
    }

    #[inline]
    pub fn remove_first(&mut self) {
        if let Some(message) = self.waiting.pop_front()
            && message.rest.is_empty()
            && self.spare.len() < SLOTS
        {
            self.spare.push(message);
        }
    }
}
