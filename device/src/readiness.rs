//! Why a port cannot reach the fabric, in words that tell an operator what to do.

#![forbid(unsafe_code)]

use madrigal_wire::{PhysicalState, PortState};

use crate::{DeviceError, LinkLayer, Port, PortAttributes};

impl Port {
    /// Checks that directed-route SMPs can leave this port. They need no subnet manager.
    ///
    /// # Errors
    /// [`DeviceError::Unusable`], with the remedy, if it is down, is not InfiniBand or has no QP 0.
    pub fn check_directed(&self) -> Result<(), DeviceError> {
        if self.query_infiniband()?.has_qp0 {
            return Ok(());
        }
        Err(self.unusable(
            "has no QP 0, so it cannot send SMPs: take the topology from the subnet administrator \
             (via sa), or on a multi-plane adapter add an SMI device with `rdma dev add`",
        ))
    }

    /// Checks that this port can reach others by their LIDs.
    ///
    /// # Errors
    /// [`DeviceError::Unusable`], with the remedy, if it is not InfiniBand, or if it has no LID or
    /// is not active.
    pub fn check_routed(&self) -> Result<(), DeviceError> {
        const REMEDY: &str =
            "start a subnet manager such as opensm, or see why it ignores the port";
        let now = self.query_infiniband()?;
        if !now.lid.is_unicast() {
            return Err(self.unusable(&format!("has no LID: {REMEDY}")));
        }
        if now.state != PortState::Active {
            return Err(self.unusable(&format!("is in state {}, not Active: {REMEDY}", now.state)));
        }
        Ok(())
    }

    /// Checks attributes that were just queried.
    ///
    /// # Errors
    /// [`DeviceError::Unusable`], with the remedy, if `now` says that the link is down.
    pub fn check_link(&self, now: &PortAttributes) -> Result<(), DeviceError> {
        if now.state != PortState::Down {
            return Ok(());
        }
        let remedy = match (now.link_layer, now.physical_state) {
            (LinkLayer::Ethernet, _) => "check its cable, and bring its network interface up",
            (_, PhysicalState::Disabled) => "enable it with ibportstate",
            _ => "check its cable and the port at the other end",
        };
        Err(self.unusable(&format!("is down ({}): {remedy}", now.physical_state)))
    }

    fn query_infiniband(&self) -> Result<PortAttributes, DeviceError> {
        let now = self.query()?;
        if now.link_layer != LinkLayer::InfiniBand {
            let why = "is RoCE, which has no LIDs and no subnet management: use an InfiniBand port";
            return Err(self.unusable(why));
        }
        self.check_link(&now)?;
        Ok(now)
    }

    fn unusable(&self, why: &str) -> DeviceError {
        let (name, number) = (self.device().name(), self.number());
        DeviceError::Unusable(format!("{name} port {number} {why}"))
    }
}
