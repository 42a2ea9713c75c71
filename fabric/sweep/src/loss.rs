//! How much is lost on the way, and so how often to ask before silence means anything.

use madrigal_gsi::{Gsi, GsiStatistics};

/// A node is accused only if loss alone would make it seem silent less often than this.
const FALSE_SILENCE: f64 = 1e-9;
/// The most tries that loss adds to a request.
const MAX_EXTRA_TRIES: u8 = 16;
/// A healthy fabric drops a request now and then. Less than this share, or count, is not told.
const LEAST_TOLD: (f64, u64) = (0.01, 5);

/// The losses of a dispatcher since some moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Loss {
    before: GsiStatistics,
    /// The unanswered tries of requests that a sweep repeated itself, and that were answered then.
    pub repeated: u64,
    /// The answers to requests that are never repeated, whose losses go uncounted.
    pub aside: u64,
}

impl Loss {
    pub fn from_now(gsi: &Gsi) -> Loss {
        Loss {
            before: gsi.statistics(),
            ..Loss::default()
        }
    }

    /// The tries that were lost, and those that were answered. A late answer shows a try not lost.
    pub fn counts(&self, gsi: &Gsi) -> (u64, u64) {
        let now = gsi.statistics();
        let since =
            |count: fn(&GsiStatistics) -> u64| count(&now).saturating_sub(count(&self.before));
        let lost = since(|it| it.recovered) + self.repeated;
        let answered = since(|it| it.received).saturating_sub(self.aside);
        (lost.saturating_sub(since(|it| it.stray)), answered)
    }

    /// The share of the tries that were lost, or 0 if a healthy fabric might lose as many.
    pub fn share(&self, gsi: &Gsi) -> f64 {
        let (lost, answered) = self.counts(gsi);
        let share = lost as f64 / (lost + answered) as f64;
        if lost >= LEAST_TOLD.1 && share >= LEAST_TOLD.0 {
            share
        } else {
            0.0
        }
    }
}

/// What to do about a request that has had no answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Silence {
    AskAgain,
    /// The node is to blame.
    Proven,
    /// So much is lost that asking on would not tell.
    Lost,
}

impl Silence {
    /// After the `usual` number of tries and some `extra` ones, where this `share` is lost.
    pub fn after(usual: u8, extra: u8, share: f64) -> Silence {
        match share.powi(i32::from(usual) + i32::from(extra)) {
            _ if extra == 0 => Silence::AskAgain,
            chance if chance <= FALSE_SILENCE => Silence::Proven,
            _ if extra < MAX_EXTRA_TRIES => Silence::AskAgain,
            _ => Silence::Lost,
        }
    }
}

#[test]
fn the_more_is_lost_the_more_tries_prove_silence() {
    let verdict = |share| {
        let mut verdicts = (0..).map(|extra| (4 + extra, Silence::after(4, extra, share)));
        verdicts.find(|(_, it)| *it != Silence::AskAgain).unwrap()
    };
    assert_eq!(verdict(0.0), (5, Silence::Proven));
    assert_eq!(verdict(0.19), (13, Silence::Proven));
    assert_eq!(verdict(0.5), (20, Silence::Lost));
}
