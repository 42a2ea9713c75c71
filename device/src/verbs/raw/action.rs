//! What a send request does, checked against its queue pair. A driver reads a request's target
//! by the transport and the opcode, and trusts what it finds.

use super::{AtomicTarget, DatagramTarget, SendWork, Token, flag, opcode};
use crate::verbs::states::check_width;
use crate::verbs::{Operation, RemoteMemory, Transport, VerbsError};

/// What a request for a send queue does.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Sends to the connected peer.
    Send,
    /// Sends by this handle, to the queue pair of this number and key.
    Datagram(Token, u32, u32),
    /// Writes the peer's memory.
    Write(RemoteMemory),
    /// Reads it.
    Read(RemoteMemory),
    /// Replaces its word, if that is the first number, with the second.
    CompareSwap(RemoteMemory, u64, u64),
    /// Adds to its word.
    FetchAdd(RemoteMemory, u64),
    /// Revokes this key of a local window.
    Invalidate(u32),
}

/// What a send or a write carries beside its data.
#[derive(Clone, Copy, Debug)]
pub enum Extra {
    /// Nothing.
    Nothing,
    /// Immediate data.
    Immediate(u32),
    /// The key of a window that the peer is to revoke.
    Revoke(u32),
}

/// What a request of either queue does, without its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`Action` and `Operation` describe each")]
pub enum Kind {
    Send,
    Datagram,
    Write,
    Read,
    CompareSwap,
    FetchAdd,
    Invalidate,
    BindWindow,
    Receive,
    ReceiveWrite,
}

impl Kind {
    #[inline]
    pub(in crate::verbs) fn operation(self) -> Operation {
        match self {
            Kind::Send | Kind::Datagram => Operation::Send,
            Kind::Write => Operation::Write,
            Kind::Read => Operation::Read,
            Kind::CompareSwap => Operation::CompareSwap,
            Kind::FetchAdd => Operation::FetchAdd,
            Kind::Invalidate => Operation::Invalidate,
            Kind::BindWindow => Operation::BindWindow,
            Kind::Receive => Operation::Receive,
            Kind::ReceiveWrite => Operation::ReceiveWrite,
        }
    }
}

impl Action {
    /// Sets the opcode and the target of `work`, which then needs [`SendLimits::complete`].
    #[inline(always)]
    pub fn encode(self, work: &mut SendWork) -> Kind {
        let atomic = |at: RemoteMemory, compare_or_add, swap| AtomicTarget {
            address: at.address,
            compare_or_add,
            swap,
            key: at.key,
        };
        let kind;
        (kind, work.opcode) = match self {
            Action::Send => (Kind::Send, opcode::SEND),
            Action::Datagram(handle, qp, qkey) => {
                work.target.datagram = DatagramTarget { handle, qp, qkey };
                (Kind::Datagram, opcode::SEND)
            }
            Action::Write(at) => {
                work.target.memory = at;
                (Kind::Write, opcode::WRITE)
            }
            Action::Read(at) => {
                work.target.memory = at;
                (Kind::Read, opcode::READ)
            }
            Action::CompareSwap(at, current, new) => {
                work.target.atomic = atomic(at, current, new);
                (Kind::CompareSwap, opcode::COMPARE_SWAP)
            }
            Action::FetchAdd(at, amount) => {
                work.target.atomic = atomic(at, amount, 0);
                (Kind::FetchAdd, opcode::FETCH_ADD)
            }
            Action::Invalidate(key) => {
                work.immediate = key;
                (Kind::Invalidate, opcode::INVALIDATE)
            }
        };
        kind
    }
}

/// What the requests of one send queue must keep to.
#[derive(Clone, Copy, Debug)]
pub struct SendLimits {
    pub(in crate::verbs) transport: Transport,
    /// A bit for each [`Kind`] that needs no check unless it is inline or carries an [`Extra`].
    plain_kinds: u32,
    inline_bytes: u32,
    segment_bytes: u32,
}

impl SendLimits {
    pub(in crate::verbs) fn new(
        transport: Transport,
        inline_bytes: u32,
        segment_bytes: u32,
    ) -> Self {
        let plain: &[Kind] = match transport {
            Transport::ReliableConnected => &[Kind::Send, Kind::Write, Kind::Read],
            Transport::UnreliableConnected => &[Kind::Send, Kind::Write],
            Transport::Datagram => &[],
        };
        SendLimits {
            transport,
            plain_kinds: plain.iter().map(|&kind| 1 << kind as u32).sum(),
            inline_bytes,
            segment_bytes,
        }
    }

    /// Lets a segment of this length be posted.
    ///
    /// # Errors
    /// If the adapter would not move all of it.
    #[inline]
    pub fn check_segment(&self, length: u32) -> Result<(), VerbsError> {
        if length > self.segment_bytes {
            let why = "this adapter takes only segments of less than 2 GiB";
            return Err(VerbsError::invalid(why));
        }
        Ok(())
    }

    /// Whether a request of one segment is complete as it was [encoded](Action::encode), and valid.
    #[inline(always)]
    pub fn is_plain(&self, kind: Kind, flags: u32, extra: &Extra, length: u32) -> bool {
        self.plain_kinds >> kind as u32 & 1 != 0
            && flags & flag::INLINE == 0
            && matches!(extra, Extra::Nothing)
            && length < 1 << 31
    }

    /// Adds `extra` to a request that was [encoded](Action::encode) as `kind`, has its flags, and
    /// moves `bytes`.
    ///
    /// # Errors
    /// If the queue pair cannot do it.
    pub fn complete(
        &self,
        work: &mut SendWork,
        kind: Kind,
        extra: Extra,
        bytes: u64,
    ) -> Result<(), VerbsError> {
        use {Extra::*, Kind::*, Transport as T};

        let refuse = |why: &str| {
            Err(VerbsError::invalid(format!(
                "a {:?} request {why}",
                kind.operation()
            )))
        };
        (work.opcode, work.immediate) = match (kind, extra) {
            (_, Nothing) => (work.opcode, work.immediate),
            (Send | Datagram, Immediate(value)) => (opcode::SEND_WITH_IMMEDIATE, value.to_be()),
            (Write, Immediate(value)) => (opcode::WRITE_WITH_IMMEDIATE, value.to_be()),
            (_, Immediate(_)) => return refuse("carries no immediate data"),
            (Send, Revoke(key)) => (opcode::SEND_WITH_INVALIDATE, key),
            (_, Revoke(_)) => return refuse("cannot revoke the peer's key"),
        };
        match (kind, self.transport) {
            (Datagram, T::Datagram) => {
                check_width("the queue pair's number", work.remote_qp(), 24)?
            }
            (Datagram, _) => return refuse("to an address needs a datagram queue pair"),
            (_, T::Datagram) => return refuse("to the peer needs a connected queue pair"),
            (Read | CompareSwap | FetchAdd, T::UnreliableConnected) => {
                return refuse("needs a reliable queue pair");
            }
            (CompareSwap | FetchAdd, _)
                if bytes != 8 || !work.remote_address().is_multiple_of(8) =>
            {
                return refuse("needs a buffer of 8 bytes, and an address that 8 divides");
            }
            _ => {}
        }
        let most = self.inline_bytes;
        match kind {
            _ if work.flags & flag::INLINE == 0 => Ok(()),
            Send | Datagram | Write if bytes <= most.into() => Ok(()),
            Send | Datagram | Write => refuse(&format!(
                "of {bytes} bytes cannot be inline on a queue pair whose inline_bytes is {most}"
            )),
            _ => refuse("cannot be inline"),
        }
    }
}

#[test]
fn a_plain_request_is_one_that_the_full_check_accepts_unchanged() {
    use {Action::*, Transport as T};

    let at = RemoteMemory::new(4, 1);
    let actions = [
        Send,
        Datagram(1, 1 << 24, 0),
        Write(at),
        Read(at),
        FetchAdd(at, 1),
        Invalidate(1),
    ];
    let extras = [Extra::Nothing, Extra::Immediate(1), Extra::Revoke(1)];
    let mut plain = 0;
    for transport in [T::ReliableConnected, T::UnreliableConnected, T::Datagram] {
        let limits = SendLimits::new(transport, 4, (1 << 31) - 1);
        for (action, extra) in actions
            .iter()
            .flat_map(|&it| extras.map(|extra| (it, extra)))
        {
            for (flags, length) in [(0, 8), (flag::INLINE, 8), (0, 1 << 31)] {
                let mut work = SendWork {
                    flags,
                    ..SendWork::BLANK
                };
                let (kind, before) = (action.encode(&mut work), (work.opcode, work.immediate));
                if limits.is_plain(kind, flags, &extra, length) {
                    limits.check_segment(length).unwrap();
                    limits
                        .complete(&mut work, kind, extra, length.into())
                        .unwrap();
                    assert_eq!((work.opcode, work.immediate), before);
                    plain += 1;
                }
            }
        }
    }
    assert_eq!(plain, 5);
}

#[test]
fn a_segment_of_two_gibibytes_is_found() {
    let limits = SendLimits::new(Transport::ReliableConnected, 0, (1 << 31) - 1);
    let accepted = [(1 << 31) - 1, 1 << 31].map(|length| limits.check_segment(length).is_ok());
    assert_eq!(accepted, [true, false]);
}
