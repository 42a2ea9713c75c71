//! The state of the links, ports and tables, and the subnet-management agent that changes it.

mod agent;
mod attributes;
mod defects;
mod directed;
mod forwarding;
mod links;
mod managed;
mod names;
mod partitions;
mod planes;
mod settings;
mod walks;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use madrigal_topology::{Node, NodeId, PortId, Routes, Topology};
use madrigal_wire::{Gid, Guid, Lid, LinkSpeed, LinkWidth, PortCapabilities};

pub(crate) use forwarding::PacketKind;
pub(crate) use partitions::{is_same_partition, pkey_matches};
use settings::{PortSettings, SwitchSettings};
use walks::Walks;

/// How far a link has come. Each stage carries all that the one before it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Down,
    Init,
    Armed,
    Active,
}

/// All that forwarding needs of a port, close together.
#[derive(Clone, Copy)]
struct Slot {
    node: NodeId,
    /// The port itself if it has no cable.
    peer: PortId,
    /// The peer's number on its node, or 0 if there is no cable.
    peer_number: u8,
    /// The ports by which the peer's node passes packets on: none, unless it is a switch. With
    /// this and the number, a hop of a directed route reads one slot.
    peer_exits: u8,
    /// Zero on a switch's external ports.
    lid: Lid,
    lmc: u8,
    number: u8,
    port_count: u8,
    is_switch: bool,
    stage: Stage,
    width: LinkWidth,
    speed: LinkSpeed,
    /// By a subnet manager.
    disabled: bool,
    /// By the simulator's user.
    unplugged: bool,
    /// With its whole node.
    removed: bool,
    /// The manager's port reaches it. Only end ports have this set.
    in_service: bool,
}

/// Something that the subnet's manager should hear of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// The link at this port went down.
    LinkDown(PortId),
    /// The link at this port came up.
    LinkUp(PortId),
    /// The manager reaches this end port again, or no longer does.
    Service(PortId, bool),
    /// This end port's CapabilityMask changed.
    Capabilities(PortId),
}

/// A fabric as subnet management sees it.
pub(crate) struct Subnet {
    topology: Topology,
    slots: Vec<Slot>,
    /// What Sets have written, by port. It is empty until the first, which spares a sweep a cache
    /// miss for each port.
    ports: Vec<Option<Box<PortSettings>>>,
    switches: Vec<Option<Box<SwitchSettings>>>,
    switch_count: usize,
    /// What the forwarding tables hold where nobody has written. A blank subnet has none.
    routes: Option<Routes>,
    /// The port that was last the master subnet manager's.
    manager: Option<PortId>,
    /// The MasterSMLID of ports that no Set has reached.
    first_manager_lid: Lid,
    /// The built-in subnet manager still activates links and routes round broken ones.
    self_managed: bool,
    /// No LID, table or link differs from what `routes` was made for.
    routes_are_pristine: bool,
    /// Something other than hosts' cables has changed since `routes` was made.
    needs_routing: bool,
    /// Some end port's P_Key table has been written.
    partitioned: bool,
    /// The ports by LID, once these differ from the topology's.
    renumbered: Option<OnceCell<Vec<Option<PortId>>>>,
    /// The node GUIDs that nodes give in place of their own.
    claimed_guids: BTreeMap<NodeId, Guid>,
    /// The service levels of the paths to nodes, where that is not 0.
    path_sls: BTreeMap<NodeId, u8>,
    managed: managed::Managed,
    /// Whether any port is a plane of an aggregated port.
    has_planes: bool,
    walks: Walks,
    changes: Vec<Change>,
}

impl Subnet {
    /// A subnet that is up and routed. The topology must have its LIDs.
    pub fn configured(topology: Topology) -> Subnet {
        let mut subnet = Subnet::new(topology, Stage::Active);
        subnet.routes = Some(Routes::new(&subnet.topology));
        subnet.manager = subnet.origin();
        subnet.first_manager_lid = subnet.manager.map_or(Lid(0), |port| subnet.lid(port));
        subnet.self_managed = true;
        subnet.routes_are_pristine = true;
        subnet.find_ports_in_service();
        subnet.changes = Vec::new();
        subnet
    }

    /// A subnet just after power-on: links up, but no LIDs and no routes.
    pub fn blank(topology: Topology) -> Subnet {
        let mut subnet = Subnet::new(topology, Stage::Init);
        for slot in &mut subnet.slots {
            (slot.lid, slot.lmc) = (Lid(0), 0);
        }
        subnet.renumbered = Some(OnceCell::new());
        subnet
    }

    fn new(topology: Topology, stage: Stage) -> Subnet {
        let mut slots = Vec::with_capacity(topology.port_slots());
        for node in topology.nodes() {
            push_slots(&mut slots, node, stage);
        }
        let has_planes =
            (topology.nodes().flat_map(Node::ports)).any(|port| port.planes().count() > 1);
        Subnet {
            ports: Vec::new(),
            switches: vec![None; topology.node_count()],
            switch_count: topology.nodes().filter(|node| node.is_switch()).count(),
            has_planes,
            path_sls: BTreeMap::new(),
            managed: Default::default(),
            slots,
            topology,
            routes: None,
            manager: None,
            first_manager_lid: Lid(0),
            self_managed: false,
            routes_are_pristine: false,
            needs_routing: false,
            partitioned: false,
            renumbered: None,
            claimed_guids: BTreeMap::new(),
            walks: Walks::default(),
            changes: Vec::new(),
        }
    }

    /// The nodes and cables. Its LIDs are those at the start.
    #[inline]
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Where clients attach unless they name a node.
    pub fn origin(&self) -> Option<PortId> {
        Some(self.topology.origin()?.end_port().id())
    }

    /// The port of the master subnet manager, or of the last that there was.
    #[inline]
    pub fn manager(&self) -> Option<PortId> {
        self.manager
    }

    /// Whether the manager is, or was last, at the end port `port`.
    pub fn is_manager_at(&self, port: PortId) -> bool {
        self.manager.is_some_and(|it| self.share_address(it, port))
    }

    /// The service level of the paths to `port`.
    pub fn path_sl(&self, port: PortId) -> u8 {
        self.path_sls.get(&self.node(port)).copied().unwrap_or(0)
    }

    pub fn set_path_sl(&mut self, node: NodeId, sl: u8) {
        self.path_sls.insert(node, sl);
    }

    /// Whether the built-in subnet manager is still in charge.
    pub fn is_self_managed(&self) -> bool {
        self.self_managed
    }

    #[inline]
    fn slot(&self, port: PortId) -> &Slot {
        &self.slots[port.index()]
    }

    /// The node that has `port`.
    #[inline]
    pub fn node(&self, port: PortId) -> NodeId {
        self.slot(port).node
    }

    /// Port `number` of the node that has `port`, if it has so many.
    #[inline]
    fn sibling(&self, port: PortId, number: u8) -> Option<PortId> {
        let slot = self.slot(port);
        let first = port.index() - usize::from(slot.number);
        (number <= slot.port_count).then(|| PortId::from_index(first + usize::from(number)))
    }

    /// The port that holds the addresses of `port`: port 0 on a switch, otherwise itself.
    #[inline]
    pub fn end_port(&self, port: PortId) -> PortId {
        let slot = self.slot(port);
        PortId::from_index(port.index() - usize::from(slot.number) * usize::from(slot.is_switch))
    }

    /// The base LID that `port` has now.
    #[inline]
    pub fn lid(&self, port: PortId) -> Lid {
        self.slot(self.end_port(port)).lid
    }

    /// The LMC that `port` has now.
    #[inline]
    pub fn lmc(&self, port: PortId) -> u8 {
        self.slot(self.end_port(port)).lmc
    }

    /// The first GID of `port`.
    pub fn gid(&self, port: PortId) -> Gid {
        let prefix = self.port_info(self.end_port(port)).gid_prefix();
        Gid::new(prefix, self.topology.port(port).guid())
    }

    /// Whether the manager's port reaches `port`.
    #[inline]
    pub fn in_service(&self, port: PortId) -> bool {
        self.slot(self.end_port(port)).in_service
    }

    /// The end port that answers to `lid` now. If several do, the first.
    pub fn port_by_lid(&self, lid: Lid) -> Option<PortId> {
        match &self.renumbered {
            None => self.topology.port_by_lid(lid).map(|port| port.id()),
            Some(index) => *index
                .get_or_init(|| self.index_lids())
                .get(usize::from(lid.0))?,
        }
    }

    fn index_lids(&self) -> Vec<Option<PortId>> {
        let mut index = vec![None; usize::from(Lid::MAX_UNICAST.0) + 1];
        let addressed = self
            .slots
            .iter()
            .enumerate()
            .filter(|(_, slot)| slot.lid.is_unicast());
        for (port, slot) in addressed {
            for owner in index[usize::from(slot.lid.0)..]
                .iter_mut()
                .take(1 << slot.lmc)
            {
                owner.get_or_insert(PortId::from_index(port));
            }
        }
        index
    }

    fn set_lid(&mut self, port: PortId, lid: Lid, lmc: u8) {
        let slot = &mut self.slots[port.index()];
        if (slot.lid, slot.lmc) != (lid, lmc) {
            (slot.lid, slot.lmc) = (lid, lmc);
            self.renumbered = Some(OnceCell::new());
            self.invalidate_routes();
        }
    }

    /// Changes whenever a route may have.
    #[inline]
    pub fn route_generation(&self) -> u32 {
        self.walks.generation
    }

    /// From now on, each packet must be followed through the forwarding tables.
    fn invalidate_routes(&mut self) {
        self.needs_routing = true;
        self.forget_walks();
    }

    fn forget_walks(&mut self) {
        self.routes_are_pristine = false;
        self.walks.forget();
    }

    /// Sets the bits of the CapabilityMask that the clients of `port` hold. IsSM among them
    /// stops the built-in subnet manager from routing, for good.
    pub fn claim_capabilities(&mut self, port: PortId, bits: u32) {
        if self.settings(port).map_or(0, |settings| settings.claimed) != bits {
            self.settings_mut(port).claimed = bits;
            self.self_managed &= !PortCapabilities(bits.into()).contains(PortCapabilities::IS_SM);
            self.changes.push(Change::Capabilities(port));
        }
    }

    /// Whether [`Subnet::settle`] has work to do.
    #[inline]
    pub fn is_unsettled(&self) -> bool {
        !self.changes.is_empty()
    }
}

/// Appends the slots of `node`, from port 0 on.
fn push_slots(slots: &mut Vec<Slot>, node: Node, stage: Stage) {
    let fastest = node.cabled_ports().map(|port| port.speed()).max();
    let unused = Slot {
        node: node.id(),
        peer: PortId::from_index(slots.len()),
        peer_number: 0,
        peer_exits: 0,
        lid: Lid(0),
        lmc: 0,
        number: 0,
        port_count: node.port_count(),
        is_switch: node.is_switch(),
        stage: Stage::Down,
        width: LinkWidth::X4,
        speed: fastest.unwrap_or(LinkSpeed::Sdr).max(LinkSpeed::Sdr),
        disabled: false,
        unplugged: false,
        removed: false,
        in_service: false,
    };
    slots.push(node.port(0).map_or(unused, |port| Slot {
        lid: port.lid(),
        lmc: port.lmc(),
        // Only an enhanced port 0 has a state machine.
        stage: if node.enhanced_port0() {
            stage
        } else {
            Stage::Active
        },
        ..unused
    }));
    slots.extend(node.ports().map(|port| {
        let mut slot = Slot {
            number: port.number(),
            peer: port.id(),
            ..unused
        };
        if let Some(peer) = port.peer() {
            slot.peer = peer.id();
            slot.stage = stage;
            slot.peer_number = peer.number();
            slot.peer_exits = peer.node().port_count() * u8::from(peer.node().is_switch());
            (slot.width, slot.speed) = (port.width(), port.speed());
        }
        if !node.is_switch() && port.lid().is_unicast() {
            (slot.lid, slot.lmc) = (port.lid(), port.lmc());
        }
        slot
    }));
}
