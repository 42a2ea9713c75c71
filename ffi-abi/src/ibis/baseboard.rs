//! `ibbbm`: vital product data.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering;

use madrigal::wire::{Dialect, VpdCommand, VpdDevice};
use madrigal::{
    Address, BaseboardClient, Class, ClassError, ClassErrorKind, Destination, Lid, Mad,
};

use super::abi::{Bbm, BindHandle, Status};
use super::clients::{Clients, Typed};
use super::log::{fail, invalid};
use super::object;

pub static CLIENTS: Clients<Bbm> = Clients::new();

impl Typed for Bbm {
    const CLASS: Class = Class::BASEBOARD;

    fn handle(&self) -> BindHandle {
        self.bind
    }

    fn state_and_handle(&mut self) -> (&mut u32, &mut BindHandle) {
        (&mut self.state, &mut self.bind)
    }
}

/// One call's view of an `ibbbm_t`.
pub struct Access {
    client: BaseboardClient,
    destination: Destination,
    key: u64,
    sequence: u16,
}

impl Access {
    pub fn new(bbm: *const Bbm, lid: u16) -> Result<Access, Status> {
        let route = CLIENTS.route(bbm)?;
        CLIENTS.read(bbm, |bbm| {
            let mut address = Address::gsi(Lid(lid));
            address.pkey_index = bbm.pkey_index;
            address.sl = bbm.service_level;
            Access {
                client: route.baseboard.with_key(bbm.key),
                destination: Destination::from(address).via(route.port),
                key: bbm.key,
                sequence: (bbm.sequence.fetch_add(1, Ordering::Relaxed) as u16).wrapping_add(1),
            }
        })
    }

    /// Gives `answer` the response, in the Get and Set dialect, unless the node has none.
    pub fn read(
        &self,
        device: VpdDevice,
        offset: u16,
        length: usize,
        answer: impl FnOnce(Mad),
    ) -> Result<(), Status> {
        let Some(mut mad) = Dialect::GetSet.read(device, offset, length) else {
            let reason = format!("{length} bytes at {offset} do not fit a response and the device");
            return Err(invalid(reason));
        };
        mad.set_tid(object::next_tid());
        mad.set_key(self.key);
        mad.data_as_mut::<VpdCommand>().set_sequence(self.sequence);
        let read = self.client.read(self.destination, device, offset, length);
        let status = match &read {
            Ok(bytes) => {
                mad.data_as_mut::<VpdCommand>().data_mut()[..length].copy_from_slice(bytes);
                Some(madrigal::Status::OK)
            }
            Err(error) => refusal(error),
        };
        if let Some(status) = status {
            mad.make_response(status);
            answer(mad);
        }
        read.map(drop).map_err(failure)
    }

    pub fn write(&self, device: VpdDevice, offset: u16, bytes: &[u8]) -> Result<(), Status> {
        let written = self.client.write(self.destination, device, offset, bytes);
        written.map_err(failure)
    }
}

/// The MAD status of an agent that said no.
fn refusal(error: &ClassError) -> Option<madrigal::Status> {
    let status = error.request().and_then(|request| request.status());
    match error.kind() {
        ClassErrorKind::Refused(completion) if status.is_none() => {
            let code = u16::from(u8::from(*completion)) << 8;
            Some(madrigal::Status(code | madrigal::Status::INVALID_VALUE.0))
        }
        _ => status,
    }
}

fn failure(error: ClassError) -> Status {
    match error.kind() {
        ClassErrorKind::Invalid(_) => invalid(error),
        _ => fail(Status::ERROR, error),
    }
}
