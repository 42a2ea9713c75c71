//! The InfiniBand general services dispatcher, with a client and an agent for each class.

#![forbid(unsafe_code)]

mod agent;
pub mod rmpp;

pub use agent::{Agent, Verdict};
