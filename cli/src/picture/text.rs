//! Names in a picture.

use std::collections::HashMap;
use std::fmt::Display;

use madrigal::topology::{Node, Topology, name_and_chip};

/// The most characters in a box.
const LABEL_CHARS: usize = 36;
/// The fewest digits of a GUID that are added to a name.
const GUID_DIGITS: usize = 4;

/// What nodes are called in a picture. The chips of one chassis are told apart by their slots, and
/// other nodes with one name by the ends of their GUIDs.
pub struct Names {
    /// For each label that several nodes have, how many digits tell them apart.
    digits: HashMap<String, usize>,
}

impl Names {
    pub fn of(topology: &Topology) -> Names {
        let mut namesakes: HashMap<String, Vec<u64>> = HashMap::new();
        for node in topology.nodes() {
            let guids = namesakes.entry(shortened(&own_name(node))).or_default();
            guids.push(node.guid().0.reverse_bits());
        }
        namesakes.retain(|_, guids| guids.len() > 1);
        let digits = |(label, mut guids): (String, Vec<u64>)| {
            guids.sort_unstable();
            let needed = guids
                .windows(2)
                .map(|it| (it[0] ^ it[1]).leading_zeros() as usize / 4 + 1);
            (label, needed.fold(GUID_DIGITS, usize::max))
        };
        let digits = namesakes.into_iter().map(digits).collect();
        Names { digits }
    }

    pub fn name(&self, node: Node) -> String {
        own_name(node) + &self.mark(node)
    }

    pub fn label(&self, node: Node) -> String {
        shortened(&own_name(node)) + &self.mark(node)
    }

    fn mark(&self, node: Node) -> String {
        let guid = format!("{:016x}", node.guid().0);
        let digits = self.digits.get(&shortened(&own_name(node)));
        digits.map_or(String::new(), |digits| {
            format!(" …{}", &guid[guid.len() - digits..])
        })
    }
}

fn own_name(node: Node) -> String {
    let description = node.description();
    match name_and_chip(&description) {
        ("", _) => node.guid().to_string(),
        (name, Some(chip)) => format!("{name} {chip}"),
        (name, None) => name.into(),
    }
}

/// The name, without its middle if it is long: names differ most at their ends.
fn shortened(name: &str) -> String {
    let mut name: Vec<char> = name.chars().collect();
    if name.len() > LABEL_CHARS {
        name.splice(LABEL_CHARS / 2..=name.len() - LABEL_CHARS / 2, ['…']);
    }
    name.into_iter().collect()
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
