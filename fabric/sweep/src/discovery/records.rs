//! A topology from the subnet administrator's records, with no SMP.

use foldhash::HashMap;
use madrigal_classes::SaClient;
use madrigal_gsi::Client;
use madrigal_probes::Cause;
use madrigal_probes::probes::link::Link;
use madrigal_snapshot::Conditions;
use madrigal_topology::{BuildError, NodeId, Port, PortId, Topology, TopologyBuilder};
use madrigal_wire::{
    Guid, Lid, LinkRecord, MlnxExtPortInfo, NodeRecord, PortInfo, PortInfoRecord, SwitchInfoRecord,
};

use super::answers::{is_same_node, spec};
use super::explorer::is_up;
use super::{Discovery, DiscoveryError, PortStates, Problem, ProblemKind};
use crate::loss::Loss;
use crate::reach::is_restricted;

/// The tables are joined by LIDs, so they are read again if those change meanwhile, up to so often.
const READINGS: usize = 3;

pub(super) struct Tables {
    pub nodes: Vec<NodeRecord>,
    pub ports: Vec<PortInfoRecord>,
    pub links: Vec<LinkRecord>,
    pub switches: Vec<SwitchInfoRecord>,
}

pub(super) fn discover(client: &Client) -> Result<Discovery, DiscoveryError> {
    let (loss, sa) = (Loss::from_now(client.gsi()), SaClient::new(client)?);
    let mut nodes = sa.nodes()?;
    for _ in 0..READINGS {
        let tables = Tables {
            ports: sa.ports()?,
            links: sa.links()?,
            switches: sa.table(&SwitchInfoRecord::query())?,
            nodes: std::mem::replace(&mut nodes, sa.nodes()?),
        };
        let owner = |it: &NodeRecord| (it.lid(), it.port_guid());
        let before: HashMap<_, _> = tables.nodes.iter().map(owner).collect();
        let after: HashMap<_, _> = nodes.iter().map(owner).collect();
        if after
            .iter()
            .all(|(lid, guid)| before.get(lid).is_none_or(|it| it == guid))
        {
            let lid = client.gsi().ports()[0].query()?.lid;
            return tables.join(lid, is_restricted(client), loss);
        }
    }
    Err(DiscoveryError::Records("keep changing their LIDs"))
}

/// Who has a LID.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Node(NodeId),
    /// A port of a node that has another's GUID.
    Duplicate(Guid),
    Several,
}

#[derive(Default)]
struct Join {
    builder: TopologyBuilder,
    owners: HashMap<Lid, Owner>,
    infos: HashMap<(Guid, u8), PortInfo>,
    /// Why the peers of some ports are not in the topology.
    hidden: HashMap<(Guid, u8), ProblemKind>,
}

impl Tables {
    /// The local port has `local_lid`. If it `is_restricted`, the administrator shows it only the ports
    /// of its own partitions.
    pub fn join(
        &self,
        local_lid: Lid,
        is_restricted: bool,
        loss: Loss,
    ) -> Result<Discovery, DiscoveryError> {
        let mut join = Join::default();
        for record in &self.nodes {
            join.add_node(record)?;
        }
        self.ports.iter().for_each(|record| join.add_port(record));
        self.links.iter().for_each(|record| join.add_link(record));
        for record in &self.switches {
            if let Some(port) = join.port(record.lid(), 0) {
                let (node, is_enhanced) = (port.node().id(), record.switch_info().enhanced_port0());
                join.builder.set_enhanced_port0(node, is_enhanced);
            }
        }
        for (plane, sibling) in join.builder.topology().unidentified_planes() {
            let guid = join.builder.topology().port(sibling).guid();
            join.builder.set_port_guid(plane, guid);
        }
        let origin = (join
            .builder
            .topology()
            .nodes()
            .flat_map(|node| node.ports()))
        .find(|it| it.lid() == local_lid);
        let origin = origin.ok_or(DiscoveryError::Records("lack the local port"))?;
        join.builder.set_origin(origin.id());
        let unknown = match is_restricted {
            true => Cause::Partition,
            false => Cause::Failed("the subnet manager has no record of it".into()),
        };
        Ok(join.finish(&unknown, loss))
    }
}

fn key(port: Port) -> (Guid, u8) {
    (port.node().guid(), port.number())
}

impl Join {
    fn topology(&self) -> &Topology {
        self.builder.topology()
    }

    fn port(&self, lid: Lid, number: u8) -> Option<Port<'_>> {
        match self.owners.get(&lid)? {
            Owner::Node(node) => self.topology().node(*node).port(number),
            _ => None,
        }
    }

    fn add_node(&mut self, record: &NodeRecord) -> Result<(), DiscoveryError> {
        let (info, description) = (record.node_info(), record.description());
        let (node, is_new) = match self.builder.add_node(spec(&info)) {
            Ok(node) => (self.topology().node(node), true),
            Err(BuildError::DuplicateGuid(guid)) => (
                self.topology().node_by_guid(guid).expect("it has the GUID"),
                false,
            ),
            Err(BuildError::TooManyNodes | BuildError::TooManyPorts) => {
                return Err(DiscoveryError::Records(
                    "are of more nodes or ports than a topology holds",
                ));
            }
            // The port that leads to it is reported.
            Err(_) => return Ok(()),
        };
        let Some(port) = node.port(info.local_port() * u8::from(!node.is_switch())) else {
            return Ok(());
        };
        let text = description.raw().split(|&byte| byte == 0).next();
        let is_alike = is_same_node(node, &info) && text == Some(node.description_bytes());
        let (node, id) = (node.id(), port.id());
        let owner = if is_new || (is_alike && [Lid(0), record.lid()].contains(&port.lid())) {
            if is_new {
                self.builder.set_description(node, description.raw());
            }
            self.builder.set_port_guid(id, info.port_guid());
            self.builder.set_lid(id, record.lid(), 0);
            Owner::Node(node)
        } else {
            Owner::Duplicate(info.node_guid())
        };
        let known = self.owners.entry(record.lid()).or_insert(owner);
        if *known != owner {
            *known = Owner::Several;
        }
        Ok(())
    }

    fn add_port(&mut self, record: &PortInfoRecord) {
        if let Some(port) = self.port(record.lid(), record.port()) {
            let (id, info, is_end) = (
                port.id(),
                record.port_info(),
                port.end_port().id() == port.id(),
            );
            self.infos.insert(key(port), info);
            if is_end {
                self.builder.set_lid(id, record.lid(), info.lmc());
            }
        }
    }

    fn add_link(&mut self, record: &LinkRecord) {
        let Some(near) = self.port(record.from_lid(), record.from_port()) else {
            return;
        };
        let (place, near, port) = (key(near), near.id(), record.to_port());
        let far = self.port(record.to_lid(), port).map(Port::id);
        let kind = match (far, self.owners.get(&record.to_lid())) {
            // A cable that does not fit leaves its ports without peers, which is reported.
            (Some(far), _) => return drop(self.builder.connect(near, far)),
            (None, Some(&Owner::Duplicate(guid))) => ProblemKind::DuplicateGuid { guid, port },
            (None, Some(Owner::Several)) => ProblemKind::PeerUnexamined(Cause::SharedLid),
            (None, _) => return,
        };
        self.hidden.insert(place, kind);
    }

    fn finish(mut self, unknown: &Cause, loss: Loss) -> Discovery {
        let topology = self.builder.finish_in_cable_order();
        let mut states = PortStates::new(&topology);
        let (mut problems, mut rates) = (Vec::new(), Vec::<(PortId, _, _)>::new());
        for port in topology.nodes().flat_map(|node| node.ports()) {
            let own = self.infos.get(&key(port.end_port()));
            states.managers[port.end_port().id().index()] = own.map(Into::into);
            let capabilities = own.map(PortInfo::capabilities);
            let (node, number) = key(port);
            let kind = match self.infos.get(&key(port)).zip(capabilities) {
                Some((info, capabilities)) => {
                    let link = Link::new(info, capabilities, &MlnxExtPortInfo::default());
                    states.set_link(port, Some(link));
                    let rate = (
                        port.id(),
                        info.link_width_active(),
                        info.speed(capabilities),
                    );
                    rates.extend(is_up(link).then_some(rate));
                    if port.is_cabled() || !is_up(link) {
                        continue;
                    }
                    let hidden = self.hidden.remove(&key(port));
                    hidden.unwrap_or_else(|| ProblemKind::PeerUnexamined(unknown.clone()))
                }
                None if port.lid() == Lid(0) => continue,
                None => ProblemKind::Unexamined(unknown.clone()),
            };
            let port = Some(number);
            problems.push(Problem { node, port, kind });
        }
        problems.sort_by_key(|problem| (problem.node, problem.port));
        let mut builder = TopologyBuilder::resume(topology);
        for (port, width, speed) in rates {
            builder.set_rate(port, width, speed);
        }
        let mut conditions = Conditions::default();
        conditions.via_sa = true;
        Discovery {
            topology: builder.finish(),
            problems,
            conditions,
            states: states.into(),
            loss,
        }
    }
}
