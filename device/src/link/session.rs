//! The server's side of one control connection.

#![forbid(unsafe_code)]

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use nix::errno::Errno;

use super::codec::Codec;
use super::message::{MAX_MESSAGE, Request, frame, unframe};
use super::{ClientRings, Host, transport};
use crate::DeviceError;
use crate::ring::{Channel, Doorbell, Handoff};

/// The port that a connection has open.
pub struct Opened {
    pub client: u32,
    pub doorbell: Arc<Doorbell>,
    capabilities: u32,
}

pub struct Session {
    pub socket: OwnedFd,
    pub opened: Option<Opened>,
    node: Option<u32>,
}

/// Starts watching a new port's doorbell.
pub type WatchDoorbell<'a> = &'a dyn Fn(&Doorbell) -> Result<(), Errno>;

impl Session {
    pub fn new(socket: OwnedFd) -> Session {
        Session {
            socket,
            opened: None,
            node: None,
        }
    }

    /// Answers one request, if there is one. An error ends the connection: the client is
    /// gone, speaks something else, or does not read its replies.
    pub fn serve(
        &mut self,
        host: &mut impl Host,
        buffer: &mut [u8],
        watch: WatchDoorbell,
    ) -> Result<(), Errno> {
        let length = match transport::receive(&self.socket, buffer) {
            Err(Errno::EAGAIN | Errno::EINTR) => return Ok(()),
            received => received?.0,
        };
        let Ok((sequence, body)) = unframe(&buffer[..length]) else {
            // The header alone tells a client of another version what is wrong.
            transport::send(&self.socket, &frame(0, &()), &[])?;
            return Err(Errno::EPROTO);
        };
        let mut handoff = None;
        let reply = match Request::decode(body).ok_or(Errno::EPROTO)? {
            Request::Attach(node) => reply(sequence, self.attach(host, node.as_deref())),
            Request::Device => reply(sequence, self.node().and_then(|node| host.device(node))),
            Request::Port(port) => reply(sequence, self.at_port(host, port, Host::port)),
            Request::Gids(port) => reply(sequence, self.at_port(host, port, Host::gids)),
            Request::Pkeys(port) => reply(sequence, self.at_port(host, port, Host::pkeys)),
            Request::Open(port) => reply(
                sequence,
                self.open(host, port, watch)
                    .map(|rings| handoff = Some(rings)),
            ),
            Request::Listen(listen) => reply(
                sequence,
                self.port()
                    .and_then(|port| host.listen(port.client, listen)),
            ),
            Request::Capabilities((bits, on)) => {
                reply(sequence, self.set_capabilities(host, bits, on))
            }
            Request::Command(words) => reply(sequence, host.command(&words).map_err(refusal)),
            Request::Bind(port) => reply(sequence, self.bind(host, port)),
            Request::Privilege => reply(sequence, self.node().map(|node| host.is_privileged(node))),
        };
        let descriptors = handoff
            .iter()
            .flat_map(|rings| [&rings.memory, &rings.doorbell]);
        let descriptors: Vec<_> = descriptors.map(AsRawFd::as_raw_fd).collect();
        transport::send(&self.socket, &reply, &descriptors)
    }

    fn attach(&mut self, host: &mut impl Host, node: Option<&str>) -> Result<u8, DeviceError> {
        if self.node.is_some() {
            return Err(refusal("the connection is already attached to a node"));
        }
        let attachment = host.attach(node).map_err(DeviceError::Unusable)?;
        self.node = Some(attachment.node);
        Ok(attachment.port)
    }

    fn node(&self) -> Result<u32, DeviceError> {
        self.node
            .ok_or_else(|| refusal("the connection is not attached to a node"))
    }

    fn port(&mut self) -> Result<&mut Opened, DeviceError> {
        self.opened
            .as_mut()
            .ok_or_else(|| refusal("the connection has no port open"))
    }

    /// Does `action` at a port of the attached node, if it has that port.
    fn at_port<H: Host, T>(
        &self,
        host: &mut H,
        port: u8,
        action: impl FnOnce(&mut H, u32, u8) -> Result<T, DeviceError>,
    ) -> Result<T, DeviceError> {
        let node = self.node()?;
        let info = host.device(node)?;
        let numbers = info.port_numbers();
        if !numbers.contains(&port) {
            return Err(DeviceError::UnknownPort {
                device: info.name,
                port,
                last: *numbers.end(),
            });
        }
        action(host, node, port)
    }

    fn open(
        &mut self,
        host: &mut impl Host,
        port: u8,
        watch: WatchDoorbell,
    ) -> Result<Handoff, DeviceError> {
        if self.opened.is_some() {
            return Err(refusal("the connection already has a port open"));
        }
        let (
            Channel {
                send,
                receive,
                doorbell,
            },
            handoff,
        ) = Channel::create()?;
        watch(&doorbell).map_err(DeviceError::os("watch a doorbell"))?;
        let doorbell = Arc::new(doorbell);
        let rings = ClientRings {
            send,
            receive,
            doorbell: Arc::clone(&doorbell),
        };
        let client = self.at_port(host, port, |host, node, port| host.open(node, port, rings))?;
        self.opened = Some(Opened {
            client,
            doorbell,
            capabilities: 0,
        });
        Ok(handoff)
    }

    fn bind(&mut self, host: &mut impl Host, port: u8) -> Result<u32, DeviceError> {
        let client = self.port()?.client;
        self.at_port(host, port, |host, node, port| host.bind(client, node, port))
    }

    fn set_capabilities(
        &mut self,
        host: &mut impl Host,
        bits: u32,
        on: bool,
    ) -> Result<(), DeviceError> {
        let port = self.port()?;
        port.capabilities = if on {
            port.capabilities | bits
        } else {
            port.capabilities & !bits
        };
        host.set_capabilities(port.client, port.capabilities);
        Ok(())
    }
}

fn refusal(cause: impl Into<String>) -> DeviceError {
    DeviceError::Protocol(cause.into())
}

fn reply<T: Codec>(sequence: u32, result: Result<T, DeviceError>) -> Vec<u8> {
    let message = frame(sequence, &result);
    if message.len() <= MAX_MESSAGE {
        return message;
    }
    let cause = format!("the simulator's reply is longer than the limit of {MAX_MESSAGE} bytes");
    frame(sequence, &Err::<(), _>(refusal(cause)))
}
