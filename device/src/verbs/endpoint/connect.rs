//! Endpoints that join two reliable queue pairs.

use std::net::SocketAddr;
use std::sync::Arc;

use super::machine::{Machine, Phase, check_data};
use super::{DeviceAddress, common_methods};
use crate::verbs::backend::Offer;
use crate::verbs::states::check_width;
use crate::verbs::{QueuePair, VerbsError, Wait};

/// What one end of a connection proposes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConnectParameters {
    /// Private data: up to 56 bytes to connect, 196 to accept. It arrives padded with zeros.
    pub data: Vec<u8>,
    /// At most how many of the peer's reads and atomics this end serves at once. 16 by default.
    pub responder_resources: u8,
    /// At most how many reads and atomics this end has outstanding. 16 by default.
    pub initiator_depth: u8,
    /// How often both ends try again after a timeout, up to the default of 7. The end that
    /// connects decides.
    pub retries: u8,
    /// How often the peer tries again when this end has no receive posted, up to the default
    /// of 7, which is for ever.
    pub rnr_retries: u8,
}

impl Default for ConnectParameters {
    fn default() -> ConnectParameters {
        ConnectParameters::with_data(&[])
    }
}

impl ConnectParameters {
    /// The defaults, with private data.
    pub fn with_data(data: &[u8]) -> ConnectParameters {
        ConnectParameters {
            data: data.to_vec(),
            responder_resources: 16,
            initiator_depth: 16,
            retries: 7,
            rnr_retries: 7,
        }
    }

    fn at_most(mut self, responder_resources: u32, initiator_depth: u32) -> ConnectParameters {
        self.responder_resources = responder_resources.min(self.responder_resources.into()) as u8;
        self.initiator_depth = initiator_depth.min(self.initiator_depth.into()) as u8;
        self
    }

    fn offer(&self, pair: &QueuePair, most_data: usize) -> Result<Offer, VerbsError> {
        check_data(&self.data, most_data)?;
        check_width("retries", self.retries.into(), 3)?;
        check_width("rnr_retries", self.rnr_retries.into(), 3)?;
        let limits = pair.domain().context().limits()?;
        Ok(Offer {
            qp: pair.number(),
            qkey: 0,
            has_shared_queue: pair.0.queues.shared.is_some(),
            parameters: (self.clone())
                .at_most(limits.max_responder_resources, limits.max_initiator_depth),
        })
    }
}

/// One end of a reliable connection, or a listener for them. Clones share it.
///
/// It takes its queue pair through its states and keeps it alive. It makes progress only in a
/// wait, and its descriptor turns readable when one is due. Dropping it disconnects.
///
/// ```no_run
/// # use madrigal::verbs::{ConnectParameters, QueuePair, Wait};
/// # let pair: QueuePair = unimplemented!();
/// let endpoint = madrigal::Provider::local().connect_endpoint()?;
/// endpoint.connect(&pair, "192.0.2.1:7174".parse()?, &ConnectParameters::default())?;
/// endpoint.wait_connected(Wait::FOREVER)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ConnectEndpoint(pub(in crate::verbs) Arc<Machine>);

common_methods!(ConnectEndpoint);

impl ConnectEndpoint {
    /// Takes a queue pair on its device from Reset to Init, so that receives can be posted
    /// before the connection is made.
    ///
    /// # Errors
    /// If the queue pair is of another transport, or on another device.
    pub fn prepare(&self, pair: &QueuePair) -> Result<(), VerbsError> {
        self.0.prepare(pair)
    }

    /// Starts to connect `pair` to the listener at `peer`. Then
    /// [`wait_connected`](Self::wait_connected).
    ///
    /// # Errors
    /// If it is already in use, a parameter is out of range, or the queue pair does not suit it.
    pub fn connect(
        &self,
        pair: &QueuePair,
        peer: SocketAddr,
        parameters: &ConnectParameters,
    ) -> Result<(), VerbsError> {
        self.0
            .connect(Some(pair), peer, parameters.offer(pair, 56)?)
    }

    /// Accepts a request on `pair`. Then [`wait_connected`](Self::wait_connected).
    ///
    /// # Errors
    /// If it is not a request that awaits its answer, or as [`connect`](Self::connect).
    pub fn accept(
        &self,
        pair: &QueuePair,
        parameters: &ConnectParameters,
    ) -> Result<(), VerbsError> {
        let mut offer = parameters.offer(pair, 196)?;
        if let Some(asked) = self.peer_parameters() {
            let (resources, depth) = (asked.responder_resources, asked.initiator_depth);
            offer.parameters = offer.parameters.at_most(resources.into(), depth.into());
        }
        self.0.accept(pair, &offer)
    }

    /// Refuses a request, with up to 148 bytes of private data.
    ///
    /// # Errors
    /// If it is not a request that awaits its answer, or the data is too long.
    pub fn reject(&self, data: &[u8]) -> Result<(), VerbsError> {
        check_data(data, 148)?;
        self.0.reject(data)
    }

    /// What the peer's request or acceptance said. Its two depths are as seen from this end:
    /// the most that this end may use.
    pub fn peer_parameters(&self) -> Option<ConnectParameters> {
        self.0.peer_parameters()
    }

    /// Waits until the connection is made, or has failed.
    ///
    /// # Errors
    /// If the peer refuses or cannot be reached, or the wait times out or is cancelled.
    pub fn wait_connected<'a>(&self, wait: impl Into<Wait<'a>>) -> Result<(), VerbsError> {
        self.0.wait(wait.into(), |state| match state.phase {
            _ if state.was_connected => Ok(Some(())),
            Phase::Resolving | Phase::Connecting if state.pair.is_some() => Ok(None),
            _ => Err(state.refusal("wait for a connection")),
        })
    }

    /// Ends the connection, which flushes the queue pair.
    ///
    /// # Errors
    /// If it was never connected.
    pub fn disconnect(&self) -> Result<(), VerbsError> {
        self.0.disconnect()
    }

    /// Waits until either end has disconnected. The queue pair is then flushed.
    ///
    /// # Errors
    /// If the connection was never made, or the wait times out or is cancelled.
    pub fn wait_disconnected<'a>(&self, wait: impl Into<Wait<'a>>) -> Result<(), VerbsError> {
        self.0.wait(wait.into(), |state| match state.phase {
            Phase::Ended(VerbsError::Disconnected) => Ok(Some(())),
            Phase::Resolving | Phase::Connecting | Phase::Connected if state.pair.is_some() => {
                Ok(None)
            }
            _ => Err(state.refusal("wait for a disconnection")),
        })
    }
}
