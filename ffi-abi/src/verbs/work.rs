//! Work requests, checked and chained; and completions.

#![forbid(unsafe_code)]

use madrigal::verbs::VerbsError;
use madrigal_device::verbs::raw::{
    self, Extra, PostResult, RawCompletionQueue, RawQueuePair, ReceiveWork, SendWork, Token,
    WorkCompletion, flag,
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

/// A datagram's address handle is one of [`ROUTES`](super::ROUTES).
pub type Action = raw::Action<usize>;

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
        token_of: impl FnOnce(&usize) -> Result<Token, Fault>,
    ) -> Result<SendWork, Fault> {
        let (list, capacity) = (self.segments.list(), pair.capacity());
        let bytes = length(self.segments, capacity.send_segments)?;
        if matches!(self.action, Action::CompareSwap(..) | Action::FetchAdd(..)) && list.len() != 1
        {
            return Err(Fault::invalid("an atomic takes one segment of 8 bytes"));
        }
        // No key guards inline data.
        if self.flags & flag::INLINE != 0 && list.iter().any(|segment| segment.address == 0) {
            return Err(Fault::invalid("an inline segment is null"));
        }
        let mut work = SendWork::new(self.id, 0, list);
        work.flags = self.flags;
        let extra = self.immediate.map_or(Extra::Nothing, Extra::Immediate);
        let pair = (pair.transport(), capacity);
        self.action
            .describe(&mut work, extra, bytes, pair, token_of)?;
        Ok(work)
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
        let why = format!("the request has {count} segments, and the queue takes {most}");
        return Err(Fault::invalid(why));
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
        let mut batch = requests.by_ref().take(BATCH);
        let read = batch.try_for_each(|work| work.map(|work| chain.push(work)));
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
