//! The client's end of a control connection.

#![forbid(unsafe_code)]

use std::fmt;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};

use super::codec::{Codec, shown};
use super::message::{Foreign, MAX_MESSAGE, Request, VERSION, frame, unframe};
use super::{Connector, socket, transport};
use crate::DeviceError;

/// How long a simulator may take over one control request.
const PATIENCE: Duration = Duration::from_secs(10);

/// Where a simulator is.
#[derive(Clone, Debug)]
pub enum Endpoint {
    /// Behind a daemon's socket.
    Socket(PathBuf),
    /// On a thread of this process.
    InProcess(Connector),
}

impl From<PathBuf> for Endpoint {
    fn from(path: PathBuf) -> Endpoint {
        Endpoint::Socket(path)
    }
}

impl From<Connector> for Endpoint {
    fn from(connector: Connector) -> Endpoint {
        Endpoint::InProcess(connector)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Endpoint::Socket(path) => path.display().fmt(f),
            Endpoint::InProcess(_) => f.write_str("the simulator thread"),
        }
    }
}

/// Has the simulator carry out a control command, and gives its reply.
pub fn command(endpoint: &Endpoint, words: &[String]) -> Result<String, DeviceError> {
    let reply: String = Connection::open(endpoint)?.call(&Request::Command(words.to_vec()))?;
    let lines: Vec<_> = reply.split('\n').map(String::from).map(shown).collect();
    Ok(lines.join("\n"))
}

pub struct Connection {
    socket: OwnedFd,
    endpoint: Endpoint,
    sequence: u32,
    pub patience: Duration,
}

impl Connection {
    pub fn open(endpoint: &Endpoint) -> Result<Connection, DeviceError> {
        let socket = match endpoint {
            Endpoint::Socket(path) => {
                socket::connect(path, PATIENCE).map_err(|errno| unreachable_at(path, errno))?
            }
            Endpoint::InProcess(connector) => connector.connect()?,
        };
        Ok(Connection {
            socket,
            endpoint: endpoint.clone(),
            sequence: 0,
            patience: PATIENCE,
        })
    }

    pub fn call<T: Codec>(&mut self, request: &Request) -> Result<T, DeviceError> {
        self.call_for_descriptors(request).map(|(value, _)| value)
    }

    pub fn call_for_descriptors<T: Codec>(
        &mut self,
        request: &Request,
    ) -> Result<(T, Vec<OwnedFd>), DeviceError> {
        self.sequence = self.sequence.wrapping_add(1);
        let message = frame(self.sequence, request);
        if message.len() > MAX_MESSAGE {
            let cause = format!("a request to the simulator is limited to {MAX_MESSAGE} bytes");
            return Err(DeviceError::Protocol(cause));
        }
        transport::send(&self.socket, &message, &[]).map_err(|errno| self.failure(errno))?;
        let deadline = Instant::now() + self.patience;
        let mut buffer = vec![0; MAX_MESSAGE];
        loop {
            let received = self.receive(&mut buffer, deadline);
            let (length, descriptors) = received.map_err(|errno| self.failure(errno))?;
            let (sequence, body) = unframe(&buffer[..length]).map_err(|why| self.foreign(why))?;
            // Any other is the late reply to a call that gave up.
            if sequence == self.sequence {
                let result = <Result<T, DeviceError>>::decode(body);
                let value = result.ok_or_else(|| self.foreign(Foreign::Protocol))??;
                return Ok((value, descriptors));
            }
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
        let endpoint = &self.endpoint;
        match errno {
            Errno::EPIPE | Errno::ECONNRESET | Errno::ENOTCONN => DeviceError::Removed,
            Errno::EMSGSIZE => self.foreign(Foreign::Protocol),
            Errno::EAGAIN => DeviceError::Protocol(format!(
                "{endpoint} did not answer within {:?}; is the simulator stopped?",
                self.patience
            )),
            _ => DeviceError::os(format!("talk to {endpoint}"))(errno),
        }
    }

    fn foreign(&self, why: Foreign) -> DeviceError {
        let endpoint = &self.endpoint;
        DeviceError::Protocol(match why {
            Foreign::Protocol => format!("{endpoint} is not a madrigal simulator"),
            Foreign::Version(theirs) => format!(
                "the simulator at {endpoint} speaks version {theirs} of the link and this \
                 program version {VERSION}; use the same release of madrigal for both"
            ),
        })
    }
}

fn unreachable_at(path: &Path, errno: Errno) -> DeviceError {
    use std::os::unix::fs::FileTypeExt;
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
