//! Which facts of an earlier snapshot still hold, so that a monitor need not read them again.

use madrigal_probes::{Fact, Facts, Period, Probe, ProbeSet, Rate};
use madrigal_snapshot::{Gap, Part, Place, Snapshot};
use madrigal_topology::Port;

use crate::discovery::{PortStates, Suspects};

/// An earlier snapshot of the fabric that has just been discovered.
pub(crate) struct Revision<'a> {
    pub earlier: &'a Snapshot,
    /// Ports whose links have gone down since, though they may look the same now.
    pub flapped: &'a Suspects,
    /// Whether it is time to read again what changes by itself, and what could not be read.
    pub is_due: bool,
}

impl<'a> Revision<'a> {
    /// The same place in the earlier snapshot, unless its link has changed. An adapter goes with its link.
    pub fn unchanged(&self, place: Place, states: &PortStates) -> Option<Place<'a>> {
        let node = self.earlier.topology().node_by_guid(place.node().guid())?;
        let port = place.port().unwrap_or(place.node().main_port());
        let old = node.port(port.number())?;
        let key = |port: Port| (port.node().guid(), Some(port.number()));
        let cable = |port: Port| (Rate::of(port), port.peer().map(key));
        let links = [states.link(port), self.earlier.facts(old).link()];
        let [now, before] = links.map(|link| link.map(|it| (it.state, it.physical_state)));
        let is_same = cable(port) == cable(old)
            && (now == before || now.is_none())
            && !self.flapped.contains(&key(port));
        is_same.then_some(place.port().map_or(node.into(), |_| old.into()))
    }

    /// The probes whose facts at the `old` place are kept.
    pub fn kept(&self, old: Place) -> ProbeSet {
        let facts = self.earlier.facts(old);
        // A copper cable has nothing that changes, and a refused register nothing at all.
        let moves = |fact: &Fact| fact.metric.is_some() && facts.get(fact).is_some();
        let is_stale = |probe: &Probe| match probe.period {
            _ if self
                .gaps(old)
                .any(|gap| [probe.into(), Part::Facts].contains(&gap.part)) =>
            {
                true
            }
            Period::Always => true,
            Period::Slowly => probe.facts.iter().any(moves),
            _ => false,
        };
        ProbeSet::of(|probe| !(self.is_due && is_stale(probe)))
    }

    /// The facts that the `kept` probes have at the `old` place. Their gaps are added to `gaps`, at `new`.
    pub fn carry(&self, (old, new): (Place, Place), kept: ProbeSet, gaps: &mut Vec<Gap>) -> Facts {
        let mut facts = self.earlier.facts(old).clone();
        let is_kept = |probe: &Probe| kept.contains(probe) && !probe.is_directed;
        Probe::all()
            .filter(|it| !is_kept(it))
            .for_each(|it| facts.forget(it));
        let old_gaps = self
            .gaps(old)
            .filter(|gap| gap.part.probe().is_some_and(is_kept));
        gaps.extend(old_gaps.map(|gap| Gap::new(new, gap.part.clone(), gap.cause.clone())));
        facts
    }

    fn gaps(&self, old: Place) -> impl Iterator<Item = &'a Gap> + use<'a> {
        let port = old.port().map(Port::number);
        let gaps = self.earlier.gaps_of(old.node()).iter();
        gaps.filter(move |gap| gap.port == port || gap.part == Part::Facts)
    }
}
