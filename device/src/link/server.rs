//! The simulator's end of the link. No client can make it wait.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::Host;
use super::message::MAX_MESSAGE;
use super::session::Session;
use super::socket::{self, Listener};
use crate::DeviceError;

// Event tokens. A session's socket has an even one, and its doorbell the next.
const WAKER: u64 = 0;
const LISTENER: u64 = 1;
const FIRST_SESSION: u64 = 2;
const DOORBELL: u64 = 1;

/// The most events dealt with in one poll.
const EVENTS: usize = 64;
/// The most connections accepted in one poll. A flood of them must neither hold the server, nor
/// come in faster than their ends are seen.
const ADMISSIONS: usize = EVENTS / 4;

/// Makes [`Server::poll`] return, from any thread.
#[derive(Clone, Debug)]
pub struct Waker(Arc<EventFd>);

impl Waker {
    /// Ends the current or the next poll.
    pub fn wake(&self) {
        // Only a full counter refuses, and that is readable already.
        let _ = self.0.write(1);
    }
}

/// Connects to a [`Server`] in this process. It does not keep the server alive.
#[derive(Clone, Debug)]
pub struct Connector {
    arrivals: mpsc::Sender<OwnedFd>,
    waker: Waker,
}

impl Connector {
    pub(super) fn connect(&self) -> Result<OwnedFd, DeviceError> {
        let (ours, theirs) = socket::pair().map_err(DeviceError::os("reach the simulator"))?;
        self.arrivals
            .send(theirs)
            .map_err(|_| DeviceError::Removed)?;
        self.waker.wake();
        Ok(ours)
    }
}

/// Serves a [`Host`] to any number of clients, on the host's own thread.
pub struct Server {
    epoll: Epoll,
    connector: Connector,
    arrivals: mpsc::Receiver<OwnedFd>,
    listener: Option<Listener>,
    /// Connections may wait at the listener, and no event will tell of them.
    has_callers: bool,
    sessions: HashMap<u64, Session>,
    next_token: u64,
    buffer: Vec<u8>,
}

impl Server {
    /// A server that only [`Connector`]s reach, until it is [bound](Server::bind).
    pub fn new() -> Result<Server, DeviceError> {
        let parts = || {
            let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
            let waker = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?;
            epoll.add(&waker, readable(WAKER))?;
            Ok::<_, Errno>((epoll, Waker(Arc::new(waker))))
        };
        let (epoll, waker) = parts().map_err(DeviceError::os("start the simulator's server"))?;
        let (sender, arrivals) = mpsc::channel();
        Ok(Server {
            epoll,
            connector: Connector {
                arrivals: sender,
                waker,
            },
            arrivals,
            listener: None,
            has_callers: false,
            sessions: HashMap::new(),
            next_token: FIRST_SESSION,
            buffer: vec![0; MAX_MESSAGE],
        })
    }

    /// Also listens at `path`, until the server is dropped. A socket that a killed daemon
    /// left there is replaced; anything else is an error.
    pub fn bind(&mut self, path: &Path) -> Result<(), DeviceError> {
        let listener = Listener::bind(path)?;
        // Edge-triggered, so that running out of descriptors does not become a busy loop.
        let event = EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, LISTENER);
        self.epoll
            .add(&listener.socket, event)
            .map_err(DeviceError::os("watch the socket"))?;
        self.listener = Some(listener);
        Ok(())
    }

    /// A way to connect from within this process.
    pub fn connector(&self) -> Connector {
        self.connector.clone()
    }

    /// A way to end a poll.
    pub fn waker(&self) -> Waker {
        self.connector.waker.clone()
    }

    /// Waits up to `timeout` for a connection, request, doorbell, signal or [`Waker`], and
    /// deals with what has come.
    pub fn poll(
        &mut self,
        host: &mut impl Host,
        timeout: Option<Duration>,
    ) -> Result<(), DeviceError> {
        let mut events = [EpollEvent::empty(); EVENTS];
        let timeout = self.has_callers.then_some(Duration::ZERO).or(timeout);
        let count = match self.wait(&mut events, timeout) {
            Err(Errno::EINTR) => 0,
            waited => waited.map_err(DeviceError::os("wait for clients"))?,
        };
        // A client that closes and reopens must find what it held free, so ends go first.
        let events = &mut events[..count];
        events.sort_by_key(|event| !event.events().contains(EpollFlags::EPOLLHUP));
        for event in events {
            match event.data() {
                WAKER => self.admit_local(),
                LISTENER => self.has_callers = true,
                token => self.attend(host, token),
            }
        }
        self.has_callers = self.has_callers && self.admit_remote();
        Ok(())
    }

    /// Ends the connection of a client that the host has already forgotten. Once the host
    /// has dropped its rings too, the client sees its device as removed.
    pub fn disconnect(&mut self, client: u32) {
        let holds_it = |session: &Session| session.opened.as_ref().map(|port| port.client);
        let found = self
            .sessions
            .iter()
            .find(|(_, session)| holds_it(session) == Some(client));
        if let Some((&token, _)) = found {
            self.forget(token);
        }
    }

    fn wait(&self, events: &mut [EpollEvent], timeout: Option<Duration>) -> Result<usize, Errno> {
        let Some(timeout) = timeout else {
            return self.epoll.wait(events, EpollTimeout::NONE);
        };
        // epoll's own timeout counts in milliseconds.
        let mut any = [PollFd::new(self.epoll.0.as_fd(), PollFlags::POLLIN)];
        if !timeout.is_zero() && ppoll(&mut any, Some(timeout.into()), None)? == 0 {
            return Ok(0);
        }
        self.epoll.wait(events, EpollTimeout::ZERO)
    }

    fn admit_local(&mut self) {
        let _ = self.connector.waker.0.read();
        while let Ok(socket) = self.arrivals.try_recv() {
            self.admit(socket);
        }
    }

    /// True if more may wait.
    fn admit_remote(&mut self) -> bool {
        for _ in 0..ADMISSIONS {
            match self.listener.as_ref().map(|at| at.socket.accept()) {
                Some(Ok((socket, _))) => self.admit(socket.into()),
                Some(Err(error)) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                _ => return false,
            }
        }
        true
    }

    fn admit(&mut self, socket: OwnedFd) {
        make_room_past(&socket);
        if self.epoll.add(&socket, readable(self.next_token)).is_ok() {
            self.sessions.insert(self.next_token, Session::new(socket));
            self.next_token += 2;
        }
    }

    fn attend(&mut self, host: &mut impl Host, event: u64) {
        let token = event & !DOORBELL;
        let Some(session) = self.sessions.get_mut(&token) else {
            return;
        };
        let is_alive = if event == token {
            let watch = |doorbell: &_| self.epoll.add(doorbell, readable(token | DOORBELL));
            session.serve(host, &mut self.buffer, &watch).is_ok()
        } else {
            session.opened.as_ref().is_none_or(|port| {
                host.woken(port.client);
                port.doorbell.clear()
            })
        };
        if !is_alive {
            if let Some(client) = self.forget(token) {
                host.close(client);
            }
            // Someone may have been waiting for the descriptors that are now free.
            self.has_callers = true;
        }
    }

    /// Ends a session, and names its client if it had a port open.
    fn forget(&mut self, token: u64) -> Option<u32> {
        let session = self.sessions.remove(&token)?;
        // Closing is not enough: the host, or a child between fork and exec, may hold them.
        let _ = self.epoll.delete(&session.socket);
        let port = session.opened?;
        let _ = self.epoll.delete(&port.doorbell);
        Some(port.client)
    }
}

fn readable(token: u64) -> EpollEvent {
    EpollEvent::new(EpollFlags::EPOLLIN, token)
}

/// A client takes three descriptors or more, so the usual soft limit of 1,024 is lifted when
/// the `newest` comes near it. Not before, since child processes inherit it.
fn make_room_past(newest: &OwnedFd) {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && newest.as_raw_fd() as u64 > soft / 2
    {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}
