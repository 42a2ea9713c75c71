//! Waiting: for how long, until cancelled by whom, and on which descriptor.

#![forbid(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::epoll::Epoll;
use nix::sys::eventfd::EventFd;

use super::VerbsError;
use crate::fork::{Process, ProcessBound};
use crate::{lock, poll};

fn new_waker() -> Result<EventFd, VerbsError> {
    poll::event().map_err(VerbsError::os("create an eventfd"))
}

/// Ends waits from another thread. Clones share it, and once cancelled it stays so.
#[derive(Clone, Debug)]
pub struct Canceller(Arc<(AtomicBool, ProcessBound<EventFd>)>);

impl Canceller {
    /// One that has not been cancelled.
    ///
    /// # Errors
    /// If the process has no descriptor left.
    pub fn new() -> Result<Canceller, VerbsError> {
        let waker = ProcessBound::new(new_waker()?);
        Ok(Canceller(Arc::new((AtomicBool::new(false), waker))))
    }

    /// Ends every wait that names it, now or later, with [`VerbsError::Cancelled`].
    pub fn cancel(&self) {
        if !self.0.0.swap(true, Ordering::SeqCst) {
            let _ = self.0.1.owned().map(|waker| waker.write(1));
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
        if self.canceller.is_some_and(Canceller::is_cancelled) {
            return Err(VerbsError::Cancelled);
        }
        Ok(())
    }
}

impl From<Duration> for Wait<'_> {
    fn from(limit: Duration) -> Self {
        Wait::within(limit)
    }
}

/// One descriptor for all that can end a wait on an object.
///
/// One waiter at a time, the leader, sleeps on it. Each of the others has an eventfd of its own,
/// since a waiter could otherwise consume a wake-up that was meant for another.
#[derive(Debug)]
pub(super) struct Signal {
    owner: Process,
    epoll: Epoll,
    waker: EventFd,
    failure: OnceLock<VerbsError>,
    waiters: Mutex<Waiters>,
}

#[derive(Debug, Default)]
struct Waiters {
    has_leader: bool,
    followers: Vec<Arc<EventFd>>,
}

impl Signal {
    /// Readable while `source` is, or after [`Signal::wake`].
    pub fn new(source: Option<BorrowedFd<'_>>) -> Result<Arc<Signal>, VerbsError> {
        let waker = new_waker()?;
        let epoll = poll::any_of(source.into_iter().chain([waker.as_fd()]))
            .map_err(VerbsError::os("create an epoll descriptor"))?;
        Ok(Arc::new(Signal {
            owner: Process::current(),
            epoll,
            waker,
            failure: OnceLock::new(),
            waiters: Mutex::default(),
        }))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.epoll.0.as_fd()
    }

    /// Has every waiter try again.
    pub fn wake(&self) {
        if self.owner.is_ancestor() {
            return;
        }
        let _ = self.waker.write(1);
        for waker in &lock(&self.waiters).followers {
            let _ = waker.write(1);
        }
    }

    /// The same, from within an attempt, if anyone else waits.
    pub fn wake_others(&self) {
        if !lock(&self.waiters).followers.is_empty() {
            self.wake();
        }
    }

    /// Ends every wait, now or later.
    pub fn fail(&self, why: VerbsError) {
        let _ = self.failure.set(why);
        self.wake();
    }

    #[inline]
    pub fn check(&self) -> Result<(), VerbsError> {
        self.owner.check()?;
        self.failure().map_or(Ok(()), |why| Err(why.clone()))
    }

    #[inline]
    pub fn failure(&self) -> Option<&VerbsError> {
        self.failure.get()
    }

    /// Makes the waker unreadable, unless the object has failed.
    pub fn clear(&self) -> Result<(), VerbsError> {
        self.owner.check()?;
        let _ = self.waker.read();
        self.check().inspect_err(|_| self.wake())
    }

    /// Repeats `attempt`, sleeping in between, until it gives something.
    pub fn wait<T>(
        &self,
        wait: Wait<'_>,
        mut attempt: impl FnMut() -> Result<Option<T>, VerbsError>,
    ) -> Result<T, VerbsError> {
        self.owner.check()?;
        wait.canceller.map(|it| it.0.1.owned()).transpose()?;
        let deadline = (wait.limit).and_then(|limit| Instant::now().checked_add(limit));
        let (signal, role) = (self, Role::New);
        let mut waiter = Waiter { signal, role };
        loop {
            wait.check()?;
            let still_works = waiter.prepare();
            if let Some(found) = attempt()? {
                return Ok(found);
            }
            still_works?;
            let left = deadline.map(|end| end.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return Err(VerbsError::TimedOut);
            }
            waiter.sleep(left, wait.canceller)?;
        }
    }
}

struct Waiter<'a> {
    signal: &'a Signal,
    role: Role,
}

enum Role {
    New,
    Leader,
    Follower(Arc<EventFd>),
}

impl Waiter<'_> {
    /// Takes the lead if it is free, and clears its own waker.
    fn prepare(&mut self) -> Result<(), VerbsError> {
        let mut all = lock(&self.signal.waiters);
        if !all.has_leader {
            self.leave(&mut all);
            (all.has_leader, self.role) = (true, Role::Leader);
        } else if let Role::New = self.role {
            let waker = Arc::new(new_waker()?);
            all.followers.push(waker.clone());
            self.role = Role::Follower(waker);
        }
        drop(all);
        let Role::Follower(waker) = &self.role else {
            return self.signal.clear();
        };
        let _ = waker.read();
        self.signal.check()
    }

    fn sleep(
        &self,
        left: Option<Duration>,
        canceller: Option<&Canceller>,
    ) -> Result<(), VerbsError> {
        let own = match &self.role {
            Role::Follower(waker) => waker.as_fd(),
            _ => self.signal.descriptor(),
        };
        let other = canceller.map_or(own, |canceller| canceller.0.1.as_fd());
        let mut watched = [own, other].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let timeout = left.map(|left| left.min(Duration::from_secs(3600)).into());
        match ppoll(&mut watched, timeout, None) {
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(errno) => Err(VerbsError::os("wait")(errno)),
        }
    }

    fn leave(&self, all: &mut Waiters) {
        match &self.role {
            Role::New => {}
            Role::Leader => all.has_leader = false,
            Role::Follower(own) => all.followers.retain(|waker| !Arc::ptr_eq(waker, own)),
        }
    }
}

impl Drop for Waiter<'_> {
    /// It may have used up a wake-up that brought something for the others too.
    fn drop(&mut self) {
        let mut all = lock(&self.signal.waiters);
        self.leave(&mut all);
        let is_last = !all.has_leader && all.followers.is_empty();
        drop(all);
        if !is_last {
            self.signal.wake();
        }
    }
}
