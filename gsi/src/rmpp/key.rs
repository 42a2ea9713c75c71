//! What tells one exchange from another.

use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_wire::{Class, Gid, Lid, RmppHeader};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Peer {
    Local(Lid),
    /// Behind a router, and on RoCE, the LID does not name the peer.
    Global(Gid),
}

/// One request and its response: at most one transfer in each direction.
///
/// Whatever its type, a packet has the response bit exactly when the responder sent it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    tid: u64,
    qp: u32,
    class: Class,
    /// Whether this end is the requester.
    pub started_here: bool,
    peer: Peer,
}

/// A packet that has just arrived, with its header and its exchange worked out.
pub(super) struct Packet<'a> {
    pub now: Duration,
    pub key: &'a Key,
    pub datagram: &'a Datagram,
    pub header: &'a RmppHeader,
}

impl Key {
    /// The exchange of a datagram that arrived.
    #[inline]
    pub fn of_received(datagram: &Datagram) -> Key {
        Key::new(datagram, datagram.mad.method().has_response_bit())
    }

    /// The exchange of a datagram that leaves.
    #[inline]
    pub fn of_sent(datagram: &Datagram) -> Key {
        Key::new(datagram, !datagram.mad.method().has_response_bit())
    }

    #[inline]
    fn new(Datagram { mad, address, .. }: &Datagram, started_here: bool) -> Key {
        // The kernel overwrites the upper half of our requests' ids.
        let tid_mask = if started_here {
            u32::MAX.into()
        } else {
            u64::MAX
        };
        Key {
            tid: mad.tid() & tid_mask,
            qp: address.qp,
            class: mad.class(),
            started_here,
            peer: match address.grh {
                Some(grh) => Peer::Global(grh.gid),
                None => Peer::Local(address.lid),
            },
        }
    }
}
