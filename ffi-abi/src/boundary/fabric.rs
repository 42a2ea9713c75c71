//! The fabric that the environment chooses for a C program.

#![forbid(unsafe_code)]

use std::ffi::OsString;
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

/// The fabric that the environment names.
pub enum Fabric {
    Local,
    /// `MADRIGAL_SIM`: the one simulator that all the interfaces of this process share.
    Simulated(Simulator),
    /// `MADRIGAL_FABRIC`: the socket of a simulator.
    Served(OsString),
}

static SHARED: ProcessMutex<Option<Simulator>> = ProcessMutex::new(None);

impl Fabric {
    pub fn from_environment() -> Result<Fabric, FabricError> {
        process::keep_last_thread_reachable();
        Ok(match FabricChoice::from_environment()? {
            FabricChoice::Local => Fabric::Local,
            FabricChoice::Sim(source) => Fabric::Simulated(shared_simulator(source)?),
            FabricChoice::Daemon(socket) => Fabric::Served(socket.into()),
        })
    }
}

/// A provider on the fabric that the environment names.
pub fn provider() -> Result<Provider, FabricError> {
    Ok(match Fabric::from_environment()? {
        Fabric::Local => Provider::from_environment()?,
        Fabric::Simulated(simulator) => Provider::with_driver(simulator.driver()),
        Fabric::Served(socket) => Provider::simulator(socket),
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
