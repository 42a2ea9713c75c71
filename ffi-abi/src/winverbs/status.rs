//! HRESULTs.

#![forbid(unsafe_code)]

use madrigal::DeviceError;
use madrigal::verbs::VerbsError;

use crate::boundary::guard;
use crate::verbs::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u32);

impl Status {
    pub const SUCCESS: Status = Status(0);
    pub const PENDING: Status = Status(0x103);
    pub const DEVICE_BUSY: Status = Status(0x8000_0011);
    pub const NO_INTERFACE: Status = Status(0x8000_4002);
    pub const REJECTED: Status = Status(0x8007_0047);
    pub const IO_PENDING: Status = Status(0x8007_03e5);
    pub const UNSUCCESSFUL: Status = Status(0xc000_0001);
    pub const ACCESS_VIOLATION: Status = Status(0xc000_0005);
    pub const INVALID_HANDLE: Status = Status(0xc000_0008);
    pub const INVALID_PARAMETER: Status = Status(0xc000_000d);
    pub const NO_MEMORY: Status = Status(0xc000_0017);
    pub const INVALID_PARAMETER_MIX: Status = Status(0xc000_0030);
    pub const DATA_OVERRUN: Status = Status(0xc000_003c);
    pub const INSUFFICIENT_RESOURCES: Status = Status(0xc000_009a);
    pub const NOT_INITIALIZED: Status = Status(0xc000_00a3);
    pub const IO_TIMEOUT: Status = Status(0xc000_00b5);
    pub const NOT_SUPPORTED: Status = Status(0xc000_00bb);
    pub const INTERNAL_ERROR: Status = Status(0xc000_00e5);
    pub const CANCELLED: Status = Status(0xc000_0120);
    pub const INVALID_ADDRESS: Status = Status(0xc000_0141);
    pub const ADDRESS_ALREADY_EXISTS: Status = Status(0xc000_020a);
    pub const CONNECTION_REFUSED: Status = Status(0xc000_0236);
    pub const CONNECTION_INVALID: Status = Status(0xc000_023a);
    pub const CONNECTION_ACTIVE: Status = Status(0xc000_023b);
    pub const HOST_UNREACHABLE: Status = Status(0xc000_023d);
    pub const CONNECTION_ABORTED: Status = Status(0xc000_0241);
    pub const DEVICE_REMOVED: Status = Status(0xc000_02b6);

    /// The argument at `position`, from 1 and without the object, is bad.
    pub const fn parameter(position: u32) -> Status {
        Status(0xc000_00ee + position)
    }
}

impl From<DeviceError> for Status {
    fn from(error: DeviceError) -> Status {
        match error {
            DeviceError::NoDevice(_) | DeviceError::UnknownDevice { .. } => Status::INVALID_ADDRESS,
            DeviceError::UnknownPort { .. } => Status::parameter(1),
            DeviceError::UnknownIndex { .. } => Status::parameter(2),
            DeviceError::Removed => Status::DEVICE_REMOVED,
            _ => Status::UNSUCCESSFUL,
        }
    }
}

impl From<VerbsError> for Status {
    fn from(error: VerbsError) -> Status {
        match error {
            VerbsError::Removed => Status::DEVICE_REMOVED,
            VerbsError::Unsupported(_) | VerbsError::Unavailable(_) => Status::NOT_SUPPORTED,
            VerbsError::Invalid(_) => Status::INVALID_PARAMETER,
            VerbsError::MissingAttributes { .. } => Status::INVALID_PARAMETER_MIX,
            VerbsError::QueueFull => Status::INSUFFICIENT_RESOURCES,
            VerbsError::Overrun => Status::DATA_OVERRUN,
            VerbsError::TimedOut => Status::IO_TIMEOUT,
            VerbsError::Cancelled => Status::CANCELLED,
            VerbsError::Rejected { reason, .. } => match reason {
                VerbsError::LISTENER_REFUSED => Status::REJECTED,
                _ => Status::CONNECTION_REFUSED,
            },
            VerbsError::Unreachable(_) => Status::HOST_UNREACHABLE,
            VerbsError::Disconnected => Status::CONNECTION_ABORTED,
            // The port is named inside a structure.
            VerbsError::Device(DeviceError::UnknownPort { .. }) => Status::INVALID_PARAMETER,
            VerbsError::Device(error) => error.into(),
            other => match other.errno() {
                Some(libc::EINVAL) => Status::INVALID_PARAMETER,
                Some(libc::ENOMEM) => Status::NO_MEMORY,
                Some(libc::EMFILE | libc::ENFILE | libc::ENOSPC) => Status::INSUFFICIENT_RESOURCES,
                Some(libc::EFAULT | libc::EPERM | libc::EACCES) => Status::ACCESS_VIOLATION,
                Some(libc::EBUSY) => Status::DEVICE_BUSY,
                Some(libc::EADDRINUSE) => Status::ADDRESS_ALREADY_EXISTS,
                Some(libc::EADDRNOTAVAIL | libc::ENODEV) => Status::INVALID_ADDRESS,
                _ => Status::UNSUCCESSFUL,
            },
        }
    }
}

impl From<Fault> for Status {
    fn from(fault: Fault) -> Status {
        match fault {
            Fault::Verbs(error) => error.into(),
            Fault::Handle(_) => Status::INVALID_HANDLE,
            Fault::State(_) => Status::CONNECTION_INVALID,
        }
    }
}

/// A size or a count, the argument at `position`, in the width that devices take.
pub fn narrow<T: TryFrom<usize>>(value: usize, position: u32) -> Result<T, Status> {
    T::try_from(value).map_err(|_| Status::parameter(position))
}

/// Runs the body of a method.
#[inline]
pub fn method(body: impl FnOnce() -> Result<(), Status>) -> Status {
    guard(Status::INTERNAL_ERROR, || {
        body().err().unwrap_or(Status::SUCCESS)
    })
}
