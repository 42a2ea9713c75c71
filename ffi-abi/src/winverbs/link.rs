//! What stands behind a WinVerbs endpoint, which a request can replace and a cancellation end.

#![forbid(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use madrigal::verbs::{VerbsError, Wait};
use madrigal_device::verbs::raw::RawEndpoint;

use super::overlapped::Outcome;
use super::requests::Source;
use super::status::Status;
use crate::boundary::lock;

const AT_ONCE: Wait = Wait::within(Duration::ZERO);

/// The outcome of a wait that did not block, unless there is none yet.
fn progress<T>(result: Result<T, VerbsError>) -> Option<Result<T, Status>> {
    match result {
        Err(VerbsError::TimedOut) => None,
        Err(VerbsError::Invalid(_)) => Some(Err(Status::CONNECTION_INVALID)),
        other => Some(other.map_err(Status::from)),
    }
}

pub struct Link {
    pub endpoint: RawEndpoint,
    progress: Mutex<Progress>,
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub ready: Option<Outcome>,
    pub ended: Option<Outcome>,
}

impl Link {
    fn new(endpoint: RawEndpoint) -> Arc<Link> {
        let progress = Mutex::default();
        Arc::new(Link { endpoint, progress })
    }

    pub fn progress(&self) -> Progress {
        *lock(&self.progress)
    }
}

impl Source for Link {
    fn descriptor(&self, with: &mut dyn FnMut(BorrowedFd)) {
        with(self.endpoint.as_fd());
    }

    /// Each wait takes events, so the second begins only once the first has had its own.
    fn refresh(&self) {
        let ready = progress(self.endpoint.wait_ready(AT_ONCE).map(|()| 0));
        let ended = match (ready, self.endpoint.connection()) {
            (Some(Ok(_)), Ok(connection)) => {
                progress(connection.wait_disconnected(AT_ONCE).map(|()| 0))
            }
            _ => ready,
        };
        *lock(&self.progress) = Progress { ready, ended };
    }
}

enum Stage {
    /// As it was created.
    New(Arc<Link>),
    /// A listener is to put a request here.
    Reserved(Arc<Link>),
    InUse(Arc<Link>),
    Abandoned,
}

#[derive(Clone)]
pub struct Slot(Arc<Mutex<Stage>>);

impl Slot {
    pub fn new(endpoint: RawEndpoint) -> Slot {
        Slot(Arc::new(Mutex::new(Stage::New(Link::new(endpoint)))))
    }

    /// Its link, to look at.
    pub fn peek(&self) -> Result<Arc<Link>, Status> {
        match &*lock(&self.0) {
            Stage::New(link) | Stage::InUse(link) => Ok(Arc::clone(link)),
            Stage::Reserved(_) | Stage::Abandoned => Err(Status::CONNECTION_INVALID),
        }
    }

    /// Its link, to change, after which no request can replace it.
    pub fn take_up(&self) -> Result<Arc<Link>, Status> {
        let mut stage = lock(&self.0);
        if let Stage::New(link) = &*stage {
            *stage = Stage::InUse(Arc::clone(link));
        }
        drop(stage);
        self.peek()
    }

    /// Gives the attempt that fills it with a request from `listener`.
    pub fn fill_from(
        &self,
        listener: Arc<Link>,
    ) -> Result<impl FnMut() -> Option<Outcome> + use<>, Status> {
        let mut stage = lock(&self.0);
        let Stage::New(link) = &*stage else {
            return Err(Status::parameter(1));
        };
        *stage = Stage::Reserved(Arc::clone(link));
        let reservation = Reservation(self.clone());
        Ok(move || {
            let request = progress(listener.endpoint.next_request(AT_ONCE))?;
            Some(request.map(|request| reservation.fill(request)))
        })
    }

    /// Gives the attempt that waits until `link` is ready. If it is dropped before that, the link goes.
    pub fn await_ready(&self, link: Arc<Link>) -> impl FnMut() -> Option<Outcome> + use<> {
        let mut unfinished = Unfinished(Some(self.clone()));
        move || link.progress().ready.inspect(|_| unfinished.finish())
    }
}

struct Reservation(Slot);

impl Reservation {
    fn fill(&self, request: RawEndpoint) -> u32 {
        *lock(&self.0.0) = Stage::InUse(Link::new(request));
        0
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut stage = lock(&self.0.0);
        if let Stage::Reserved(link) = &*stage {
            *stage = Stage::New(Arc::clone(link));
        }
    }
}

struct Unfinished(Option<Slot>);

impl Unfinished {
    fn finish(&mut self) {
        self.0 = None;
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        self.0
            .iter()
            .for_each(|slot| *lock(&slot.0) = Stage::Abandoned);
    }
}
