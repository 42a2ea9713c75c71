//! Get and Set of SwitchInfo and of the attributes that are blocks of a table.

use madrigal_topology::{NodeId, PortId};
use madrigal_wire::{
    GuidInfo, Lid, LinearForwardingBlock, MulticastForwardingBlock, PKeyBlock, SlToVlTable, Status,
    SwitchInfo, VlArbitrationBlock,
};

use super::{Access, Outcome, require};
use crate::subnet::Subnet;
use crate::subnet::attributes::{ARBITRATION_CAP, GUID_CAP, LINEAR_CAP, MULTICAST_CAP};
use crate::subnet::settings::grown;

/// Sixteen service levels, dealt out to eight lanes.
const DEFAULT_SL_TO_VL: SlToVlTable =
    SlToVlTable::from_bytes([0x01, 0x23, 0x45, 0x67, 0x01, 0x23, 0x45, 0x67]);

/// In the modifier of a multicast block: the group of 16 ports, and the block.
const MULTICAST_FIELDS: u32 = 0xf000_01ff;

fn first_arbitration() -> VlArbitrationBlock {
    let mut block = VlArbitrationBlock::default();
    for lane in 0..ARBITRATION_CAP {
        block.set(lane, (lane as u8, 4));
    }
    block
}

impl Subnet {
    pub(super) fn access_switch_info(&mut self, access: Access<SwitchInfo>) -> Outcome<SwitchInfo> {
        let switch = self.node(access.entry);
        let mut info = self.switch_info(switch);
        let Some(written) = access.written else {
            return Ok(info);
        };
        require(written.linear_fdb_top() <= Lid::MAX_UNICAST)?;
        if written.linear_fdb_top() != info.linear_fdb_top() {
            self.invalidate_routes();
        }
        info.set_linear_fdb_top(written.linear_fdb_top());
        info.set_multicast_fdb_top(written.multicast_fdb_top());
        info.set_default_port(written.default_port());
        info.set_default_multicast_primary_port(written.default_multicast_primary_port());
        info.set_default_multicast_not_primary_port(written.default_multicast_not_primary_port());
        info.set_life_time(written.life_time());
        info.set_port_state_change(info.port_state_change() && !written.port_state_change());
        self.switch_mut(switch).info = info;
        Ok(info)
    }

    pub(super) fn access_linear(
        &mut self,
        access: Access<LinearForwardingBlock>,
    ) -> Outcome<LinearForwardingBlock> {
        let (switch, block) = (self.node(access.entry), access.modifier as usize);
        require(block < LINEAR_CAP / LinearForwardingBlock::ENTRIES)?;
        if let Some(written) = access.written {
            *grown(&mut self.switch_mut(switch).linear, block, None) = Some(Box::new(written));
            self.invalidate_routes();
        }
        Ok(self.linear_block(switch, block))
    }

    pub(super) fn access_multicast(
        &mut self,
        access: Access<MulticastForwardingBlock>,
    ) -> Outcome<MulticastForwardingBlock> {
        let (slot, key) = (*self.slot(access.entry), access.modifier & MULTICAST_FIELDS);
        let (group, block) = (key >> 28, usize::from(key as u16));
        require(block < MULTICAST_CAP / MulticastForwardingBlock::ENTRIES)?;
        require(group * 16 <= slot.port_count.into())?;
        if let Some(written) = access.written {
            self.switch_mut(slot.node).multicast.insert(key, written);
        }
        let settings = self.switches[slot.node.index()].as_ref();
        Ok(settings
            .and_then(|settings| settings.multicast.get(&key))
            .copied()
            .unwrap_or_default())
    }

    pub(super) fn access_guids(&mut self, access: Access<GuidInfo>) -> Outcome<GuidInfo> {
        let (port, block) = (self.end_port(access.entry), access.modifier as usize);
        require(block < GUID_CAP / GuidInfo::ENTRIES)?;
        if let Some(written) = access.written {
            let guids = self.settings_mut(port).guids.get_or_insert_default();
            guids[block * GuidInfo::ENTRIES..]
                .iter_mut()
                .zip(written.entries())
                .for_each(|(old, new)| *old = new);
        }
        Ok(self.guid_block(port, block))
    }

    pub(super) fn access_pkeys(&mut self, access: Access<PKeyBlock>) -> Outcome<PKeyBlock> {
        let port = self.table_port(access.entry, access.modifier >> 16)?;
        let first = usize::from(access.modifier as u16) * PKeyBlock::ENTRIES;
        let cap = usize::from(self.pkey_cap(port));
        require(first < cap)?;
        if let Some(written) = access.written {
            let mut pkeys = self.pkeys(port).to_vec();
            for (index, pkey) in (first..cap).zip(written.entries()) {
                *grown(&mut pkeys, index, 0) = pkey;
            }
            let last_used = pkeys.iter().rposition(|&pkey| pkey != 0);
            pkeys.truncate(last_used.unwrap_or(0) + 1);
            self.settings_mut(port).pkeys = pkeys;
            self.partitioned |= self.end_port(port) == port;
        }
        Ok(self.pkey_block(port, access.modifier as u16))
    }

    pub(super) fn access_sl_to_vl(&mut self, access: Access<SlToVlTable>) -> Outcome<SlToVlTable> {
        let port = self.table_port(access.entry, access.modifier & 0xff)?;
        let input = self.table_port(access.entry, access.modifier >> 8)?;
        let index = usize::from(self.slot(input).number);
        if let Some(written) = access.written {
            *grown(
                &mut self.settings_mut(port).sl_to_vl,
                index,
                DEFAULT_SL_TO_VL,
            ) = written;
        }
        Ok(self.sl_to_vl(input, port))
    }

    /// An adapter's table is that from its port to the same.
    pub fn sl_to_vl(&self, input: PortId, output: PortId) -> SlToVlTable {
        let index = usize::from(self.slot(input).number);
        let written = self.settings(output).and_then(|it| it.sl_to_vl.get(index));
        written.copied().unwrap_or(DEFAULT_SL_TO_VL)
    }

    pub(super) fn access_arbitration(
        &mut self,
        access: Access<VlArbitrationBlock>,
    ) -> Outcome<VlArbitrationBlock> {
        let port = self.table_port(access.entry, access.modifier & 0xffff)?;
        let index = match access.modifier >> 16 {
            1 => 0,
            3 => 1,
            _ => return Err(Status::INVALID_VALUE),
        };
        if let Some(mut written) = access.written {
            (ARBITRATION_CAP..VlArbitrationBlock::ENTRIES)
                .for_each(|entry| written.set(entry, (0, 0)));
            *grown(
                &mut self.settings_mut(port).arbitration,
                index,
                first_arbitration(),
            ) = written;
        }
        Ok(self.arbitration_blocks(port)[index].1)
    }

    /// The blocks of low and of high priority, with their numbers.
    pub fn arbitration_blocks(&self, port: PortId) -> [(u8, VlArbitrationBlock); 2] {
        [(0, 1), (1, 3)].map(|(index, number)| {
            let written = self.settings(port).and_then(|it| it.arbitration.get(index));
            (number, written.copied().unwrap_or_else(first_arbitration))
        })
    }

    /// The blocks that have been written, each with its group of ports and its number.
    pub fn multicast_blocks(
        &self,
        switch: NodeId,
    ) -> impl Iterator<Item = (u8, u16, MulticastForwardingBlock)> {
        let blocks = self.switches[switch.index()]
            .iter()
            .flat_map(|it| &it.multicast);
        blocks.map(|(&key, &block)| ((key >> 28) as u8, key as u16, block))
    }
}
