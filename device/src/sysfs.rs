//! What readers and writers of Linux's `/sys/class/infiniband` must agree on.

#![forbid(unsafe_code)]

use madrigal_wire::{Counter, LinkSpeed, LinkWidth};

use crate::PortAttributes;

/// The file in a port's `counters` folder that holds `counter`.
pub fn counter_file(counter: Counter) -> Option<&'static str> {
    Some(match counter {
        Counter::SymbolErrorCounter => "symbol_error",
        Counter::LinkErrorRecoveryCounter => "link_error_recovery",
        Counter::LinkDownedCounter => "link_downed",
        Counter::PortRcvErrors => "port_rcv_errors",
        Counter::PortRcvRemotePhysicalErrors => "port_rcv_remote_physical_errors",
        Counter::PortRcvSwitchRelayErrors => "port_rcv_switch_relay_errors",
        Counter::PortXmitDiscards => "port_xmit_discards",
        Counter::PortXmitConstraintErrors => "port_xmit_constraint_errors",
        Counter::PortRcvConstraintErrors => "port_rcv_constraint_errors",
        Counter::LocalLinkIntegrityErrors => "local_link_integrity_errors",
        Counter::ExcessiveBufferOverrunErrors => "excessive_buffer_overrun_errors",
        Counter::Vl15Dropped => "VL15_dropped",
        Counter::PortXmitData => "port_xmit_data",
        Counter::PortRcvData => "port_rcv_data",
        Counter::PortXmitPkts => "port_xmit_packets",
        Counter::PortRcvPkts => "port_rcv_packets",
        Counter::PortXmitWait => "port_xmit_wait",
        Counter::PortUnicastXmitPkts => "unicast_xmit_packets",
        Counter::PortUnicastRcvPkts => "unicast_rcv_packets",
        Counter::PortMulticastXmitPkts => "multicast_xmit_packets",
        Counter::PortMulticastRcvPkts => "multicast_rcv_packets",
        _ => return None,
    })
}

/// The lanes, speed and nominal Mb/s of a port. Linux shows one with no link as 4x SDR.
pub fn rate(port: &PortAttributes) -> (u8, LinkSpeed, u32) {
    let link = port.width.and_then(LinkWidth::lanes).zip(port.speed);
    let (lanes, speed) = link.unwrap_or((4, LinkSpeed::Sdr));
    (lanes, speed, u32::from(lanes) * speed.nominal_mbps())
}
