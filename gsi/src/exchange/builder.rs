//! Building a request in place, since copying a MAD costs as much as the rest of sending it.

use std::ops::Range;
use std::time::Duration;

use madrigal_wire::{Class, Mad};

use super::request::{Echo, Request};

/// Fills in a request that is already in its place in a [`Batch`](crate::Batch).
///
/// The request is complete from the start, so no method needs to be called. Those named like a
/// method of [`Request`] do the same.
#[derive(Debug)]
pub struct RequestBuilder<'a>(pub(super) &'a mut Request);

impl<'a> RequestBuilder<'a> {
    /// Sets the attribute modifier.
    #[inline(always)]
    pub fn modifier(self, modifier: u32) -> Self {
        self.0.mad.set_modifier(modifier);
        self
    }

    /// Sets the M_Key, B_Key or vendor key.
    #[inline(always)]
    pub fn key(self, key: u64) -> Self {
        self.0.mad.set_key(key);
        self
    }

    /// Sets the OUI of a class from 0x30 to 0x4F.
    #[inline(always)]
    pub fn oui(self, oui: u32) -> Self {
        self.0.mad.set_oui(oui);
        self
    }

    /// How long to wait for an answer to each try. `None` is the dispatcher's default.
    #[inline(always)]
    pub fn timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        self.0.timeout_us = timeout.into().map_or(0, crate::options::timeout_us);
        self
    }

    /// How often to try again. `None` is the dispatcher's default.
    #[inline(always)]
    pub fn retries(self, retries: impl Into<Option<u8>>) -> Self {
        self.0.retries = retries.into();
        self
    }

    /// Ends a try of an SMP as soon as it seems lost.
    #[inline(always)]
    pub fn impatient(self) -> Self {
        self.0.is_impatient = true;
        self
    }

    /// Accepts a successful response only if it repeats these bytes of the request.
    ///
    /// # Panics
    /// If the range does not lie within a MAD.
    #[inline(always)]
    pub fn echo(self, bytes: Range<usize>) -> Self {
        self.0.echo = Echo::new(bytes);
        self
    }

    /// Puts `bytes` at `offset`, counted from the start of the MAD.
    ///
    /// # Panics
    /// If they pass the end of the MAD.
    #[inline(always)]
    pub fn bytes(self, offset: usize, bytes: &[u8]) -> Self {
        self.0.mad.bytes_mut()[offset..][..bytes.len()].copy_from_slice(bytes);
        self.0.is_half &= offset + bytes.len() <= Mad::SIZE / 2;
        self
    }

    /// Makes its directed route `hops` long, and returns the outgoing ports to fill in. Start from
    /// [`Destination::local`](crate::Destination::local).
    ///
    /// # Panics
    /// If it is not a directed-route SMP, or past 63 hops.
    #[inline(always)]
    pub fn route_mut(self, hops: u8) -> &'a mut [u8] {
        let mad = self.mad_mut();
        assert!(
            mad.class() == Class::SUBNET_DIRECTED,
            "not a directed route"
        );
        mad.route_mut().set_hop_count(hops);
        &mut mad.route_mut().initial_path_mut()[1..][..hops.into()]
    }

    /// The MAD, to change in any other way.
    #[inline(always)]
    pub fn mad_mut(self) -> &'a mut Mad {
        self.0.mad_mut()
    }
}
