//! The reliable multi-packet protocol (IBA 13.6), as state machines with no clock and no I/O.
//!
//! An [`Endpoint`] holds the transfers of one local port.

mod endpoint;
mod error;
mod inbound;
mod key;
mod linger;
mod options;
mod outbound;
mod outbox;
mod receiver;
mod sender;
mod table;
#[cfg(test)]
mod tests;

use madrigal_wire::{Mad, RmppHeader};

pub use endpoint::Endpoint;
pub use error::RmppError;
pub use options::{Limits, SendOptions};
pub use outbox::Event;

/// Whether `mad` is a packet of a transfer, and so belongs to an [`Endpoint`].
///
/// Ask this before routing: an acknowledgement of a response looks like a request.
#[inline]
pub fn is_active(mad: &Mad) -> bool {
    mad.class().has_rmpp() && RmppHeader::parse(mad).active
}
