//! Which driver carries a port's MADs.

#![forbid(unsafe_code)]

use std::fmt;
use std::str::FromStr;

use madrigal_device::DeviceError;

const VARIABLE: &str = "MADRIGAL_DRIVER";

/// Which driver carries a port's MADs. It prints and parses as `auto`, `umad` or `bypass`.
///
/// SMPs, subnet administration, RMPP, traps and reports go by umad whatever the choice. On a
/// simulator, its own rings stand for umad.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DriverChoice {
    /// Bypass for each agent that is asked often and has answered a probe, if the port can have
    /// it, and umad otherwise. On a simulator, its own rings, which are faster.
    #[default]
    Auto,
    /// The kernel's QP 0 and QP 1 alone.
    Umad,
    /// A queue pair of our own from the first request on. A port that cannot have one fails to
    /// open, and a node that answers only QP 1 times out.
    Bypass,
}

impl DriverChoice {
    /// What `MADRIGAL_DRIVER` says, or [`Auto`](DriverChoice::Auto) if it is unset or empty.
    ///
    /// # Errors
    /// If it names no driver.
    pub fn from_environment() -> Result<DriverChoice, DeviceError> {
        let Some(name) = std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) else {
            return Ok(DriverChoice::Auto);
        };
        let choice = name.to_string_lossy().parse();
        choice.map_err(|error| DeviceError::Unusable(format!("{VARIABLE}: {error}")))
    }

    fn name(self) -> &'static str {
        match self {
            DriverChoice::Auto => "auto",
            DriverChoice::Umad => "umad",
            DriverChoice::Bypass => "bypass",
        }
    }
}

impl FromStr for DriverChoice {
    type Err = DeviceError;

    fn from_str(name: &str) -> Result<DriverChoice, DeviceError> {
        let mut all = [DriverChoice::Auto, DriverChoice::Umad, DriverChoice::Bypass].into_iter();
        all.find(|choice| choice.name() == name).ok_or_else(|| {
            let name = name.escape_debug();
            DeviceError::Unusable(format!("\"{name}\" is not auto, umad or bypass"))
        })
    }
}

impl fmt::Display for DriverChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
