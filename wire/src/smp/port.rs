//! The attributes that describe one port.

use derive_more::BitOr;

use crate::Lid;

use super::LinkWidth;

wire_enum! {
    /// The logical state of a link.
    pub enum PortState {
        /// In a Set: leave it as it is.
        NoChange = 0, "NoChange";
        /// There is no link.
        Down = 1, "Down";
        /// The link carries only subnet management packets.
        Init = 2, "Initialize";
        /// The link is configured, and receives but does not send data.
        Armed = 3, "Armed";
        /// The link carries data.
        Active = 4, "Active";
    } else "port state {}"
}

wire_enum! {
    /// The physical state of a link.
    pub enum PhysicalState {
        /// In a Set: leave it as it is.
        NoChange = 0, "NoChange";
        /// Waiting for the peer to call.
        Sleep = 1, "Sleep";
        /// Calling for a peer.
        Polling = 2, "Polling";
        /// Turned off.
        Disabled = 3, "Disabled";
        /// Agreeing on width and speed.
        Training = 4, "PortConfigurationTraining";
        /// Up.
        LinkUp = 5, "LinkUp";
        /// Training again after errors.
        ErrorRecovery = 6, "LinkErrorRecovery";
        /// Under test.
        PhyTest = 7, "PhyTest";
    } else "physical state {}"
}

layout! {
    /// A port's addresses, link and settings. Get and Set; the modifier is the port number.
    /// IBA 14.2.5.6.
    ///
    /// A switch's addresses, keys and capabilities are those of its port 0.
    pub struct PortInfo[64]: SUBNET 0x0015 {
        /// The management key.
        m_key: u64 = 0, 64;
        /// The subnet prefix.
        gid_prefix: u64 = 64, 64;
        /// The base LID.
        lid: Lid = 128, 16;
        /// The LID of the master subnet manager.
        sm_lid: Lid = 144, 16;
        /// What the port can do: see [`PortCapabilities`].
        capability_mask: u32 = 160, 32;
        /// The result of the self-test.
        diag_code: u16 = 192, 16;
        /// The seconds for which the M_Key stays protected after a violation; 0 is for ever.
        m_key_lease_period: u16 = 208, 16;
        /// The port by which the request came in.
        local_port: u8 = 224, 8;
        /// The widths allowed, as a mask of [`LinkWidth`] numbers.
        link_width_enabled: u8 = 232, 8;
        /// The widths possible, as a mask of [`LinkWidth`] numbers.
        link_width_supported: u8 = 240, 8;
        /// The width in use.
        link_width_active: LinkWidth = 248, 8;
        /// The speeds possible: 1 SDR, 2 DDR, 4 QDR.
        link_speed_supported: u8 = 256, 4;
        /// The logical state.
        state: PortState = 260, 4;
        /// The physical state.
        physical_state: PhysicalState = 264, 4;
        /// The physical state to which the link falls when it goes down.
        link_down_default_state: PhysicalState = 268, 4;
        /// How far the M_Key protects Gets.
        m_key_protect_bits: u8 = 272, 2;
        /// The port has 2^LMC LIDs.
        lmc: u8 = 277, 3;
        /// The speed in use, up to QDR. [`speed`](Self::speed) tells the real one.
        link_speed_active: u8 = 280, 4;
        /// The speeds allowed, up to QDR.
        link_speed_enabled: u8 = 284, 4;
        /// The MTU in use: 128 × 2^n bytes.
        neighbor_mtu: u8 = 288, 4;
        /// The service level that reaches the master subnet manager.
        sm_sl: u8 = 292, 4;
        /// The data VLs possible: 1, 2, 4, 8 or 15 for the values 1 to 5.
        vl_cap: u8 = 296, 4;
        /// What the port asks of its initialisation.
        init_type: u8 = 300, 4;
        /// How much high-priority data may pass before low-priority data, in 4 KiB.
        vl_high_limit: u8 = 304, 8;
        /// The entries in the high-priority arbitration table.
        vl_arbitration_high_cap: u8 = 312, 8;
        /// The entries in the low-priority arbitration table.
        vl_arbitration_low_cap: u8 = 320, 8;
        /// The subnet manager's answer to the init type.
        init_type_reply: u8 = 328, 4;
        /// The largest MTU possible: 128 × 2^n bytes.
        mtu_cap: u8 = 332, 4;
        /// The packets dropped in a row that stall a VL.
        vl_stall_count: u8 = 336, 3;
        /// How long a packet may wait at the head of a queue: 4.096 µs × 2^n.
        hoq_life: u8 = 339, 5;
        /// The data VLs in use, coded like [`vl_cap`](Self::vl_cap).
        operational_vls: u8 = 344, 4;
        /// Whether the P_Keys of packets received are checked.
        partition_enforcement_inbound: bool = 348, 1;
        /// Whether the P_Keys of packets sent are checked.
        partition_enforcement_outbound: bool = 349, 1;
        /// Whether raw packets received are dropped.
        filter_raw_inbound: bool = 350, 1;
        /// Whether raw packets sent are dropped.
        filter_raw_outbound: bool = 351, 1;
        /// The SMPs that had a wrong M_Key.
        m_key_violations: u16 = 352, 16;
        /// The packets that had a wrong P_Key.
        p_key_violations: u16 = 368, 16;
        /// The packets that had a wrong Q_Key.
        q_key_violations: u16 = 384, 16;
        /// The entries in the GUID table.
        guid_cap: u8 = 400, 8;
        /// In a Set: clients must register with the subnet administrator again.
        client_reregister: bool = 408, 1;
        /// Whether P_Key traps are withheld for multicast packets.
        multicast_p_key_trap_suppression: u8 = 409, 2;
        /// The longest that a packet takes to cross the subnet: 4.096 µs × 2^n.
        subnet_timeout: u8 = 411, 5;
        /// The longest that the port takes to answer an SMP: 4.096 µs × 2^n.
        response_time_value: u8 = 419, 5;
        /// The threshold for local physical errors.
        local_physical_errors: u8 = 424, 4;
        /// The threshold for buffer overruns.
        overrun_errors: u8 = 428, 4;
        /// The most flow-control credits that the port offers.
        max_credit_hint: u16 = 432, 16;
        /// The speed in use past NDR: 2 is XDR.
        link_speed_ext2_active: u8 = 449, 2;
        /// The speeds possible past NDR.
        link_speed_ext2_supported: u8 = 451, 2;
        /// The speeds allowed past NDR.
        link_speed_ext2_enabled: u8 = 453, 3;
        /// The link's round trip, in 4 ns.
        link_round_trip_latency: u32 = 456, 24;
        /// More of what the port can do: see [`PortCapabilities`].
        capability_mask2: u16 = 480, 16;
        /// The extended speed in use: 1 FDR, 2 EDR, 4 HDR, 8 NDR.
        link_speed_ext_active: u8 = 496, 4;
        /// The extended speeds possible.
        link_speed_ext_supported: u8 = 500, 4;
        /// The extended speeds allowed.
        link_speed_ext_enabled: u8 = 507, 5;
    }
}

impl PortInfo {
    /// The modifier bit by which a requester says that it knows the extended speeds.
    pub const MODIFIER_EXTENDED_SPEEDS: u32 = 1 << 31;

    /// Both capability masks. The second counts only if the first announces it.
    #[inline]
    pub fn capabilities(&self) -> PortCapabilities {
        let first = PortCapabilities(self.capability_mask().into());
        if first.contains(PortCapabilities::MASK2) {
            first | PortCapabilities(u64::from(self.capability_mask2()) << 32)
        } else {
            first
        }
    }

    /// Sets both capability masks, announcing the second if it has any bit.
    #[inline]
    pub fn set_capabilities(&mut self, mut capabilities: PortCapabilities) {
        let second = (capabilities.0 >> 32) as u16;
        if second != 0 {
            capabilities = capabilities | PortCapabilities::MASK2;
        }
        self.set_capability_mask(capabilities.0 as u32);
        self.set_capability_mask2(second);
    }
}

/// What a port can do: CapabilityMask in bits 0 to 31, and CapabilityMask2 from bit 32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BitOr)]
pub struct PortCapabilities(pub u64);

impl PortCapabilities {
    /// A subnet manager runs on the port.
    pub const IS_SM: Self = Self(1 << 1);
    /// It sends traps.
    pub const TRAPS: Self = Self(1 << 3);
    /// It has an SL-to-VL table.
    pub const SL_MAPPING: Self = Self(1 << 6);
    /// It has a system image GUID.
    pub const SYSTEM_IMAGE_GUID: Self = Self(1 << 11);
    /// Its extended speed fields are valid.
    pub const EXTENDED_SPEEDS: Self = Self(1 << 14);
    /// Its CapabilityMask2 is valid.
    pub const MASK2: Self = Self(1 << 15);
    /// It serves communication management.
    pub const COMMUNICATION_MANAGEMENT: Self = Self(1 << 16);
    /// It serves SNMP tunnelling.
    pub const SNMP: Self = Self(1 << 17);
    /// It serves device management.
    pub const DEVICE_MANAGEMENT: Self = Self(1 << 19);
    /// It serves vendor classes.
    pub const VENDOR_CLASSES: Self = Self(1 << 20);
    /// It sends a trap when its capabilities change.
    pub const CAPABILITY_NOTICE: Self = Self(1 << 22);
    /// It serves boot management.
    pub const BOOT_MANAGEMENT: Self = Self(1 << 23);
    /// It honours ClientReregister.
    pub const CLIENT_REREGISTRATION: Self = Self(1 << 25);
    /// It honours MulticastFDBTop.
    pub const MULTICAST_FDB_TOP: Self = Self(1 << 30);
    /// It has PortInfoExtended.
    pub const PORT_INFO_EXTENDED: Self = Self(1 << (32 + 1));
    /// It can run at 2x.
    pub const WIDTH_2X: Self = Self(1 << (32 + 4));
    /// It can run at HDR.
    pub const HDR: Self = Self(1 << (32 + 5));
    /// It can run at NDR.
    pub const NDR: Self = Self(1 << (32 + 10));
    /// Its second extended speed fields are valid.
    pub const EXTENDED_SPEEDS2: Self = Self(1 << (32 + 11));
    /// It can run at XDR.
    pub const XDR: Self = Self(1 << (32 + 12));

    /// Whether every bit of `other` is set.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

layout! {
    /// Mellanox's ExtendedPortInfo, which alone tells FDR10 from QDR. Get and Set; the modifier is
    /// the port number. From OpenSM's `ib_mlnx_ext_port_info_t`.
    pub struct MlnxExtPortInfo[64]: SUBNET 0xff90 {
        /// Whether a change of these settings restarts the link.
        state_change_enable: u8 = 24, 8;
        /// The speeds possible: 1 is FDR10.
        link_speed_supported: u8 = 56, 8;
        /// The speeds allowed.
        link_speed_enabled: u8 = 88, 8;
        /// The speed in use.
        link_speed_active: u8 = 120, 8;
    }
}
