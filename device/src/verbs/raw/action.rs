//! What a send request does, checked against its queue pair. A driver reads a request's target
//! by the transport and the opcode, and trusts what it finds.

use super::{AtomicTarget, DatagramTarget, SendWork, Token, flag, opcode};
use crate::verbs::states::check_width;
use crate::verbs::{Capacity, Operation, RemoteMemory, Transport, VerbsError};

/// What a request for a send queue does. `H` names an address handle.
#[derive(Clone, Copy, Debug)]
pub enum Action<H> {
    /// Sends to the connected peer.
    Send,
    /// Sends by this handle, to the queue pair of this number and key.
    Datagram(H, u32, u32),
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

impl<H> Action<H> {
    /// Sets the opcode, immediate data and target of `work`, which has its flags and moves `bytes`.
    ///
    /// # Errors
    /// If a queue pair of this transport and capacity cannot do it, or `token_of` fails.
    #[inline]
    pub fn describe<E: From<VerbsError>>(
        &self,
        work: &mut SendWork,
        extra: Extra,
        bytes: u64,
        (transport, capacity): (Transport, Capacity),
        token_of: impl FnOnce(&H) -> Result<Token, E>,
    ) -> Result<(), E> {
        use {Action::*, Extra::*, Transport as T};

        let refuse = |why: &str| Err(self.refusal(why).into());
        (work.opcode, work.immediate) = match (self, extra) {
            (Send | Datagram(..), Nothing) => (opcode::SEND, 0),
            (Send | Datagram(..), Immediate(value)) => (opcode::SEND_WITH_IMMEDIATE, value.to_be()),
            (Send, Revoke(key)) => (opcode::SEND_WITH_INVALIDATE, key),
            (Write(_), Nothing) => (opcode::WRITE, 0),
            (Write(_), Immediate(value)) => (opcode::WRITE_WITH_IMMEDIATE, value.to_be()),
            (Read(_), Nothing) => (opcode::READ, 0),
            (CompareSwap(..), Nothing) => (opcode::COMPARE_SWAP, 0),
            (FetchAdd(..), Nothing) => (opcode::FETCH_ADD, 0),
            (Invalidate(key), Nothing) => (opcode::INVALIDATE, *key),
            (_, Immediate(_)) => return refuse("carries no immediate data"),
            (_, Revoke(_)) => return refuse("cannot revoke the peer's key"),
        };
        match (self, transport) {
            (&Datagram(ref to, qp, qkey), T::Datagram) => {
                check_width("the queue pair's number", qp, 24)?;
                let handle = token_of(to)?;
                work.target.datagram = DatagramTarget { handle, qp, qkey };
            }
            (Datagram(..), _) => return refuse("to an address needs a datagram queue pair"),
            (_, T::Datagram) => return refuse("to the peer needs a connected queue pair"),
            (Send | Invalidate(_), _) => {}
            (&Write(at), _) | (&Read(at), T::ReliableConnected) => work.target.memory = at,
            (_, T::UnreliableConnected) => return refuse("needs a reliable queue pair"),
            (CompareSwap(at, ..) | FetchAdd(at, _), _) if bytes != 8 || at.address % 8 != 0 => {
                return refuse("needs a buffer of 8 bytes, and an address that 8 divides");
            }
            (&CompareSwap(at, current, new), _) => work.target.atomic = atomic(at, current, new),
            (&FetchAdd(at, amount), _) => work.target.atomic = atomic(at, amount, 0),
        }
        let most = capacity.inline_bytes;
        match self {
            _ if work.flags & flag::INLINE == 0 => Ok(()),
            Send | Datagram(..) | Write(_) if bytes <= most.into() => Ok(()),
            Send | Datagram(..) | Write(_) => refuse(&format!(
                "of {bytes} bytes cannot be inline on a queue pair whose inline_bytes is {most}"
            )),
            _ => refuse("cannot be inline"),
        }
    }

    #[cold]
    fn refusal(&self, why: &str) -> VerbsError {
        VerbsError::Invalid(format!("a {:?} request {why}", self.operation()))
    }

    #[inline]
    pub(in crate::verbs) fn operation(&self) -> Operation {
        match self {
            Action::Send | Action::Datagram(..) => Operation::Send,
            Action::Write(_) => Operation::Write,
            Action::Read(_) => Operation::Read,
            Action::CompareSwap(..) => Operation::CompareSwap,
            Action::FetchAdd(..) => Operation::FetchAdd,
            Action::Invalidate(_) => Operation::Invalidate,
        }
    }
}

fn atomic(at: RemoteMemory, compare_or_add: u64, swap: u64) -> AtomicTarget {
    AtomicTarget {
        address: at.address,
        compare_or_add,
        swap,
        key: at.key,
    }
}
