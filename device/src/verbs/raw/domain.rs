//! A raw protection domain, and what is made from it.

#![allow(unsafe_code)]

use super::{
    RawCompletionQueue, RawQueuePair, RawSharedQueue, Registration, Token, WorkCompletion,
};
use crate::verbs::backend::Result;
use crate::verbs::{
    Access, AddressHandle, AddressVector, Capacity, Context, GRH_BYTES, MemoryWindow,
    ProtectionDomain, SharedCapacity, Transport, WindowKind,
};

/// A protection domain for raw requests. Clones share it.
///
/// # Errors
/// Each method fails as its counterpart of [`ProtectionDomain`] does.
#[derive(Clone, Debug)]
pub struct RawDomain(ProtectionDomain);

/// An address handle for raw requests.
#[derive(Debug)]
pub struct RawAddressHandle(AddressHandle);

/// A memory window. [`RawQueuePair::bind_window`] binds one of type 1, and a request one of type 2.
#[derive(Debug)]
pub struct RawWindow(pub(super) MemoryWindow);

impl RawDomain {
    /// A new domain.
    pub fn new(context: &Context) -> Result<RawDomain> {
        context.protection_domain().map(RawDomain)
    }

    /// The context that it was made from.
    pub fn context(&self) -> &Context {
        self.0.context()
    }

    /// Registers memory that is owned elsewhere.
    ///
    /// # Safety
    /// The memory stays mapped for as long as the registration lives. No Rust reference to it
    /// exists at a time when `access` lets a peer change it.
    pub unsafe fn register(
        &self,
        start: *mut u8,
        bytes: usize,
        access: Access,
    ) -> Result<Registration> {
        // SAFETY: this method requires the memory to stay mapped, and unborrowed while peers write.
        unsafe { self.0.register(start, bytes, access) }
    }

    /// A handle for sending datagrams along `vector`.
    pub fn address_handle(&self, vector: &AddressVector) -> Result<RawAddressHandle> {
        self.0.address_handle(vector).map(RawAddressHandle)
    }

    /// A new window of type 1, not yet bound.
    pub fn window(&self) -> Result<RawWindow> {
        self.window_of(WindowKind::Type1)
    }

    /// The same, of either type.
    pub fn window_of(&self, kind: WindowKind) -> Result<RawWindow> {
        self.0.window(kind).map(RawWindow)
    }

    /// A new shared receive queue.
    pub fn shared_queue(&self, capacity: SharedCapacity) -> Result<RawSharedQueue> {
        self.0.make_shared_queue(capacity).map(RawSharedQueue)
    }

    /// A new queue pair, in state Reset, which receives from `shared` if there is one.
    pub fn queue_pair(
        &self,
        transport: Transport,
        capacity: Capacity,
        [send, receive]: [&RawCompletionQueue; 2],
        shared: Option<&RawSharedQueue>,
    ) -> Result<RawQueuePair> {
        let (queues, shared) = ([&send.0, &receive.0], shared.map(|it| &it.0));
        let pair = self.0.make_pair(transport, capacity, queues, shared)?;
        Ok(RawQueuePair(pair))
    }

    /// The way back to the sender of a datagram that came to `port`. `grh` is the start of its memory.
    pub fn reply_vector(
        &self,
        port: u8,
        received: &WorkCompletion,
        grh: &[u8; GRH_BYTES],
    ) -> Result<AddressVector> {
        self.context().reply_vector(port, received, grh)
    }
}

impl RawWindow {
    /// Its key before any binding.
    pub fn first_key(&self) -> u32 {
        self.0.backend().first_key()
    }

    /// What a [`WindowBinding`](super::WindowBinding) calls it.
    pub fn token(&self) -> Token {
        self.0.backend().token()
    }
}

impl RawAddressHandle {
    /// What a [`DatagramTarget`](super::DatagramTarget) calls it.
    #[inline]
    pub fn token(&self) -> Token {
        self.0.token()
    }
}
