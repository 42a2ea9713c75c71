//! Links that run below what they could, what their like do, or what the site has bought.

use std::collections::BTreeMap;

use madrigal_probes::probes::firmware::PSID;
use madrigal_probes::{Model, Rate, RateSet};
use madrigal_snapshot::Snapshot;
use madrigal_topology::{Node, Port};
use madrigal_wire::{LinkSpeed, LinkWidth};

use super::Weighed;
use crate::{Finding, Kind};

/// Among a switch's links to one model, a slower one stands out if at most one in so many is.
const MINORITY: usize = 4;

/// A link that runs at one of the `expected` rates is as it should be.
pub(super) fn examine(snapshot: &Snapshot, expected: &[Rate]) -> Vec<Weighed> {
    let is_cable = |ends: &(Port, Port)| {
        [ends.0, ends.1]
            .iter()
            .all(|it| !Model::from(it.node()).is_aggregation_node())
    };
    let judge = |(near, far): (Port, Port)| {
        let rate = slower_end(near, far)?;
        if expected.contains(&rate) {
            return None;
        }
        below_expected(near, rate, expected).or_else(|| {
            let shortfall = below_supported(snapshot, near, far, rate)
                .or_else(|| below_peers(snapshot, near, far, rate))?;
            Some(weigh(near, rate, shortfall))
        })
    };
    snapshot
        .topology()
        .links()
        .filter(is_cable)
        .filter_map(judge)
        .collect()
}

/// The rate of a link, if either end has one.
fn slower_end(near: Port, far: Port) -> Option<Rate> {
    let is_known = |rate: &Rate| rate.width.lanes().is_some() || rate.speed != LinkSpeed::Unknown;
    let rates = [near, far].map(Rate::of).into_iter().filter(is_known);
    rates.reduce(|a, b| if b.falls_short_of(a) { b } else { a })
}

type Shortfall = (Kind, Rate, String);

fn weigh(port: Port, rate: Rate, (kind, usual, message): Shortfall) -> Weighed {
    let finding = Finding::new(kind, port, message).found(rate.to_string(), usual.to_string());
    (finding, usual.gigabits() / rate.gigabits().max(1.0))
}

pub(super) fn below_expected(port: Port, rate: Rate, expected: &[Rate]) -> Option<Weighed> {
    let least = *expected
        .iter()
        .min_by(|a, b| a.gigabits().total_cmp(&b.gigabits()))?;
    let message = format!("runs at {rate}, though {least} is expected");
    let is_short = expected.iter().all(|&it| rate.falls_short_of(it));
    is_short.then(|| weigh(port, rate, (Kind::DEGRADED, least, message)))
}

fn below_supported(snapshot: &Snapshot, near: Port, far: Port, rate: Rate) -> Option<Shortfall> {
    let (a, b) = (snapshot.facts(near).link()?, snapshot.facts(far).link()?);
    let has_adapter = !(near.node().is_switch() && far.node().is_switch());
    let certain = certain_rates(a.supported & b.supported, has_adapter);
    let best = certain
        .iter()
        .all(|&it| rate.falls_short_of(it))
        .then_some(certain[0])?;
    let mut message = format!("runs at {rate}, though both ends support {best}");
    let allowed = (a.enabled & b.enabled).best();
    if allowed.falls_short_of(best) {
        message += &format!("; its settings allow only {allowed}");
    }
    Some((Kind::DEGRADED, best, message))
}

/// The best rates that a link surely can run at. A card that is sold at half its chip's rate announces the
/// best width and the best speed, but has two lanes of that speed or four of the one before.
fn certain_rates(supported: RateSet, has_adapter: bool) -> [Rate; 2] {
    let best = supported.best();
    let half = Rate {
        width: LinkWidth::X2,
        ..best
    };
    let before = match best.speed {
        _ if !has_adapter || best.width != LinkWidth::X4 || supported.with(half) != supported => {
            return [best; 2];
        }
        LinkSpeed::Hdr => LinkSpeed::Edr,
        LinkSpeed::Ndr => LinkSpeed::Hdr,
        LinkSpeed::Xdr => LinkSpeed::Ndr,
        _ => return [best; 2],
    };
    [
        half,
        Rate {
            speed: before,
            ..best
        },
    ]
}

fn below_peers(snapshot: &Snapshot, near: Port, far: Port, rate: Rate) -> Option<Shortfall> {
    let is_faster =
        |other: &Rate| rate.falls_short_of(*other) && rate.gigabits() < other.gigabits();
    let faster = |node: Node, is_like: &dyn Fn(Port) -> bool| {
        let like = Vec::from_iter(
            node.ports()
                .filter(|it| it.peer().is_some_and(is_like))
                .map(Rate::of),
        );
        let mut counts = BTreeMap::new();
        for other in like.iter().copied().filter(is_faster) {
            counts.entry(other.to_string()).or_insert((other, 0)).1 += 1;
        }
        counts
            .into_values()
            .max_by_key(|it| it.1)
            .map(|(usual, count)| (usual, count, like.len()))
    };
    // Nearly every link is as fast as any of its switch's.
    if ![near, far]
        .iter()
        .any(|end| end.node().ports().map(Rate::of).any(|it| is_faster(&it)))
    {
        return None;
    }
    if let Some((usual, ..)) = faster(near.node(), &|peer| peer.node().id() == far.node().id()) {
        return Some((
            Kind::SLOWER_THAN_PEERS,
            usual,
            format!("runs at {rate}, but a parallel cable at {usual}"),
        ));
    }
    let kind = |node: Node| (Model::from(node), snapshot.facts(node).get(&PSID));
    [(near, far), (far, near)]
        .into_iter()
        .find_map(|(own, other)| {
            let (usual, count, all) =
                faster(own.node(), &|peer| kind(peer.node()) == kind(other.node()))?;
            // Half of a split port has two lanes by design.
            let is_split = Model::from(own.node()).is_split()
                && rate
                    == Rate {
                        width: LinkWidth::X2,
                        ..usual
                    };
            let message = format!(
                "runs at {rate}, but {count} of the {all} such links of \"{}\" at {usual}",
                own.node().description()
            );
            (!is_split && (all - count) * MINORITY <= all).then_some((
                Kind::SLOWER_THAN_PEERS,
                usual,
                message,
            ))
        })
}
