//! Counts each client's SMPs that are on their way or queued.

use madrigal_wire::Mad;

use super::{ClientId, Fabric};

/// The client whose exchange an SMP belongs to. Traps and their answers belong to none.
fn requester(mad: &Mad) -> Option<ClientId> {
    ClientId::of_tid(mad.tid()).filter(|_| mad.class().is_subnet_management())
}

impl Fabric {
    /// A client has just sent an SMP, which is in the fabric together with those that are held.
    #[inline]
    pub(super) fn count_smp(&mut self, client: ClientId, is_lid_routed: bool) {
        self.statistics.smps += 1;
        self.statistics.lid_routed_smps += u64::from(is_lid_routed);
        let in_fabric = self.clients.held_smps(client) + 1;
        self.statistics.peak_smps = self.statistics.peak_smps.max(in_fabric);
    }

    /// `mad` begins or ends a wait, on its way or in a node's queue.
    pub(super) fn count_held_smp(&mut self, mad: &Mad, change: i64) {
        if let Some(client) = requester(mad) {
            self.clients.add_held_smps(client, change);
        }
    }
}
