//! Byte layouts of InfiniBand management datagrams (MADs) and their attributes.

#![forbid(unsafe_code)]

mod header;
mod ids;
mod mad;
mod status;

pub use header::{AttributeId, Class, Kind, Method};
pub use ids::{Gid, Guid, Lid};
pub use mad::{Attribute, Layout, Mad};
pub use status::Status;
