//! The state of an InfiniBand fabric at one time, and the file that keeps it.

#![forbid(unsafe_code)]

mod counters;
mod file;
mod gap;
mod rates;
mod replace;
mod snapshot;
mod source;

pub use counters::Counters;
pub use file::{MAX_FILE_BYTES, MAX_GAPS, parse};
pub use gap::{Cause, Gap, Part};
pub use rates::{Rate, Rates};
pub use replace::{create, is_stream, replace, replace_unless};
pub use snapshot::{Identity, Link, Snapshot};
pub use source::{Source, open};
