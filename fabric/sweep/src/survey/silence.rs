//! Making sure that a node which was discovered, and then gave no answer, is to blame for that.

use madrigal_probes::Cause;
use madrigal_snapshot::{Gap, Part, Snapshot};
use madrigal_topology::Port;

use super::Survey;
use crate::discovery::Search;

impl Survey {
    /// A link that has gone down since discovery takes the requests that cross it, until the manager has routed round it.
    pub(super) fn excuse_silence(&self, snapshot: &mut Snapshot) {
        let is_silence =
            |gap: &Gap| matches!(gap.part, Part::Probe(_)) && gap.cause == Cause::Silent;
        if !snapshot.gaps().iter().any(is_silence) || self.client.is_stopped() {
            return;
        }
        let has_changed = Search::default().run(&self.client).map_or(true, |found| {
            let now = Snapshot::from(found);
            let key = |port: Port| (port.node().guid(), port.number());
            let is_gone = |old: Port| {
                let port = now.counterpart(old.into()).and_then(|it| it.port());
                port.is_some_and(|port| match port.peer() {
                    Some(peer) => old.peer().map(key) != Some(key(peer)),
                    None => {
                        !port.has_link()
                            && now
                                .gaps_of(port.node())
                                .iter()
                                .all(|gap| gap.part != Part::Topology)
                    }
                })
            };
            snapshot
                .topology()
                .links()
                .any(|(a, b)| is_gone(a) || is_gone(b))
        });
        if has_changed {
            snapshot.excuse(is_silence, &Cause::Changing);
        }
    }
}
