//! What is wrong with a fabric.

mod addresses;
mod firmware;
mod gaps;
mod limits;
mod links;
mod planes;
mod wiring;

use madrigal_probes::probes::firmware::FIRMWARE;
use madrigal_probes::{Fact, Probe};
use madrigal_snapshot::{Filter, Gap, Part, Selection, Snapshot};
use serde::{Deserialize, Serialize};

use crate::{Finding, Kind};
pub use limits::{Threshold, ThresholdError};

/// A finding, and how bad it is among those of its kind.
type Weighed = (Finding, f64);

/// The verdict on a fabric. It serializes as `madrigal check --json` does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether everything was examined, and nothing was found.
    pub healthy: bool,
    /// Whether everything was examined.
    pub complete: bool,
    /// Something that could not be examined, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unexamined: Option<String>,
    /// Whether it rests on the subnet manager's view of the topology and the links.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub via_sa: bool,
    /// What is wrong, the worst first.
    pub findings: Vec<Finding>,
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

    /// Whether the verdict depends on `fact`, so that a snapshot without it is incomplete.
    pub fn needs(&self, fact: &Fact) -> bool {
        let is_ignored = *fact == FIRMWARE && self.ignored.contains(&Kind::MIXED_FIRMWARE);
        let has_threshold = self.thresholds.iter().any(|it| it.names(fact));
        (fact.probe().decides_health && !is_ignored) || has_threshold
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

        let mut findings = gaps::examine(topology, &gaps);
        findings.extend(addresses::examine(snapshot).into_iter().map(|it| (it, 0.0)));
        findings.extend(gaps::loss(snapshot));
        findings.extend(planes::examine(snapshot).map(|it| (it, 0.0)));
        findings.extend(links::examine(snapshot));
        findings.extend(wiring::examine(topology).into_iter().map(|it| (it, 0.0)));
        findings.extend(limits::examine(snapshot, &self.thresholds));
        findings.extend(firmware::examine(snapshot).into_iter().map(|it| (it, 0.0)));
        findings
            .retain(|(it, _)| !self.ignored.contains(&it.kind) && concerns(it, snapshot, &chosen));
        let kinds = Kind::of_findings();
        let rank = |finding: &Finding| kinds.iter().position(|&kind| kind == finding.kind);
        findings.sort_by(|a, b| rank(&a.0).cmp(&rank(&b.0)).then(b.1.total_cmp(&a.1)));

        let unread = needed.iter().find(|probe| !snapshot.has_run(probe));
        let unread = unread.map(|probe| format!("the {}, which the snapshot lacks", probe.noun));
        let is_empty = !topology.nodes().any(|node| chosen.has(node));
        let unchosen = is_empty.then(|| "any node, since none passes the filter".into());
        let unexamined = gaps::summary(snapshot, &gaps).or(unread).or(unchosen);
        Report {
            healthy: unexamined.is_none() && findings.is_empty(),
            complete: unexamined.is_none(),
            unexamined,
            via_sa: snapshot.conditions().via_sa,
            findings: findings.into_iter().map(|(finding, _)| finding).collect(),
        }
    }

    /// Like [`run`](Self::run), on another thread, for any runtime.
    pub async fn run_async(&self, snapshot: &Snapshot) -> Report {
        let (check, snapshot) = (self.clone(), snapshot.clone());
        blocking::unblock(move || check.run(&snapshot)).await
    }
}

fn concerns(finding: &Finding, snapshot: &Snapshot, chosen: &Selection) -> bool {
    let (at, topology) = (&finding.location, snapshot.topology());
    let place = at.place(topology).expect("it was found in this topology");
    let hides_peer = (place.port()).is_some_and(|it| it.has_link() && !it.is_cabled());
    let is_peer_chosen = at.peer(topology).is_some_and(|it| chosen.has(it.node()));
    match finding.kind {
        // The cable only says where to find the node.
        Kind::MIXED_FIRMWARE => chosen.has(place.node()),
        Kind::LOSS => true,
        _ => chosen.has(place.node()) || is_peer_chosen || (hides_peer && chosen.may_grow()),
    }
}
