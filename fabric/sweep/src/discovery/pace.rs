//! A discovery that nobody is waiting for, and that leaves the switches to the subnet manager.

use std::time::Duration;

use foldhash::HashMap;
use madrigal_gsi::Batch;
use madrigal_probes::Answer;
use madrigal_topology::NodeId;

use super::Explorer;
use super::questions::{Asked, Question};
use crate::job::Job;
use crate::yielding::{Quickest, REST, SLOW};

/// The first tries in flight, unless the nodes are slow. It is what libibnetdisc allows itself.
const PACE: usize = 2;

pub(super) struct Paced<'a> {
    explorer: &'a mut Explorer,
    pause: &'a dyn Fn(Duration),
    quickest: HashMap<NodeId, Quickest>,
}

impl<'a> Paced<'a> {
    pub fn new(explorer: &'a mut Explorer, pause: &'a dyn Fn(Duration)) -> Paced<'a> {
        explorer.pace = 1;
        Paced {
            explorer,
            pause,
            quickest: HashMap::default(),
        }
    }
}

impl Job for Paced<'_> {
    type Tag = Asked;

    fn ask(&mut self, batch: &mut Batch<Asked>) -> bool {
        self.explorer.ask(batch)
    }

    fn absorb(&mut self, asked: Asked, answer: Answer) {
        let elapsed = answer.as_ref().ok().map(|response| response.elapsed());
        self.explorer.absorb(asked, answer);
        let node = match asked.question {
            Question::Peer(exit) => self.explorer.port(exit).peer().map(|it| it.node().id()),
            question => Some(question.node(self.explorer.builder.topology())),
        };
        let Some(quickest) = node.map(|node| self.quickest.entry(node).or_default()) else {
            return;
        };
        if let Some(elapsed) = elapsed {
            self.explorer.pace = if elapsed >= SLOW { 1 } else { PACE };
        }
        // A first try that a slow node drops has found its queue full.
        let is_dropped = (asked.tries == 0).then_some(Duration::MAX);
        if elapsed
            .or(is_dropped)
            .is_some_and(|it| quickest.has_queued(it))
        {
            (self.pause)(REST);
        }
    }

    fn is_over(&self) -> bool {
        self.explorer.is_over()
    }
}
