//! Failures as status codes, and the message behind the latest.

#![forbid(unsafe_code)]

use std::cell::RefCell;
use std::ffi::c_char;
use std::fmt::Display;
use std::io::Write;

use madrigal::{DeviceError, ErrorKind, RegisterError, RequestError, RmppError};

use super::abi::Status;

const MESSAGE_ROOM: usize = 1024;

thread_local!(static MESSAGE: RefCell<[u8; MESSAGE_ROOM]> = const { RefCell::new([0; _]) });

/// Leaves `reason` for this thread, and gives `status` back.
#[cold]
pub fn fail(status: Status, reason: impl Display) -> Status {
    MESSAGE.with_borrow_mut(|message| {
        message.fill(0);
        // A longer one is cut, and still ends in a zero.
        let _ = write!(&mut message[..MESSAGE_ROOM - 1], "{reason}");
    });
    status
}

pub fn message() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast_const().cast())
}

pub fn of_registration(error: RegisterError) -> Status {
    let status = match error {
        RegisterError::TooManyClients => Status::INSUFFICIENT_RESOURCES,
        RegisterError::Port(DeviceError::ClassTaken(_)) => Status::BUSY,
        _ => Status::UNAVAILABLE,
    };
    fail(status, error)
}

pub fn of_send(error: &RequestError) -> Status {
    let status = match error.kind() {
        ErrorKind::Invalid(_) => Status::INVALID_PARAMETER,
        ErrorKind::QueueFull => Status::INSUFFICIENT_RESOURCES,
        ErrorKind::Port(_) => Status::UNAVAILABLE,
        ErrorKind::Rmpp(RmppError::Unacknowledged { .. } | RmppError::TooSlow) => Status::TIMEOUT,
        ErrorKind::Rmpp(RmppError::Stopped(_) | RmppError::Aborted(_)) => Status::REJECT,
        _ => Status::ERROR,
    };
    fail(status, error)
}
