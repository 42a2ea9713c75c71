//! The client's end of a control connection.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use madrigal_device::{DeviceError, lock};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};

use super::{listener, transport};
use crate::device::Connection;
use crate::protocol::{Foreign, MAX_MESSAGE, Request, VERSION, encode, frame, unframe};

/// How long a simulator may take over one control request.
const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Client {
    socket: OwnedFd,
    /// What messages call the other end.
    peer: String,
    /// The number of the last request. Threads take turns by its lock.
    sequence: Mutex<u32>,
    pub(super) timeout: Duration,
}

impl Connection for Client {
    fn exchange(&self, request: Request) -> Result<(Vec<u8>, Vec<OwnedFd>), DeviceError> {
        let body = encode(&request).ok_or_else(|| {
            let cause = format!("a request to the simulator is limited to {MAX_MESSAGE} bytes");
            DeviceError::Protocol(cause)
        })?;
        let mut sequence = lock(&self.sequence);
        *sequence = sequence.wrapping_add(1);
        let sent = transport::send(&self.socket, &frame(*sequence, &body), &[]);
        sent.map_err(|errno| self.failure(errno))?;
        let deadline = Instant::now() + self.timeout;
        let mut buffer = vec![0; MAX_MESSAGE];
        loop {
            let received = self.receive(&mut buffer, deadline);
            let (length, descriptors) = received.map_err(|errno| self.failure(errno))?;
            let (answered, body) = unframe(&buffer[..length]).map_err(|why| self.foreign(why))?;
            // Any other is the late reply to a call that gave up.
            if answered == *sequence {
                return Ok((body.into(), descriptors));
            }
        }
    }
}

impl Client {
    /// Connects to the simulator that listens at `path`.
    pub fn connect(path: &Path) -> Result<Client, DeviceError> {
        let socket = listener::connect(path, TIMEOUT).map_err(|errno| unreachable_at(path, errno));
        Ok(Client::new(socket?, path.display().to_string()))
    }

    pub(super) fn new(socket: OwnedFd, peer: String) -> Client {
        Client {
            socket,
            peer,
            sequence: Mutex::new(0),
            timeout: TIMEOUT,
        }
    }

    fn receive(
        &self,
        buffer: &mut [u8],
        deadline: Instant,
    ) -> Result<(usize, Vec<OwnedFd>), Errno> {
        loop {
            let left = deadline
                .checked_duration_since(Instant::now())
                .ok_or(Errno::EAGAIN)?;
            let mut readable = [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)];
            let waited = ppoll(&mut readable, Some(left.into()), None);
            match waited.and_then(|_| transport::receive(&self.socket, buffer)) {
                Err(Errno::EAGAIN | Errno::EINTR) => {}
                outcome => return outcome,
            }
        }
    }

    fn failure(&self, errno: Errno) -> DeviceError {
        let peer = &self.peer;
        match errno {
            Errno::EPIPE | Errno::ECONNRESET | Errno::ENOTCONN => DeviceError::Removed,
            Errno::EMSGSIZE => self.foreign(Foreign::Protocol),
            Errno::EAGAIN => DeviceError::Protocol(format!(
                "{peer} did not answer within {:?}; is the simulator stopped?",
                self.timeout
            )),
            _ => DeviceError::os(format!("talk to {peer}"))(errno),
        }
    }

    fn foreign(&self, why: Foreign) -> DeviceError {
        let peer = &self.peer;
        DeviceError::Protocol(match why {
            Foreign::Protocol => format!("{peer} is not a madrigal simulator"),
            Foreign::Version(theirs) => format!(
                "the simulator at {peer} speaks version {theirs} of its protocol and this \
                 program version {VERSION}; restart the simulator from the same release of \
                 madrigal as the program"
            ),
        })
    }
}

fn unreachable_at(path: &Path, errno: Errno) -> DeviceError {
    let is_socket = path
        .metadata()
        .is_ok_and(|file| file.file_type().is_socket());
    let path = path.display();
    let remedy = format!("start one with `madrigal sim serve SOURCE --socket {path}`");
    DeviceError::NoDevice(match errno {
        Errno::ENOENT => format!("there is no simulator's socket at {path}; {remedy}"),
        Errno::ECONNREFUSED if is_socket => format!("the simulator at {path} has ended; {remedy}"),
        Errno::ECONNREFUSED | Errno::EPROTOTYPE => format!("{path} is not a madrigal simulator"),
        Errno::EAGAIN => format!("the simulator at {path} accepts no connection; is it stopped?"),
        _ => return DeviceError::os(format!("connect to the simulator at {path}"))(errno),
    })
}
