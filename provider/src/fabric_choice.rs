//! Which fabric the environment names, for Rust programs, C programs and the command alike.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Mutex;

use madrigal_device::{DeviceError, lock};
use madrigal_sim::Simulator;

/// Where a program's devices come from. [`Provider::from_environment`](crate::Provider::from_environment)
/// chooses and opens in one step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FabricChoice {
    /// This machine's adapters.
    Local,
    /// A topology file, snapshot or generator, to simulate in this process.
    Sim(OsString),
    /// The socket of a running `madrigal sim serve` or `madrigal sim run`.
    Daemon(PathBuf),
}

impl FabricChoice {
    /// What `MADRIGAL_SIM` or `MADRIGAL_FABRIC` names, or else [`Local`](FabricChoice::Local).
    /// An empty variable counts as unset, and a set-uid or set-gid program ignores both.
    ///
    /// # Errors
    /// Both variables are set.
    pub fn from_environment() -> Result<FabricChoice, DeviceError> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        match (variable("MADRIGAL_SIM"), variable("MADRIGAL_FABRIC")) {
            _ if is_privileged() => Ok(FabricChoice::Local),
            (None, None) => Ok(FabricChoice::Local),
            (Some(source), None) => Ok(FabricChoice::Sim(source)),
            (None, Some(socket)) => Ok(FabricChoice::Daemon(socket.into())),
            (Some(_), Some(_)) => Err(DeviceError::Unusable(
                "MADRIGAL_SIM and MADRIGAL_FABRIC name two fabrics; set only one".into(),
            )),
        }
    }
}

/// Whether the program has more rights than its caller, and so cannot trust its environment.
#[allow(unsafe_code)]
pub(crate) fn is_privileged() -> bool {
    // SAFETY: getauxval takes any number, and only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// This process's simulator of `source`. It is started on first use, and never ends.
pub(crate) fn shared_simulator(source: &OsStr) -> Result<Simulator, DeviceError> {
    // A forked child has no thread for its parent's simulator, so each is kept with its process.
    static STARTED: Mutex<Vec<((u32, OsString), Simulator)>> = Mutex::new(Vec::new());
    let (key, mut started) = ((std::process::id(), source.into()), lock(&STARTED));
    if let Some((_, simulator)) = started.iter().find(|(known, _)| *known == key) {
        return Ok(simulator.clone());
    }
    let simulator = Simulator::start(source)
        .map_err(|error| DeviceError::NoDevice(format!("cannot simulate MADRIGAL_SIM: {error}")))?;
    started.push((key, simulator.clone()));
    Ok(simulator)
}
