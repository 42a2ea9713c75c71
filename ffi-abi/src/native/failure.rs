//! The code and message that each of madrigal's errors has in C.

#![forbid(unsafe_code)]

use std::ffi::{CString, c_char};
use std::fmt::Display;

use madrigal::sim::{ControlError, StartError};
use madrigal::snapshot::SweepError;
use madrigal::sweep::{DiscoveryError, TargetError};
use madrigal::topology::FindError;
use madrigal::verbs::VerbsError;
use madrigal::wire::SaStatus;
use madrigal::{
    ClassError, ClassErrorKind, DeviceError, ErrorKind, PoolError, RegisterError, RequestError,
    SaError,
};

use super::arguments::c_string;
use super::result::mdg_result::{self, *};
use crate::boundary::fabric::FabricError;
use crate::verbs::Fault;

/// One pointer, so that a result is returned in registers.
#[derive(derive_more::Deref)]
pub struct Failure(pub Box<Report>);

pub struct Report {
    pub code: mdg_result,
    pub message: CString,
}

impl Failure {
    #[cold]
    pub fn new(code: mdg_result, message: impl Display) -> Failure {
        let message = c_string(message);
        Failure(Box::new(Report { code, message }))
    }

    #[cold]
    pub fn of(error: &impl Coded) -> Failure {
        Failure::new(error.code(), error)
    }

    /// The `result` and `error` fields of a struct, which `failure` must outlive.
    #[inline]
    pub fn fields(failure: &Option<Failure>) -> (mdg_result, *const c_char) {
        match failure {
            Some(failure) => (failure.code, failure.message.as_ptr()),
            None => (MDG_OK, c"".as_ptr()),
        }
    }
}

/// An error that has a result code.
pub trait Coded: Display {
    fn code(&self) -> mdg_result;
}

impl<E: Coded> From<E> for Failure {
    #[cold]
    fn from(error: E) -> Failure {
        Failure::of(&error)
    }
}

impl Coded for DeviceError {
    fn code(&self) -> mdg_result {
        match self {
            Self::NoDevice(_) => MDG_ERROR_NO_DEVICE,
            Self::UnknownDevice { .. } | Self::UnknownPort { .. } | Self::UnknownIndex { .. } => {
                MDG_ERROR_NOT_FOUND
            }
            Self::Unusable(_) => MDG_ERROR_UNUSABLE,
            Self::ClassTaken(_) => MDG_ERROR_CLASS_TAKEN,
            Self::Removed => MDG_ERROR_REMOVED,
            Self::CorruptRing | Self::Protocol(_) => MDG_ERROR_PROTOCOL,
            Self::Os { .. } => MDG_ERROR_SYSTEM,
            _ => MDG_ERROR_OTHER,
        }
    }
}

impl Coded for RequestError {
    fn code(&self) -> mdg_result {
        match self.kind() {
            ErrorKind::TimedOut => MDG_ERROR_TIMEOUT,
            ErrorKind::Unreachable => MDG_ERROR_UNREACHABLE,
            ErrorKind::Status(_) => MDG_ERROR_REFUSED,
            ErrorKind::Redirect(_) => MDG_ERROR_PROTOCOL,
            ErrorKind::Rmpp(_) => MDG_ERROR_RMPP,
            ErrorKind::Port(error) => error.code(),
            ErrorKind::QueueFull => MDG_ERROR_EXHAUSTED,
            ErrorKind::Cancelled => MDG_ERROR_CANCELLED,
            ErrorKind::Invalid(_) => MDG_ERROR_INVALID,
            _ => MDG_ERROR_OTHER,
        }
    }
}

impl Coded for RegisterError {
    fn code(&self) -> mdg_result {
        match self {
            Self::TooManyClients => MDG_ERROR_EXHAUSTED,
            Self::Port(error) => error.code(),
            _ => MDG_ERROR_OTHER,
        }
    }
}

impl Coded for PoolError {
    fn code(&self) -> mdg_result {
        match self {
            Self::Fixed => MDG_ERROR_STATE,
            _ => MDG_ERROR_EXHAUSTED,
        }
    }
}

impl Coded for ClassError {
    fn code(&self) -> mdg_result {
        match self.kind() {
            ClassErrorKind::OutcomeUnknown => MDG_ERROR_OUTCOME_UNKNOWN,
            ClassErrorKind::Refused(_) | ClassErrorKind::NoRegister(_) => MDG_ERROR_REFUSED,
            ClassErrorKind::Malformed(_) => MDG_ERROR_PROTOCOL,
            ClassErrorKind::Invalid(_) => MDG_ERROR_INVALID,
            _ => self.request().map_or(MDG_ERROR_OTHER, Coded::code),
        }
    }
}

impl Coded for SaError {
    fn code(&self) -> mdg_result {
        match self {
            Self::NoManager => MDG_ERROR_UNUSABLE,
            Self::Refused { status, .. } if *status == SaStatus::NoRecords => MDG_ERROR_NOT_FOUND,
            Self::Refused { .. } => MDG_ERROR_REFUSED,
            Self::Request(error) => error.code(),
            Self::TableWithoutRmpp | Self::Table(_) => MDG_ERROR_PROTOCOL,
            Self::Register(error) => error.code(),
            Self::Port(error) => error.code(),
            Self::Missed(_) => MDG_ERROR_MISSED,
            _ => MDG_ERROR_OTHER,
        }
    }
}

impl Coded for DiscoveryError {
    fn code(&self) -> mdg_result {
        match self {
            Self::Request(error) => error.code(),
            Self::Key { .. } => MDG_ERROR_TIMEOUT,
            Self::Port(error) => error.code(),
            Self::Administrator(error) => error.code(),
            _ => MDG_ERROR_PROTOCOL,
        }
    }
}

impl Coded for SweepError {
    fn code(&self) -> mdg_result {
        match self {
            Self::Port(error) => error.code(),
            Self::Register(error) => error.code(),
            Self::Discovery(error) => error.code(),
            Self::Request(error) => error.code(),
            Self::Thread(_) => MDG_ERROR_SYSTEM,
            _ => MDG_ERROR_OTHER,
        }
    }
}

impl Coded for TargetError {
    fn code(&self) -> mdg_result {
        match self {
            Self::NoLid | Self::SharedLid(_) => MDG_ERROR_UNREACHABLE,
            Self::Request(error) => error.code(),
            Self::Vpd(error) => error.code(),
            _ => MDG_ERROR_OTHER,
        }
    }
}

impl Coded for FindError {
    fn code(&self) -> mdg_result {
        match self {
            Self::NotFound(_) => MDG_ERROR_NOT_FOUND,
            _ => MDG_ERROR_INVALID,
        }
    }
}

impl Coded for StartError {
    fn code(&self) -> mdg_result {
        match self {
            Self::System(error) => error.code(),
            Self::VirtualTimeWithSocket => MDG_ERROR_INVALID,
            _ => MDG_ERROR_TOPOLOGY,
        }
    }
}

impl Coded for ControlError {
    fn code(&self) -> mdg_result {
        match self {
            Self::Usage(_) => MDG_ERROR_INVALID,
            Self::Node(error) => error.code(),
            Self::Port(_) => MDG_ERROR_NOT_FOUND,
            Self::Link(error) => error.code(),
            _ => MDG_ERROR_OTHER,
        }
    }
}

impl Coded for FabricError {
    fn code(&self) -> mdg_result {
        match self {
            Self::Choice(_) => MDG_ERROR_INVALID,
            Self::Start(error) => error.code(),
        }
    }
}

impl Coded for VerbsError {
    fn code(&self) -> mdg_result {
        match self {
            Self::Removed => MDG_ERROR_REMOVED,
            Self::Unsupported(_) | Self::Unavailable(_) => MDG_ERROR_UNSUPPORTED,
            Self::Invalid(_) | Self::MissingAttributes { .. } => MDG_ERROR_INVALID,
            Self::QueueFull => MDG_ERROR_EXHAUSTED,
            Self::Overrun => MDG_ERROR_OVERRUN,
            Self::TimedOut => MDG_ERROR_TIMEOUT,
            Self::Cancelled => MDG_ERROR_CANCELLED,
            Self::Rejected { .. } => MDG_ERROR_REFUSED,
            Self::Unreachable(_) => MDG_ERROR_UNREACHABLE,
            Self::Disconnected => MDG_ERROR_DISCONNECTED,
            Self::Device(error) => error.code(),
            _ if self.errno() == Some(libc::EINVAL) => MDG_ERROR_INVALID,
            Self::Os { .. } => MDG_ERROR_SYSTEM,
            _ => MDG_ERROR_OTHER,
        }
    }
}

impl Coded for Fault {
    fn code(&self) -> mdg_result {
        match self {
            Self::Verbs(error) => error.code(),
            Self::Handle(_) => MDG_ERROR_HANDLE,
            Self::State(_) => MDG_ERROR_STATE,
        }
    }
}
