//! The raw endpoint inside a WinVerbs one. A listener can replace it with a request, and
//! cancelling a connection abandons it.

#![forbid(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use madrigal::verbs::{VerbsError, Wait};
use madrigal_device::verbs::raw::RawEndpoint;
use scopeguard::ScopeGuard;

use super::overlapped::{Outcome, Promise};
use super::requests::{Requests, Source};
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
    fn descriptor(&self) -> Option<io::Result<OwnedFd>> {
        Some(self.endpoint.as_fd().try_clone_to_owned())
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
        // An attempt that is dropped without a request leaves it as it was created.
        let slot = scopeguard::guard(self.clone(), |slot| {
            let mut stage = lock(&slot.0);
            if let Stage::Reserved(tracked) = &*stage {
                *stage = Stage::New(Arc::clone(tracked));
            }
        });
        Ok(move || {
            let request = progress(listener.endpoint.next_request(AT_ONCE))?;
            let filled = request.map(|it| *lock(&slot.0) = Stage::InUse(Tracked::new(it)));
            Some(filled.map(|()| 0))
        })
    }

    /// Runs `first`, and completes once the connection is made or the lookup answered. A request
    /// that is cancelled before that abandons the endpoint.
    pub fn start(
        &self,
        requests: &Requests,
        promise: Promise,
        first: impl FnOnce(&RawEndpoint) -> Result<(), VerbsError>,
    ) -> Result<(), Status> {
        let tracked = self.commit()?;
        requests.start(promise, tracked.clone(), || {
            first(&tracked.endpoint)?;
            let abandon = |slot: Slot| *lock(&slot.0) = Stage::Abandoned;
            let mut unfinished = Some(scopeguard::guard(self.clone(), abandon));
            Ok(move || {
                let outcome = tracked.progress().ready?;
                unfinished.take().map(ScopeGuard::into_inner);
                Some(outcome)
            })
        })
    }
}
