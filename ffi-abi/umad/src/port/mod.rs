//! An open port: what the kernel keeps behind a umad descriptor.

#![forbid(unsafe_code)]

mod agents;
mod background;
mod inbox;
mod pending;
mod receive;
mod send;
mod table;
#[cfg(test)]
mod tests;
mod wait;

use std::collections::{HashMap, VecDeque};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use madrigal_device::driver::{PortDriver, Rings};
use madrigal_device::ring::{Consumer, Producer};
use madrigal_device::{Datagram, DeviceError, poll};
use madrigal_gsi::rmpp;
use nix::errno::Errno;
use nix::sys::eventfd::EventFd;

use self::agents::Agents;
pub use self::agents::Registration;
use self::background::Background;
use self::inbox::Inbox;
pub use self::inbox::Message;
use self::pending::{Key, Pending};
pub use self::table::{close, find, open};
use self::wait::Sleepers;
pub use self::wait::{Awaited, Sleeper, await_message};
use crate::fabric::explain;

pub struct Port {
    /// Its number is the port's id. Once exported, it is readable while a message waits.
    descriptor: EventFd,
    /// Whether the descriptor is readable, if it was exported.
    exported: Option<bool>,
    driver: Arc<dyn PortDriver>,
    outgoing: Producer,
    incoming: Consumer,
    /// What found the send ring full.
    backlog: VecDeque<Datagram>,
    ready: Inbox,
    agents: Agents,
    pending: Pending,
    rmpp: rmpp::Endpoint,
    /// The transfers being sent, by token, each with its request if it awaits a response.
    transfers: HashMap<u64, Option<Key>>,
    last_token: u64,
    sleepers: Sleepers,
    background: Background,
    is_dead: bool,
}

impl Port {
    fn new(rings: Rings) -> Result<Port, Errno> {
        Ok(Port {
            descriptor: poll::event()?,
            exported: None,
            driver: rings.driver,
            outgoing: rings.send,
            incoming: rings.receive,
            backlog: VecDeque::new(),
            ready: Inbox::default(),
            agents: Agents::default(),
            pending: Pending::default(),
            rmpp: rmpp::Endpoint::new(rmpp::Limits::default()),
            transfers: HashMap::new(),
            last_token: 0,
            sleepers: Sleepers::default(),
            background: Background::default(),
            is_dead: false,
        })
    }

    #[inline]
    fn id(&self) -> i32 {
        self.descriptor.as_raw_fd()
    }

    pub fn register(&mut self, registration: Registration) -> Result<u8, Errno> {
        let agent = self.agents.add(registration)?;
        if let Some(listen) = self.agents.listen_like(&registration)
            && let Err(error) = self.driver.listen(listen)
        {
            self.agents.remove(agent.into())?;
            return Err(explain(error));
        }
        Ok(agent)
    }

    /// Forgets an agent and its requests.
    pub fn unregister(&mut self, agent: i32) -> Result<(), Errno> {
        let (agent, registration) = self.agents.remove(agent)?;
        self.pending.forget_agent(agent);
        if let Some(listen) = self.agents.listen_like(&registration) {
            // Only a simulator that is gone refuses, and that delivers nothing more.
            let _ = self.driver.listen(listen);
        }
        Ok(())
    }

    /// Makes the port's id a descriptor that a program can poll.
    pub fn export(&mut self) -> Result<(), Errno> {
        self.exported.get_or_insert(false);
        self.notify();
        self.start_thread()
    }

    #[cold]
    fn fail(&mut self, cause: DeviceError) {
        if !std::mem::replace(&mut self.is_dead, true) {
            explain(cause);
        }
    }
}
