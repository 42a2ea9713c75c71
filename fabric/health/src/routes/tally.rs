//! Following all paths at once. The entries for one LID make a tree, so each is looked at only once.

use std::collections::BTreeMap;

use madrigal_topology::PortId;
use madrigal_wire::Lid;

use super::graph::{End, Flaw, Graph, Step};

/// The most LIDs that are listed for one flaw of one switch.
const LISTED: usize = 16;

/// The ports of the next switch by which packets go on that have left by one port.
pub(super) type Turns = [u64; 4];

/// What is counted at a port by which paths leave a switch.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub paths: u64,
    pub destinations: u32,
    /// The most sources that reach any one destination by it.
    pub sources: u32,
}

/// The entries of one switch that have one flaw.
#[derive(Clone, Default)]
pub(super) struct Flawed {
    pub pairs: u64,
    pub entries: usize,
    /// The first few, each with a switch whose hosts it cuts off.
    pub lids: Vec<(Lid, u32)>,
    last: Option<Lid>,
}

#[derive(Default)]
pub(super) struct Tally {
    pub pairs: u64,
    pub unexamined: u64,
    /// The paths by the switches on them.
    pub lengths: Vec<u64>,
    pub flaws: BTreeMap<(u32, Flaw), Flawed>,
    /// By port.
    pub loads: Vec<Load>,
    pub turns: Vec<Turns>,
}

/// Where the packets for a LID end that enter a switch.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Unseen,
    /// They are being followed.
    Open,
    /// After so many switches.
    Arrives(u32),
    /// At an entry of this switch.
    Fails(u32, Flaw),
    Unknown,
}

/// The memory for one LID after another.
struct Walker<'a> {
    graph: &'a Graph<'a>,
    tally: Tally,
    steps: Vec<Step>,
    fates: Vec<Fate>,
    /// Each switch comes after the one that it sends to.
    order: Vec<u32>,
    /// By switch: the paths through it, and those of them between hosts.
    flows: Vec<[u32; 2]>,
    open: Vec<u32>,
    /// The switch that loops were last traced for, and the distances to it.
    distances: Option<(u32, Vec<u32>)>,
}

impl Tally {
    /// Follows every pair, on all cores.
    pub fn of(graph: &Graph) -> Tally {
        /// Fewer entries are followed sooner than a thread starts.
        const WORTH_A_THREAD: usize = 1 << 18;
        let destinations = Vec::from_iter(graph.ends.chunk_by(|a, b| a.port.lid() == b.port.lid()));
        let cores = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(8);
        let threads = cores.min(1 + destinations.len() * graph.switches.len() / WORTH_A_THREAD);
        let mut shares = destinations.chunks(destinations.len().div_ceil(threads).max(1));
        let own = shares.next().unwrap_or_default();
        std::thread::scope(|scope| {
            let others =
                Vec::from_iter(shares.map(|share| scope.spawn(|| Walker::run(graph, share))));
            let others = others
                .into_iter()
                .map(|it| it.join().expect("a walk panicked"));
            others.fold(Walker::run(graph, own), Tally::add)
        })
    }

    fn add(mut self, other: Tally) -> Tally {
        self.pairs += other.pairs;
        self.unexamined += other.unexamined;
        self.lengths
            .resize(self.lengths.len().max(other.lengths.len()), 0);
        self.lengths
            .iter_mut()
            .zip(other.lengths)
            .for_each(|(own, more)| *own += more);
        for (key, more) in other.flaws {
            let own = self.flaws.entry(key).or_default();
            (own.pairs, own.entries) = (own.pairs + more.pairs, own.entries + more.entries);
            own.lids.extend(more.lids);
            own.lids.truncate(LISTED);
        }
        for (own, more) in self.loads.iter_mut().zip(other.loads) {
            (own.paths, own.destinations) =
                (own.paths + more.paths, own.destinations + more.destinations);
            own.sources = own.sources.max(more.sources);
        }
        let turns = self.turns.as_flattened_mut().iter_mut();
        turns
            .zip(other.turns.as_flattened())
            .for_each(|(own, more)| *own |= more);
        self
    }
}

impl<'a> Walker<'a> {
    fn run(graph: &'a Graph<'a>, destinations: &[&[End]]) -> Tally {
        let (switches, ports) = (graph.switches.len(), graph.topology.port_slots());
        let mut walker = Walker {
            graph,
            tally: Tally {
                loads: vec![Load::default(); ports],
                turns: vec![Turns::default(); ports],
                ..Tally::default()
            },
            steps: vec![Step::Unknown; switches],
            fates: vec![Fate::Unseen; switches],
            order: Vec::new(),
            flows: vec![[0; 2]; switches],
            open: Vec::new(),
            distances: None,
        };
        let leaves = Vec::from_iter(
            (0..switches as u32).filter(|&it| graph.switches[it as usize].sources != 0),
        );
        for planes in destinations {
            let (first, count) = (planes[0].port.lid().0, 1 << planes[0].port.lmc());
            for lid in (first..=Lid::MAX_UNICAST.0).take(count) {
                walker.follow(Lid(lid), planes, &leaves);
            }
        }
        walker.tally
    }

    /// Counts the paths to `lid`, which the ports in `planes` have, from the hosts on `leaves`.
    fn follow(&mut self, lid: Lid, planes: &[End], leaves: &[u32]) {
        let switches = &self.graph.switches;
        for &leaf in leaves {
            let own = &switches[leaf as usize];
            let Some(end) = planes
                .iter()
                .find(|end| switches[end.switch as usize].part == own.part)
            else {
                continue;
            };
            let itself = planes.iter().filter(|end| end.switch == leaf).count() as u32;
            let sources = own.sources - itself;
            if sources == 0 {
                continue;
            }
            self.tally.pairs += u64::from(sources);
            match self.fate(leaf, lid, end.switch) {
                Fate::Arrives(length) => {
                    let lengths = &mut self.tally.lengths;
                    if lengths.len() <= length as usize {
                        lengths.resize(length as usize + 1, 0);
                    }
                    lengths[length as usize] += u64::from(sources);
                    // An aggregation node talks only to its neighbours, so its other paths hold no credits.
                    self.flows[leaf as usize] =
                        [sources, if end.is_host { own.hosts - itself } else { 0 }];
                }
                Fate::Fails(switch, flaw) => {
                    // A LID that even its own switch lacks was left out as a whole.
                    let is_unrouted = flaw == Flaw::NoEntry
                        && self.graph.step(end.switch, lid) == Step::Fails(flaw);
                    let key = (if is_unrouted { end.switch } else { switch }, flaw);
                    self.tally
                        .flaws
                        .entry(key)
                        .or_default()
                        .note(lid, leaf, sources);
                }
                _ => self.tally.unexamined += u64::from(sources),
            }
        }
        while let Some(switch) = self.order.pop() {
            self.fates[switch as usize] = Fate::Unseen;
            let flow = std::mem::take(&mut self.flows[switch as usize]);
            if flow[0] != 0 {
                self.pass_on(switch, flow);
            }
        }
    }

    #[inline]
    fn pass_on(&mut self, switch: u32, [paths, of_hosts]: [u32; 2]) {
        let (Step::On(exit, _) | Step::Arrives(exit)) = self.steps[switch as usize] else {
            return;
        };
        let load = &mut self.tally.loads[exit.index()];
        (load.paths, load.destinations) = (load.paths + u64::from(paths), load.destinations + 1);
        load.sources = load.sources.max(paths);
        if let Step::On(_, next) = self.steps[switch as usize] {
            let flow = &mut self.flows[next as usize];
            *flow = [flow[0] + paths, flow[1] + of_hosts];
            if let (1.., Step::On(later, _)) = (of_hosts, self.steps[next as usize]) {
                let number = self.number(next, later);
                self.tally.turns[exit.index()][usize::from(number / 64)] |= 1 << (number % 64);
            }
        }
    }

    #[inline]
    fn number(&self, switch: u32, port: PortId) -> u8 {
        (port.index() - self.graph.switches[switch as usize].first_port) as u8
    }

    /// The fate of the packets for `lid`, whose own switch is `last`, that enter `first`.
    #[inline]
    fn fate(&mut self, first: u32, lid: Lid, last: u32) -> Fate {
        let mut at = first;
        let mut fate = loop {
            match self.fates[at as usize] {
                Fate::Unseen => {}
                Fate::Open => break self.blame_loop(at, last),
                known => break known,
            }
            self.open.push(at);
            self.fates[at as usize] = Fate::Open;
            self.steps[at as usize] = self.graph.step(at, lid);
            match self.steps[at as usize] {
                Step::On(_, next) => at = next,
                Step::Arrives(_) => break Fate::Arrives(0),
                Step::Fails(flaw) => break Fate::Fails(at, flaw),
                Step::Unknown => break Fate::Unknown,
            }
        };
        while let Some(switch) = self.open.pop() {
            if let Fate::Arrives(length) = &mut fate {
                *length += 1;
            }
            self.fates[switch as usize] = fate;
            self.order.push(switch);
        }
        fate
    }

    /// Of the switches in a loop, the nearest to the destination is one that sends its packets away from it.
    #[cold]
    fn blame_loop(&mut self, met_again: u32, last: u32) -> Fate {
        self.distances.take_if(|it| it.0 != last);
        let (_, distances) = self
            .distances
            .get_or_insert_with(|| (last, self.graph.distances([last])));
        let circle = self.open.iter().skip_while(|&&it| it != met_again);
        let nearest = *circle
            .min_by_key(|&&it| (distances[it as usize], it))
            .unwrap_or(&met_again);
        match self.steps[nearest as usize] {
            Step::On(exit, _) => Fate::Fails(nearest, Flaw::Loop(self.number(nearest, exit))),
            _ => Fate::Unknown,
        }
    }
}

impl Flawed {
    fn note(&mut self, lid: Lid, leaf: u32, sources: u32) {
        self.pairs += u64::from(sources);
        if self.last.replace(lid) != Some(lid) {
            self.entries += 1;
            self.lids
                .extend(Some((lid, leaf)).filter(|_| self.entries <= LISTED));
        }
    }
}
