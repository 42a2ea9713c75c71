//! The reader of snapshots, and their replay. An input is a file.

use madrigal::Simulator;
use madrigal::snapshot::Snapshot;

use crate::{Target, assert_printable, check_start, lab, topology};

pub const TARGET: Target = Target {
    name: "snapshot",
    check,
    seeds,
    words: "null|true|[]|{}|\"\"|-1|1e9|255|65535|18446744073709551615|\\u0000|\\u001b|\\\\x|\u{feff}",
};

const KEPT: &str = include_str!("../../../fabric/snapshot/tests/version-1.json");

fn written(snapshot: &Snapshot) -> Vec<u8> {
    let mut text = Vec::new();
    snapshot.write(&mut text).unwrap();
    text
}

/// What was read is written as a file that reads back the same, and the simulator can replay it.
fn check(input: &[u8]) {
    let snapshot = match Snapshot::parse("input", input) {
        Ok(snapshot) => snapshot,
        Err(error) => return assert_printable(error),
    };
    topology::check_graph(snapshot.topology());
    let text = written(&snapshot);
    let again = written(&Snapshot::parse("copy", &text).unwrap());
    assert_eq!(
        str::from_utf8(&again).unwrap(),
        str::from_utf8(&text).unwrap()
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    check_start(Simulator::builder().virtual_time().start(file.path()));
}

fn seeds() -> Vec<Vec<u8>> {
    vec![KEPT.into(), written(&Snapshot::new(lab()))]
}
