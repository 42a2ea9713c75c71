//! Trying each probe on two nodes before all the others.
//!
//! A request with a wrong vendor or performance key gets no answer, and counts as a violation. So a
//! probe that both the local node and one other ignore is sent to no more.

/// Sets of probes are bits, by their places in the scheduler's list.
#[derive(Debug)]
pub(super) struct Trial {
    /// The target that is the local port, if one is.
    pub local: Option<u32>,
    /// The probes that the local node may be ignoring.
    doubted: u64,
    /// The probes that failed the last trial.
    pub barred: u64,
    /// The two targets that are tried, until the trial is over.
    tried: Option<[u32; 2]>,
    has_one_ended: bool,
}

impl Default for Trial {
    fn default() -> Trial {
        Trial {
            local: None,
            doubted: u64::MAX,
            barred: 0,
            tried: None,
            has_one_ended: false,
        }
    }
}

impl Trial {
    /// The local target, if a trial should begin as soon as that is scheduled.
    #[inline]
    pub fn wanted(&self) -> Option<u32> {
        self.local.filter(|_| self.doubted != 0 && !self.is_on())
    }

    pub fn begin(&mut self, tried: [u32; 2]) {
        (self.tried, self.has_one_ended, self.barred) = (Some(tried), false, 0);
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.tried.is_some()
    }

    #[inline]
    pub fn includes(&self, target: u32) -> bool {
        self.tried.is_some_and(|tried| tried.contains(&target))
    }

    /// A round has ended in which these probes were `ignored`. Gives the two targets if the trial is over.
    pub fn note(&mut self, target: u32, ignored: impl FnOnce() -> u64) -> Option<[u32; 2]> {
        if !self.includes(target) {
            if self.local == Some(target) && self.barred == 0 {
                self.doubted = ignored();
            }
            return None;
        }
        self.doubted &= ignored();
        if self.doubted != 0 && !std::mem::replace(&mut self.has_one_ended, true) {
            return None;
        }
        self.barred = self.doubted;
        self.tried.take()
    }

    pub fn cancel(&mut self) {
        self.tried = None;
    }
}
