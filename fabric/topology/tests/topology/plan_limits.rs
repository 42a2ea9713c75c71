//! The largest plans that load, and the smallest that do not.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::plans::HEADINGS;
use crate::workbooks::{row, workbook};
use crate::{assert_fails, clean, error_of};

const CABLE: &str = "oak,1,leaf,3";

#[test]
fn a_plan_has_up_to_100_rows_of_titles() {
    let plan = |titles| format!("{}{HEADINGS}\n{CABLE}", "Hall 2\n\n".repeat(titles));
    assert_eq!(clean(plan(100)).link_count(), 1);
    assert!(error_of(plan(101)).contains("A plan needs headings"));
}

#[test]
fn the_first_256_columns_of_a_plan_are_looked_at() {
    let plan = |empty| format!("{0}{HEADINGS}\n{0}{CABLE}", ",".repeat(empty));
    assert_eq!(clean(plan(252)).link_count(), 1);
    assert!(error_of(plan(253)).contains("A plan needs headings"));
}

#[test]
fn a_name_in_a_plan_holds_256_bytes() {
    let plan = |length| format!("{HEADINGS}\n{},1,leaf,3", "n".repeat(length));
    assert_eq!(clean(plan(256)).link_count(), 1);
    assert_fails(
        plan(257),
        "f:2: a name is longer than the limit of 256 bytes",
    );
    assert_fails(plan(70_000), "f:2: the line is longer than the limit");
}

#[test]
fn a_workbook_has_up_to_256_sheets() {
    let rows = row(HEADINGS) + &row(CABLE);
    assert_eq!(clean(workbook(&rows, 256, 0)).link_count(), 1);
    assert_fails(
        workbook(&rows, 257, 0),
        "f: the workbook has more than the limit of 256 sheets",
    );
}

#[test]
#[ignore = "packs 256 MiB, twice"]
fn a_workbook_unpacks_to_256_mib() {
    let rows = row(HEADINGS) + &row(CABLE);
    assert_eq!(clean(workbook(&rows, 1, 256 << 20)).link_count(), 1);
    let mut bytes = workbook(&rows, 1, (256 << 20) + 1);
    assert_fails(
        &bytes,
        "f: the workbook unpacks to more than the limit of 256 MiB",
    );

    // The last entry of the directory now says that the padding is one byte.
    let entry = bytes
        .windows(4)
        .rposition(|it| it == b"PK\x01\x02")
        .unwrap();
    bytes[entry + 24..][..4].copy_from_slice(&1u32.to_le_bytes());
    let error = error_of(bytes);
    assert!(
        error.contains("limit of 256 MiB") || error.contains("damaged"),
        "{error}"
    );
}

#[test]
#[ignore = "unpacks 256 MiB, twice"]
fn a_gzipped_plan_unpacks_to_256_mib() {
    let packed = |text: &[u8]| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(text).unwrap();
        packer.finish().unwrap()
    };
    // Members of a gzip file follow each other, so one of 32 KiB can be repeated.
    let blank = " ".repeat(32_767) + "\n";
    let plan = format!("{HEADINGS}\n{CABLE}\n");
    let first = packed([&plan, &blank[plan.len()..]].concat().as_bytes());
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&[first, packed(blank.as_bytes()).repeat(8191)].concat())
        .unwrap();
    assert_eq!(
        madrigal_topology::load(file.path())
            .unwrap()
            .topology
            .link_count(),
        1
    );
    file.write_all(&packed(b"\n")).unwrap();
    let error = madrigal_topology::load(file.path()).unwrap_err();
    assert!(error.cause().contains("limit of 256 MiB"), "{error}");
}
