//! The settings of a dispatcher.

use std::sync::Arc;
use std::time::Duration;

use crate::capture::Capture;
use crate::rmpp;

/// How a [`Gsi`](crate::Gsi) treats its ports. The defaults suit a production fabric.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) timeout_us: u32,
    pub(crate) retries: u8,
    pub(crate) smp: Limits,
    pub(crate) general: Limits,
    pub(crate) rmpp: rmpp::Limits,
    pub(crate) has_manual_callbacks: bool,
    pub(crate) capture: Option<Arc<Capture>>,
}

/// The most requests in flight, of subnet management or of all other classes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub first_window: u16,
    pub port: u16,
    pub destination: u16,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            timeout_us: 500_000,
            retries: 3,
            smp: Limits {
                first_window: 8,
                port: 256,
                destination: 4,
            },
            general: Limits {
                first_window: 128,
                port: 512,
                destination: 8,
            },
            rmpp: rmpp::Limits::default(),
            has_manual_callbacks: false,
            capture: None,
        }
    }
}

impl Options {
    /// How long to wait for an answer to each try. Default: 500 ms.
    ///
    /// Less than 1 µs counts as 1 µs, and more than an hour as an hour.
    pub fn timeout(mut self, timeout: Duration) -> Options {
        self.timeout_us = timeout_us(timeout);
        self
    }

    /// How often to try again. Default: 3.
    pub fn retries(self, retries: u8) -> Options {
        Options { retries, ..self }
    }

    /// What [`retries`](Self::retries) has set.
    pub fn retry_count(&self) -> u8 {
        self.retries
    }

    /// The most SMPs in flight on a port, and to one destination; at least 1 each.
    /// Default: 256 and 4. The port starts at 8, and grows while answers come.
    ///
    /// A port's window never grows past its default, nor on an adapter past half of that.
    pub fn smp_window(mut self, port: u16, destination: u16) -> Options {
        (self.smp.port, self.smp.destination) = (port.max(1), destination.max(1));
        self
    }

    /// The same for all other classes. Default: 512 and 8. The port starts at 128.
    pub fn window(mut self, port: u16, destination: u16) -> Options {
        (self.general.port, self.general.destination) = (port.max(1), destination.max(1));
        self
    }

    /// The most data in one RMPP message, and the most transfers open in each direction
    /// on a port. Default: 256 MiB and 4,096. No message of more than 3 GiB is sent.
    pub fn rmpp_limits(mut self, message_bytes: usize, transfers: usize) -> Options {
        self.rmpp.message_bytes = message_bytes;
        self.rmpp.buffered_bytes = message_bytes.saturating_mul(4);
        self.rmpp.transfers = transfers;
        self
    }

    /// Runs callbacks, and so wakes futures, only inside
    /// [`Gsi::run_callbacks`](crate::Gsi::run_callbacks): for a program with its own event loop.
    pub fn manual_callbacks(mut self) -> Options {
        self.has_manual_callbacks = true;
        self
    }
}

#[inline]
pub(crate) fn timeout_us(timeout: Duration) -> u32 {
    timeout.as_micros().clamp(1, 3_600_000_000) as u32
}
