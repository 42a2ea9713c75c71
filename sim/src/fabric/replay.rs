//! Making a fabric answer as the one in a snapshot did.

use foldhash::HashMap;
use madrigal_classes::CounterTable;
use madrigal_gsi::Verdict;
use madrigal_snapshot::{Cause, Gap, Part, Rate, Snapshot};
use madrigal_topology::{BuildError, Node, NodeId, NodeSpec, Port, Topology, TopologyBuilder};
use madrigal_wire::{
    Attribute, AttributeId, Class, GeneralInfo, Guid, Kind, Mad, NodeType, PerfCapabilities,
    PortCounters, Status,
};

use super::Fabric;
use super::agents::NodeAgents;

/// A locally administered range.
const STAND_IN_GUIDS: u64 = 0x0200_00ff_0000_0000;

/// The snapshot's topology, with an adapter behind each link whose peer is not known.
pub(crate) fn with_stand_ins(snapshot: &Snapshot) -> Result<Topology, BuildError> {
    let topology = snapshot.topology();
    let claim = |gap: &Gap| match gap.cause {
        Cause::DuplicateGuid(_, number) => Some(((gap.node, gap.port?), number.max(1))),
        _ => None,
    };
    let claimed_ports: HashMap<_, _> = snapshot.gaps.iter().filter_map(claim).collect();
    let unused = |guid: &Guid| topology.node_by_guid(*guid).is_none();
    let guids = (STAND_IN_GUIDS..).map(Guid).filter(unused);
    let ports = topology.nodes().flat_map(Node::ports);
    let loose = ports.filter(|port| port.has_link() && !port.is_cabled());

    let mut builder = TopologyBuilder::resume(topology.clone());
    for (near, guid) in loose.zip(guids) {
        let claimed = claimed_ports.get(&(near.node().id(), near.number()));
        let number = claimed.copied().unwrap_or(1);
        let node = builder.add_node(NodeSpec::new(NodeType::Ca, guid, number))?;
        let far = builder.topology().node(node).port(number).map(Port::id);
        let (far, rate) = (far.ok_or(BuildError::NoPorts)?, Rate::of(near));
        builder.set_description(node, b"unidentified");
        builder.set_port_guid(far, guid);
        builder.set_rate(far, rate.width, rate.speed);
        builder.connect(near.id(), far)?;
    }
    Ok(builder.finish())
}

impl Fabric {
    /// Takes on all that `snapshot` knows. The topology must be its [`with_stand_ins`].
    pub fn replay(&mut self, snapshot: &Snapshot) {
        let mut gaps: HashMap<NodeId, Vec<&Gap>> = HashMap::default();
        for gap in &snapshot.gaps {
            gaps.entry(gap.node).or_default().push(gap);
        }
        for node in snapshot.topology().nodes() {
            let gaps = gaps.get(&node.id()).map_or(&[][..], Vec::as_slice);
            replay_services(self.agents_mut(node.id()), snapshot, node, gaps);
            for port in node.port(0).into_iter().chain(node.ports()) {
                self.replay_port(snapshot, port, gaps);
            }
        }
        self.subnet.reroute();
    }

    fn replay_port(&mut self, snapshot: &Snapshot, port: Port, gaps: &[&Gap]) {
        let (id, is_managed) = (port.id(), self.subnet.is_self_managed());
        if let Some(mut link) = snapshot.link(id) {
            // A blank fabric leaves states and LIDs to its subnet manager.
            if !is_managed && port.has_link() {
                link.state = self.subnet.port_info(id).state();
            }
            self.subnet.replay_link(id, link);
        }
        if is_managed && port.end_port().id() == id {
            self.subnet.force_lid(id, port.lid());
        }
        let Some(far) = self.subnet.live_peer(id).filter(|_| !port.is_cabled()) else {
            return;
        };
        let stand_in = self.subnet.node(far);
        let is_here = |gap: &&&Gap| (gap.part, gap.port) == (Part::Peer, Some(port.number()));
        if let Some(&Cause::DuplicateGuid(guid, _)) =
            gaps.iter().find(is_here).map(|gap| &gap.cause)
        {
            return self.subnet.claim_guid(stand_in, guid);
        }
        self.faults.may_silence = true;
        let faults = &mut self.agents_mut(stand_in).faults;
        faults.management_is_silent = true;
        faults.services_are_silent = true;
    }
}

fn replay_services(agents: &mut NodeAgents, snapshot: &Snapshot, node: Node, gaps: &[&Gap]) {
    let identity = snapshot.identity(node.id());
    let has_counters = replay_counters(agents.performance.source_mut(), snapshot, node);
    let cause = |part| {
        gaps.iter()
            .find(|gap| gap.part == part)
            .map(|gap| &gap.cause)
    };
    let has_answered = has_counters || identity.serial.is_some() || identity.firmware.is_some();
    if !has_answered && cause(Part::Counters) == Some(&Cause::Silent) {
        agents.faults.services_are_silent = true;
        return;
    }
    match (identity.serial, cause(Part::Serial)) {
        (Some(serial), _) => agents.set_serial(node, &serial),
        (None, cause) => withhold(agents, Class::BASEBOARD, cause, |_| true),
    }
    let asks_firmware = |mad: &Mad| mad.attribute_id() == GeneralInfo::ID;
    match (identity.firmware, cause(Part::Firmware)) {
        (Some(firmware), _) => agents.set_firmware(node, firmware),
        (None, cause) => withhold(agents, GeneralInfo::CLASS, cause, asks_firmware),
    }
    for gap in gaps.iter().filter(|gap| gap.part == Part::Counters) {
        let port = gap.port;
        withhold(agents, Class::PERFORMANCE, Some(&gap.cause), move |mad| {
            mad.attribute_id() != AttributeId::CLASS_PORT_INFO
                && Some(mad.attribute::<PortCounters>().port_select()) == port
        });
    }
}

/// False if the snapshot has no counters of `node`.
fn replay_counters(table: &mut CounterTable, snapshot: &Snapshot, node: Node) -> bool {
    let mut offered = None;
    for port in node.ports() {
        let Some(counters) = snapshot.counters(port.id()) else {
            continue;
        };
        offered = Some(counters.capabilities() | PerfCapabilities::ALL_PORT_SELECT);
        for (counter, value) in counters.nonzero() {
            table.set(port.number(), counter, value);
        }
    }
    if let Some(capabilities) = offered {
        *table = table.clone().with_capabilities(capabilities);
    }
    offered.is_some()
}

/// Fails the requests that are `meant` as they failed for `cause`; with none, as unsupported.
fn withhold(
    agents: &mut NodeAgents,
    class: Class,
    cause: Option<&Cause>,
    meant: impl Fn(&Mad) -> bool + Send + 'static,
) {
    let status = match cause {
        None => Some(Status::UNSUPPORTED_ATTRIBUTE),
        Some(Cause::Failed(_)) => Some(Status::INVALID_VALUE),
        Some(Cause::Silent) => None,
        // The node was never asked.
        Some(_) => return,
    };
    let agent = move |mad: &mut Mad| match status {
        _ if !meant(mad) => Verdict::Pass,
        Some(status) if mad.kind() == Kind::Request => {
            mad.make_response(status);
            Verdict::Reply
        }
        _ => Verdict::Ignore,
    };
    agents.add_agent(class, Box::new(agent));
}
