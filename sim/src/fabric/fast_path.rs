//! The fast path for what sweeps ask: Gets of counters by LID, and directed-route Gets.
//!
//! While no fault is set, a response is known to reach its requester, so it need not be routed.
//! All else takes the slow path, which gives the same answers.

use std::hint::cold_path;

use madrigal_device::{Address, Datagram};
use madrigal_gsi::{Agent, Verdict};
use madrigal_topology::PortId;
use madrigal_wire::{Attribute, Class, Lid, Mad, Method, SmInfo};

use super::agents::{NodeAgents, ZeroCounters, is_for_standard_counters};
use super::fec::PortInfoExtended;
use super::registers::CR_SPACE_BY_SMP;
use super::{ClientId, Fabric, is_well_formed};

#[inline(never)]
fn answer_from_table(agents: &mut NodeAgents, mad: &mut Mad) -> Verdict {
    agents.performance.answer(mad)
}

impl Fabric {
    /// Turns a request into its response as the client will see it. False if it needs the slow
    /// path, which can then still take it.
    #[inline(always)]
    pub(super) fn send_by_fast_path(&mut self, client: ClientId, datagram: &mut Datagram) -> bool {
        let mad = &datagram.mad;
        if !(self.faults.is_quiet() && mad.method() == Method::GET && is_well_formed(mad)) {
            cold_path();
            return false;
        }
        let (from, tid) = (self.clients.port(client), client.stamp(mad.tid()));
        let answered = match mad.class() {
            _ if is_for_standard_counters(mad) => self.answer_counters(from, datagram),
            Class::SUBNET_DIRECTED => {
                let answered = self.answer_directed(from, datagram);
                answered.map(|()| self.count_smp(client, false))
            }
            _ => None,
        };
        answered.map(|()| datagram.mad.set_tid(tid)).is_some()
    }

    #[inline(always)]
    fn answer_counters(&mut self, from: PortId, datagram: &mut Datagram) -> Option<()> {
        let Datagram { mad, address, .. } = datagram;
        // Only such an address is the same in the response as in the request.
        let is_usual =
            address.qp == 1 && address.qkey == Address::GSI_QKEY && address.grh.is_none();
        if !is_usual || address.pkey_index != 0 || address.path_bits != 0 {
            cold_path();
            return None;
        }
        let node = self.subnet.round_trip(from, address.lid)?;
        let verdict = match self.agents.get_mut(node) {
            None => ZeroCounters(self.subnet.topology().node(node)).answer(mad),
            Some(agents) if agents.is_plain() => answer_from_table(agents, mad),
            Some(_) => Verdict::Pass,
        };
        (verdict == Verdict::Reply).then_some(())
    }

    #[inline(always)]
    fn answer_directed(&mut self, from: PortId, datagram: &mut Datagram) -> Option<()> {
        let mad = &mut datagram.mad;
        let route = mad.route();
        let is_all_hops = route.dr_slid() == Lid::PERMISSIVE && route.dr_dlid() == Lid::PERMISSIVE;
        // The subnet manager, the vendor agent and the port's facts answer these.
        let is_others =
            [SmInfo::ID, CR_SPACE_BY_SMP, PortInfoExtended::ID].contains(&mad.attribute_id());
        if !is_all_hops || route.returning() || is_others {
            return None;
        }
        let entry = self.subnet.follow_outward(true, from, mad.route_mut())?;
        let faults = || self.agents.faults(self.subnet.node(entry));
        let is_silent = self.faults.may_silence && faults().management_is_silent;
        if is_silent || self.subnet.has_key(entry) {
            return None;
        }
        self.subnet.answer(entry, mad);
        datagram.address = Address::smi(Lid::PERMISSIVE);
        Some(())
    }
}
