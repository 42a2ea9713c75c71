//! One request on its way, and the test of whether a response is its own.

use madrigal_device::{Address, Datagram};
use madrigal_wire::{AttributeId, Class, Mad, Method};

use super::fast_path::ExpectedResponse;
use super::{Id, Nanos, Owner};
use crate::Request;
use crate::access::is_alias;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Free,
    /// Waits for its destination's window.
    Blocked,
    /// Waits for the port's window. It has no TID.
    Waiting,
    /// Waits for room in the ring, to go again under its TID.
    Resending,
    /// Its payload is going out by RMPP.
    Transferring,
    /// Waits for its response.
    InFlight,
    /// Was told "busy", and waits to go again.
    BackingOff,
}

impl Phase {
    #[inline]
    pub fn has_tid(self) -> bool {
        !matches!(self, Phase::Free | Phase::Blocked | Phase::Waiting)
    }
}

/// The first cache line holds all that the fast path needs to match a response.
#[repr(C, align(128))]
pub struct Transaction {
    /// Its TID, which is put into the MAD as that enters the ring.
    pub tid: u64,
    pub(super) expected: ExpectedResponse,
    pub first_sent: Nanos,
    pub owner: Owner,
    pub generation: u32,
    /// The index of its destination's window.
    pub destination: u32,
    /// The window's epoch when it took its TID.
    pub epoch: u32,
    pub phase: Phase,
    /// Whether it is of any class but subnet management.
    pub is_general: bool,
    pub progress: Progress,
    /// When its timer is due. It has one only while it is in flight or backs off.
    pub deadline: Nanos,
    pub request: Box<Request>,
    /// Where a redirect has sent it.
    pub redirected_to: Option<Address>,
    /// The destination's count of answers when it was last sent.
    pub answers_seen: u32,
}

const _: () = assert!(size_of::<Transaction>() == 128);

/// All zeros when a transaction begins.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub tries: u16,
    pub timeouts: u16,
    pub redirects: u8,
    pub busy_answers: u8,
    /// Whether its present TID was sent more than once.
    pub is_repeated: bool,
}

impl Transaction {
    #[inline(always)]
    pub fn id(&self, slot: u32) -> Id {
        let generation = self.generation;
        Id { slot, generation }
    }

    #[inline]
    pub fn target(&self) -> &Address {
        self.redirected_to.as_ref().unwrap_or(&self.request.address)
    }

    #[inline]
    pub fn qp(&self) -> usize {
        usize::from(self.is_general)
    }

    #[inline]
    pub fn timeout(&self) -> Nanos {
        Nanos::from(self.request.timeout_us) * 1000
    }

    #[inline]
    pub fn due(&self) -> Nanos {
        match self.phase {
            Phase::Free => Nanos::MAX,
            _ => self.deadline,
        }
    }

    pub fn retries(&self) -> u16 {
        self.request.retries.unwrap_or(0).into()
    }

    /// How long all its tries together may take.
    pub fn total_timeout(&self) -> Nanos {
        self.timeout() * (Nanos::from(self.retries()) + 1)
    }

    /// The request as it goes out.
    pub fn datagram(&self) -> Datagram {
        let mut datagram = Datagram::new(*self.target(), self.request.mad);
        datagram.mad.set_tid(self.tid);
        datagram
    }

    /// Whether `response`, which has its TID, answers this request. The TID alone does not show
    /// that: the 24 bits that the kernel leaves us wrap within seconds.
    #[inline(always)]
    pub fn is_answered_by(&self, response: &Datagram) -> bool {
        let (asked, got) = (&self.request.mad, &response.mad);
        self.phase.has_tid()
            && got.class() == asked.class()
            && got.oui() == asked.oui()
            && self.is_source(response)
            && (self.is_same_question(got) || is_redirect_notice(got))
    }

    #[inline(always)]
    fn is_source(&self, response: &Datagram) -> bool {
        let (target, source) = (self.target(), &response.address);
        match (&target.grh, &source.grh) {
            _ if response.mad.class() == Class::SUBNET_DIRECTED => {
                response.mad.route().hops() == self.request.mad.route().hops()
            }
            (Some(asked), Some(got)) if !is_alias(asked.gid) => asked.gid == got.gid,
            _ => target.lid == source.lid || !target.lid.is_unicast() && target.qp == 0,
        }
    }

    #[inline(always)]
    fn is_same_question(&self, got: &Mad) -> bool {
        let asked = &self.request.mad;
        // A baseboard Send is answered by a Send with this bit set.
        let response_bit = u32::from(got.method() == Method::SEND);
        (got.attribute_id() == asked.attribute_id() || asked.method() == Method::GET_TRACE_TABLE)
            && got.modifier() == asked.modifier() | response_bit
            && (got.method() == Method::TRAP_REPRESS) == (asked.method() == Method::TRAP)
            && (!got.status().is_ok() || self.request.is_echoed_by(got))
    }
}

/// Some agents label a redirect by its contents rather than by the request.
fn is_redirect_notice(mad: &Mad) -> bool {
    mad.status().is_redirect() && mad.attribute_id() == AttributeId::CLASS_PORT_INFO
}
