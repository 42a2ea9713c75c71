//! What precedes each piece of a message in a stream.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The LRH, BTH and ICRC of a packet, in the words of four bytes that port counters count.
const HEADER_WORDS: u64 = 6;

/// The values of [`Frame::kind`] in a stream of responses. A request has its opcode there.
pub struct Kind;

impl Kind {
    /// The oldest send or write has been carried out.
    pub const ACK: u32 = 0x10;
    /// Part of the result of the oldest read or atomic operation.
    pub const DATA: u32 = 0x11;
    /// The oldest request waits for a receive.
    pub const NOT_READY: u32 = 0x12;
    /// It has failed, with the status in [`Frame::immediate`].
    pub const NAK: u32 = 0x13;
}

/// The headers of a run of packets. Any bytes are a frame, and none is trusted.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Frame {
    pub kind: u32,
    /// The bytes that follow.
    pub length: u32,
    /// Where they belong in the message.
    pub offset: u32,
    /// The bytes of the message, or for a read those that are wanted.
    pub total: u32,
    /// The sequence number of the message's first packet.
    pub psn: u32,
    /// The sender's path MTU, in bytes.
    pub mtu: u32,
    /// Immediate data, or the key to invalidate.
    pub immediate: u32,
    pub key: u32,
    pub address: u64,
    pub compare_or_add: u64,
    pub swap: u64,
    pub is_solicited: u32,
    pub rnr_retries: u32,
}

impl Frame {
    /// Where the next piece belongs.
    pub fn end(&self) -> u64 {
        u64::from(self.offset) + u64::from(self.length)
    }

    /// The sequence number that follows its message.
    pub fn next_psn(&self) -> u32 {
        let packets = self.total.div_ceil(self.mtu.max(1)).max(1);
        self.psn.wrapping_add(packets) & 0xff_ffff
    }

    /// The packets that start in it, and the words that it takes on a link.
    pub fn packets_and_words(&self) -> (u64, u64) {
        let started = |unit: u64| self.end().div_ceil(unit) - u64::from(self.offset).div_ceil(unit);
        let packets = match self.length {
            0 => 1,
            _ => started(self.mtu.max(1).into()),
        };
        (packets, started(4) + packets * HEADER_WORDS)
    }
}
