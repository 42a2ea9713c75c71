//! What the probes have brought from one node or port.

use std::time::{Duration, Instant};

use madrigal_probes::{Facts, Probe, Subject, TargetError};

/// What a sweep has read of one node or port.
#[derive(Clone, Debug)]
pub struct Reading {
    /// What is known. A fact that is missing without an [error](Self::errors) is not offered.
    pub facts: Facts,
    pub(crate) subject: Subject,
    pub(crate) failures: Vec<(&'static Probe, TargetError)>,
    /// When the counters came, and how long their request took.
    pub(crate) timing: Option<(Instant, Duration)>,
    /// A bit for each of the scheduler's probes that is waiting for an answer.
    pub(super) busy: u64,
}

impl Reading {
    #[inline]
    pub(super) fn new(subject: Subject) -> Reading {
        Reading {
            facts: Facts::default(),
            subject,
            failures: Vec::new(),
            timing: None,
            busy: 0,
        }
    }

    /// The error of each probe that failed, in the order of the table of facts.
    #[inline]
    pub fn errors(&self) -> impl Iterator<Item = &TargetError> {
        let probes = Probe::all().filter_map(|probe| self.error(probe));
        probes.take(self.failures.len())
    }

    pub(crate) fn error(&self, probe: &Probe) -> Option<&TargetError> {
        let failure = self.failures.iter().find(|failure| failure.0 == probe);
        failure.map(|(_, error)| error)
    }

    #[cold]
    pub(super) fn fail(&mut self, probe: &'static Probe, error: TargetError) {
        self.facts.forget(probe);
        self.failures.push((probe, error));
    }
}
