//! Links that change under a discovery, and how to tell them from two nodes with one GUID.
//!
//! Both show as an answer that does not fit an earlier one. So all the ports concerned are asked again.
//! A link that has changed then fits, and two nodes go on contradicting each other.

use madrigal_probes::Cause;
use madrigal_topology::{NodeId, Port, PortId};
use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth};

use super::questions::Question;
use super::{Explorer, ProblemKind};

/// A peer is accused when it has contradicted the others so often.
const CONFLICTS_UNTIL_PROVEN: u8 = 3;
/// A fabric that has to be routed afresh more often than this is changing too fast to be mapped.
const MAX_REROUTES: usize = 4096;

#[derive(Default)]
pub(super) struct Changes {
    /// How many links have gone down or come up.
    pub links: usize,
    reroutes: usize,
    /// Each exit whose peer is in doubt, with the port that the peer claims to be, if there is one.
    doubts: Vec<(PortId, Option<PortId>)>,
    /// Exits that are to be crossed again, now that the other ports have been asked.
    recrossings: Vec<PortId>,
}

impl Explorer {
    #[cold]
    pub(super) fn note_change(&mut self, port: PortId) {
        self.changes.links += usize::from(!self.note(port).has_changed);
        let peer = self.port(port).peer().map_or(port, Port::id);
        for end in [port, peer] {
            self.note(end).has_changed = true;
        }
    }

    /// The link that `port` had has gone down, or leads elsewhere now.
    #[cold]
    pub(super) fn lose_link(&mut self, port: PortId) {
        self.note_change(port);
        if self.note(port).is_down() {
            self.forget_link(port);
        }
        self.detach(port);
    }

    fn forget_link(&mut self, port: PortId) {
        self.note(port).is_crossed = false;
        (self.builder).set_rate(port, LinkWidth::Unknown(0), LinkSpeed::Unknown);
    }

    /// Takes out the cable of `port`, if it has one, on that port's own word. Its other end is in doubt.
    #[inline]
    pub(super) fn detach(&mut self, port: PortId) {
        if let Some(peer) = self.unplug(port) {
            let (guid, number) = (self.port(port).node().guid(), self.port(port).number());
            if self.is_exit(peer) {
                self.doubt(peer, guid, number);
            }
        }
    }

    /// Nothing is known of an adapter's port without its cable.
    #[inline]
    pub(super) fn unplug(&mut self, port: PortId) -> Option<PortId> {
        let peer = self.builder.disconnect(port)?;
        self.note(peer).is_crossed = false;
        for end in [port, peer] {
            if !self.is_exit(end) {
                self.forget_link(end);
                self.note(end).link = None;
                self.builder.set_lid(end, Lid(0), 0);
                self.builder.set_port_guid(end, Guid(0));
            }
        }
        self.reroute();
        Some(peer)
    }

    /// Finds routes through the cables as they are now, and takes up what had none.
    #[cold]
    pub(super) fn reroute(&mut self) {
        self.changes.reroutes += 1;
        if self.changes.reroutes > MAX_REROUTES {
            self.stopped = true;
            let cause = Cause::Failed("too many links changed during discovery".into());
            self.report(NodeId::from_index(0), None, ProblemKind::Unexamined(cause));
        }
        self.paths.rebuild(self.builder.topology(), |_| false);
        self.tries.due.extend(self.parked.drain(..));
    }

    /// The peer of `exit` claims to be port `number` of `guid`, which does not fit. Tells whether that
    /// is now proven, and has been reported.
    fn is_proven(&mut self, exit: PortId, guid: Guid, number: u8) -> bool {
        let note = self.note(exit);
        note.conflicts = note.conflicts.saturating_add(1);
        if note.conflicts < CONFLICTS_UNTIL_PROVEN {
            return false;
        }
        let ends = [Some(exit), self.claimed(guid, number)]
            .into_iter()
            .flatten();
        let kind = match ends
            .map(|it| self.ports[it.index()])
            .any(|it| it.has_changed)
        {
            true => ProblemKind::PeerUnexamined(Cause::Moved),
            false => ProblemKind::DuplicateGuid { guid, port: number },
        };
        self.report_at(exit, kind);
        true
    }

    fn claimed(&self, guid: Guid, number: u8) -> Option<PortId> {
        Some(
            self.builder
                .topology()
                .node_by_guid(guid)?
                .port(number)?
                .id(),
        )
    }

    #[cold]
    pub(super) fn doubt(&mut self, exit: PortId, guid: Guid, number: u8) {
        if !self.is_proven(exit, guid, number) {
            self.changes.doubts.push((exit, self.claimed(guid, number)));
        }
    }

    /// What an adapter says by way of `port` does not fit what it says by way of its first.
    #[cold]
    pub(super) fn doubt_second_port(&mut self, id: PortId) {
        let port = self.port(id);
        let (node, guid, number) = (port.node().id(), port.node().guid(), port.number());
        let Some(exit) = port.peer().map(Port::id) else {
            return;
        };
        if self.is_proven(exit, guid, number) {
            self.unplug(exit);
        } else if self.second_ports.last() != Some(&id) {
            self.others.push_back(Question::Description(node));
            self.second_ports.push(id);
        }
    }

    /// Asks each end of the cable at `port` whether it is up, and what it leads to.
    pub(super) fn ask_about_cable(&mut self, port: PortId) {
        let peer = self.port(port).peer().map(Port::id);
        for end in [Some(port), peer].into_iter().flatten() {
            self.others.push_back(Question::Port(end));
            if self.is_exit(end) && self.port(end).has_link() {
                self.others.push_back(Question::Peer(end));
            }
        }
    }

    /// Lines up the questions that settle the doubts. False if there are none.
    pub(super) fn resolve_doubts(&mut self) -> bool {
        if !self.changes.recrossings.is_empty() {
            let is_up = |exit: &PortId| !self.ports[exit.index()].is_down();
            self.exits
                .extend(self.changes.recrossings.drain(..).filter(is_up));
            return true;
        }
        for (exit, claimed) in std::mem::take(&mut self.changes.doubts) {
            self.others.push_back(Question::Port(exit));
            claimed
                .into_iter()
                .for_each(|port| self.ask_about_cable(port));
            self.changes.recrossings.push(exit);
        }
        !self.changes.recrossings.is_empty()
    }
}
