//! Node name maps.

use madrigal_topology::{NameMap, fat_tree};
use madrigal_wire::Guid;

use crate::{clean, written};

fn name(text: impl AsRef<[u8]>) -> Option<String> {
    let map = NameMap::parse("f", text.as_ref()).unwrap_or_else(|error| panic!("{error}"));
    map.get(Guid(0xaa10)).map(Into::into)
}

#[test]
fn every_spelling_gives_the_name() {
    let utf16: Vec<u8> = "\u{feff}0xaa10 \"rack  7\"\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(name(utf16).unwrap(), "rack  7");
    for text in [
        "# a comment\n\n0x000000000000aa10 \"rack  7\"\n",
        "\u{feff}0XAA10\t\t\"rack  7\"  # top\r\n",
        "0x1 \"other\"\r \u{a0}0xaa10\u{a0}\"rack  7\"\r",
        "0xaa10\"rack  7\"",
        "0xaa10 rack  7 # bare",
        "43536 \"rack  7\"",
        "0125020 \"rack  7\" in row 2, \"top\"",
        "0x1ffffffffffffffff \"none\"\n+0xaa10 \"rack  7",
        "000000000000aa10 \"rack  7\"",
        "0000:0000:0000:aa10 \"rack  7\"",
        "0xaa10\n0xaa10 \"rack  7\"\n0xaa10 \"later\"",
    ] {
        assert_eq!(name(text).unwrap(), "rack  7", "{text:?}");
    }
    assert_eq!(
        name(b"0xaa10 \"#1 \x1b[2J\xff\"").unwrap(),
        r"#1 \x1b[2J\xff"
    );
    assert_eq!(name(""), None);
}

#[test]
fn a_bad_line_is_named() {
    for (line, cause) in [
        ("leaf 0xaa10", "does not start with a GUID"),
        ("0189 \"a\"", "does not start with a GUID"),
        ("0xaa10 \"a\0b\"", "zero byte"),
    ] {
        let error = NameMap::parse("f", format!("# names\n{line}").as_bytes()).unwrap_err();
        assert!(
            error.line() == Some(2) && error.cause().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn limits_are_exact() {
    let long = "n".repeat(256);
    assert_eq!(name(format!("0xaa10 \"{long}\"")).unwrap(), long);
    assert!(NameMap::parse("f", format!("1 \"{long}n\"").as_bytes()).is_err());
    let many: String = (1..=262_145).map(|guid| format!("{guid} n\n")).collect();
    let error = NameMap::parse("f", many.as_bytes()).unwrap_err();
    assert_eq!(error.line(), Some(262_145));
}

#[test]
fn a_mapped_node_is_shown_by_its_name_and_found_by_either() {
    let mut fabric = fat_tree(2).unwrap();
    let [first, second] = ["1", "2"].map(|lid| fabric.find(lid).unwrap().guid());
    let text = format!("{first} a\"\x1b[2J=b\n{second} \"host00001 HCA-1\"");
    NameMap::parse("f", text.as_bytes())
        .unwrap()
        .apply(&mut fabric);
    assert_eq!(fabric.find("host00001 HCA-1").unwrap().guid(), second);
    assert_eq!(fabric.find("host00002 HCA-1").unwrap().guid(), second);
    let file = written(&fabric);
    assert!(!file.contains('\x1b'));
    assert_eq!(
        clean(file).node_by_guid(first).unwrap().description_bytes(),
        b"a\"\x1b[2J=b"
    );
}
