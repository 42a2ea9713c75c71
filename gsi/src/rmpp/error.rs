//! How a transfer can fail.

use madrigal_wire::{Class, RmppStatus};

/// Why a multi-packet transfer ended without its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RmppError {
    /// The receiver sent STOP.
    #[error("the peer stopped the transfer: {0}")]
    Stopped(RmppStatus),
    /// The peer sent ABORT.
    #[error("the peer aborted the transfer: {0}")]
    Aborted(RmppStatus),
    /// The peer sent a packet that the protocol forbids.
    #[error("the peer broke the multi-packet protocol: {0}")]
    Violation(RmppStatus),
    /// The receiver did not acknowledge a segment, however often it was sent.
    #[error("segment {segment} was not acknowledged in {tries} tries")]
    Unacknowledged {
        /// The first segment that is missing.
        segment: u32,
        /// How often it was sent.
        tries: u32,
    },
    /// The sender fell silent in the middle of the message.
    #[error("the sender fell silent after {segments} segments")]
    Stalled {
        /// How many segments had arrived in order.
        segments: u32,
    },
    /// The sender began another message under the same transaction id.
    #[error("the sender began another message in the middle of the transfer")]
    Restarted,
    /// The transfer as a whole took longer than allowed.
    #[error("the transfer took too long")]
    TooSlow,
    /// The message is longer than allowed.
    #[error("the message is longer than the limit of {limit} bytes")]
    TooLarge {
        /// The most bytes in one message.
        limit: usize,
    },
    /// The port's unfinished messages together are longer than allowed.
    #[error("unfinished messages fill the port's limit of {limit} bytes")]
    BuffersFull {
        /// The most bytes in all unfinished messages.
        limit: usize,
    },
    /// The port has as many transfers open as allowed.
    #[error("the port already has its limit of {limit} transfers open")]
    TooManyTransfers {
        /// The most transfers in one direction.
        limit: usize,
    },
    /// A message with this transaction id is still on its way to the same peer.
    #[error("a transfer with this transaction id and peer is already open")]
    Duplicate,
    /// The class has no RMPP header, so its messages must fit one packet.
    #[error("class {0} has no multi-packet messages")]
    UnsupportedClass(Class),
}

impl RmppError {
    /// What the peer is told, unless it ended the transfer itself.
    pub(super) fn status_for_peer(self) -> Option<RmppStatus> {
        Some(match self {
            RmppError::Stopped(_) | RmppError::Aborted(_) => return None,
            RmppError::Violation(status) => status,
            RmppError::Unacknowledged { .. } => RmppStatus::TOO_MANY_RETRIES,
            RmppError::Stalled { .. } | RmppError::TooSlow => RmppStatus::TOTAL_TIME_TOO_LONG,
            RmppError::TooLarge { .. }
            | RmppError::BuffersFull { .. }
            | RmppError::TooManyTransfers { .. } => RmppStatus::RESOURCES_EXHAUSTED,
            RmppError::Restarted | RmppError::Duplicate | RmppError::UnsupportedClass(_) => {
                RmppStatus::UNSPECIFIED
            }
        })
    }
}
