//! Many requests in flight from one thread.

use std::time::Duration;

use madrigal_wire::{Attribute, AttributeId, Class, Mad};
use slab::Slab;

use super::Client;
use crate::engine::{Engine, Mailbox, State};
use crate::transactions::{self, Staged};
use crate::{Destination, Request, RequestBuilder, RequestError, Response};

/// How many pushed requests are handed to the port at a time, at most.
const MAX_STAGED: usize = 32;

/// How many requests may wait for the port's window. One must, to keep the window's timer running.
/// The others are held back until there is room, so that they can take the fast path.
const LOOK_AHEAD: isize = 1;

/// This is high enough that requests to slow or dead destinations do not hold up the others.
const DEFAULT_LIMIT: usize = 16_384;

/// Requests in flight together, each with a tag that comes back with its result.
///
/// Results come in the order in which they end, and more requests can be pushed at any
/// time. Once warm, a batch allocates nothing. Dropping it cancels what is left.
///
/// ```
/// # use {madrigal_gsi::*, madrigal_wire::*};
/// # fn example(client: &Client) -> Result<(), RequestError> {
/// let mut batch = client.batch();
/// for lid in (1..=40).map(Lid) {
///     batch.push_get::<NodeDescription>(lid, lid);
/// }
/// while let Some((lid, result)) = batch.next_result() {
///     println!("{lid}: {}", result?.attribute::<NodeDescription>());
/// }
/// # Ok(()) }
/// ```
#[derive(derive_more::Debug)]
#[debug("Batch {{ len: {}, .. }}", self.len())]
pub struct Batch<T> {
    client: Client,
    staging: Staging,
    tags: Slab<T>,
    /// Results taken from the mailbox, of which the first `taken` were given out.
    results: Mailbox,
    taken: usize,
    limit: usize,
    /// How many more requests the port could use, as of the last turn.
    credit: isize,
}

/// Requests that the engine has not seen yet: handing them over together takes one lock.
struct Staging {
    client: u8,
    mailbox: u32,
    /// The first `length` are staged, and the rest are spare boxes.
    requests: Vec<Staged>,
    length: usize,
    /// The port and QP of the latest, whose window gives the credit.
    qp: (usize, usize),
}

impl Staging {
    #[inline(always)]
    fn add(&mut self, token: u32) -> &mut Request {
        if self.length == self.requests.len() {
            self.grow();
        }
        let place = &mut self.requests[self.length];
        place.0 = token;
        self.length += 1;
        &mut place.1
    }

    #[cold]
    fn grow(&mut self) {
        self.requests.push((0, Box::new(Request::blank())));
    }

    fn submit(&mut self, engine: &Engine, state: &mut State) {
        let staged = &mut self.requests[..std::mem::take(&mut self.length)];
        let Some((_, last)) = staged.last() else {
            return;
        };
        self.qp = (last.local_port.into(), transactions::qp(last));
        state.submit_all(engine.now(), self.client, self.mailbox, staged);
    }

    #[inline]
    fn credit(&self, state: &State) -> isize {
        let (port, qp) = self.qp;
        state.ports.get(port).map_or(0, |port| port.room(qp)) + LOOK_AHEAD
    }
}

impl<T> Batch<T> {
    pub(super) fn new(client: Client) -> Batch<T> {
        client.engine().refresh_access_if_due();
        let mailbox = client.engine().lock().mail.open_box();
        Batch {
            staging: Staging {
                client: client.id(),
                mailbox,
                requests: Vec::new(),
                length: 0,
                qp: (0, 0),
            },
            client,
            tags: Slab::new(),
            results: Mailbox::default(),
            taken: 0,
            limit: DEFAULT_LIMIT,
            credit: MAX_STAGED as isize,
        }
    }

    /// The number of unfinished requests at which [`Batch::has_room`] says no; at least 1.
    /// Default: 16,384. The port's windows apply besides.
    #[must_use]
    pub fn limit(mut self, requests: usize) -> Batch<T> {
        self.limit = requests.max(1);
        self
    }

    /// How many results are still to come.
    #[inline]
    pub fn len(&self) -> usize {
        self.tags.len()
    }

    /// Whether every result has been taken.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tags.is_empty()
    }

    /// Adds a request, even if there is no room. It is sent when the batch next waits, or sooner.
    #[inline(always)]
    pub fn push(&mut self, tag: T, request: &Request) {
        self.push_place(tag).copy_from(request);
    }

    /// Like pushing a [`Request::get`], but faster, since it is built in place.
    #[inline(always)]
    pub fn push_get<A: Attribute>(
        &mut self,
        tag: T,
        destination: impl Into<Destination>,
    ) -> RequestBuilder<'_> {
        let request = self.push_get_by_id(tag, destination, A::CLASS, A::ID);
        match A::OUI {
            Some(oui) => request.oui(oui),
            None => request,
        }
    }

    /// Like [`Batch::push_get`], for an attribute that is chosen at run time.
    #[inline(always)]
    pub fn push_get_by_id(
        &mut self,
        tag: T,
        destination: impl Into<Destination>,
        class: Class,
        attribute: AttributeId,
    ) -> RequestBuilder<'_> {
        let destination = destination.into();
        self.push_place(tag)
            .reuse_as_get(&destination, class, attribute)
    }

    /// Like pushing a [`Request::new`], but faster, since it is built in place.
    #[inline(always)]
    pub fn push_mad(
        &mut self,
        tag: T,
        destination: impl Into<Destination>,
        mad: &Mad,
    ) -> RequestBuilder<'_> {
        let destination = destination.into();
        self.push_place(tag).reuse(destination, mad)
    }

    /// Adds a place that still holds an earlier request, which the caller must overwrite.
    #[inline(always)]
    fn push_place(&mut self, tag: T) -> &mut Request {
        if self.staging.length >= MAX_STAGED {
            self.flush();
        }
        let token = self.tags.insert(tag) as u32;
        self.credit -= 1;
        self.staging.add(token)
    }

    /// Sends what was pushed, as far as the windows allow, without waiting for anything.
    pub fn flush(&mut self) {
        let engine = self.client.engine();
        if engine.check_owner().is_err() {
            return;
        }
        let mut state = engine.lock();
        self.staging.submit(engine, &mut state);
        engine.finish(state);
    }

    /// Whether to push another request before taking a result. When the windows are full
    /// it waits, until they are not or there is a result.
    #[inline]
    pub fn has_room(&mut self) -> bool {
        if self.len() >= self.limit {
            return false;
        }
        if self.credit <= 0 && !self.is_empty() && self.taken == self.results.len() {
            self.wait(true, None);
        }
        self.credit > 0 || self.is_empty()
    }

    /// Waits for the next result. `None` if no request is left.
    #[inline(always)]
    pub fn next_result(&mut self) -> Option<(T, Result<&Response, RequestError>)> {
        if self.is_empty() {
            return None;
        }
        if self.taken == self.results.len() {
            self.wait(false, None);
        }
        let (token, result) = self.results.take(self.taken);
        self.taken += 1;
        Some((
            self.tags.remove(token as usize),
            result.map(|response| &*response),
        ))
    }

    /// Waits at most `timeout` for a result, and says whether [`Batch::next_result`] has one
    /// ready. An empty batch says no at once.
    #[inline]
    pub fn wait_for_result(&mut self, timeout: Duration) -> bool {
        if !self.is_empty() && self.taken == self.results.len() {
            self.wait(false, Some(timeout));
        }
        self.taken < self.results.len()
    }

    /// Pushes `requests` as there is room, and gives every result to `each`.
    #[inline]
    pub fn run(
        &mut self,
        requests: impl IntoIterator<Item = (T, Request)>,
        mut each: impl FnMut(T, Result<&Response, RequestError>),
    ) {
        for (tag, request) in requests {
            self.push(tag, &request);
            while !self.has_room()
                && let Some((tag, result)) = self.next_result()
            {
                each(tag, result);
            }
        }
        while let Some((tag, result)) = self.next_result() {
            each(tag, result);
        }
    }

    /// Waits for more results or, with `is_room_enough`, for room. All `results` have been taken.
    fn wait(&mut self, is_room_enough: bool, timeout: Option<Duration>) {
        self.results.clear();
        self.taken = 0;
        let (engine, staging) = (self.client.engine(), &mut self.staging);
        if let Err(error) = engine.check_owner().map_err(RequestError::inherited) {
            staging.length = 0;
            for (token, _) in &self.tags {
                self.results.fail(token as u32, error.clone());
            }
            return;
        }
        engine.refresh_access_if_due();
        let mut state = engine.lock();
        staging.submit(engine, &mut state);
        let is_enough = |state: &State| is_room_enough && staging.credit(state) > 0;
        let mut state = engine.wait(state, staging.mailbox, timeout, is_enough);
        self.credit = staging.credit(&state);
        std::mem::swap(&mut self.results, state.mail.contents(staging.mailbox));
    }
}

impl<T> Drop for Batch<T> {
    fn drop(&mut self) {
        let (engine, mailbox) = (self.client.engine(), self.staging.mailbox);
        if engine.check_owner().is_err() {
            return;
        }
        let mut state = engine.lock();
        if !self.is_empty() {
            engine.cancel_where(&mut state, |_, owner| owner.mailbox == mailbox);
        }
        state.mail.close_box(mailbox);
        engine.finish(state);
    }
}
