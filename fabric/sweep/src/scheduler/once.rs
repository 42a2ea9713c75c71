//! One round of every target of a topology.

use std::ops::ControlFlow;
use std::time::Instant;

use madrigal_gsi::{Batch, Client, Gsi, RequestError};
use madrigal_probes::{Answer, Facts, Memory, Probe, ProbeSet, Scope, Subject};
use madrigal_snapshot::Place;
use madrigal_topology::{Port, PortId, Topology};

use super::{Question, Reading, Scheduler, Target, Targets};
use crate::job::{self, Job};
use crate::reach::Reach;
use crate::yielding::SLOW;

impl Scheduler {
    /// A scheduler for the nodes and ports that one of the `probes` applies to. `wanted` gives the
    /// probes to skip there, or nothing to leave the place out. LIDs are confirmed if the topology `is_fresh` from discovery.
    pub fn of_places(
        topology: &Topology,
        (origin, reach): (PortId, &Reach),
        is_fresh: bool,
        probes: Vec<&'static Probe>,
        mut wanted: impl FnMut(Place) -> Option<ProbeSet>,
    ) -> Scheduler {
        let (targets, nothing) = (Targets::new(topology, origin, reach), Facts::default());
        let mut scheduler = Scheduler::new(probes.clone(), origin, reach);
        scheduler.conduct.is_fresh = is_fresh;
        scheduler.states.reserve(topology.node_count());
        let mut subject = |place: Place| {
            let applies = |it: &Subject| probes.iter().any(|probe| probe.is_for(it, &nothing));
            let subject = Some(place.subject()).filter(applies)?;
            let skipped = wanted(place)?;
            Some(Subject { skipped, ..subject }).filter(applies)
        };
        for node in topology.nodes() {
            let main = node.main_port();
            if node.is_switch() {
                let places = [node.into(), main.into()]
                    .into_iter()
                    .chain(node.ports().map(Place::Port));
                scheduler.add(places.filter_map(&mut subject), || targets.of(main));
                continue;
            }
            for port in node.ports() {
                let own = (port.id() == main.id()).then_some(node.into());
                let places = own.into_iter().chain([port.into()]);
                scheduler.add(places.filter_map(&mut subject), || targets.of(port));
            }
        }
        scheduler
    }

    /// Lets `change` adjust each target and its memory, given its end port in `topology`.
    pub fn adjust(
        &mut self,
        topology: &Topology,
        mut change: impl FnMut(&mut Target, &mut Memory, Port),
    ) {
        for state in &mut self.states {
            let node = topology.node_by_guid(state.target.node_guid);
            if let Some(port) = node.and_then(|node| node.port(state.target.port)) {
                change(&mut state.target, &mut state.memory, port);
            }
        }
    }

    /// Reads every target once, until `each` breaks. It is also told how many targets are done.
    /// Fails only if the local port does.
    pub fn run_once(
        &mut self,
        client: &Client,
        topology: &Topology,
        each: impl FnMut(Place, &Reading, usize) -> ControlFlow<()>,
    ) -> Result<(), RequestError> {
        self.cancel();
        for target in 0..self.len() {
            self.schedule(target);
        }
        self.start(client);
        let mut once = Once {
            gsi: client.gsi(),
            scheduler: self,
            topology,
            each,
            delivered: 0,
            is_stopped: false,
        };
        job::run(client, &mut once)
    }
}

struct Once<'a, F> {
    scheduler: &'a mut Scheduler,
    gsi: &'a Gsi,
    topology: &'a Topology,
    each: F,
    delivered: usize,
    is_stopped: bool,
}

impl<F: FnMut(Place, &Reading, usize) -> ControlFlow<()>> Job for Once<'_, F> {
    type Tag = Question;

    #[inline]
    fn ask(&mut self, batch: &mut Batch<Question>) -> bool {
        self.scheduler.ask(self.topology, batch);
        self.deliver();
        while self.scheduler.is_resting() {
            self.scheduler.wake(Instant::now());
            // An empty batch would end the job.
            if self.scheduler.has_work() || !batch.is_empty() {
                break;
            }
            std::thread::sleep(SLOW);
        }
        self.scheduler.has_work()
    }

    #[inline]
    fn absorb(&mut self, question: Question, answer: Answer) {
        let now = self.scheduler.yields.then(Instant::now);
        self.scheduler.absorb(self.gsi, question, answer, now);
        self.deliver();
    }

    /// Requests that a probe has abandoned are not waited for.
    #[inline]
    fn is_over(&self) -> bool {
        self.is_stopped || self.delivered == self.scheduler.len()
    }
}

impl<F: FnMut(Place, &Reading, usize) -> ControlFlow<()>> Once<'_, F> {
    #[inline]
    fn deliver(&mut self) {
        while let Some(target) = self.scheduler.finished.pop() {
            match self.scheduler.keeps_order {
                true => while self.deliver_round(self.delivered) {},
                false => _ = self.deliver_round(target),
            }
        }
    }

    /// False if the round has not ended, or nothing more is wanted.
    #[inline]
    fn deliver_round(&mut self, target: usize) -> bool {
        if self.is_stopped {
            return false;
        }
        let done = self.delivered + 1;
        let show = |target: &Target, readings: &[Reading]| {
            let node = self.topology.node_by_guid(target.node_guid);
            let node = node.expect("the targets are those of the topology");
            readings.iter().try_for_each(|reading| {
                let Subject { scope, port, .. } = reading.subject;
                let port = node.port(port).filter(|_| scope == Scope::Port);
                (self.each)(port.map_or(node.into(), Place::Port), reading, done)
            })
        };
        let Some(flow) = self.scheduler.take(target, show) else {
            return false;
        };
        self.is_stopped = flow.is_break();
        self.delivered = done;
        true
    }
}
