//! The pointers that C passes to a method.
//!
//! Rust cannot make these types, so one that exists came from C under the header's rules, and
//! following it is safe. Each takes its `position` among the arguments, for the error.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::net::SocketAddr;

use madrigal_device::verbs::raw::Segment;
use nix::sys::socket::{SockaddrLike, SockaddrStorage};

use super::com::This;
use super::status::Status;
use crate::boundary::cast;
use crate::verbs::{Memory, Segments};

/// An input, which may also be a field of one.
#[repr(transparent)]
pub struct In<'a, T>(*const T, PhantomData<&'a T>);

impl<T> Clone for In<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<'_, T> {}

impl<'a, T> In<'a, T> {
    #[inline]
    pub fn get(self, position: u32) -> Result<&'a T, Status> {
        // SAFETY: the header's rules.
        unsafe { cast::input(self.0) }.ok_or(Status::parameter(position))
    }

    /// An array, which the next argument counts. That may be at most `most`.
    pub fn array(self, count: usize, most: usize, position: u32) -> Result<&'a [T], Status> {
        if count > most {
            return Err(Status::parameter(position + 1));
        }
        // SAFETY: the header's rules.
        unsafe { cast::inputs(self.0, count) }.ok_or(Status::parameter(position))
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.addr()
    }
}

impl<'a> In<'a, Segment> {
    #[inline]
    pub fn segments(self, count: usize, position: u32) -> Result<Segments<'a>, Status> {
        // SAFETY: the header's rules, which also lend a request's memory.
        unsafe { Segments::new(self.0, count) }.ok_or(Status::parameter(position))
    }
}

impl In<'_, c_void> {
    /// Memory to register, which the next argument measures.
    pub fn memory(self, length: usize, position: u32) -> Result<Memory, Status> {
        // SAFETY: the header has the caller keep it until it is deregistered.
        let memory = unsafe { Memory::new(self.0.cast_mut(), length) };
        memory.ok_or(Status::parameter(position + u32::from(!self.is_null())))
    }
}

/// A `SOCKADDR`, of which only the family is sure to be there.
pub type SocketAddress<'a> = In<'a, libc::sa_family_t>;

impl SocketAddress<'_> {
    pub fn socket_address(self, position: u32) -> Result<SocketAddr, Status> {
        let length = match (*self.get(position)?).into() {
            libc::AF_INET => size_of::<libc::sockaddr_in>(),
            libc::AF_INET6 => size_of::<libc::sockaddr_in6>(),
            _ => return Err(Status::INVALID_ADDRESS),
        };
        // SAFETY: the header's rules: it is as long as its family makes it. It is copied.
        let whole = unsafe { SockaddrStorage::from_raw(self.0.cast(), Some(length as _)) };
        let whole = whole.ok_or(Status::INVALID_ADDRESS)?;
        let v4 = whole.as_sockaddr_in().map(|address| (*address).into());
        let v6 = whole.as_sockaddr_in6().map(|address| (*address).into());
        v4.or(v6).ok_or(Status::INVALID_ADDRESS)
    }
}

/// An output.
#[repr(transparent)]
pub struct Out<'a, T>(*mut T, PhantomData<&'a mut T>);

impl<'a, T> Out<'a, T> {
    #[inline]
    pub fn get(self, position: u32) -> Result<&'a mut MaybeUninit<T>, Status> {
        // SAFETY: the header's rules.
        unsafe { cast::output(self.0) }.ok_or(Status::parameter(position))
    }

    #[inline]
    pub fn array(self, count: usize, position: u32) -> Result<&'a mut [MaybeUninit<T>], Status> {
        // SAFETY: the header's rules.
        unsafe { cast::outputs(self.0, count) }.ok_or(Status::parameter(position))
    }

    #[inline]
    pub fn set(self, value: T, position: u32) -> Result<(), Status> {
        self.get(position)?.write(value);
        Ok(())
    }
}

impl<'a> Out<'a, This> {
    /// The output for an object. It is null until it is written again.
    pub fn object(self, position: u32) -> Result<&'a mut MaybeUninit<This>, Status> {
        let out = self.get(position)?;
        out.write(std::ptr::null_mut());
        Ok(out)
    }
}

/// An input that is also written.
#[repr(transparent)]
pub struct InOut<'a, T>(*mut T, PhantomData<&'a mut T>);

impl<'a, T> InOut<'a, T> {
    pub fn get(self, position: u32) -> Result<&'a mut T, Status> {
        // SAFETY: the header's rules.
        unsafe { cast::in_out(self.0) }.ok_or(Status::parameter(position))
    }
}
