//! How a sweep went, where that bears on what it found.

use serde::{Deserialize, Serialize};

/// What a reader of a snapshot should know of the sweep that took it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Conditions {
    /// Whether the topology and the link states are the subnet manager's view, which may be behind.
    pub via_sa: bool,
    /// The share of the requests, from 0 to 1, that were lost on the way or lost their answers. It
    /// is 0 unless that happened more often than on a healthy fabric.
    pub loss: f64,
    /// How many links went down or came up during discovery. The topology has their last states.
    pub changed_links: usize,
}

impl Conditions {
    pub(crate) fn are_plain(&self) -> bool {
        *self == Conditions::default()
    }
}
