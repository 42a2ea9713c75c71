//! The raw endpoint inside a WinVerbs one. A listener can replace it with a request, and
//! cancelling a connection abandons it.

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

/// An endpoint, and how far its connection or lookup has come.
pub struct Tracked {
    pub endpoint: RawEndpoint,
    progress: Mutex<Progress>,
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub ready: Option<Outcome>,
    pub ended: Option<Outcome>,
}

impl Tracked {
    fn new(endpoint: RawEndpoint) -> Arc<Tracked> {
        let progress = Mutex::default();
        Arc::new(Tracked { endpoint, progress })
    }

    pub fn progress(&self) -> Progress {
        *lock(&self.progress)
    }
}

impl Source for Tracked {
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
    New(Arc<Tracked>),
    /// A listener is to put a request here.
    Reserved(Arc<Tracked>),
    InUse(Arc<Tracked>),
    Abandoned,
}

#[derive(Clone)]
pub struct Slot(Arc<Mutex<Stage>>);

impl Slot {
    pub fn new(endpoint: RawEndpoint) -> Slot {
        Slot(Arc::new(Mutex::new(Stage::New(Tracked::new(endpoint)))))
    }

    /// Its endpoint, to look at.
    pub fn peek(&self) -> Result<Arc<Tracked>, Status> {
        match &*lock(&self.0) {
            Stage::New(tracked) | Stage::InUse(tracked) => Ok(Arc::clone(tracked)),
            Stage::Reserved(_) | Stage::Abandoned => Err(Status::CONNECTION_INVALID),
        }
    }

    /// Its endpoint, to change, after which no request can replace it.
    pub fn commit(&self) -> Result<Arc<Tracked>, Status> {
        let mut stage = lock(&self.0);
        if let Stage::New(tracked) = &*stage {
            *stage = Stage::InUse(Arc::clone(tracked));
        }
        drop(stage);
        self.peek()
    }

    /// Gives the attempt that fills it with a request from `listener`.
    pub fn fill_from(
        &self,
        listener: Arc<Tracked>,
    ) -> Result<impl FnMut() -> Option<Outcome> + use<>, Status> {
        let mut stage = lock(&self.0);
        let Stage::New(tracked) = &*stage else {
            return Err(Status::parameter(1));
        };
        *stage = Stage::Reserved(Arc::clone(tracked));
        let reservation = Reservation(self.clone());
        Ok(move || {
            let request = progress(listener.endpoint.next_request(AT_ONCE))?;
            Some(request.map(|request| reservation.fill(request)))
        })
    }

    /// Gives the attempt that waits until `tracked` is ready. If it is dropped before that, it is abandoned.
    pub fn await_ready(&self, tracked: Arc<Tracked>) -> impl FnMut() -> Option<Outcome> + use<> {
        let mut unfinished = Unfinished(Some(self.clone()));
        move || tracked.progress().ready.inspect(|_| unfinished.finish())
    }
}

struct Reservation(Slot);

impl Reservation {
    fn fill(&self, request: RawEndpoint) -> u32 {
        *lock(&self.0.0) = Stage::InUse(Tracked::new(request));
        0
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut stage = lock(&self.0.0);
        if let Stage::Reserved(tracked) = &*stage {
            *stage = Stage::New(Arc::clone(tracked));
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
