//! The generator of dragonflies.

use super::{Generator, Hardware};
use crate::limits::MAX_DRAGONFLY_HOSTS;
use crate::{NodeId, Topology};

const RADIX: usize = 64;

/// The smallest balanced dragonfly that holds `hosts`, of 4xNDR links.
///
/// For some `p`, a group is `2p` switches that are all cabled to each other, and a switch has `p`
/// hosts and `p` ports for other groups. Each two groups have the same number of cables.
pub(crate) fn dragonfly(hosts: usize) -> Result<Topology, String> {
    if !(1..=MAX_DRAGONFLY_HOSTS).contains(&hosts) {
        return Err(format!("a dragonfly has 1 to {MAX_DRAGONFLY_HOSTS} hosts"));
    }
    let holds = |p: usize| 2 * p * p * (2 * p * p + 1) >= hosts;
    let p = (1..).find(|&p| holds(p)).expect("the sizes have no end");
    let group_count = hosts.div_ceil(2 * p * p);
    let mut fabric = Generator::new(Hardware::NDR, RADIX, hosts, 2 * p * group_count);
    let hosts = fabric.add_hosts(hosts);
    let mut racks = hosts.chunks(p);
    let mut groups: Vec<Vec<NodeId>> = vec![Vec::new(); group_count];
    for (group, g) in groups.iter_mut().zip(1..) {
        for s in 1..=2 * p {
            let rack = racks.next().unwrap_or_default();
            group.push(fabric.add_switch(&format!("group{g:03}-switch{s:02}"), rack, 1, 1));
        }
        for (i, j) in pairs(group.len()) {
            fabric.cable((group[i], p + j), (group[j], p + 1 + i));
        }
    }
    join_groups(&mut fabric, &groups, p);
    Ok(fabric.builder.finish())
}

fn join_groups(fabric: &mut Generator, groups: &[Vec<NodeId>], p: usize) {
    let others = groups.len() - 1;
    // A group's cables are dealt to its switches in turn.
    let end = |from: usize, to: usize, copy: usize| {
        let place = copy * others + (to + others - from) % groups.len();
        (groups[from][place % (2 * p)], 3 * p + place / (2 * p))
    };
    for (i, j) in pairs(groups.len()) {
        for copy in 0..2 * p * p / others {
            fabric.cable(end(i, j, copy), end(j, i, copy));
        }
    }
}

/// Each `(i, j)` with `i < j < count`.
fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|j| (0..j).map(move |i| (i, j)))
}
