//! The control messages between a simulator and its clients.
//!
//! A message is a fixed header and a body in postcard's format. Each request has one reply, whose
//! body is a `Result`. Neither end trusts the other's bytes.

use std::net::SocketAddr;

use madrigal_device::DeviceError;
use madrigal_device::driver::Listen;
use madrigal_wire::{Class, printable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Changes whenever a message or the layout of the rings does. A request that is added at the
/// end does not change it, so that older clients can still attach.
pub const VERSION: u32 = 2;

/// The longest message, in bytes.
pub const MAX_MESSAGE: usize = 128 << 10;

/// The most connected queue pairs in a simulator. Datagram ones are open ports, of which it has
/// as many.
pub const MAX_QUEUE_PAIRS: u32 = (1 << 14) - 1;

/// The longest message from one endpoint to another, in bytes.
pub const MAX_GREETING: usize = 512;

/// Every message of every version starts with this and its version, so that two releases can
/// tell each other why they cannot talk.
const MAGIC: &[u8] = b"madrigal";

/// The magic, the version and the sequence number.
const HEADER: usize = MAGIC.len() + 8;

/// What a client asks. Each variant names the value of a successful reply. A `node` is the
/// number that [`Request::Attach`] gave.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// The number of the named or the default node, and that of its preferred port.
    Attach(Option<String>),
    /// A [`NodeReply`].
    Node {
        node: u32,
    },
    /// A [`PortReply`].
    Port {
        node: u32,
        port: u8,
    },
    /// A list of GIDs.
    Gids {
        node: u32,
        port: u8,
    },
    /// A list of P_Keys.
    Pkeys {
        node: u32,
        port: u8,
    },
    /// Whether the node's programs count as having CAP_NET_RAW.
    Privilege {
        node: u32,
    },
    /// Nothing, but the rings' memory and doorbell come with it. A connection opens one port.
    Open {
        node: u32,
        port: u8,
    },
    /// Nothing. It replaces the methods that the open port wants of one class.
    Listen(#[serde(with = "ListenFields")] Listen),
    /// Nothing. It sets or clears bits of the open port's CapabilityMask.
    Capabilities {
        bits: u32,
        on: bool,
    },
    /// The number of the queue pair that the open rings become, at this port of their node.
    Bind {
        port: u8,
    },
    /// What a command of `sim ctl` prints.
    Command(Vec<String>),
    /// The number, preferred port and name of each device in the node's server, its own first.
    Host {
        node: u32,
    },
    /// A port's counters, in the order of `Counter::ALL`.
    Counters {
        node: u32,
        port: u8,
    },
    Pair(PairRequest),
    Endpoint(EndpointRequest),
}

/// What a client asks for its connected queue pairs. They are freed when its connection ends.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PairRequest {
    /// The number of a new one.
    Create,
    /// Its own side of a circuit and its peer's, with the circuit's memory and a doorbell.
    Join { qp: u32, to: Destination },
    /// Nothing. It takes another path to the same peer.
    Redirect { qp: u32, to: Destination },
    /// Nothing. It leaves its circuit.
    Part { qp: u32 },
    /// Nothing.
    Destroy { qp: u32 },
}

/// Where a connected queue pair's packets start, and how they are addressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    pub node: u32,
    pub port: u8,
    pub pkey_index: u16,
    pub lid: u16,
    pub gid: Option<[u8; 16]>,
    pub qp: u32,
    pub is_reliable: bool,
}

/// What an endpoint asks. Each has a connection of its own, which holds its address.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EndpointRequest {
    /// The port's number and, unless the address is unspecified, its [`Site`]; or an errno.
    /// The address must be that of a node with one of these GUIDs.
    Bind {
        nodes: Vec<u64>,
        address: SocketAddr,
        is_datagram: bool,
    },
    /// Nothing, but a socket comes with it, on which each [`Arrival`] brings another.
    Listen,
    /// The [`Way`] to an address, if there is one.
    Resolve(SocketAddr),
    /// A [`Ringing`]. The listener is given these bytes.
    Call(SocketAddr, Vec<u8>),
}

/// The port behind an IP address.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Site {
    pub guid: u64,
    pub port: u8,
    pub pkey: u16,
}

/// How one endpoint reaches another.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Way {
    pub local: SocketAddr,
    pub peer: SocketAddr,
    pub site: Site,
    pub lid: u16,
    pub sl: u8,
}

/// A request, as its listener is told of it.
#[derive(Serialize, Deserialize)]
pub struct Arrival {
    pub way: Way,
    pub greeting: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub enum Ringing {
    /// A socket to the new endpoint comes with it.
    Delivered,
    NobodyListens,
    Unreachable,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Listen")]
struct ListenFields {
    #[serde(with = "ClassNumber")]
    class: Class,
    version: u8,
    oui: u32,
    methods: u128,
    any_version: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Class")]
struct ClassNumber(u8);

#[derive(Serialize, Deserialize)]
pub struct NodeReply {
    pub node_type: u8,
    pub guid: u64,
    pub system_guid: u64,
    pub description: Vec<u8>,
    pub vendor_id: u32,
    pub device_id: u16,
    pub firmware: String,
    pub port_count: u8,
}

#[derive(Serialize, Deserialize)]
pub struct PortReply {
    pub guid: u64,
    /// The PortInfo attribute.
    pub info: Vec<u8>,
    /// The link's width and the name of its speed, unless it is down.
    pub rate: Option<(u8, String)>,
    pub is_virtual_function: bool,
    /// The numbers of its planes, if it has several.
    pub planes: Vec<u8>,
}

/// The errors that callers tell apart keep their type, and the rest travel as text.
#[derive(Serialize, Deserialize)]
enum Refusal {
    Removed,
    ClassTaken(u8),
    Unusable(String),
    Other(String),
}

/// Why bytes are not a message of this version.
#[derive(Debug, PartialEq, Eq)]
pub enum Foreign {
    Protocol,
    Version(u32),
}

/// A whole message. A reply repeats the `sequence` of its request.
pub fn frame(sequence: u32, body: &[u8]) -> Vec<u8> {
    [MAGIC, &VERSION.to_le_bytes(), &sequence.to_le_bytes(), body].concat()
}

/// The sequence number and body of a message.
pub fn unframe(message: &[u8]) -> Result<(u32, &[u8]), Foreign> {
    let rest = message.strip_prefix(MAGIC).ok_or(Foreign::Protocol)?;
    let (version, rest) = rest.split_first_chunk().ok_or(Foreign::Protocol)?;
    if u32::from_le_bytes(*version) != VERSION {
        return Err(Foreign::Version(u32::from_le_bytes(*version)));
    }
    let (sequence, body) = rest.split_first_chunk().ok_or(Foreign::Protocol)?;
    Ok((u32::from_le_bytes(*sequence), body))
}

/// The body of a message, unless the message would be too long.
pub fn encode(value: &impl Serialize) -> Option<Vec<u8>> {
    let body = postcard::to_allocvec(value).ok()?;
    (HEADER + body.len() <= MAX_MESSAGE).then_some(body)
}

/// The value that is all of `body`.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(body).ok()?;
    rest.is_empty().then_some(value)
}

/// The body of a reply.
pub fn encode_reply(result: Result<impl Serialize, DeviceError>) -> Vec<u8> {
    let result = result.map_err(|error| match error {
        DeviceError::Removed => Refusal::Removed,
        DeviceError::ClassTaken(class) => Refusal::ClassTaken(class.0),
        DeviceError::Unusable(cause) => Refusal::Unusable(cause),
        other => Refusal::Other(other.to_string()),
    });
    encode(&result).unwrap_or_else(|| {
        let cause =
            format!("the simulator's reply is longer than the limit of {MAX_MESSAGE} bytes");
        encode(&Err::<(), _>(Refusal::Other(cause))).expect("a short text fits a message")
    })
}

/// The value or the error in the body of a reply.
pub fn decode_reply<T: DeserializeOwned>(body: &[u8]) -> Result<T, DeviceError> {
    let result: Result<T, Refusal> = decode(body).ok_or_else(malformed)?;
    result.map_err(|refusal| match refusal {
        Refusal::Removed => DeviceError::Removed,
        Refusal::ClassTaken(class) => DeviceError::ClassTaken(Class(class)),
        Refusal::Unusable(cause) => DeviceError::Unusable(shown(cause)),
        Refusal::Other(cause) => DeviceError::Protocol(shown(cause)),
    })
}

pub fn malformed() -> DeviceError {
    DeviceError::Protocol("the simulator's reply is malformed".into())
}

/// Text from the other end, with its control characters escaped.
pub fn shown(text: impl AsRef<[u8]>) -> String {
    printable(text.as_ref()).into_owned()
}
