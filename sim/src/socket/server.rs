//! The simulator's end of the socket. No client can make it wait.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use madrigal_device::DeviceError;
use madrigal_device::poll::{self, readable};
use madrigal_device::ring::Doorbell;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::epoll::{Epoll, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::eventfd::EventFd;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::listener::{self, Listener};
use super::{Client, transport};
use crate::fabric::ClientId;
use crate::protocol::{MAX_MESSAGE, decode, frame, unframe};
use crate::server::{Multiplexer, Session};

// Event tokens. A session's socket has an even one, and its doorbell the next.
/// The token that [`poll::any_of`] gives.
const WAKER: u64 = 0;
const LISTENER: u64 = 1;
const FIRST_SESSION: u64 = 2;
const DOORBELL: u64 = 1;

/// The most events dealt with in one poll.
const EVENTS: usize = 64;
/// The most connections accepted in one poll. A flood of them must neither hold the server, nor
/// come in faster than their ends are seen.
const ADMISSIONS: usize = EVENTS / 4;

/// Connects to a [`Server`] in this process, and wakes it. It does not keep the server alive.
#[derive(Clone, Debug)]
pub struct Connector {
    arrivals: mpsc::Sender<OwnedFd>,
    waker: Arc<EventFd>,
}

impl Connector {
    /// Ends the current or the next [`Server::poll`].
    pub fn wake(&self) {
        // Only a full counter refuses, and that is readable already.
        let _ = self.waker.write(1);
    }

    pub fn connect(&self) -> Result<Client, DeviceError> {
        let (ours, theirs) = listener::pair().map_err(DeviceError::os("reach the simulator"))?;
        self.arrivals
            .send(theirs)
            .map_err(|_| DeviceError::Removed)?;
        self.wake();
        Ok(Client::new(ours, "the simulator thread".into()))
    }
}

/// One client's connection.
struct Peer {
    socket: OwnedFd,
    session: Session,
    /// The client and the doorbell of its open port.
    port: Option<(ClientId, Arc<Doorbell>)>,
}

/// Serves any number of clients, on the simulator's own thread.
pub struct Server {
    epoll: Epoll,
    pub connector: Connector,
    arrivals: mpsc::Receiver<OwnedFd>,
    listener: Option<Listener>,
    /// Connections may wait at the listener, and no event will tell of them.
    has_backlog: bool,
    peers: HashMap<u64, Peer>,
    next_token: u64,
    buffer: Vec<u8>,
}

impl Server {
    /// A server that only [`Connector`]s reach, until it is [bound](Server::bind).
    pub fn new() -> Result<Server, DeviceError> {
        let failure = || DeviceError::os("start the simulator's server");
        let waker = Arc::new(poll::event().map_err(failure())?);
        let epoll = poll::any_of([waker.as_fd()]).map_err(failure())?;
        let (sender, arrivals) = mpsc::channel();
        Ok(Server {
            epoll,
            connector: Connector {
                arrivals: sender,
                waker,
            },
            arrivals,
            listener: None,
            has_backlog: false,
            peers: HashMap::new(),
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

    /// Waits up to `timeout` for a connection, request, doorbell, signal or [wake](Connector::wake), and
    /// deals with what has come.
    pub fn poll(
        &mut self,
        mux: &mut Multiplexer,
        timeout: Option<Duration>,
    ) -> Result<(), DeviceError> {
        let mut events = [EpollEvent::empty(); EVENTS];
        let timeout = self.has_backlog.then_some(Duration::ZERO).or(timeout);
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
                LISTENER => self.has_backlog = true,
                token => self.attend(mux, token),
            }
        }
        self.has_backlog = self.has_backlog && self.admit_remote();
        Ok(())
    }

    /// Ends the connection of a client that the simulator has evicted. The client then sees its
    /// device as removed.
    pub fn disconnect(&mut self, mux: &mut Multiplexer, client: ClientId) {
        let holds_it = |peer: &Peer| peer.port.as_ref().is_some_and(|port| port.0 == client);
        if let Some((&token, _)) = self.peers.iter().find(|(_, peer)| holds_it(peer)) {
            self.forget(mux, token);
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
        let _ = self.connector.waker.read();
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
            let peer = Peer {
                socket,
                session: Session::default(),
                port: None,
            };
            self.peers.insert(self.next_token, peer);
            self.next_token += 2;
        }
    }

    fn attend(&mut self, mux: &mut Multiplexer, event: u64) {
        let token = event & !DOORBELL;
        let Some(peer) = self.peers.get(&token) else {
            return;
        };
        let is_alive = if event == token {
            self.answer(mux, token).is_ok()
        } else {
            peer.port.as_ref().is_none_or(|(client, doorbell)| {
                mux.activate(*client);
                doorbell.clear()
            })
        };
        if !is_alive {
            if let Some(client) = self.forget(mux, token) {
                mux.hang_up(client);
            }
            // Someone may have been waiting for the descriptors that are now free.
            self.has_backlog = true;
        }
    }

    /// Answers one request, if there is one. An error ends the connection: the client is gone,
    /// speaks something else, or does not read its replies.
    fn answer(&mut self, mux: &mut Multiplexer, token: u64) -> Result<(), Errno> {
        let peer = self.peers.get_mut(&token).ok_or(Errno::ENOTCONN)?;
        let (socket, session) = (&peer.socket, &mut peer.session);
        let length = match transport::receive(socket, &mut self.buffer) {
            Err(Errno::EAGAIN | Errno::EINTR) => return Ok(()),
            received => received?.0,
        };
        let Ok((sequence, body)) = unframe(&self.buffer[..length]) else {
            // The header alone tells a client of another version what is wrong.
            transport::send(socket, &frame(0, &[]), &[])?;
            return Err(Errno::EPROTO);
        };
        let (reply, descriptors) = session.answer(mux, decode(body).ok_or(Errno::EPROTO)?);
        if let (None, Some(port)) = (&peer.port, &session.opened) {
            let doorbell = port.doorbell.upgrade().ok_or(Errno::ENOTCONN)?;
            let (_, doorbell) = peer.port.insert((port.client, doorbell));
            self.epoll.add(doorbell, readable(token | DOORBELL))?;
        }
        descriptors.iter().for_each(make_room_past);
        let descriptors = Vec::from_iter(descriptors.iter().map(AsFd::as_fd));
        transport::send(socket, &frame(sequence, &reply), &descriptors)
    }

    /// Ends a session, and names its client if it had a port open.
    fn forget(&mut self, mux: &mut Multiplexer, token: u64) -> Option<ClientId> {
        let mut peer = self.peers.remove(&token)?;
        peer.session.release(mux);
        // Closing is not enough: the simulator, or a child between fork and exec, may hold them.
        let _ = self.epoll.delete(&peer.socket);
        let (client, doorbell) = peer.port?;
        let _ = self.epoll.delete(&doorbell);
        Some(client)
    }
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
