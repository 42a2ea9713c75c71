//! The log, which has the reason for every failure.

#![forbid(unsafe_code)]

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

use madrigal::{ErrorKind, RequestError};

use super::abi::Status;
use super::object;
use crate::boundary::ProcessMutex;

const ERROR_LEVEL: u8 = 1;

/// Without a file, the log is standard error.
static FILE: ProcessMutex<Option<File>> = ProcessMutex::new(None);

pub fn open(name: &[u8]) -> io::Result<()> {
    *FILE.lock() = match name {
        b"" | b"stderr" => None,
        b"-" | b"stdout" => Some(io::stdout().as_fd().try_clone_to_owned()?.into()),
        path => Some(madrigal::file::create(OsStr::from_bytes(path), 0o666)?),
    };
    Ok(())
}

pub fn close() {
    *FILE.lock() = None;
}

pub fn write(text: &[u8]) {
    // There is nowhere to report that the log cannot be written.
    let _ = match &mut *FILE.lock() {
        Some(file) => file.write_all(text),
        None => io::stderr().write_all(text),
    };
}

/// Logs `reason` if the program has asked for errors, and gives `status` back.
#[cold]
pub fn fail(status: Status, reason: impl Display) -> Status {
    if object::log_level() & ERROR_LEVEL != 0 {
        write(format!("ibis: {reason}\n").as_bytes());
    }
    status
}

pub fn invalid(reason: impl Display) -> Status {
    fail(Status::INVALID_PARAMETER, reason)
}

/// Why a request has no response, or only one with a bad status.
pub fn of_request(error: &RequestError) -> Status {
    let status = match error.kind() {
        _ if error.is_silence() => Status::TIMEOUT,
        ErrorKind::Status(_) => Status::REMOTE_ERROR,
        ErrorKind::Cancelled => Status::CANCELED,
        ErrorKind::Invalid(_) => Status::INVALID_PARAMETER,
        ErrorKind::QueueFull => Status::INSUFFICIENT_RESOURCES,
        _ => Status::ERROR,
    };
    fail(status, error)
}
