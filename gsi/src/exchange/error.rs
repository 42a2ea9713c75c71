//! How a request failed.

use std::fmt;
use std::sync::Arc;

use madrigal_device::DeviceError;
use madrigal_wire::{AttributeId, Class, Method, Status};

use super::{Destination, Request, Response};
use crate::rmpp::RmppError;

/// Why a request failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No try was answered.
    #[error("no answer")]
    TimedOut,
    /// It was never sent: the destination had just ignored every try of the same kind of
    /// request ahead of it.
    #[error("not sent, since the destination has stopped answering")]
    Unreachable,
    /// The agent answered with this status. Busy means that it stayed busy to the end.
    #[error("{0}")]
    Status(Status),
    /// The agent's redirects led nowhere, or in a circle.
    #[error("cannot follow the redirect: {0}")]
    Redirect(&'static str),
    /// A multi-packet transfer failed.
    #[error("{0}")]
    Rmpp(RmppError),
    /// The local port failed or was removed.
    #[error("{0}")]
    Port(DeviceError),
    /// Too many datagrams already wait for room in the send ring.
    #[error("the port's send queue is full")]
    QueueFull,
    /// The caller gave it up.
    #[error("cancelled")]
    Cancelled,
    /// It cannot be sent as it is.
    #[error("invalid request: {0}")]
    Invalid(&'static str),
}

/// A failed request: what was asked of whom, how often, and what came of it.
#[derive(Clone, Debug)]
pub struct RequestError(Arc<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    destination: Destination,
    class: Class,
    method: Method,
    attribute: AttributeId,
    modifier: u32,
    tries: u32,
    has_unanswered_try: bool,
    response: Option<Response>,
}

impl RequestError {
    /// The failure of a request that was never sent.
    #[cold]
    pub(crate) fn unsent(kind: ErrorKind, request: &Request) -> RequestError {
        RequestError::new(kind, request, 0, false, None)
    }

    /// For a request that was made before a fork, of which the child knows no more.
    #[cold]
    pub(crate) fn inherited(forked: DeviceError) -> RequestError {
        RequestError::unsent(ErrorKind::Port(forked), &Request::blank())
    }

    #[cold]
    pub(crate) fn new(
        kind: ErrorKind,
        request: &Request,
        tries: u32,
        has_unanswered_try: bool,
        response: Option<Response>,
    ) -> RequestError {
        let mad = &request.mad;
        RequestError(Arc::new(Details {
            kind,
            destination: request.destination(),
            class: mad.class(),
            method: mad.method(),
            attribute: mad.attribute_id(),
            modifier: mad.modifier(),
            tries,
            has_unanswered_try,
            response,
        }))
    }

    /// Why it failed.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// The status that the agent refused it with, if that is why it failed.
    pub fn status(&self) -> Option<Status> {
        match self.0.kind {
            ErrorKind::Status(status) => Some(status),
            _ => None,
        }
    }

    /// Whether the agent answered and said no, so that asking again would not help. An agent that
    /// stayed busy has not refused.
    pub fn is_refusal(&self) -> bool {
        self.status().is_some_and(|status| !status.is_busy())
    }

    /// Whether it failed because the destination says nothing.
    pub fn is_silence(&self) -> bool {
        matches!(self.0.kind, ErrorKind::TimedOut | ErrorKind::Unreachable)
    }

    /// Whether the caller gave it up, which says nothing of the destination.
    pub fn is_cancelled(&self) -> bool {
        matches!(self.0.kind, ErrorKind::Cancelled)
    }

    /// Whether a Set, Delete or Send may have been carried out all the same, since one of
    /// its tries was never answered.
    pub fn is_outcome_unknown(&self) -> bool {
        let can_change = matches!(self.0.method, Method::SET | Method::DELETE | Method::SEND);
        can_change && self.0.has_unanswered_try
    }

    /// The response that ended it, if one did.
    pub fn response(&self) -> Option<&Response> {
        self.0.response.as_ref()
    }

    /// Where it was going.
    pub fn destination(&self) -> &Destination {
        &self.0.destination
    }

    /// Its class.
    pub fn class(&self) -> Class {
        self.0.class
    }

    /// Its method.
    pub fn method(&self) -> Method {
        self.0.method
    }

    /// Its attribute.
    pub fn attribute(&self) -> AttributeId {
        self.0.attribute
    }

    /// How often it was sent.
    pub fn tries(&self) -> u32 {
        self.0.tries
    }
}

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let it = &*self.0;
        let (class, method, attribute) = (it.class, it.method, it.attribute);
        write!(f, "{}: {} ", it.destination, it.kind)?;
        write!(f, "(class {class}, method {method}, attribute {attribute}")?;
        if it.modifier != 0 {
            write!(f, ", modifier {:#x}", it.modifier)?;
        }
        let unit = if it.tries == 1 { "try" } else { "tries" };
        write!(f, ", {} {unit})", it.tries)
    }
}

impl std::error::Error for RequestError {}
