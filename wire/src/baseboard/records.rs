//! The records that lie at fixed places in VPD.

use std::borrow::Cow;
use std::fmt;

use derive_more::Display;

use crate::text::printable;

use super::VpdDevice;

/// A record that lies at a fixed place in VPD.
pub trait VpdRecord: Sized {
    /// The memory that holds it.
    const DEVICE: VpdDevice;
    /// Where it starts.
    const OFFSET: u16;
    /// Its length in bytes.
    const LENGTH: usize;

    /// The record in `bytes`, or `None` if their number is not [`LENGTH`](Self::LENGTH).
    fn parse(bytes: &[u8]) -> Option<Self>;
}

macro_rules! record_at {
    ($name:ident, $device:ident, $offset:literal) => {
        impl VpdRecord for $name {
            const DEVICE: VpdDevice = VpdDevice::$device;
            const OFFSET: u16 = $offset;
            const LENGTH: usize = Self::SIZE;

            fn parse(bytes: &[u8]) -> Option<Self> {
                bytes.try_into().ok().map(Self)
            }
        }
    };
}

/// The version of a device's firmware. Prints as `20.31.1014`.
///
/// VPD has one byte for each number, and GeneralInfo on newer devices four.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FirmwareVersion {
    /// The first number.
    pub major: u32,
    /// The second number.
    pub minor: u32,
    /// The third number.
    pub sub_minor: u32,
}

impl FirmwareVersion {
    /// The version `major.minor.sub_minor`.
    pub const fn new(major: u32, minor: u32, sub_minor: u32) -> FirmwareVersion {
        FirmwareVersion {
            major,
            minor,
            sub_minor,
        }
    }

    /// The three-byte form, in which a number above 255 stops at 255.
    pub fn to_short(self) -> [u8; 3] {
        [self.major, self.minor, self.sub_minor].map(|number| number.try_into().unwrap_or(u8::MAX))
    }

    /// Reads the three-byte form.
    pub fn from_short([major, minor, sub_minor]: [u8; 3]) -> FirmwareVersion {
        FirmwareVersion::new(major.into(), minor.into(), sub_minor.into())
    }
}

impl VpdRecord for FirmwareVersion {
    const DEVICE: VpdDevice = VpdDevice::MODULE;
    const OFFSET: u16 = 0x020;
    const LENGTH: usize = 3;

    fn parse(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self::from_short)
    }
}

impl fmt::Display for FirmwareVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}.{}", self.major, self.minor, self.sub_minor))
    }
}

layout! {
    /// A board's serial number: any bytes, usually ASCII. Prints as [`text`](Self::text). From
    /// ibutils' `ibbbm_base.h`.
    #[derive(Display)]
    #[display("{}", self.text())]
    pub struct SerialNumber[32] {}
}
record_at!(SerialNumber, MODULE, 0x03e);

impl SerialNumber {
    /// The number without its padding (NULs, spaces or erased bytes), made safe by [`printable`].
    pub fn text(&self) -> Cow<'_, str> {
        let mut bytes = crate::text::until_nul(&self.0);
        while let [rest @ .., b' ' | 0xff] = bytes {
            bytes = rest;
        }
        printable(bytes)
    }
}

layout! {
    /// A module's sensors. The units are the vendor's. From ibutils' `ibbbm_base.h`.
    pub struct ModuleRecord[68] {
        /// The temperature sensors that it claims.
        sensor_count: u8 = 0, 8;
        /// The power supplies that it claims.
        supply_count: u8 = 96, 8;
        /// The checksum, by the vendor's rule.
        checksum: u32 = 512, 32;
    }
}
record_at!(ModuleRecord, MODULE, 0x177);

impl ModuleRecord {
    /// The reading of each sensor; there is room for five.
    pub fn temperatures(&self) -> impl Iterator<Item = u16> {
        items(&self.0[2..12], self.sensor_count()).map(u16::from_be_bytes)
    }

    /// The record of each power supply; there is room for twelve.
    pub fn supplies(&self) -> impl Iterator<Item = u32> {
        items(&self.0[16..64], self.supply_count()).map(u32::from_be_bytes)
    }
}

layout! {
    /// A chassis's sensors. The units are the vendor's. From ibutils' `ibbbm_base.h`.
    pub struct ChassisRecord[96] {
        /// The temperature sensors that it claims.
        sensor_count: u8 = 0, 8;
        /// The power supplies that it claims.
        supply_count: u8 = 192, 8;
        /// The fans that it claims.
        fan_count: u8 = 608, 8;
    }
}
record_at!(ChassisRecord, CHASSIS, 0x09e);

impl ChassisRecord {
    /// The reading of each sensor; there is room for eleven.
    pub fn temperatures(&self) -> impl Iterator<Item = u16> {
        items(&self.0[2..24], self.sensor_count()).map(u16::from_be_bytes)
    }

    /// The record of each power supply; there is room for twelve.
    pub fn supplies(&self) -> impl Iterator<Item = u32> {
        items(&self.0[28..76], self.supply_count()).map(u32::from_be_bytes)
    }

    /// The record of each fan; there is room for seven.
    pub fn fans(&self) -> impl Iterator<Item = u16> {
        items(&self.0[78..92], self.fan_count()).map(u16::from_be_bytes)
    }
}

/// The first `count` items of `room`, or all that it has.
fn items<const N: usize>(room: &[u8], count: u8) -> impl Iterator<Item = [u8; N]> {
    room.as_chunks().0.iter().copied().take(count.into())
}
