//! The subscribers of a dispatcher, and keeping the administrator informed of them.
//!
//! The administrator knows a subscription only by its port and its contents, so equal ones are one
//! to it. One that restarts or takes over knows none and does not say so, which is why it is asked.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use foldhash::HashSet;
use madrigal_device::lock;
use madrigal_gsi::Incoming;
use madrigal_wire::{InformInfo, Notice};

use super::inbox::Inbox;
use super::repeats::Repeats;
use super::{SaClient, SaError};

/// The queue pair from which requests leave, and by which an administrator knows a subscriber.
const GSI_QP: u32 = 1;

/// An interest in the one form in which it is sent and compared. The administrator may list it
/// with a queue pair of 0.
pub(super) fn canonical(mut interest: InformInfo) -> InformInfo {
    interest.set_subscribe(1);
    interest.set_qpn(GSI_QP);
    interest
}

pub(super) struct Subscriber {
    pub local_port: u16,
    pub interests: Vec<InformInfo>,
    /// Makes the checks, and subscribes again.
    pub checker: SaClient,
    pub inbox: Inbox,
}

impl Subscriber {
    fn is_among(&self, listed: &[InformInfo]) -> bool {
        self.interests.iter().all(|it| listed.contains(it))
    }

    fn subscribe(&self, sa: &SaClient) -> Result<(), SaError> {
        self.interests
            .iter()
            .try_for_each(|it| sa.inform(*it, true))
    }
}

#[derive(Default)]
pub(super) struct Subscribers {
    all: Mutex<Vec<Arc<Subscriber>>>,
    repeats: Mutex<Repeats>,
    /// Held while the administrator's list is changed, so that no two changes cross.
    changing: Mutex<()>,
}

impl Subscribers {
    pub fn on_port(&self, port: u16) -> Vec<Arc<Subscriber>> {
        let mut chosen = lock(&self.all).clone();
        chosen.retain(|each| each.local_port == port);
        chosen
    }

    /// Those who want the notice in `report`, unless they have had it.
    pub fn wanting(&self, report: &Incoming) -> Vec<Arc<Subscriber>> {
        let (port, notice) = (report.local_port(), report.mad().data_as::<Notice>());
        let covers = |interest: &&InformInfo| interest.covers(notice);
        let mut chosen = self.on_port(port);
        chosen.retain(|each| each.interests.iter().any(|it| covers(&it)));
        let interests = chosen.iter().flat_map(|each| &each.interests);
        let copies = interests.filter(covers).collect::<HashSet<_>>().len();
        let key = (port, report.source().lid, report.mad().tid(), *notice);
        if !lock(&self.repeats).is_new(Instant::now(), key, copies) {
            chosen.clear();
        }
        chosen
    }

    /// Adds a subscriber, which must [leave](Self::leave) even if this fails.
    pub fn join(&self, sa: &SaClient, subscriber: &Arc<Subscriber>) -> Result<(), SaError> {
        // Subscribing would hide that the administrator has just forgotten an equal interest.
        self.check(subscriber.local_port);
        let _changing = lock(&self.changing);
        lock(&self.all).push(Arc::clone(subscriber));
        let result = subscriber.subscribe(sa);
        lock(&self.repeats).forget_copies();
        result?;
        subscriber.inbox.resume(sa.locate()?, false);
        Ok(())
    }

    /// Removes a subscriber, and ends the subscriptions that only it held.
    pub fn leave(&self, sa: &SaClient, subscriber: &Arc<Subscriber>) -> Result<(), SaError> {
        let _changing = lock(&self.changing);
        let mut others = self.on_port(subscriber.local_port);
        others.retain(|each| !Arc::ptr_eq(each, subscriber));
        let mut result = Ok(());
        for interest in &subscriber.interests {
            // An administrator that is silent would be waited for again and again.
            let is_silent = matches!(result, Err(SaError::Request(_)));
            if !is_silent && !others.iter().any(|each| each.interests.contains(interest)) {
                result = sa.inform(*interest, false).and(result);
            }
        }
        lock(&self.all).retain(|each| !Arc::ptr_eq(each, subscriber));
        result
    }

    /// Puts the subscriptions of a port back in force if they are not, and tells them of any gap.
    pub fn check(&self, port: u16) {
        let outcome = match self.are_in_force(port) {
            Ok(false) => self.restore(port),
            other => other.map(drop),
        };
        if let Err(error) = outcome {
            for each in self.on_port(port) {
                each.inbox.lapse(&error);
            }
        }
    }

    /// This takes no lock, so that nobody waits for a silent administrator in order to leave.
    fn are_in_force(&self, port: u16) -> Result<bool, SaError> {
        let subscribers = self.on_port(port);
        let Some(sa) = subscribers.first().map(|first| &first.checker) else {
            return Ok(true);
        };
        let (ends, listed) = (sa.locate()?, sa.own_interests()?);
        let holds = |each: &Arc<Subscriber>| each.inbox.holds(ends) && each.is_among(&listed);
        Ok(subscribers.iter().all(holds))
    }

    fn restore(&self, port: u16) -> Result<(), SaError> {
        let _changing = lock(&self.changing);
        let subscribers = self.on_port(port);
        let Some(sa) = subscribers.first().map(|first| &first.checker) else {
            return Ok(());
        };
        let (ends, before) = (sa.locate()?, sa.own_interests()?);
        for each in &subscribers {
            match each.subscribe(sa) {
                Ok(()) => {
                    // An administrator that never lists a subscription has not forgotten it.
                    let was_forgotten =
                        !each.is_among(&before) && each.is_among(&sa.own_interests()?);
                    each.inbox.resume(ends, was_forgotten);
                }
                Err(error @ SaError::Refused { .. }) => each.inbox.lapse(&error),
                Err(error) => return Err(error),
            }
        }
        lock(&self.repeats).forget_copies();
        Ok(())
    }
}
