//! Plain values that several objects share.

#![forbid(unsafe_code)]

use madrigal_wire::Lid;

use crate::{Address, Grh};

/// A received datagram starts this far into its buffer, after the room for a GRH.
pub const GRH_BYTES: usize = 40;

/// What the adapter may do with memory, or a peer through a queue pair. Join them with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::BitOr)]
#[repr(transparent)]
pub struct Access(u32);

impl Access {
    /// Nothing but local reads.
    pub const NONE: Access = Access(0);
    /// Receives, reads and atomics may store their results there.
    pub const LOCAL_WRITE: Access = Access(1);
    /// A peer may write.
    pub const REMOTE_WRITE: Access = Access(2);
    /// A peer may read.
    pub const REMOTE_READ: Access = Access(4);
    /// A peer may use atomics.
    pub const REMOTE_ATOMIC: Access = Access(8);
    /// Memory windows may be bound to it.
    pub const BIND_WINDOW: Access = Access(16);

    /// Whether it allows all that `other` does.
    pub const fn contains(self, other: Access) -> bool {
        self.0 & other.0 == other.0
    }

    /// As `ibv_access_flags`.
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// From `ibv_access_flags`, less the bits that have no name here.
    pub const fn from_bits(bits: u32) -> Access {
        Access(bits & 31)
    }
}

/// The way from a local port to a remote one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct AddressVector {
    /// The local port's number.
    pub port: u8,
    /// The remote port. RoCE ignores it.
    pub lid: Lid,
    /// The service level.
    pub sl: u8,
    /// The low bits of the local LID, when the port has an LMC.
    pub path_bits: u8,
    /// The highest rate, coded as in a PathRecord, or 0 for the port's own.
    pub static_rate: u8,
    /// The global route, which RoCE always needs.
    pub grh: Option<Grh>,
}

impl AddressVector {
    /// From local port `port` to the port of `address`.
    pub fn new(port: u8, address: &Address) -> AddressVector {
        AddressVector {
            port,
            lid: address.lid,
            sl: address.sl,
            path_bits: address.path_bits,
            static_rate: 0,
            grh: address.grh,
        }
    }
}

/// The service that a queue pair gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// RC: sends, writes, reads and atomics, to one peer.
    ReliableConnected,
    /// UC: sends and writes, to one peer.
    UnreliableConnected,
    /// UD: sends of up to one MTU, to anyone.
    Datagram,
}

/// The size of a queue pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capacity {
    /// How many requests the send queue holds.
    pub sends: u32,
    /// How many requests the receive queue holds.
    pub receives: u32,
    /// The longest message that can be sent inline, in bytes.
    pub inline_bytes: u32,
    /// The most segments in one raw send. A [`SendRequest`](super::SendRequest) has one.
    pub send_segments: u32,
    /// The most segments in one raw receive.
    pub receive_segments: u32,
}

impl Capacity {
    /// Room for this many requests, none of them inline.
    pub fn new(sends: u32, receives: u32) -> Capacity {
        Capacity {
            sends,
            receives,
            inline_bytes: 0,
            send_segments: 1,
            receive_segments: 1,
        }
    }
}

/// The size of a shared receive queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SharedCapacity {
    /// How many requests it holds.
    pub receives: u32,
    /// The level below which it raises an event, or 0.
    pub limit: u32,
    /// The most segments in one raw receive.
    pub segments: u32,
}

impl SharedCapacity {
    /// Room for this many requests, and no limit.
    pub fn new(receives: u32) -> SharedCapacity {
        SharedCapacity {
            receives,
            limit: 0,
            segments: 1,
        }
    }
}

/// Which completion a notification is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notify {
    /// The next one.
    Next,
    /// The next that failed, or whose sender marked it solicited.
    Solicited,
}

/// How a memory window is tied and revoked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WindowKind {
    /// Open to every queue pair of its domain, until it is bound again.
    Type1,
    /// Open only to the queue pair that bound it, until its key is invalidated.
    Type2,
}

/// With what a device's atomics are atomic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Atomicity {
    /// It has none.
    #[default]
    None,
    /// With each other.
    Device,
    /// With the processors and other devices too.
    Global,
}

/// What a device can do. A count of 0 means that it lacks the feature.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceLimits {
    /// The bits of `ibv_device_cap_flags`.
    pub capability_flags: u32,
    /// With what its atomics are atomic.
    pub atomicity: Atomicity,
    /// Bit n says that it can map pages of 2^n bytes.
    pub page_sizes: u64,
    /// The bytes of one memory region.
    pub max_region_bytes: u64,
    /// Memory regions.
    pub max_regions: u32,
    /// Memory windows.
    pub max_windows: u32,
    /// Protection domains.
    pub max_domains: u32,
    /// Address handles.
    pub max_address_handles: u32,
    /// Queue pairs.
    pub max_queue_pairs: u32,
    /// The requests of one send or receive queue.
    pub max_requests: u32,
    /// The segments of one request.
    pub max_segments: u32,
    /// Completion queues.
    pub max_completion_queues: u32,
    /// The entries of one completion queue.
    pub max_completions: u32,
    /// Shared receive queues.
    pub max_shared_queues: u32,
    /// The requests of one shared receive queue.
    pub max_shared_requests: u32,
    /// The segments of one of those.
    pub max_shared_segments: u32,
    /// The reads and atomics that one queue pair serves at once.
    pub max_responder_resources: u32,
    /// The same, for the whole device.
    pub max_total_responder_resources: u32,
    /// The reads and atomics that one queue pair has outstanding.
    pub max_initiator_depth: u32,
    /// Multicast groups.
    pub max_multicast_groups: u32,
    /// The queue pairs of one multicast group.
    pub max_group_members: u32,
    /// The members of all multicast groups.
    pub max_total_group_members: u32,
    /// The entries of a P_Key table.
    pub max_pkeys: u16,
    /// It acknowledges within 4.096 µs × 2^this.
    pub ack_delay: u8,
}

/// What verbs tell of a port beyond [`Port::query`](crate::Port::query), at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortLimits {
    /// The largest MTU that it supports, in bytes.
    pub max_mtu: u32,
    /// The MTU in use, in bytes.
    pub active_mtu: u32,
    /// The longest message, in bytes.
    pub max_message_bytes: u32,
    /// The entries of its GID table.
    pub gid_table_length: u32,
    /// The entries of its P_Key table.
    pub pkey_table_length: u16,
    /// How many packets came with a wrong P_Key.
    pub pkey_violations: u32,
    /// How many came with a wrong Q_Key.
    pub qkey_violations: u32,
    /// PortInfo's VLCap.
    pub vl_capability: u8,
    /// PortInfo's SubnetTimeOut.
    pub subnet_timeout: u8,
    /// PortInfo's InitTypeReply.
    pub init_type_reply: u8,
}
