//! Why a fact is not known.

use std::sync::Arc;

use madrigal_classes::ClassError;
use madrigal_gsi::RequestError;
use madrigal_wire::{Guid, Lid, printable};

/// Why one node or port of a sweep has no result.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// It cannot be addressed.
    #[error("the port has no LID; is a subnet manager running?")]
    NoLid,
    /// It was not asked, since the answer could be another port's.
    #[error("another port has LID {0} too, so an answer could be from either")]
    SharedLid(Lid),
    /// A request failed. A silent node's other ports carry the same error.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// Its VPD, or one of its registers, could not be read.
    #[error(transparent)]
    Vpd(#[from] ClassError),
    /// It was not asked, or its answers were thrown away, for this cause.
    #[error("{0}")]
    Other(Cause),
}

/// Why a fact is unknown, in the form that a snapshot keeps.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[non_exhaustive]
pub enum Cause {
    /// No answer came.
    #[display("no answer")]
    Silent,
    /// No answer came, but so much is lost on the way that the node is not to blame.
    #[display("every request was lost on the way")]
    Lost,
    /// The local port cannot talk to it in its partition.
    #[display(
        "the local port's partition does not reach it: it is no member, or both have limited membership"
    )]
    Partition,
    /// The first nodes that were asked ignored this kind of request, so the others were spared it.
    #[display("the nodes ignore such requests, most likely because a key is wrong or missing")]
    Key,
    /// The sweep was cut short.
    #[display("the sweep was cut short")]
    Stopped,
    /// The port has no LID.
    #[display("the port has no LID")]
    NoLid,
    /// Another port has its LID, so an answer could have been from either.
    #[display("another port has its LID")]
    SharedLid,
    /// The port, or one on the way to it, is not Active.
    #[display("a port on the way is not Active")]
    Inactive,
    /// The peer claims to be this port of a node that is already elsewhere.
    #[display("it claims to be port {_1} of {_0}, which is elsewhere")]
    DuplicateGuid(Guid, u8),
    /// Its LID or its place has changed since discovery, so an answer could have been another's.
    #[display("its LID or its cable has changed, so an answer could be another's")]
    Moved,
    /// No directed route leads to it, so nothing can confirm who answers at its LID.
    #[display("no directed route leads to it, to confirm who has its LID")]
    NoRoute,
    /// The forwarding tables do not carry a request there, or its answer back.
    #[display("the forwarding tables do not lead there and back")]
    NoPath,
    /// It was read twice, and had changed in between.
    #[display("the fabric changed while it was read")]
    Changing,
    /// The port's link is down.
    #[display("its link is down")]
    LinkDown,
    /// A monitor is still waiting for its answer.
    #[display("no answer yet")]
    Pending,
    /// It was left out of the sweep.
    #[display("it was not asked")]
    NotAsked,
    /// Anything else, in words.
    #[display("{}", printable(_0.as_bytes()))]
    Failed(Arc<str>),
}

impl TargetError {
    /// Whether the sweep was [stopped](madrigal_gsi::Client::stop) first, so that the target is
    /// not to blame.
    pub fn is_cancelled(&self) -> bool {
        self.cause() == Cause::Stopped
    }

    /// What it comes down to.
    pub fn cause(&self) -> Cause {
        match self {
            TargetError::NoLid => Cause::NoLid,
            TargetError::SharedLid(_) => Cause::SharedLid,
            TargetError::Request(error) => error.into(),
            TargetError::Vpd(error) => {
                let failed = || Cause::Failed(error.to_string().into());
                error.request().map_or_else(failed, Cause::from)
            }
            TargetError::Other(cause) => cause.clone(),
        }
    }
}

impl From<&RequestError> for Cause {
    fn from(error: &RequestError) -> Cause {
        if error.is_silence() {
            Cause::Silent
        } else if error.is_cancelled() {
            Cause::Stopped
        } else {
            Cause::Failed(error.kind().to_string().into())
        }
    }
}
