//! What a node has besides subnet management: agents, listening clients and faults.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use madrigal_classes::{
    BaseboardAgent, CounterSource, CounterTable, PerfAgent, RegisterTransport, VendorAgent,
};
use madrigal_gsi::{Agent, Verdict};
use madrigal_probes::probes::{firmware, serial};
use madrigal_probes::{Fact, Model, Value};
use madrigal_topology::{Node, NodeId, Port};
use madrigal_wire::{
    Attribute, AttributeId, Class, Counter, CounterSet, FirmwareVersion, Mad, PerfCapabilities,
    PortCounters, PortCountersExtended, SerialNumber, VpdRecord, is_modern_device,
};

use super::demands::Demands;
use super::facts::NodeFacts;
use super::faults::NodeFaults;
use super::fec::PortExtendedSpeedsCounters;
use super::listeners::Listeners;
use crate::identity::firmware;

/// The agents of every node. A node gets its own when it first needs them.
pub(crate) struct AgentTable(Vec<Option<Box<NodeAgents>>>);

impl AgentTable {
    pub fn new(nodes: usize) -> AgentTable {
        AgentTable((0..nodes).map(|_| None).collect())
    }

    #[inline]
    pub(super) fn get(&self, node: NodeId) -> Option<&NodeAgents> {
        self.0[node.index()].as_deref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, node: NodeId) -> Option<&mut NodeAgents> {
        self.0[node.index()].as_deref_mut()
    }

    pub(super) fn get_or_make(&mut self, node: Node) -> &mut NodeAgents {
        self.0[node.id().index()].get_or_insert_with(|| NodeAgents::new(node))
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Box<NodeAgents>> {
        self.0.iter_mut().flatten()
    }

    #[inline]
    pub(super) fn faults(&self, node: NodeId) -> NodeFaults {
        self.get(node).map(|it| it.faults).unwrap_or_default()
    }

    /// The firmware version that the agents of `node` report.
    pub fn firmware(&self, node: Node) -> FirmwareVersion {
        let set = self.get(node.id()).and_then(|agents| agents.firmware);
        set.unwrap_or_else(|| firmware(node.device_id()))
    }

    /// What the LinkDownedCounter of `port` shows.
    pub fn link_downs(&self, port: Port) -> u64 {
        let counts = self
            .get(port.node().id())
            .map(|it| it.performance.source().read(port.number()));
        counts.map_or(0, |counts| counts[Counter::LinkDownedCounter.index()])
    }

    pub fn add_counts(&mut self, port: Port, counts: impl IntoIterator<Item = (Counter, u64)>) {
        let table = self.get_or_make(port.node()).performance.source_mut();
        for (counter, amount) in counts {
            table.add(port.number(), counter, amount);
        }
    }
}

pub(super) struct NodeAgents {
    pub faults: NodeFaults,
    pub demands: Demands,
    /// When its management processor will have served all that it holds.
    pub idle_at: Duration,
    pub performance: PerfAgent<CounterTable>,
    /// `None` while it has the usual version of its model.
    firmware: Option<FirmwareVersion>,
    baseboard: Option<Box<BaseboardAgent>>,
    vendor: Option<Box<VendorAgent>>,
    /// The agents that the user added, oldest first.
    added: Vec<(Class, Box<dyn Agent>)>,
    pub listeners: Listeners,
    pub facts: NodeFacts,
}

/// The counters of a node that has no [`NodeAgents`] yet, which are all zero.
pub(super) struct ZeroCounters<'a>(pub Node<'a>);

/// Whether `mad` is for the performance agent's own attributes, which no probe serves.
#[inline(always)]
pub(super) fn is_for_standard_counters(mad: &Mad) -> bool {
    let attributes = [
        AttributeId::CLASS_PORT_INFO,
        PortCounters::ID,
        PortCountersExtended::ID,
    ];
    mad.class() == Class::PERFORMANCE && attributes.contains(&mad.attribute_id())
}

impl ZeroCounters<'_> {
    #[inline(always)]
    pub fn answer(self, mad: &mut Mad) -> Verdict {
        PerfAgent::new(self).answer(mad)
    }
}

impl CounterSource for ZeroCounters<'_> {
    #[inline(always)]
    fn ports(&self) -> RangeInclusive<u8> {
        u8::from(!self.0.is_switch())..=self.0.port_count()
    }

    #[inline(always)]
    fn read(&self, _: u8) -> [u64; Counter::COUNT] {
        [0; Counter::COUNT]
    }

    fn clear(&mut self, _: u8, _: CounterSet) {}

    #[inline(always)]
    fn capabilities(&self) -> PerfCapabilities {
        PerfCapabilities::FULL | super::fec::capability(self.0)
    }
}

impl NodeAgents {
    #[cold]
    fn new(node: Node) -> Box<NodeAgents> {
        let zeros = ZeroCounters(node);
        Box::new(NodeAgents {
            faults: NodeFaults::default(),
            demands: Demands::default(),
            idle_at: Duration::ZERO,
            performance: PerfAgent::new(
                CounterTable::new(zeros.ports()).with_capabilities(zeros.capabilities()),
            ),
            firmware: None,
            baseboard: None,
            vendor: None,
            added: Vec::new(),
            listeners: Listeners::default(),
            facts: NodeFacts::default(),
        })
    }

    /// Whether a general-services request goes straight to the built-in agent.
    #[inline]
    pub fn is_plain(&self) -> bool {
        let has_others = !(self.added.is_empty() && self.listeners.is_empty());
        let is_open = self.demands == Demands::default() && self.facts.withholds_nothing();
        self.faults.leave_services_alone() && !has_others && is_open
    }

    pub fn add_agent(&mut self, class: Class, agent: Box<dyn Agent>) {
        self.added.push((class, agent));
    }

    /// Sets a fact of a port, or with port 0 of the node, in whichever agent answers for it.
    pub fn set_fact(&mut self, node: Node, port: u8, fact: &Fact, value: Value) {
        self.facts.offer(fact.probe(), port);
        match (fact.counter, value) {
            (Some(counter), Value::Count(count)) => {
                self.performance.source_mut().set(port, counter, count);
            }
            (_, Value::Text(text)) if *fact == serial::SERIAL => {
                // One that the register cannot hold is told by a baseboard agent.
                let fits = Model::from(node).has_registers()
                    && (1..=serial::REGISTER_BYTES).contains(&text.len());
                self.facts
                    .set(port, fact, Value::text(if fits { &text } else { b"" }));
                if fits {
                    return;
                }
                self.store::<SerialNumber>(node, &[0; SerialNumber::SIZE]);
                self.store::<SerialNumber>(node, &text);
            }
            (_, Value::Firmware(version)) if *fact == firmware::FIRMWARE => {
                self.firmware = Some(version);
                if self.has_baseboard(node) {
                    self.store::<FirmwareVersion>(node, &version.to_short());
                }
                let agent = self.vendor.take().unwrap_or_else(|| vendor(node));
                self.vendor = Some(Box::new(agent.with_firmware(version)));
            }
            // A count stops at its maximum.
            (_, Value::Count(count)) => {
                let count = count.min(fact.maximum.unwrap_or(u64::MAX));
                self.facts.set(port, fact, Value::Count(count));
            }
            (_, value) => self.facts.set(port, fact, value),
        }
    }

    /// A modern device has one only once it has been given a serial number to tell.
    fn has_baseboard(&self, node: Node) -> bool {
        self.baseboard.is_some() || !is_modern_device(node.vendor_id(), node.device_id())
    }

    fn store<R: VpdRecord>(&mut self, node: Node, bytes: &[u8]) {
        let agent = self.baseboard.get_or_insert_with(|| baseboard(node));
        let stored = agent.load(R::DEVICE, R::OFFSET, bytes);
        stored.expect("a record lies within its device");
    }

    /// Offers a request to the user's agents, and then to the built-in one of its class.
    pub fn answer(&mut self, node: Node, mad: &mut Mad) -> Verdict {
        let class = mad.class();
        for (_, agent) in self.added.iter_mut().filter(|(served, _)| *served == class) {
            // A panic costs the request, and has been reported by the panic hook.
            match catch_unwind(AssertUnwindSafe(|| agent.answer(mad))) {
                Ok(Verdict::Pass) => {}
                Ok(Verdict::Reply) if super::is_well_formed(mad) => return Verdict::Reply,
                _ => return Verdict::Ignore,
            }
        }
        match self.facts.answer(node, mad) {
            Verdict::Pass => {}
            verdict => return verdict,
        }
        match class {
            Class::PERFORMANCE if mad.attribute_id() == PortExtendedSpeedsCounters::ID => {
                Verdict::Pass
            }
            Class::PERFORMANCE => self.performance.answer(mad),
            // Linux refuses for an adapter. What a switch does is unknown, so it does the worst.
            Class::BASEBOARD if !self.has_baseboard(node) && node.is_switch() => Verdict::Ignore,
            Class::BASEBOARD if !self.has_baseboard(node) => Verdict::Pass,
            Class::BASEBOARD => self
                .baseboard
                .get_or_insert_with(|| baseboard(node))
                .answer(mad),
            _ if RegisterTransport::of(mad).is_some() && Model::from(node).has_registers() => {
                Verdict::Pass
            }
            Class::VENDOR_09 | Class::VENDOR_0A => {
                self.vendor.get_or_insert_with(|| vendor(node)).answer(mad)
            }
            _ => Verdict::Pass,
        }
    }
}

fn baseboard(node: Node) -> Box<BaseboardAgent> {
    Box::new(BaseboardAgent::new(node.guid()).with_firmware(firmware(node.device_id())))
}

fn vendor(node: Node) -> Box<VendorAgent> {
    let first_port = node.port(1).map_or(node.guid(), |port| port.guid());
    Box::new(
        VendorAgent::new(node.device_id(), first_port).with_firmware(firmware(node.device_id())),
    )
}
