//! What discovery does about a question that gets no answer.
//!
//! The first try ends as soon as it seems lost. The dispatcher's retries follow, each with a look at
//! the ports on its route, which may have gone down. Those answers also show that the try has left the
//! fabric, so dead nodes cannot fill the window. The last tries wait until nothing else is in flight.

use std::collections::VecDeque;

use foldhash::HashSet;
use madrigal_gsi::RequestError;
use madrigal_probes::Cause;

use super::questions::{Asked, Outbox, Question};
use super::{Explorer, ProblemKind};
use crate::loss::Silence;

/// With so many peers silent in a guarded fabric, and no adapter answering, the key must be wrong.
/// It is more than the cables between two switches.
const SILENT_PEERS_UNTIL_LOCKED_OUT: usize = 40;

#[derive(Default)]
pub(super) struct Tries {
    /// How many first tries are in flight.
    pub first_tries: usize,
    /// The questions to send again now.
    pub due: VecDeque<Asked>,
    /// Those that wait to be sent alone.
    last: Vec<Asked>,
    /// The tries that were lost on a route which then worked.
    pub repeated: u64,
    /// The answers to the looks at routes, which are sent only once.
    pub rechecks: u64,
    /// The share of all tries that is lost, as of the last time that nothing was in flight.
    pub loss: f64,
    /// Whether M_Keys guard the fabric.
    pub is_guarded: bool,
    pub has_met_adapter: bool,
    silent_peers: usize,
}

impl Tries {
    #[inline]
    pub fn note_answer(&mut self, asked: Asked, generation: u16) {
        self.rechecks += u64::from(matches!(asked.question, Question::Recheck(_)));
        if asked.tries != 0 {
            self.repeated += u64::from(asked.tries) * u64::from(asked.generation == generation);
            self.silent_peers -= usize::from(matches!(asked.question, Question::Peer(_)));
        }
    }

    fn may_lack_key(&self) -> bool {
        self.is_guarded && !self.has_met_adapter
    }

    /// Whether further nodes are to be spared the violations of their M_Keys.
    #[inline]
    pub fn is_locked_out(&self) -> bool {
        self.silent_peers >= SILENT_PEERS_UNTIL_LOCKED_OUT && self.may_lack_key()
    }
}

impl Explorer {
    #[cold]
    pub(super) fn hear_nothing(&mut self, mut asked: Asked, error: RequestError) {
        if matches!(asked.question, Question::Recheck(_)) {
            return;
        }
        let is_aside = matches!(asked.question, Question::Peer(_) | Question::Fdr10(_));
        // A dead peer must not hold up the switch in front of it.
        if let Some(turn) = asked.turn.take_if(|_| is_aside) {
            self.turns.release(turn);
        }
        let is_new_peer = asked.tries == 0 && matches!(asked.question, Question::Peer(_));
        self.tries.silent_peers += usize::from(is_new_peer);
        asked.tries += 1;
        let retries = self.options.retry_count();
        let Some(extra) = asked.tries.checked_sub(u16::from(retries) + 1) else {
            return self.tries.due.push_back(asked);
        };
        let extra = u8::try_from(extra).unwrap_or(u8::MAX);
        match Silence::after(retries.saturating_add(1), extra, self.tries.loss) {
            _ if self.is_moot(asked.question) => _ = self.end_turn(asked, false),
            Silence::AskAgain => self.tries.last.push(asked),
            // Its route has turned out to be broken.
            _ if asked.generation != self.paths.generation => self.tries.last.push(asked),
            Silence::Proven => self.miss(asked, Err(error)),
            Silence::Lost => self.miss(asked, Ok(Cause::Lost)),
        }
    }

    #[cold]
    pub(super) fn post_again(&mut self, asked: Asked, batch: &mut impl Outbox) {
        if self.is_moot(asked.question) {
            self.end_turn(asked, false);
            return;
        }
        self.post(asked, batch);
        let route = self.route(asked.question);
        for exit in self.paths.exits(self.builder.topology(), route) {
            if !std::mem::replace(&mut self.note(exit).is_rechecked, true) {
                self.send(Question::Recheck(exit), None, batch);
            }
        }
    }

    /// Lines up the last tries, one for each node, by routes that avoid those which have failed.
    pub(super) fn ask_alone(&mut self) -> bool {
        let (topology, usual) = (
            self.builder.topology(),
            u16::from(self.options.retry_count()) + 1,
        );
        let last = std::mem::take(&mut self.tries.last);
        if last.iter().any(|it| it.tries == usual) {
            let exits = |it: &Asked| self.paths.exits(topology, self.route(it.question));
            let failed: HashSet<_> = last.iter().flat_map(exits).collect();
            self.paths.rebuild(topology, |exit| failed.contains(&exit));
            if last.iter().any(|it| !self.route(it.question).is_usable()) {
                self.paths.rebuild(topology, |_| false);
            }
        }
        let (mut asked_nodes, has_any) = (HashSet::default(), !last.is_empty());
        for mut asked in last {
            let node = asked.question.node(self.builder.topology());
            let is_own = !matches!(asked.question, Question::Peer(_) | Question::Fdr10(_));
            if is_own && self.nodes[node.index()].silent {
                self.end_turn(asked, true);
            } else if is_own && !asked_nodes.insert(node) {
                self.tries.last.push(asked);
            } else {
                asked.generation = self.paths.generation;
                self.tries.due.push_back(asked);
            }
        }
        has_any
    }

    /// If no adapter of a guarded fabric has answered, the silent peers are not to blame.
    pub(super) fn blame_the_key(&mut self) {
        if !self.tries.may_lack_key() || self.stopped {
            return;
        }
        for problem in &mut self.problems {
            if matches!(&problem.kind, ProblemKind::PeerUnanswered(error) if error.is_silence()) {
                problem.kind = ProblemKind::PeerUnexamined(Cause::Key);
            }
        }
        for exit in std::mem::take(&mut self.exits) {
            self.report_at(exit, ProblemKind::PeerUnexamined(Cause::Key));
        }
    }
}
