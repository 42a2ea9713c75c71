//! What is wrong with a fabric.

mod accepted;
mod addresses;
mod coverage;
mod firmware;
mod gaps;
mod limits;
mod links;
mod local;
mod lost;
mod managers;
mod planes;
mod rates;
mod wiring;

use madrigal_probes::probes::{advice, firmware as identity, forwarding, label, last_down};
use madrigal_probes::{Fact, Probe, Rate};
use madrigal_snapshot::{Filter, Gap, Part, Place, Selection, Snapshot};
use serde::{Deserialize, Serialize};

use crate::{Finding, Kind, Routes};
pub use accepted::Accepted;
pub use firmware::ExpectedFirmware;
use limits::Samples;
pub use limits::{Threshold, ThresholdError};

/// A finding, and how bad it is among those of its kind.
type Weighed = (Finding, f64);

/// The verdict on a fabric. It serializes as `madrigal check --json` does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether it is complete, and nothing was found.
    pub healthy: bool,
    /// Whether everything that the verdict covers was examined.
    pub complete: bool,
    /// Something that could not be examined, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unexamined: Option<String>,
    /// The probes whose facts the verdict does not cover, because they were skipped or a file cannot show them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_covered: Vec<String>,
    /// How many findings were left out as [accepted](Check::accept).
    #[serde(default, skip_serializing_if = "is_zero")]
    pub accepted: usize,
    /// Whether it rests on the subnet manager's view of the topology and the links.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub via_sa: bool,
    /// What is wrong, the worst first.
    pub findings: Vec<Finding>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// Judges a snapshot by the default rules.
pub fn check(snapshot: &Snapshot) -> Report {
    Check::default().run(snapshot)
}

/// The rules that a snapshot is judged by.
///
/// ```
/// use madrigal_health::{Check, Kind};
/// # let snapshot = madrigal_snapshot::Snapshot::load("fat-tree:4")?;
///
/// let strict = Check::default().threshold("SymbolErrorCounter=0".parse()?);
/// for finding in strict.ignore(Kind::MIXED_FIRMWARE).run(&snapshot).findings {
///     println!("{finding}");
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Check {
    thresholds: Vec<Threshold>,
    ignored: Vec<Kind>,
    filter: Filter,
    accepted: Accepted,
    rates: Vec<Rate>,
    firmware: Vec<ExpectedFirmware>,
    samples: Samples,
    skips_routes: bool,
    is_one_lane: bool,
    is_as_it_stands: bool,
}

impl Check {
    /// Changes the limit on a fact. Of several for one fact, the last counts.
    pub fn threshold(mut self, threshold: Threshold) -> Check {
        self.thresholds.push(threshold);
        self
    }

    /// Leaves out the findings of this kind.
    pub fn ignore(mut self, kind: Kind) -> Check {
        self.ignored.push(kind);
        self
    }

    /// Judges only the nodes that pass `filter`, and their cables.
    pub fn filter(mut self, filter: Filter) -> Check {
        self.filter = filter;
        self
    }

    /// Leaves out these findings, and no others of their kinds.
    pub fn accept(mut self, accepted: Accepted) -> Check {
        self.accepted = accepted;
        self
    }

    /// Takes a link at this rate for sound, and one below all such rates for degraded.
    pub fn expect_rate(mut self, rate: Rate) -> Check {
        self.rates.push(rate);
        self
    }

    /// Compares firmware with this version, and not with that of most nodes.
    pub fn expect_firmware(mut self, firmware: ExpectedFirmware) -> Check {
        self.firmware.push(firmware);
        self
    }

    /// Judges counters by their growth since `baseline`, and misses only the links that it had or that have gone down since.
    pub fn baseline(mut self, baseline: Snapshot) -> Check {
        self.samples.baseline = Some(baseline);
        self
    }

    /// Tells the errors that still grow, by a `sample` of the counters from a moment later.
    pub fn second_sample(mut self, sample: Snapshot) -> Check {
        self.samples.second = Some(sample);
        self
    }

    /// Does without the forwarding tables. The report says so.
    pub fn skip_routes(mut self) -> Check {
        self.skips_routes = true;
        self
    }

    /// As [`Routes::one_lane`].
    pub fn one_lane(mut self, is_one_lane: bool) -> Check {
        self.is_one_lane = is_one_lane;
        self
    }

    /// Lists a kind of fact that the snapshot was taken without as [not covered](Report::not_covered), and does not call the
    /// verdict incomplete for it. A [plan](Snapshot::plan) is always judged so.
    pub fn as_it_stands(mut self) -> Check {
        self.is_as_it_stands = true;
        self
    }

    /// Whether the verdict depends on `fact`, so that a snapshot without it is incomplete.
    pub fn needs(&self, fact: &Fact) -> bool {
        let kind = match fact.probe().facts.iter().find_map(|it| it.limit) {
            _ if *fact.probe() == forwarding::PROBE => return !self.skips_routes,
            _ if *fact.probe() == identity::PROBE => Some(Kind::MIXED_FIRMWARE),
            Some(limit) if fact.probe().is_vendor => Some(Kind::of_limit(limit)),
            _ => None,
        };
        let is_ignored = kind.is_some_and(|it| self.ignored.contains(&it));
        let has_threshold = self.thresholds.iter().any(|it| it.names(fact));
        (fact.probe().decides_health && !is_ignored) || has_threshold
    }

    /// Whether `fact` is worth reading for a verdict: it is [needed](Self::needs), or findings tell it.
    pub fn uses(&self, fact: &Fact) -> bool {
        let decides_loops = !(self.skips_routes || self.is_one_lane)
            && [forwarding::SL_TO_VL, forwarding::PATH_SLS].contains(fact);
        self.needs(fact)
            || decides_loops
            || [label::LABEL, last_down::REASON, advice::ADVICE].contains(fact)
    }

    /// Judges `snapshot`.
    pub fn run(&self, snapshot: &Snapshot) -> Report {
        let topology = snapshot.topology();
        let chosen = self.filter.matching(topology);
        let needed = Probe::all().filter(|probe| probe.facts.iter().any(|it| self.needs(it)));
        let needed = Vec::from_iter(needed);
        let matters = |gap: &&Gap| match &gap.part {
            Part::Probe(name) => needed.iter().any(|probe| probe.name == name),
            _ => true,
        };
        let gaps = snapshot.gaps().iter().filter(matters);
        let gaps = Vec::from_iter(gaps.filter(|gap| chosen.is_affected_by(topology, gap)));

        let has_routes = !self.skips_routes && snapshot.has_run(&forwarding::PROBE);
        let routes = has_routes.then(|| {
            Routes::default()
                .one_lane(self.is_one_lane)
                .run_on(snapshot, &chosen)
        });
        let route_doubt = routes
            .as_ref()
            .and_then(|it| it.doubt(!self.ignored.contains(&Kind::CREDIT_LOOP)));
        let (of_firmware, stray_firmware) = firmware::examine(snapshot, &self.firmware, true);
        let local = lost::local(snapshot);
        let blindness = local
            .as_ref()
            .map(|_| "anything behind the local port".to_owned());

        let mut findings = gaps::examine(topology, &gaps);
        findings.extend(addresses::examine(snapshot).into_iter().map(|it| (it, 0.0)));
        findings.extend(gaps::loss(snapshot));
        findings.extend(planes::examine(snapshot).map(|it| (it, 0.0)));
        findings.extend(links::examine(snapshot));
        findings.extend(wiring::examine(topology).into_iter().map(|it| (it, 0.0)));
        findings.extend(lost::examine(snapshot, self.samples.baseline.as_ref()));
        findings.extend(rates::examine(snapshot, &self.rates));
        findings.extend(limits::examine(snapshot, &self.thresholds, &self.samples));
        let of_routes = routes.into_iter().flat_map(|it| it.findings);
        findings.extend(
            of_routes
                .chain(managers::examine(snapshot))
                .chain(of_firmware)
                .map(|it| (it, 0.0)),
        );
        findings.retain(|(it, _)| concerns(it, snapshot, &chosen));
        let (findings, accepted) = self.sift(local, findings, snapshot);

        let (not_covered, unread) = self.coverage(snapshot, &chosen, &needed);
        let stray_firmware =
            stray_firmware.filter(|_| chosen.is_all() && snapshot.has_run(&identity::PROBE));
        let unexamined = (blindness
            .or_else(|| gaps::summary(snapshot, &gaps))
            .or(unread)
            .or(route_doubt))
        .or_else(|| stray_firmware.map(firmware::for_no_node));
        Report {
            healthy: unexamined.is_none() && findings.is_empty(),
            complete: unexamined.is_none(),
            unexamined,
            not_covered,
            accepted,
            via_sa: snapshot.conditions().via_sa,
            findings,
        }
    }

    /// The findings to report, the worst at the top but for `first`, and how many more are accepted.
    fn sift(
        &self,
        first: Option<Finding>,
        mut findings: Vec<Weighed>,
        snapshot: &Snapshot,
    ) -> (Vec<Finding>, usize) {
        let kinds = Kind::of_findings();
        let rank = |finding: &Finding| kinds.iter().position(|&kind| kind == finding.kind);
        findings.sort_by(|a, b| rank(&a.0).cmp(&rank(&b.0)).then(b.1.total_cmp(&a.1)));
        let findings = first.into_iter().chain(findings.into_iter().map(|it| it.0));
        let findings = findings.filter(|it| !self.ignored.contains(&it.kind));
        let (accepted, mut findings): (Vec<_>, Vec<_>) =
            findings.partition(self.accepted.matcher(snapshot.topology()));
        findings.iter_mut().for_each(|it| explain(it, snapshot));
        (findings, accepted.len())
    }

    /// Like [`run`](Self::run), on another thread, for any runtime.
    pub async fn run_async(&self, snapshot: &Snapshot) -> Report {
        let (check, snapshot) = (self.clone(), snapshot.clone());
        blocking::unblock(move || check.run(&snapshot)).await
    }
}

/// Adds where to find a port, and for a fault of its link what the device itself says.
fn explain(finding: &mut Finding, snapshot: &Snapshot) {
    finding.location.add_signs(snapshot);
    let is_of_link = [
        "errors",
        "bit_errors",
        "optics",
        "degraded",
        "not_active",
        "link_lost",
        "slower_than_peers",
    ]
    .contains(&finding.kind.name());
    let place = finding
        .location
        .place(snapshot.topology())
        .filter(|_| is_of_link);
    for (fact, words) in [
        (&last_down::REASON, "last down"),
        (&advice::ADVICE, "the device says"),
    ] {
        if let Some(value) = place.and_then(|it| snapshot.facts(it).get(fact)) {
            finding.message += &format!("; {words}: {value}");
        }
    }
}

fn concerns(finding: &Finding, snapshot: &Snapshot, chosen: &Selection) -> bool {
    let (at, topology) = (&finding.location, snapshot.topology());
    let place = at.place(topology).expect("it was found in this topology");
    let hides_peer = (place.port()).is_some_and(|it| it.has_link() && !it.is_cabled());
    let is_peer_chosen = at.peer(topology).is_some_and(|it| chosen.has_port(it));
    match finding.kind {
        // The cable only says where to find the node.
        Kind::MIXED_FIRMWARE => chosen.has(place.node()),
        // These concern every node, or were looked for among the chosen ones alone.
        Kind::LOSS
        | Kind::NO_MANAGER
        | Kind::TWO_MASTERS
        | Kind::UNREACHABLE
        | Kind::ROUTE_LOOP
        | Kind::CREDIT_LOOP => true,
        _ => Place::touches(place, chosen) || is_peer_chosen || (hides_peer && chosen.may_grow()),
    }
}
