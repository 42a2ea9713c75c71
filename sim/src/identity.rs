//! What a topology file does not say about a node, made up in one place so that all agents agree.

use madrigal_wire::FirmwareVersion;

/// The revision in NodeInfo: the one that the vendor agent reports.
pub(crate) const HARDWARE_REVISION: u16 = 0xa0;

/// The firmware of every device of one model. Each number fits the byte that VPD has for it.
pub(crate) fn firmware(device_id: u16) -> FirmwareVersion {
    let (major, minor) = match device_id {
        0x6732 | 0x673c | 0x6746 => (2, 9),
        0x1013 => (12, 28),
        0x1017 => (16, 35),
        0x101b => (20, 39),
        0x1021 => (28, 39),
        0x1023 => (40, 44),
        0xbd36 => (7, 4),
        0xc738 => (9, 4),
        0xd2f0 => (27, 12),
        0xd2f2 => (31, 12),
        0xd2f4 => (35, 14),
        _ => (1, 2),
    };
    FirmwareVersion::new(major, minor, 100)
}

/// A name for the device that a program runs on, whatever else that is called.
pub const DEVICE_NAME: &str = "sim0";
