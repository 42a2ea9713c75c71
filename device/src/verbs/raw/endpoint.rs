//! Endpoints for raw queue pairs.

use std::net::SocketAddr;
use std::sync::Arc;

use super::RawQueuePair;
use crate::verbs::backend::Result;
use crate::verbs::endpoint::{Machine, common_methods};
use crate::verbs::{
    ConnectEndpoint, ConnectParameters, DatagramEndpoint, DatagramPeer, DeviceAddress, Transport,
    VerbsError, Wait,
};

/// A [`ConnectEndpoint`] or a [`DatagramEndpoint`] as one type, made from either.
///
/// # Errors
/// Each method fails as its counterpart there does, and if it is only for the other kind.
pub struct RawEndpoint(Arc<Machine>);

/// What is known of an endpoint so far.
#[derive(Debug, Default)]
pub struct EndpointSummary {
    /// Its own address.
    pub local: Option<SocketAddr>,
    /// The other end's.
    pub peer: Option<SocketAddr>,
    /// Where its queue pair has to be made.
    pub device: Option<DeviceAddress>,
    /// What the peer of a connection proposed.
    pub parameters: Option<ConnectParameters>,
    /// What a lookup found.
    pub found: Option<DatagramPeer>,
    /// The private data of the peer's request, answer or refusal.
    pub data: Vec<u8>,
}

impl From<ConnectEndpoint> for RawEndpoint {
    fn from(endpoint: ConnectEndpoint) -> RawEndpoint {
        RawEndpoint(endpoint.0)
    }
}

impl From<DatagramEndpoint> for RawEndpoint {
    fn from(endpoint: DatagramEndpoint) -> RawEndpoint {
        RawEndpoint(endpoint.0)
    }
}

fn no_pair() -> VerbsError {
    VerbsError::invalid("a connection needs a queue pair")
}

common_methods!(RawEndpoint);

impl RawEndpoint {
    /// Takes a queue pair on its device out of Reset.
    pub fn prepare(&self, pair: &RawQueuePair) -> Result<()> {
        self.0.prepare(&pair.0)
    }

    /// Starts a connection, or a lookup, which needs no queue pair.
    pub fn connect(
        &self,
        pair: Option<&RawQueuePair>,
        peer: SocketAddr,
        parameters: &ConnectParameters,
    ) -> Result<()> {
        if let Some(lookup) = self.datagram() {
            return lookup.lookup(peer, &parameters.data);
        }
        let pair = &pair.ok_or_else(no_pair)?.0;
        self.connection()?.connect(pair, peer, parameters)
    }

    /// Answers a request with `pair`.
    pub fn accept(&self, pair: &RawQueuePair, parameters: &ConnectParameters) -> Result<()> {
        match self.datagram() {
            Some(lookup) => lookup.accept(&pair.0, &parameters.data),
            None => self.connection()?.accept(&pair.0, parameters),
        }
    }

    /// Answers a lookup with a queue pair that is known only by its number. Key 0 is the usual one.
    pub fn answer(&self, qp: u32, qkey: u32, data: &[u8]) -> Result<()> {
        self.datagram().ok_or_else(no_pair)?.answer(qp, qkey, data)
    }

    /// Refuses a request.
    pub fn reject(&self, data: &[u8]) -> Result<()> {
        match self.datagram() {
            Some(lookup) => lookup.reject(data),
            None => self.connection()?.reject(data),
        }
    }

    /// Waits until the connection is made, or the lookup answered.
    pub fn wait_ready(&self, wait: Wait) -> Result<()> {
        match self.datagram() {
            Some(lookup) => lookup.wait_found(wait).map(drop),
            None => self.connection()?.wait_connected(wait),
        }
    }

    /// Its connection, to end or to watch.
    pub fn connection(&self) -> Result<ConnectEndpoint> {
        if self.0.transport == Transport::Datagram {
            return Err(VerbsError::invalid("a datagram endpoint has no connection"));
        }
        Ok(ConnectEndpoint(Arc::clone(&self.0)))
    }

    fn datagram(&self) -> Option<DatagramEndpoint> {
        (self.0.transport == Transport::Datagram).then(|| DatagramEndpoint(Arc::clone(&self.0)))
    }

    /// What is known so far.
    pub fn summary(&self) -> EndpointSummary {
        self.0.summary()
    }
}
