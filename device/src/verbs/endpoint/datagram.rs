//! Endpoints that find a datagram queue pair.

use std::net::SocketAddr;
use std::sync::Arc;

use super::machine::{Machine, Phase, check_data};
use super::{ConnectParameters, DeviceAddress, common_methods};
use crate::verbs::backend::Offer;
use crate::verbs::{AddressVector, QueuePair, VerbsError, Wait};

/// The answer to a lookup.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DatagramPeer {
    /// The way to its port, for an address handle.
    pub vector: AddressVector,
    /// The number of its queue pair.
    pub qp: u32,
    /// That queue pair's key, if an endpoint has prepared it.
    pub qkey: u32,
    /// Its private data, padded with zeros.
    pub data: Vec<u8>,
}

impl DatagramPeer {
    /// The answer that a driver has received.
    pub fn new(vector: AddressVector, qp: u32, qkey: u32, data: Vec<u8>) -> DatagramPeer {
        DatagramPeer {
            vector,
            qp,
            qkey,
            data,
        }
    }
}

/// One lookup of a datagram queue pair, or a listener for them. Clones share it.
///
/// It makes progress only in a wait, and its descriptor turns readable when one is due.
///
/// ```no_run
/// let endpoint = madrigal::Provider::local().datagram_endpoint()?;
/// endpoint.lookup("192.0.2.1:7174".parse()?, b"hello")?;
/// println!("{:?}", endpoint.wait_found(madrigal::verbs::Wait::FOREVER)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct DatagramEndpoint(pub(in crate::verbs) Arc<Machine>);

common_methods!(DatagramEndpoint);

fn offer(qp: u32, qkey: u32, data: &[u8], most_data: usize) -> Result<Offer, VerbsError> {
    check_data(data, most_data)?;
    Ok(Offer {
        qp,
        qkey,
        has_shared_queue: false,
        parameters: ConnectParameters::with_data(data),
    })
}

impl DatagramEndpoint {
    /// Takes a queue pair on its device from Reset to ReadyToSend, with its partition and key.
    ///
    /// # Errors
    /// If the queue pair is of another transport, or on another device.
    pub fn prepare(&self, pair: &QueuePair) -> Result<(), VerbsError> {
        self.0.prepare(pair)
    }

    /// Starts to ask the listener at `peer`, with up to 180 bytes of private data. Then
    /// [`wait_found`](Self::wait_found).
    ///
    /// # Errors
    /// If it is already in use, or the data is too long.
    pub fn lookup(&self, peer: SocketAddr, data: &[u8]) -> Result<(), VerbsError> {
        self.0.connect(None, peer, offer(0, 0, data, 180)?)
    }

    /// Waits for the answer to the lookup.
    ///
    /// # Errors
    /// If the peer refuses or cannot be reached, or the wait times out or is cancelled.
    pub fn wait_found<'a>(&self, wait: impl Into<Wait<'a>>) -> Result<DatagramPeer, VerbsError> {
        self.0.wait(wait.into(), |state| match state.phase {
            _ if state.found.is_some() => Ok(state.found.clone()),
            Phase::Resolving if state.offer.is_some() => Ok(None),
            Phase::Connecting => Ok(None),
            _ => Err(state.refusal("wait for an answer")),
        })
    }

    /// The private data of a request, padded with zeros.
    pub fn peer_data(&self) -> Option<Vec<u8>> {
        self.0.peer_parameters().map(|parameters| parameters.data)
    }

    /// Answers a request with `pair`, and up to 136 bytes of private data.
    ///
    /// The kernel tells the peer the key that [`prepare`](Self::prepare) sets. If `pair` has
    /// another, pass that in `data`.
    ///
    /// # Errors
    /// As [`prepare`](Self::prepare) and [`reject`](Self::reject).
    pub fn accept(&self, pair: &QueuePair, data: &[u8]) -> Result<(), VerbsError> {
        self.prepare(pair)?;
        self.answer(pair.number(), pair.query()?.qkey.unwrap_or(0), data)
    }

    /// The same for any queue pair. Key 0 stands for the usual one.
    pub(in crate::verbs) fn answer(
        &self,
        qp: u32,
        qkey: u32,
        data: &[u8],
    ) -> Result<(), VerbsError> {
        self.0.answer(&offer(qp, qkey, data, 136)?)
    }

    /// Refuses a request, with up to 136 bytes of private data.
    ///
    /// # Errors
    /// If it is not a request that awaits its answer, or the data is too long.
    pub fn reject(&self, data: &[u8]) -> Result<(), VerbsError> {
        check_data(data, 136)?;
        self.0.reject(data)
    }
}
