//! What the four interfaces share: the edge between C and Rust.

pub mod fabric;
mod handles;
mod panic;
pub mod pointers;
pub mod ports;
mod process;
mod recent;
mod statics;

pub use handles::{Handles, new_handle};
pub use madrigal_device::lock;
pub use panic::guard;
pub use pointers::{Argument, Context, In, InOut, Out};
pub use process::{keep_last_thread_reachable, without_signals};
pub use recent::Recent;
pub use statics::{PerProcess, ProcessMutex};
