//! The snapshot file. The files beside this one stand for those that users keep: never change them.

use std::io::Write;

use madrigal_probes::probes::counters;
use madrigal_probes::{Cause, Rate, Value};
use madrigal_snapshot::{FactState, MAX_FILE_BYTES, Part, Snapshot};
use madrigal_topology::{LoadError, NodeSpec, TopologyBuilder};
use madrigal_wire::{Counter, FirmwareVersion, Guid, Lid, NodeType, PortState};

const VERSION_1: &str = include_str!("version-1.json");
/// The same fabric.
const VERSION_2: &str = include_str!("version-2.json");

fn parse(name: &str, text: &[u8]) -> Result<Snapshot, LoadError> {
    Snapshot::parse(name, text)
}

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
fn a_file_of_each_version_opens_whole() {
    check_kept(&parse("kept.json", VERSION_1.as_bytes()).unwrap());
    check_kept(&parse("kept.json", VERSION_2.as_bytes()).unwrap());
}

fn check_kept(snapshot: &Snapshot) {
    let topology = snapshot.topology();
    assert_eq!((topology.node_count(), topology.link_count()), (9, 25));
    assert_eq!(topology.origin().unwrap().lid(), Lid(1));
    let port = |lid: &str| topology.find_port(lid).unwrap();

    let counters = snapshot.facts(port("1")).counters().unwrap();
    assert_eq!(counters.get(Counter::PortXmitData), Some(u64::MAX - 1));
    assert_eq!(counters.get(Counter::SymbolErrorCounter), Some(500));
    assert_eq!(counters.get(Counter::PortRcvErrors), Some(0));
    assert_eq!(Rate::of(port("3")).to_string(), "1xDDR");
    let link = snapshot.facts(port("3")).link().unwrap();
    assert_eq!(link.supported.best().to_string(), "4xQDR");
    assert_eq!(
        snapshot.facts(port("4")).link().unwrap().state,
        PortState::Armed
    );
    let identity = snapshot.facts(port("5").node());
    assert_eq!(identity.firmware(), Some(FirmwareVersion::new(2, 10, 1014)));
    assert!(
        identity
            .serial()
            .unwrap()
            .bytes()
            .starts_with(b"\x1b[2J\xff\"\n0")
    );

    let gaps = snapshot.gaps().iter().filter(|gap| gap.port.is_some());
    let gaps: Vec<_> = gaps
        .map(|gap| {
            (
                topology.node(gap.node).lid().0,
                gap.part.clone(),
                gap.cause.clone(),
            )
        })
        .collect();
    let expected = [
        (9, Part::Peer, Cause::Silent),
        (4, Part::from(&counters::PROBE), Cause::Inactive),
        (6, Part::from(&counters::PROBE), Cause::Silent),
    ];
    assert_eq!(gaps, expected);
    assert_eq!(written(snapshot), VERSION_2);
}

/// This compares the two texts as JSON, so it does not depend on what the reader keeps.
#[test]
fn the_migration_carries_every_value_over() {
    use serde_json::{Value as Json, from_str};
    for old in [VERSION_1, include_str!("version-1-faults.json")] {
        let new = written(&parse("old", old.as_bytes()).unwrap());
        let (mut old, mut new): (Json, Json) = (from_str(old).unwrap(), from_str(&new).unwrap());
        for node in new["nodes"].as_array_mut().unwrap() {
            let node = node.as_object_mut().unwrap();
            let facts = node.remove("facts").unwrap_or_default();
            node.extend(facts.as_object().cloned().unwrap_or_default());
            for port in node["ports"].as_array_mut().unwrap() {
                let port = port.as_object_mut().unwrap();
                let facts = port.remove("facts").unwrap_or_default();
                let facts = facts.as_object().cloned().unwrap_or_default().into_iter();
                let (nonzero, mut link): (serde_json::Map<_, _>, serde_json::Map<_, _>) =
                    facts.partition(|(name, _)| name.starts_with(char::is_uppercase));
                if link.get("enabled") == link.get("supported") {
                    link.remove("enabled");
                }
                port.extend((!link.is_empty()).then(|| ("link".into(), link.into())));
                if let Some(capabilities) = port.remove("capabilities") {
                    let counters =
                        serde_json::json!({"capabilities": capabilities, "nonzero": nonzero});
                    port.insert("counters".into(), counters);
                }
            }
        }
        for file in [&mut old, &mut new] {
            file["gaps"]
                .as_array_mut()
                .unwrap()
                .sort_by_key(Json::to_string);
            let file = file.as_object_mut().unwrap();
            file.retain(|key, _| !["version", "probes", "tables"].contains(&key.as_str()));
        }
        assert_eq!(old, new);
    }
}

#[test]
fn a_fact_is_known_or_not_offered_or_unknown_for_a_cause() {
    use FactState::{Known, NotOffered, Unknown};
    let text = VERSION_2.replacen(r#""firmware":"2.10.1014","#, "", 1);
    let snapshot = parse("kept.json", text.as_bytes()).unwrap();
    let port = |lid: &str| snapshot.topology().find_port(lid).unwrap();
    let errors = |lid| snapshot.fact(port(lid), "SymbolErrorCounter");
    assert_eq!(errors("1"), Known(Value::Count(500)));
    assert_eq!(errors("6"), Unknown(Cause::Silent));
    assert_eq!(errors("4"), Unknown(Cause::Inactive));
    assert_eq!(snapshot.fact(port("5").node(), "firmware"), NotOffered);
    assert_eq!(
        snapshot.fact(port("1"), "no_such"),
        Unknown(Cause::NotAsked)
    );
}

#[test]
fn what_a_later_version_has_added_is_kept() {
    let later = VERSION_2
        .replacen(r#""facts":{"#, r#""facts":{"pump_rpm":[9000,0.1],"#, 1)
        .replacen(r#"500,"#, r#"500,"cable_colour":"\u001b[2J","#, 1)
        .replacen(r#""counters"]"#, r#""counters","cable"]"#, 1)
        .replacen(r#""tables":{}"#, r#""tables":{"managers":[1]}"#, 1)
        .replacen(r#""part":"serial""#, r#""part":"sensors""#, 1);
    let snapshot = parse("later.json", later.as_bytes()).unwrap();
    let json = |text: &str| {
        let mut json: serde_json::Value = serde_json::from_str(text).unwrap();
        json["gaps"]
            .as_array_mut()
            .unwrap()
            .sort_by_key(ToString::to_string);
        json
    };
    assert_eq!(json(&written(&snapshot)), json(&later));
    let origin = snapshot.topology().origin().unwrap();
    let shown = |state| match state {
        FactState::Known(value) => value.to_string(),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        shown(snapshot.fact(origin.node(), "pump_rpm")),
        "[9000,0.1]"
    );
    assert_eq!(shown(snapshot.fact(origin, "cable_colour")), r"\x1b[2J");

    let cause = VERSION_2.replacen(r#""inactive""#, r#""no_key""#, 1);
    let snapshot = parse("later.json", cause.as_bytes()).unwrap();
    assert!(
        snapshot
            .gaps()
            .iter()
            .any(|gap| gap.cause.to_string() == "no_key")
    );
}

#[test]
fn a_file_may_be_gzipped_and_is_refused_if_that_is_cut() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kept.json.gz");
    parse("kept.json", VERSION_1.as_bytes())
        .unwrap()
        .save(&path)
        .unwrap();
    let unpacked = std::process::Command::new("gzip")
        .arg("-dc")
        .arg(&path)
        .output();
    assert_eq!(unpacked.unwrap().stdout, VERSION_2.as_bytes());
    check_kept(&Snapshot::load(&path).unwrap());
    let packed = std::fs::read(&path).unwrap();
    for length in [1, 20, packed.len() / 2, packed.len() - 1] {
        std::fs::write(&path, &packed[..length]).unwrap();
        Snapshot::load(&path).unwrap_err();
    }
}

#[test]
fn a_plan_stays_one_and_serde_gives_the_same_document() {
    let plan = Snapshot::load("fat-tree:4").unwrap();
    let again: Snapshot = serde_json::from_value(serde_json::to_value(&plan).unwrap()).unwrap();
    assert!(again.is_plan());
    assert_eq!(written(&again), written(&plan));
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    for text in [VERSION_1, VERSION_2] {
        // Every kind of token is in the first and last lines. Between them a sample will do.
        let is_tried = |length: &usize| {
            !(1500..text.len() - 600).contains(length) || length.is_multiple_of(37)
        };
        for length in (0..text.len()).filter(is_tried) {
            let message = refusal(&text.as_bytes()[..length]);
            assert!(message.contains("truncated"), "{length}: {message}");
        }
    }
}

#[test]
fn a_lost_line_is_noticed() {
    for text in [VERSION_1, VERSION_2] {
        let lines: Vec<&str> = text.lines().collect();
        for lost in (0..lines.len()).filter(|&line| !lines[line].starts_with("\"taken\"")) {
            refusal([&lines[..lost], &lines[lost + 1..]].concat().join("\n"));
        }
    }
}

#[test]
fn a_newer_version_is_refused_by_its_number() {
    let newer = r#"{"fabric":[1,2],"version":3,"format":"madrigal-snapshot"}"#;
    assert!(refusal(newer).contains("version 3, from a newer madrigal"));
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
    check_kept(&Snapshot::load(file.path()).unwrap());
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, VERSION_1).unwrap();
    file.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    let message = Snapshot::load(file.path()).unwrap_err().to_string();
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
#[ignore = "unpacks 1 GiB"]
fn the_limit_on_size_holds_for_what_gzip_unpacks() {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    member.write_all(&b"{\"".repeat(1 << 19)).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, member.finish().unwrap().repeat(4096)).unwrap();
    let message = Snapshot::load(file.path()).unwrap_err().to_string();
    assert!(message.contains("limit of 1073741824 bytes"), "{message}");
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

#[test]
#[ignore = "unpacks 1 GiB, twice"]
fn the_tables_unpack_to_1_gib() {
    let with_tables = |count: u64| {
        let mut builder = TopologyBuilder::new();
        for guid in 1..=count {
            builder
                .add_node(NodeSpec::new(NodeType::Switch, Guid(guid), 1))
                .unwrap();
        }
        let mut snapshot = Snapshot::new(builder.finish());
        snapshot.set_tables(
            &(1..=count)
                .map(|guid| (Guid(guid), vec![1; 1 << 15]))
                .collect(),
        );
        written(&snapshot)
    };
    parse("kept.json", with_tables(1 << 15).as_bytes()).unwrap();
    assert!(refusal(with_tables((1 << 15) + 1)).contains("limit of 1073741824 bytes"));
}
