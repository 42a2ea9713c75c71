//! The commands that read and write vital product data (VPD), in both dialects.

use derive_more::Display;

use crate::field::field_via;
use crate::{AttributeId, Class, Mad, Method};

impl AttributeId {
    /// WriteVPD, in baseboard management.
    pub const WRITE_VPD: AttributeId = AttributeId(0x0020);
    /// ReadVPD, in baseboard management.
    pub const READ_VPD: AttributeId = AttributeId(0x0021);
}

/// The two incompatible ways in which agents take VPD commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// The specification's: a Send, answered by a Send that holds a [`VpdReply`].
    Send,
    /// That of ibutils: a Get or a Set, answered by a GetResp that repeats the [`VpdCommand`].
    GetSet,
}

impl Dialect {
    /// The most bytes that one MAD reads.
    pub const fn max_read(self) -> usize {
        match self {
            Dialect::Send => 39,
            Dialect::GetSet => VpdCommand::CAPACITY,
        }
    }

    /// The most bytes that one MAD writes.
    pub const fn max_write(self) -> usize {
        match self {
            Dialect::Send => 35,
            Dialect::GetSet => VpdCommand::CAPACITY,
        }
    }

    /// The MAD that reads `length` bytes, or `None` if that is more than one can.
    pub fn read(self, device: VpdDevice, offset: u16, length: usize) -> Option<Mad> {
        if length > self.max_read() {
            return None;
        }
        let (method, counted) = match self {
            Dialect::Send => (Method::SEND, 0),
            Dialect::GetSet => (Method::GET, length),
        };
        let mut mad = Mad::new(Class::BASEBOARD, method, AttributeId::READ_VPD);
        mad.data_as_mut::<VpdCommand>()
            .address(device, offset, length, counted);
        Some(mad)
    }

    /// The MAD that writes `bytes`, or `None` if they are more than one can.
    pub fn write(self, device: VpdDevice, offset: u16, bytes: &[u8]) -> Option<Mad> {
        if bytes.len() > self.max_write() {
            return None;
        }
        let method = match self {
            Dialect::Send => Method::SEND,
            Dialect::GetSet => Method::SET,
        };
        let mut mad = Mad::new(Class::BASEBOARD, method, AttributeId::WRITE_VPD);
        let command = mad.data_as_mut::<VpdCommand>();
        command.address(device, offset, bytes.len(), bytes.len());
        command.data_mut()[..bytes.len()].copy_from_slice(bytes);
        Some(mad)
    }
}

/// Selects one of a node's VPD memories.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[display("{_0:#04x}")]
pub struct VpdDevice(pub u8);

impl VpdDevice {
    /// The module's own.
    pub const MODULE: VpdDevice = VpdDevice(0xa0);
    /// That of the chassis which holds the module.
    pub const CHASSIS: VpdDevice = VpdDevice(0xa8);
    /// The bytes that an offset can reach in one device.
    pub const SIZE: usize = 1 << 16;
}

field_via!(VpdDevice, u8, 8, VpdDevice, |device| device.0);

layout! {
    /// The data of a ReadVPD or WriteVPD request, and of its response in [`Dialect::GetSet`]. From
    /// Omni-Path's `ib_bm.h`.
    pub struct VpdCommand[192] {
        /// The requester's number for the command, which the response repeats.
        sequence: u16 = 0, 16;
        /// Who sends it: 0xFE is the baseboard manager.
        source_device: u8 = 16, 8;
        /// The bytes that follow this one.
        parameter_count: u8 = 24, 8;
        /// The memory to read or write.
        device: VpdDevice = 32, 8;
        /// The bytes to read or write.
        byte_count: u16 = 40, 16;
        /// Where they start in the memory.
        offset: u16 = 56, 16;
    }
}

impl VpdCommand {
    /// The room for data.
    pub const CAPACITY: usize = 183;
    const FROM_MANAGER: u8 = 0xfe;
    /// The device, byte count and offset.
    const ADDRESS_PARAMETERS: usize = 5;

    fn address(&mut self, device: VpdDevice, offset: u16, length: usize, counted: usize) {
        self.set_source_device(Self::FROM_MANAGER);
        self.set_parameter_count((Self::ADDRESS_PARAMETERS + counted) as u8);
        self.set_device(device);
        self.set_byte_count(length as u16);
        self.set_offset(offset);
    }

    /// The room for data, of which the first [`byte_count`](Self::byte_count) bytes count.
    #[inline]
    pub fn data(&self) -> &[u8] {
        &self.0[Self::SIZE - Self::CAPACITY..]
    }

    /// The room for data, to change.
    #[inline]
    pub fn data_mut(&mut self) -> &mut [u8] {
        &mut self.0[Self::SIZE - Self::CAPACITY..]
    }
}

layout! {
    /// The data of a response in [`Dialect::Send`]. From Omni-Path's `ib_bm.h`.
    pub struct VpdReply[192] {
        /// The command's sequence number.
        sequence: u16 = 0, 16;
        /// Who answers: 0xE0 is the module.
        source_device: u8 = 16, 8;
        /// The bytes that follow this one: the completion status and the data.
        parameter_count: u8 = 24, 8;
        /// How the command ended.
        completion: Completion = 32, 8;
    }
}

impl VpdReply {
    const FROM_MODULE: u8 = 0xe0;
    const DATA: usize = 5;

    /// The reply to command `sequence`, or `None` if `data` is more than one can hold.
    pub fn new(sequence: u16, completion: Completion, data: &[u8]) -> Option<VpdReply> {
        if data.len() > Dialect::Send.max_read() {
            return None;
        }
        let mut reply = VpdReply::default();
        reply.set_sequence(sequence);
        reply.set_source_device(Self::FROM_MODULE);
        reply.set_parameter_count(1 + data.len() as u8);
        reply.set_completion(completion);
        reply.0[Self::DATA..][..data.len()].copy_from_slice(data);
        Some(reply)
    }

    /// The bytes read, or `None` if the parameter count is impossible.
    #[inline]
    pub fn data(&self) -> Option<&[u8]> {
        let length = usize::from(self.parameter_count()).checked_sub(1)?;
        self.0[Self::DATA..].get(..length)
    }
}

wire_enum! {
    /// How a baseboard command ended.
    pub enum Completion {
        /// It was carried out.
        Ok = 0x00, "success";
        /// It failed, for no stated reason.
        Error = 0x01, "unspecified error";
        /// The chassis management entity is busy.
        ChassisBusy = 0x02, "chassis management entity busy";
        /// The module management entity is busy.
        ModuleBusy = 0x03, "module management entity busy";
        /// The agent lacks the command.
        Unsupported = 0x04, "command not supported";
        /// A parameter is wrong.
        IllegalParameter = 0x05, "illegal parameter";
        /// The bytes cannot be written.
        WriteProtected = 0x40, "write protected";
        /// The memory did not acknowledge.
        Nack = 0x41, "not acknowledged on the management bus";
        /// The management bus failed.
        BusError = 0x42, "management bus error";
        /// The memory is busy.
        Busy = 0x43, "busy";
        /// There is no such memory.
        InvalidDevice = 0x44, "invalid VPD device";
        /// The offset is outside the memory.
        IllegalOffset = 0x45, "illegal offset";
        /// The byte count is too large.
        IllegalByteCount = 0x46, "illegal byte count";
    } else "completion status {}"
}

layout! {
    /// The key that guards a baseboard agent. Get and Set. From Omni-Path's `ib_bm.h`.
    pub struct BKeyInfo[16]: BASEBOARD 0x0010 {
        /// The key; 0 turns the check off.
        key: u64 = 0, 64;
        /// Whether Gets need the key too.
        protect: bool = 64, 1;
        /// The seconds for which protection lasts after a violation; 0 is for ever.
        lease_period: u16 = 80, 16;
        /// The requests that had a wrong key; 0xFFFF if there were more, or they are not counted.
        violations: u16 = 96, 16;
    }
}
