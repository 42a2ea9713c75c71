//! Telling how far a survey has got.

use std::sync::Arc;

/// How far a [`Survey`](crate::Survey) has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What it is doing.
    pub stage: Stage,
    /// How many nodes it has found, or how many switches and adapter ports it has read.
    pub done: usize,
    /// How many there are, unless that is what it is finding out.
    pub total: Option<usize>,
}

/// The parts of a survey, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// Finding the nodes and cables.
    Discovery,
    /// Reading by directed route: the states of the links, then the managers, the partitions and the forwarding tables.
    /// Each of those is counted from 0.
    Links,
    /// Reading the counters and all other facts.
    Facts,
}

/// Whoever wants to know the progress.
#[derive(Clone, Default)]
pub(crate) struct Observer(pub Option<Arc<dyn Fn(Progress) + Send + Sync>>);

impl Observer {
    #[inline]
    pub fn report(&self, stage: Stage, done: usize, total: Option<usize>) {
        if let Some(observer) = &self.0 {
            observer(Progress { stage, done, total });
        }
    }
}
