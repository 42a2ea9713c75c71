//! The snapshot file: one JSON document, which docs/snapshot-format.md describes.
//!
//! Users keep these files, so whatever has been read must be read for ever. A new fact, probe, cause
//! or table needs no new version. Any other change to `records` does.

mod read;
mod records;
mod values;
mod version_1;
mod write;

const FORMAT: &str = "madrigal-snapshot";
const VERSION: u64 = 2;

/// Bytes in a snapshot file, once it is unpacked.
pub const MAX_FILE_BYTES: u64 = 1 << 30;
/// Bytes in all the tables of a snapshot file, once they are unpacked.
pub const MAX_TABLE_BYTES: usize = 1 << 30;
/// Gaps in a snapshot file.
pub const MAX_GAPS: usize = 1 << 22;

/// Whether text that starts with `opening` is meant as a snapshot, whole or not.
pub(crate) fn is_snapshot(opening: &[u8]) -> bool {
    match opening.trim_ascii_start() {
        [b'{', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'"', ..]),
        _ => false,
    }
}

pub(crate) fn too_large() -> String {
    format!("the snapshot is larger than the limit of {MAX_FILE_BYTES} bytes")
}
