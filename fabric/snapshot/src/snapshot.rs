//! What is known of a fabric.

use madrigal_topology::{NodeId, PortId, Topology};
use madrigal_wire::{FirmwareVersion, PhysicalState, PortState, SerialNumber};

use crate::{Counters, Gap, Rates};

/// A topology, what its nodes and ports said of themselves, and what could not be learnt.
#[derive(Clone, Debug)]
pub struct Snapshot {
    topology: Topology,
    identities: Vec<Identity>,
    links: Vec<Option<Link>>,
    counters: Vec<Option<Box<Counters>>>,
    /// When it was taken, in the form of RFC 3339.
    pub taken: Option<String>,
    /// What could not be learnt. Each names a node, and any port, of the topology.
    pub gaps: Vec<Gap>,
}

/// A node's inventory. What is missing without a [`Gap`] is something that the node does not offer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The serial number in its VPD.
    pub serial: Option<SerialNumber>,
    /// The version of its firmware.
    pub firmware: Option<FirmwareVersion>,
}

/// One end of a link, beyond the width and speed that the topology has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The logical state.
    pub state: PortState,
    /// The physical state.
    pub physical_state: PhysicalState,
    /// What the port can run at.
    pub supported: Rates,
    /// What it is allowed to run at.
    pub enabled: Rates,
}

impl Snapshot {
    /// A snapshot that knows the topology and nothing else.
    pub fn new(topology: Topology) -> Snapshot {
        Snapshot {
            identities: vec![Identity::default(); topology.node_count()],
            links: vec![None; topology.port_slots()],
            counters: vec![None; topology.port_slots()],
            topology,
            taken: None,
            gaps: Vec::new(),
        }
    }

    /// The nodes and cables.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The same, to give nodes other names. Their number and their ports must stay as they are.
    pub fn topology_mut(&mut self) -> &mut Topology {
        &mut self.topology
    }

    /// The inventory of `node`.
    pub fn identity(&self, node: NodeId) -> Identity {
        self.identities[node.index()]
    }

    /// Records the inventory of `node`.
    pub fn set_identity(&mut self, node: NodeId, identity: Identity) {
        self.identities[node.index()] = identity;
    }

    /// The state of `port`, unless it was not read or is only waiting for a cable.
    pub fn link(&self, port: PortId) -> Option<Link> {
        self.links[port.index()]
    }

    /// Records the state of `port`.
    pub fn set_link(&mut self, port: PortId, link: Link) {
        self.links[port.index()] = Some(link);
    }

    /// The counters of `port`, if they were read.
    pub fn counters(&self, port: PortId) -> Option<&Counters> {
        self.counters[port.index()].as_deref()
    }

    /// Records the counters of `port`.
    pub fn set_counters(&mut self, port: PortId, counters: Counters) {
        self.counters[port.index()] = Some(Box::new(counters));
    }
}
