//! The attributes of nodes and ports, put together when they are asked for.

use std::time::Duration;

use madrigal_topology::{NodeId, PortId};
use madrigal_wire::{
    Gid, Lid, LinkSpeed, LinkWidth, NodeDescription, NodeInfo, PathRate, PhysicalState,
    PortCapabilities as Can, PortInfo, PortState, SmInfo, SwitchInfo, is_modern_device,
};

use super::{Stage, Subnet};
use crate::identity::HARDWARE_REVISION;

pub(super) const GUID_CAP: usize = 32;
pub(super) const LINEAR_CAP: usize = Lid::MAX_UNICAST.0 as usize + 1;
pub(super) const MULTICAST_CAP: usize = 1024;
pub(super) const ARBITRATION_CAP: usize = 8;

const ADAPTER_PKEYS: u16 = 128;
const SWITCH_PKEYS: u16 = 8;
const ENFORCED_PKEYS: u16 = 32;
const MTU_4096: u8 = 5;
const MASTER: u8 = 3;
const EIGHT_LANES: u8 = 4;

impl Subnet {
    /// What a node says of itself when it is asked through `port`.
    #[inline]
    pub fn node_info(&self, port: PortId) -> NodeInfo {
        let mut info = NodeInfo::default();
        info.set_partition_cap(self.pkey_cap(self.end_port(port)));
        let port = self.topology.port(port);
        let node = port.node();
        info.set_base_version(1);
        info.set_class_version(1);
        info.set_node_type(node.node_type());
        info.set_port_count(node.port_count());
        info.set_system_image_guid(node.system_guid());
        let claimed = self.claimed_guids.get(&node.id());
        info.set_node_guid(claimed.copied().unwrap_or(node.guid()));
        info.set_port_guid(port.guid());
        info.set_device_id(node.device_id());
        info.set_revision(HARDWARE_REVISION.into());
        info.set_local_port(port.number());
        info.set_vendor_id(node.vendor_id());
        info
    }

    /// The length of the P_Key table of `port`.
    #[inline]
    pub fn pkey_cap(&self, port: PortId) -> u16 {
        let slot = self.slot(port);
        match (slot.is_switch, slot.number) {
            (false, _) => ADAPTER_PKEYS,
            (true, 0) => SWITCH_PKEYS,
            (true, _) => ENFORCED_PKEYS,
        }
    }

    #[inline]
    pub fn description(&self, node: NodeId) -> NodeDescription {
        // A topology holds no description that is too long.
        NodeDescription::new(self.topology.node(node).description_bytes()).unwrap_or_default()
    }

    pub fn switch_info(&self, switch: NodeId) -> SwitchInfo {
        if let Some(settings) = &self.switches[switch.index()] {
            return settings.info;
        }
        let mut info = SwitchInfo::default();
        info.set_linear_fdb_cap(LINEAR_CAP as u16);
        info.set_multicast_fdb_cap(MULTICAST_CAP as u16);
        info.set_multicast_fdb_top(Lid::MAX_UNICAST);
        info.set_partition_enforcement_cap(ENFORCED_PKEYS);
        info.set_inbound_enforcement_cap(true);
        info.set_outbound_enforcement_cap(true);
        info.set_enhanced_port0(self.topology.node(switch).enhanced_port0());
        if self.routes.is_some() {
            info.set_linear_fdb_top(self.topology.max_lid());
            info.set_life_time(18);
        } else {
            info.set_port_state_change(true);
        }
        info
    }

    /// What the subnet manager at `port` says of itself.
    pub fn sm_info(&self, port: PortId, now: Duration) -> SmInfo {
        let mut info = self.own_manager(port).unwrap_or_else(|| {
            let mut info = SmInfo::default();
            info.set_state(MASTER);
            info
        });
        info.set_guid(self.topology.port(port).guid());
        info.set_activity_count(now.as_secs() as u32);
        info
    }

    /// The width and speed of `port`. Without a cable it has those of its node's fastest.
    pub fn width_and_speed(&self, port: PortId) -> (LinkWidth, LinkSpeed) {
        (self.slot(port).width, self.slot(port).speed)
    }

    pub fn rate(&self, port: PortId) -> PathRate {
        PathRate::of_link(self.slot(port).width, self.slot(port).speed)
    }

    /// The PortInfo of `port`, as if it were asked through itself and with its M_Key.
    #[inline]
    pub fn port_info(&self, port: PortId) -> PortInfo {
        let (slot, settings) = (self.slot(port), self.settings(port));
        let mut info =
            settings.map_or_else(|| self.first_port_info(port), |settings| settings.info);
        info.set_local_port(slot.number);
        info.set_state(match slot.stage {
            Stage::Down => PortState::Down,
            Stage::Init => PortState::Init,
            Stage::Armed => PortState::Armed,
            Stage::Active => PortState::Active,
        });
        info.set_physical_state(match slot.stage {
            Stage::Down if slot.disabled => PhysicalState::Disabled,
            Stage::Down => settings
                .and_then(|settings| settings.idle_state)
                .unwrap_or(PhysicalState::Polling),
            _ => PhysicalState::LinkUp,
        });
        if self.end_port(port) == port {
            info.set_lid(slot.lid);
            info.set_lmc(slot.lmc);
            let more = settings.map_or(Can(0), |it| Can(it.claimed.into()) | it.announced);
            info.set_capabilities(self.own_capabilities(port) | more);
        }
        info
    }

    fn own_capabilities(&self, port: PortId) -> Can {
        let slot = self.slot(port);
        let mut can = Can::TRAPS | Can::SL_MAPPING | Can::SYSTEM_IMAGE_GUID | Can::VENDOR_CLASSES;
        can = can | Can::CAPABILITY_NOTICE | slot.speed.capabilities() | slot.width.capabilities();
        if slot.is_switch {
            let external = &self.slots[port.index() + 1..][..usize::from(slot.port_count)];
            if external.iter().any(|slot| slot.width == LinkWidth::X2) {
                can = can | Can::WIDTH_2X;
            }
            can = can | Can::MULTICAST_FDB_TOP;
        } else {
            can = can | Can::CLIENT_REREGISTRATION;
        }
        let node = self.topology.node(slot.node);
        if is_modern_device(node.vendor_id(), node.device_id()) {
            can = can | Can::PORT_INFO_EXTENDED;
        }
        if (self.self_managed && self.manager == Some(port)) || self.has_told_manager(port) {
            can | Can::IS_SM
        } else {
            can
        }
    }

    /// The part of PortInfo that can be set, before it has been.
    #[inline]
    pub(super) fn first_port_info(&self, port: PortId) -> PortInfo {
        let slot = self.slot(port);
        let mut info = PortInfo::default();
        info.set_width(slot.width);
        info.set_speed(slot.speed);
        info.set_link_down_default_state(PhysicalState::Polling);
        info.set_mtu_cap(MTU_4096);
        info.set_neighbor_mtu(MTU_4096);
        info.set_vl_cap(EIGHT_LANES);
        info.set_operational_vls(EIGHT_LANES);
        info.set_vl_arbitration_high_cap(ARBITRATION_CAP as u8);
        info.set_vl_arbitration_low_cap(ARBITRATION_CAP as u8);
        info.set_local_physical_errors(8);
        info.set_overrun_errors(8);
        if self.end_port(port) == port {
            info.set_gid_prefix(Gid::DEFAULT_PREFIX);
            info.set_sm_lid(self.first_manager_lid);
            info.set_guid_cap(GUID_CAP as u8);
            info.set_subnet_timeout(18);
            info.set_response_time_value(16);
        }
        info
    }
}
