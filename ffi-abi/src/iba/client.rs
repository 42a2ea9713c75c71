//! A registered client.

use std::sync::Arc;

use madrigal::{Class, Registrar, Registration, Request};

use super::abi::{self, ReceiveCallback, SendCallback};
use crate::boundary::Context;
use crate::boundary::ports::AllPorts;

/// What a program registers with.
#[derive(Clone, Copy)]
pub struct Client {
    pub class: Class,
    pub version: u8,
    pub oui: u32,
    pub flags: u32,
    pub is_sar: bool,
    pub context: Context,
    pub on_sent: Option<SendCallback>,
    pub on_receive: ReceiveCallback,
}

impl Client {
    pub fn registrar<'a>(&self, ports: &'a AllPorts) -> Registrar<'a> {
        let oui = if self.class.has_oui() { self.oui } else { 0 };
        let registrar = ports.gsi.register(self.class).version(self.version);
        let mut registrar = registrar.oui(oui).gather_sends();
        if self.flags & abi::RESPONDER != 0 {
            registrar = registrar.responder();
        }
        if self.flags & abi::TRAP_PROCESSOR != 0 {
            registrar = registrar.traps();
        }
        if self.flags & abi::REPORT_PROCESSOR != 0 {
            registrar = registrar.reports();
        }
        if self.is_sar {
            registrar = registrar.rmpp();
        }
        registrar
    }
}

#[derive(derive_more::Constructor)]
pub struct Service {
    pub client: Client,
    pub registration: Registration,
    /// Refilled for each send, which spares a copy of the MAD.
    pub request: Request,
    /// Shared by all services, and closed with the last.
    pub ports: Arc<AllPorts>,
}
