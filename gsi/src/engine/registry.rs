//! The client ids, and who is registered for what.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use madrigal_device::DeviceError;
use madrigal_wire::{Class, Kind, Mad, Method};

use super::{Disposition, Incoming, Sent};
use crate::gate::Gate;

/// Ids run from 0 to 254.
const CLIENT_IDS: u8 = 255;

/// The upper halves of at least this many of a client's latest TIDs are remembered.
const REMEMBERED_TIDS: usize = 1 << 16;

pub type OnReceive = Box<dyn FnMut(&mut Incoming) -> Disposition + Send>;
pub type OnSent = Box<dyn FnMut(&Sent) + Send>;
pub type OnPortLost = Box<dyn FnMut(u16, &DeviceError) + Send>;

pub struct Callbacks {
    pub on_receive: OnReceive,
    pub on_sent: Option<OnSent>,
    pub on_port_lost: Option<OnPortLost>,
}

/// What a registration asked for.
#[derive(Clone, Copy, Debug)]
pub struct Interest {
    pub class: Class,
    pub version: u8,
    pub oui: u32,
    /// Bit n: it is offered unsolicited MADs of method n.
    pub methods: u128,
    pub wants_whole_messages: bool,
}

impl Interest {
    pub const TRAPS: u128 = 1 << Method::TRAP.0;
    pub const REPORTS: u128 = 1 << Method::REPORT.0;
    pub const REQUESTS: u128 =
        !(1 | Interest::TRAPS | Interest::REPORTS | 1 << Method::TRAP_REPRESS.0);

    pub fn is_responder(&self) -> bool {
        self.methods & Interest::REQUESTS != 0
    }

    /// Its own methods, and those under which its RMPP responses are acknowledged.
    pub fn methods_to_receive(&self) -> u128 {
        let borrowed = [
            (Method::SET, Method::GET),
            (Method::GET_TRACE_TABLE, Method::GET_TABLE),
        ];
        let has_rmpp = self.wants_whole_messages && self.class.has_rmpp();
        borrowed
            .into_iter()
            .filter(|(asked, _)| has_rmpp && self.takes(*asked))
            .fold(self.methods, |methods, (_, acked)| methods | 1 << acked.0)
    }

    pub fn takes(&self, method: Method) -> bool {
        self.methods >> (method.0 & 0x7f) & 1 != 0
    }
}

pub struct Entry {
    pub interest: Interest,
    pub wants_receipts: bool,
    pub gathers_sends: bool,
    pub callbacks: Gate<Callbacks>,
}

/// Who is to see a datagram, as of its arrival.
pub enum Audience<'a> {
    /// The client whose response it is, and the TID as that client should see it.
    Requester(&'a Arc<Entry>, u64),
    /// The clients of its class, oldest first.
    Class(&'a Arc<[Arc<Entry>]>),
}

impl Audience<'_> {
    pub fn wants_whole_messages(&self) -> bool {
        match self {
            Audience::Requester(entry, _) => entry.interest.wants_whole_messages,
            Audience::Class(entries) => entries
                .iter()
                .any(|entry| entry.interest.is_responder() && entry.interest.wants_whole_messages),
        }
    }
}

/// A client that takes its responses as datagrams.
struct Requester {
    entry: Arc<Entry>,
    /// The classes from which it can expect responses.
    classes: [bool; 256],
    /// The upper halves of its TIDs, which the kernel overwrites, in a newer and an older map.
    upper_halves: [HashMap<u32, u32>; 2],
}

/// Subnet management is one class, however it is routed.
#[inline]
pub fn canonical(class: Class) -> Class {
    if class.is_subnet_management() {
        Class::SUBNET
    } else {
        class
    }
}

pub struct Registry {
    /// Longest unused first, so that a late response is least likely to reach another client.
    free_ids: VecDeque<u8>,
    requesters: Vec<Option<Box<Requester>>>,
    classes: Vec<Arc<[Arc<Entry>]>>,
}

impl Default for Registry {
    fn default() -> Registry {
        Registry {
            free_ids: (0..CLIENT_IDS).collect(),
            requesters: (0..=CLIENT_IDS).map(|_| None).collect(),
            classes: (0..=u8::MAX).map(|_| Arc::default()).collect(),
        }
    }
}

impl Registry {
    pub fn take_id(&mut self) -> Option<u8> {
        self.free_ids.pop_front()
    }

    pub fn free_id(&mut self, id: u8) {
        self.free_ids.push_back(id);
    }

    pub fn add(&mut self, id: u8, entry: &Arc<Entry>) {
        let class = entry.interest.class;
        let mut classes = [false; 256];
        classes[usize::from(canonical(class).0)] = true;
        let requester = Requester {
            entry: Arc::clone(entry),
            classes,
            upper_halves: Default::default(),
        };
        self.requesters[usize::from(id)] = Some(Box::new(requester));
        let entries = &mut self.classes[usize::from(class.0)];
        *entries = entries.iter().chain([entry]).cloned().collect();
    }

    pub fn remove(&mut self, id: u8) {
        if let Some(requester) = self.requesters[usize::from(id)].take() {
            let entries = &mut self.classes[usize::from(requester.entry.interest.class.0)];
            let others = entries
                .iter()
                .filter(|entry| !Arc::ptr_eq(entry, &requester.entry));
            *entries = others.cloned().collect();
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.requesters
            .iter()
            .flatten()
            .map(|requester| &requester.entry)
    }

    /// The TID under which a client's request goes out. Prepares for the response.
    #[inline]
    pub fn stamp(&mut self, id: u8, request: &Mad) -> u64 {
        let tid = request.tid() & !0xff | u64::from(id);
        let Some(requester) = &mut self.requesters[usize::from(id)] else {
            return tid;
        };
        requester.classes[usize::from(canonical(request.class()).0)] = true;
        let [newer, older] = &mut requester.upper_halves;
        if tid >> 32 != 0 || !newer.is_empty() {
            if newer.len() >= REMEMBERED_TIDS {
                std::mem::swap(newer, older);
                newer.clear();
            }
            newer.insert(tid as u32, (tid >> 32) as u32);
        }
        tid
    }

    /// Who is to see a MAD that no transaction claims. `None` for a stray response.
    #[inline(always)]
    pub fn audience(&self, mad: &Mad) -> Option<Audience<'_>> {
        if mad.kind() != Kind::Response {
            let entries = &self.classes[usize::from(mad.class().0)];
            return Some(Audience::Class(entries));
        }
        let lower = mad.tid() as u32;
        let requester = self.requesters[usize::from(lower as u8)].as_ref()?;
        let upper = requester
            .upper_halves
            .iter()
            .find_map(|halves| halves.get(&lower));
        let tid = u64::from(*upper.unwrap_or(&0)) << 32 | u64::from(lower & !0xff);
        let is_expected = requester.classes[usize::from(canonical(mad.class()).0)];
        is_expected.then_some(Audience::Requester(&requester.entry, tid))
    }
}
