//! Queue pairs: their making and their states.

use std::sync::Arc;

use madrigal::verbs::{Capacity, QueuePairAttributes, Transport};
use madrigal::{Gid, Lid};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::completions::mdg_cq;
use super::memory::{access, mdg_pd};
use super::route::mdg_route;
use super::shared::mdg_srq;
use crate::boundary::{In, Out};
use crate::native::device::mdg_gid;
use crate::native::{
    Failure, Handle, Lookup, call, check_known, create, growable, handle, invalid, mdg_result,
    query, size,
};
use crate::verbs::{Pair, STATES, state_number};

/// A queue pair: a send queue and a receive queue.
pub struct mdg_qp;
handle!(queue mdg_qp => Arc<Pair>);

/// Reliable and connected: sends, writes, reads and atomics, to one peer.
pub const MDG_QP_RC: u32 = 0;
/// Unreliable and connected: sends and writes.
pub const MDG_QP_UC: u32 = 1;
/// Datagrams of up to one MTU, to anyone.
pub const MDG_QP_UD: u32 = 2;

/// How to make a queue pair.
#[derive(Clone, Copy, FromZeros)]
#[repr(C)]
pub struct mdg_qp_options {
    pub size: u32,
    /// MDG_QP_RC, MDG_QP_UC or MDG_QP_UD.
    pub transport: u32,
    pub send_cq: *mut mdg_cq,
    /// It may be the same.
    pub receive_cq: *mut mdg_cq,
    /// Where its receives come from, or NULL for a queue of its own.
    pub srq: *mut mdg_srq,
    /// How many requests each queue holds.
    pub sends: u32,
    pub receives: u32,
    /// The most in one request; 0 is 1.
    pub send_segments: u32,
    pub receive_segments: u32,
    /// The longest message for MDG_SEND_INLINE.
    pub inline_bytes: u32,
    pub reserved: [u8; 4],
}
growable!(mdg_qp_options: transport send_cq receive_cq srq sends receives send_segments receive_segments inline_bytes reserved);

/// The states of a queue pair. It starts in the first, and goes through the next three in turn.
#[repr(u32)]
#[expect(dead_code, reason = "C names them")]
pub enum mdg_qp_state {
    MDG_QP_RESET = 0,
    /// Receives may be posted.
    MDG_QP_INIT = 1,
    MDG_QP_READY_TO_RECEIVE = 2,
    MDG_QP_READY_TO_SEND = 3,
    MDG_QP_SEND_DRAINED = 4,
    MDG_QP_SEND_ERROR = 5,
    /// All its requests are flushed.
    MDG_QP_ERROR = 6,
}

/// The fields of an mdg_qp_attributes, for its `given`.
#[repr(u32)]
pub enum mdg_qp_field {
    MDG_GIVEN_STATE = 0x0001,
    MDG_GIVEN_PORT = 0x0002,
    MDG_GIVEN_PKEY_INDEX = 0x0004,
    MDG_GIVEN_QKEY = 0x0008,
    MDG_GIVEN_ACCESS = 0x0010,
    MDG_GIVEN_PATH = 0x0020,
    MDG_GIVEN_PATH_MTU = 0x0040,
    MDG_GIVEN_REMOTE_QP = 0x0080,
    MDG_GIVEN_RECEIVE_PSN = 0x0100,
    MDG_GIVEN_SEND_PSN = 0x0200,
    MDG_GIVEN_RESPONDER_RESOURCES = 0x0400,
    MDG_GIVEN_INITIATOR_DEPTH = 0x0800,
    MDG_GIVEN_MIN_RNR_TIMER = 0x1000,
    MDG_GIVEN_ACK_TIMEOUT = 0x2000,
    MDG_GIVEN_RETRIES = 0x4000,
    MDG_GIVEN_RNR_RETRIES = 0x8000,
}

/// A queue pair's attributes, or those that are to change.
#[derive(Clone, Copy, FromZeros, IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_qp_attributes {
    pub size: u32,
    /// MDG_GIVEN_ flags: which of the fields up to rnr_retries count.
    pub given: u32,
    /// An mdg_qp_state.
    pub state: u32,
    /// What datagrams must bring. One with its top bit set needs CAP_NET_RAW.
    pub qkey: u32,
    /// MDG_ACCESS_REMOTE_ flags: what the peer may do.
    pub access: u32,
    pub path: mdg_route,
    /// In bytes.
    pub path_mtu: u32,
    pub remote_qp: u32,
    pub receive_psn: u32,
    pub send_psn: u32,
    pub pkey_index: u16,
    pub port: u8,
    /// How many of the peer's reads and atomics it serves at once.
    pub responder_resources: u8,
    /// How many of its own it has outstanding.
    pub initiator_depth: u8,
    /// How long the peer waits when no receive is posted: a code up to 31, where 12 is 0.64 ms.
    pub min_rnr_timer: u8,
    /// It waits 4.096 microseconds times 2 to this power for an acknowledgement.
    pub ack_timeout: u8,
    /// Each up to 7, which for the second is for ever.
    pub retries: u8,
    pub rnr_retries: u8,
    pub reserved: [u8; 3],
    /// From here on only mdg_qp_query counts: its number, and its true sizes.
    pub number: u32,
    pub sends: u32,
    pub receives: u32,
    pub send_segments: u32,
    pub receive_segments: u32,
    pub inline_bytes: u32,
}
growable!(mdg_qp_attributes: given state qkey access path path_mtu remote_qp receive_psn send_psn pkey_index port responder_resources initiator_depth min_rnr_timer ack_timeout retries rnr_retries reserved number sends receives send_segments receive_segments inline_bytes);

/// Applies `each` to the fields that have the same name and type in [`QueuePairAttributes`].
macro_rules! plain_fields {
    ($each:ident) => {
        $each!(port, MDG_GIVEN_PORT);
        $each!(pkey_index, MDG_GIVEN_PKEY_INDEX);
        $each!(qkey, MDG_GIVEN_QKEY);
        $each!(path_mtu, MDG_GIVEN_PATH_MTU);
        $each!(remote_qp, MDG_GIVEN_REMOTE_QP);
        $each!(receive_psn, MDG_GIVEN_RECEIVE_PSN);
        $each!(send_psn, MDG_GIVEN_SEND_PSN);
        $each!(responder_resources, MDG_GIVEN_RESPONDER_RESOURCES);
        $each!(initiator_depth, MDG_GIVEN_INITIATOR_DEPTH);
        $each!(min_rnr_timer, MDG_GIVEN_MIN_RNR_TIMER);
        $each!(ack_timeout, MDG_GIVEN_ACK_TIMEOUT);
        $each!(retries, MDG_GIVEN_RETRIES);
        $each!(rnr_retries, MDG_GIVEN_RNR_RETRIES);
    };
}

impl mdg_qp_attributes {
    fn of(pair: &Pair) -> Result<mdg_qp_attributes, Failure> {
        use mdg_qp_field::*;
        let (now, capacity) = (pair.verbs.query()?, pair.verbs.capacity());
        let mut ours = mdg_qp_attributes::new_zeroed();
        macro_rules! take {
            ($field:ident, $flag:ident $(, $convert:expr)?) => {
                if let Some(value) = now.$field$(.map($convert))? {
                    ours.$field = value;
                    ours.given |= $flag as u32;
                }
            };
        }
        plain_fields!(take);
        take!(state, MDG_GIVEN_STATE, |state| state_number(Some(state)));
        take!(access, MDG_GIVEN_ACCESS, |access| access.bits());
        take!(path, MDG_GIVEN_PATH, |path| mdg_route::of(&path));
        Ok(mdg_qp_attributes {
            size: size::<Self>(),
            number: pair.verbs.number(),
            sends: capacity.sends,
            receives: capacity.receives,
            send_segments: capacity.send_segments,
            receive_segments: capacity.receive_segments,
            inline_bytes: capacity.inline_bytes,
            ..ours
        })
    }

    fn change(&self) -> Result<QueuePairAttributes, Failure> {
        use mdg_qp_field::*;
        check_known("change", self.given, 0xffff, &self.reserved)?;
        let mut change = QueuePairAttributes::default();
        let has = |field| self.given & field as u32 != 0;
        macro_rules! give {
            ($field:ident, $flag:ident) => {
                change.$field = has($flag).then_some(self.$field);
            };
        }
        plain_fields!(give);
        if has(MDG_GIVEN_STATE) {
            let state = STATES.get(self.state as usize);
            change.state = Some(*state.ok_or_else(|| invalid("there is no such state"))?);
        }
        if has(MDG_GIVEN_ACCESS) {
            change.access = Some(access(self.access)?);
        }
        if has(MDG_GIVEN_PATH) {
            change.path = Some(self.path.vector()?);
        }
        Ok(change)
    }
}

/// Makes a queue pair. Its queues come from the same device handle as `pd`.
///
/// Ownership: free `*qp`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_qp_new(
    pd: *mut mdg_pd,
    options: In<mdg_qp_options>,
    qp: Out<*mut mdg_qp>,
) -> mdg_result {
    create(qp, "qp", || {
        let given = options.read("options")?;
        check_known("options", 0, 0, &given.reserved)?;
        let transport = match given.transport {
            MDG_QP_RC => Transport::ReliableConnected,
            MDG_QP_UC => Transport::UnreliableConnected,
            MDG_QP_UD => Transport::Datagram,
            other => return Err(invalid(format!("there is no transport {other}"))),
        };
        let mut capacity = Capacity::new(given.sends, given.receives);
        capacity.send_segments = given.send_segments;
        capacity.receive_segments = given.receive_segments;
        capacity.inline_bytes = given.inline_bytes;
        let (send, receive) = (given.send_cq.get()?, given.receive_cq.get()?);
        let (shared, domain) = (given.srq.optional()?, pd.get()?);
        let queues = [&**send, &**receive];
        let pair = Pair::new(&domain, transport, capacity, queues, shared.as_deref())?;
        Ok(Arc::new(pair))
    })
}

/// Its requests end without completions. An endpoint keeps it while it is connected.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_qp_free(qp: *mut mdg_qp) -> mdg_result {
    Handle::release(qp)
}

/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_qp_query(qp: *mut mdg_qp, attributes: Out<mdg_qp_attributes>) -> mdg_result {
    query(attributes, "attributes", || {
        mdg_qp_attributes::of(&*qp.get()?)
    })
}

/// Changes its state or its attributes. The message of a refusal names the fields that are
/// missing, or too many.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_qp_modify(qp: *mut mdg_qp, change: In<mdg_qp_attributes>) -> mdg_result {
    call(|| Ok(qp.get()?.modify(change.read("change")?.change()?)?))
}

/// Takes a datagram queue pair from MDG_QP_RESET to MDG_QP_READY_TO_SEND.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_qp_activate(
    qp: *mut mdg_qp,
    port: u8,
    pkey_index: u16,
    qkey: u32,
) -> mdg_result {
    call(|| Ok(qp.get()?.verbs.activate_datagram(port, pkey_index, qkey)?))
}

/// Has a datagram queue pair receive what is sent to a multicast group, or with `attached` 0 no
/// longer. This does not join the group at the subnet administrator.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_qp_set_multicast(
    qp: *mut mdg_qp,
    group: In<mdg_gid>,
    lid: u16,
    attached: i32,
) -> mdg_result {
    call(|| {
        let (group, pair) = (Gid(group.get("group")?.bytes), qp.get()?);
        Ok(pair.verbs.set_multicast(group, Lid(lid), attached != 0)?)
    })
}
