//! The native interface, from which `cargo xtask header` generates `madrigal.h`.
//!
//! The documentation of each exported item becomes its comment in the header. Pointers
//! arrive as [`In`](crate::boundary::In) and its like, so only `sized` has `unsafe` blocks.

#![allow(non_camel_case_types)]
#![allow(unsafe_code, reason = "`no_mangle` counts as unsafe")]

// The blank lines keep these in the order that the header has them in.
mod result;

mod simulator;

mod provider;

mod device;

mod mad;

mod gsi;

mod client;

mod batch;

mod registration;

mod pool;

mod vpd;

mod counters;

mod sa;

mod subscription;

mod topology;

mod sweep;

mod snapshot;

mod health;

mod monitor;

mod verbs;

mod access;
mod arguments;
mod failure;
mod gate;
mod link;
mod message;
mod request;
mod sized;

use arguments::{
    Handle, Lookup, Queue, Required, c_array, c_string, check_known, create, file_failure, give,
    handle, invalid, optional_path, optional_text, text,
};
use failure::Failure;
use result::{call, mdg_result};
use sized::{growable, query, size};
