//! A client that makes requests and gets their responses.

use std::sync::{Arc, Weak};

use super::{Batch, ResponseFuture};
use crate::engine::{Engine, Halt, Ticket};
use crate::gsi::ClientId;
use crate::transactions::Owner;
use crate::{ErrorKind, Gsi, Request, RequestError, Response};

/// Makes requests of any class. Each ends exactly once, with its own response or an error.
///
/// Timeouts, retries, windows, busy agents, redirects and RMPP are dealt with below. Clones
/// share one client id, and any number of threads can use it at once.
///
/// ```
/// # use {madrigal_gsi::*, madrigal_wire::*};
/// # fn example(gsi: &Gsi) -> Result<(), Box<dyn std::error::Error>> {
/// let response = gsi.client()?.request(&Request::get::<PortInfo>(Lid(7)).modifier(1))?;
/// println!("port 1 is {}", response.attribute::<PortInfo>().state());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Client(Arc<ClientId>);

static_assertions::assert_impl_all!(Client: Send, Sync);

impl Client {
    pub(crate) fn new(id: ClientId) -> Client {
        Client(Arc::new(id))
    }

    /// The dispatcher that it belongs to.
    #[inline]
    pub fn gsi(&self) -> &Gsi {
        self.0.gsi()
    }

    #[inline]
    pub(super) fn id(&self) -> u8 {
        self.0.get()
    }

    #[inline]
    pub(super) fn engine(&self) -> &Arc<Engine> {
        self.gsi().engine()
    }

    /// Sends a request and waits for its end.
    ///
    /// # Errors
    /// If the response has a bad status, none comes, or for any other [`ErrorKind`].
    pub fn request(&self, request: &Request) -> Result<Response, RequestError> {
        let engine = self.engine();
        engine.refresh_access_if_due();
        let mut state = engine.lock();
        let mailbox = state.mail.open_box();
        let owner = Owner { mailbox, token: 0 };
        state.submit_copy(engine.now(), self.id(), request, owner);
        let mut state = engine.wait(state, mailbox, None, |_| false);
        let (_, result) = state.mail.contents(mailbox).take(0);
        let result = result.map(Response::take);
        state.mail.close_box(mailbox);
        result
    }

    /// Sends a request, and has `callback` run once with its end. It runs inside this call
    /// only if the system refuses the dispatcher a thread.
    pub fn request_with(
        &self,
        request: &Request,
        callback: impl FnOnce(Result<Response, RequestError>) + Send + 'static,
    ) -> Pending {
        let engine = self.engine();
        engine.refresh_access_if_due();
        let mut state = engine.lock();
        if let Err(error) = engine.start_callback_thread(&mut state) {
            drop(state);
            callback(Err(RequestError::unsent(ErrorKind::Port(error), request)));
            return Pending {
                engine: Weak::new(),
                ticket: None,
            };
        }
        // The clone keeps the client id and the dispatcher for as long as the request lives.
        let client = self.clone();
        let callback = Box::new(move |result| {
            callback(result);
            drop(client);
        });
        let owner = state.mail.add_callback(callback);
        let ticket = state.submit_copy(engine.now(), self.id(), request, owner);
        engine.finish(state);
        Pending {
            engine: Arc::downgrade(engine),
            ticket,
        }
    }

    /// Sends a request now, and gives its end as a future that any runtime can poll.
    /// Dropping the future cancels the request.
    pub fn request_async(&self, request: &Request) -> ResponseFuture {
        ResponseFuture::start(self, request)
    }

    /// Starts a batch, whose requests are tagged with a `T`. This is the fastest way.
    pub fn batch<T>(&self) -> Batch<T> {
        Batch::new(self.clone())
    }

    /// Runs all `requests`, as many at once as the windows allow, and gives each result to
    /// `each` as it comes. Requests are drawn only as there is room for them.
    pub fn stream<T>(
        &self,
        requests: impl IntoIterator<Item = (T, Request)>,
        each: impl FnMut(T, Result<&Response, RequestError>),
    ) {
        self.batch().run(requests, each);
    }

    /// Runs all `requests`, and gives their results in the same order.
    pub fn request_all(&self, requests: &[Request]) -> Vec<Result<Response, RequestError>> {
        let mut results: Vec<_> = requests.iter().map(|_| None).collect();
        self.stream(requests.iter().cloned().enumerate(), |index, result| {
            results[index] = Some(result.cloned());
        });
        results.into_iter().flatten().collect()
    }

    /// Stops it and its clones for good, from any thread: requests in flight and to come end at
    /// once with [`ErrorKind::Cancelled`]. So a sweep on it ends promptly, with what it has
    /// learnt, and with that error for each target that it did not finish.
    pub fn stop(&self) {
        let (engine, id) = (self.engine(), self.id());
        let mut state = engine.lock();
        let mut halt = state.halts[usize::from(id)].max(Halt::Stopped);
        engine.cancel_where(&mut state, |client, _| {
            if client == id {
                halt = Halt::CutShort;
            }
            client == id
        });
        state.halts[usize::from(id)] = halt;
        engine.finish(state);
    }

    /// Whether it has been [stopped](Self::stop).
    pub fn is_stopped(&self) -> bool {
        self.engine().lock().halts[usize::from(self.id())] >= Halt::Stopped
    }

    /// Whether [`stop`](Self::stop) has cancelled any request, rather than come after the last.
    pub fn was_cut_short(&self) -> bool {
        self.engine().lock().halts[usize::from(self.id())] == Halt::CutShort
    }

    /// Cancels all its requests, on every thread.
    pub(super) fn cancel_all(&self) {
        let mut state = self.engine().lock();
        self.engine()
            .cancel_where(&mut state, |client, _| client == self.id());
        self.engine().finish(state);
    }
}

/// A request whose callback may not have run yet. Dropping this lets the request go on.
#[derive(Clone, Debug)]
pub struct Pending {
    engine: Weak<Engine>,
    ticket: Option<Ticket>,
}

impl Pending {
    /// Fails in a forked child, where its callback will never run.
    pub(super) fn check_owner(&self) -> Result<(), RequestError> {
        let owned = self.engine.upgrade().map_or(Ok(()), |it| it.check_owner());
        owned.map_err(RequestError::inherited)
    }

    /// Ends the request with [`ErrorKind::Cancelled`], unless it has ended.
    pub fn cancel(&self) {
        if let (Some(engine), Some(ticket)) = (self.engine.upgrade(), self.ticket) {
            engine.cancel(ticket);
        }
    }
}
