//! The values of one exchange: where it goes, what it asks, and how it ended.

mod destination;
mod error;
mod request;
mod response;

pub use destination::Destination;
pub use error::{ErrorKind, RequestError};
pub(crate) use request::Echo;
pub use request::Request;
pub use response::Response;
