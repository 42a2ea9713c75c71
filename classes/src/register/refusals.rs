//! What devices have refused, so that their like are not asked.

use foldhash::HashSet;
use madrigal_gsi::Response;
use madrigal_wire::{FirmwareVersion, GeneralCapabilities, GeneralInfo, Register};

use super::{RegisterRefusal, RegisterTransport};

/// A model and its firmware. All devices of one kind have the same registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceKind {
    device_id: u16,
    firmware: FirmwareVersion,
    /// Without this, the attribute of the blocks may reach CR-space.
    has_blocks: bool,
}

impl DeviceKind {
    /// The kind of the device that gave this answer to a Get of [`GeneralInfo`].
    pub fn of(response: &Response) -> DeviceKind {
        let info: &GeneralInfo = response.attribute();
        DeviceKind {
            device_id: info.device_id(),
            firmware: info.firmware(),
            has_blocks: response
                .attribute::<GeneralCapabilities>()
                .register_blocks(),
        }
    }
}

/// The transports and the registers that each kind of device has refused.
#[derive(Clone, Debug, Default)]
pub struct RegisterRefusals {
    transports: HashSet<(DeviceKind, RegisterTransport)>,
    registers: HashSet<(DeviceKind, u16)>,
}

impl RegisterRefusals {
    /// The first transport that is worth trying for `query`.
    ///
    /// # Errors
    ///
    /// The refusal that asking would bring.
    pub fn transport(
        &self,
        kind: DeviceKind,
        query: &Register,
    ) -> Result<RegisterTransport, RegisterRefusal> {
        if self.registers.contains(&(kind, query.id())) {
            return Err(RegisterRefusal::Register);
        }
        let is_usable = |&it: &RegisterTransport| {
            (kind.has_blocks || it != RegisterTransport::Blocks)
                && query.bytes().len() <= it.capacity()
                && !self.transports.contains(&(kind, it))
        };
        let usable = RegisterTransport::ALL.into_iter().find(is_usable);
        usable.ok_or(RegisterRefusal::Transport)
    }

    /// Remembers a refusal of the register `id`, if it holds for all devices of that kind. Then it
    /// returns true, and [`transport`](Self::transport) says what follows from it.
    pub fn note(
        &mut self,
        kind: DeviceKind,
        (transport, id): (RegisterTransport, u16),
        refusal: RegisterRefusal,
    ) -> bool {
        match refusal {
            RegisterRefusal::Transport => self.transports.insert((kind, transport)),
            RegisterRefusal::Register => self.registers.insert((kind, id)),
            _ => return false,
        };
        true
    }
}
