//! The class agents, asked directly.

mod baseboard;
mod perf;
mod vendor;

use madrigal_gsi::{Agent, Verdict};
use madrigal_wire::Mad;

/// The response of `agent` to `mad`, which must have one.
#[track_caller]
fn ask(agent: &mut impl Agent, mut mad: Mad) -> Mad {
    assert_eq!(agent.answer(&mut mad), Verdict::Reply);
    mad
}
