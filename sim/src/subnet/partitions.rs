//! What an end port checks of a general-services packet: its P_Key and its GID.

use madrigal_topology::PortId;
use madrigal_wire::{Gid, Guid, GuidInfo, PKeyBlock};

use super::Subnet;
use super::attributes::GUID_CAP;

/// The subnet administrator's port also answers at this GUID.
const ADMINISTRATOR_GUID: Guid = Guid(0x0200_0000_0000_0002);

const FULL_MEMBER: u16 = 0x8000;
pub(super) const DEFAULT_PKEY: u16 = 0xffff;

/// Whether two P_Keys name one partition. Zero names none.
pub(crate) fn is_same_partition(a: u16, b: u16) -> bool {
    (a ^ b) & !FULL_MEMBER == 0 && a & !FULL_MEMBER != 0
}

/// Whether a port that has `own` takes a packet with `sent`. Two limited members never match.
pub(crate) fn pkey_matches(own: u16, sent: u16) -> bool {
    is_same_partition(own, sent) && (own | sent) & FULL_MEMBER != 0
}

impl Subnet {
    /// The start of the P_Key table of `port`. The rest is zero.
    pub fn pkeys(&self, port: PortId) -> &[u16] {
        match self.settings(port) {
            Some(settings) if !settings.pkeys.is_empty() => &settings.pkeys,
            _ => &[DEFAULT_PKEY],
        }
    }

    /// One block of that table.
    pub fn pkey_block(&self, port: PortId, number: u16) -> PKeyBlock {
        let mut blocks = self.pkeys(port).chunks(PKeyBlock::ENTRIES);
        let mut block = PKeyBlock::default();
        for (index, pkey) in blocks.nth(number.into()).into_iter().flatten().enumerate() {
            block.set(index, *pkey);
        }
        block
    }

    /// The index by which the end port `to` knows the partition that `from` has at `index`.
    #[inline]
    pub fn admit(&mut self, from: PortId, index: u16, to: PortId) -> Option<u16> {
        if self.partitioned {
            self.match_pkey(from, index, to)
        } else {
            (index == 0).then_some(0)
        }
    }

    fn match_pkey(&mut self, from: PortId, index: u16, to: PortId) -> Option<u16> {
        let sent = *self.pkeys(from).get(usize::from(index))?;
        if sent & !FULL_MEMBER == 0 {
            return None;
        }
        let found = self
            .pkeys(to)
            .iter()
            .position(|&own| pkey_matches(own, sent));
        if found.is_none() {
            let info = &mut self.settings_mut(to).info;
            info.set_p_key_violations(info.p_key_violations().saturating_add(1));
        }
        found.map(|index| index as u16)
    }

    /// The GUID table of the end port `port`.
    fn guids(&self, port: PortId) -> [Guid; GUID_CAP] {
        let written = self
            .settings(port)
            .and_then(|settings| settings.guids.as_deref());
        let mut guids = written.copied().unwrap_or_default();
        guids[0] = self.topology.port(port).guid();
        guids
    }

    /// One of the blocks that it has.
    pub fn guid_block(&self, port: PortId, number: usize) -> GuidInfo {
        let (guids, mut block) = (self.guids(port), GuidInfo::default());
        for index in 0..GuidInfo::ENTRIES {
            block.set(index, guids[number * GuidInfo::ENTRIES + index]);
        }
        block
    }

    /// The GID table of the end port `port`.
    pub fn gids(&self, port: PortId) -> [Gid; GUID_CAP] {
        let prefix = self.gid(port).prefix();
        self.guids(port).map(|guid| Gid::new(prefix, guid))
    }

    /// Where the end port `port` has `gid`. It always accepts the link-local prefix.
    pub fn find_gid(&self, port: PortId, gid: Gid) -> Option<u8> {
        let prefixes = [Gid::DEFAULT_PREFIX, self.gid(port).prefix()];
        if gid.guid() == ADMINISTRATOR_GUID {
            return self.is_manager_at(port).then_some(0);
        }
        let index = self
            .guids(port)
            .iter()
            .position(|&guid| guid == gid.guid())?;
        (prefixes.contains(&gid.prefix()) && (index == 0 || gid.guid() != Guid(0)))
            .then_some(index as u8)
    }
}
