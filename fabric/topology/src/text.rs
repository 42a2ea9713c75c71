//! How a description stands in a topology file.

use madrigal_wire::printable;

/// Starts the comment that holds, in hex, a description that cannot stand between quotes.
pub(crate) const EXACT_DESCRIPTION: &str = "description-bytes=";

/// Appends `text` as it stands between quotes: a space for each character or byte that is not
/// printable, and `'` for `"`. It never grows, since ibsim splits long lines.
pub(crate) fn push_quotable(out: &mut Vec<u8>, text: &[u8]) {
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().split_inclusive(|_| true) {
            match character {
                "\"" => out.push(b'\''),
                _ if printable(character.as_bytes()) != character => out.push(b' '),
                _ => out.extend_from_slice(character.as_bytes()),
            }
        }
        out.extend(chunk.invalid().iter().map(|_| b' '));
    }
}
