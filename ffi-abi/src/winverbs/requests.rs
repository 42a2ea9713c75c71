//! The overlapped requests of a provider's objects, and the one thread that completes them.

#![forbid(unsafe_code)]

use std::collections::btree_map::{BTreeMap, Entry};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use madrigal_device::poll;
use nix::sys::epoll::{Epoll, EpollEvent, EpollTimeout};
use nix::sys::eventfd::EventFd;

use super::overlapped::{Outcome, Overlapped, Promise};
use super::status::Status;
use crate::boundary::{guard, lock, new_handle, without_signals};

/// How often a source that [is polled](Source::is_polled) is looked at.
const INTERVAL: Duration = Duration::from_millis(100);

/// What requests wait on. It holds no COM object, since it is dropped under the engine's lock.
pub trait Source: Send + Sync {
    /// A copy of what turns readable when requests may have ended.
    fn descriptor(&self) -> Option<io::Result<OwnedFd>>;

    /// Reads what has happened from the descriptor, once for all the requests.
    fn refresh(&self) {}

    /// Whether it can change without its descriptor turning readable.
    fn is_polled(&self) -> bool {
        false
    }
}

/// Gives the outcome once there is one, and never blocks.
type Attempt = Box<dyn FnMut() -> Option<Outcome> + Send>;

#[derive(derive_more::Constructor)]
struct Request {
    owner: usize,
    promise: Promise,
    attempt: Attempt,
}

/// A source for as long as it has requests. Its descriptor is a copy, so that it stays the same.
#[derive(derive_more::Constructor)]
struct Watch {
    source: Arc<dyn Source>,
    descriptor: Option<OwnedFd>,
    requests: Vec<Request>,
}

#[derive(Default)]
struct State {
    /// By the source's address.
    watches: BTreeMap<usize, Watch>,
    /// The owner of each pending request, by the address of its `OVERLAPPED`.
    pending: BTreeMap<usize, usize>,
    is_stopped: bool,
}

impl State {
    /// The keys of the sources that [are polled](Source::is_polled).
    fn polled(&self) -> impl Iterator<Item = usize> {
        let polled = self.watches.iter().filter(|(_, it)| it.source.is_polled());
        polled.map(|(key, _)| *key)
    }
}

struct Shared {
    state: Mutex<State>,
    ended: Condvar,
    completions: EventFd,
    epoll: Epoll,
    /// Has the thread look at the state again.
    waker: EventFd,
}

/// Dropping it ends the thread.
struct Engine {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

fn exhausted<E>(_: E) -> Status {
    Status::INSUFFICIENT_RESOURCES
}

impl Engine {
    fn start_thread(&self) -> Result<(), Status> {
        let mut thread = lock(&self.thread);
        if thread.is_none() {
            let shared = Arc::clone(&self.shared);
            let builder = Builder::new().name("madrigal-notify".into());
            let started = without_signals(|| builder.spawn(move || shared.run()));
            *thread = Some(started.map_err(exhausted)?);
        }
        Ok(())
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        lock(&self.shared.state).is_stopped = true;
        self.shared.wake();
        if let Some(thread) = lock(&self.thread).take() {
            let _ = thread.join();
        }
    }
}

/// The requests of one object.
pub struct Requests {
    engine: Arc<Engine>,
    owner: usize,
    /// Read under the engine's lock, so a request is either refused or there to be cancelled.
    is_closed: AtomicBool,
}

impl Requests {
    /// Those of a new provider.
    pub fn new() -> Result<Requests, Status> {
        let waker = poll::event().map_err(exhausted)?;
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            ended: Condvar::new(),
            completions: poll::event().map_err(exhausted)?,
            epoll: poll::any_of([waker.as_fd()]).map_err(exhausted)?,
            waker,
        });
        let thread = Mutex::default();
        Ok(Requests::on(Arc::new(Engine { shared, thread })))
    }

    /// Those of another object of the same provider.
    pub fn sibling(&self) -> Requests {
        Requests::on(Arc::clone(&self.engine))
    }

    fn on(engine: Arc<Engine>) -> Requests {
        Requests {
            engine,
            owner: new_handle(),
            is_closed: AtomicBool::new(false),
        }
    }

    /// Counts the provider's completed requests.
    pub fn completions(&self) -> BorrowedFd<'_> {
        self.engine.shared.completions.as_fd()
    }

    /// Runs a method that ends within the call, and completes its `OVERLAPPED` if it succeeds.
    pub fn at_once(
        &self,
        promise: Promise,
        work: impl FnOnce() -> Result<(), Status>,
    ) -> Result<(), Status> {
        self.admit(&lock(&self.engine.shared.state), &promise)?;
        work()?;
        if promise.own().is_none() {
            self.engine.shared.complete(promise, Ok(0));
        }
        Ok(())
    }

    fn admit(&self, state: &State, promise: &Promise) -> Result<(), Status> {
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(Status::CANCELLED);
        }
        if state.pending.contains_key(&promise.overlapped().address()) {
            return Err(promise.refusal());
        }
        Ok(())
    }

    /// Runs a method that waits: `begin` gives what then repeats until it has an outcome.
    /// If `begin` fails, there is no request.
    pub fn start<A: FnMut() -> Option<Outcome> + Send + 'static>(
        &self,
        promise: Promise,
        source: Arc<dyn Source>,
        begin: impl FnOnce() -> Result<A, Status>,
    ) -> Result<(), Status> {
        self.engine.start_thread()?;
        let (shared, own) = (&self.engine.shared, promise.own());
        let key = Arc::as_ptr(&source).addr();
        let mut state = lock(&shared.state);
        self.admit(&state, &promise)?;
        // What has happened so far must not complete the new request.
        source.refresh();
        let begun = begin().and_then(|attempt| {
            let request = Request::new(self.owner, promise, Box::new(attempt));
            shared.add(&mut state, key, source, request)
        });
        shared.advance(&mut state, key);
        drop(state);
        begun?;
        own.map_or(Err(Status::IO_PENDING), |own| self.result(&own, true))
    }

    pub fn result(&self, overlapped: &Overlapped, wait: bool) -> Result<(), Status> {
        let shared = &self.engine.shared;
        let is_ours = |state: &State| state.pending.get(&overlapped.address()) == Some(&self.owner);
        let is_awaited = |state: &mut State| wait && is_ours(state);
        let state = shared.ended.wait_while(lock(&shared.state), is_awaited);
        let state = state.unwrap_or_else(PoisonError::into_inner);
        match overlapped.status() {
            _ if is_ours(&state) => Err(Status::IO_PENDING),
            // It is another object's.
            Status::PENDING => Err(Status::parameter(1)),
            Status::SUCCESS => Ok(()),
            failure => Err(failure),
        }
    }

    pub fn cancel(&self) {
        let shared = &self.engine.shared;
        let mut state = lock(&shared.state);
        let is_ours = |request: &Request| request.owner == self.owner;
        let watches = state.watches.iter();
        let ours = watches.filter(|(_, watch)| watch.requests.iter().any(is_ours));
        for key in Vec::from_iter(ours.map(|(key, _)| *key)) {
            shared.settle(&mut state, key, |request| {
                is_ours(request).then_some(Err(Status::CANCELLED))
            });
        }
    }

    /// Cancels all requests, and takes no more.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.cancel();
    }
}

impl Shared {
    fn wake(&self) {
        let _ = self.waker.write(1);
    }

    fn add(
        &self,
        state: &mut State,
        key: usize,
        source: Arc<dyn Source>,
        request: Request,
    ) -> Result<(), Status> {
        let watch = match state.watches.entry(key) {
            Entry::Occupied(watch) => watch.into_mut(),
            Entry::Vacant(place) => {
                let descriptor = source.descriptor().transpose().map_err(exhausted)?;
                if let Some(descriptor) = &descriptor {
                    let event = poll::readable(key as u64);
                    self.epoll.add(descriptor, event).map_err(exhausted)?;
                }
                if source.is_polled() {
                    self.wake();
                }
                place.insert(Watch::new(source, descriptor, Vec::new()))
            }
        };
        request.promise.begin();
        let address = request.promise.overlapped().address();
        state.pending.insert(address, request.owner);
        watch.requests.push(request);
        Ok(())
    }

    fn advance(&self, state: &mut State, key: usize) {
        if let Some(watch) = state.watches.get(&key) {
            watch.source.refresh();
        }
        self.settle(state, key, |request| {
            guard(Some(Err(Status::INTERNAL_ERROR)), &mut request.attempt)
        });
    }

    /// Ends each request of a source to which `decide` gives an outcome, the oldest first.
    fn settle(
        &self,
        state: &mut State,
        key: usize,
        mut decide: impl FnMut(&mut Request) -> Option<Outcome>,
    ) {
        let Some(mut watch) = state.watches.remove(&key) else {
            return;
        };
        let mut ended = Vec::new();
        for mut request in std::mem::take(&mut watch.requests) {
            match decide(&mut request) {
                Some(outcome) => ended.push((request.promise, outcome)),
                None => watch.requests.push(request),
            }
        }
        if watch.requests.is_empty() {
            let _ = watch.descriptor.as_ref().map(|it| self.epoll.delete(it));
            drop(watch);
        } else {
            state.watches.insert(key, watch);
        }
        // Only now, when nothing of a request is left, may its caller go on.
        for (promise, outcome) in ended {
            state.pending.remove(&promise.overlapped().address());
            self.complete(promise, outcome);
            self.ended.notify_all();
        }
    }

    fn complete(&self, promise: Promise, outcome: Outcome) {
        promise.complete(outcome);
        // It fails only when the count is full, and so readable anyway.
        let _ = self.completions.write(1);
    }

    fn run(&self) {
        let (mut events, mut timeout) = ([EpollEvent::empty(); 32], EpollTimeout::ZERO);
        let mut next_look = Instant::now();
        loop {
            let count = self.epoll.wait(&mut events, timeout).unwrap_or(0);
            let mut due = Vec::from_iter(events[..count].iter().map(|event| event.data() as usize));
            if due.contains(&0) {
                let _ = self.waker.read();
            }
            let mut state = lock(&self.state);
            if state.is_stopped {
                return;
            }
            if Instant::now() >= next_look {
                due.extend(state.polled());
                next_look = Instant::now() + INTERVAL;
            }
            due.into_iter()
                .for_each(|key| self.advance(&mut state, key));
            // Only what is left of the interval, so that other events do not put the look off.
            let left = next_look.saturating_duration_since(Instant::now());
            let milliseconds = left.as_micros().div_ceil(1000) as u16;
            timeout = state.polled().next().map(|_| milliseconds).into();
        }
    }
}
