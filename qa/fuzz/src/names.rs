//! The reader of node name maps. An input is a file.

use madrigal::topology::NameMap;

use crate::{Target, assert_printable, lab, topology};

pub const TARGET: Target = Target {
    name: "names",
    check,
    seeds,
    words: "0x00aa000000000010|0xaa000000000040|\r\n|\u{feff}|\u{202e}|18446744073709551615",
};

const MAP: &str = "# The lab\n0x00aa000000000010 \"leaf #1\" # top\n\n\
    00aa:0000:0000:0030 spine=1\r\n47850746040811552\t\"Grüße\"\n00aa000000000040 \"\"\n";

/// Every name is safe to show, and a renamed fabric is still written as a file that reads back.
fn check(input: &[u8]) {
    let names = match NameMap::parse("input", input) {
        Ok(names) => names,
        Err(error) => return assert_printable(error),
    };
    let mut fabric = lab();
    names.apply(&mut fabric);
    for node in fabric.nodes() {
        if let Some(name) = names.get(node.guid()) {
            assert_eq!(node.description(), name);
            assert_printable(name);
        }
    }
    topology::read_back(&fabric);
}

fn seeds() -> Vec<Vec<u8>> {
    vec![MAP.into(), topology::utf16(MAP)]
}
