//! The fabric that the environment chooses for a C program.

#![forbid(unsafe_code)]

use std::ffi::OsString;
use std::sync::{Mutex, Once};

use madrigal::sim::StartError;
use madrigal::{Provider, Simulator};

use super::{lock, process};

/// Why the environment leads to no fabric.
#[derive(Debug, thiserror::Error)]
pub enum FabricError {
    #[error("MADRIGAL_SIM and MADRIGAL_FABRIC name two fabrics; set only one")]
    Both,
    #[error("cannot simulate MADRIGAL_SIM: {0}")]
    Start(#[from] StartError),
}

/// The fabric that the environment names.
pub enum Fabric {
    Local,
    /// `MADRIGAL_SIM`: the one simulator that all the interfaces of this process share.
    Simulated(Simulator),
    /// `MADRIGAL_FABRIC`: the socket of a simulator.
    Served(OsString),
}

/// The process's simulator, and the process that has its thread.
static SHARED: Mutex<Option<(Simulator, u32)>> = Mutex::new(None);

impl Fabric {
    pub fn from_environment() -> Result<Fabric, FabricError> {
        process::keep_last_thread_reachable();
        if process::is_privileged() {
            return Ok(Fabric::Local);
        }
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        match (variable("MADRIGAL_SIM"), variable("MADRIGAL_FABRIC")) {
            (None, None) => Ok(Fabric::Local),
            (Some(source), None) => Ok(Fabric::Simulated(shared_simulator(source)?)),
            (None, Some(socket)) => Ok(Fabric::Served(socket)),
            (Some(_), Some(_)) => Err(FabricError::Both),
        }
    }
}

/// A provider on the fabric that the environment names.
pub fn provider() -> Result<Provider, FabricError> {
    Ok(match Fabric::from_environment()? {
        Fabric::Local => Provider::local(),
        Fabric::Simulated(simulator) => Provider::with_driver(simulator.driver()),
        Fabric::Served(socket) => Provider::simulator(socket),
    })
}

/// Started on first use, it keeps its state until the program exits.
fn shared_simulator(source: OsString) -> Result<Simulator, StartError> {
    static STOP_AT_EXIT: Once = Once::new();
    let mut shared = lock(&SHARED);
    let simulator = match take_own(&mut shared) {
        Some(running) => running,
        None => process::without_signals(|| Simulator::start(source))?,
    };
    *shared = Some((simulator.clone(), std::process::id()));
    STOP_AT_EXIT.call_once(|| process::at_exit(stop));
    Ok(simulator)
}

/// A forked child has no thread for its parent's simulator, and can neither use nor stop it.
fn take_own(shared: &mut Option<(Simulator, u32)>) -> Option<Simulator> {
    let (simulator, owner) = shared.take()?;
    if owner == std::process::id() {
        return Some(simulator);
    }
    std::mem::forget(simulator);
    None
}

/// Leaves nothing for a leak checker to report.
extern "C" fn stop() {
    if let Ok(mut shared) = SHARED.try_lock() {
        super::guard((), || drop(take_own(&mut shared)));
    }
}
