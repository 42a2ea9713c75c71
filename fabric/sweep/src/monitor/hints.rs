//! Where the fabric may have changed, by the traps and the readings since it was last looked at.

use std::collections::BTreeSet;

use madrigal_topology::Port;
use madrigal_wire::{Guid, Lid, Notice};

use crate::Discovery;
use crate::discovery::Suspects;

/// Past so many places, one whole discovery costs no more than a look at each.
const MAX_PLACES: usize = 1024;

/// How a notice names a port.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    Lid(Lid),
    Guid(Guid),
}

impl Name {
    fn find(self, found: Option<&Discovery>) -> Option<Port<'_>> {
        match self {
            Name::Lid(lid) => found?.topology.port_by_lid(lid),
            Name::Guid(guid) => found?.topology.port_by_guid(guid),
        }
    }
}

#[derive(Default)]
pub(super) struct Hints {
    suspects: Suspects,
    /// The ports that notices speak of, and that the last discovery lacks.
    strangers: BTreeSet<Name>,
    /// Whether something has changed, and nothing says where.
    is_vague: bool,
}

impl Hints {
    pub fn is_empty(&self) -> bool {
        self.suspects.is_empty() && self.strangers.is_empty() && !self.is_vague
    }

    pub fn add_suspects(&mut self, suspects: &mut Suspects) {
        self.suspects.append(suspects);
        self.limit();
    }

    pub fn add_notice(&mut self, notice: &Notice, found: Option<&Discovery>) {
        let guid = notice.subject_gid().map(|gid| Name::Guid(gid.guid()));
        let name = guid.or(notice.subject_lid().map(Name::Lid));
        match (name, name.and_then(|name| name.find(found))) {
            (_, Some(port)) => _ = self.suspects.insert((port.node().guid(), None)),
            _ if found.is_some() && notice.trap_number() == Notice::GID_OUT_OF_SERVICE => {}
            (Some(name), None) => _ = self.strangers.insert(name),
            (None, None) => self.is_vague = true,
        }
        self.limit();
    }

    /// Notices may have been missed.
    pub fn add_gap(&mut self) {
        self.is_vague = true;
    }

    fn limit(&mut self) {
        if self.suspects.len() + self.strangers.len() > MAX_PLACES {
            *self = Hints::default();
            self.add_gap();
        }
    }

    /// Whether there are places to look at, in a discovery that was `found` before.
    pub fn are_local(&self, found: Option<&Discovery>) -> bool {
        found.is_some() && !self.suspects.is_empty()
    }

    /// A new port usually turns up behind a suspect, so those come first.
    pub fn need_whole_discovery(&self, found: Option<&Discovery>) -> bool {
        self.is_vague || !(self.is_empty() || self.are_local(found))
    }

    pub fn take_suspects(&mut self) -> Suspects {
        std::mem::take(&mut self.suspects)
    }

    /// Forgets the strangers that have now been `found`.
    pub fn review(&mut self, found: Option<&Discovery>) {
        self.strangers.retain(|name| name.find(found).is_none());
    }
}

#[test]
fn past_1024_places_the_whole_fabric_is_discovered() {
    let is_vague = |count| {
        let mut hints = Hints::default();
        hints.add_suspects(&mut (0..count).map(|guid| (Guid(guid), None)).collect());
        hints.is_vague
    };
    assert_eq!([1024, 1025].map(is_vague), [false, true]);
}
