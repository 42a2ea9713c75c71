//! The reader of snapshots, and their replay. An input is a file.

use madrigal::Simulator;
use madrigal::health::{self, Routes};
use madrigal::snapshot::Snapshot;

use crate::{Target, assert_printable, check_start, lab, surveys, topology};

pub const TARGET: Target = Target {
    name: "snapshot",
    check,
    seeds,
    words: "null|true|[]|{}|\"\"|-1|1e9|255|65535|18446744073709551615|\\u0000|\\u001b|\\\\x|\u{feff}",
};

const VERSION_1: &str = include_str!("../../../fabric/snapshot/tests/version-1.json");
const VERSION_2: &str = include_str!("../../../fabric/snapshot/tests/version-2.json");

fn written(snapshot: &Snapshot) -> Vec<u8> {
    let mut text = Vec::new();
    snapshot.write(&mut text).unwrap();
    text
}

/// What was read can be judged, reads back when written, and can be replayed.
fn check(input: &[u8]) {
    let mut snapshot = match Snapshot::parse("input", input) {
        Ok(snapshot) => snapshot,
        Err(error) => return assert_printable(error),
    };
    check_verdicts(&snapshot);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, check_reads_back(&snapshot)).unwrap();
    check_start(Simulator::builder().virtual_time().start(file.path()));
    snapshot.anonymize();
    check_reads_back(&snapshot);
}

pub fn check_verdicts(snapshot: &Snapshot) {
    topology::check_graph(snapshot.topology());
    let findings = health::check(snapshot).findings;
    findings.iter().for_each(assert_printable);
    let routes = Routes::default().with_links().run(snapshot);
    assert!(routes.unreachable + routes.looping + routes.unexamined <= routes.pairs);
    let changes = health::diff(snapshot, snapshot).changes;
    assert!(changes.is_empty(), "{changes:?}");
}

/// Returns the file.
pub fn check_reads_back(snapshot: &Snapshot) -> Vec<u8> {
    let text = written(snapshot);
    let again = written(&Snapshot::parse("copy", &text).unwrap());
    assert_eq!(
        str::from_utf8(&again).unwrap(),
        str::from_utf8(&text).unwrap()
    );
    text
}

fn seeds() -> Vec<Vec<u8>> {
    let taken = [Snapshot::new(lab()), surveys::true_snapshot()];
    let kept = [VERSION_1, VERSION_2].map(Vec::from);
    kept.into_iter().chain(taken.iter().map(written)).collect()
}
