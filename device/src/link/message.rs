//! The control messages: a header, then a request or its result.

#![forbid(unsafe_code)]

use super::codec::Codec;
use crate::driver::Listen;

/// Changes whenever a message or the layout of the rings does. A new request does not change
/// it, so that older clients can still attach.
pub const VERSION: u32 = 1;

/// The longest message, in bytes.
pub const MAX_MESSAGE: usize = 128 << 10;

/// With the version, the start of every message of every version.
const MAGIC: &[u8] = b"madrigal";

/// Why bytes are not a message of this version.
#[derive(Debug, PartialEq, Eq)]
pub enum Foreign {
    Protocol,
    Version(u32),
}

/// A whole message. A reply repeats the `sequence` of its request.
pub fn frame(sequence: u32, body: &impl Codec) -> Vec<u8> {
    let mut message = MAGIC.to_vec();
    (VERSION, sequence).put(&mut message);
    body.put(&mut message);
    message
}

/// The sequence number and body of a message.
pub fn unframe(message: &[u8]) -> Result<(u32, &[u8]), Foreign> {
    let mut rest = message.strip_prefix(MAGIC).ok_or(Foreign::Protocol)?;
    match u32::take(&mut rest).ok_or(Foreign::Protocol)? {
        VERSION => Ok((u32::take(&mut rest).ok_or(Foreign::Protocol)?, rest)),
        other => Err(Foreign::Version(other)),
    }
}

/// What a client asks. Each variant names the value of a successful reply.
#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    /// The preferred port's number.
    Attach(Option<String>),
    /// `DeviceInfo`.
    Device,
    /// `PortAttributes`.
    Port(u8),
    /// A list of GIDs.
    Gids(u8),
    /// A list of P_Keys.
    Pkeys(u8),
    /// Nothing, but the rings' memory and doorbell come with it.
    Open(u8),
    /// Nothing.
    Listen(Listen),
    /// Nothing. The bits are set if the flag is, and cleared otherwise.
    Capabilities((u32, bool)),
    /// Text.
    Command(Vec<String>),
    /// The number of the queue pair that the open rings are from now on, at this port.
    Bind(u8),
    /// Whether the node's programs count as having CAP_NET_RAW.
    Privilege,
}

impl Codec for Request {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Request::Attach(node) => (0u8, node.clone()).put(out),
            Request::Device => out.push(1),
            Request::Port(port) => out.extend([2, *port]),
            Request::Gids(port) => out.extend([3, *port]),
            Request::Pkeys(port) => out.extend([4, *port]),
            Request::Open(port) => out.extend([5, *port]),
            Request::Listen(listen) => (6u8, *listen).put(out),
            Request::Capabilities(change) => (7u8, *change).put(out),
            Request::Command(words) => (8u8, words.clone()).put(out),
            Request::Bind(port) => out.extend([9, *port]),
            Request::Privilege => out.push(10),
        }
    }

    fn take(bytes: &mut &[u8]) -> Option<Request> {
        Some(match u8::take(bytes)? {
            0 => Request::Attach(Codec::take(bytes)?),
            1 => Request::Device,
            2 => Request::Port(Codec::take(bytes)?),
            3 => Request::Gids(Codec::take(bytes)?),
            4 => Request::Pkeys(Codec::take(bytes)?),
            5 => Request::Open(Codec::take(bytes)?),
            6 => Request::Listen(Codec::take(bytes)?),
            7 => Request::Capabilities(Codec::take(bytes)?),
            8 => Request::Command(Codec::take(bytes)?),
            9 => Request::Bind(Codec::take(bytes)?),
            10 => Request::Privilege,
            _ => return None,
        })
    }
}
