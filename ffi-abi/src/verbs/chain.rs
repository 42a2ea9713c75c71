//! Chains of work requests, built in place on the stack.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use madrigal_device::verbs::raw::{PostError, PostResult};

use super::Fault;

/// How many requests share a doorbell, and how many completions are taken at once.
pub(super) const BATCH: usize = 32;

/// How many requests were posted, and why no more.
pub type Posted<E> = (usize, Result<(), E>);

/// Posts in order, a batch at a time, up to the first request that is refused. `describe` fills in
/// a `blank` for each.
#[inline(always)]
pub(super) fn post_all<R, W: Copy, E: From<Fault>>(
    mut requests: impl Iterator<Item = R>,
    blank: impl Fn() -> W,
    mut describe: impl FnMut(R, &mut W) -> Result<(), E>,
    mut post: impl FnMut(&mut [W]) -> PostResult,
) -> Posted<E> {
    let (mut posted, mut chain) = (0, [MaybeUninit::<W>::uninit(); BATCH]);
    loop {
        let (mut count, mut flaw) = (0, None);
        while count < BATCH
            && let Some(request) = requests.next()
        {
            if let Err(error) = describe(request, chain[count].write(blank())) {
                flaw = Some(error);
                break;
            }
            count += 1;
        }
        // SAFETY: the loop has just written these.
        let described = unsafe { chain[..count].assume_init_mut() };
        if count != 0
            && let Err(refused) = post(described)
        {
            return after_refusal(posted, refused);
        }
        posted += count;
        if count < BATCH || requests.size_hint().1 == Some(0) {
            return (posted, flaw.map_or(Ok(()), Err));
        }
    }
}

#[cold]
fn after_refusal<E: From<Fault>>(earlier: usize, refused: PostError) -> Posted<E> {
    let fault = Fault::from(refused.error);
    (earlier + refused.posted, Err(fault.into()))
}
