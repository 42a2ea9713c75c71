//! What the caller decides: the port's limits, and each message's timeout and retries.

use std::time::Duration;

/// The bounds on what peers can make an [`Endpoint`](super::Endpoint) hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most data in one message, in either direction.
    pub message_bytes: usize,
    /// The most data in all messages still being received.
    pub buffered_bytes: usize,
    /// The most transfers open in each direction.
    pub transfers: usize,
    /// The most ended transfers remembered. The oldest is forgotten first.
    pub lingering: usize,
    /// How many segments a sender may be ahead of the acknowledgements.
    pub window: u16,
    /// How long one transfer may take.
    pub total_time: Duration,
    /// How long a sender may be silent in the middle of a message.
    pub stall_time: Duration,
    /// How long an ended transfer is remembered, so that its repeats are not taken for a new one.
    pub linger_time: Duration,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            message_bytes: 256 << 20,
            buffered_bytes: 1 << 30,
            transfers: 4096,
            lingering: 16_384,
            window: 256,
            total_time: Duration::from_secs(40),
            stall_time: Duration::from_secs(10),
            linger_time: Duration::from_secs(10),
        }
    }
}

/// How one message is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SendOptions {
    /// How long to wait for an acknowledgement. As in Linux, zero or more than 2 s means 2 s.
    pub timeout: Duration,
    /// How often to send again without progress.
    pub retries: u32,
    /// Whether the message is a request whose response may be multi-packet too.
    pub expects_response: bool,
}

impl SendOptions {
    const LONGEST_WAIT: Duration = Duration::from_secs(2);

    pub(super) fn ack_timeout(&self) -> Duration {
        match self.timeout {
            Duration::ZERO => SendOptions::LONGEST_WAIT,
            timeout => timeout.min(SendOptions::LONGEST_WAIT),
        }
    }
}

impl Default for SendOptions {
    fn default() -> SendOptions {
        SendOptions {
            timeout: Duration::from_millis(200),
            retries: 7,
            expects_response: false,
        }
    }
}
