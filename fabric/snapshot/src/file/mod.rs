//! The snapshot file: one JSON document, which docs/snapshot-format.md describes.
//!
//! Users keep these files, so whatever version 1 reads it must read for ever. Any change to
//! `records`, even a new field, is a new version.

mod read;
mod records;
mod values;
mod write;

pub use read::parse;

const FORMAT: &str = "madrigal-snapshot";
const VERSION: u64 = 1;

/// Bytes in a snapshot file.
pub const MAX_FILE_BYTES: u64 = 1 << 30;
/// Gaps in a snapshot file.
pub const MAX_GAPS: usize = 1 << 22;

fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Whether a file that starts with `opening` is meant as a snapshot, whole or not.
pub(crate) fn is_snapshot(opening: &[u8]) -> bool {
    match without_byte_order_mark(opening).trim_ascii_start() {
        [b'{', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'"', ..]),
        _ => false,
    }
}

pub(crate) fn too_large() -> String {
    format!("the snapshot is larger than the limit of {MAX_FILE_BYTES} bytes")
}
