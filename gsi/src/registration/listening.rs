//! Keeps what the ports listen for, and advertise, in step with the registrations.

use madrigal_device::DeviceError;
use madrigal_device::driver::Listen;
use madrigal_wire::{Class, PortCapabilities};

use crate::engine::{Engine, Interest};

/// The capability bit to advertise. Tools read none for any other class.
const HAS_COMMUNICATION_MANAGER: u32 = PortCapabilities::COMMUNICATION_MANAGEMENT.0 as u32;

/// Tells every live port which methods to listen for, in the class, version and OUI of `changed`.
/// It goes on past a port that refuses, and gives the first refusal. The caller holds `registering`.
pub fn update_ports(engine: &Engine, changed: &Interest) -> Result<(), DeviceError> {
    if changed.methods == 0 {
        return Ok(());
    }
    let (class, version, oui) = (changed.class, changed.version, changed.oui);
    let (mut needed, mut wanted, mut has_responder) = (0, 0, false);
    let state = engine.lock();
    for interest in state.mail.registry.entries().map(|entry| &entry.interest) {
        has_responder |= interest.class == class && interest.is_responder();
        if (interest.class, interest.version, interest.oui) == (class, version, oui) {
            needed |= interest.methods;
            wanted |= interest.methods_to_receive();
        }
    }
    let ports = engine.ports.iter().zip(&state.ports);
    let live = Vec::from_iter(
        ports
            .filter(|(_, state)| state.failure.is_none())
            .map(|it| it.0),
    );
    drop(state);

    let results = live.into_iter().map(|port| {
        let listen = |methods| {
            port.driver.listen(Listen {
                class,
                version,
                oui,
                methods,
                any_version: true,
            })
        };
        match listen(wanted) {
            // Another program gets the acknowledgements, but single packets can still be sent.
            Err(DeviceError::ClassTaken(_)) if wanted != needed => listen(needed)?,
            result => result?,
        }
        if class == Class::COMMUNICATION {
            port.driver
                .set_capabilities(HAS_COMMUNICATION_MANAGER, has_responder)?;
        }
        Ok(())
    });
    results.collect::<Vec<_>>().into_iter().collect()
}
