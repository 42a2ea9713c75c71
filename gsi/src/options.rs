//! The settings of a dispatcher.

use std::sync::Arc;
use std::time::Duration;

use crate::capture::Capture;
use crate::{Keys, rmpp};

/// How a [`Gsi`](crate::Gsi) treats its ports. The defaults suit a production fabric.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) timeout_us: u32,
    /// Whether the user has chosen it. If not, it grows for SMPs that are slower.
    pub(crate) is_timeout_fixed: bool,
    pub(crate) retries: u8,
    pub(crate) smp: Limits,
    pub(crate) general: Limits,
    pub(crate) rmpp: rmpp::Limits,
    pub(crate) has_manual_callbacks: bool,
    pub(crate) capture: Option<Arc<Capture>>,
    pub(crate) keys: Keys,
    pub(crate) pkey: Option<u16>,
    pub(crate) sl: Option<u8>,
    pub(crate) via: Via,
    pub(crate) allows_vendor_smps: bool,
}

/// Where sweeps get a fabric's topology from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Via {
    /// The nodes themselves, by directed-route SMPs.
    #[default]
    Smp,
    /// The subnet administrator. The dispatcher then refuses every SMP, so it needs no M_Key.
    Sa,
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
            is_timeout_fixed: false,
            retries: 3,
            smp: Limits {
                first_window: 8,
                port: 8,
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
            keys: Keys::default(),
            pkey: None,
            sl: None,
            via: Via::Smp,
            allows_vendor_smps: true,
        }
    }
}

impl Options {
    /// How long to wait for an answer to each try. Default: 500 ms, or for SMPs twice their
    /// recent round trips if that is longer.
    ///
    /// Less than 1 µs counts as 1 µs, and more than an hour as an hour.
    pub fn timeout(mut self, timeout: Duration) -> Options {
        self.timeout_us = timeout_us(timeout);
        self.is_timeout_fixed = true;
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

    /// The most SMPs in the fabric at once from a port, and to one destination; at least 1 each.
    /// Default: 8 and 4. A destination's falls while it drops SMPs, and a port's falls back to 8.
    ///
    /// An SMP counts until it is answered, its try times out, or a later one has long overtaken it.
    /// A port's window never grows past 256, nor on an adapter past 128.
    pub fn smp_window(mut self, port: u16, destination: u16) -> Options {
        (self.smp.port, self.smp.destination) = (port.max(1), destination.max(1));
        self
    }

    /// The same for all other classes. Default: 512 and 8. The port starts at 128.
    pub fn window(mut self, port: u16, destination: u16) -> Options {
        (self.general.port, self.general.destination) = (port.max(1), destination.max(1));
        self
    }

    /// The keys to put into requests. Default: none.
    pub fn keys(self, keys: Keys) -> Options {
        Options { keys, ..self }
    }

    /// What [`keys`](Self::keys) has set.
    pub fn given_keys(&self) -> &Keys {
        &self.keys
    }

    /// The partition of general-services requests whose address has P_Key index 0. The membership
    /// bit is the port's own. Default: the default partition, wherever the port's table has it. The
    /// subnet administrator is always asked in that one.
    pub fn pkey(mut self, pkey: u16) -> Options {
        self.pkey = Some(pkey);
        self
    }

    /// The service level of general-services requests whose address has level 0, from 0 to 15.
    /// Default: that of the [peer](crate::Gsi::set_peers), or else 0.
    pub fn sl(mut self, sl: u8) -> Options {
        self.sl = Some(sl);
        self
    }

    /// What [`sl`](Self::sl) has set.
    pub fn given_sl(&self) -> Option<u8> {
        self.sl
    }

    /// Where sweeps and monitors on this dispatcher get the topology from. Default: SMPs.
    pub fn via(self, via: Via) -> Options {
        Options { via, ..self }
    }

    /// What [`via`](Self::via) has set.
    pub fn topology_source(&self) -> Via {
        self.via
    }

    /// Whether sweeps may send a vendor's own SMPs, without which FDR10 reads as QDR. Default: yes.
    pub fn vendor_smps(mut self, are_allowed: bool) -> Options {
        self.allows_vendor_smps = are_allowed;
        self
    }

    /// What [`vendor_smps`](Self::vendor_smps) has set.
    pub fn allows_vendor_smps(&self) -> bool {
        self.allows_vendor_smps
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
