//! The state of an InfiniBand fabric at one time, and the file that keeps it.

#![forbid(unsafe_code)]

mod anonymous;
mod conditions;
mod file;
mod filter;
mod gap;
mod hosts;
mod place;
mod replace;
mod snapshot;
mod storage;
mod store;

pub use conditions::Conditions;
pub use file::{MAX_FILE_BYTES, MAX_GAPS, MAX_TABLE_BYTES};
pub use filter::{Filter, FilterError, Selection};
pub use gap::{Gap, Part};
pub use hosts::{HostList, HostListError};
pub use place::Place;
pub use replace::{create, is_stream, replace, replace_unless};
pub use snapshot::{FactState, Snapshot};
