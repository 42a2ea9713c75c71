//! The partitions that an end port is a member of, from its P_Key table.

use madrigal_gsi::Request;
use madrigal_wire::PKeyBlock;

use crate::{
    Answer, Fact, Facts, Next, OnChange, Probe, Scope, Subject, TargetError, Type, Value, Visit,
};

/// No device has a longer table.
const MAX_BLOCKS: usize = 128;

/// The bit of a P_Key that makes its holder a full member.
pub const FULL_MEMBER: u16 = 0x8000;

/// Its P_Keys, from the lowest.
pub const PARTITIONS: Fact = Fact {
    on_change: OnChange::Report("partitions_changed"),
    ..Fact::new(
        "partitions",
        Type::List(&Type::PKey, "partition", MAX_BLOCKS * PKeyBlock::ENTRIES),
    )
};

/// Managers fill a table from its start, so it is read up to the first block that is empty.
pub static PROBE: Probe = Probe {
    is_offered: Subject::is_end_port,
    ..Probe::directed(
        ["partitions", "partitions"],
        &[PARTITIONS],
        Scope::Port,
        (
            |_| Ok(Next::Ask(0)),
            |to, _, block| Request::get::<PKeyBlock>(to).modifier(block),
            absorb,
        ),
    )
};

impl Facts {
    /// The P_Keys of an end port. There are none if they are not known.
    pub fn partitions(&self) -> Vec<u16> {
        self.numbers(&PARTITIONS)
            .into_iter()
            .map(|it| it as u16)
            .collect()
    }

    /// Adds the P_Keys in one block of a port's table, and tells whether it has any.
    pub fn add_partitions(&mut self, block: &PKeyBlock) -> bool {
        let mut keys = Vec::from_iter(block.entries().filter(|key| key & !FULL_MEMBER != 0));
        if keys.is_empty() {
            return false;
        }
        keys.extend(self.partitions());
        keys.sort_unstable();
        keys.dedup();
        self.set(&PARTITIONS, keys.into_iter().map(Value::PKey).collect())
    }
}

fn absorb(visit: &mut Visit, block: u32, answer: Answer) -> Result<Next, TargetError> {
    // A block past the end is refused.
    let goes_on = !answer.as_ref().is_err_and(|it| it.is_refusal())
        && visit.facts.add_partitions(answer?.attribute())
        && block as usize + 1 < MAX_BLOCKS;
    Ok(if goes_on {
        Next::Ask(block + 1)
    } else {
        Next::Done
    })
}
