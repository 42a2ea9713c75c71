//! Registering and deregistering clients.

#![forbid(unsafe_code)]

use std::sync::{Arc, MutexGuard};

use madrigal::{Class, Lid, Mad, Options, Registrar, Registration, Request};

use super::abi::{self, Dgrm, PortSummary, ReceiveCallback, SendCallback, Status};
use super::failure::{self, fail};
use super::receive::Receiver;
use super::send;
use super::store::{Store, store};
use crate::boundary::ports::AllPorts;
use crate::boundary::{Context, ProcessMutex, new_handle, without_signals};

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
    /// Gives a list that has left to the send callback, or else to its pools.
    #[inline]
    pub fn give_back(&self, list: *mut Dgrm, mut locked: MutexGuard<Store>) {
        match self.on_sent {
            Some(callback) => {
                drop(locked);
                callback(self.context.pointer(), list);
            }
            // The store has just linked the list, so it takes it.
            None => _ = locked.put(list),
        }
    }

    fn registrar<'a>(&self, ports: &'a AllPorts) -> Registrar<'a> {
        let oui = if self.class.has_oui() { self.oui } else { 0 };
        let mut registrar = ports
            .gsi
            .register(self.class)
            .version(self.version)
            .oui(oui)
            .gather_sends();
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
            registrar.rmpp()
        } else {
            registrar
        }
    }
}

pub struct Service {
    pub client: Client,
    pub registration: Registration,
    /// Refilled for each send, which spares a copy of the MAD.
    pub request: Request,
    /// Shared by all services, and closed with the last.
    pub ports: Arc<AllPorts>,
}

/// Registers `client`, and gives its handle to `publish` before any callback can run.
pub fn register(client: Client, publish: impl FnOnce(usize)) -> Result<(), Status> {
    static OPENING: ProcessMutex<()> = ProcessMutex::new(());
    let known = abi::RESPONDER | abi::TRAP_PROCESSOR | abi::REPORT_PROCESSOR;
    if client.flags & !known != 0 || client.oui >> 24 != 0 {
        return Err(fail(
            Status::INVALID_PARAMETER,
            "the flags or the OUI are out of range",
        ));
    }
    // Declared first, since closing the ports waits for a callback, which may be registering.
    let ports;
    let _opening = OPENING.lock();
    ports = shared_ports()?;

    let handle = new_handle();
    let mut receiver = Receiver::new(handle, client, Arc::clone(&ports));
    let registrar = client
        .registrar(&ports)
        .on_sent(move |sent| send::end(&client, sent));
    let registration = without_signals(|| registrar.on_receive(move |it| receiver.offer(it)));
    let registration = registration.map_err(failure::of_registration)?;

    publish(handle);
    let ports = Arc::clone(&ports);
    store().services.insert(
        handle,
        Service {
            client,
            registration,
            request: Request::new(Lid(0), Mad::ZERO),
            ports,
        },
    );
    Ok(())
}

fn shared_ports() -> Result<Arc<AllPorts>, Status> {
    let open = store()
        .services
        .values()
        .next()
        .map(|it| Arc::clone(&it.ports));
    open.map_or_else(|| AllPorts::open(Options::default()).map(Arc::new), Ok)
        .map_err(|error| fail(Status::UNAVAILABLE, error))
}

pub fn deregister(handle: usize) -> Result<(), Status> {
    let service = store().services.remove(&handle);
    let Service {
        client,
        registration,
        ports,
        ..
    } = service.ok_or(Status::INVALID_PARAMETER)?;
    drop((registration, ports));
    let lists = store().cancel_posted(handle);
    lists
        .into_iter()
        .for_each(|list| client.give_back(list, store()));
    store().tidy();
    Ok(())
}

pub fn query_ports(handle: usize) -> Result<Vec<PortSummary>, Status> {
    let ports = store()
        .services
        .get(&handle)
        .map(|it| Arc::clone(&it.ports));
    let ports = ports.ok_or(Status::INVALID_PARAMETER)?;
    // A port that was removed is left out.
    let summaries = ports.gsi.ports().iter().filter_map(|port| {
        let now = port.query().ok()?;
        Some(PortSummary {
            guid: now.guid.0,
            lid: now.lid.0,
            sm_lid: now.sm_lid.0,
            sm_sl: now.sm_sl,
            lmc: now.lmc,
            number: port.number(),
            state: now.state.into(),
        })
    });
    Ok(summaries.collect())
}
