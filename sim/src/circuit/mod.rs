//! The memory that two connected queue pairs share, through which all their traffic goes.
//!
//! Each side writes one stream of requests and one of responses. A process copies only between
//! the streams and its own registered memory, so it checks every key itself, and its peer can
//! reach nothing else. The simulator makes the circuit, opens and closes it as the routes change,
//! and reads how much has been sent. It never sees the data.

mod frame;
mod mapping;
mod span;
mod stream;

pub use frame::{Frame, Kind};
pub use mapping::{Attention, Circuit, Side};
pub use span::{Source, Span, Target};
pub use stream::{Corrupt, Reader, Stream, Writer};
