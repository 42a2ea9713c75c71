//! The attributes that all classes share (IBA volume 1, section 13.4.8).
//!
//! Where they lie depends on the class, so they are reached by [`Mad::data_as`](crate::Mad::data_as).

use crate::{Gid, Lid, Mad};

layout! {
    /// What an agent can do, where it redirects to and where its traps go. Get and Set.
    /// IBA 13.4.8.1.
    pub struct ClassPortInfo[72] {
        /// The MAD base version that it supports.
        base_version: u8 = 0, 8;
        /// The class version that it supports.
        class_version: u8 = 8, 8;
        /// Bit 0: it sends traps. Bit 1: it keeps notices. Bits 15:8 depend on the class.
        capability_mask: u16 = 16, 16;
        /// More bits that depend on the class.
        capability_mask2: u32 = 32, 27;
        /// The longest that it takes to answer: 4.096 µs × 2^n.
        response_time_value: u8 = 59, 5;
        /// The GID to ask instead, or zero for no GRH.
        redirect_gid: Gid = 64, 128;
        /// The traffic class of that GRH.
        redirect_traffic_class: u8 = 192, 8;
        /// The service level to ask on.
        redirect_sl: u8 = 200, 4;
        /// The flow label of that GRH.
        redirect_flow_label: u32 = 204, 20;
        /// The LID to ask instead, or zero if the GID must be resolved.
        redirect_lid: Lid = 224, 16;
        /// The P_Key to ask with.
        redirect_p_key: u16 = 240, 16;
        /// The queue pair to ask instead.
        redirect_qp: u32 = 264, 24;
        /// The Q_Key to ask with.
        redirect_q_key: u32 = 288, 32;
        /// The GID to which traps go, or zero for no GRH.
        trap_gid: Gid = 320, 128;
        /// The traffic class of traps.
        trap_traffic_class: u8 = 448, 8;
        /// The service level of traps.
        trap_sl: u8 = 456, 4;
        /// The flow label of traps.
        trap_flow_label: u32 = 460, 20;
        /// The LID to which traps go, or zero for none.
        trap_lid: Lid = 480, 16;
        /// The P_Key of traps.
        trap_p_key: u16 = 496, 16;
        /// The hop limit of traps.
        trap_hop_limit: u8 = 512, 8;
        /// The queue pair to which traps go.
        trap_qp: u32 = 520, 24;
        /// The Q_Key of traps.
        trap_q_key: u32 = 544, 32;
    }
}

impl Mad {
    /// Makes its data the ClassPortInfo of an agent that neither redirects nor sends traps, and that
    /// answers within about a second, as most hardware announces.
    pub fn make_class_port_info(&mut self) -> &mut ClassPortInfo {
        self.data_mut().fill(0);
        let info = self.data_as_mut::<ClassPortInfo>();
        info.set_base_version(Mad::BASE_VERSION);
        info.set_class_version(1);
        info.set_response_time_value(18);
        info
    }
}

layout! {
    /// An event, as a Trap or a Report carries it. An SMP has no room for the issuer's GID.
    /// IBA 13.4.8.2.
    pub struct Notice[80] {
        /// Whether the specification defines the event, rather than a vendor.
        is_generic: bool = 0, 1;
        /// 0 fatal, 1 urgent, 2 security, 3 subnet management, 4 informational, 0x7F empty.
        notice_type: u8 = 1, 7;
        /// 1 adapter, 2 switch, 3 router, 4 class manager; or the vendor's OUI.
        producer_type: u32 = 8, 24;
        /// The number of the trap, or the vendor's device id.
        trap_number: u16 = 32, 16;
        /// The LID of the port that raised it.
        issuer_lid: Lid = 48, 16;
        /// Alternates as notices are taken from a queue; clear in a trap.
        toggle: bool = 64, 1;
        /// The notices in that queue; zero in a trap.
        count: u16 = 65, 15;
        /// What happened, in a form that depends on the trap number.
        details: [u8; 54] = 80, 432;
        /// The GID of the port that raised it.
        issuer_gid: Gid = 512, 128;
    }
}

impl Notice {
    /// The trap that a port has come into service.
    pub const GID_IN_SERVICE: u16 = 64;
    /// The trap that a port has gone out of service.
    pub const GID_OUT_OF_SERVICE: u16 = 65;
    /// The trap that a multicast group was created.
    pub const MULTICAST_GROUP_CREATED: u16 = 66;
    /// The trap that a multicast group was deleted.
    pub const MULTICAST_GROUP_DELETED: u16 = 67;
    /// The trap that a link of a switch has gone up or down.
    pub const LINK_STATE_CHANGED: u16 = 128;
    /// The trap that a port's capabilities or description have changed.
    pub const LOCAL_CHANGE: u16 = 144;

    /// A generic notice with no details.
    pub fn generic(notice_type: u8, producer_type: u32, trap_number: u16, issuer: Lid) -> Notice {
        let mut notice = Notice::default();
        notice.set_is_generic(true);
        notice.set_notice_type(notice_type);
        notice.set_producer_type(producer_type);
        notice.set_trap_number(trap_number);
        notice.set_issuer_lid(issuer);
        notice
    }

    /// The port or group that generic traps 64 to 67 are about.
    pub fn subject_gid(&self) -> Option<Gid> {
        (self.is_generic() && matches!(self.trap_number(), 64..=67))
            .then(|| crate::field::Field::read(&self.0, 128, 128))
    }

    /// The switch or port that generic traps 128 to 131, 144, 145 and 256 to 258 are about.
    pub fn subject_lid(&self) -> Option<Lid> {
        let offset = match self.trap_number() {
            _ if !self.is_generic() => return None,
            128 => 80,
            129..=131 | 144 | 145 | 256..=258 => 96,
            _ => return None,
        };
        Some(crate::field::Field::read(&self.0, offset, 16))
    }
}

layout! {
    /// A subscription to notices, or its end. Set only. IBA 13.4.8.3.
    pub struct InformInfo[36] {
        /// The port of interest, or zero to use the range of LIDs.
        gid: Gid = 0, 128;
        /// The first LID of interest; 0xFFFF is all.
        lid_range_begin: Lid = 128, 16;
        /// The last LID of interest, or zero for the first alone.
        lid_range_end: Lid = 144, 16;
        /// 1 for generic notices, 0 for a vendor's.
        is_generic: u8 = 176, 8;
        /// 1 to subscribe, 0 to unsubscribe.
        subscribe: u8 = 184, 8;
        /// The type of interest; 0xFFFF is all.
        notice_type: u16 = 192, 16;
        /// The trap number or device id of interest; 0xFFFF is all.
        trap_number: u16 = 208, 16;
        /// When unsubscribing, the queue pair that subscribed.
        qpn: u32 = 224, 24;
        /// The longest that the subscriber takes to answer a Report: 4.096 µs × 2^n.
        response_time_value: u8 = 251, 5;
        /// The producer type or vendor of interest; 0xFFFFFF is all.
        producer_type: u32 = 264, 24;
    }
}
