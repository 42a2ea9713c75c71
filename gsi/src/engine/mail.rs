//! Where results and datagrams wait for the thread that they are meant for.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use madrigal_device::DeviceError;
use madrigal_device::fork::ProcessBound;
use nix::sys::eventfd::{EfdFlags, EventFd};
use slab::Slab;

use super::registry::{Audience, Entry, Registry};
use crate::transactions::{Owner, Sink};
use crate::{RequestError, Response, Sent};

/// The mailbox of transactions that end in a callback.
pub const CALLBACKS: u32 = u32::MAX;

/// The most received datagrams that wait for callbacks. More are counted and dropped.
const MAX_WAITING_DATAGRAMS: usize = 65_536;

type Callback = Box<dyn FnOnce(Result<Response, RequestError>) + Send>;

/// The results of a caller's requests, in order. Emptying it keeps its allocations.
#[derive(Default)]
pub struct Mailbox {
    completions: Vec<Completion>,
    length: usize,
    /// Whether a completion may hold an error or a payload, which must go before it is reused.
    needs_clearing: bool,
}

struct Completion {
    token: u32,
    error: Option<RequestError>,
    response: Box<Response>,
}

impl Mailbox {
    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline]
    pub fn clear(&mut self) {
        let used = std::mem::take(&mut self.length);
        if std::mem::take(&mut self.needs_clearing) {
            for completion in &mut self.completions[..used] {
                completion.error = None;
                completion.response.payload = None;
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, token: u32, needs_clearing: bool) -> &mut Completion {
        self.needs_clearing |= needs_clearing;
        if self.length >= self.completions.len() {
            self.grow();
        }
        let completion = &mut self.completions[self.length];
        self.length += 1;
        completion.token = token;
        completion
    }

    #[cold]
    fn grow(&mut self) {
        self.completions.push(Completion {
            token: 0,
            error: None,
            response: Response::blank(),
        });
    }

    pub fn fail(&mut self, token: u32, error: RequestError) {
        self.add(token, true).error = Some(error);
    }

    /// The token and result of an entry, once.
    #[inline]
    pub fn take(&mut self, index: usize) -> (u32, Result<&mut Response, RequestError>) {
        let it = &mut self.completions[index];
        (it.token, it.error.take().map_or(Ok(&mut it.response), Err))
    }
}

/// Something for the thread that runs callbacks.
pub enum Work {
    Complete(Callback, Result<Box<Response>, RequestError>),
    /// The next datagram of the work queue, for these clients of its class.
    Deliver(Arc<[Arc<Entry>]>, u16),
    /// The same, as the response to the client at this place of the queue's entries, under this TID.
    Respond(usize, u64, u16),
    /// The end of a send by such a client.
    Sent(usize, Sent),
    PortLost(Arc<Entry>, u16, Box<DeviceError>),
}

/// Work in order. The datagrams have a list of their own, so that a `Work` is small.
#[derive(Default)]
pub struct WorkQueue {
    pub work: Vec<Work>,
    /// The first `delivered` are in use. They change hands by their boxes.
    #[expect(clippy::vec_box, reason = "they are swapped, and not copied")]
    pub datagrams: Vec<Box<Response>>,
    pub delivered: usize,
    /// The clients that the work is for. A run of work for one of them counts one reference.
    pub entries: Vec<Arc<Entry>>,
}

impl WorkQueue {
    #[inline(always)]
    fn place_of(&mut self, entry: &Arc<Entry>) -> usize {
        if !self
            .entries
            .last()
            .is_some_and(|last| Arc::ptr_eq(last, entry))
        {
            self.entries.push(Arc::clone(entry));
        }
        self.entries.len() - 1
    }
}

#[derive(Default)]
pub struct Mail {
    pub registry: Registry,
    /// One for each batch and blocking call. Closed ones keep their capacity.
    boxes: Vec<Mailbox>,
    closed: Vec<u32>,
    callbacks: Slab<Callback>,
    queue: WorkQueue,
    signal: Option<Arc<Signal>>,
    pub overflowed: u64,
    pub panics: u64,
}

impl Mail {
    /// `signal`, if given, is kept raised while there is work.
    pub fn new(signal: Option<Arc<Signal>>) -> Mail {
        Mail {
            signal,
            ..Mail::default()
        }
    }

    #[inline]
    pub fn open_box(&mut self) -> u32 {
        self.closed.pop().unwrap_or_else(|| {
            self.boxes.push(Mailbox::default());
            self.boxes.len() as u32 - 1
        })
    }

    /// Closes a mailbox whose transactions have all ended.
    #[inline]
    pub fn close_box(&mut self, mailbox: u32) {
        self.boxes[mailbox as usize].clear();
        self.closed.push(mailbox);
    }

    #[inline]
    pub fn contents(&mut self, mailbox: u32) -> &mut Mailbox {
        &mut self.boxes[mailbox as usize]
    }

    /// Whether there is something for a mailbox's thread to do.
    #[inline]
    pub fn has_mail(&self, mailbox: u32) -> bool {
        match self.boxes.get(mailbox as usize) {
            Some(contents) => contents.len() != 0,
            None => self.signal.is_none() && !self.queue.work.is_empty(),
        }
    }

    /// The owner under which a transaction ends in `callback`.
    pub fn add_callback(&mut self, callback: Callback) -> Owner {
        Owner {
            mailbox: CALLBACKS,
            token: self.callbacks.insert(callback) as u32,
        }
    }

    #[inline]
    pub fn awaits_callbacks(&self) -> bool {
        !self.callbacks.is_empty()
    }

    #[inline(always)]
    pub fn add_work(&mut self, work: Work) {
        if self.queue.work.is_empty()
            && let Some(signal) = &self.signal
        {
            signal.raise();
        }
        self.queue.work.push(work);
    }

    /// Tells a client that a send has ended.
    #[inline(always)]
    pub fn add_sent(&mut self, entry: &Arc<Entry>, sent: Sent) {
        let place = self.queue.place_of(entry);
        self.add_work(Work::Sent(place, sent));
    }

    /// Queues a received datagram for the callbacks that are to see it, or counts it as dropped, and
    /// leaves a spare box in its place. False for a response that nobody expects.
    #[inline(always)]
    pub fn deliver(&mut self, port: u16, message: &mut Box<Response>) -> bool {
        let queue = &mut self.queue;
        let work = match self.registry.audience(message.mad()) {
            None => return false,
            Some(_) if queue.delivered >= MAX_WAITING_DATAGRAMS => {
                self.overflowed += 1;
                return true;
            }
            Some(Audience::Class(entries)) => Work::Deliver(Arc::clone(entries), port),
            Some(Audience::Requester(entry, tid)) => {
                Work::Respond(queue.place_of(entry), tid, port)
            }
        };
        if queue.delivered == queue.datagrams.len() {
            queue.datagrams.push(Response::blank());
        }
        std::mem::swap(&mut queue.datagrams[queue.delivered], message);
        queue.delivered += 1;
        self.add_work(work);
        true
    }

    /// Swaps the work queue for an empty one.
    pub fn take_work(&mut self, empty: &mut WorkQueue) {
        if let Some(signal) = &self.signal {
            signal.clear();
        }
        std::mem::swap(&mut self.queue, empty);
    }

    #[inline(never)]
    fn call_back_with(&mut self, token: u32, response: &mut Response) {
        self.call_back(token, Ok(Box::new(response.take())));
    }

    fn call_back(&mut self, token: u32, result: Result<Box<Response>, RequestError>) {
        let callback = self.callbacks.remove(token as usize);
        self.add_work(Work::Complete(callback, result));
    }
}

impl Sink for Mail {
    #[inline(always)]
    fn succeed(&mut self, Owner { mailbox, token }: Owner, response: &mut Box<Response>) {
        match self.boxes.get_mut(mailbox as usize) {
            Some(contents) => {
                let completion = contents.add(token, response.payload.is_some());
                std::mem::swap(&mut completion.response, response);
            }
            None => self.call_back_with(token, response),
        }
    }

    fn fail(&mut self, Owner { mailbox, token }: Owner, error: RequestError) {
        match self.boxes.get_mut(mailbox as usize) {
            Some(contents) => contents.fail(token, error),
            None => self.call_back(token, Err(error)),
        }
    }
}

/// A descriptor that is readable from being raised until it is cleared.
pub struct Signal(ProcessBound<EventFd>);

impl Signal {
    pub fn new() -> Result<Signal, DeviceError> {
        let event = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK);
        let event = event.map_err(DeviceError::os("make an eventfd"))?;
        Ok(Signal(ProcessBound::new(event)))
    }

    pub fn raise(&self) {
        // This fails only if the count is at its maximum, and so is raised already.
        let _ = self.0.owned().map(|event| event.write(1));
    }

    pub fn clear(&self) {
        // This fails only if it is clear already.
        let _ = self.0.owned().map(EventFd::read);
    }
}

impl AsFd for Signal {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
