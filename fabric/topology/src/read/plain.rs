//! The lines of the small files that people write by hand: name maps and scenarios.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::LoadError;
use super::lines::{Budget, Lines};
use super::scan::ODD_SPACES;

/// Opens a file for [`each_line`].
///
/// # Errors
/// If the file cannot be opened.
pub fn open_text(path: &Path) -> Result<File, LoadError> {
    File::open(path)
        .map_err(|error| LoadError::new(path, 0, format!("cannot open the file: {error}")))
}

/// Gives `each` the number and the trimmed text of every line that is neither blank nor a `#`
/// comment. Encodings, line ends and limits are as in a topology file.
///
/// # Errors
/// With the line's number, if `each` fails, `input` cannot be read, or a limit is passed.
pub fn each_line(
    name: &Path,
    input: impl Read,
    mut each: impl FnMut(u32, &[u8]) -> Result<(), String>,
) -> Result<(), LoadError> {
    each_line_within(Budget::default(), name, input, |number, text| match text {
        [b'#', ..] => Ok(()),
        _ => each(number, text),
    })
}

/// Like [`each_line`], but with the comments.
pub(super) fn each_line_within(
    mut budget: Budget,
    name: &Path,
    input: impl Read,
    mut each: impl FnMut(u32, &[u8]) -> Result<(), String>,
) -> Result<(), LoadError> {
    let mut lines = Lines::new(input, &mut budget)
        .map_err(|error| LoadError::new(name, 0, error.to_string()))?;
    for number in 1..=u32::MAX {
        let fail = |cause| LoadError::new(name, number, cause);
        let line = match lines.next(&mut budget) {
            Ok(Some((line, _))) => with_plain_spaces(line),
            Ok(None) => break,
            Err(error) => return Err(fail(error.to_string())),
        };
        for text in line.split(|&byte| byte == b'\r').map(<[u8]>::trim_ascii) {
            if !text.is_empty() {
                each(number, text).map_err(fail)?;
            }
        }
    }
    Ok(())
}

pub(super) fn with_plain_spaces(mut line: &[u8]) -> Cow<'_, [u8]> {
    if line.is_ascii() {
        return Cow::Borrowed(line);
    }
    let mut plain = Vec::with_capacity(line.len());
    while let [first, rest @ ..] = line {
        let after_space = (ODD_SPACES.iter()).find_map(|odd| line.strip_prefix(odd.as_bytes()));
        plain.push(after_space.map_or(*first, |_| b' '));
        line = after_space.unwrap_or(rest);
    }
    plain.into()
}
