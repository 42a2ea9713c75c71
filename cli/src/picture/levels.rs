//! Finding the tree in a fabric: which switches are leaves, and which belong together.

use std::collections::{BTreeMap, VecDeque};

use super::text::natural_order;
use super::{Unit, is_host, peers};

/// A switch with a few hosts is no leaf beside one that has this many times more.
const LEAF_RATIO: usize = 4;
/// Fewer switches read well in a row, however they are joined.
const SMALLEST_MESH: usize = 5;

/// Units of one level that share their neighbours: the leaves or spines of a pod, or a core plane.
pub type Group = Vec<usize>;

/// The groups of each level from left to right, the leaves first. None if the fabric is no tree,
/// since most of its links stay on one level.
pub fn tiers(units: &[Unit]) -> Option<Vec<Vec<Group>>> {
    let levels = levels(units);
    let (mut pairs, mut on_one_level) = (0, 0);
    for (unit, &level) in units.iter().zip(&levels) {
        pairs += unit.neighbours().len();
        on_one_level += unit.neighbours().filter(|&it| levels[it] == level).count();
    }
    if units.len() >= SMALLEST_MESH && 2 * on_one_level > pairs {
        return None;
    }
    let mut ranks = vec![usize::MAX; units.len()];
    let mut tiers = Vec::new();
    for level in 0..levels.iter().max().map_or(0, |top| top + 1) {
        let mut groups = groups(units, &levels, level);
        for group in &mut groups {
            group.sort_by_cached_key(|&unit| natural_order(&units[unit].label));
        }
        // A group stands above the leftmost unit that it serves.
        groups.sort_by_cached_key(|group| {
            let below = group.iter().flat_map(|&unit| units[unit].neighbours());
            let leftmost = below.map(|unit| ranks[unit]).min();
            (leftmost, natural_order(&units[group[0]].label))
        });
        for (rank, &unit) in groups.iter().flatten().enumerate() {
            ranks[unit] = rank;
        }
        tiers.push(groups);
    }
    Some(tiers)
}

/// Each unit's distance from the nearest leaf.
fn levels(units: &[Unit]) -> Vec<usize> {
    let hosts = |unit: &Unit| peers(unit.node).filter(|&peer| is_host(peer)).count();
    let hosts: Vec<usize> = units.iter().map(hosts).collect();
    let is_busy = |unit: usize| {
        let dwarfs_it = |other: usize| hosts[other] >= LEAF_RATIO * hosts[unit];
        let mut neighbours = units[unit].neighbours();
        hosts[unit] > 0 && !(neighbours.len() > 1 && neighbours.any(dwarfs_it))
    };
    let busy: Vec<bool> = (0..units.len()).map(is_busy).collect();
    // The leaf of an empty rack is a dead end, or has no neighbour that another leaf lacks.
    let is_empty_leaf = |unit: usize| {
        let own = || units[unit].neighbours();
        let covers = |other: usize| own().all(|it| units[other].neighbours.contains_key(&it));
        let mut siblings = own().take(1).flat_map(|it| units[it].neighbours());
        let is_dead_end = own().len() == 1 && own().all(|it| units[it].neighbours.len() > 1);
        !own().any(|it| busy[it]) && (is_dead_end || siblings.any(|it| busy[it] && covers(it)))
    };
    let mut levels = vec![None; units.len()];
    let leaves = (0..units.len()).filter(|&unit| busy[unit] || is_empty_leaf(unit));
    assign_levels(units, &mut levels, leaves.collect());
    for unit in 0..units.len() {
        if levels[unit].is_none() {
            assign_levels(units, &mut levels, [unit].into());
        }
    }
    levels.into_iter().flatten().collect()
}

/// Gives level 0 to the units in `queue`, and to each other that they reach its distance.
fn assign_levels(units: &[Unit], levels: &mut [Option<usize>], mut queue: VecDeque<usize>) {
    queue.iter().for_each(|&leaf| levels[leaf] = Some(0));
    while let Some(unit) = queue.pop_front() {
        for next in units[unit].neighbours() {
            if levels[next].is_none() {
                levels[next] = levels[unit].map(|level| level + 1);
                queue.push_back(next);
            }
        }
    }
}

/// The units of `level` that are joined by way of the level below; for leaves, the one above.
fn groups(units: &[Unit], levels: &[usize], level: usize) -> Vec<Group> {
    let span = level.max(1) - 1..=level.max(1);
    let mut owners = vec![None; units.len()];
    let mut groups: BTreeMap<usize, Group> = BTreeMap::new();
    for first in (0..units.len()).filter(|&unit| levels[unit] == level) {
        let owner = *owners[first].get_or_insert(first);
        groups.entry(owner).or_default().push(first);
        let mut frontier = Vec::from_iter((owner == first).then_some(first));
        while let Some(unit) = frontier.pop() {
            let in_span = |it: &usize| span.contains(&levels[*it]);
            let next = units[unit].neighbours().filter(in_span);
            frontier.extend(next.filter(|&it| owners[it].replace(owner).is_none()));
        }
    }
    groups.into_values().collect()
}
