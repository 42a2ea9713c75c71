//! The functions of the IBIS headers, which document them.
//!
//! # Safety
//! Handles, MADs and clients are looked up, not trusted. Any other pointer is null, or leads
//! to what the header says.

#![allow(unsafe_code)]

mod clients;
mod controller;
mod setup;

use super::abi::Status;
use super::log::invalid;
use crate::boundary::guard;

fn status(body: impl FnOnce() -> Result<(), Status>) -> Status {
    guard(Status::ERROR, || body().err().unwrap_or(Status::SUCCESS))
}

/// An argument that has passed its cast.
fn given<T>(name: &str, argument: Option<T>) -> Result<T, Status> {
    argument.ok_or_else(|| invalid(format_args!("{name} is NULL, misaligned or too long")))
}
