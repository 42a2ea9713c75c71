//! Which switches of a level belong together, and their order.

use std::collections::{BTreeMap, BTreeSet};

use madrigal::topology::natural_order;

use super::Unit;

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

/// Each unit's level, counting only those that a filter has left.
fn levels(units: &[Unit]) -> Vec<usize> {
    let shown = Vec::from_iter(BTreeSet::from_iter(units.iter().map(|unit| unit.level)));
    let rank = |unit: &Unit| shown.partition_point(|&level| level < unit.level);
    units.iter().map(rank).collect()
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
