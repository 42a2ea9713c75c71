//! C's memory, on its way to the adapter. Only C's pointers make the types here.

#![allow(unsafe_code)]

use std::ffi::c_void;

use madrigal::verbs::{Access, VerbsError};
use madrigal_device::verbs::raw::{RawDomain, Registration, Segment};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::boundary::{Argument, In};

/// Memory that may be registered.
pub struct Memory {
    start: *mut u8,
    length: usize,
}

impl Memory {
    /// `None` if it is null, empty or impossible.
    pub fn new(start: In<c_void>, length: usize) -> Option<Memory> {
        let start = start.as_ptr().cast_mut().cast::<u8>();
        start.addr().checked_add(length)?;
        (!start.is_null() && length != 0).then_some(Memory { start, length })
    }

    pub(super) fn range(&self) -> std::ops::Range<usize> {
        self.start.addr()..self.start.addr() + self.length
    }

    pub(super) fn register(
        self,
        domain: &RawDomain,
        access: Access,
    ) -> Result<Registration, VerbsError> {
        // SAFETY: both headers have C keep the memory mapped while it is registered, and Rust
        // makes no reference to it.
        unsafe { domain.register(self.start, self.length, access) }
    }
}

/// The segments of a work request. Both headers have C leave the memory that they name, and the
/// request's address handle, to the adapter until the request has completed.
#[derive(Clone, Copy)]
pub struct Segments<'a>(&'a [Segment]);

impl<'a> Segments<'a> {
    /// `T` is an interface's own name for the layout of a [`Segment`].
    #[inline]
    pub fn new<T: IntoBytes + Immutable, A: Argument>(
        list: &'a In<T>,
        count: usize,
        argument: A,
    ) -> Result<Segments<'a>, A::Error> {
        let list = <[Segment]>::ref_from_bytes(list.array(count, argument)?.as_bytes());
        list.map(Segments).map_err(|_| argument.refusal())
    }

    #[inline]
    pub(super) fn list(self) -> &'a [Segment] {
        self.0
    }
}
