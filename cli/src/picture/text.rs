//! Names in a picture.

use std::fmt::Display;

use madrigal::topology::{Node, name_and_chip};

/// The most characters in a box.
const LABEL_CHARS: usize = 36;

/// What a node is called in a picture. The chips of one chassis are told apart by their slots.
pub fn name(node: Node) -> String {
    let description = node.description();
    match name_and_chip(&description) {
        ("", _) => node.guid().to_string(),
        (name, Some(chip)) => format!("{name} {chip}"),
        (name, None) => name.into(),
    }
}

/// The name, without its middle if it is long: names differ most at their ends.
pub fn label(node: Node) -> String {
    let mut name: Vec<char> = name(node).chars().collect();
    if name.len() > LABEL_CHARS {
        name.splice(LABEL_CHARS / 2..=name.len() - LABEL_CHARS / 2, ['…']);
    }
    name.into_iter().collect()
}

/// Orders `leaf9` before `leaf10`: of two runs of digits, the shorter comes first.
pub fn natural_order(name: &str) -> Vec<(usize, &[u8])> {
    let is_same_kind = |a: &u8, b: &u8| a.is_ascii_digit() == b.is_ascii_digit();
    let digits = |run: &[u8]| run.iter().filter(|byte| byte.is_ascii_digit()).count();
    let runs = name.as_bytes().chunk_by(is_same_kind);
    runs.map(|run| (digits(run), run)).collect()
}

/// Printable text, as XML content or an attribute's value.
pub fn xml(text: impl Display) -> String {
    let text = for_markup(text).replace('"', "&quot;");
    text.replace('<', "&lt;").replace('>', "&gt;")
}

/// Printable text, as it stands between the quotes of a Graphviz label.
pub fn dot(text: impl Display) -> String {
    for_markup(text).replace('\\', "\\\\").replace('"', "\\\"")
}

/// Both formats read entities, and both end up as XML, which forbids U+FFFE and U+FFFF.
fn for_markup(text: impl Display) -> String {
    let text = text.to_string().replace('&', "&amp;");
    text.replace('\u{fffe}', "\\u{fffe}")
        .replace('\u{ffff}', "\\u{ffff}")
}
