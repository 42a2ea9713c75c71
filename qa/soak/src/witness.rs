//! The agent that answers the workers, and gives old answers at the worst moment.
//!
//! It keeps some answers until their worker's TIDs have gone on by exactly a power of two, up to a
//! whole wrap, and then sends the old answer in place of the new one. A dispatcher that compares
//! too few bits, or uses a TID again too soon, takes it.

use std::collections::BTreeMap;

use madrigal::{Agent, Lid, Mad, Verdict};

use crate::question::{self, Serial};
use crate::tally::SharedTally;

/// How many TIDs there are, between the kernel's half and the client id.
pub const WRAP: u64 = 1 << 24;

const DISTANCES: [u64; 6] = [1 << 8, 1 << 12, 1 << 15, 1 << 16, 1 << 20, WRAP];
const KEEPS_ONE_IN: u32 = 128;

struct Kept {
    tid: u64,
    serial: Serial,
    distance: u64,
}

/// What one worker has asked of this node.
#[derive(Default)]
struct Stream {
    /// Of the latest request, counting on past each wrap.
    position: u64,
    /// By the position at which each is due.
    kept: BTreeMap<u64, Kept>,
}

impl Stream {
    fn follow(&mut self, tid: u64) {
        let ahead = (tid >> 8).wrapping_sub(self.position) % WRAP;
        self.position += ahead;
        if ahead > WRAP / 2 && self.position >= WRAP {
            self.position -= WRAP;
        }
    }
}

pub struct Witness {
    node: Lid,
    random: fastrand::Rng,
    streams: BTreeMap<u8, Stream>,
    tally: SharedTally,
}

impl Witness {
    pub fn new(node: Lid, seed: u64, tally: SharedTally) -> Witness {
        Witness {
            node,
            random: fastrand::Rng::with_seed(seed ^ u64::from(node.0) << 32),
            streams: BTreeMap::new(),
            tally,
        }
    }
}

impl Agent for Witness {
    fn answer(&mut self, mad: &mut Mad) -> Verdict {
        question::answer(mad, self.node);
        let (tid, serial) = (mad.tid(), question::serial(mad));
        let worker = serial.to_be_bytes()[0];
        if worker == 0 {
            return Verdict::Reply;
        }
        let stream = self.streams.entry(worker).or_default();
        stream.follow(tid);
        let now = stream.position;
        if let Some(due) = stream.kept.first_entry().filter(|due| *due.key() <= now) {
            let kept = due.remove();
            self.tally.add("late", 1);
            if kept.distance == WRAP {
                self.tally.add("late_by_a_wrap", 1);
                let is_reused = kept.tid as u32 == tid as u32;
                self.tally.add("late_with_tid_in_use", is_reused.into());
            }
            mad.set_tid(kept.tid);
            question::set_serial(mad, kept.serial);
        } else if self.random.u32(..KEEPS_ONE_IN) == 0 {
            let distance = DISTANCES[self.random.usize(..DISTANCES.len())];
            let kept = Kept {
                tid,
                serial,
                distance,
            };
            stream.kept.insert(now + distance, kept);
            // It is either the only answer, or a duplicate of one that came on time.
            if self.random.bool() {
                return Verdict::Ignore;
            }
        }
        Verdict::Reply
    }
}
