//! The suite as a lab runs it, which the simulator and the guest do not otherwise show.

use anyhow::Result;

use crate::{End, Lab, Suite, output, tests};

pub const SUITE: Suite = Suite {
    name: "suite",
    tests: tests![a_lab_reaches_its_peer_by_a_command_and_withholds_writes: [Kernel, SecondPort]],
    roles: &[],
    rows: &[],
};

fn a_lab_reaches_its_peer_by_a_command_and_withholds_writes(lab: &Lab) -> Result<()> {
    let name = |end: &End| format!("{}/{}", end.node_guid(), end.port);
    let mut suite = lab.program("madrigal-hw-tests");
    // Like a remote shell, it starts the peer with nothing of this environment.
    let launcher = format!("env -i {}", suite.get_program().display());
    suite.args(["--device", &name(lab.local()), "--peer", &name(lab.peer()?)]);
    suite.args(["--peer-command", &launcher]);
    let text = output(suite.args(["a_busy_agent", "exchanges::vpd_is_written"]))?;
    assert!(text.contains("needs --allow-writes"), "{text}");
    assert!(text.contains("1 passed, 0 failed, 1 skipped"), "{text}");
    Ok(())
}
