//! The fabric that the environment chooses for a C program.

#![forbid(unsafe_code)]

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use madrigal::sim::StartError;
use madrigal::{DeviceError, FabricChoice, Provider, Simulator};

use super::{ProcessMutex, process};

/// Why the environment leads to no fabric.
#[derive(Debug, thiserror::Error)]
pub enum FabricError {
    #[error(transparent)]
    Choice(#[from] DeviceError),
    #[error("cannot simulate MADRIGAL_SIM: {0}")]
    Start(#[from] StartError),
}

/// A simulated fabric.
#[derive(Clone)]
pub enum Simulation {
    Here(Simulator),
    /// The socket of another process's simulator.
    Served(PathBuf),
}

static SHARED: ProcessMutex<Option<Simulator>> = ProcessMutex::new(None);

/// The one that `MADRIGAL_FABRIC` names, or that all interfaces share for `MADRIGAL_SIM`.
pub fn simulation() -> Result<Option<Simulation>, FabricError> {
    process::keep_last_thread_reachable();
    Ok(match FabricChoice::from_environment()? {
        FabricChoice::Local => None,
        FabricChoice::Sim(source) => Some(Simulation::Here(shared_simulator(source)?)),
        FabricChoice::Daemon(socket) => Some(Simulation::Served(socket)),
    })
}

/// A provider on the fabric that the environment names.
pub fn provider() -> Result<Provider, FabricError> {
    Ok(match simulation()? {
        None => Provider::from_environment()?,
        Some(Simulation::Here(simulator)) => Provider::with_driver(simulator.driver()),
        Some(Simulation::Served(socket)) => Provider::simulator(socket),
    })
}

/// Started on first use, it keeps its state until the program exits.
fn shared_simulator(source: OsString) -> Result<Simulator, StartError> {
    static STOP_AT_EXIT: AtomicBool = AtomicBool::new(false);
    let mut shared = SHARED.lock();
    let simulator = match shared.take() {
        Some(running) => running,
        None => process::without_signals(|| Simulator::start(source))?,
    };
    *shared = Some(simulator.clone());
    process::at_exit(&STOP_AT_EXIT, stop);
    Ok(simulator)
}

/// Leaves nothing for a leak checker to report.
extern "C" fn stop() {
    if let Ok(mut shared) = SHARED.mutex().try_lock() {
        super::guard((), || drop(shared.take()));
    }
}
