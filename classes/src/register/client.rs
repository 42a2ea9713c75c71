//! The client of access registers.

use std::sync::{Arc, Mutex};

use madrigal_device::lock;
use madrigal_gsi::{Client, Destination, Request};
use madrigal_wire::{Attribute, AttributeId, GeneralInfo, Register};

use super::{DeviceKind, RegisterRefusal, RegisterRefusals, RegisterTransport};
use crate::{ClassError, ClassErrorKind};

/// Reads the access registers of NVIDIA's devices, and can change none. Clones share the client.
///
/// It asks by blocks, and a device that lacks those by the two kinds of TLV. A refusal is remembered
/// for each model and firmware.
///
/// ```
/// # use {madrigal_classes::*, madrigal_gsi::*, madrigal_wire::*};
/// # fn example(client: &Client) -> Result<(), ClassError> {
/// let sensor = RegisterClient::new(client).read(Lid(7), &Register::new(Register::MTMP, 0x20))?;
/// let celsius = f64::from(sensor.get(Bits::new(4, 15, 0)) as i16) / 8.0;
/// # Ok(()) }
/// ```
#[derive(Clone, derive_more::Debug)]
pub struct RegisterClient {
    client: Client,
    #[debug(skip)]
    key: u64,
    refusals: Arc<Mutex<RegisterRefusals>>,
}

impl RegisterClient {
    /// How often a query is sent to a device whose TLVs say that it is busy.
    pub const BUSY_TRIES: u8 = 8;

    /// Makes its requests through `client`, with the dispatcher's keys.
    pub fn new(client: &Client) -> RegisterClient {
        RegisterClient {
            client: client.clone(),
            key: 0,
            refusals: Arc::default(),
        }
    }

    /// Sends this vendor key.
    #[must_use]
    pub fn with_key(self, key: u64) -> RegisterClient {
        RegisterClient { key, ..self }
    }

    /// Reads as many bytes of a register as `query` has, which holds its index and otherwise zeros.
    ///
    /// # Errors
    /// If the query has a [side effect](Register::side_effect) or over 3,520 bytes, and then nothing
    /// is sent. Otherwise, if the device refuses or does not answer.
    pub fn read(
        &self,
        destination: impl Into<Destination>,
        query: &Register,
    ) -> Result<Register, ClassError> {
        let to = destination.into();
        let fail = |kind| ClassError::new(kind, to, GeneralInfo::CLASS, AttributeId(query.id()));
        check(query).map_err(|flaw| fail(ClassErrorKind::Invalid(flaw)))?;
        let info = Request::get::<GeneralInfo>(to).key(self.key);
        let kind = DeviceKind::of(&self.client.request(&info)?);
        let mut busy = 0;
        loop {
            let transport = lock(&self.refusals).transport(kind, query);
            let transport = transport.map_err(|it| fail(ClassErrorKind::NoRegister(it)))?;
            let refusal = match self.read_by(transport, to, query)? {
                Ok(register) => return Ok(register),
                Err(refusal) => refusal,
            };
            busy += u8::from(refusal == RegisterRefusal::Busy);
            let goes_on = match refusal {
                RegisterRefusal::Busy => busy < Self::BUSY_TRIES,
                _ => lock(&self.refusals).note(kind, (transport, query.id()), refusal),
            };
            if !goes_on {
                return Err(fail(ClassErrorKind::NoRegister(refusal)));
            }
        }
    }

    fn read_by(
        &self,
        transport: RegisterTransport,
        to: Destination,
        query: &Register,
    ) -> Result<Result<Register, RegisterRefusal>, ClassError> {
        let (mut bytes, length) = (Vec::new(), query.bytes().len());
        for block in 0..length.div_ceil(transport.place().len()) {
            let mut request = transport.request(to, query, block as u16);
            if transport != RegisterTransport::SmpTlv {
                request = request.key(self.key);
            }
            let answer = self.client.request(&request);
            match transport.contents(query, answer.as_ref().map_err(Clone::clone))? {
                Ok(part) => bytes.extend(part),
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
        bytes.truncate(length);
        Ok(Ok(Register::from_bytes(query.id(), bytes)))
    }
}

fn check(query: &Register) -> Result<(), String> {
    let most = RegisterTransport::Blocks.capacity();
    match query.side_effect() {
        Some(effect) => Err(format!("this query would {effect}")),
        None if (1..=most).contains(&query.bytes().len()) => Ok(()),
        None => Err(format!("a register has 1 to {most} bytes")),
    }
}
