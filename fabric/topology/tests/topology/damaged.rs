//! A damaged file gets an error with its line and cause.

use std::fs::{self, File};
use std::path::Path;

use madrigal_topology::limits::{MAX_FILE_BYTES, MAX_PORTS};
use madrigal_topology::parse;
use proptest::prelude::*;

use crate::{LAB, clean, edited, load, written};

#[track_caller]
pub fn assert_refused(text: impl AsRef<[u8]>, line: u32, cause: &str) {
    let error = parse("f", text.as_ref()).unwrap_err().to_string();
    assert!(
        error.starts_with(&format!("f:{line}: ")) && error.contains(cause),
        "{error}"
    );
}

fn refusal(path: impl AsRef<Path>) -> String {
    madrigal_topology::load(path.as_ref())
        .unwrap_err()
        .to_string()
}

#[test]
fn each_kind_of_damage_is_named() {
    for (old, new, line, cause) in [
        ("Switch\t41", "Switch\t256", 10, "port count from 1 to 255"),
        ("Switch\t41", "Switch\t0", 10, "port count from 1 to 255"),
        ("Switch\t41", "Switch\tmany", 10, "found `many"),
        (
            "Switch\t41",
            "Swich\t41",
            11,
            "no `Switch`, `Ca` or `Rt` line",
        ),
        ("Switch\t41", "Ca\t41", 10, "is that of a Switch"),
        ("Switch\t41", "Switch\t8", 14, "there is no port 9"),
        ("[3]\t", "[0]\t", 11, "port number from 1 to 255"),
        ("[3]\t", "[4294967299]\t", 11, "port number from 1 to 255"),
        ("[3]\t", "[x]\t", 11, "port number from 1 to 255"),
        ("[7]\t", "[3]\t", 12, "port 3 is already listed at line 11"),
        ("\"[149]", "\"[150]", 12, "has no port 150"),
        ("\"[149]", "\"", 12, "the peer's port"),
        ("\"[149]", "\"[1]", 21, "but line 12 cables"),
        (
            "[3]\t\"H-00aa",
            "[3]\t\"H-00bb",
            11,
            "0x00bb000000000020, is not defined",
        ),
        (
            "[3]\t",
            "3]\t",
            30,
            "is not listed in its record at line 10",
        ),
        ("\"[9]", "\"[3]", 13, "but line 11 cables"),
        ("4xHDR", "4xZDR", 11, "\"ZDR\" is not a link speed"),
        ("4xHDR", "3xHDR", 11, "\"3x\" is not a link width"),
        ("lmc 2", "lmc 8", 30, "lmc 8"),
        ("devid=0xd2f0", "devid=0x1d2f0", 7, "not a device id"),
        ("vendid=0x2c9", "vendid=2c9", 6, "not a vendor id"),
        ("# \"spine\" base", "# \"spine base", 20, "no closing quote"),
        (
            "149 \"S-00aa000000000030",
            "149 \"S-00aa000000000010",
            20,
            "already defined at line 10",
        ),
    ] {
        assert_refused(edited(old, new), line, cause);
    }
    assert_refused(
        "Hca 1 \"a\"\n[1] \"b\x1b[2J\"",
        2,
        "the peer `b\\x1b[2J` is not defined",
    );
    assert_refused("Hca 1 \"a\"\nHca 1 \"a\"", 2, "already defined at line 1");
    assert_refused(
        "Hca 1 \"a\"\n[1] \"b\" w=1\nHca 1 \"b\"\n[1] \"a\" w=2",
        2,
        "no width in common",
    );
    assert_refused("Hca 1 \"a\"\n[1] \"b\" w=32", 2, "a width mask");
    assert_refused("Hca 1 \"a\"\n[1] \"b\" 2", 2, "found `2`");
    assert_refused("MTS14400 core", 1, "expected what `ibnetdiscover` prints");
    assert_refused("include \"other\"", 1, "not from a file");
}

#[test]
fn a_file_cut_short_never_loses_a_cable_quietly() {
    let first_cable = LAB.find("[3]").unwrap() + 3;
    for end in first_cable..LAB.len() {
        if let Ok(loaded) = parse("f", &LAB.as_bytes()[..end]) {
            let fabric = loaded.topology;
            assert_eq!(
                (fabric.node_count(), fabric.link_count()),
                (4, 5),
                "cut at {end}"
            );
        }
    }
}

#[test]
fn the_limits_hold() {
    let comment = |length: usize| format!("{LAB}#{}\n", "x".repeat(length - 1));
    clean(comment(65_536));
    assert_refused(comment(65_537), 39, "limit of 64 KiB");
    assert!(refusal("/dev/zero").starts_with("/dev/zero:1: the line is longer"));

    let fitting = MAX_PORTS / 256;
    let switches: String = (0..=fitting)
        .map(|i| format!("Switch 255 \"{i}\"\n"))
        .collect();
    assert_refused(switches, fitting as u32 + 1, "more than 4194304 ports");

    let huge = tempfile::NamedTempFile::new().unwrap();
    File::set_len(huge.as_file(), MAX_FILE_BYTES + 1).unwrap();
    assert!(refusal(huge.path()).ends_with("larger than the limit of 256 MiB"));
}

#[test]
fn includes_end() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    file("b", "\ninclude \"./a\"");
    assert!(refusal(file("a", "include \"b\"")).ends_with(
        "b:2: cannot include `./a`: it is already being read, so the includes form a loop"
    ));
    assert!(refusal(file("c", "include \"/dev/zero\"")).ends_with("not a regular file"));
    assert!(refusal(file("d", "include \"missing\"")).contains("d:1: cannot include `missing`"));

    file("0", "Hca 1 \"a\"");
    let chain: Vec<_> = (1..=17)
        .map(|depth| file(&depth.to_string(), &format!("include \"{}\"", depth - 1)))
        .collect();
    assert!(madrigal_topology::load(&chain[15]).is_ok());
    assert!(refusal(&chain[16]).contains("nest deeper"));

    file("e0", "");
    file("e1", &"include \"e0\"\n".repeat(200));
    assert!(refusal(file("e2", &"include \"e1\"\n".repeat(200))).contains("16384 includes"));
}

#[test]
fn other_things_than_files_are_named() {
    assert!(refusal("/no/such").starts_with("/no/such: cannot open the file: No such file"));
    assert!(refusal("/").contains("Is a directory"));
    assert!(refusal("/dev/null").contains("there are no nodes"));
    assert!(
        parse("f", b"\x1f\x8b\x08\0")
            .unwrap_err()
            .cause()
            .contains("compressed")
    );
    for source in ["fat-tree:0", "fat-tree:", "fat-tree:many", "fat-tree:48055"] {
        assert!(refusal(source).starts_with(&format!("{source}: a fat tree has 1 to 48054 hosts")));
    }
}

proptest! {
    #[test]
    fn whatever_loads_after_random_damage_survives_a_round_trip(
        edits in prop::collection::vec((0..LAB.len() - 8, 0..3usize, "[\\[\\]()\"#@=\r\n 0-9xé]{0,2}"), 1..4)
    ) {
        let mut text = LAB.as_bytes().to_vec();
        for (at, length, insert) in edits {
            text.splice(at..at + length, insert.bytes());
        }
        if let Ok(loaded) = parse("f", &text) {
            let once = written(&loaded.topology);
            prop_assert_eq!(written(&load(&once).topology), once);
        }
    }
}
