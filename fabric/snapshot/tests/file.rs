//! The snapshot file. `version-1.json` stands for the files that users keep: never change it.

use madrigal_snapshot::{Cause, MAX_FILE_BYTES, Part, Rate, Snapshot, Source, open, parse};
use madrigal_wire::{Counter, FirmwareVersion, Lid, PortState};

const VERSION_1: &str = include_str!("version-1.json");

fn written(snapshot: &Snapshot) -> String {
    let mut text = Vec::new();
    snapshot.write(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[track_caller]
fn refusal(text: impl AsRef<[u8]>) -> String {
    let message = parse("kept.json", text.as_ref()).unwrap_err().to_string();
    assert!(message.starts_with("kept.json:"), "{message}");
    message
}

#[test]
fn a_file_of_version_1_opens_whole() {
    let snapshot = parse("kept.json", VERSION_1.as_bytes()).unwrap();
    let topology = snapshot.topology();
    assert_eq!((topology.node_count(), topology.link_count()), (9, 25));
    assert_eq!(topology.origin().unwrap().lid(), Lid(1));
    let port = |lid: &str| topology.find_port(lid).unwrap();

    let counters = snapshot.counters(port("1").id()).unwrap();
    assert_eq!(counters.get(Counter::PortXmitData), Some(u64::MAX - 1));
    assert_eq!(counters.get(Counter::SymbolErrorCounter), Some(500));
    assert_eq!(counters.get(Counter::PortRcvErrors), Some(0));
    assert_eq!(Rate::of(port("3")).to_string(), "1xDDR");
    let link = snapshot.link(port("3").id()).unwrap();
    assert_eq!(link.supported.best().to_string(), "4xQDR");
    assert_eq!(
        snapshot.link(port("4").id()).unwrap().state,
        PortState::Armed
    );
    let identity = snapshot.identity(port("5").node().id());
    assert_eq!(identity.firmware, Some(FirmwareVersion::new(2, 10, 1014)));
    assert!(
        identity
            .serial
            .unwrap()
            .bytes()
            .starts_with(b"\x1b[2J\xff\"\n0")
    );

    let gaps = snapshot.gaps.iter().filter(|gap| gap.port.is_some());
    let gaps: Vec<_> = gaps
        .map(|gap| (topology.node(gap.node).lid().0, gap.part, gap.cause.clone()))
        .collect();
    let expected = [
        (9, Part::Peer, Cause::Silent),
        (4, Part::Counters, Cause::Inactive),
        (6, Part::Counters, Cause::Silent),
    ];
    assert_eq!(gaps, expected);
    assert_eq!(written(&snapshot), VERSION_1);
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    // Every kind of token is in the first and last lines; between them a sample will do.
    let is_tried = |length: &usize| {
        !(1500..VERSION_1.len() - 600).contains(length) || length.is_multiple_of(37)
    };
    for length in (0..VERSION_1.len()).filter(is_tried) {
        let message = refusal(&VERSION_1.as_bytes()[..length]);
        assert!(message.contains("truncated"), "{length}: {message}");
    }
}

#[test]
fn a_lost_line_is_noticed() {
    let lines: Vec<&str> = VERSION_1.lines().collect();
    for lost in (0..lines.len()).filter(|&line| !lines[line].starts_with("\"taken\"")) {
        refusal([&lines[..lost], &lines[lost + 1..]].concat().join("\n"));
    }
}

#[test]
fn a_newer_version_is_refused_by_its_number() {
    let newer = r#"{"fabric":[1,2],"version":2,"format":"madrigal-snapshot"}"#;
    assert!(refusal(newer).contains("version 2, from a newer madrigal"));
    assert!(
        refusal(r#"{"nodes":[],"links":[]}"#).contains("not a file that `madrigal snapshot` wrote")
    );
}

#[test]
fn what_cannot_be_true_is_refused_with_its_cause() {
    let long = format!("\"{}\"", "x".repeat(65));
    for (from, to, cause) in [
        ("\"host00001 HCA-1\"", long.as_str(), "at most 64 bytes"),
        ("\"host00001 HCA-1\"", "{\"hex\":\"4\"}", "pairs of digits"),
        ("\"lmc\":0", "\"lmc\":8", "LMC"),
        ("\"lmc\":0", "\"\\u001b[2J\":0", "unknown field `\\x1b[2J`"),
        (
            "\"port_count\":1,",
            "\"port_count\":0,",
            "at least one port",
        ),
        (" {\"port\":1,", " {\"port\":2,", "no such port"),
        (" {\"port\":3,", " {\"port\":4,", "listed twice"),
        (
            "\"port\":1},\"width",
            "\"port\":30},\"width",
            "another cable",
        ),
        (
            "\"peer\":{\"guid\":\"0x0200000200000090\",\"port\":1},",
            "",
            "only one of its ends",
        ),
        (
            "\"18446744073709551614\"",
            "\"18446744073709551616\"",
            "at most 64 bits",
        ),
        (
            "\"18446744073709551614\"",
            "1.8446744073709552e19",
            "at most 64 bits",
        ),
        (
            "\"capabilities\":168448",
            "\"capabilities\":0",
            "PortXmitData cannot be",
        ),
        (
            "\"port\":2,\"part\"",
            "\"port\":99,\"part\"",
            "does not have",
        ),
    ] {
        assert!(VERSION_1.contains(from), "{from}");
        let message = refusal(VERSION_1.replacen(from, to, 1));
        assert!(message.contains(cause), "{to}: {message}");
    }
}

#[test]
fn any_description_survives() {
    for bytes in
        (1..=255)
            .collect::<Vec<u8>>()
            .chunks(64)
            .chain([&b"\\x1b \xe2\x80\xae"[..], b"\\x1b", b""])
    {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let text = VERSION_1.replacen("\"host00001 HCA-1\"", &format!("{{\"hex\":\"{hex}\"}}"), 1);
        let again = written(&parse("a", text.as_bytes()).unwrap());
        assert!(!again.contains(|c: char| c.is_control() && c != '\n'));
        let snapshot = parse("b", again.as_bytes()).unwrap();
        assert_eq!(
            snapshot
                .topology()
                .origin()
                .unwrap()
                .node()
                .description_bytes(),
            bytes
        );
    }
}

#[test]
fn a_file_may_pass_through_other_tools() {
    let value: serde_json::Value = serde_json::from_str(VERSION_1).unwrap();
    let saved = format!("\u{feff}\n{value:#}\n").replace('\n', "\r\n");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, saved).unwrap();
    let Source::Snapshot(snapshot) = open(file.path()).unwrap() else {
        panic!("it was taken for a topology file");
    };
    assert_eq!(written(&snapshot), VERSION_1);
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, VERSION_1).unwrap();
    file.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    let message = open(file.path()).unwrap_err().to_string();
    assert!(message.contains("limit of 1073741824 bytes"), "{message}");
}

#[test]
#[ignore = "reads 1 GiB"]
fn the_limit_on_size_is_exact() {
    // A long string is read much faster than as many spaces.
    let (start, rest) = VERSION_1.split_once("2026").unwrap();
    let padding = "x".repeat((1 << 30) - start.len() - rest.len());
    let text = [start, &padding, rest, " "].concat().into_bytes();
    drop(padding);
    assert!(refusal(&text).contains("limit of 1073741824 bytes"));
    parse("kept.json", &text[..1 << 30]).unwrap();
}

#[test]
#[ignore = "reads 4 million gaps, twice"]
fn the_limit_on_gaps_is_exact() {
    let with_gaps = |count: usize| {
        let gap = r#"{"guid":"0x0200000100000060","part":"serial","cause":"silent"},"#;
        let text = VERSION_1.replace(r#""gaps":7"#, &format!(r#""gaps":{count}"#));
        text.replace(
            r#""gaps":["#,
            &format!(r#""gaps":[{}"#, gap.repeat(count - 7)),
        )
    };
    parse("kept.json", with_gaps(4_194_304).as_bytes()).unwrap();
    assert!(refusal(with_gaps(4_194_305)).contains("limit of 4194304 gaps"));
}
