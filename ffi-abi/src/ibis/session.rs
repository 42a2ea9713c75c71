//! What lies behind `IbisObj`, between `ibis_init` and `ibis_destroy`.
//!
//! No callback runs, and nothing that waits for one is dropped, under the session's lock.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use madrigal::wire::PortState;
use madrigal::{Class, Controller, Disposition, Options, Registration};

use super::abi::{IbisOptions, PortStatus, Status};
use super::controller::{self, Bound};
use super::log::{self, fail};
use super::object;
use crate::boundary::ports::AllPorts;
use crate::boundary::{ProcessMutex, without_signals};

const DEFAULT_TIMEOUT_MS: u32 = 800;
const NOT_OPEN: &str = "ibis_init must come first, in this process";

pub struct Session {
    pub ports: Arc<AllPorts>,
    /// Sends what expects no response. It also starts the callbacks' thread, so that no send
    /// can fail to, and run its callback under the lock.
    pub sender: Registration,
    /// By the address of the caller's structure.
    pub controllers: BTreeMap<usize, Arc<Controller>>,
    /// By handle.
    pub bindings: BTreeMap<usize, Bound>,
}

pub fn current() -> MutexGuard<'static, Option<Session>> {
    static SESSION: ProcessMutex<Option<Session>> = ProcessMutex::new(None);
    SESSION.lock()
}

/// Runs `body` under the lock.
pub fn with<T>(body: impl FnOnce(&mut Session) -> Result<T, Status>) -> Result<T, Status> {
    match &mut *current() {
        Some(session) => body(session),
        None => Err(fail(Status::ERROR, NOT_OPEN)),
    }
}

pub fn open(options: &IbisOptions, log_level: u8) -> Result<(), Status> {
    if current().is_some() {
        return Err(fail(Status::ERROR, "IBIS is initialised already"));
    }
    object::construct();
    object::set_log_level(log_level);
    let name = options.log_file.iter().take_while(|byte| **byte != 0);
    let name: Vec<u8> = name.copied().collect();
    log::open(&name).map_err(|error| {
        let reason = format!("cannot open the log {}: {error}", name.escape_ascii());
        fail(Status::ERROR, reason)
    })?;
    let session = start(options.timeout_ms).inspect_err(|_| log::close())?;
    *current() = Some(session);
    controller::init(object::ctrl().addr())
}

fn start(timeout_ms: u32) -> Result<Session, Status> {
    let timeout_ms = match timeout_ms {
        0 => DEFAULT_TIMEOUT_MS,
        given => given,
    };
    let timeout = Duration::from_millis(timeout_ms.into());
    let ports = AllPorts::open(Options::default().timeout(timeout));
    let ports = ports.map_err(|error| fail(Status::INSUFFICIENT_RESOURCES, error))?;
    let registrar = ports.gsi.register(Class::SUBNET_ADMIN);
    let sender = without_signals(|| registrar.on_receive(|_| Disposition::Completed));
    Ok(Session {
        sender: sender.map_err(|error| fail(Status::INSUFFICIENT_RESOURCES, error))?,
        ports: Arc::new(ports),
        controllers: BTreeMap::new(),
        bindings: BTreeMap::new(),
    })
}

pub fn close() {
    let session = current().take();
    if let Some(mut session) = session {
        let bindings = std::mem::take(&mut session.bindings);
        bindings.into_iter().for_each(controller::end_binding);
        // A callback that has just woken the caller may still be running.
        session.ports.gsi.stop_callbacks();
    }
    log::close();
    object::construct();
}

/// The ports as they are now.
pub fn ports() -> Result<Vec<PortStatus>, Status> {
    let ports = with(|session| Ok(Arc::clone(&session.ports)))?;
    let statuses = ports.query().map(|(number, now)| PortStatus {
        guid: now.guid.0,
        lid: now.lid.0,
        number,
        state: now.state.into(),
    });
    Ok(statuses.collect())
}

impl Session {
    /// The index of the port with this GUID or, for 0, of the first active one.
    pub fn find_port(&self, guid: u64) -> Result<u16, Status> {
        if guid != 0 {
            let reason = format_args!("no local port has GUID {guid:#018x}");
            let index = self.ports.index_of(guid);
            return index.ok_or_else(|| fail(Status::ERROR, reason));
        }
        let mut ports = self.ports.gsi.ports().iter();
        let active =
            ports.position(|port| port.query().is_ok_and(|it| it.state == PortState::Active));
        Ok(active.unwrap_or(0) as u16)
    }
}
