//! The header of the reliable multi-packet protocol (IBA 13.6.2).

use std::fmt;

use crate::Mad;

/// What an RMPP packet is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RmppType(pub u8);

impl RmppType {
    /// A segment of the message.
    pub const DATA: RmppType = RmppType(1);
    /// Acknowledges segments and opens the window.
    pub const ACK: RmppType = RmppType(2);
    /// The receiver has no room for the message.
    pub const STOP: RmppType = RmppType(3);
    /// Either end gives the transfer up.
    pub const ABORT: RmppType = RmppType(4);
}

/// Why a transfer was stopped or aborted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RmppStatus(pub u8);

impl RmppStatus {
    /// The status of every DATA and ACK packet.
    pub const NORMAL: RmppStatus = RmppStatus(0);
    /// The status of every STOP packet.
    pub const RESOURCES_EXHAUSTED: RmppStatus = RmppStatus(1);
    /// The transfer took too long.
    pub const TOTAL_TIME_TOO_LONG: RmppStatus = RmppStatus(118);
    /// The Last flag and the payload length disagree.
    pub const INCONSISTENT_LENGTH: RmppStatus = RmppStatus(119);
    /// The First flag and the segment number disagree.
    pub const INCONSISTENT_FIRST: RmppStatus = RmppStatus(120);
    /// The packet's type is unknown.
    pub const BAD_TYPE: RmppStatus = RmppStatus(121);
    /// An ACK's window ends before the segment that it acknowledges.
    pub const WINDOW_TOO_SMALL: RmppStatus = RmppStatus(122);
    /// An ACK names a segment that was not sent.
    pub const SEGMENT_TOO_BIG: RmppStatus = RmppStatus(123);
    /// The status does not go with the packet's type.
    pub const ILLEGAL_STATUS: RmppStatus = RmppStatus(124);
    /// The RMPP version is not 1.
    pub const UNSUPPORTED_VERSION: RmppStatus = RmppStatus(125);
    /// The sender ran out of retries.
    pub const TOO_MANY_RETRIES: RmppStatus = RmppStatus(126);
    /// Any other reason.
    pub const UNSPECIFIED: RmppStatus = RmppStatus(127);
}

impl fmt::Display for RmppStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = match *self {
            RmppStatus::NORMAL => "normal",
            RmppStatus::RESOURCES_EXHAUSTED => "resources exhausted",
            RmppStatus::TOTAL_TIME_TOO_LONG => "total time too long",
            RmppStatus::INCONSISTENT_LENGTH => "the Last flag and the payload length disagree",
            RmppStatus::INCONSISTENT_FIRST => "the First flag and the segment number disagree",
            RmppStatus::BAD_TYPE => "unknown packet type",
            RmppStatus::WINDOW_TOO_SMALL => "window ends before the acknowledged segment",
            RmppStatus::SEGMENT_TOO_BIG => "acknowledged a segment that was not sent",
            RmppStatus::ILLEGAL_STATUS => "illegal status",
            RmppStatus::UNSUPPORTED_VERSION => "unsupported version",
            RmppStatus::TOO_MANY_RETRIES => "too many retries",
            RmppStatus::UNSPECIFIED => "unspecified",
            RmppStatus(128..=191) => "class-specific",
            RmppStatus(192..) => "vendor-specific",
            _ => "reserved",
        };
        write!(f, "{meaning} (RMPP status {})", self.0)
    }
}

/// Bytes 24 to 35 of a MAD whose class [has RMPP](crate::Class::has_rmpp). IBA 13.6.2.1.
///
/// The default is the header of a single packet that does not use the protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RmppHeader {
    /// The protocol's version.
    pub version: u8,
    /// What the packet is for.
    pub packet_type: RmppType,
    /// The sender's response time, 4.096 µs × 2ⁿ, in 5 bits.
    pub response_time: u8,
    /// Whether the packet is part of a transfer. If not, the other fields mean nothing.
    pub active: bool,
    /// Whether this is the message's first segment.
    pub first: bool,
    /// Whether this is the message's last segment.
    pub last: bool,
    /// The reason for a STOP or an ABORT.
    pub status: RmppStatus,
    /// The segment carried or acknowledged, counted from 1.
    pub segment: u32,
    /// PayloadLength in a DATA packet, NewWindowLast in an ACK.
    pub length_or_window: u32,
}

impl RmppHeader {
    /// The only version of the protocol.
    pub const VERSION: u8 = 1;
    /// Where the payload starts: the class's own header, then its data.
    pub const PAYLOAD_OFFSET: usize = 36;
    /// The payload of a full segment.
    pub const PAYLOAD_SIZE: usize = Mad::SIZE - RmppHeader::PAYLOAD_OFFSET;
    /// The response time that promises nothing.
    pub const NO_RESPONSE_TIME: u8 = 0x1f;

    /// The header of an active packet, with no other flag and zero in its numbers.
    #[inline]
    pub fn new(packet_type: RmppType) -> RmppHeader {
        RmppHeader {
            version: RmppHeader::VERSION,
            packet_type,
            response_time: RmppHeader::NO_RESPONSE_TIME,
            active: true,
            ..RmppHeader::default()
        }
    }

    /// Reads the header. The MAD's class is not consulted.
    #[inline]
    pub fn parse(mad: &Mad) -> RmppHeader {
        let bytes = mad.bytes();
        let word = |at: usize| u32::from_be_bytes(std::array::from_fn(|i| bytes[at + i]));
        RmppHeader {
            version: bytes[24],
            packet_type: RmppType(bytes[25]),
            response_time: bytes[26] >> 3,
            active: bytes[26] & 1 != 0,
            first: bytes[26] & 2 != 0,
            last: bytes[26] & 4 != 0,
            status: RmppStatus(bytes[27]),
            segment: word(28),
            length_or_window: word(32),
        }
    }

    /// Writes the header.
    #[inline]
    pub fn emit(&self, mad: &mut Mad) {
        let flags = u8::from(self.active) | u8::from(self.first) << 1 | u8::from(self.last) << 2;
        let bytes = mad.bytes_mut();
        bytes[24] = self.version;
        bytes[25] = self.packet_type.0;
        bytes[26] = self.response_time << 3 | flags;
        bytes[27] = self.status.0;
        bytes[28..32].copy_from_slice(&self.segment.to_be_bytes());
        bytes[32..36].copy_from_slice(&self.length_or_window.to_be_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_header_parses_and_emits() {
        let mut literal = Mad::ZERO;
        literal.bytes_mut()[24..36].copy_from_slice(&[1, 1, 0x8b, 0, 0, 0, 0, 1, 0, 0, 1, 0xfc]);
        let header = RmppHeader {
            response_time: 17,
            first: true,
            segment: 1,
            length_or_window: 508,
            ..RmppHeader::new(RmppType::DATA)
        };
        assert_eq!(RmppHeader::parse(&literal), header);
        let mut emitted = Mad::ZERO;
        header.emit(&mut emitted);
        assert_eq!(emitted.bytes(), literal.bytes());
    }
}
