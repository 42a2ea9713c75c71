//! The reader of scenarios, and what their commands do to a fabric. An input is a file.

use std::time::Duration;

use madrigal::sim::Scenario;
use madrigal::sweep::{CounterSweep, discover};
use madrigal::{Gsi, Simulator};

use crate::{Target, assert_printable, control, lab, topology};

pub const TARGET: Target = Target {
    name: "scenario",
    check,
    seeds,
    words: "+|ms|us|1h|365d|0s|'| gate |\" oak  HCA-1 \"|0x00aa000000000010|149|100|0.5|%|#|\r\n|\
        3600000000|4294967295|18446744073709551615|PortXmitData|1xSDR|4xHDR|Armed|Init",
};

/// Whatever the scenario does, sweeps end, and what they find is a graph.
fn check(input: &[u8]) {
    let builder = match Scenario::parse("input", input) {
        Ok(scenario) => Simulator::builder().virtual_time().scenario(scenario),
        Err(error) => return assert_printable(error),
    };
    let fabric = match builder.start_topology(lab()) {
        Ok(fabric) => fabric,
        Err(error) => return assert_printable(error),
    };
    // Either fails if the scenario has removed the local device.
    let Ok(gsi) = fabric.port().and_then(|port| Gsi::open(&port)) else {
        return;
    };
    let client = gsi.client().unwrap();
    fabric.sleep(Duration::from_secs(3));
    let swept = CounterSweep::new(&lab()).run(&client);
    swept.map(drop).unwrap_or_else(assert_printable);
    match discover(&client) {
        Ok(found) => topology::check_graph(&found.topology),
        Err(error) => assert_printable(error),
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let script = |line| format!("# A test\n1s {line}\n+500ms {line}\n2m30s heal\n");
    let scripts: Vec<_> = control::verb_lines().into_iter().map(script).collect();
    let saved_on_windows = topology::utf16(&scripts[0]);
    let scripts = scripts.into_iter().map(Vec::from);
    scripts.chain([saved_on_windows]).collect()
}
