//! Pairing the nodes that have nothing in common but their place.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use madrigal_topology::{Node, NodeId, Port};

use super::matching::{Matching, has_real_guid};

/// How many switches are tried as the counterpart of one, when nothing else is paired.
const FIRST_GUESSES: usize = 16;

/// How many cables speak for a pair, and how many of its ports look alike.
type Score = (usize, usize);

/// The pairs of free nodes that stand behind the same port of paired ones, the surest first.
#[derive(Default)]
struct Candidates {
    votes: HashMap<[NodeId; 2], Score>,
    queue: BinaryHeap<(Score, Reverse<[NodeId; 2]>)>,
}

/// The cables of `a` and `b` that are in ports of one number.
fn cables<'a>(a: Node<'a>, b: Node<'a>) -> impl Iterator<Item = (Port<'a>, Port<'a>)> {
    (a.ports().zip(b.ports())).filter_map(|(a, b)| a.peer().zip(b.peer()))
}

/// How many ports of the two lead to the same port of the same kind of node.
fn likeness(a: Node, b: Node) -> usize {
    let end = |port: Port| (port.number(), port.node().is_switch());
    cables(a, b).filter(|&(a, b)| end(a) == end(b)).count()
}

impl<'a> Matching<'a> {
    /// Works outwards from the paired nodes. The surest pair goes first, so that one wrong cable
    /// cannot lead to a wrong switch, all of whose cables would then seem to have moved.
    pub(super) fn pair_by_places(&mut self, may_pair: impl Fn(Node, Node) -> bool) {
        if !self.in_new.contains(&None) || !self.in_old.contains(&None) {
            return;
        }
        let (old, new, mut candidates) = (self.old, self.new, Candidates::default());
        for node in old.nodes() {
            if let Some(same) = self.in_new[node.id().index()] {
                self.vote(node, new.node(same), &mut candidates);
            }
        }
        while let Some(((votes, _), Reverse([a, b]))) = candidates.queue.pop() {
            let (a, b) = (old.node(a), new.node(b));
            if self.can_pair(a, b) && may_pair(a, b) && 2 * votes >= self.ties(a, b) {
                self.pair_in_place(a, b);
                self.vote(a, b, &mut candidates);
            }
        }
    }

    /// Two real GUIDs in one place are a replacement, which is told as such.
    fn pair_in_place(&mut self, old: Node, new: Node) {
        let is_replaced = self.trusts_guids && has_real_guid(old) && has_real_guid(new);
        self.by_place += usize::from(!is_replaced && !old.is_aggregation_node());
        self.pair(old, new);
    }

    fn vote(&self, old: Node, new: Node, candidates: &mut Candidates) {
        for (a, b) in cables(old, new).map(|(a, b)| (a.node(), b.node())) {
            if self.can_pair(a, b) && a.is_host() == b.is_host() {
                let pair = [a.id(), b.id()];
                let score = candidates
                    .votes
                    .entry(pair)
                    .or_insert_with(|| (0, likeness(a, b)));
                score.0 += 1;
                candidates.queue.push((*score, Reverse(pair)));
            }
        }
    }

    /// How many cables to paired nodes both have, at the least.
    fn ties(&self, old: Node, new: Node) -> usize {
        let count = |node: Node, paired: &[Option<NodeId>]| {
            let peers = node.ports().filter_map(Port::peer);
            peers
                .filter(|it| paired[it.node().id().index()].is_some())
                .count()
        };
        count(old, &self.in_new).min(count(new, &self.in_old))
    }

    /// For two fabrics with no name or GUID in common. One pair settles all others, so this tries
    /// the likeliest, and keeps the best if three in four cables then agree.
    pub(super) fn pair_by_shape(&mut self) {
        let degree = |node: &Node| (node.is_switch(), node.cabled_ports().count());
        let Some(start) = self.old.nodes().max_by_key(degree) else {
            return;
        };
        let mut guesses = Vec::from_iter(self.new.nodes().filter(|&it| self.can_pair(start, it)));
        guesses.sort_by_cached_key(|&guess| Reverse(likeness(start, guess)));
        let (empty, links) = (
            self.clone(),
            self.old.link_count().min(self.new.link_count()),
        );
        let mut most = 0;
        for guess in guesses.into_iter().take(FIRST_GUESSES) {
            let mut trial = empty.clone();
            trial.pair_in_place(start, guess);
            trial.pair_by_places(|_, _| true);
            let kept = trial.kept_cables();
            if kept > most && 4 * kept >= 3 * links {
                (*self, most) = (trial, kept);
            }
            if most == links {
                break;
            }
        }
    }

    fn kept_cables(&self) -> usize {
        let there = |port: Port| {
            let node = self.in_new[port.node().id().index()]?;
            self.new.node(node).port(port.number())
        };
        let is_kept = |(a, b)| Some(there(a)?.peer()?.id() == there(b)?.id());
        self.old
            .links()
            .filter(|&link| is_kept(link) == Some(true))
            .count()
    }
}
