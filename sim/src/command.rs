//! The changes that can be made to a running fabric, by the Rust API and by text alike.

use std::time::Duration;

use madrigal_classes::RegisterTransport;
use madrigal_probes::{Fact, Rate, Value};
use madrigal_wire::{Guid, Lid, PortState};

use crate::ControlError;

/// The longest delay or service time.
const LONGEST: Duration = Duration::from_secs(3600);

/// A probability, or another share from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Chance(f64);

impl Chance {
    pub fn new(probability: f64) -> Result<Chance, ControlError> {
        match probability {
            0.0..=1.0 => Ok(Chance(probability)),
            _ => Err(ControlError::Usage(format!(
                "a probability is from 0 to 1, not {probability}"
            ))),
        }
    }

    pub fn get(self) -> f64 {
        self.0
    }

    pub fn is_possible(self) -> bool {
        self.0 > 0.0
    }

    /// Draws a number only if it matters, so that a fault that is off does not shift the others.
    pub fn happens(self, random: &mut fastrand::Rng) -> bool {
        self.is_possible() && random.f64() < self.0
    }
}

/// A time short enough that sums of it cannot overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Span(Duration);

impl Span {
    pub fn new(time: Duration) -> Result<Span, ControlError> {
        if time > LONGEST {
            return Err(ControlError::Usage(format!(
                "a time is at most an hour, not {time:?}"
            )));
        }
        Ok(Span(time))
    }

    #[inline]
    pub fn get(self) -> Duration {
        self.0
    }
}

/// What answers the requests of one node, one after another.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Processor {
    /// Zero if nodes answer at once.
    pub service_time: Span,
    /// The requests that it holds, with the one being served.
    pub depth: u32,
}

impl Processor {
    pub const DEFAULT_DEPTH: u32 = 64;

    pub fn new(service_time: Duration, depth: u32) -> Result<Processor, ControlError> {
        if depth == 0 {
            return Err(ControlError::Usage(
                "a queue holds at least 1 request, not 0".into(),
            ));
        }
        Ok(Processor {
            service_time: Span::new(service_time)?,
            depth,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Command {
    Loss(Chance),
    Duplication(Chance),
    Reordering(Chance, Span),
    Delay(Span),
    Busy(Chance),
    Processor(Processor),
    Seed(u64),
    /// The mean share of each link that is in use.
    Traffic(Chance),
    /// On the node with this name.
    Node(String, NodeCommand),
    Heal,
    Statistics,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KeyKind {
    Management,
    Vendor,
    Performance,
}

/// Something of register access that a device's firmware may lack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Feature {
    Transport(RegisterTransport),
    InfinibandPorts,
    Microwatts,
    Register(u16),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NodeCommand {
    LinkDown(u8),
    LinkUp(u8),
    /// Port 0 is the node, for the facts of a node.
    SetFact(u8, &'static Fact, Value),
    SetRate(u8, Rate),
    SetState(u8, PortState),
    SetLid(u8, Lid),
    SetGuid(Guid),
    /// The outgoing port for a LID.
    SetRoute(Lid, u8),
    Withhold(Feature),
    Silence,
    SilenceServices,
    Busy(u32),
    /// To the node with this name.
    Redirect(String),
    OnlyQp1,
    DenyRaw,
    VirtualFunction,
    SetKey(KeyKind, u64),
    /// The service level of the paths to it.
    SetSl(u8),
    Remove,
    Restore,
}
