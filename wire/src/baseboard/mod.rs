//! Baseboard management (IBA volume 1, section 16.2; volume 2, chapter 13).

mod records;
mod vpd;

pub use records::{ChassisRecord, FirmwareVersion, ModuleRecord, SerialNumber, VpdRecord};
pub use vpd::{BKeyInfo, Completion, Dialect, VpdCommand, VpdDevice, VpdReply};
