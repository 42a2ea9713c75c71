//! Get and Set of PortInfo, with the port's state machine.

use madrigal_topology::PortId;
use madrigal_wire::{Lid, MlnxExtPortInfo, PhysicalState, PortInfo, PortState, Status};

use super::{Access, Outcome, require};
use crate::subnet::{Stage, Subnet};

/// In LinkSpeedExtEnabled: none of the extended speeds.
const NO_EXTENDED_SPEEDS: u8 = 30;

impl Subnet {
    #[inline]
    pub(super) fn access_port_info(&mut self, access: Access<PortInfo>) -> Outcome<PortInfo> {
        let number = access.modifier & !PortInfo::MODIFIER_EXTENDED_SPEEDS;
        let port = self.named_port(access.entry, number)?;
        if let Some(written) = &access.written {
            self.set_port_info(port, written)?;
        }
        let mut info = self.port_info(port);
        info.set_local_port(self.slot(access.entry).number);
        if access.written.is_none() && self.hides_key(port, access.key) {
            info.set_m_key(0);
        }
        Ok(info)
    }

    /// Changes nothing unless all of `written` is valid.
    #[inline(never)]
    fn set_port_info(&mut self, port: PortId, written: &PortInfo) -> Outcome<()> {
        let is_end_port = self.end_port(port) == port;
        let stage = self.next_stage(port, written)?;
        let mut info = self.port_info(port);
        copy_link_settings(&mut info, written)?;
        if is_end_port {
            copy_end_port_settings(&mut info, written)?;
            self.set_lid(port, written.lid(), written.lmc());
            if written.lid().is_unicast()
                && written.sm_lid() == written.lid()
                && self.manager != Some(port)
            {
                self.manager = Some(port);
                self.invalidate_routes();
                self.find_ports_in_service();
            }
        }
        self.settings_mut(port).info = info;
        self.change_state(port, stage, written.physical_state());
        Ok(())
    }

    fn next_stage(&self, port: PortId, written: &PortInfo) -> Outcome<Option<Stage>> {
        use PhysicalState::{Disabled, NoChange, Polling, Sleep};
        require(matches!(
            written.physical_state(),
            NoChange | Sleep | Polling | Disabled
        ))?;
        match (self.slot(port).stage, written.state()) {
            (_, PortState::NoChange) => Ok(None),
            (_, PortState::Down) => Ok(Some(Stage::Down)),
            (Stage::Init, PortState::Armed) => Ok(Some(Stage::Armed)),
            (Stage::Armed, PortState::Active) => Ok(Some(Stage::Active)),
            // A Set that is repeated because its answer was lost.
            (Stage::Armed, PortState::Armed) | (Stage::Active, PortState::Active) => Ok(None),
            _ => Err(Status::INVALID_VALUE),
        }
    }

    fn change_state(&mut self, port: PortId, stage: Option<Stage>, physical: PhysicalState) {
        let slot = &mut self.slots[port.index()];
        if physical != PhysicalState::NoChange && slot.number != 0 {
            slot.disabled = physical == PhysicalState::Disabled;
            return self.retrain(port);
        }
        match stage {
            None => {}
            Some(Stage::Down) => self.retrain(port),
            Some(stage) => {
                slot.stage = stage;
                self.invalidate_routes();
            }
        }
    }

    pub(super) fn access_vendor_info(
        &mut self,
        access: Access<MlnxExtPortInfo>,
    ) -> Outcome<MlnxExtPortInfo> {
        let port = self.named_port(access.entry, access.modifier)?;
        let mut info = self.vendor_info(port);
        if let Some(written) = access.written {
            info.set_link_speed_enabled(written.link_speed_enabled() & info.link_speed_supported());
            self.settings_mut(port).vendor = Some(info);
        }
        Ok(info)
    }
}

/// Copies what a Set may change of any port. In a mask or a size, 0 changes nothing.
fn copy_link_settings(info: &mut PortInfo, written: &PortInfo) -> Outcome<()> {
    if let widths @ 1.. = written.link_width_enabled() {
        info.set_link_width_enabled(widths & info.link_width_supported());
        require(info.link_width_enabled() != 0)?;
    }
    if let speeds @ 1.. = written.link_speed_enabled() {
        info.set_link_speed_enabled(speeds & info.link_speed_supported());
        require(info.link_speed_enabled() != 0)?;
    }
    match written.link_speed_ext_enabled() {
        0 => {}
        NO_EXTENDED_SPEEDS => info.set_link_speed_ext_enabled(0),
        speeds => info.set_link_speed_ext_enabled(speeds & info.link_speed_ext_supported()),
    }
    match written.link_down_default_state() {
        PhysicalState::NoChange => {}
        state @ (PhysicalState::Sleep | PhysicalState::Polling) => {
            info.set_link_down_default_state(state)
        }
        _ => return Err(Status::INVALID_VALUE),
    }
    if let mtu @ 1.. = written.neighbor_mtu() {
        require(mtu <= info.mtu_cap())?;
        info.set_neighbor_mtu(mtu);
    }
    if let lanes @ 1.. = written.operational_vls() {
        require(lanes <= info.vl_cap())?;
        info.set_operational_vls(lanes);
    }
    info.set_vl_high_limit(written.vl_high_limit());
    info.set_vl_stall_count(written.vl_stall_count());
    info.set_hoq_life(written.hoq_life());
    info.set_partition_enforcement_inbound(written.partition_enforcement_inbound());
    info.set_partition_enforcement_outbound(written.partition_enforcement_outbound());
    info.set_local_physical_errors(written.local_physical_errors());
    info.set_overrun_errors(written.overrun_errors());
    Ok(())
}

fn copy_end_port_settings(info: &mut PortInfo, written: &PortInfo) -> Outcome<()> {
    let last_lid = u32::from(written.lid().0) + (1 << written.lmc()) - 1;
    require(last_lid <= Lid::MAX_UNICAST.0.into() && written.sm_lid() <= Lid::MAX_UNICAST)?;
    info.set_m_key(written.m_key());
    info.set_m_key_lease_period(written.m_key_lease_period());
    info.set_m_key_protect_bits(written.m_key_protect_bits());
    info.set_gid_prefix(written.gid_prefix());
    info.set_sm_lid(written.sm_lid());
    info.set_sm_sl(written.sm_sl());
    info.set_subnet_timeout(written.subnet_timeout());
    info.set_m_key_violations(written.m_key_violations());
    info.set_p_key_violations(written.p_key_violations());
    info.set_q_key_violations(written.q_key_violations());
    Ok(())
}
