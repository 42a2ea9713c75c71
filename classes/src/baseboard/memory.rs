//! A node's VPD: what it was made with, under the pages that have been written since.

use std::collections::BTreeMap;
use std::ops::Range;

use madrigal_wire::{
    ChassisRecord, Completion, FirmwareVersion, Guid, ModuleRecord, SerialNumber, VpdDevice,
    VpdRecord,
};

const PAGE: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Memory {
    guid: Guid,
    pub(super) firmware: FirmwareVersion,
    /// By device and first offset.
    pages: BTreeMap<(VpdDevice, usize), Box<[u8; PAGE]>>,
}

impl Memory {
    pub(super) fn new(guid: Guid, firmware: FirmwareVersion) -> Memory {
        Memory {
            guid,
            firmware,
            pages: BTreeMap::new(),
        }
    }

    /// The span of `length` bytes at `offset`, if the device has them.
    pub(super) fn span(
        device: VpdDevice,
        offset: u16,
        length: usize,
    ) -> Result<Range<usize>, Completion> {
        let start = usize::from(offset);
        if !matches!(device, VpdDevice::MODULE | VpdDevice::CHASSIS) {
            Err(Completion::InvalidDevice)
        } else if length > VpdDevice::SIZE - start {
            Err(Completion::IllegalOffset)
        } else {
            Ok(start..start + length)
        }
    }

    pub(super) fn read(&self, device: VpdDevice, start: usize, bytes: &mut [u8]) {
        self.read_original(device, start, bytes);
        let touched = (device, start / PAGE * PAGE)..(device, start + bytes.len());
        for (&(_, first), page) in self.pages.range(touched) {
            copy_overlap(&page[..], first, bytes, start);
        }
    }

    pub(super) fn write(&mut self, device: VpdDevice, start: usize, bytes: &[u8]) {
        for first in (start / PAGE * PAGE..start + bytes.len()).step_by(PAGE) {
            let mut page = [0; PAGE];
            self.read(device, first, &mut page);
            copy_overlap(bytes, start, &mut page, first);
            self.pages.insert((device, first), Box::new(page));
        }
    }

    fn read_original(&self, device: VpdDevice, start: usize, bytes: &mut [u8]) {
        bytes.fill(0);
        let mut place =
            |offset: u16, record: &[u8]| copy_overlap(record, offset.into(), bytes, start);
        if device == VpdDevice::MODULE {
            place(FirmwareVersion::OFFSET, &self.firmware.to_short());
            place(SerialNumber::OFFSET, &serial_number(self.guid));
            place(ModuleRecord::OFFSET, MODULE);
        } else {
            place(ChassisRecord::OFFSET, CHASSIS_SENSORS);
            place(ChassisRecord::OFFSET + 76, CHASSIS_FANS);
        }
    }
}

/// Two sensors at 45 and 52, and one supply at 12,000.
const MODULE: &[u8] = &[
    2, 0, 0, 45, 0, 52, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0x2e, 0xe0,
];

/// Three sensors at 24, 31 and 38, and two supplies at 12,000.
const CHASSIS_SENSORS: &[u8] = &[
    3, 0, 0, 24, 0, 31, 0, 38, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, // sensors
    2, 0, 0, 0, 0, 0, 0x2e, 0xe0, 0, 0, 0x2e, 0xe0, // supplies
];

/// Two fans at 9,000.
const CHASSIS_FANS: &[u8] = &[2, 0, 0x23, 0x28, 0x23, 0x28];

/// `SN` and the GUID's 16 digits, so that no two nodes share one.
fn serial_number(guid: Guid) -> [u8; 18] {
    let mut serial = *b"SN................";
    for (place, digit) in serial[2..].iter_mut().rev().enumerate() {
        *digit = b"0123456789ABCDEF"[(guid.0 >> (4 * place)) as usize & 0xf];
    }
    serial
}

/// Copies the bytes that two runs, each at its own offset in one device, have in common.
fn copy_overlap(from: &[u8], from_start: usize, to: &mut [u8], to_start: usize) {
    let start = from_start.max(to_start);
    let end = (from_start + from.len()).min(to_start + to.len());
    if start < end {
        to[start - to_start..end - to_start]
            .copy_from_slice(&from[start - from_start..end - from_start]);
    }
}
