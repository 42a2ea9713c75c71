//! Where the forwarding tables lead, for every pair of hosts' ports.

mod balance;
mod credits;
mod graph;
mod tally;
mod trace;

use std::collections::BTreeMap;

use madrigal_snapshot::{Filter, Place, Selection, Snapshot};
use madrigal_topology::Port;
use madrigal_wire::Lid;
use serde::Serialize;

use crate::{Finding, Kind, Location};
pub use balance::{Balance, LinkPaths};
use credits::Verdict;
pub use credits::Wanted;
pub use graph::Flaw;
use graph::Graph;
use tally::{Flawed, Tally};
pub use trace::{Ending, Hop, Tracer};

/// What the forwarding tables do. It serializes as `madrigal routes --json` does.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RouteReport {
    /// The pairs of a source port and another port's LID.
    pub pairs: u64,
    /// Those whose packets never arrive.
    pub unreachable: u64,
    /// Of those, the ones whose packets go round in a circle.
    pub looping: u64,
    /// Those that lead through a table or a link that is not known.
    pub unexamined: u64,
    /// The others, by the links on their paths.
    pub hops: BTreeMap<usize, u64>,
    /// Whether there is a credit loop, unless that cannot be decided.
    pub credit_loop: Option<bool>,
    /// The links of that loop, or of the suspected one, in order.
    pub cycle: Vec<Location>,
    /// The entries at fault, with the most pairs first.
    pub faults: Vec<RouteFault>,
    /// The same and the credit loop, as findings.
    pub findings: Vec<Finding>,
    /// What would help to decide a credit loop.
    #[serde(skip)]
    pub wanted: Wanted,
    /// The links between switches, with the most paths first, if they were asked for.
    #[serde(skip)]
    pub links: Vec<LinkPaths>,
}

/// The entries of one switch that have one flaw.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RouteFault {
    /// The switch's GUID.
    pub guid: madrigal_wire::Guid,
    /// Its name.
    pub description: String,
    /// What is wrong.
    #[serde(flatten)]
    pub flaw: Flaw,
    /// How many entries there are.
    pub entries: usize,
    /// The LIDs of the first 16.
    pub lids: Vec<u16>,
    /// The pairs that they cut apart.
    pub pairs: u64,
}

/// Which paths are followed, and how they are judged.
///
/// ```
/// # let snapshot = madrigal_snapshot::Snapshot::load("fat-tree:4")?;
/// let report = madrigal_health::Routes::default().run(&snapshot);
/// println!("{} of {} pairs are unreachable", report.unreachable, report.pairs);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Routes {
    filter: Filter,
    is_one_lane: bool,
    lists_links: bool,
}

impl Routes {
    /// Follows only the paths between the ports that pass `filter`.
    pub fn filter(mut self, filter: Filter) -> Routes {
        self.filter = filter;
        self
    }

    /// Takes all paths to share one virtual lane, as they do with most routing engines.
    pub fn one_lane(mut self, is_one_lane: bool) -> Routes {
        self.is_one_lane = is_one_lane;
        self
    }

    /// Also gives the [paths through each link](RouteReport::links).
    pub fn with_links(mut self) -> Routes {
        self.lists_links = true;
        self
    }

    /// Follows the paths through the tables of `snapshot`.
    pub fn run(&self, snapshot: &Snapshot) -> RouteReport {
        self.run_on(snapshot, &self.filter.matching(snapshot.topology()))
    }

    pub(crate) fn run_on(&self, snapshot: &Snapshot, chosen: &Selection) -> RouteReport {
        let (graph, topology) = (Graph::new(snapshot, chosen), snapshot.topology());
        let tally = Tally::of(&graph);
        let mut flaws = Vec::from_iter(&tally.flaws);
        flaws.sort_by_key(|it| std::cmp::Reverse(it.1.pairs));
        let (faults, mut findings): (Vec<_>, Vec<_>) = flaws
            .iter()
            .map(|(key, it)| describe(&graph, **key, it))
            .unzip();
        let (credit_loop, cycle, wanted) =
            match credits::examine(snapshot, &graph, &tally.turns, self.is_one_lane) {
                // Paths that are not known may close a loop.
                Verdict::None => (
                    (tally.unexamined == 0).then_some(false),
                    Vec::new(),
                    Wanted::default(),
                ),
                Verdict::Loop(cycle) => (Some(true), cycle, Wanted::default()),
                Verdict::Undecided(cycle, wanted) => (None, cycle, wanted),
            };
        let cycle = Vec::from_iter(cycle.into_iter().map(|(port, _)| topology.port(port)));
        findings.extend((credit_loop == Some(true)).then(|| credit_loop_finding(&cycle)));
        let is_loop = |it: &&RouteFault| matches!(it.flaw, Flaw::Loop(_));
        RouteReport {
            pairs: tally.pairs,
            unreachable: faults.iter().map(|it| it.pairs).sum(),
            looping: faults.iter().filter(is_loop).map(|it| it.pairs).sum(),
            unexamined: tally.unexamined,
            hops: (1..).zip(tally.lengths).filter(|it| it.1 != 0).collect(),
            credit_loop,
            cycle: cycle
                .into_iter()
                .map(|port| Location::of(port.into()))
                .collect(),
            faults,
            findings,
            wanted,
            links: match self.lists_links {
                true => balance::links(&graph, &tally.loads, |port| chosen.has_port(port)),
                false => Vec::new(),
            },
        }
    }
}

impl RouteReport {
    /// What could not be examined, or if `minds_credit_loops` decided, in words.
    pub fn doubt(&self, minds_credit_loops: bool) -> Option<String> {
        match (self.unexamined, self.credit_loop, self.cycle.first()) {
            (pairs @ 1.., ..) => Some(format!(
                "the routes of {pairs} pairs, which lead through a table or a link that is not known"
            )),
            (_, None, Some(first)) if minds_credit_loops => Some(format!(
                "whether {} links from \"{}\" on are a credit loop: on one virtual lane they would be, and the paths' lanes are not all known",
                self.cycle.len(),
                first.description
            )),
            _ => None,
        }
    }
}

impl Flaw {
    /// What an entry for `lid` with this flaw does, in words.
    pub fn describe(self, lid: Lid) -> String {
        match self {
            Flaw::NoEntry => format!("has no entry for LID {lid}"),
            Flaw::NoLink(port) => {
                format!("sends LID {lid} to port {port}, which has no Active link")
            }
            Flaw::OtherEnd(port) => {
                format!("sends LID {lid} to port {port}, which leads to another LID")
            }
            Flaw::Loop(port) => format!("sends LID {lid} to port {port}, from where it comes back"),
        }
    }
}

fn describe(graph: &Graph, (switch, flaw): (u32, Flaw), flawed: &Flawed) -> (RouteFault, Finding) {
    let (node, &Flawed { pairs, entries, .. }) = (graph.switches[switch as usize].node, flawed);
    let (lid, leaf) = flawed.lids[0];
    let name = |port: Option<Port>| {
        port.map_or(String::new(), |it| {
            format!("\"{}\"", it.node().description())
        })
    };
    let to = graph.topology.port_by_lid(lid);
    let is_source = |port: &Port| to.is_none_or(|to| to.lid() != port.lid());
    let from = graph
        .ends
        .iter()
        .filter(|end| end.switch == leaf)
        .map(|end| end.port)
        .find(is_source);
    let more = Some(entries - 1)
        .filter(|&it| it != 0)
        .map(|it| format!(" (and so for {it} more LIDs)"));
    let message = format!(
        "{}{}, so {} cannot reach {}{}",
        flaw.describe(lid),
        more.unwrap_or_default(),
        name(from),
        name(to),
        if pairs == 1 {
            String::new()
        } else {
            format!(", of {pairs} pairs in all")
        },
    );
    let kind = if matches!(flaw, Flaw::Loop(_)) {
        Kind::ROUTE_LOOP
    } else {
        Kind::UNREACHABLE
    };
    let fault = RouteFault {
        guid: node.guid(),
        description: node.description().into(),
        flaw,
        entries,
        lids: flawed.lids.iter().map(|it| it.0.0).collect(),
        pairs,
    };
    (
        fault,
        Finding::new(kind, Place::Node(node), message).found(pairs, 0),
    )
}

fn credit_loop_finding(cycle: &[Port]) -> Finding {
    let links = cycle
        .iter()
        .map(|it| format!("\"{}\" port {}", it.node().description(), it.number()));
    let message = format!(
        "traffic can deadlock on these {} links: {}",
        cycle.len(),
        Vec::from_iter(links).join(" -> ")
    );
    Finding::new(Kind::CREDIT_LOOP, cycle[0], message).found(cycle.len(), ())
}
