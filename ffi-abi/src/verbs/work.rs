//! Work requests, checked and chained; and completions.

#![forbid(unsafe_code)]

use madrigal::verbs::{Capacity, Transport, VerbsError};
use madrigal_device::verbs::raw::{
    AtomicTarget, DatagramTarget, MemoryTarget, PostResult, RawCompletionQueue, RawQueuePair,
    ReceiveWork, SendWork, Token, WorkCompletion, flag, opcode,
};
use smallvec::SmallVec;

use super::{Fault, Segments};

/// How many requests share a doorbell, and how many completions are taken at once.
pub(super) const BATCH: usize = 32;

const MAX_MESSAGE: u64 = 1 << 31;

/// A request for a send queue.
pub struct Send<'a> {
    pub id: u64,
    pub segments: Segments<'a>,
    /// Of [`flag`].
    pub flags: u32,
    pub immediate: Option<u32>,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Action {
    Send,
    /// `route` is a handle of [`ROUTES`](super::ROUTES).
    Datagram {
        route: usize,
        qp: u32,
        qkey: u32,
    },
    Write(MemoryTarget),
    Read(MemoryTarget),
    CompareSwap {
        word: MemoryTarget,
        compare: u64,
        swap: u64,
    },
    FetchAdd {
        word: MemoryTarget,
        add: u64,
    },
}

pub struct Receive<'a> {
    pub id: u64,
    pub segments: Segments<'a>,
}

/// How many requests were posted, and why no more.
pub type Posted<E> = (usize, Result<(), E>);

impl Send<'_> {
    #[inline]
    pub(super) fn work(
        &self,
        pair: &RawQueuePair,
        token_of: impl FnOnce(usize) -> Result<Token, Fault>,
    ) -> Result<SendWork, Fault> {
        self.check(pair.capacity())?;
        let mut work = SendWork::new(
            self.id,
            self.opcode(pair.transport())?,
            self.segments.list(),
        );
        work.flags = self.flags;
        work.immediate = self.immediate.unwrap_or(0).to_be();
        let atomic = |MemoryTarget { address, key }, compare_or_add, swap| AtomicTarget {
            address,
            compare_or_add,
            swap,
            key,
        };
        match self.action {
            Action::Send => {}
            Action::Datagram {
                qp: 0x100_0000.., ..
            } => return Err(Fault::invalid("a queue pair's number has 24 bits")),
            Action::Datagram { route, qp, qkey } => {
                let handle = token_of(route)?;
                work.target.datagram = DatagramTarget { handle, qp, qkey };
            }
            Action::Write(memory) | Action::Read(memory) => work.target.memory = memory,
            Action::CompareSwap {
                word,
                compare,
                swap,
            } => work.target.atomic = atomic(word, compare, swap),
            Action::FetchAdd { word, add } => work.target.atomic = atomic(word, add, 0),
        }
        Ok(work)
    }

    /// A driver takes the target for what the transport and the opcode say that it is.
    #[inline]
    fn opcode(&self, transport: Transport) -> Result<u32, Fault> {
        use Transport::{Datagram as Ud, ReliableConnected as Rc, UnreliableConnected as Uc};
        Ok(match (self.action, transport, self.immediate) {
            (Action::Send, Rc | Uc, None) | (Action::Datagram { .. }, Ud, None) => opcode::SEND,
            (Action::Send, Rc | Uc, _) | (Action::Datagram { .. }, Ud, _) => {
                opcode::SEND_WITH_IMMEDIATE
            }
            (Action::Write(_), Rc | Uc, None) => opcode::WRITE,
            (Action::Write(_), Rc | Uc, _) => opcode::WRITE_WITH_IMMEDIATE,
            (Action::Read(_), Rc, None) => opcode::READ,
            (Action::CompareSwap { .. }, Rc, None) => opcode::COMPARE_SWAP,
            (Action::FetchAdd { .. }, Rc, None) => opcode::FETCH_ADD,
            (_, Rc, Some(_)) => {
                return Err(Fault::invalid("only sends and writes carry immediate data"));
            }
            _ => {
                let message = format!("a {transport:?} queue pair has no such operation");
                return Err(Fault::invalid(message));
            }
        })
    }

    #[inline]
    fn check(&self, capacity: Capacity) -> Result<(), Fault> {
        let bytes = length(self.segments, capacity.send_segments)?;
        let (list, most) = (self.segments.list(), capacity.inline_bytes);
        let is_fetch = match self.action {
            Action::CompareSwap { word, .. } | Action::FetchAdd { word, .. } => {
                if bytes != 8 || list.len() != 1 || !word.address.is_multiple_of(8) {
                    return Err(Fault::invalid(
                        "an atomic takes one segment of 8 bytes, and an aligned remote word",
                    ));
                }
                true
            }
            action => matches!(action, Action::Read(_)),
        };
        match self.flags & flag::INLINE {
            0 => Ok(()),
            _ if is_fetch => Err(Fault::invalid("only sends and writes can be inline")),
            _ if bytes > most.into() => Err(Fault::invalid(format!(
                "{bytes} bytes are inline, and the queue pair takes {most}"
            ))),
            // No key guards inline data.
            _ if list.iter().any(|segment| segment.address == 0) => {
                Err(Fault::invalid("an inline segment is null"))
            }
            _ => Ok(()),
        }
    }
}

impl Receive<'_> {
    #[inline]
    pub(super) fn work(&self, most_segments: u32) -> Result<ReceiveWork, Fault> {
        length(self.segments, most_segments)?;
        Ok(ReceiveWork::new(self.id, self.segments.list()))
    }
}

/// Looks at no segment unless their count is possible.
#[inline]
fn length(segments: Segments, most: u32) -> Result<u64, Fault> {
    let (list, count) = (segments.list(), segments.list().len());
    if count > most as usize {
        return Err(Fault::invalid(format!(
            "the request has {count} segments, and the queue takes {most}"
        )));
    }
    match list.iter().map(|segment| u64::from(segment.length)).sum() {
        bytes @ ..=MAX_MESSAGE => Ok(bytes),
        bytes => Err(Fault::invalid(format!(
            "a message holds 2 GiB, not {bytes} bytes"
        ))),
    }
}

/// Posts in order, a batch at a time, up to the first request that is refused.
#[inline]
pub(super) fn post_all<W, E: From<Fault>>(
    mut requests: impl Iterator<Item = Result<W, E>>,
    mut post: impl FnMut(&mut [W]) -> PostResult,
) -> Posted<E> {
    let (mut posted, mut chain) = (0, SmallVec::<[W; BATCH]>::new());
    loop {
        chain.clear();
        let read = requests
            .by_ref()
            .take(BATCH)
            .try_for_each(|work| work.map(|work| chain.push(work)));
        if !chain.is_empty()
            && let Err(refused) = post(&mut chain)
        {
            let fault = Fault::from(refused.error);
            return (posted + refused.posted, Err(fault.into()));
        }
        posted += chain.len();
        if chain.len() < BATCH {
            return (posted, read);
        }
    }
}

/// Gives `each` up to `most` completions, and says how many. A failure waits for the next call
/// if completions came before it.
#[inline]
pub fn poll(
    queue: &RawCompletionQueue,
    most: usize,
    mut each: impl FnMut(usize, &WorkCompletion),
) -> Result<usize, VerbsError> {
    let (mut taken, mut entries) = (0, [WorkCompletion::default(); BATCH]);
    while taken < most {
        let asked = BATCH.min(most - taken);
        let count = match queue.poll(&mut entries[..asked]) {
            Err(_) if taken > 0 => break,
            polled => polled?,
        };
        (taken..)
            .zip(&entries[..count])
            .for_each(|(index, entry)| each(index, entry));
        taken += count;
        if count < asked {
            break;
        }
    }
    Ok(taken)
}
