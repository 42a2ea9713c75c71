//! Where the host has put this machine's cores, which decides what a cache line takes to cross.
//!
//! A host moves virtual cores between its dies at any time, and that changes the rate of a ring
//! several times over. So only rounds with one placement are compared.

use std::process::Command;

use anyhow::Result;

use super::lab::Lab;
use super::process::finish;

/// Times that differ by more than this are of different placements.
const MOST_SPREAD: f64 = 1.8;

/// The seconds of a round trip between two cores, now. It is the best of three, since the two processes may start on one.
pub fn probe(lab: &Lab) -> Result<f64> {
    let mut floor = Command::new(lab.c_program("ring-floor", &[])?);
    floor.args(["1", "20000"]);
    (0..3).try_fold(f64::MAX, |least, _| {
        Ok(least.min(1.0 / finish(&mut floor)?.figure("per_second")?))
    })
}

/// The placement of a round with these `probes`, unless it has changed meanwhile.
pub fn of_round(probes: &[f64]) -> Option<f64> {
    let least = probes.iter().copied().reduce(f64::min)?;
    (probes.iter().all(|&it| it <= least * MOST_SPREAD)).then_some(least)
}

/// The rounds of each placement, the nearest first.
pub fn group<T>(mut rounds: Vec<(f64, T)>) -> Vec<(f64, Vec<T>)> {
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut groups: Vec<(f64, Vec<T>)> = Vec::new();
    for (placement, round) in rounds {
        match groups.last_mut() {
            Some((least, group)) if placement <= *least * MOST_SPREAD => group.push(round),
            _ => groups.push((placement, vec![round])),
        }
    }
    groups
}

#[test]
fn rounds_of_different_placements_are_not_mixed() {
    assert_eq!(of_round(&[3.0, 2.0, 3.5]), Some(2.0));
    assert_eq!(of_round(&[2.0, 9.0, 2.0]), None);
    let groups = group(vec![(9.0, 'a'), (2.0, 'b'), (10.0, 'c'), (3.0, 'd')]);
    assert_eq!(groups, [(2.0, vec!['b', 'd']), (9.0, vec!['a', 'c'])]);
}
