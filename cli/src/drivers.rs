//! Which driver carries a port's MADs, and why.

use std::fmt;

use madrigal::{DeviceError, Port, Provider};
use serde::Serialize;

use crate::output::Text;

#[derive(Serialize)]
pub struct PortDriver {
    /// `bypass`, or else the device's own.
    driver: Option<&'static str>,
    why_not_bypass: Option<Text<DeviceError>>,
}

impl PortDriver {
    pub fn of(provider: &Provider, port: &Port) -> PortDriver {
        let why_not_bypass = provider.check_bypass(port).err().map(Text);
        let driver = match why_not_bypass {
            None => Some("bypass"),
            Some(_) => port.device().query().ok().map(|info| info.driver),
        };
        PortDriver {
            driver,
            why_not_bypass,
        }
    }
}

impl fmt::Display for PortDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "has the driver {}", self.driver.unwrap_or("-"))?;
        match &self.why_not_bypass {
            None => f.write_str(", for the agents that answer a queue pair other than 1"),
            Some(Text(why)) => write!(f, ", not bypass: {why}"),
        }
    }
}
