//! Leaving a slow node to whoever else is asking it.
//!
//! Its queue may be no longer than the subnet manager's window. Then a single request of ours, sent again
//! and again, keeps one of the manager's out until that has run out of tries.

use std::time::Duration;

/// A node that takes this long gets one request at a time.
pub(crate) const SLOW: Duration = Duration::from_millis(10);
/// How long a monitor leaves it alone. That outlasts all four tries of OpenSM's, 200 ms apart.
pub(crate) const REST: Duration = Duration::from_secs(1);

/// The quickest answer of one node.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Quickest(Option<Duration>);

impl Quickest {
    /// Takes in the time of an answer, and tells whether it has queued behind another's request.
    #[inline]
    pub fn has_queued(&mut self, elapsed: Duration) -> bool {
        let quickest = *self.0.insert(self.0.map_or(elapsed, |it| it.min(elapsed)));
        quickest >= SLOW && elapsed - quickest >= quickest / 2
    }
}

#[test]
fn only_a_slow_node_that_has_become_slower_is_left_alone() {
    let verdicts = |times: [u64; 3]| {
        let mut quickest = Quickest::default();
        times.map(|time| quickest.has_queued(Duration::from_millis(time)))
    };
    assert_eq!(verdicts([20, 25, 40]), [false, false, true]);
    assert_eq!(verdicts([1, 400, 20]), [false; 3]);
}
