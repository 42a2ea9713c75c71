//! The small files and the options that a user writes. An input is a byte that chooses the reader, and its text.

use std::fmt::Display;
use std::fs;
use std::str::FromStr;
use std::sync::LazyLock;

use madrigal::health::{Accepted, Check, ExpectedFirmware, Threshold};
use madrigal::monitor::KnownLinks;
use madrigal::snapshot::{Fact, Filter, HostList, Snapshot};
use madrigal::topology::Columns;
use madrigal::{DiagsConfig, Keys, Options};
use tempfile::{NamedTempFile, tempdir};

use crate::input::Input;
use crate::{Target, assert_printable, lab, topology};

pub const TARGET: Target = Target {
    name: "settings",
    check,
    seeds,
    words: "0x|0xffffffffffffffff|18446744073709551615|4294967295|65536|1e-12|inf|NaN|#|\r\n|\u{feff}|\
        sa_key|link_lost|guid|peer_port|4xNDR|LinkUp|;|\t|\"",
};

type Reader = fn(&[u8]);

/// Each reader, with a text that it takes.
const READERS: &[(Reader, &str)] = &[
    (
        keys,
        "0x10 0x1f\n\x000x10:1 0x20:2\n\x000x10 0x0001 0x0002\n",
    ),
    (
        config,
        "CA=mlx5_0\nPort=1\ntimeout=010\nMLX_EPI=true\nm_key=0x1f\n",
    ),
    (accepted, "# Known\nmiswired leaf\nerrors \"oak HCA-1\" 1\n"),
    (accepted, "Kind,Node,Port\nerrors,leaf,3\n"),
    (|text| option(text, hosts), "oak,gpu[001-016,020]n[1-2]"),
    (|text| option(text, threshold), "SymbolErrorCounter=10"),
    (|text| option(text, firmware), "0x1021=28.39.1002"),
    (
        |text| option::<Columns>(text, drop),
        "node,port,-,peer,peer_port",
    ),
    (value, "1.5,-2"),
    (known_links, KNOWN),
];

const KNOWN: &str = r#"{"madrigal_links":[{"end":["0x0000000000000010",2,"leaf",1],"peer":null,
    "rate":"4xNDR","missing_since":5}]}"#;

fn check(input: &[u8]) {
    let mut input = Input(input);
    let (reader, _) = READERS[usize::from(input.byte()) % READERS.len()];
    reader(input.0);
}

fn saved(text: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn judge(check: Check) {
    static LAB: LazyLock<Snapshot> = LazyLock::new(|| Snapshot::new(lab()));
    check.run(&LAB).findings.iter().for_each(assert_printable);
}

/// A folder's files, with a zero byte after each.
fn keys(text: &[u8]) {
    let (folder, mut text) = (tempdir().unwrap(), Input(text));
    for name in ["guid2mkey", "neighbors", "guid2lid"] {
        fs::write(folder.path().join(name), text.until(b"\0")).unwrap();
    }
    let keys = Keys::default().from_folder(folder.path());
    keys.map_or_else(assert_printable, drop);
}

fn config(text: &[u8]) {
    let apply = |config: DiagsConfig| drop(config.apply(Options::default()));
    DiagsConfig::load(saved(text)).map_or_else(assert_printable, apply);
}

fn accepted(text: &[u8]) {
    Accepted::load(saved(text)).map_or_else(assert_printable, |it| {
        judge(Check::default().accept(it));
    });
}

fn option<T: FromStr<Err: Display>>(text: &[u8], apply: fn(T)) {
    let parsed = String::from_utf8_lossy(text).parse();
    parsed.map_or_else(assert_printable, apply);
}

fn hosts(hosts: HostList) {
    judge(Check::default().filter(Filter::default().hosts(hosts)));
}

fn threshold(threshold: Threshold) {
    judge(Check::default().threshold(threshold));
}

fn firmware(firmware: ExpectedFirmware) {
    judge(Check::default().expect_firmware(firmware));
}

/// Whichever fact takes the text prints it safely.
fn value(text: &[u8]) {
    let text = String::from_utf8_lossy(text);
    for value in Fact::all().filter_map(|fact| fact.value_type.parse(&text)) {
        assert_printable(format!("<{value}>"));
    }
}

fn known_links(text: &[u8]) {
    if let Ok(known) = serde_json::from_slice::<KnownLinks>(text) {
        let written = serde_json::to_vec(&known).unwrap();
        assert_eq!(
            serde_json::from_slice::<KnownLinks>(&written).unwrap(),
            known
        );
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let texts = READERS.iter().zip(0..).flat_map(|(&(_, text), number)| {
        [text.into(), topology::utf16(text)].map(|text| [vec![number], text].concat())
    });
    texts.collect()
}
