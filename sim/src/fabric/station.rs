//! What a node has besides subnet management: agents, listening clients and ailments.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use madrigal_classes::{BaseboardAgent, CounterSource, CounterTable, PerfAgent, VendorAgent};
use madrigal_device::DeviceError;
use madrigal_device::driver::Listen;
use madrigal_gsi::{Agent, Verdict, rmpp};
use madrigal_topology::{Node, PortId};
use madrigal_wire::{
    Class, Counter, CounterSet, FirmwareVersion, Mad, Method, RmppHeader, RmppType, SerialNumber,
    VpdRecord,
};

use super::ClientId;
use super::faults::Ailments;
use crate::identity::firmware;

/// The most classes, versions and OUIs for which one client can listen.
const MAX_LISTENS: usize = 1024;

struct Listener {
    client: ClientId,
    port: PortId,
    wants: Listen,
}

impl Listener {
    fn covers(&self, port: PortId, class: Class, oui: u32) -> bool {
        self.port == port
            && self.wants.class == class
            && (self.wants.oui == oui || !class.has_oui())
    }
}

/// A node gets one when it first needs it.
pub(super) struct Station {
    pub ailments: Ailments,
    /// When its management processor will have served all that it holds.
    pub idle_at: Duration,
    pub performance: PerfAgent<CounterTable>,
    /// Unless it has that of its model.
    pub firmware: Option<FirmwareVersion>,
    baseboard: Option<Box<BaseboardAgent>>,
    vendor: Option<Box<VendorAgent>>,
    /// The user's, oldest first.
    agents: Vec<(Class, Box<dyn Agent>)>,
    listeners: Vec<Listener>,
}

/// The counters of a node that has no station, which are all zero.
pub(super) struct Untouched<'a>(pub Node<'a>);

impl Untouched<'_> {
    #[inline(always)]
    pub fn answer(self, mad: &mut Mad) -> Verdict {
        PerfAgent::new(self).answer(mad)
    }
}

impl CounterSource for Untouched<'_> {
    #[inline(always)]
    fn ports(&self) -> RangeInclusive<u8> {
        u8::from(!self.0.is_switch())..=self.0.port_count()
    }

    #[inline(always)]
    fn read(&self, _: u8) -> [u64; Counter::COUNT] {
        [0; Counter::COUNT]
    }

    fn clear(&mut self, _: u8, _: CounterSet) {}
}

impl Station {
    #[cold]
    pub fn new(node: Node) -> Box<Station> {
        Box::new(Station {
            ailments: Ailments::default(),
            idle_at: Duration::ZERO,
            performance: PerfAgent::new(CounterTable::new(Untouched(node).ports())),
            firmware: None,
            baseboard: None,
            vendor: None,
            agents: Vec::new(),
            listeners: Vec::new(),
        })
    }

    /// Whether a general-services request goes straight to the built-in agent.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.ailments.spare_services() && self.agents.is_empty() && self.listeners.is_empty()
    }

    pub fn add_agent(&mut self, class: Class, agent: Box<dyn Agent>) {
        self.agents.push((class, agent));
    }

    pub fn set_serial(&mut self, node: Node, serial: &SerialNumber) {
        self.store::<SerialNumber>(node, serial.bytes());
    }

    pub fn set_firmware(&mut self, node: Node, version: FirmwareVersion) {
        self.firmware = Some(version);
        self.store::<FirmwareVersion>(node, &version.to_short());
        let agent = self.vendor.take().unwrap_or_else(|| vendor(node));
        self.vendor = Some(Box::new(agent.with_firmware(version)));
    }

    fn store<R: VpdRecord>(&mut self, node: Node, bytes: &[u8]) {
        let agent = self.baseboard.get_or_insert_with(|| baseboard(node));
        let stored = agent.load(R::DEVICE, R::OFFSET, bytes);
        stored.expect("a record lies within its device");
    }

    /// Offers a request to the user's agents, and then to the built-in one of its class.
    pub fn answer(&mut self, node: Node, mad: &mut Mad) -> Verdict {
        let class = mad.class();
        for (_, agent) in self
            .agents
            .iter_mut()
            .filter(|(served, _)| *served == class)
        {
            // A panic costs the request, and has been reported by the panic hook.
            match catch_unwind(AssertUnwindSafe(|| agent.answer(mad))) {
                Ok(Verdict::Pass) => {}
                Ok(Verdict::Reply) if super::is_well_formed(mad) => return Verdict::Reply,
                _ => return Verdict::Ignore,
            }
        }
        match class {
            Class::PERFORMANCE => self.performance.answer(mad),
            Class::BASEBOARD => self
                .baseboard
                .get_or_insert_with(|| baseboard(node))
                .answer(mad),
            Class::VENDOR_09 | Class::VENDOR_0A => {
                self.vendor.get_or_insert_with(|| vendor(node)).answer(mad)
            }
            _ => Verdict::Pass,
        }
    }

    /// As in the kernel, each method of a port, class, version and OUI has one owner.
    pub fn listen(
        &mut self,
        client: ClientId,
        port: PortId,
        wants: Listen,
    ) -> Result<(), DeviceError> {
        let is_alike = |other: &Listener| {
            other.covers(port, wants.class, wants.oui) && other.wants.version == wants.version
        };
        let mut rivals = self
            .listeners
            .iter()
            .filter(|other| other.client != client && is_alike(other));
        if rivals.any(|rival| rival.wants.methods & wants.methods != 0) {
            return Err(DeviceError::ClassTaken(wants.class));
        }
        self.listeners
            .retain(|other| other.client != client || !is_alike(other));
        if self
            .listeners
            .iter()
            .filter(|other| other.client == client)
            .count()
            >= MAX_LISTENS
        {
            let cause = format!("one open port listens for at most {MAX_LISTENS} classes");
            return Err(DeviceError::Unusable(cause));
        }
        self.listeners
            .extend((wants.methods != 0).then_some(Listener {
                client,
                port,
                wants,
            }));
        Ok(())
    }

    pub fn forget(&mut self, client: ClientId) {
        self.listeners.retain(|listener| listener.client != client);
    }

    /// The client of `port` that wants an unsolicited MAD. One that named its version comes first.
    pub fn listener(&self, port: PortId, mad: &Mad) -> Option<ClientId> {
        let method = 1u128.checked_shl(mad.method().0.into()).unwrap_or(0);
        let candidates = self
            .listeners
            .iter()
            .filter(|listener| listener.covers(port, mad.class(), mad.oui().unwrap_or(0)));
        let ranked = candidates.filter_map(|Listener { client, wants, .. }| {
            let other_version = wants.version != mad.class_version();
            let other_method = wants.methods & method == 0;
            let is_welcome = (!other_version || wants.any_version)
                && (!other_method || acknowledges_trace(mad, wants));
            is_welcome.then_some(((other_method, other_version), *client))
        });
        ranked
            .min_by_key(|(rank, _)| *rank)
            .map(|(_, client)| client)
    }
}

/// A GetTraceTable is answered as a GetTable, so the ACKs of that answer have the other method.
fn acknowledges_trace(mad: &Mad, wants: &Listen) -> bool {
    let is_control = rmpp::is_active(mad) && RmppHeader::parse(mad).packet_type != RmppType::DATA;
    is_control
        && mad.method() == Method::GET_TABLE
        && wants.methods >> Method::GET_TRACE_TABLE.0 & 1 == 1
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
