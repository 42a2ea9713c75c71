//! The access registers of present-day devices.

use madrigal_classes::{RegisterAgent, RegisterRefusal, RegisterTransport};
use madrigal_gsi::Verdict;
use madrigal_probes::probes::{
    bit_errors, firmware, last_down, optics, retransmissions, temperature,
};
use madrigal_probes::{Facts, INFINIBAND_PORT, Model, Probe, Scope, Value};
use madrigal_topology::{Node, NodeId};
use madrigal_wire::{
    Attribute, AttributeId, Class, GeneralCapabilities, GeneralInfo, Mad, PhysicalState, Register,
    Status,
};

use super::{Fabric, port_registers};
use crate::command::Feature;

pub(super) const CR_SPACE_BY_SMP: AttributeId = AttributeId(0xff50);

/// The codes of the reasons for which the simulator's own links go down.
const UNPLUGGED: u16 = 23;
const DISABLED: u16 = 22;

/// A switch's own number for a port. It is never the same, so that a mix-up shows.
pub(super) fn local_port(model: Model, port: u8) -> Option<u8> {
    let (last, ports) = (model.last_local_port(), model.physical_ports());
    let step = if ports <= last / 2 { 2 } else { 1 };
    match port {
        _ if !(1..=ports.min(last)).contains(&port) => None,
        _ if model.is_switch => Some(last + 1 - step * port),
        _ => Some(port),
    }
}

impl Fabric {
    /// All that the registers of a port say, or with port 0 those of the node.
    pub(super) fn facts_of(&self, node: Node, number: u8) -> Facts {
        let agents = self.agents.get(node.id());
        let mut facts = match agents {
            Some(agents) => agents.facts.of(node, number),
            None => super::facts::usual(node, number, None),
        };
        let Some(port) = node.port(number).filter(|_| number != 0) else {
            facts.set(
                &firmware::FIRMWARE,
                Value::Firmware(self.agents.firmware(node)),
            );
            return facts;
        };
        let is_replayed = agents.is_some_and(|it| it.facts.is_replayed(&last_down::PROBE));
        if self.agents.link_downs(port) != 0
            && !is_replayed
            && facts.get(&last_down::REASON).is_none()
        {
            let is_disabled =
                self.subnet.port_info(port.id()).physical_state() == PhysicalState::Disabled;
            let reason = if is_disabled { DISABLED } else { UNPLUGGED };
            facts.set(&last_down::REASON, last_down::REASONS.value(reason));
        }
        facts
    }

    fn lacks(&self, node: NodeId, feature: Feature) -> bool {
        self.agents
            .get(node)
            .is_some_and(|it| it.facts.lacking.contains(&feature))
    }

    /// Adds to a response that has GeneralInfo what the vendor agent does not know.
    pub(super) fn complete_general_info(&self, node: Node, mad: &mut Mad) {
        let is_vendors = [Class::VENDOR_09, Class::VENDOR_0A].contains(&mad.class());
        if is_vendors && mad.attribute_id() == GeneralInfo::ID && mad.status().is_ok() {
            firmware::fill(mad.attribute_mut(), &self.facts_of(node, 0));
            let has = |it| {
                Model::from(node).has_registers() && !self.lacks(node.id(), Feature::Transport(it))
            };
            let capabilities: &mut GeneralCapabilities = mad.attribute_mut();
            capabilities.set_register_blocks(has(RegisterTransport::Blocks));
            capabilities.set_register_tlvs(has(RegisterTransport::VendorTlv));
        }
    }

    /// Answers an SMP if it is for an access register, or for the CR-space that mstflint reads before one.
    pub(super) fn answer_vendor_smp(&mut self, id: NodeId, mad: &mut Mad) -> Verdict {
        // In class 0x0A the words lie at byte 32.
        let (node, words) = (self.subnet.topology().node(id), 72..128);
        if mad.attribute_id() != CR_SPACE_BY_SMP || !Model::from(node).has_registers() {
            return self.answer_register(id, mad);
        }
        let mut twin = Mad::new(Class::VENDOR_0A, mad.method(), AttributeId(0x50));
        twin.set_modifier(mad.modifier());
        twin.bytes_mut()[32..][..words.len()].copy_from_slice(&mad.bytes()[words.clone()]);
        let verdict = self.agents.get_or_make(node).answer(node, &mut twin);
        mad.bytes_mut()[words.clone()].copy_from_slice(&twin.bytes()[32..][..words.len()]);
        mad.make_response(twin.status());
        verdict
    }

    /// Answers a request if it is for an access register, and the node has those.
    pub(super) fn answer_register(&mut self, id: NodeId, mad: &mut Mad) -> Verdict {
        let model = Model::from(self.subnet.topology().node(id));
        match RegisterTransport::of(mad).filter(|_| model.has_registers()) {
            Some(transport) if !self.lacks(id, Feature::Transport(transport)) => {}
            _ => return Verdict::Pass,
        }
        self.statistics.register_requests += 1;
        let mut is_ignored = false;
        let source = |register: &mut Register| {
            let outcome = self.query(id, model, register);
            is_ignored = outcome.is_none();
            outcome.unwrap_or(Ok(()))
        };
        match RegisterAgent::new(source).serve(mad) {
            _ if is_ignored => Verdict::Ignore,
            verdict => verdict,
        }
    }

    /// Fills in a register, or refuses it. Gives nothing if the request is to be ignored.
    fn query(
        &mut self,
        id: NodeId,
        model: Model,
        register: &mut Register,
    ) -> Option<Result<(), RegisterRefusal>> {
        if self.lacks(id, Feature::Register(register.id())) {
            return Some(Err(RegisterRefusal::Register));
        }
        let number = match self.port_of(id, model, register) {
            Ok(number) => number,
            Err(refusal) => return Some(Err(refusal)),
        };
        if register.id() == Register::PDDR && self.lacks(id, Feature::Microwatts) {
            register.set(optics::IN_MICROWATTS, 0);
        }
        let node = self.subnet.topology().node(id);
        let facts = self.facts_of(node, number);
        let scope = if number == 0 {
            Scope::Node
        } else {
            Scope::Port
        };
        let mut probes = Probe::all()
            .filter(|it| it.scope == scope && (model.is_switch || !is_of_switches(it, node)));
        let probe = probes.find(|it| it.fill.is_some_and(|fill| fill(register, &facts)));
        let is_other = port_registers::fill(self, node, number, register);
        match probe.and_then(|probe| self.agents.get(id)?.facts.withheld(probe, number)) {
            Some(Some(Status::INVALID_VALUE)) => return Some(Err(RegisterRefusal::Busy)),
            Some(status) => return status.map(|_| Err(RegisterRefusal::Index)),
            None if probe.is_some() || is_other => {}
            None if register.id() == Register::MTMP => return Some(Err(RegisterRefusal::Index)),
            None => return Some(Err(RegisterRefusal::Register)),
        }
        self.clear(id, number, register, &facts);
        Some(Ok(()))
    }

    /// The InfiniBand port that a query is about, or 0 for the node.
    fn port_of(
        &self,
        id: NodeId,
        model: Model,
        register: &mut Register,
    ) -> Result<u8, RegisterRefusal> {
        let named = register.get(Register::PORT) as u8;
        let ports = || 1..=model.physical_ports();
        let number = match register.id() {
            Register::PLIB | Register::PLLP if !model.is_switch => {
                return Err(RegisterRefusal::Register);
            }
            Register::PDDR | Register::PPCNT if register.get(Register::IS_INFINIBAND_PORT) == 1 => {
                ports().find(|&it| it == named && !self.lacks(id, Feature::InfinibandPorts))
            }
            // Each port has a cage of its own, and those count from 0.
            Register::PMAOS => ports().find(|&it| it - 1 == named),
            0x5000..0x5080 => ports().find(|&it| local_port(model, it) == Some(named)),
            _ => Some(0),
        };
        let number = number.ok_or(RegisterRefusal::Index)?;
        if register.id() == Register::PLIB {
            register.set(INFINIBAND_PORT, number.into());
        }
        Ok(number)
    }

    /// Does what a clearing bit asks for, as a device does even in a query.
    fn clear(&mut self, id: NodeId, number: u8, register: &Register, facts: &Facts) {
        let mut set = |fact, value| self.agents_mut(id).facts.set(number, fact, value);
        if register.id() == Register::PPCNT && register.get(Register::CLEAR_COUNTERS) == 1 {
            set(&retransmissions::RETRANSMISSIONS, Value::Count(0));
            for fact in bit_errors::PROBE
                .facts
                .iter()
                .filter(|it| facts.get(it).is_some())
            {
                set(fact, Value::Number(0.0));
            }
        } else if let (Register::MTMP, 1, Some(now)) = (
            register.id(),
            register.get(Register::RESET_HIGHEST),
            facts.get(&temperature::TEMPERATURE),
        ) {
            set(&temperature::HIGHEST, now);
        }
    }
}

/// Whether a probe of nodes is one that an adapter does not offer.
fn is_of_switches(probe: &Probe, adapter: Node) -> bool {
    probe.scope == Scope::Node && !(probe.is_offered)(&adapter.into())
}
