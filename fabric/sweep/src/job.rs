//! The loop that keeps a batch full until a job is done.

use madrigal_gsi::{Batch, Client, ErrorKind, RequestError};
use madrigal_probes::Answer;

/// A sweep as a source of requests and a sink for their results.
pub(crate) trait Job {
    type Tag;

    /// Pushes the next request or few. False if there is none until more results come.
    fn ask(&mut self, batch: &mut Batch<Self::Tag>) -> bool;

    fn absorb(&mut self, tag: Self::Tag, answer: Answer);

    /// Whether to end now, cancelling what is still in flight.
    fn is_over(&self) -> bool;
}

/// Runs `job` to its end. Fails only if the local port does, since then no target is to blame.
pub(crate) fn run<J: Job>(client: &Client, job: &mut J) -> Result<(), RequestError> {
    let mut batch = client.batch();
    loop {
        while !job.is_over() && batch.has_room() && job.ask(&mut batch) {}
        if job.is_over() {
            return Ok(());
        }
        match batch.next_result() {
            None => return Ok(()),
            Some((_, Err(error))) if is_local(&error) => return Err(error),
            Some((tag, answer)) => job.absorb(tag, answer),
        }
    }
}

pub(crate) fn is_local(error: &RequestError) -> bool {
    matches!(error.kind(), ErrorKind::Port(_))
}
