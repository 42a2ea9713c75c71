//! The life that `ibbbm_t` and `ibcr_t` share: construct, init, bind, destroy.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;

use madrigal::Class;

use super::abi::{BindHandle, READY, Status};
use super::controller::{self, Route};
use super::log::{fail, invalid};
use super::object::{self, Shared};
use super::registry::take;
use crate::boundary::ProcessMutex;

/// The C structure of a client.
pub trait Typed: Default {
    const CLASS: Class;

    fn handle(&self) -> BindHandle;

    fn state_and_handle(&mut self) -> (&mut u32, &mut BindHandle);
}

/// The live clients of one kind, by address.
pub struct Clients<T>(ProcessMutex<BTreeMap<usize, Shared<T>>>);

fn unknown() -> Status {
    invalid("the object was not constructed, or was destroyed")
}

impl<T: Typed> Clients<T> {
    pub const fn new() -> Clients<T> {
        Clients(ProcessMutex::new(BTreeMap::new()))
    }

    pub fn construct(&self) -> *mut T {
        let client = Shared::new(T::default());
        let pointer = client.pointer();
        self.0.lock().insert(pointer.addr(), client);
        pointer
    }

    /// Reads a client, as the program's other threads may be doing.
    pub fn read<R>(&self, client: *const T, body: impl FnOnce(&T) -> R) -> Result<R, Status> {
        let all = self.0.lock();
        Ok(body(all.get(&client.addr()).ok_or_else(unknown)?.get()))
    }

    fn change(
        &self,
        client: *const T,
        body: impl FnOnce(&mut T) -> Result<(), Status>,
    ) -> Result<(), Status> {
        let mut all = self.0.lock();
        body(all.get_mut(&client.addr()).ok_or_else(unknown)?.get_mut())
    }

    pub fn init(&self, client: *const T) -> Result<(), Status> {
        self.change(client, |client| {
            *client.state_and_handle().0 = READY;
            Ok(())
        })
    }

    pub fn bind(&self, client: *const T) -> Result<(), Status> {
        self.change(client, |client| {
            let (state, handle) = client.state_and_handle();
            if *state != READY || controller::is_bound(handle.addr()) {
                let reason = "an object is bound once, after its init";
                return Err(fail(Status::ERROR, reason));
            }
            let bound = controller::bind(object::ctrl().addr(), T::CLASS)?;
            *handle = std::ptr::without_provenance_mut(bound);
            Ok(())
        })
    }

    pub fn route(&self, client: *const T) -> Result<Route, Status> {
        let handle = self.read(client, T::handle)?.addr();
        controller::route(object::ctrl().addr(), handle).map_err(|_| Status::ERROR)
    }

    pub fn destroy(&self, client: *const T) {
        let client = take(&mut self.0.lock(), client.addr());
        let handle = client.map(|client| client.get().handle().addr());
        if let Some(handle) = handle.filter(|handle| controller::is_bound(*handle)) {
            // It fails only if the program has just unbound it.
            let _ = controller::unbind(object::ctrl().addr(), handle);
        }
    }
}
