//! Making a topology of a plan, once the shape of each device is settled.

use std::sync::Arc;

use foldhash::HashMap;
use madrigal_wire::{Guid, NodeType};

use super::label::{Label, front_text};
use super::{Cable, End, Failure, Plan, Row};
use crate::read::report::excerpt;
use crate::{BuildError, Node, NodeId, NodeSpec, Port, PortId, Topology, TopologyBuilder};

/// Where the GUIDs count up from that a plan does not give, as in ibsim's dialect.
const FIRST_GUID: u64 = 0x10_0000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Switch {
        is_split: bool,
    },
    /// A switch with a chip for each of so many planes, all of which each cable joins.
    Planes {
        count: u8,
        is_split: bool,
    },
    Host,
    /// A host whose numbered ports are each an adapter.
    Adapters,
    /// Its ports cannot be found in the fabric, for this reason.
    Unplaced(&'static str),
}

/// Which of a device's nodes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Whole,
    Chip { blade: u8, chip: u8 },
    Named(u32),
    Numbered(u8),
}

/// A node to be, by its place among them, and one of its ports.
type Socket = (usize, u8);

struct Draft {
    device: usize,
    part: Part,
    port_count: u8,
    row: Row,
}

/// What a topology keeps of its plan.
pub(crate) struct Planned {
    pub(super) plan: Arc<Plan>,
    pub(super) shapes: Vec<Shape>,
    /// Each node's device.
    devices: HashMap<Guid, usize>,
    fronts: HashMap<(Guid, u8), [u8; 4]>,
}

pub(super) struct Built {
    pub topology: Topology,
    /// By node.
    pub first_rows: Vec<Row>,
    /// The ports whose cables lead to a device that is [`Shape::Unplaced`].
    pub loose: Vec<PortId>,
}

struct Drafts<'a> {
    plan: &'a Plan,
    shapes: &'a [Shape],
    nodes: Vec<Draft>,
    /// By device.
    wholes: Vec<Option<usize>>,
    parts: HashMap<(usize, Part), usize>,
    /// For each spelling of an adapter's name, the first that differs only in case.
    spellings: Vec<u32>,
}

pub(super) fn build(plan: &Arc<Plan>, shapes: Vec<Shape>) -> Result<Built, Failure> {
    let mut drafts = Drafts::new(plan, &shapes);
    let mut links = Vec::with_capacity(plan.cables.len());
    for cable in &plan.cables {
        let planes = |end: End| match shapes[end.device] {
            Shape::Planes { count, .. } => count,
            _ => 1,
        };
        let count = planes(cable.ends[0]).max(planes(cable.ends[1]));
        for plane in 0..count {
            let [a, b] = cable
                .ends
                .map(|end| drafts.socket(end, (plane, count), cable.row));
            links.push((cable, [a?, b?]));
        }
    }
    let mut builder = drafts.add_nodes()?;
    let (mut loose, mut fronts) = (Vec::new(), HashMap::default());
    for (index, &(cable, sockets)) in links.iter().enumerate() {
        let ids = sockets.map(|socket| Some(port_at(builder.topology(), socket?)?.id()));
        for (id, end) in ids.into_iter().zip(cable.ends) {
            let Some(id) = id else { continue };
            if let Label::Front(parts) = end.label {
                let port = builder.topology().port(id);
                fronts.insert((port.node().guid(), port.number()), parts);
            }
            if end.lid.0 != 0 {
                builder.set_lid(id, end.lid, 0);
            }
            if let Some((width, speed)) = cable.rate {
                builder.set_rate(id, width, speed);
            }
        }
        match ids {
            [Some(a), Some(b)] => connect(&mut builder, plan, [a, b], &links[..=index])?,
            [a, b] => loose.extend(a.or(b)),
        }
    }
    let mut topology = builder.finish();
    let first_rows = drafts.nodes.iter().map(|draft| draft.row).collect();
    let nodes = topology.nodes().zip(&drafts.nodes);
    let located = nodes.filter(|(_, draft)| plan.devices[draft.device].location.is_some());
    let devices = located
        .map(|(node, draft)| (node.guid(), draft.device))
        .collect();
    topology.planned = Some(Arc::new(Planned {
        plan: plan.clone(),
        shapes,
        devices,
        fronts,
    }));
    Ok(Built {
        topology,
        first_rows,
        loose,
    })
}

fn port_at(topology: &Topology, (node, number): Socket) -> Option<Port<'_>> {
    topology.node(NodeId::from_index(node)).port(number)
}

/// Lays the last of the `links`. Its other end may have listed it before.
fn connect(
    builder: &mut TopologyBuilder,
    plan: &Plan,
    [a, b]: [PortId; 2],
    links: &[(&Cable, [Option<Socket>; 2])],
) -> Result<(), Failure> {
    let (&(cable, sockets), earlier) = links.split_last().expect("there is a link to lay");
    let busy = match builder.connect(a, b) {
        Ok(()) if a != b => return Ok(()),
        Err(BuildError::AlreadyCabled(busy)) if busy == b => 1,
        _ => 0,
    };
    let other = earlier.iter().find(|(_, it)| it.contains(&sockets[busy]));
    let other = plan.name(other.map_or(cable.row, |(it, _)| it.row));
    let port = builder.topology().port([a, b][busy]);
    let label = match cable.ends[busy].label {
        Label::Front(parts) => front_text(parts).to_string(),
        _ => port.number().to_string(),
    };
    let name = excerpt(port.node().description_bytes());
    Err((
        cable.row,
        format!("port {label} of {name} is used twice: here, and in {other}"),
    ))
}

impl<'a> Drafts<'a> {
    fn new(plan: &'a Plan, shapes: &'a [Shape]) -> Self {
        let mut firsts = HashMap::default();
        let names = plan.adapters.iter().map(Box::as_ref).zip(0..);
        let first =
            |(name, index): (&[u8], u32)| *firsts.entry(name.to_ascii_lowercase()).or_insert(index);
        Drafts {
            plan,
            shapes,
            nodes: Vec::with_capacity(shapes.len()),
            wholes: vec![None; shapes.len()],
            parts: HashMap::default(),
            spellings: names.map(first).collect(),
        }
    }

    /// Where one of the `planes` of a cable ends, unless its device cannot be placed.
    fn socket(&mut self, end: End, planes: (u8, u8), row: Row) -> Result<Option<Socket>, Failure> {
        let (device, (plane, count)) = (&self.plan.devices[end.device], planes);
        let of_plane = |port: u8| (port - 1).checked_mul(count)?.checked_add(plane + 1);
        let number = |is_split| device.panel.number(end.label, is_split);
        let (part, number) = match (self.shapes[end.device], end.label) {
            (Shape::Unplaced(_), _) => return Ok(None),
            (Shape::Planes { is_split, .. }, _) => {
                let chip = plane + 1;
                (Part::Chip { blade: 0, chip }, number(is_split))
            }
            (_, Label::Chip { blade, chip, port }) if (blade, chip) != (0, 1) => {
                (Part::Chip { blade, chip }, Some(port))
            }
            (_, Label::Adapter { name, port }) => {
                (Part::Named(self.spellings[name as usize]), of_plane(port))
            }
            (Shape::Adapters, Label::Number(port)) => (Part::Numbered(port), of_plane(1)),
            (Shape::Switch { is_split }, _) => (Part::Whole, number(is_split)),
            _ => (Part::Whole, number(false).and_then(of_plane)),
        };
        let too_high = || {
            (
                row,
                format!("the port of {} is past port 255", excerpt(&device.name)),
            )
        };
        let (number, next) = (number.ok_or_else(too_high)?, self.nodes.len());
        let index = match part {
            Part::Whole => *self.wholes[end.device].get_or_insert(next),
            _ => *self.parts.entry((end.device, part)).or_insert(next),
        };
        if index == next {
            self.nodes.push(Draft {
                device: end.device,
                part,
                port_count: 0,
                row,
            });
        }
        let port_count = &mut self.nodes[index].port_count;
        *port_count = number.max(*port_count);
        Ok(Some((index, number)))
    }

    fn add_nodes(&self) -> Result<TopologyBuilder, Failure> {
        let mut builder = TopologyBuilder::new();
        let ports = self.nodes.iter().map(|it| usize::from(it.port_count) + 1);
        builder.reserve(self.nodes.len(), ports.sum());
        let given = self.plan.devices.values().filter_map(|device| device.guid);
        let given: foldhash::HashSet<Guid> = given.collect();
        let mut spares = (FIRST_GUID..).map(Guid).filter(|it| !given.contains(it));
        let mut description = Vec::new();
        for draft in &self.nodes {
            let device = &self.plan.devices[draft.device];
            let node_type = match self.shapes[draft.device] {
                Shape::Switch { .. } | Shape::Planes { .. } => NodeType::Switch,
                _ => NodeType::Ca,
            };
            let own = device
                .guid
                .filter(|&it| builder.topology().node_by_guid(it).is_none());
            let guid = own.or_else(|| spares.next()).unwrap_or_default();
            let added = builder.add_node(NodeSpec::new(node_type, guid, draft.port_count));
            let node = added.map_err(|error| (draft.row, error.to_string()))?;
            self.describe(draft, &mut description);
            builder.set_description(node, &description);
            for number in (1..=draft.port_count).filter(|_| node_type == NodeType::Ca) {
                let port = port_at(builder.topology(), (node.index(), number)).map(Port::id);
                if let Some((port, guid)) = port.zip(spares.next()) {
                    builder.set_port_guid(port, guid);
                }
            }
        }
        Ok(builder)
    }

    fn describe(&self, draft: &Draft, description: &mut Vec<u8>) {
        self.plan.devices[draft.device].name[..].clone_into(description);
        match draft.part {
            Part::Whole | Part::Numbered(_) => {}
            Part::Chip { blade: 0, chip } => description.extend(format!("/U{chip}").bytes()),
            Part::Chip { blade, chip } => {
                description.extend(format!("/L{blade:02}/U{chip}").bytes())
            }
            Part::Named(name) => {
                description.push(b' ');
                description.extend(&self.plan.adapters[name as usize]);
            }
        }
    }
}

impl Topology {
    /// Whether it was read from a cabling plan, which lists only the cables that people lay.
    pub fn is_cabling_plan(&self) -> bool {
        self.planned.is_some()
    }

    /// Where a cabling plan puts `node`, such as `rack R1, unit 40`.
    pub fn location(&self, node: Node) -> Option<&str> {
        let planned = self.planned.as_ref()?;
        let device = &planned.plan.devices[*planned.devices.get(&node.guid())?];
        device.location.as_deref()
    }

    /// What a cabling plan calls `port`, if that is a label on a front panel, such as `1/2/1`.
    pub fn front_label(&self, port: Port) -> Option<String> {
        let fronts = &self.planned.as_ref()?.fronts;
        let parts = fronts.get(&(port.node().guid(), port.number()))?;
        Some(front_text(*parts).to_string())
    }
}
