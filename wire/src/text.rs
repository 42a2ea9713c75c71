//! Text that came from the fabric.

use std::borrow::Cow;
use std::fmt::Write;

/// `bytes` up to their first NUL, as text that is safe to show on a terminal or in a log.
///
/// Bytes that are not UTF-8 become `\xNN`, as do ASCII controls. Other controls, line separators
/// and the characters that reorder text become `\u{N}`. All else, a backslash too, is unchanged,
/// so escaping twice changes nothing.
///
/// ```
/// assert_eq!(madrigal_wire::printable(b"leaf\x1b[2J\0junk"), r"leaf\x1b[2J");
/// ```
pub fn printable(bytes: &[u8]) -> Cow<'_, str> {
    // Nearly all text is plain ASCII. A fold, unlike `all`, lets the compiler vectorise that test.
    let is_plain = |all, byte: &u8| all & matches!(byte, b' '..=b'~');
    if bytes.iter().fold(true, is_plain)
        && let Ok(text) = str::from_utf8(bytes)
    {
        return Cow::Borrowed(text);
    }
    let bytes = until_nul(bytes);
    if let Ok(text) = str::from_utf8(bytes)
        && !text.contains(needs_escape)
    {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len() + 16);
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match u8::try_from(character) {
                _ if !needs_escape(character) => text.push(character),
                Ok(byte) if byte.is_ascii() => push_byte(&mut text, byte),
                _ => text.extend(character.escape_unicode()),
            }
        }
        for &byte in chunk.invalid() {
            push_byte(&mut text, byte);
        }
    }
    Cow::Owned(text)
}

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    let end = bytes.iter().position(|&byte| byte == 0);
    &bytes[..end.unwrap_or(bytes.len())]
}

fn push_byte(text: &mut String, byte: u8) {
    // Writing to a string cannot fail.
    let _ = write!(text, "\\x{byte:02x}");
}

fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text that names no width, speed or counter.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a {kind}; the choices are {choices}")]
pub struct UnknownName {
    kind: &'static str,
    text: String,
    choices: String,
}

/// The one of `all` whose `name` is `text`, in any case.
pub(crate) fn find_by_name<T: Copy>(
    kind: &'static str,
    all: &[T],
    name: impl Fn(T) -> &'static str,
    text: &str,
) -> Result<T, UnknownName> {
    let mut all = all.iter().copied();
    let names = all.clone().map(&name);
    all.find(|&each| name(each).eq_ignore_ascii_case(text))
        .ok_or_else(|| UnknownName {
            kind,
            text: text.to_owned(),
            choices: names.collect::<Vec<_>>().join(", "),
        })
}
