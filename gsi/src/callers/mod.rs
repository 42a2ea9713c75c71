//! The ways to make requests: blocking, in batches, with callbacks and as futures.

mod batch;
mod client;
mod controller;
mod future;

pub use batch::Batch;
pub use client::{Client, Pending};
pub use controller::{Binding, Controller};
pub use future::ResponseFuture;
