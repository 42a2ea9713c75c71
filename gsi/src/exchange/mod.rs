//! The values of one exchange: where it goes, what it asks, and how it ended.

mod builder;
mod destination;
mod error;
mod request;
mod response;

pub use builder::RequestBuilder;
pub use destination::Destination;
pub use error::{ErrorKind, RequestError};
pub use request::Request;
pub use response::Response;
