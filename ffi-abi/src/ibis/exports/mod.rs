//! The functions of the IBIS headers, which document them.
//!
//! Handles, MADs and clients are looked up, not trusted.

#![allow(unsafe_code)]

mod clients;
mod controller;
mod setup;

use super::abi::Status;
use super::log::invalid;
use crate::boundary::{Argument, guard};

fn status(body: impl FnOnce() -> Result<(), Status>) -> Status {
    guard(Status::ERROR, || body().err().unwrap_or(Status::SUCCESS))
}

/// An argument's name in the headers.
#[derive(Clone, Copy)]
struct Named(&'static str);

impl Argument for Named {
    type Error = Status;

    fn refusal(self) -> Status {
        invalid(format_args!("{} is NULL, misaligned or too long", self.0))
    }
}
