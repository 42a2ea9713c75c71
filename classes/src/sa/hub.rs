//! What all the subscriptions of a dispatcher share.
//!
//! The administrator knows a subscription only by its port and its contents. So equal ones are
//! counted here, and each Report is answered here once, whoever wants it.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use madrigal_device::lock;
use madrigal_gsi::{Disposition, Gsi, Incoming, Registration};
use madrigal_wire::{AttributeId, Class, InformInfo, Method, Notice, Status};

use super::inbox::Inbox;
use super::repeats::Repeats;
use super::{SaClient, SaError};

/// One subscription, as the hub sees it.
#[derive(Debug)]
pub(super) struct Listener {
    pub local_port: u16,
    pub interests: Vec<InformInfo>,
    pub inbox: Inbox,
}

#[derive(Default)]
struct Audience {
    listeners: Vec<Arc<Listener>>,
    repeats: Repeats,
}

impl Audience {
    /// Those who want the notice in `report`, unless they have had it.
    fn choose(&mut self, report: &Incoming) -> Vec<Arc<Listener>> {
        let (port, notice) = (report.local_port(), report.mad().data_as::<Notice>());
        let covers = |interest: &&InformInfo| interest.covers(notice);
        let mut chosen = self.listeners.clone();
        chosen.retain(|each| each.local_port == port && each.interests.iter().any(|i| covers(&i)));
        let interests = chosen.iter().flat_map(|each| &each.interests);
        let copies = interests.filter(covers).collect::<HashSet<_>>().len();
        let key = (port, report.source().lid, report.mad().tid(), *notice);
        if !self.repeats.is_new(Instant::now(), key, copies) {
            chosen.clear();
        }
        chosen
    }
}

pub(super) struct Hub {
    audience: Arc<Mutex<Audience>>,
    /// How many listeners have each interest on each port. Held while the administrator is told.
    holders: Mutex<HashMap<(u16, InformInfo), usize>>,
    _registration: Registration,
}

impl Hub {
    /// The dispatcher's hub, which lives for as long as it has subscriptions.
    pub(super) fn of(gsi: &Gsi) -> Result<Arc<Hub>, SaError> {
        gsi.shared(|| Hub::register(gsi))
    }

    fn register(gsi: &Gsi) -> Result<Hub, SaError> {
        let audience = Arc::<Mutex<Audience>>::default();
        let (for_reports, for_losses) = (Arc::clone(&audience), Arc::clone(&audience));
        let registration = gsi
            .register(Class::SUBNET_ADMIN)
            .reports()
            .on_port_lost(move |port, error| {
                let listeners = lock(&for_losses).listeners.clone();
                let bereft = listeners.iter().filter(|each| each.local_port == port);
                bereft.for_each(|each| each.inbox.fail(error));
            })
            .on_receive(move |report| take_report(&for_reports, report))?;
        Ok(Hub {
            audience,
            holders: Mutex::default(),
            _registration: registration,
        })
    }

    /// Adds a listener, which must [leave](Hub::leave) even if this fails.
    pub(super) fn join(&self, sa: &SaClient, listener: &Arc<Listener>) -> Result<(), SaError> {
        let mut holders = lock(&self.holders);
        for interest in &listener.interests {
            *holders.entry((listener.local_port, *interest)).or_default() += 1;
        }
        lock(&self.audience).listeners.push(Arc::clone(listener));
        self.renew(sa, listener)
    }

    /// Tells the administrator of a listener's interests, whether or not it knows them.
    pub(super) fn renew(&self, sa: &SaClient, listener: &Listener) -> Result<(), SaError> {
        let result = listener
            .interests
            .iter()
            .try_for_each(|interest| sa.inform(*interest, true));
        lock(&self.audience).repeats.forget_copies();
        result
    }

    /// Removes a listener, and ends the subscriptions that only it held.
    pub(super) fn leave(&self, sa: &SaClient, listener: &Arc<Listener>) -> Result<(), SaError> {
        let mut holders = lock(&self.holders);
        let mut result = Ok(());
        for interest in &listener.interests {
            let key = (listener.local_port, *interest);
            match holders.remove(&key) {
                Some(count @ 2..) => _ = holders.insert(key, count - 1),
                // An administrator that is silent would be waited for again and again.
                _ if matches!(result, Err(SaError::Request(_))) => {}
                _ => result = sa.inform(*interest, false).and(result),
            }
        }
        lock(&self.audience)
            .listeners
            .retain(|each| !Arc::ptr_eq(each, listener));
        result
    }
}

fn take_report(audience: &Mutex<Audience>, report: &mut Incoming) -> Disposition {
    let request = *report.mad();
    if (request.method(), request.attribute_id()) != (Method::REPORT, AttributeId::NOTICE) {
        return Disposition::NotFound;
    }
    let chosen = lock(audience).choose(report);
    report.mad_mut().make_response(Status::OK);
    // If the answer is lost, the administrator asks again.
    _ = report.reply();
    // Later clients of the dispatcher see the same datagram.
    *report.mad_mut() = request;
    chosen
        .iter()
        .for_each(|each| each.inbox.push(request.data_as()));
    Disposition::Completed
}
