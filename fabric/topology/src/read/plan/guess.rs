//! Telling a plan's switches from its hosts, from the plan alone.

use memchr::memmem;

use super::build::Shape;
use super::label::Label;
use super::{Failure, Plan, Role};
use crate::ShortName;
use crate::read::report::excerpt;

const SWITCH_WORDS: [&str; 5] = ["leaf", "spine", "core", "switch", "mf0;"];
/// No host has more adapters.
const MOST_HOST_PORTS: u8 = 16;

/// What the rows have shown of one device.
#[derive(Clone, Copy, Default)]
struct Seen {
    cables: usize,
    highest_port: u8,
    adapters: usize,
}

pub(super) fn shapes(plan: &Plan) -> Result<Vec<Shape>, Failure> {
    let mut seen = vec![Seen::default(); plan.devices.len()];
    for end in plan.cables.iter().flat_map(|cable| cable.ends) {
        let seen = &mut seen[end.device];
        seen.cables += 1;
        match end.label {
            Label::Number(port) => seen.highest_port = seen.highest_port.max(port),
            Label::Adapter { .. } => seen.adapters += 1,
            _ => {}
        }
    }
    refuse_mixed(plan, &seen)?;
    let devices = plan.devices.values().zip(&seen);
    let mut roles =
        Vec::from_iter(devices.map(|(it, &seen)| it.role.or_else(|| own_role(&it.name, seen))));
    let each_way = || {
        let cables = plan.cables.iter().map(|it| it.ends.map(|end| end.device));
        cables.flat_map(|[a, b]| [(a, b), (b, a)])
    };
    for (device, peer) in each_way() {
        if roles[peer] == Some(Role::Host) {
            roles[device].get_or_insert(Role::Switch);
        }
    }
    // What is left has a few low ports. If all lead to switches it is a host, unless the plan
    // gives hosts' ports by their adapters.
    let mut may_be_host = vec![plan.adapters.is_empty(); roles.len()];
    for (device, peer) in each_way() {
        may_be_host[device] &= roles[peer] == Some(Role::Switch);
    }
    let shape = |(index, role): (usize, Option<Role>)| match role {
        Some(Role::Host) => Shape::Host,
        None if may_be_host[index] && seen[index].highest_port <= MOST_HOST_PORTS / 2 => {
            Shape::Host
        }
        _ => Shape::Switch {
            is_split: plan.devices[index].panel.is_split(),
        },
    };
    Ok(roles.into_iter().enumerate().map(shape).collect())
}

fn own_role(name: &[u8], seen: Seen) -> Option<Role> {
    let as_adapter = str::from_utf8(name).ok().map(ShortName::of_adapter);
    if as_adapter.is_some_and(|name| name.adapter_index().is_some()) {
        return Some(Role::Host);
    }
    let name = name.to_ascii_lowercase();
    let has = |word: &&str| memmem::find(&name, word.as_bytes()).is_some();
    if seen.highest_port > MOST_HOST_PORTS || SWITCH_WORDS.iter().any(has) {
        Some(Role::Switch)
    } else {
        (seen.cables == 1 && seen.highest_port <= 2).then_some(Role::Host)
    }
}

/// A slip such as `Prot3` reads as an adapter's name. It shows beside the device's other ports.
fn refuse_mixed(plan: &Plan, seen: &[Seen]) -> Result<(), Failure> {
    for cable in &plan.cables {
        for end in cable.ends {
            let Seen {
                cables, adapters, ..
            } = seen[end.device];
            if let Label::Adapter { name, .. } = end.label
                && adapters < cables
            {
                let label = excerpt(&plan.adapters[name as usize]);
                let device = excerpt(&plan.devices[end.device].name);
                let cause = format!(
                    "{label} is no known label of a port of {device}, which has other ports by number"
                );
                return Err((cable.row, cause));
            }
        }
    }
    Ok(())
}
