//! The files that Linux has for an adapter, with their text in the kernel's formats.

use madrigal_device::sysfs::rate;
use madrigal_device::{DeviceInfo, PortAttributes};
use madrigal_wire::{MELLANOX_OUI, NodeType, PortState};

/// The board's id that the vendor agent reports.
const PSID: &str = "MADRIGAL";
const MELLANOX_PCI_VENDOR: u32 = 0x15b3;

/// Groups of four digits with colons between, as GUIDs and GIDs are shown.
pub fn grouped(bytes: &[u8]) -> String {
    let group = |pair: &[u8; 2]| format!("{:04x}", u16::from_be_bytes(*pair));
    Vec::from_iter(bytes.as_chunks().0.iter().map(group)).join(":")
}

pub fn of_device(info: &DeviceInfo) -> Vec<(&'static str, String)> {
    let node_type = match info.node_type {
        NodeType::Switch => "2: switch",
        NodeType::Router => "3: router",
        _ => "1: CA",
    };
    let mut files = vec![
        ("node_type", node_type.into()),
        ("node_guid", grouped(&info.node_guid.0.to_be_bytes())),
        (
            "sys_image_guid",
            grouped(&info.system_image_guid.0.to_be_bytes()),
        ),
        ("node_desc", info.description.clone()),
        ("fw_ver", info.firmware.clone()),
        ("hca_type", format!("MT{}", info.device_id)),
        ("hw_rev", format!("{:x}", info.hardware_revision)),
        ("board_id", PSID.into()),
        ("device/device", format!("{:#06x}", info.device_id)),
    ];
    if info.vendor_id == MELLANOX_OUI {
        files.push(("device/vendor", format!("{MELLANOX_PCI_VENDOR:#06x}")));
    }
    files
}

pub fn of_port(port: &PortAttributes) -> [(&'static str, String); 10] {
    let state = match port.state {
        PortState::Init => "2: INIT",
        PortState::Armed => "3: ARMED",
        PortState::Active => "4: ACTIVE",
        _ => "1: DOWN",
    };
    let physical = port.physical_state;
    let (lanes, speed, megabits) = rate(port);
    let gigabits = f64::from(megabits) / 1000.0;
    [
        ("lid", format!("{:#x}", port.lid.0)),
        ("lid_mask_count", port.lmc.to_string()),
        ("sm_lid", format!("{:#x}", port.sm_lid.0)),
        ("sm_sl", port.sm_sl.to_string()),
        ("cap_mask", format!("{:#010x}", port.capability_mask)),
        ("rate", format!("{gigabits} Gb/sec ({lanes}X {speed})")),
        ("link_layer", "InfiniBand".into()),
        ("has_smi", u8::from(port.has_qp0).to_string()),
        ("phys_state", format!("{}: {physical}", u8::from(physical))),
        // It is written last, since scripts wait for it and then read the others.
        ("state", state.into()),
    ]
}
