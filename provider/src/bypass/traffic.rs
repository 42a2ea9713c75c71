//! Which MADs may travel by a queue pair other than 1.

#![forbid(unsafe_code)]

use madrigal_device::Address;
use madrigal_wire::{AttributeId, Class, Gid, Kind, Lid, Mad, Method};

/// A remote port. Behind a router, and on RoCE, the LID does not name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
pub enum Peer {
    #[display("LID {_0}")]
    Local(Lid),
    #[display("GID {_0}")]
    Global(Gid),
}

impl Peer {
    #[inline]
    pub fn of(address: &Address) -> Peer {
        match address.grh {
            Some(grh) => Peer::Global(grh.gid),
            None => Peer::Local(address.lid),
        }
    }
}

/// Whether every exchange of a class is one packet each way, to whichever queue pair asked.
///
/// SMPs have QP 0. Connection management continues on QP 1. A transfer by RMPP must stay on
/// one queue pair, and the subnet administrator also remembers the one that subscribed.
#[inline]
pub fn is_plain_class(class: Class) -> bool {
    !class.is_subnet_management() && class != Class::COMMUNICATION && !class.has_rmpp()
}

/// Whether a MAD is a request whose only consequence for its sender is one response.
#[inline]
pub fn is_plain_request(mad: &Mad) -> bool {
    let is_plain = match mad.method() {
        Method::GET => true,
        // These two say where traps and reports are to go.
        Method::SET => !matches!(
            mad.attribute_id(),
            AttributeId::CLASS_PORT_INFO | AttributeId::INFORM_INFO
        ),
        Method::SEND => mad.kind() == Kind::Request,
        _ => false,
    };
    is_plain && mad.base_version() == Mad::BASE_VERSION && is_plain_class(mad.class())
}

/// Whether a queue pair in the partition at `pkey_index` can exchange datagrams with `address`.
#[inline]
pub fn is_within_reach(address: &Address, pkey_index: u16) -> bool {
    let is_one_port = match Peer::of(address) {
        Peer::Local(lid) => lid.is_unicast(),
        Peer::Global(gid) => gid.0[0] != 0xff,
    };
    is_one_port
        && address.qp != 0
        && address.qkey == Address::GSI_QKEY
        && address.pkey_index == pkey_index
}

/// Turns a request into a Get of its class's ClassPortInfo, which changes nothing anywhere.
/// It keeps the key, lest it count as a violation.
pub fn make_probe(mad: &mut Mad) {
    let (class, version, key) = (mad.class(), mad.class_version(), mad.key());
    mad.bytes_mut()[1..].fill(0);
    mad.set_class(class);
    mad.set_class_version(version);
    mad.set_method(Method::GET);
    mad.set_attribute_id(AttributeId::CLASS_PORT_INFO);
    mad.set_key(key);
}

/// The top 24 bits of the TIDs of a queue pair's requests.
///
/// No kernel stamps them here. Without a mark, two programs on a port would send the same TIDs,
/// and a responder's kernel would take their responses for duplicates. A new owner of a queue
/// pair's number could also take the last one's responses for its own.
#[derive(Clone, Copy)]
pub struct Mark(u64);

/// What the TID of a response says.
pub enum Marked {
    /// It answers the request that had this TID.
    Request(u64),
    /// It answers the probe with this number.
    Probe(u32),
    Foreign,
}

impl Mark {
    const CALLERS_BITS: u64 = (1 << 40) - 1;
    /// The kernel's agents never have it, so an answer that strays to QP 1 finds none of them.
    const OURS: u64 = 1 << 63;
    const PROBE: u64 = 1 << 62;

    pub fn new(seed: u64) -> Mark {
        Mark(seed << 40 & !Mark::PROBE | Mark::OURS)
    }

    /// The bits of a TID that a mark leaves as they are.
    #[inline]
    pub fn unmarked(tid: u64) -> u64 {
        tid & Mark::CALLERS_BITS
    }

    #[inline]
    pub fn request(self, tid: u64) -> u64 {
        self.0 | Mark::unmarked(tid)
    }

    pub fn probe(self, number: u32) -> u64 {
        self.0 | Mark::PROBE | u64::from(number)
    }

    #[inline]
    pub fn read(self, tid: u64) -> Marked {
        match tid & !Mark::CALLERS_BITS ^ self.0 {
            0 => Marked::Request(Mark::unmarked(tid)),
            Mark::PROBE => Marked::Probe(tid as u32),
            _ => Marked::Foreign,
        }
    }
}
