//! The bypass driver: a datagram queue pair of our own, beside the kernel's QP 0 and QP 1.
//!
//! It stands in front of another driver's rings, called the kernel path here whether that is
//! umad or the simulator. Each datagram in the send ring is either posted where it lies, which is
//! the direct path, or handed to the kernel path. That carries on if the queue pair fails.

mod arrivals;
mod destinations;
mod direct;
mod handles;
mod port;
mod progress;
mod pump;
mod queue_pair;
mod route;
mod traffic;

pub use port::{check, forced, when_possible};
