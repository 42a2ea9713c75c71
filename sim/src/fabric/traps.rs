//! The traps that nodes send to their subnet manager, again and again until it represses them.

use std::collections::BTreeMap;
use std::time::Duration;

use madrigal_device::{Address, Datagram};
use madrigal_topology::PortId;
use madrigal_wire::{AttributeId, Class, Counter, Mad, Method, Notice};

use super::Fabric;
use super::events::Event;
use crate::subnet::Change;

const REPEAT: Duration = Duration::from_millis(500);
const BAD_KEY_PAUSE: Duration = Duration::from_millis(1);
const BAD_M_KEY: u16 = 256;
const URGENT: u8 = 1;
const SECURITY: u8 = 2;
const INFORMATIONAL: u8 = 4;
/// An SMP has no room for a notice's last field, the issuer's GID.
const NOTICE_IN_SMP: usize = 64;

/// One raising of a trap.
#[derive(Clone, Copy)]
pub(super) struct TrapId {
    port: PortId,
    number: u16,
    tid: u64,
}

#[derive(Default)]
pub(super) struct Traps {
    /// The newest trap of each end port and number, until it is repressed.
    raised: BTreeMap<(PortId, u16), Mad>,
    last_tid: u32,
    next_bad_key: Duration,
}

impl Traps {
    /// Stops the trap of `port` that has `tid`, and says whether there was one.
    pub fn repress(&mut self, port: PortId, tid: u64) -> bool {
        let own = (port, 0)..=(port, u16::MAX);
        self.raised
            .extract_if(own, |_, trap| trap.tid() == tid)
            .next()
            .is_some()
    }
}

impl Fabric {
    /// Counts and reports what has changed in the subnet.
    #[inline]
    pub(super) fn settle(&mut self) {
        if self.subnet.is_unsettled() {
            self.announce_changes();
        }
    }

    #[cold]
    fn announce_changes(&mut self) {
        for change in self.subnet.settle() {
            match change {
                Change::LinkDown(port) => {
                    let downed = [(Counter::LinkDownedCounter, 1)];
                    (self.agents).add_counts(self.subnet.topology().port(port), downed);
                    self.report_link(port);
                }
                Change::LinkUp(port) => self.report_link(port),
                Change::Service(port, in_service) => {
                    (self.manager).report_service(&self.subnet, self.now, port, in_service);
                }
                Change::Capabilities(port) => self.report_capabilities(port),
            }
        }
    }

    fn report_link(&mut self, port: PortId) {
        self.count_cable(port);
        let switch = self.subnet.end_port(port);
        if switch != port {
            let lid = self.subnet.lid(switch).0.to_be_bytes();
            self.raise(switch, Notice::LINK_STATE_CHANGED, URGENT, &[(0, &lid)]);
        }
    }

    fn report_capabilities(&mut self, port: PortId) {
        let info = self.subnet.port_info(port);
        let (lid, mask, mask2) = (
            info.lid().0,
            info.capability_mask(),
            info.capability_mask2(),
        );
        let details: [(usize, &[u8]); 3] = [
            (2, &lid.to_be_bytes()),
            (6, &mask.to_be_bytes()),
            (12, &mask2.to_be_bytes()),
        ];
        self.raise(port, Notice::LOCAL_CHANGE, INFORMATIONAL, &details);
    }

    #[cold]
    pub(super) fn report_bad_key(
        &mut self,
        port: PortId,
        Datagram { mad, address, .. }: &Datagram,
    ) {
        self.statistics.key_violations += 1;
        let details: [(usize, &[u8]); 5] = [
            (2, &address.lid.0.to_be_bytes()),
            (6, &[mad.method().0]),
            (8, &mad.attribute_id().0.to_be_bytes()),
            (10, &mad.modifier().to_be_bytes()),
            (14, &mad.key().to_be_bytes()),
        ];
        // A flood of violations must not become a flood of traps.
        if self.traps.next_bad_key <= self.now {
            self.traps.next_bad_key = self.now + BAD_KEY_PAUSE;
            self.raise(port, BAD_M_KEY, SECURITY, &details);
        }
    }

    /// Makes a trap whose details have `fields` at their offsets. It replaces an older one.
    fn raise(&mut self, port: PortId, number: u16, severity: u8, fields: &[(usize, &[u8])]) {
        let producer = u8::from(self.subnet.topology().port(port).node().node_type());
        let mut notice = Notice::generic(severity, producer.into(), number, self.subnet.lid(port));
        let mut details = notice.details();
        for (offset, field) in fields {
            details[*offset..][..field.len()].copy_from_slice(field);
        }
        notice.set_details(details);
        let mut trap = Mad::new(Class::SUBNET, Method::TRAP, AttributeId::NOTICE);
        trap.data_mut()
            .copy_from_slice(&notice.bytes()[..NOTICE_IN_SMP]);
        self.traps.last_tid = self.traps.last_tid.wrapping_add(1);
        trap.set_tid(self.traps.last_tid.into());
        self.traps.raised.insert((port, number), trap);
        self.events.push(
            self.now,
            None,
            Event::Trap(TrapId {
                port,
                number,
                tid: trap.tid(),
            }),
        );
    }

    pub(super) fn send_trap(&mut self, id: TrapId) {
        let newest = self.traps.raised.get(&(id.port, id.number));
        let Some(&trap) = newest.filter(|trap| trap.tid() == id.tid) else {
            return;
        };
        let manager = self.subnet.port_info(id.port).sm_lid();
        // A manager knows its own port, and OpenSM logs errors if it hears of it while starting.
        let is_own = id.number == Notice::LOCAL_CHANGE && manager == self.subnet.lid(id.port);
        let is_needless = is_own && self.manager.is_replaced;
        if !manager.is_unicast() || is_needless || self.subnet.is_removed(id.port) {
            self.traps.repress(id.port, id.tid);
            return;
        }
        self.events.push(self.now + REPEAT, None, Event::Trap(id));
        self.statistics.traps += 1;
        self.emit(id.port, &mut Datagram::new(Address::smi(manager), trap));
    }
}
