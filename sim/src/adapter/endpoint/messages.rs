//! What two endpoints tell each other: the messages of the connection manager.

use madrigal_device::verbs::ConnectParameters;
use madrigal_device::verbs::backend::Offer;
use serde::{Deserialize, Serialize};

use crate::adapter::context::MAX_FETCHES;

/// The private data of each message has a fixed length, and a receiver gets all of it.
pub struct Lengths {
    pub request: usize,
    pub reply: usize,
    pub rejection: usize,
}

impl Lengths {
    pub fn of(is_datagram: bool) -> Lengths {
        let [request, reply, rejection] = match is_datagram {
            true => [180, 136, 136],
            false => [56, 196, 148],
        };
        Lengths {
            request,
            reply,
            rejection,
        }
    }
}

/// What follows a request, which is [`Terms`] and goes by way of the simulator.
#[derive(Serialize, Deserialize)]
pub enum Message {
    Reply(Terms),
    ReadyToUse,
    Reject(Vec<u8>),
}

/// What one end proposes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Terms {
    pub qp: u32,
    pub psn: u32,
    pub responder_resources: u8,
    pub initiator_depth: u8,
    pub retries: u8,
    pub rnr_retries: u8,
    pub data: Vec<u8>,
}

impl Terms {
    pub fn new(offer: &Offer, psn: u32) -> Terms {
        let offered = &offer.parameters;
        Terms {
            qp: offer.qp,
            psn,
            responder_resources: offered.responder_resources,
            initiator_depth: offered.initiator_depth,
            retries: offered.retries,
            rnr_retries: offered.rnr_retries,
            data: offered.data.clone(),
        }
    }

    /// The peer's terms as they bind this end, cut to the widths that their fields have.
    pub fn mirrored(mut self, data_length: usize) -> Terms {
        self.data.resize(data_length, 0);
        Terms {
            qp: self.qp & 0xff_ffff,
            psn: self.psn & 0xff_ffff,
            responder_resources: self.initiator_depth.min(MAX_FETCHES as u8),
            initiator_depth: self.responder_resources.min(MAX_FETCHES as u8),
            retries: self.retries & 7,
            rnr_retries: self.rnr_retries & 7,
            data: self.data,
        }
    }

    pub fn parameters(&self) -> ConnectParameters {
        let mut parameters = ConnectParameters::with_data(&self.data);
        parameters.responder_resources = self.responder_resources;
        parameters.initiator_depth = self.initiator_depth;
        parameters.retries = self.retries;
        parameters.rnr_retries = self.rnr_retries;
        parameters
    }
}
