//! Making a fabric answer as the one in a snapshot did.

use foldhash::HashMap;
use madrigal_probes::probes::{advice, cable, counters, forwarding, last_down, link, manager};
use madrigal_probes::{Cause, Fact, Probe, ProbeSet, Rate};
use madrigal_snapshot::{FactState, Gap, Part, Place, Snapshot};
use madrigal_topology::{BuildError, Node, NodeSpec, Port, Topology, TopologyBuilder};
use madrigal_wire::{Guid, Lid, NodeType, PerfCapabilities, Status};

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
    let claimed_ports: HashMap<_, _> = snapshot.gaps().iter().filter_map(claim).collect();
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
        for node in snapshot.topology().nodes() {
            replay_services(self.agents_mut(node.id()), snapshot, node);
            for port in node.port(0).into_iter().chain(node.ports()) {
                self.replay_port(snapshot, port);
            }
        }
        self.subnet.reroute();
        // A blank fabric leaves all that to its subnet manager.
        if self.subnet.is_self_managed() {
            self.replay_management(snapshot);
            self.replay_tables(snapshot);
        }
    }

    fn replay_management(&mut self, snapshot: &Snapshot) {
        let ports = || snapshot.places().filter_map(Place::port);
        if snapshot.has_run(&manager::PROBE) {
            let master = ports().find(|&port| snapshot.facts(port).has_master());
            // One that a gap hides is stood in for by the built-in one.
            let may_hide =
                |gap: &Gap| gap.is_in_topology() || gap.part.probe() == Some(&manager::PROBE);
            if master.is_some() || !snapshot.gaps().iter().any(may_hide) {
                self.subnet.place_manager(master.map(Port::id));
            }
        }
        let has_master = ports().any(|port| snapshot.facts(port).has_master());
        if snapshot.has_run(&forwarding::PATHS) {
            self.subnet.forget_paths();
        }
        for port in ports() {
            let is_managed = |fact: &Fact| fact.probe().is_directed && *fact.probe() != link::PROBE;
            let facts = snapshot.facts(port).others().filter(|it| is_managed(it.0));
            for (fact, value) in facts {
                if *fact != manager::MASTER_LID || has_master || !self.subnet.is_self_managed() {
                    self.subnet.set_managed_fact(port.id(), fact, &value);
                }
            }
        }
    }

    /// The tables fit only each other, so they are taken all or none: none if one is missing, or leads through a switch
    /// that did not say what it is.
    fn replay_tables(&mut self, snapshot: &Snapshot) {
        let topology = snapshot.topology();
        let switches = topology.nodes().filter(|node| node.is_switch());
        let table = |switch: Node| {
            let table = snapshot.facts(switch).table(&forwarding::TABLE)?;
            let is_unknown = |number: u8| {
                switch
                    .port(number)
                    .is_some_and(|it| it.has_link() && !it.is_cabled())
            };
            let is_astray =
                |(&number, lid)| is_unknown(number) && topology.port_by_lid(Lid(lid)).is_some();
            (!table.iter().zip(0..).any(is_astray)).then_some((switch.id(), table))
        };
        for (switch, table) in switches
            .map(table)
            .collect::<Option<Vec<_>>>()
            .unwrap_or_default()
        {
            self.subnet.set_table(switch, table);
            for mapping in forwarding::Mapping::all(snapshot.facts(topology.node(switch))) {
                self.subnet.set_mapping(switch, mapping);
            }
        }
    }

    fn replay_port(&mut self, snapshot: &Snapshot, port: Port) {
        let (id, is_managed) = (port.id(), self.subnet.is_self_managed());
        if let Some(mut link) = snapshot.facts(port).link() {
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
        let is_here = |gap: &&Gap| gap.part == Part::Peer && gap.port == Some(port.number());
        let gap = snapshot.gaps_of(port.node()).iter().find(is_here);
        if let Some(&Cause::DuplicateGuid(guid, _)) = gap.map(|gap| &gap.cause) {
            return self.subnet.claim_guid(stand_in, guid);
        }
        self.faults.may_silence = true;
        let faults = &mut self.agents_mut(stand_in).faults;
        faults.management_is_silent = true;
        faults.services_are_silent = true;
    }
}

fn replay_services(agents: &mut NodeAgents, snapshot: &Snapshot, node: Node) {
    let places = || {
        [node.into()].into_iter().chain(
            node.port(0)
                .into_iter()
                .chain(node.ports())
                .map(Place::Port),
        )
    };
    let number = |place: Place| place.port().map_or(0, Port::number);
    agents.facts.replayed = ProbeSet::of(|probe| snapshot.has_run(probe));
    let mut has_answered = false;
    for place in places() {
        let facts = snapshot.facts(place);
        if let Some(counters) = facts.counters() {
            let capabilities = counters.capabilities() | PerfCapabilities::ALL_PORT_SELECT;
            let capabilities = capabilities | super::fec::capability(node);
            let table = agents.performance.source_mut();
            *table = table.clone().with_capabilities(capabilities);
        }
        for (fact, value) in facts.iter().filter(|(fact, _)| !fact.probe().is_directed) {
            has_answered = true;
            if fact.counter.is_none() || value.as_count() != Some(0) {
                agents.set_fact(node, number(place), fact, value);
            }
        }
    }
    let is_silence =
        |gap: &Gap| gap.part.probe() == Some(&counters::PROBE) && gap.cause == Cause::Silent;
    if !has_answered && snapshot.gaps_of(node).iter().any(is_silence) {
        agents.faults.services_are_silent = true;
        return;
    }
    // Requests fail as they failed then. Those that were never made get the usual answers.
    for (place, probe) in places().flat_map(|place| Probe::all().map(move |it| (place, it))) {
        let status = match snapshot.fact(place, probe.facts[0].name) {
            _ if probe.is_directed || snapshot.facts(place).has_any_of(probe) => continue,
            _ if probe.scope != place.subject().scope || !(probe.is_offered)(&place.subject()) => {
                continue;
            }
            // For these, a device that has nothing to say answers with zeros.
            FactState::NotOffered
                if [&cable::PROBE, &last_down::PROBE, &advice::PROBE].contains(&probe) =>
            {
                continue;
            }
            FactState::NotOffered => Some(Status::UNSUPPORTED_ATTRIBUTE),
            FactState::Unknown(Cause::Failed(_)) => Some(Status::INVALID_VALUE),
            FactState::Unknown(Cause::Silent) => None,
            _ => continue,
        };
        agents.facts.withhold(probe, number(place), status);
    }
}
