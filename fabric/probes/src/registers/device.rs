//! What probes of registers know of one device, and of all that are like it.

use foldhash::HashMap;
use madrigal_classes::{DeviceKind, RegisterRefusals};
use madrigal_gsi::RequestError;
use madrigal_wire::GeneralInfo;

use super::port_map::PortMap;
use crate::{Answer, Visit};

/// What a device has said in its GeneralInfo, which it may have refused.
#[derive(Clone, Copy, Default)]
pub(crate) struct Device {
    pub info: Option<GeneralInfo>,
    pub kind: DeviceKind,
}

/// Is kept for each device. A failure is too, so that each probe does not wait for it again.
#[derive(Default)]
pub(super) struct Own {
    device: Option<Result<Device, RequestError>>,
    map: PortMap,
}

/// Is kept for the whole fabric.
#[derive(Default)]
pub(super) struct Common {
    pub refusals: RegisterRefusals,
    /// Whether a kind of device takes InfiniBand ports, once that has been seen.
    pub takes_infiniband_ports: HashMap<DeviceKind, bool>,
    /// By PSID, which names a board and its configuration.
    maps: HashMap<(DeviceKind, [u8; 16], u8), PortMap>,
}

impl Device {
    /// What the device has answered, if it has been asked.
    pub fn of(visit: &mut Visit) -> Option<Result<Device, RequestError>> {
        visit.memory.of::<Own>().device.clone()
    }

    pub fn absorb(visit: &mut Visit, answer: Answer) {
        visit.memory.of::<Own>().device = Some(match answer {
            Ok(response) => Ok(Device {
                info: Some(*response.attribute()),
                kind: DeviceKind::of(response),
            }),
            Err(error) if error.is_refusal() => Ok(Device::default()),
            Err(error) => Err(error),
        });
    }

    /// The map of a switch's ports. Labels are the same on all boards of one PSID, so those share the
    /// search for one. Readings are always placed by the switch's own.
    pub(super) fn map<'a>(self, visit: &'a mut Visit, is_for_label: bool) -> &'a mut PortMap {
        let psid = self
            .info
            .map(|info| info.psid())
            .filter(|psid| psid[0] != 0);
        match psid.filter(|_| is_for_label && !visit.model.is_split()) {
            Some(psid) => {
                let board = (self.kind, psid, visit.model.port_count);
                visit.common.of::<Common>().maps.entry(board).or_default()
            }
            None => &mut visit.memory.of::<Own>().map,
        }
    }
}
