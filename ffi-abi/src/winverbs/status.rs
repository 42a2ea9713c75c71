//! HRESULTs.

#![forbid(unsafe_code)]

use madrigal::DeviceError;

use crate::boundary::guard;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u32);

impl Status {
    pub const SUCCESS: Status = Status(0);
    pub const PENDING: Status = Status(0x103);
    pub const NO_INTERFACE: Status = Status(0x8000_4002);
    pub const IO_PENDING: Status = Status(0x8007_03e5);
    pub const UNSUCCESSFUL: Status = Status(0xc000_0001);
    pub const INVALID_HANDLE: Status = Status(0xc000_0008);
    pub const INSUFFICIENT_RESOURCES: Status = Status(0xc000_009a);
    pub const NOT_INITIALIZED: Status = Status(0xc000_00a3);
    pub const NOT_SUPPORTED: Status = Status(0xc000_00bb);
    pub const INTERNAL_ERROR: Status = Status(0xc000_00e5);
    pub const CANCELLED: Status = Status(0xc000_0120);
    pub const INVALID_ADDRESS: Status = Status(0xc000_0141);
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

/// Runs the body of a method.
pub fn method(body: impl FnOnce() -> Result<(), Status>) -> Status {
    guard(Status::INTERNAL_ERROR, || {
        body().err().unwrap_or(Status::SUCCESS)
    })
}
