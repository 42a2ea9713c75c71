//! What goes wrong on the way and at a node.

use std::time::Duration;

use madrigal_device::{Address, Datagram};
use madrigal_gsi::rmpp;
use madrigal_topology::PortId;
use madrigal_wire::{Class, ClassPortInfo, Kind, Mad, Method, Status};

use super::events::Event;
use super::{Fabric, QueuePair, is_response};
use crate::command::{Chance, Processor, Span};

/// Where a node that redirects to itself serves its classes.
const REDIRECT_QP: u32 = 0x40;

/// The faults of the whole fabric.
#[derive(Clone, Copy, Default)]
pub(super) struct FabricFaults {
    pub loss: Chance,
    pub duplication: Chance,
    pub reordering: (Chance, Span),
    pub delay: Span,
    pub busy: Chance,
    pub processor: Processor,
}

#[derive(Default)]
pub(super) struct Faults {
    settings: FabricFaults,
    pub random: fastrand::Rng,
    /// Some node has been silenced. Until then, SMPs need not look at their node's faults.
    pub may_silence: bool,
    /// Traffic needs a fresh time at each request, as faults do.
    has_traffic: bool,
    /// Some node is a virtual function, or has a path with a service level.
    pub has_demands: bool,
    // These sum up the settings, so that the fast path tests one flag.
    pub disturbs: bool,
    is_quiet: bool,
}

impl Faults {
    pub fn new(seed: u64) -> Faults {
        let random = fastrand::Rng::with_seed(seed);
        Faults {
            random,
            is_quiet: true,
            ..Faults::default()
        }
    }

    pub fn change(&mut self, change: impl FnOnce(&mut FabricFaults)) {
        change(&mut self.settings);
        let all = self.settings;
        let chances = [all.loss, all.duplication, all.reordering.0];
        self.disturbs = chances.iter().any(|it| it.is_possible()) || !all.delay.get().is_zero();
        let is_timed = self.disturbs || self.has_processors() || self.has_traffic;
        self.is_quiet = !(is_timed || all.busy.is_possible() || self.has_demands);
    }

    pub fn note_demands(&mut self) {
        self.has_demands = true;
        self.change(|_| {});
    }

    pub fn set_traffic(&mut self, is_on: bool) {
        self.has_traffic = is_on;
        self.change(|_| {});
    }

    #[inline]
    pub fn is_quiet(&self) -> bool {
        self.is_quiet
    }

    #[inline]
    pub fn has_processors(&self) -> bool {
        !self.settings.processor.service_time.get().is_zero()
    }
}

/// The faults of one node.
#[derive(Clone, Copy, Default)]
pub(super) struct NodeFaults {
    pub management_is_silent: bool,
    pub services_are_silent: bool,
    /// How many more requests it answers with busy.
    pub busy: u32,
    pub redirects_to: Option<PortId>,
    pub answers_only_qp1: bool,
    pub is_unprivileged: bool,
}

impl NodeFaults {
    #[inline]
    pub fn leave_services_alone(&self) -> bool {
        !self.services_are_silent && self.busy == 0 && self.redirects_to.is_none()
    }
}

/// Why a request does not reach an agent or a client.
pub(super) enum Obstacle {
    Dropped,
    /// It is now a response that says busy or redirects.
    Refused,
}

impl Fabric {
    /// Applies loss, duplication and delay to a datagram. True if it arrives now.
    #[inline(never)]
    pub(super) fn disturb(&mut self, at: QueuePair, datagram: &Datagram) -> bool {
        let settings = self.faults.settings;
        if settings.loss.happens(&mut self.faults.random) {
            self.statistics.lost += 1;
            return false;
        }
        if settings.duplication.happens(&mut self.faults.random) {
            self.statistics.duplicated += 1;
            let time = self.arrival_time(&datagram.mad);
            self.schedule(time, Event::Arrive(at, *datagram));
        }
        let time = self.arrival_time(&datagram.mad);
        if time > self.now {
            self.schedule(time, Event::Arrive(at, *datagram));
        }
        time == self.now
    }

    fn arrival_time(&mut self, mad: &Mad) -> Duration {
        let FabricFaults {
            delay, reordering, ..
        } = self.faults.settings;
        let mut time = self.now;
        if is_response(mad) {
            time += delay.get();
        }
        if reordering.0.happens(&mut self.faults.random) {
            self.statistics.reordered += 1;
            let longest = reordering.1.get().as_nanos() as u64;
            time += Duration::from_nanos(self.faults.random.u64(1..=longest.max(1)));
        }
        time
    }

    /// What keeps a request that has reached its node from being served, if anything.
    pub(super) fn obstacle(&mut self, at: QueuePair, mad: &mut Mad) -> Option<Obstacle> {
        let node = self.subnet.node(at.port);
        let faults = self.agents.faults(node);
        let is_management = mad.class().is_subnet_management();
        let is_silent = if is_management {
            faults.management_is_silent
        } else {
            faults.services_are_silent
        };
        if is_silent {
            self.statistics.silenced += 1;
            return Some(Obstacle::Dropped);
        }
        if is_management {
            return None;
        }
        let redirects_here = faults
            .redirects_to
            .is_some_and(|target| self.subnet.node(target) == node);
        if at.qp != 1 && !(at.qp == REDIRECT_QP && redirects_here) {
            self.statistics.unclaimed += 1;
            return Some(Obstacle::Dropped);
        }
        if !can_be_refused(mad) {
            return None;
        }
        if let Some(target) = faults
            .redirects_to
            .filter(|_| at.qp == 1 && mad.class() != Class::SUBNET_ADMIN)
        {
            let port = if redirects_here { at.port } else { target };
            self.redirect(mad, port, if redirects_here { REDIRECT_QP } else { 1 });
            return Some(Obstacle::Refused);
        }
        if faults.busy > 0 {
            self.agents_mut(node).faults.busy -= 1;
        } else if !self.faults.settings.busy.happens(&mut self.faults.random) {
            return None;
        }
        self.statistics.busy += 1;
        mad.make_response(Status::BUSY);
        Some(Obstacle::Refused)
    }

    fn redirect(&mut self, mad: &mut Mad, port: PortId, qp: u32) {
        self.statistics.redirected += 1;
        let version = mad.class_version();
        mad.data_mut().fill(0);
        let info = mad.data_as_mut::<ClassPortInfo>();
        info.set_base_version(Mad::BASE_VERSION);
        info.set_class_version(version);
        info.set_redirect_lid(self.subnet.lid(port));
        info.set_redirect_p_key(self.subnet.pkeys(port)[0]);
        info.set_redirect_qp(qp);
        info.set_redirect_q_key(Address::GSI_QKEY);
        mad.make_response(Status::REDIRECT);
    }

    /// Gives a request to its node's management processor, if that has room.
    pub(super) fn enqueue(&mut self, at: QueuePair, datagram: &Datagram) {
        let (now, processor) = (self.now, self.faults.settings.processor);
        let service_time = processor.service_time.get();
        let agents = self.agents_mut(self.subnet.node(at.port));
        let done = agents.idle_at.max(now) + service_time;
        if done - now > service_time * processor.depth {
            self.statistics.overflowed += 1;
            return;
        }
        agents.idle_at = done;
        self.schedule(done, Event::Serve(at, *datagram));
    }
}

/// Whether `mad` is a whole request whose sender reads the status of its answer.
fn can_be_refused(mad: &Mad) -> bool {
    let is_notice = matches!(mad.method(), Method::TRAP | Method::REPORT);
    mad.kind() == Kind::Request && !is_notice && !rmpp::is_active(mad)
}
