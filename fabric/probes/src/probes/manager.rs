//! Which subnet manager an end port names, and the one that runs on it, from PortInfo and SMInfo.

use madrigal_gsi::{Destination, Request};
use madrigal_wire::{PortCapabilities, PortInfo, SmInfo};

use crate::{
    Answer, Codes, Fact, Facts, Next, Probe, Scope, Subject, TargetError, Type, Value, Visit,
};

/// The LID of the manager that the port takes for its master.
pub const MASTER_LID: Fact = Fact {
    maximum: Some(u16::MAX as u64),
    ..Fact::new("manager_lid", Type::Count)
};

/// The state of the manager on this port. Most ports have none.
pub const STATE: Fact = Fact::new("manager_state", Type::Code(&STATES));

/// Its claim to be master; the highest wins.
pub const PRIORITY: Fact = Fact {
    maximum: Some(15),
    ..Fact::new("manager_priority", Type::Count)
};

/// The states, by their numbers in SMInfo.
pub static STATES: Codes = Codes(&[
    (0, "not active"),
    (1, "discovering"),
    (2, "standby"),
    (MASTER, "master"),
]);
/// The state of the manager that is in charge.
pub const MASTER: u16 = 3;

/// Discovery has seen most of this, so only the ports that say that they have a manager are asked.
pub static PROBE: Probe = Probe {
    is_offered: Subject::is_end_port,
    decides_health: true,
    ..Probe::directed(
        ["manager", "subnet manager"],
        &[MASTER_LID, STATE, PRIORITY],
        Scope::Port,
        (|_| Ok(Next::Ask(PORT)), request, absorb),
    )
};

impl Facts {
    /// Sets the facts of the manager on a port.
    pub fn set_manager(&mut self, info: &SmInfo) {
        self.set(&STATE, STATES.value(info.state().into()));
        self.set(&PRIORITY, Value::Count(info.priority().into()));
    }

    /// Whether the master subnet manager runs on this port.
    pub fn has_master(&self) -> bool {
        self.number(&STATE) == Some(MASTER.into())
    }
}

const PORT: u32 = 0;
const MANAGER: u32 = 1;

fn request(to: Destination, port: u8, step: u32) -> Request {
    match step {
        PORT => Request::get::<PortInfo>(to).modifier(port.into()),
        _ => Request::get::<SmInfo>(to),
    }
}

fn absorb(visit: &mut Visit, step: u32, answer: Answer) -> Result<Next, TargetError> {
    match (step, answer) {
        (PORT, answer) => {
            let info: &PortInfo = answer?.attribute();
            visit
                .facts
                .set(&MASTER_LID, Value::Count(info.sm_lid().0.into()));
            let has_manager = info.capabilities().contains(PortCapabilities::IS_SM);
            return Ok(if has_manager {
                Next::Ask(MANAGER)
            } else {
                Next::Done
            });
        }
        // The kernel says so if the manager has just ended.
        (_, Err(error)) if error.is_refusal() => {}
        (_, answer) => visit.facts.set_manager(answer?.attribute()),
    }
    Ok(Next::Done)
}
