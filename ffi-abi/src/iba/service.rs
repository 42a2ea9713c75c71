//! Registering and deregistering clients.

#![forbid(unsafe_code)]

use std::sync::Arc;

use madrigal::{Lid, Mad, Options, Request};

use super::abi::{self, PortSummary, Status};
use super::client::{Client, Service};
use super::failure::{self, fail};
use super::receive::Receiver;
use super::send;
use super::store::{Store, store};
use crate::boundary::ports::AllPorts;
use crate::boundary::{ProcessMutex, new_handle, without_signals};

/// Registers `client`, and gives its handle to `publish` before any callback can run.
pub fn register(client: Client, publish: impl FnOnce(usize)) -> Result<(), Status> {
    static OPENING: ProcessMutex<()> = ProcessMutex::new(());
    let known = abi::RESPONDER | abi::TRAP_PROCESSOR | abi::REPORT_PROCESSOR;
    if client.flags & !known != 0 || client.oui >> 24 != 0 {
        let reason = "the flags or the OUI are out of range";
        return Err(fail(Status::INVALID_PARAMETER, reason));
    }
    // Declared first, since closing the ports waits for a callback, which may be registering.
    let ports;
    let _opening = OPENING.lock();
    ports = shared_ports()?;

    let handle = new_handle();
    let mut receiver = Receiver::new(handle, client, Arc::clone(&ports));
    let registrar = client.registrar(&ports);
    let registrar = registrar.on_sent(move |sent| send::end(&client, sent));
    let registration = without_signals(|| registrar.on_receive(move |it| receiver.offer(it)));
    let registration = registration.map_err(failure::of_registration)?;

    publish(handle);
    let request = Request::new(Lid(0), Mad::ZERO);
    let service = Service::new(client, registration, request, Arc::clone(&ports));
    store().services.insert(handle, service);
    Ok(())
}

fn shared_ports() -> Result<Arc<AllPorts>, Status> {
    let any_ports = |store: &Store| Some(Arc::clone(&store.services.values().next()?.ports));
    let open = any_ports(&store());
    open.map_or_else(|| AllPorts::open(Options::default()).map(Arc::new), Ok)
        .map_err(|error| fail(Status::UNAVAILABLE, error))
}

pub fn deregister(handle: usize) -> Result<(), Status> {
    let service = store().services.remove(&handle);
    let service = service.ok_or(Status::INVALID_PARAMETER)?;
    drop((service.registration, service.ports));
    let lists = store().cancel_posted(handle);
    for list in lists {
        send::give_back(&service.client, list, store());
    }
    store().free_unused();
    Ok(())
}

pub fn query_ports(handle: usize) -> Result<Vec<PortSummary>, Status> {
    let ports = store().services.get(&handle).map(|it| it.ports.clone());
    let ports = ports.ok_or(Status::INVALID_PARAMETER)?;
    let summaries = ports.query().map(|(number, now)| PortSummary {
        guid: now.guid.0,
        lid: now.lid.0,
        sm_lid: now.sm_lid.0,
        sm_sl: now.sm_sl,
        lmc: now.lmc,
        number,
        state: now.state.into(),
    });
    Ok(summaries.collect())
}
