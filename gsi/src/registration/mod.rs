//! Registering for a class, and sending as that registration.

mod listening;
mod redirecting;

use std::sync::Arc;

use madrigal_device::DeviceError;
use madrigal_wire::{Class, Kind, Method};

use self::listening::update_ports;
use self::redirecting::redirect;
use crate::engine::{Callbacks, Entry, Interest, OnPortLost, OnSent, Receipt, lock};
use crate::gate::Gate;
use crate::gsi::ClientId;
use crate::{Agent, Disposition, Gsi, Incoming, Request, RequestError, Sent, Verdict};

/// Why a client could not be registered.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RegisterError {
    /// All the client ids are in use.
    #[error("all 255 client ids are in use")]
    TooManyClients,
    /// A port refused, for instance because another program serves the class.
    #[error(transparent)]
    Port(#[from] DeviceError),
}

/// The builder of a [`Registration`]. With no role chosen, it gets only its own responses.
#[must_use = "nothing is registered until `on_receive` or `serve`"]
pub struct Registrar<'a> {
    gsi: &'a Gsi,
    interest: Interest,
    gathers_sends: bool,
    redirects: bool,
    on_sent: Option<OnSent>,
    on_port_lost: Option<OnPortLost>,
}

impl<'a> Registrar<'a> {
    pub(crate) fn new(gsi: &'a Gsi, class: Class) -> Registrar<'a> {
        let version = class.current_version();
        let interest = Interest {
            class,
            version,
            oui: 0,
            methods: 0,
            wants_whole_messages: false,
        };
        Registrar {
            gsi,
            interest,
            gathers_sends: false,
            redirects: false,
            on_sent: None,
            on_port_lost: None,
        }
    }

    fn taking(mut self, methods: u128) -> Self {
        self.interest.methods |= methods;
        self
    }

    /// Takes the class's requests, except traps and reports.
    pub fn responder(self) -> Self {
        self.taking(Interest::REQUESTS)
    }

    /// Takes requests of this method, and leaves the others to other programs.
    pub fn method(self, method: Method) -> Self {
        self.taking(1 << (method.0 & 0x7f))
    }

    /// Takes the class's traps.
    pub fn traps(self) -> Self {
        self.taking(Interest::TRAPS)
    }

    /// Takes the class's reports.
    pub fn reports(self) -> Self {
        self.taking(Interest::REPORTS)
    }

    /// Has RMPP messages acknowledged and delivered whole, not packet by packet.
    ///
    /// The response to a Set is acknowledged by Gets, so with Sets the port takes those too,
    /// unless another program has them.
    pub fn rmpp(mut self) -> Self {
        self.interest.wants_whole_messages = true;
        self
    }

    /// The class version to ask the kernel for, if not the class's current one. The
    /// dispatcher itself does not compare versions.
    pub fn version(mut self, version: u8) -> Self {
        self.interest.version = version;
        self
    }

    /// The OUI to ask the port for, which a class from 0x30 to 0x4F needs. The dispatcher
    /// itself does not compare OUIs.
    pub fn oui(mut self, oui: u32) -> Self {
        self.interest.oui = oui;
        self
    }

    /// Holds what its callbacks [`send`](Registration::send) until all the callbacks that are
    /// due have run, and sends it together. This is faster, if no callback ever blocks.
    pub fn gather_sends(mut self) -> Self {
        self.gathers_sends = true;
        self
    }

    /// Redirects requesters from QP 1 to the bypass driver's queue pair, so that their later
    /// requests and its responses bypass the kernel. They must follow redirects, as madrigal
    /// and `perfquery` do and `vendstat` does not.
    ///
    /// It serves by QP 1 as usual on a port without that queue pair, and for whatever cannot
    /// travel by it, such as the classes that have RMPP.
    pub fn redirect(mut self) -> Self {
        self.redirects = true;
        self
    }

    /// Is told the end of each successful [`Registration::send`].
    pub fn on_sent(mut self, callback: impl FnMut(&Sent) + Send + 'static) -> Self {
        self.on_sent = Some(Box::new(callback));
        self
    }

    /// Is told the index of a port that fails or is removed, and why.
    pub fn on_port_lost(
        mut self,
        callback: impl FnMut(u16, &DeviceError) + Send + 'static,
    ) -> Self {
        self.on_port_lost = Some(Box::new(callback));
        self
    }

    /// Registers on all the dispatcher's ports, with `callback` for what arrives.
    ///
    /// # Errors
    /// If all client ids are in use, every port has failed, or a port refuses the class.
    pub fn on_receive(
        self,
        mut callback: impl FnMut(&mut Incoming) -> Disposition + Send + 'static,
    ) -> Result<Registration, RegisterError> {
        let (gsi, interest, redirects) = (self.gsi, self.interest, self.redirects);
        let on_receive = move |incoming: &mut Incoming| {
            if redirects && redirect(incoming) {
                return Disposition::Completed;
            }
            callback(incoming)
        };
        let entry = Arc::new(Entry {
            interest,
            wants_receipts: self.on_sent.is_some(),
            gathers_sends: self.gathers_sends,
            callbacks: Gate::new(Callbacks {
                on_receive: Box::new(on_receive),
                on_sent: self.on_sent,
                on_port_lost: self.on_port_lost,
            }),
        });
        // If anything below fails, dropping this undoes the rest.
        let id = ClientId::take(gsi)?;
        let registration = Registration { id, entry };

        let engine = gsi.engine();
        let _registering = lock(&engine.registering);
        let mut state = engine.lock();
        engine.start_callback_thread(&mut state)?;
        if let Some(failure) = state.total_failure() {
            return Err(failure.into());
        }
        let registry = &mut state.mail.registry;
        registry.add(registration.id(), &registration.entry);
        drop(state);
        update_ports(engine, &interest)?;
        Ok(registration)
    }

    /// Registers `agent`, as a responder unless methods were chosen.
    ///
    /// # Errors
    /// As for [`on_receive`](Self::on_receive).
    pub fn serve(mut self, mut agent: impl Agent + 'static) -> Result<Registration, RegisterError> {
        if self.interest.methods == 0 {
            self = self.responder();
        }
        self.on_receive(move |incoming| {
            if incoming.mad().kind() == Kind::Response {
                return Disposition::NotFound;
            }
            match agent.answer(incoming.mad_mut()) {
                Verdict::Pass => return Disposition::NotFound,
                Verdict::Ignore => {}
                // A reply that cannot be sent is like a lost one: the requester tries again.
                Verdict::Reply => _ = incoming.reply(),
            }
            Disposition::Completed
        })
    }
}

/// A client of the dispatcher that sees datagrams as they are: no timeouts, no retries.
///
/// Dropping it deregisters it. That waits for a callback running on another thread, and
/// afterwards none runs. A callback may drop its own registration.
///
/// ```
/// # use madrigal_gsi::{Disposition, Gsi};
/// # use madrigal_wire::Class;
/// # fn example(gsi: &Gsi) -> Result<(), Box<dyn std::error::Error>> {
/// let registration = gsi.register(Class::PERFORMANCE).traps().on_receive(|trap| {
///     println!("a trap from LID {}", trap.source().lid);
///     Disposition::Completed
/// })?;
/// # Ok(()) }
/// ```
#[derive(derive_more::Debug)]
#[must_use = "dropping a registration deregisters it"]
#[debug("Registration({} for {:?})", self.id(), entry.interest.class)]
pub struct Registration {
    id: ClientId,
    entry: Arc<Entry>,
}

impl Registration {
    /// Its client id, from 0 to 254.
    pub fn id(&self) -> u8 {
        self.id.get()
    }

    /// Sends a MAD of any class once, by RMPP if it has a payload.
    ///
    /// The lowest byte of a request's TID is replaced by the client id, and is zero in
    /// the response. Either this fails, or [`Registrar::on_sent`] is told `token` once.
    ///
    /// # Errors
    /// If the request is invalid, its port has failed, or too many datagrams wait to be sent.
    #[inline]
    pub fn send(&self, request: &Request, token: u64) -> Result<(), RequestError> {
        let (engine, tid) = (self.id.gsi().engine(), request.mad.tid());
        let receipt = || Receipt {
            entry: &self.entry,
            token,
            tid,
        };
        let receipt = self.entry.wants_receipts.then(receipt);
        let mut state = engine.lock();
        let wire_tid = match request.mad.kind() {
            Kind::Request => state.mail.registry.stamp(self.id(), &request.mad),
            _ => tid,
        };
        state.post(request, wire_tid, receipt)?;
        if !(self.entry.gathers_sends && self.entry.callbacks.is_inside()) {
            engine.finish(state);
        }
        Ok(())
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let engine = self.id.gsi().engine();
        if engine.check_owner().is_err() {
            return;
        }
        self.entry.callbacks.close();
        let _registering = lock(&engine.registering);
        engine.lock().mail.registry.remove(self.id());
        if let Err(error) = update_ports(engine, &self.entry.interest) {
            tracing::debug!(%error, "a port could not stop listening");
        }
    }
}
