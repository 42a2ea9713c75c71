//! A MAD to send, and how to send it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use madrigal_device::{Address, ring};
use madrigal_wire::{Attribute, AttributeId, Class, Lid, Mad, Method};

use super::{Destination, RequestBuilder};

/// A MAD, its destination, and its timeout and retries. The TID is filled in when it is sent.
#[derive(Clone, derive_more::Debug)]
#[repr(C, align(64))]
pub struct Request {
    pub(crate) mad: Mad,
    pub(crate) address: Address,
    pub(crate) local_port: u16,
    pub(crate) retries: Option<u8>,
    /// In microseconds; 0 for the default.
    pub(crate) timeout_us: u32,
    pub(crate) echo: Echo,
    pub(crate) is_impatient: bool,
    /// The MAD's second half is known to be zero, so it need be neither cleared nor searched.
    pub(super) is_half: bool,
    /// It may hold a key.
    #[debug(skip)]
    pub(crate) payload: Option<Arc<Vec<u8>>>,
}

/// The bytes of a request that its response must repeat.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Echo {
    start: u8,
    length: u8,
}

impl Echo {
    /// Panics unless the range lies within a MAD. Its length is cut to 255, which loses nothing:
    /// no response repeats that much of its request.
    #[inline(always)]
    pub fn new(Range { start, end }: Range<usize>) -> Echo {
        assert!(start <= end && end <= Mad::SIZE, "not a range of a MAD");
        Echo {
            start: start as u8,
            length: (end - start).min(u8::MAX.into()) as u8,
        }
    }

    /// The offset of its one byte, or `None` if it has several. An empty range gives offset 0, the
    /// base version, which every response repeats.
    #[inline(always)]
    pub fn only_byte(self) -> Option<u8> {
        (self.length <= 1).then_some(self.start * self.length.min(1))
    }
}

impl Request {
    /// Any MAD. One of subnet management goes to QP 0, whatever the address says.
    #[inline]
    pub fn new(destination: impl Into<Destination>, mad: Mad) -> Request {
        let mut request = Request {
            mad,
            ..Request::blank()
        };
        request.address_to(&destination.into(), mad.class());
        request
    }

    /// A Get of the attribute `A`.
    #[inline(always)]
    pub fn get<A: Attribute>(destination: impl Into<Destination>) -> Request {
        // Filled in where it lies: moving a MAD costs as much as the rest of sending it.
        let mut request = Request::blank();
        request.mad.set_header_for::<A>(Method::GET);
        request.address_to(&destination.into(), A::CLASS);
        request
    }

    /// A Set of the attribute `A`.
    #[inline]
    pub fn set<A: Attribute>(destination: impl Into<Destination>, value: &A) -> Request {
        let mut request = Request::get::<A>(destination);
        request.mad.set_method(Method::SET);
        *request.mad.attribute_mut() = *value;
        request
    }

    #[inline(always)]
    pub(crate) fn blank() -> Request {
        Request {
            mad: Mad::ZERO,
            address: Address::default(),
            local_port: 0,
            retries: None,
            timeout_us: 0,
            echo: Echo::default(),
            is_impatient: false,
            is_half: false,
            payload: None,
        }
    }

    #[inline(always)]
    fn address_to(&mut self, destination: &Destination, class: Class) {
        (self.address, self.local_port) = (destination.address, destination.local_port);
        if class.is_subnet_management() {
            (self.address.qp, self.address.qkey) = (0, 0);
            destination.steer(&mut self.mad);
        }
    }

    /// Like `clone_from`, with no copy in between.
    #[inline(always)]
    pub(crate) fn copy_from(&mut self, other: &Request) {
        let Request {
            mad,
            address,
            local_port,
            retries,
            timeout_us,
            echo,
            is_impatient,
            is_half: _,
            payload,
        } = other;
        self.mad.copy_from(mad);
        self.is_half = false;
        (self.address, self.local_port) = (*address, *local_port);
        (self.retries, self.timeout_us, self.echo) = (*retries, *timeout_us, *echo);
        self.is_impatient = *is_impatient;
        self.payload.clone_from(payload);
    }

    /// Makes this a Get in place. The second half of the MAD is cleared only if it may need that.
    #[inline(always)]
    pub(crate) fn reuse_as_get(
        &mut self,
        destination: &Destination,
        class: Class,
        attribute: AttributeId,
    ) -> RequestBuilder<'_> {
        let (first, second) = self.mad.bytes_mut().split_at_mut(Mad::SIZE / 2);
        first.fill(0);
        if !self.is_half {
            second.fill(0);
        }
        self.is_half = !class.is_subnet_management();
        self.mad.set_header(class, Method::GET, attribute);
        self.restart(destination, class)
    }

    /// Like assigning [`Request::new`] to it, but the MAD is copied only once.
    #[inline(always)]
    pub fn reuse(&mut self, destination: impl Into<Destination>, mad: &Mad) -> RequestBuilder<'_> {
        self.mad.copy_from(mad);
        self.is_half = false;
        self.restart(&destination.into(), mad.class())
    }

    /// Resets all but the MAD.
    #[inline(always)]
    fn restart(&mut self, destination: &Destination, class: Class) -> RequestBuilder<'_> {
        self.address_to(destination, class);
        self.timeout_us = 0;
        self.echo = Echo::default();
        self.retries = None;
        self.is_impatient = false;
        self.payload = None;
        RequestBuilder(self)
    }

    /// Sets the attribute modifier.
    #[inline]
    #[must_use]
    pub fn modifier(mut self, modifier: u32) -> Request {
        self.mad.set_modifier(modifier);
        self
    }

    /// Sets the M_Key, B_Key or vendor key.
    #[inline]
    #[must_use]
    pub fn key(mut self, key: u64) -> Request {
        self.mad.set_key(key);
        self
    }

    /// How long to wait for an answer to each try.
    ///
    /// Less than 1 µs counts as 1 µs, and more than an hour as an hour. A
    /// [payload](Request::payload) waits at most 2 s for each acknowledgement.
    #[inline]
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Request {
        self.timeout_us = crate::options::timeout_us(timeout);
        self
    }

    /// How often to try again. Give 0 to a request that must not be carried out twice.
    #[inline]
    #[must_use]
    pub fn retries(mut self, retries: u8) -> Request {
        self.retries = Some(retries);
        self
    }

    /// Ends a try of an SMP before its timeout, once four times the recent round trips have passed, and
    /// at least 10 ms. A slow node may then seem silent, so ask it again.
    #[inline]
    #[must_use]
    pub fn impatient(mut self) -> Request {
        self.is_impatient = true;
        self
    }

    /// Accepts a successful response only if it repeats these bytes of the request, such
    /// as a port number that lies in the data.
    ///
    /// # Panics
    ///
    /// If the range does not lie within a MAD.
    #[inline]
    #[must_use]
    pub fn echo(mut self, bytes: Range<usize>) -> Request {
        self.echo = Echo::new(bytes);
        self
    }

    /// Sends `data` by RMPP, in place of the MAD's data area.
    #[must_use]
    pub fn payload(mut self, data: Vec<u8>) -> Request {
        self.payload = Some(Arc::new(data));
        self
    }

    /// The MAD.
    #[inline]
    pub fn mad(&self) -> &Mad {
        &self.mad
    }

    /// The MAD, to change.
    #[inline]
    pub fn mad_mut(&mut self) -> &mut Mad {
        self.is_half = false;
        &mut self.mad
    }

    /// Where it goes.
    pub fn destination(&self) -> Destination {
        Destination::of(self.address, self.local_port, &self.mad)
    }

    /// Whether the MAD's second half is zero.
    #[inline(always)]
    pub(crate) fn is_half(&self) -> bool {
        debug_assert!(!self.is_half || ring::is_half(&self.mad));
        self.is_half || ring::is_half(&self.mad)
    }

    #[inline(always)]
    pub(crate) fn is_echoed_by(&self, got: &Mad) -> bool {
        let Echo { start, length } = self.echo;
        let repeats = |at: u8| got.bytes()[usize::from(at)] == self.mad.bytes()[usize::from(at)];
        // A loop, since the range is a byte or two and calling memcmp would cost more.
        length == 0 || repeats(start) && (1..length).all(|at| repeats(start.wrapping_add(at)))
    }

    /// Why no port could send this, if none could.
    #[inline]
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        self.flaw_as(self.mad.class())
    }

    /// The same, for a caller that knows the class.
    #[inline(always)]
    pub(crate) fn flaw_as(&self, class: Class) -> Option<&'static str> {
        let address = &self.address;
        let is_permitted = class.is_subnet_management() && address.lid == Lid::PERMISSIVE;
        if !address.lid.is_unicast() && !is_permitted && address.grh.is_none() {
            Some("the destination has neither a unicast LID nor a GRH")
        } else if address.qp >> 24 != 0 || address.sl > 15 {
            Some("the queue pair or service level is out of range")
        } else if class.is_subnet_management() != (address.qp == 0) {
            Some("QP 0 carries subnet management, and nothing else")
        } else if class == Class::SUBNET_DIRECTED && self.mad.route().hops().is_none() {
            Some("a directed route has at most 63 hops")
        } else if self.payload.is_some() && !class.has_rmpp() {
            Some("the class has no RMPP, so it cannot carry a payload")
        } else {
            None
        }
    }
}
