//! The reader's last step: joining the port lines into cables, and checking the whole.

use std::fmt::Display;

use foldhash::{HashMap, HashMapExt};
use madrigal_wire::{Guid, Lid, NodeType};

use crate::{BuildError, Node, Port, PortId, ShortName, Topology};

use super::names::Meaning;
use super::rate::{Masks, Rate};
use super::records::Records;
use super::report::{Place, Report, excerpt};
use super::{LoadError, Loaded, NO_HEADINGS};

#[derive(Clone, Copy)]
pub(super) enum Peer {
    Guid(NodeType, Guid),
    Name(u32),
}

/// What one port line says. A GUID or LID that it does not give is 0.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub place: Place,
    pub port: PortId,
    pub peer: Peer,
    pub peer_number: u8,
    pub peer_guid: Guid,
    pub peer_lid: Lid,
    pub rate: Option<Rate>,
    pub masks: Masks,
}

impl Records {
    pub fn finish(mut self) -> Result<Loaded, LoadError> {
        if let Some(place) = self.pending.start {
            let cause = "this record has no `Switch`, `Ca` or `Rt` line; is the file cut short?";
            return Err(self.report.error(place, cause));
        } else if self.headers.is_empty() {
            return Err(self.no_nodes());
        }
        self.skipped = None;
        self.declare_hosts()?;
        for index in 0..self.ends.len() {
            let end = self.ends[index];
            self.join(&end)
                .map_err(|cause| self.report.error(end.place, cause))?;
        }
        self.place_origin();
        self.complete_port_guids();
        let topology = std::mem::take(&mut self.builder).finish();
        let report = std::mem::take(&mut self.report);
        let place_of = |port: Port| self.place_of(port);
        Ok(conclude(topology, place_of, &self.headers, report))
    }

    fn no_nodes(&self) -> LoadError {
        let cause = "there are no nodes, such as `Switch 36 \"name\"`: expected what `ibnetdiscover` prints";
        let plan = format!(". A plan needs {NO_HEADINGS}");
        match &self.skipped {
            Some((at, text, _)) => self
                .report
                .error(*at, format!("{cause}, but found {text}{plan}")),
            None => self.report.error(Place::default(), cause),
        }
    }

    fn line_of(&self, port: PortId) -> Option<&End> {
        let index = self.listed[port.index()].checked_sub(1)?;
        Some(&self.ends[index as usize])
    }

    fn place_of(&self, port: Port) -> Place {
        let line = self.line_of(port.id());
        line.map_or(self.headers[port.node().id().index()], |end| end.place)
    }

    fn join(&mut self, end: &End) -> Result<(), String> {
        let (far, named_masks) = self.resolve(end)?;
        let connected = self.builder.connect(end.port, far);
        connected.map_err(|error| self.conflict(end, far, error))?;
        let other = self.line_of(far).map(|other| (other.rate, other.masks));
        let (other_rate, other_masks) = other.unwrap_or((None, named_masks.unwrap_or_default()));
        let (width, speed) = match end.rate.or(other_rate) {
            Some(rate) => rate,
            None => (end.masks.best_with(other_masks))
                .map_err(|what| format!("the two ends of this cable allow no {what} in common"))?,
        };
        self.builder.set_rate(end.port, width, speed);
        if other.is_none() {
            self.builder.set_rate(far, width, speed);
            if named_masks.is_none() {
                self.one_ended(end, far)?;
            }
        } else if far == end.port {
            self.report.warn(end.place, "this port is cabled to itself");
        }
        self.complete_peer(end, far);
        Ok(())
    }

    /// The port that a line leads to; if it has a name of its own, with what it allows.
    fn resolve(&self, end: &End) -> Result<(PortId, Option<Masks>), String> {
        let topology = self.builder.topology();
        let node = match end.peer {
            Peer::Guid(node_type, guid) => topology
                .node_by_guid(guid)
                .filter(|node| node.node_type() == node_type)
                .ok_or_else(|| {
                    format!("the peer, {node_type} {guid}, is not defined; is the file cut short?")
                })?,
            Peer::Name(name) => match self.names.meaning(name) {
                Meaning::Node(node) => topology.node(node),
                Meaning::Port(port, masks, _) => return Ok((port, Some(masks))),
                Meaning::Undefined => {
                    let name = excerpt(self.names.text(name));
                    return Err(format!("the peer {name} is not defined"));
                }
            },
        };
        let (number, count) = (end.peer_number, node.port_count());
        let lacking = || format!("the peer {node} has no port {number}, only {count}");
        Ok((node.port(number).ok_or_else(lacking)?.id(), None))
    }

    #[cold]
    fn conflict(&self, end: &End, far: PortId, error: BuildError) -> String {
        let topology = self.builder.topology();
        let BuildError::AlreadyCabled(busy) = error else {
            return error.to_string();
        };
        let busy = topology.port(busy);
        let peer = busy.peer().unwrap_or(busy);
        let lines = [busy, peer].map(|port| self.line_of(port.id()));
        let earlier = lines.into_iter().flatten().find(|it| it.port != end.port);
        let earlier = self.report.refer(end.place, earlier.unwrap_or(end).place);
        let far = topology.port(far);
        format!("this cable leads to {far}, but {earlier} cables {busy} to {peer}")
    }

    /// Tools list both ends of a cable, so their file has lost a line. People often list only one.
    #[cold]
    fn one_ended(&mut self, end: &End, far: PortId) -> Result<(), String> {
        let far = self.builder.topology().port(far);
        if far.node().id().index() >= self.declared {
            return Ok(());
        }
        let record = self.report.refer(end.place, self.place_of(far));
        let cause =
            format!("this cable's other end, {far}, is not listed in its record at {record}");
        match end.peer {
            Peer::Guid(..) => return Err(cause),
            Peer::Name(_) => self.report.warn(end.place, cause),
        }
        Ok(())
    }

    /// Takes the peer's LID and port GUID from this line where its own record gives none.
    fn complete_peer(&mut self, end: &End, far: PortId) {
        let port = self.builder.topology().port(far);
        let (lid, lmc, guid, on_switch) =
            (port.lid(), port.lmc(), port.guid(), port.node().is_switch());
        let mut disagree = |own: String, other: &dyn Display| {
            let cause = format!("the peer's own record gives {own}, not {other}, and is believed");
            self.report.warn(end.place, cause);
        };
        if end.peer_lid != lid && end.peer_lid.is_unicast() {
            if lid == Lid(0) {
                self.builder.set_lid(far, end.peer_lid, lmc);
            } else if lid.is_unicast() {
                disagree(format!("LID {lid}"), &end.peer_lid);
            }
        }
        if end.peer_guid != guid && end.peer_guid != Guid(0) && !on_switch {
            if guid == Guid(0) {
                self.builder.set_port_guid(far, end.peer_guid);
            } else {
                disagree(format!("port GUID {guid}"), &end.peer_guid);
            }
        }
    }

    fn place_origin(&mut self) {
        let Some((node_guid, port_guid, place)) = self.origin else {
            return;
        };
        let Some(node) = self.builder.topology().node_by_guid(node_guid) else {
            let cause = format_args!(
                "the file has no node {node_guid}; the first adapter stands in for it"
            );
            return self.report.warn(place, cause);
        };
        let named = node.ports().find(|port| Some(port.guid()) == port_guid);
        let port = named.unwrap_or_else(|| node.main_port());
        let (id, lacks_guid) = (port.id(), port.guid() == Guid(0));
        self.builder.set_origin(id);
        if let Some(guid) = port_guid.filter(|_| lacks_guid) {
            self.builder.set_port_guid(id, guid);
        }
    }

    /// Gives each port that the file gives no GUID its node's plus its number, as ibsim does, or
    /// a locally administered one if that is taken.
    fn complete_port_guids(&mut self) {
        const SPARE_GUIDS: u64 = 0x0200_0003_0000_0000;
        let topology = self.builder.topology();
        let mut owners = HashMap::with_capacity(topology.node_count());
        let mut lacking = Vec::new();
        for port in topology.end_ports() {
            if port.guid() == Guid(0) {
                lacking.push(port.id());
            } else if let Some(other) = owners.insert(port.guid(), port.id())
                && !port.shares_address_with(topology.port(other))
            {
                let (guid, other) = (port.guid(), topology.port(other));
                let cause = format_args!("port GUID {guid} of {port} is also that of {other}");
                self.report.warn(self.place_of(port), cause);
            }
        }
        let mut spares = SPARE_GUIDS..;
        for id in lacking {
            let topology = self.builder.topology();
            let port = topology.port(id);
            let usual = port.node().guid().0.wrapping_add(port.number().into());
            let free = |guid: &Guid| {
                let holder = topology.node_by_guid(*guid);
                let is_its_own = holder.is_none_or(|node| node.id() == port.node().id());
                *guid != Guid(0) && !owners.contains_key(guid) && is_its_own
            };
            let candidates = [usual].into_iter().chain(&mut spares);
            let guid = candidates.map(Guid).find(free).unwrap_or_default();
            owners.insert(guid, id);
            self.builder.set_port_guid(id, guid);
        }
    }
}

fn warn_of_unreachable(topology: &Topology, headers: &[Place], report: &mut Report) {
    let Some(origin) = topology.origin() else {
        return;
    };
    // A client may attach at any port of the origin's adapter.
    let mut reached = topology.reachable_from(origin.id());
    for port in origin.node().cabled_ports() {
        if port
            .peer()
            .is_some_and(|it| !reached[it.node().id().index()])
        {
            let more = topology.reachable_from(port.id());
            reached
                .iter_mut()
                .zip(more)
                .for_each(|(is, more)| *is |= more);
        }
    }
    let mut lost = topology.nodes().filter(|node| !reached[node.id().index()]);
    if let Some(first) = lost.next() {
        let others = match lost.count() {
            0 => String::new(),
            1 => " and 1 other node".into(),
            count => format!(" and {count} other nodes"),
        };
        let lacks_spines = topology.is_cabling_plan()
            && topology
                .nodes()
                .filter_map(Node::short_name)
                .any(ShortName::is_on_blade);
        let why = if lacks_spines {
            " if the plan is simulated, since it has no cables inside a director"
        } else {
            ""
        };
        let cause = format_args!("{first}{others} cannot be reached from {origin}{why}");
        report.warn_always(headers[first.id().index()], cause);
    }
}

/// Adds the warnings about the fabric as a whole. `headers` has a line for each node.
pub(super) fn conclude(
    topology: Topology,
    place_of: impl Fn(Port) -> Place,
    headers: &[Place],
    mut report: Report,
) -> Loaded {
    for (port, other) in topology.lid_clashes() {
        let cause = format_args!("LID {} of {port} is also that of {other}", port.lid());
        report.warn(place_of(port), cause);
    }
    report.close();
    warn_of_unreachable(&topology, headers, &mut report);
    let warnings = report.warnings;
    Loaded { topology, warnings }
}
