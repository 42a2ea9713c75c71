//! Settling the shape of a plan's devices by the fabric that it is compared with.

use foldhash::HashMap;

use super::build::{Shape, build};
use super::label::Label;
use super::{Device, Plan};
use crate::read::report::excerpt;
use crate::{Node, PortId, ShortName, Topology};

const NO_BLADES: &str = "no switch in the fabric is described as one of its blades";
const NO_BLADE_GIVEN: &str = "it is a director, and the row gives no blade";
const NO_ADAPTER_GIVEN: &str = "it has several adapters with several ports, and the row names none";
const NO_HOST: &str = "it is a switch, and the row gives no known label of a port";

/// A cabling plan, read again in the light of a fabric.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fitted {
    /// The cables that could be placed.
    pub topology: Topology,
    /// Each row that could not, and why.
    pub unplaced: Vec<String>,
    /// The ports at the other ends of those rows.
    pub loose: Vec<PortId>,
}

/// The nodes of the fabric that have one name.
#[derive(Clone, Copy)]
struct System<'a> {
    first: Node<'a>,
    nodes: usize,
    has_blades: bool,
    has_other_chips: bool,
    has_twin_ports: bool,
}

/// How a plan gives a device's ports.
#[derive(Clone, Copy, Default)]
struct Given {
    has_blades: bool,
    has_chips: bool,
    has_adapters: bool,
    highest_number: u8,
}

impl Topology {
    /// If this is a cabling plan, and `fabric` shows that some of it means other than it seemed
    /// alone, the plan as it then reads. A fabric tells which names are switches, how their front
    /// panels are numbered, and which chips and adapters they have.
    pub fn fitted_to(&self, fabric: &Topology) -> Option<Fitted> {
        let planned = self.planned.as_ref()?;
        let (plan, systems) = (&planned.plan, systems(fabric));
        let mut key = String::new();
        let devices = plan.devices.values().zip(given(plan)).zip(&planned.shapes);
        let shapes = Vec::from_iter(devices.map(|((device, given), &guess)| {
            let system = find(device, fabric, &systems, &mut key);
            match system.map(|system| (system.first.is_switch(), system)) {
                // Another plan is no better witness of chips and adapters than this one.
                _ if fabric.is_cabling_plan() && device.role.is_some() => guess,
                Some((true, _)) if fabric.is_cabling_plan() => Shape::Switch { is_split: false },
                Some((false, _)) if fabric.is_cabling_plan() => Shape::Host,
                Some((true, system)) => switch_shape(device, given, system),
                _ if given.has_blades => Shape::Unplaced(NO_BLADES),
                Some((false, system)) if device.role.is_none() => host_shape(device, given, system),
                _ => guess,
            }
        }));
        if shapes == planned.shapes {
            return None;
        }
        let unplaced = plan.cables.iter().filter_map(|cable| {
            cable.ends.iter().find_map(|end| match shapes[end.device] {
                Shape::Unplaced(why) => {
                    let (row, name) = (plan.name(cable.row), &plan.devices[end.device].name);
                    Some(format!("{row}, at {}: {why}", excerpt(name)))
                }
                _ => None,
            })
        });
        let unplaced = unplaced.collect();
        let mut built = build(plan, shapes).ok()?;
        self.names.apply(&mut built.topology);
        Some(Fitted {
            topology: built.topology,
            unplaced,
            loose: built.loose,
        })
    }
}

fn given(plan: &Plan) -> Vec<Given> {
    let mut all = vec![Given::default(); plan.devices.len()];
    for end in plan.cables.iter().flat_map(|cable| cable.ends) {
        let given = &mut all[end.device];
        match end.label {
            Label::Number(port) => given.highest_number = given.highest_number.max(port),
            Label::Chip { blade: 0, .. } => given.has_chips = true,
            Label::Chip { .. } => given.has_blades = true,
            Label::Adapter { .. } => given.has_adapters = true,
            Label::Front(_) => {}
        }
    }
    all
}

impl<'a> System<'a> {
    fn of(first: Node<'a>) -> Self {
        System {
            first,
            nodes: 0,
            has_blades: false,
            has_other_chips: false,
            has_twin_ports: false,
        }
    }
}

/// By name in lower case.
fn systems(fabric: &Topology) -> HashMap<String, System<'_>> {
    let mut systems = HashMap::default();
    for (node, name) in fabric.nodes().filter_map(|it| Some((it, it.short_name()?))) {
        let key = if node.is_switch() {
            name.system
        } else {
            name.host()
        };
        let system = systems
            .entry(key.to_ascii_lowercase())
            .or_insert(System::of(node));
        system.nodes += 1;
        system.has_blades |= name.is_on_blade();
        system.has_other_chips |= node.is_switch() && !name.part.is_empty();
        let has_other_address = |it: crate::Port| it.guid() != node.main_port().guid();
        system.has_twin_ports |= !node.is_switch() && node.cabled_ports().any(has_other_address);
    }
    systems
}

fn find<'a>(
    device: &Device,
    fabric: &'a Topology,
    systems: &HashMap<String, System<'a>>,
    key: &mut String,
) -> Option<System<'a>> {
    let by_port = |guid| Some(fabric.port_by_guid(guid)?.node());
    if let Some(node) = device
        .guid
        .and_then(|it| fabric.node_by_guid(it).or_else(|| by_port(it)))
    {
        return Some(System::of(node));
    }
    let name = str::from_utf8(&device.name).ok()?;
    let mut named = |system: &str| {
        system.clone_into(key);
        key.make_ascii_lowercase();
        let found = systems.get(key).copied()?;
        // A name that gives the chip or the adapter stands for that alone.
        let is_whole = system.len() == name.len() || name[system.len()..].starts_with('.');
        Some(if is_whole && name.starts_with(system) {
            found
        } else {
            System::of(found.first)
        })
    };
    named(ShortName::of_switch(name).system).or_else(|| named(ShortName::of_adapter(name).host()))
}

fn switch_shape(device: &Device, given: Given, system: System) -> Shape {
    let is_split = device.panel.is_split_at(system.first.port_count());
    match u8::try_from(system.nodes) {
        _ if given.has_adapters => Shape::Unplaced(NO_HOST),
        _ if given.has_blades && !system.has_blades => Shape::Unplaced(NO_BLADES),
        _ if system.has_blades && !given.has_blades => Shape::Unplaced(NO_BLADE_GIVEN),
        Ok(count @ 2..=4) if system.has_other_chips && !given.has_chips && !given.has_blades => {
            Shape::Planes { count, is_split }
        }
        _ => Shape::Switch { is_split },
    }
}

fn host_shape(device: &Device, given: Given, system: System) -> Shape {
    let lacks_ports = given.highest_number > system.first.port_count() && device.guid.is_none();
    match system.nodes {
        2.. if system.has_twin_ports => Shape::Unplaced(NO_ADAPTER_GIVEN),
        2.. => Shape::Adapters,
        1 if lacks_ports => Shape::Adapters,
        _ => Shape::Host,
    }
}
