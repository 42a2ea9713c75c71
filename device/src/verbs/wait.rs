//! Waiting: for how long, until cancelled by whom, and on which descriptor.

#![forbid(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::sys::eventfd::{EfdFlags, EventFd};

use super::VerbsError;

/// No code of the user's runs under these locks, so a poisoned one is still consistent.
#[inline]
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn new_bell() -> Result<EventFd, VerbsError> {
    EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)
        .map_err(VerbsError::os("create an eventfd"))
}

/// Ends waits from another thread. Clones share it, and once cancelled it stays so.
#[derive(Clone, Debug)]
pub struct Canceller(Arc<(AtomicBool, EventFd)>);

impl Canceller {
    /// One that has not been cancelled.
    pub fn new() -> Result<Canceller, VerbsError> {
        Ok(Canceller(Arc::new((AtomicBool::new(false), new_bell()?))))
    }

    /// Ends every wait that names it, now or later, with [`VerbsError::Cancelled`].
    pub fn cancel(&self) {
        if !self.0.0.swap(true, Ordering::SeqCst) {
            let _ = self.0.1.write(1);
        }
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.0.load(Ordering::SeqCst)
    }
}

/// How long to wait. A [`Duration`] converts to one.
#[derive(Clone, Copy, Debug)]
pub struct Wait<'a> {
    limit: Option<Duration>,
    canceller: Option<&'a Canceller>,
}

impl<'a> Wait<'a> {
    /// Without a time limit.
    pub const FOREVER: Wait<'static> = Wait {
        limit: None,
        canceller: None,
    };

    /// For at most `limit`. With zero, the wait does what it can without blocking, and leaves
    /// the object's descriptor to turn readable when it is worth trying again.
    pub const fn within(limit: Duration) -> Wait<'static> {
        Wait {
            limit: Some(limit),
            canceller: None,
        }
    }

    /// The same, unless `canceller` ends it first.
    #[must_use]
    pub const fn or_until(self, canceller: &'a Canceller) -> Wait<'a> {
        Wait {
            limit: self.limit,
            canceller: Some(canceller),
        }
    }

    pub(super) fn check(&self) -> Result<(), VerbsError> {
        match self.canceller.is_some_and(Canceller::is_cancelled) {
            true => Err(VerbsError::Cancelled),
            false => Ok(()),
        }
    }
}

impl From<Duration> for Wait<'_> {
    fn from(limit: Duration) -> Self {
        Wait::within(limit)
    }
}

/// One descriptor for all that can end a wait on an object.
#[derive(Debug)]
pub(super) struct Signal {
    epoll: Epoll,
    bell: EventFd,
    failure: OnceLock<VerbsError>,
    waiters: AtomicUsize,
}

impl Signal {
    /// Readable while `source` is, or after a ring.
    pub fn new(source: Option<BorrowedFd<'_>>) -> Result<Arc<Signal>, VerbsError> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)
            .map_err(VerbsError::os("create an epoll descriptor"))?;
        let bell = new_bell()?;
        for descriptor in source.into_iter().chain([bell.as_fd()]) {
            epoll
                .add(descriptor, EpollEvent::new(EpollFlags::EPOLLIN, 0))
                .map_err(VerbsError::os("watch a descriptor"))?;
        }
        Ok(Arc::new(Signal {
            epoll,
            bell,
            failure: OnceLock::new(),
            waiters: AtomicUsize::new(0),
        }))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.epoll.0.as_fd()
    }

    pub fn ring(&self) {
        let _ = self.bell.write(1);
    }

    /// Ends every wait, now or later.
    pub fn fail(&self, why: VerbsError) {
        let _ = self.failure.set(why);
        self.ring();
    }

    #[inline]
    pub fn check(&self) -> Result<(), VerbsError> {
        self.failure.get().map_or(Ok(()), |why| Err(why.clone()))
    }

    /// Silences the bell, unless it tells of a failure.
    pub fn clear(&self) -> Result<(), VerbsError> {
        let _ = self.bell.read();
        self.check().inspect_err(|_| self.ring())
    }

    /// Repeats `attempt`, sleeping in between, until it gives something.
    pub fn wait<T>(
        &self,
        wait: Wait<'_>,
        attempt: impl FnMut() -> Result<Option<T>, VerbsError>,
    ) -> Result<T, VerbsError> {
        self.waiters.fetch_add(1, Ordering::SeqCst);
        let result = self.repeat(wait, attempt);
        // This waiter may have used up a wake-up that brought something for the others too.
        if self.waiters.fetch_sub(1, Ordering::SeqCst) > 1 {
            self.ring();
        }
        result
    }

    fn repeat<T>(
        &self,
        wait: Wait<'_>,
        mut attempt: impl FnMut() -> Result<Option<T>, VerbsError>,
    ) -> Result<T, VerbsError> {
        let deadline = wait
            .limit
            .and_then(|limit| Instant::now().checked_add(limit));
        loop {
            wait.check()?;
            let cleared = self.clear();
            if let Some(found) = attempt()? {
                return Ok(found);
            }
            cleared?;
            let left = deadline.map(|end| end.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return Err(VerbsError::TimedOut);
            }
            let own = self.descriptor();
            let other = wait
                .canceller
                .map_or(own, |canceller| canceller.0.1.as_fd());
            let mut watched = [own, other].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            let nap = left.map(|left| left.min(Duration::from_secs(3600)).into());
            match ppoll(&mut watched, nap, None) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(errno) => return Err(VerbsError::os("wait")(errno)),
            }
        }
    }
}
