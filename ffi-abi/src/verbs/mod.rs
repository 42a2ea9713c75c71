//! The verbs objects as C uses them: on the caller's memory, by address and key.
//!
//! `madrigal.h` and `winverbs.h` both translate into this, which refuses whatever a driver
//! would follow blindly.

mod chain;
mod domain;
mod fault;
mod memory;
mod pair;
mod work;

pub use chain::Posted;
pub use domain::{Domain, ROUTES, Route, Window};
pub use fault::Fault;
pub use madrigal_device::verbs::raw::Action;
pub use memory::{Memory, Segments};
pub use pair::{Blank, Filled, Pair, STATES, Shared, state_number};
pub use work::{Receive, Send, poll};

use madrigal::verbs::{Context, VerbsError};
use madrigal::{Device, Provider};
use madrigal_device::verbs::raw::RawEndpoint;

/// No message of the connection manager has more private data.
pub const MAX_DATA: usize = 256;

/// Opens a device for verbs. The thread that takes its events takes none of the program's signals.
pub fn open(device: &Device) -> Result<Context, VerbsError> {
    crate::boundary::without_signals(|| device.verbs())
}

pub fn endpoint(provider: &Provider, is_datagram: bool) -> Result<RawEndpoint, VerbsError> {
    if is_datagram {
        return Ok(provider.datagram_endpoint()?.into());
    }
    Ok(provider.connect_endpoint()?.into())
}
