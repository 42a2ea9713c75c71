//! Work requests, checked; and completions.

#![forbid(unsafe_code)]

use madrigal::verbs::VerbsError;
use madrigal_device::verbs::raw::{
    Action, Extra, Kind, RawCompletionQueue, RawQueuePair, ReceiveWork, SendWork, Token,
    WorkCompletion, flag,
};

use super::chain::BATCH;
use super::{Fault, Segments};

const MAX_MESSAGE: u64 = 1 << 31;

/// A request for a send queue.
pub struct Send<'a> {
    pub id: u64,
    pub segments: Segments<'a>,
    /// Of [`flag`].
    pub flags: u32,
    pub immediate: Option<u32>,
    /// A datagram's address handle is one of [`ROUTES`](super::ROUTES).
    pub action: Action,
}

pub struct Receive<'a> {
    pub id: u64,
    pub segments: Segments<'a>,
}

impl Send<'_> {
    /// Fills in `work`, which is blank.
    #[inline(always)]
    pub(super) fn describe(
        &self,
        work: &mut SendWork,
        pair: &RawQueuePair,
        token_of: impl FnOnce(usize) -> Result<Token, Fault>,
    ) -> Result<(), Fault> {
        let list = self.segments.list();
        (work.id, work.flags) = (self.id, self.flags);
        (work.segments, work.segment_count) = (list.as_ptr(), list.len() as u32);
        let kind = match self.action {
            Action::Datagram(route, qp, qkey) => {
                Action::Datagram(token_of(route)?, qp, qkey).encode(work)
            }
            action => action.encode(work),
        };
        let extra = self.immediate.map_or(Extra::Nothing, Extra::Immediate);
        match list {
            [only]
                if pair
                    .limits()
                    .is_plain(kind, self.flags, &extra, only.length) =>
            {
                Ok(())
            }
            _ => complete(work, pair, self.segments, kind, extra),
        }
    }
}

#[inline(never)]
fn complete(
    work: &mut SendWork,
    pair: &RawQueuePair,
    segments: Segments,
    kind: Kind,
    extra: Extra,
) -> Result<(), Fault> {
    let (list, bytes) = (
        segments.list(),
        length(segments, pair.capacity().send_segments)?,
    );
    if matches!(kind, Kind::CompareSwap | Kind::FetchAdd) && list.len() != 1 {
        return Err(Fault::invalid("an atomic takes one segment of 8 bytes"));
    }
    // No key guards inline data.
    if work.flags & flag::INLINE != 0 && list.iter().any(|segment| segment.address == 0) {
        return Err(Fault::invalid("an inline segment is null"));
    }
    list.iter()
        .try_for_each(|it| pair.limits().check_segment(it.length))?;
    Ok(pair.limits().complete(work, kind, extra, bytes)?)
}

impl Receive<'_> {
    #[inline(always)]
    pub(super) fn describe(&self, work: &mut ReceiveWork, most_segments: u32) -> Result<(), Fault> {
        if !matches!(self.segments.list(), [only] if u64::from(only.length) < MAX_MESSAGE) {
            length(self.segments, most_segments)?;
        }
        *work = ReceiveWork::new(self.id, self.segments.list());
        Ok(())
    }
}

/// Looks at no segment unless their count is possible.
#[inline(never)]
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
