//! The simplest way to serve a class: answer each request in place.

use madrigal_wire::Mad;

/// What an [`Agent`] did with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The MAD is now the response: send it back the way the request came.
    Reply,
    /// The request was this agent's, and gets no answer.
    Ignore,
    /// The request is not this agent's, and is unchanged: offer it to the next.
    Pass,
}

/// Serves single-packet requests, on a local port or on a simulated node. A closure is an agent.
///
/// ```
/// # use madrigal_gsi::{Gsi, Verdict};
/// # use madrigal_wire::{Class, Mad, Status};
/// # fn example(gsi: &Gsi) -> Result<(), Box<dyn std::error::Error>> {
/// let echo = gsi.serve(Class(0x0a), |mad: &mut Mad| {
///     mad.make_response(Status::OK);
///     Verdict::Reply
/// })?;
/// # Ok(()) }
/// ```
pub trait Agent: Send {
    /// Turns `mad` from a request into its response, usually by [`Mad::make_response`].
    fn answer(&mut self, mad: &mut Mad) -> Verdict;
}

impl<F: FnMut(&mut Mad) -> Verdict + Send> Agent for F {
    fn answer(&mut self, mad: &mut Mad) -> Verdict {
        self(mad)
    }
}
