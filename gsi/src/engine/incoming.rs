//! What a registration's callbacks are given, and what they say back.

use std::sync::Arc;

use madrigal_device::Address;
use madrigal_wire::{Mad, RmppHeader};

use super::Engine;
use crate::{Destination, Request, RequestError, Response};

/// What a callback did with a datagram, which decides who sees it next.
///
/// A Get or Set for which every responder says [`NotFound`](Disposition::NotFound) is
/// answered with status 0x0004.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Disposition {
    /// It was dealt with. Only a trap or a report goes on to later clients.
    Completed,
    /// The client keeps a clone, to answer later. No later client sees it.
    Kept,
    /// It deserves no answer from this client. Later clients see it.
    Rejected,
    /// It is not this client's. Later clients see it.
    NotFound,
}

/// A received datagram or RMPP message. A clone can be answered later, from any thread.
#[derive(Clone, derive_more::Debug)]
#[debug("Incoming({:?} on local port {local_port})", message.datagram)]
pub struct Incoming {
    /// Its own payload is not used.
    pub(crate) message: Box<Response>,
    pub(super) payload: Option<Arc<Vec<u8>>>,
    pub(crate) local_port: u16,
    pub(crate) engine: Arc<Engine>,
}

impl Incoming {
    /// The MAD; of a multi-packet message, the first.
    #[inline]
    pub fn mad(&self) -> &Mad {
        &self.message.datagram.mad
    }

    /// The MAD, to change. Later clients see the change.
    #[inline]
    pub fn mad_mut(&mut self) -> &mut Mad {
        &mut self.message.datagram.mad
    }

    /// All the data of a reassembled message, or else the MAD's data area.
    #[inline]
    pub fn data(&self) -> &[u8] {
        match &self.payload {
            Some(data) => data,
            None => self.mad().data(),
        }
    }

    /// Whether it was reassembled by RMPP, so that the length of its data is exact.
    #[inline]
    pub fn is_rmpp(&self) -> bool {
        self.payload.is_some()
    }

    /// Who sent it.
    #[inline]
    pub fn source(&self) -> &Address {
        &self.message.datagram.address
    }

    /// The port that it came in on: an index into [`Gsi::ports`](crate::Gsi::ports).
    #[inline]
    pub fn local_port(&self) -> u16 {
        self.local_port
    }

    /// Sends the MAD, as it is now, back the way it came. Make it a response first, by
    /// [`Mad::make_response`].
    ///
    /// # Errors
    /// If the MAD is invalid, the port has failed, or too many datagrams wait to be sent.
    #[inline]
    pub fn reply(&self) -> Result<(), RequestError> {
        let mut reply = self.to_sender();
        if self.is_rmpp() {
            RmppHeader::default().emit(reply.mad_mut());
        }
        self.send(&reply)
    }

    /// Like [`Incoming::reply`], with `data` sent by RMPP in place of the MAD's data area.
    ///
    /// # Errors
    /// As for [`Incoming::reply`], or if the class has no RMPP.
    pub fn reply_with(&self, data: Vec<u8>) -> Result<(), RequestError> {
        self.send(&self.to_sender().payload(data))
    }

    #[inline]
    fn send(&self, reply: &Request) -> Result<(), RequestError> {
        let mut state = self.engine.lock();
        state.post(reply, reply.mad.tid(), None)?;
        self.engine.finish(state);
        Ok(())
    }

    #[inline]
    fn to_sender(&self) -> Request {
        let sender = Destination::from(*self.source()).via(self.local_port);
        Request::new(sender, *self.mad())
    }
}

/// The end of one [`Registration::send`](crate::Registration::send).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sent {
    /// The caller's name for it.
    pub token: u64,
    /// The TID as the caller wrote it.
    pub tid: u64,
    /// Success means sent, not answered. For an RMPP message it means acknowledged.
    pub result: Result<(), RequestError>,
}
