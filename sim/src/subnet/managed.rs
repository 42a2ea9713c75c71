//! What a subnet manager would have set up, when a command or a snapshot sets it instead.

use std::collections::BTreeMap;
use std::sync::Arc;

use madrigal_probes::probes::forwarding::{Mapping, PATH_SLS};
use madrigal_probes::probes::manager::{MASTER, MASTER_LID, PRIORITY, STATE};
use madrigal_probes::probes::partitions::PARTITIONS;
use madrigal_probes::{Fact, Value};
use madrigal_topology::{NodeId, PortId};
use madrigal_wire::{Lid, LinearForwardingBlock, SlToVlTable, SmInfo};

use super::Subnet;
use super::settings::grown;

#[derive(Default)]
pub(super) struct Managed {
    /// The states and priorities of the managers that are only said to run, and of the built-in one if that was set.
    managers: BTreeMap<PortId, SmInfo>,
    /// The service levels of the paths from some ports, by LID. If there are any, no other port has a path.
    levels: Option<BTreeMap<PortId, Arc<[u8]>>>,
}

impl Subnet {
    /// What a manager at the end port `port` says of itself, unless it is a client's.
    pub fn own_manager(&self, port: PortId) -> Option<SmInfo> {
        let told = self.managed.managers.get(&port).copied();
        told.or_else(|| {
            let mut info = SmInfo::default();
            info.set_state(MASTER as u8);
            (self.self_managed && self.is_manager_at(port)).then_some(info)
        })
    }

    /// Whether a manager has been said to run at `port`.
    #[inline]
    pub(super) fn has_told_manager(&self, port: PortId) -> bool {
        !self.managed.managers.is_empty() && self.managed.managers.contains_key(&port)
    }

    /// The service level of the path from one end port to another, if the administrator knows one.
    pub fn level_between(&self, from: PortId, to: PortId) -> Option<u8> {
        let Some(levels) = &self.managed.levels else {
            return Some(self.path_sl(to));
        };
        levels
            .get(&from)?
            .get(usize::from(self.lid(to).0))
            .copied()
            .filter(|&it| it < 16)
    }

    /// Makes the administrator know only the paths that are [set](Self::set_managed_fact).
    pub fn forget_paths(&mut self) {
        self.managed.levels = Some(BTreeMap::new());
    }

    /// Sets a fact of the manager on a port, of its partitions or of its paths.
    pub fn set_managed_fact(&mut self, port: PortId, fact: &Fact, value: &Value) {
        let (port, number) = (self.end_port(port), |it: &Value| {
            it.as_number().unwrap_or(0.0) as u16
        });
        if *fact == MASTER_LID && self.port_info(port).sm_lid() != Lid(number(value)) {
            self.settings_mut(port).info.set_sm_lid(Lid(number(value)));
        } else if *fact == PARTITIONS {
            let mut keys = Vec::from_iter(value.items().iter().map(number));
            // Managers put the default partition first.
            keys.sort_by_key(|key| key | 0x8000 != 0xffff);
            if keys != self.pkeys(port) {
                (self.settings_mut(port).pkeys, self.partitioned) = (keys, true);
            }
        } else if let (Value::Table(levels), true) = (value, *fact == PATH_SLS) {
            self.managed
                .levels
                .get_or_insert_default()
                .insert(port, Arc::clone(levels));
        } else if [STATE, PRIORITY].contains(fact) {
            let mut info = self.own_manager(port).unwrap_or_default();
            match *fact == STATE {
                true => info.set_state(number(value).min(15) as u8),
                false => info.set_priority(number(value).min(15) as u8),
            }
            self.managed.managers.insert(port, info);
        }
    }

    /// Moves the built-in manager to the end port of `port`, or with none ends it.
    pub fn place_manager(&mut self, port: Option<PortId>) {
        self.self_managed = port.is_some();
        self.manager = port.map(|it| self.end_port(it)).or(self.manager);
        self.find_ports_in_service();
        self.changes.clear();
    }

    /// Changes one entry of a switch's table.
    pub fn set_route(&mut self, switch: NodeId, lid: Lid, port: u8) {
        let (number, index) = LinearForwardingBlock::locate(lid);
        let mut block = self.linear_block(switch, number as usize);
        block.set(index, port);
        let settings = self.switch_mut(switch);
        *grown(&mut settings.linear, number as usize, None) = Some(Box::new(block));
        settings
            .info
            .set_linear_fdb_top(lid.max(settings.info.linear_fdb_top()));
        self.invalidate_routes();
    }

    /// Gives a switch a whole forwarding table.
    pub fn set_table(&mut self, switch: NodeId, table: &[u8]) {
        let block = |entries: &[u8]| {
            let mut bytes = [LinearForwardingBlock::NO_PORT; LinearForwardingBlock::ENTRIES];
            bytes[..entries.len()].copy_from_slice(entries);
            Some(Box::new(LinearForwardingBlock::from_bytes(bytes)))
        };
        let top = Lid(table.len().saturating_sub(1) as u16);
        let settings = self.switch_mut(switch);
        settings.linear = table
            .chunks(LinearForwardingBlock::ENTRIES)
            .map(block)
            .collect();
        settings.info.set_linear_fdb_top(top);
        self.invalidate_routes();
    }

    /// Gives a switch one of its SL-to-VL tables.
    pub fn set_mapping(
        &mut self,
        switch: NodeId,
        Mapping {
            ports: [input, output],
            lanes,
        }: Mapping,
    ) {
        if let Some(port) = self.topology.node(switch).port(output).map(|it| it.id()) {
            *grown(
                &mut self.settings_mut(port).sl_to_vl,
                input.into(),
                SlToVlTable::default(),
            ) = lanes;
        }
    }

    /// Lets every table hold the built-in manager's routes again.
    pub(super) fn clear_tables(&mut self) {
        let top = self.topology.max_lid();
        for settings in self
            .switches
            .iter_mut()
            .flatten()
            .filter(|it| !it.linear.is_empty())
        {
            settings.linear = Vec::new();
            settings.info.set_linear_fdb_top(top);
        }
    }
}
