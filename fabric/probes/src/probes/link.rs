//! A port's states, and the rates that it could run at, from its PortInfo.

use madrigal_gsi::{Destination, Request};
use madrigal_wire::{
    LinkSpeed, MELLANOX_OUI, MlnxExtPortInfo, PhysicalState, PortCapabilities, PortInfo, PortState,
};

use crate::{
    Answer, Fact, Facts, Model, Next, Probe, RateSet, Scope, Subject, TargetError, Type, Value,
    Visit,
};

/// Who builds on Mellanox's chips: Mellanox, Voltaire and Bull; and 0, as in simulators. To
/// anyone else that vendor's attributes may mean something else.
pub const MELLANOX_CHIP_VENDORS: [u32; 4] = [MELLANOX_OUI, 0x8f1, 0x119f, 0];

const FACTS: [Fact; 4] = [
    STATE,
    Fact::new("physical_state", Type::PhysicalState),
    SUPPORTED,
    ENABLED,
];

/// A port's logical state.
pub const STATE: Fact = Fact::new("state", Type::State);

/// The rates that a port can run at.
pub const SUPPORTED: Fact = Fact::new("supported", Type::Rates);

/// The rates that a port is allowed, of those that it supports.
pub const ENABLED: Fact = Fact::new("enabled", Type::Rates);

/// Asks by directed route, so it needs no subnet manager.
pub static PROBE: Probe = Probe {
    decides_health: true,
    is_offered: |port| port.port != 0,
    ..Probe::directed(
        ["link", "link state"],
        &FACTS,
        Scope::Port,
        (|visit| Ok(start(visit)), request, absorb),
    )
};

/// The four facts of one end of a link, together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// The logical state.
    pub state: PortState,
    /// The physical state.
    pub physical_state: PhysicalState,
    /// What the port can run at.
    pub supported: RateSet,
    /// What it is allowed to run at.
    pub enabled: RateSet,
}

impl Link {
    /// What a port's attributes say. On a switch, the `capabilities` are those of port 0.
    #[inline]
    pub fn new(info: &PortInfo, capabilities: PortCapabilities, vendor: &MlnxExtPortInfo) -> Link {
        Link {
            state: info.state(),
            physical_state: info.physical_state(),
            supported: RateSet::supported(info, capabilities, vendor),
            enabled: RateSet::enabled(info, capabilities, vendor),
        }
    }
}

/// Whether the port's link might run at FDR10, of which PortInfo says nothing.
pub fn needs_vendor_attribute(port: &Subject, model: Model) -> bool {
    let is_slow = port.has_link && port.speed <= LinkSpeed::Fdr10;
    is_slow && MELLANOX_CHIP_VENDORS.contains(&model.vendor_id)
}

impl Facts {
    /// Sets the four facts of a port's link.
    pub fn set_link(&mut self, link: Link) {
        let values = [
            Value::State(link.state),
            Value::PhysicalState(link.physical_state),
            Value::Rates(link.supported),
            Value::Rates(link.enabled),
        ];
        for (fact, value) in FACTS.iter().zip(values) {
            self.set(fact, value);
        }
    }

    /// Its logical state alone.
    pub fn state(&self) -> Option<PortState> {
        match self.get(&STATE)? {
            Value::State(state) => Some(state),
            _ => None,
        }
    }

    /// The state of a port's link, if it was read.
    pub fn link(&self) -> Option<Link> {
        match FACTS.each_ref().map(|fact| self.get(fact)) {
            [
                Some(Value::State(state)),
                Some(Value::PhysicalState(physical_state)),
                Some(Value::Rates(supported)),
                Some(Value::Rates(enabled)),
            ] => Some(Link {
                state,
                physical_state,
                supported,
                enabled,
            }),
            _ => None,
        }
    }
}

const PORT_0: u32 = 0;
const PORT: u32 = 1;
const FDR10: u32 = 2;

#[derive(Default)]
struct Memory {
    /// They say which fields of a PortInfo are valid. A switch has them in its port 0 alone.
    capabilities: Option<PortCapabilities>,
    /// The ports that wait for the answer about FDR10.
    waiting: Vec<(u8, PortInfo)>,
}

fn start(visit: &mut Visit) -> Next {
    if visit.model.is_switch && visit.memory.of::<Memory>().capabilities.is_none() {
        Next::AskForAll(PORT_0)
    } else {
        Next::Ask(PORT)
    }
}

fn request(to: Destination, port: u8, step: u32) -> Request {
    match step {
        PORT_0 => Request::get::<PortInfo>(to),
        PORT => Request::get::<PortInfo>(to).modifier(port.into()),
        _ => Request::get::<MlnxExtPortInfo>(to).modifier(port.into()),
    }
}

fn absorb(visit: &mut Visit, step: u32, answer: Answer) -> Result<Next, TargetError> {
    let (port, memory) = (visit.subject, visit.memory.of::<Memory>());
    let (info, vendor) = if step == FDR10 {
        let place = memory.waiting.iter().position(|it| it.0 == port.port);
        let place = place.expect("PortInfo is asked for first");
        let (_, info) = memory.waiting.swap_remove(place);
        match answer {
            Ok(response) => (info, *response.attribute()),
            // Chips from before FDR10 refuse the attribute.
            Err(error) if error.is_refusal() => (info, MlnxExtPortInfo::default()),
            Err(error) => return Err(error.into()),
        }
    } else {
        let info: PortInfo = *answer?.attribute();
        if step == PORT_0 || !visit.model.is_switch {
            memory.capabilities = Some(info.capabilities());
        }
        if step == PORT_0 {
            return Ok(Next::Ask(PORT));
        }
        if needs_vendor_attribute(&port, visit.model) {
            memory.waiting.push((port.port, info));
            return Ok(Next::Ask(FDR10));
        }
        (info, MlnxExtPortInfo::default())
    };
    let capabilities = memory.capabilities.unwrap_or_default();
    visit
        .facts
        .set_link(Link::new(&info, capabilities, &vendor));
    Ok(Next::Done)
}
