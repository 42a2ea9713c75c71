//! Which port answers to which LID, and fresh LIDs for the ports that lack one.

use std::ops::Range;

use madrigal_wire::Lid;

use crate::builder::MAX_LMC;
use crate::graph::PortData;
use crate::{Port, PortId, Topology};

const LID_SPACE: usize = Lid::MAX_UNICAST.0 as usize + 1;

/// A port that [`Topology::assign_lids`] gave a new LID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LidChange {
    /// The port; on a switch, port 0.
    pub port: PortId,
    /// What it had. If this is a unicast LID, it clashed with another port's.
    pub old: Lid,
    /// What it has now.
    pub new: Lid,
}

/// The fabric needs more LIDs than a subnet has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the fabric has {ports} ports to address, and they need more than the 49151 unicast LIDs")]
#[non_exhaustive]
pub struct OutOfLids {
    /// The number of ports that need a LID.
    pub ports: usize,
}

/// The LIDs that `port` answers to, if they are all unicast.
fn lid_range(port: Port) -> Option<Range<usize>> {
    let base = usize::from(port.lid().0);
    let end = base + (1 << port.lmc());
    (base != 0 && end <= LID_SPACE).then_some(base..end)
}

/// The plane whose LID the others of its aggregated port share.
fn first_plane(port: Port) -> Port {
    port.planes().find(|it| it.has_link()).unwrap_or(port)
}

fn is_first_plane(port: Port) -> bool {
    first_plane(port).id() == port.id()
}

/// The LIDs in use, and for each LMC where the search for a free block goes on.
struct LidPool {
    taken: Vec<bool>,
    next: [usize; MAX_LMC as usize + 1],
}

impl LidPool {
    fn new() -> Self {
        LidPool {
            taken: vec![false; LID_SPACE],
            next: std::array::from_fn(|lmc| 1 << lmc),
        }
    }

    fn claim(&mut self, lids: Range<usize>) -> bool {
        let free = !self.taken[lids.clone()].contains(&true);
        if free {
            self.taken[lids].fill(true);
        }
        free
    }

    fn allocate(&mut self, lmc: u8) -> Option<Lid> {
        loop {
            let base = self.next[usize::from(lmc)];
            let end = base + (1 << lmc);
            if end > LID_SPACE {
                return None;
            }
            self.next[usize::from(lmc)] = end;
            if self.claim(base..end) {
                return Some(Lid(base as u16));
            }
        }
    }
}

impl Topology {
    /// Gives the lowest free LIDs to the switches and cabled ports whose LID is missing, invalid
    /// or already taken by an earlier port.
    ///
    /// # Errors
    /// If the subnet has too few LIDs. Nothing has changed then.
    pub fn assign_lids(&mut self) -> Result<Vec<LidChange>, OutOfLids> {
        let mut pool = LidPool::new();
        let lacking: Vec<Port> = self
            .live_ports()
            .filter(|&port| is_first_plane(port))
            .filter(|&port| !lid_range(port).is_some_and(|lids| pool.claim(lids)))
            .collect();
        let changes = lacking.into_iter().map(|port| {
            Some(LidChange {
                port: port.id(),
                old: port.lid(),
                new: pool.allocate(port.lmc())?,
            })
        });
        let Some(changes) = changes.collect::<Option<Vec<_>>>() else {
            let ports = self.live_ports().count();
            return Err(OutOfLids { ports });
        };
        for change in &changes {
            self.ports[change.port.index()].lid = change.new;
        }
        let later = self.live_ports().filter(|&port| !is_first_plane(port));
        let later = Vec::from_iter(later.map(|port| (port.id(), first_plane(port).id())));
        for &(port, first) in &later {
            let PortData { lid, lmc, .. } = self.ports[first.index()];
            let data = &mut self.ports[port.index()];
            (data.lid, data.lmc) = (lid, lmc);
        }
        if !(changes.is_empty() && later.is_empty()) {
            self.index_lids();
        }
        Ok(changes)
    }

    /// The ports that a subnet manager would give a LID.
    pub(crate) fn live_ports(&self) -> impl Iterator<Item = Port<'_>> {
        self.end_ports()
            .filter(|port| port.number() == 0 || port.has_link() || self.origin == Some(port.id()))
    }

    /// Each port whose LIDs overlap those of an earlier port, with that port.
    pub fn lid_clashes(&self) -> impl Iterator<Item = (Port<'_>, Port<'_>)> {
        self.live_ports().filter_map(|port| {
            let owners = self.by_lid.get(lid_range(port)?)?;
            let mut owners = owners.iter().map(|&owner| self.port(owner));
            Some((port, owners.find(|&it| !port.shares_address_with(it))?))
        })
    }

    pub(crate) fn index_lids(&mut self) {
        let mut by_lid = Vec::new();
        for port in self.live_ports() {
            let Some(lids) = lid_range(port) else {
                continue;
            };
            if by_lid.len() < lids.end {
                by_lid.resize(lids.end, PortId::NONE);
            }
            for owner in by_lid[lids].iter_mut().filter(|id| **id == PortId::NONE) {
                *owner = port.id();
            }
        }
        self.by_lid = by_lid;
    }
}
