//! `libmadrigal`: madrigal's C interfaces.
//!
//! This crate has no Rust API. `cargo xtask install` links it as a shared library, which
//! exports the functions listed in `symbols/` and declared in `include/`.

mod boundary;
mod iba;
mod ibis;
mod native;
mod verbs;
mod winverbs;
