//! The M_Key check (IBA volume 1, section 14.2.4).

use std::time::Duration;

use madrigal_topology::{NodeId, Port, PortId};
use madrigal_wire::{Mad, Method};

use crate::subnet::Subnet;

/// The protection level that guards Gets too.
const FULL_PROTECTION: u8 = 2;

impl Subnet {
    /// Guards every port of `node` with `key`.
    pub fn set_m_key(&mut self, node: NodeId, key: u64) {
        let node = self.topology.node(node);
        let own = node.ports().filter(|_| !node.is_switch());
        for port in Vec::from_iter(node.port(0).into_iter().chain(own).map(Port::id)) {
            let info = &mut self.settings_mut(port).info;
            info.set_m_key(key);
            info.set_m_key_protect_bits(FULL_PROTECTION * u8::from(key != 0));
        }
    }

    /// Whether an SMP that came in by `entry` may be served. If not, the violation is counted.
    #[inline]
    pub fn check_key(&mut self, entry: PortId, mad: &Mad, now: Duration) -> bool {
        let port = self.end_port(entry);
        let Some(Some(settings)) = self.ports.get_mut(port.index()) else {
            return true;
        };
        let info = &mut settings.info;
        if settings.lease_ends.take_if(|end| *end <= now).is_some() {
            info.set_m_key_protect_bits(0);
        }
        if info.m_key() == 0 || info.m_key() == mad.key() {
            settings.lease_ends = None;
            return true;
        }
        if mad.method() == Method::GET && info.m_key_protect_bits() < 2 {
            return true;
        }
        info.set_m_key_violations(info.m_key_violations().saturating_add(1));
        if info.m_key_lease_period() != 0 {
            let lease = Duration::from_secs(info.m_key_lease_period().into());
            settings.lease_ends.get_or_insert(now + lease);
        }
        false
    }

    /// Whether SMPs that come in by `entry` need [`Subnet::check_key`] at all.
    #[inline]
    pub fn has_key(&self, entry: PortId) -> bool {
        self.settings(self.end_port(entry))
            .is_some_and(|settings| settings.info.m_key() != 0)
    }

    /// Whether someone who gave `key` at `entry` may not see the M_Key.
    #[inline]
    pub(super) fn hides_key(&self, entry: PortId, key: u64) -> bool {
        self.settings(self.end_port(entry)).is_some_and(|settings| {
            let info = &settings.info;
            info.m_key_protect_bits() != 0 && ![0, key].contains(&info.m_key())
        })
    }
}
