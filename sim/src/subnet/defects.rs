//! Ports and nodes that are not as they should be: slow, stuck, or with another's address.

use madrigal_probes::probes::link::{self, Link};
use madrigal_probes::{Fact, Rate, RateSet, Value};
use madrigal_topology::{NodeId, PortId};
use madrigal_wire::{Guid, Lid, MlnxExtPortInfo, PortState};

use super::{Stage, Subnet};

impl Subnet {
    /// Mellanox's ExtendedPortInfo of `port`.
    pub(super) fn vendor_info(&self, port: PortId) -> MlnxExtPortInfo {
        let usual = MlnxExtPortInfo::for_speed(self.slot(port).speed);
        let told = self.settings(port).and_then(|settings| settings.vendor);
        let mut info = told.unwrap_or(usual);
        info.set_link_speed_active(usual.link_speed_active());
        info
    }

    /// What `port` supports, and what it is allowed.
    fn rates(&self, port: PortId) -> (RateSet, RateSet) {
        let (info, vendor) = (self.port_info(port), self.vendor_info(port));
        let can = self.port_info(self.end_port(port)).capabilities();
        (
            RateSet::supported(&info, can, &vendor),
            RateSet::enabled(&info, can, &vendor),
        )
    }

    fn set_rates(&mut self, port: PortId, supported: RateSet, enabled: RateSet) {
        let mut vendor = self.vendor_info(port);
        let settings = self.settings_mut(port);
        supported.set_supported(&mut settings.info, &mut vendor);
        enabled.set_enabled(&mut settings.info, &mut vendor);
        settings.vendor = Some(vendor);
        let owner = self.settings_mut(self.end_port(port));
        owner.announced = owner.announced | supported.capabilities();
    }

    /// Runs the link at `port` at `rate`. Its ends still support all that they did.
    pub fn set_rate(&mut self, port: PortId, rate: Rate) {
        for end in [port, self.slot(port).peer] {
            let (supported, enabled) = self.rates(end);
            let info = &mut self.settings_mut(end).info;
            info.set_width(rate.width);
            info.set_speed(rate.speed);
            self.set_rates(end, supported.with(rate), enabled.with(rate));
            let slot = &mut self.slots[end.index()];
            (slot.width, slot.speed) = (rate.width, rate.speed);
        }
    }

    /// Puts both ends of the link at `port`, if that is up, in `state` until it next goes down.
    pub fn set_link_state(&mut self, port: PortId, state: PortState) {
        for end in [port, self.slot(port).peer] {
            self.set_port_state(end, state);
        }
        self.reroute();
    }

    fn set_port_state(&mut self, port: PortId, state: PortState) {
        let stage = match state {
            PortState::Init => Stage::Init,
            PortState::Armed => Stage::Armed,
            PortState::Active => Stage::Active,
            _ => return,
        };
        if self.live_peer(port).is_some() && self.slot(port).stage != stage {
            self.slots[port.index()].stage = stage;
            self.invalidate_routes();
        }
    }

    /// Makes `port` say `value` for one of the facts of its link. Its rate stays as it is, and a physical
    /// state shows only while the link is down.
    pub fn set_link_fact(&mut self, port: PortId, fact: &Fact, value: &Value) {
        let (supported, _) = self.rates(port);
        match *value {
            Value::State(PortState::Down) => self.set_unplugged(port, true),
            Value::State(state) if self.live_peer(port).is_some() => {
                self.set_link_state(port, state)
            }
            Value::PhysicalState(state) => self.settings_mut(port).idle_state = Some(state),
            Value::Rates(rates) if *fact == link::ENABLED => self.set_rates(port, supported, rates),
            Value::Rates(rates) => self.set_rates(port, rates, rates),
            _ => {}
        }
    }

    /// Makes `port` say what a snapshot has of it. [`Subnet::reroute`] must follow.
    pub fn replay_link(&mut self, port: PortId, link: Link) {
        if self.rates(port) != (link.supported, link.enabled) {
            self.set_rates(port, link.supported, link.enabled);
        }
        if link.state == PortState::Down {
            self.settings_mut(port).idle_state = Some(link.physical_state);
        }
        self.set_port_state(port, link.state);
    }

    /// Gives an end port any LID, with no change to the routes.
    pub fn force_lid(&mut self, port: PortId, lid: Lid) {
        self.set_lid(port, lid, self.lmc(port));
    }

    /// Makes `node` give `guid` as its node GUID.
    pub fn claim_guid(&mut self, node: NodeId, guid: Guid) {
        self.claimed_guids.insert(node, guid);
    }
}
