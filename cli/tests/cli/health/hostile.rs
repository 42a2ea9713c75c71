//! Descriptions and VPD that an attacker has chosen stay text, as other parsers see it.

use madrigal::wire::printable;
use serde_json::json;

use super::wiring::Wiring;
use super::{Scratch, plant, rows};
use crate::daemon::Daemon;

const NAMES: [&[u8]; 6] = [
    b"</script><script>window.taken=1</script><!--",
    b"\x1b[2J\x07\r\nnext \xc2\x9b\xe2\x80\xae\xff\xfe",
    b"=1+1,\"x\";=2\n",
    b"\" ]; taken [a=\"\\N &lt; \\",
    b"<img src=x onerror='taken=1'>]]>",
    b"not XML: \xef\xbf\xbf\xef\xbf\xbe",
];
/// The six switches of the tree.
const FIRST_LID: u16 = 73;

/// A fabric whose switches have the [`NAMES`] and a bad link each, with a snapshot from before.
fn fabric() -> (Daemon, Scratch) {
    let (scratch, mut tree) = (Scratch::new(), Wiring::of(super::TREE));
    let plain = scratch.file("plain.topo", tree.text());
    crate::madrigal(&["--sim", &plain, "snapshot", &scratch.path("before")]).done();
    for (lid, name) in (FIRST_LID..).zip(NAMES) {
        tree.describe(lid, name);
    }
    let daemon = Daemon::start(&scratch.file("hostile.topo", tree.text()));
    for lid in FIRST_LID..FIRST_LID + 6 {
        plant(&daemon, &format!("set-counter {lid} 2 PortRcvErrors 99"));
    }
    daemon
        .madrigal(&[
            "vpd",
            "write",
            "5",
            "--offset=0x3e",
            "--hex=3d1b5b324aff220a3c",
        ])
        .done();
    (daemon, scratch)
}

/// The names as they are to be shown, in XML or elsewhere.
fn shown(in_xml: bool) -> impl Iterator<Item = String> {
    NAMES.iter().map(move |name| match in_xml {
        true => printable(name)
            .replace('\u{ffff}', "\\u{ffff}")
            .replace('\u{fffe}', "\\u{fffe}"),
        false => printable(name).into(),
    })
}

#[test]
fn in_text_json_and_csv() {
    let (daemon, scratch) = fabric();
    let before = scratch.path("before");
    for (words, lines) in [(&["check"][..], 6), (&["diff", &before], 13)] {
        let run = |format: &[&str]| daemon.madrigal(&[words, format].concat()).exited(4);
        let text = run(&[]).stdout;
        assert_eq!(text.lines().count(), lines, "{text}");
        assert!(text.lines().all(|line| printable(line.as_bytes()) == line));
        let rows = rows(&run(&["--json"]));
        assert!(
            shown(false)
                .all(|name| text.contains(&name)
                    && rows.iter().any(|row| row["description"] == name))
        );
        assert_is_harmless_csv(&run(&["--csv"]).stdout, lines);
    }
    assert_is_harmless_csv(&daemon.madrigal(&["discover", "--csv"]).done().stdout, 144);
    let nodes = &daemon.madrigal(&["discover", "--json"]).done().json_lines()[0]["nodes"];
    assert!(shown(false).all(|name| {
        nodes
            .as_array()
            .unwrap()
            .iter()
            .any(|node| node["description"] == name)
    }));
}

#[track_caller]
fn assert_is_harmless_csv(text: &str, rows: usize) {
    let records = csv::Reader::from_reader(text.as_bytes()).into_records();
    let records: Vec<_> = records.map(Result::unwrap).collect();
    assert_eq!(records.len(), rows);
    let cells = || records.iter().flatten();
    assert!(cells().all(|cell| !cell.starts_with('=') && printable(cell.as_bytes()) == cell));
    assert!(cells().any(|cell| cell.as_bytes() == NAMES[3]));
}

#[test]
fn in_snapshots_and_topology_files() {
    let (daemon, scratch) = fabric();
    for words in [
        &["snapshot", "-"][..],
        &["discover"],
        &["discover", "--type=switch"],
    ] {
        let text = daemon.madrigal(words).done().stdout;
        assert!(
            text.split(['\n', '\t'])
                .all(|piece| printable(piece.as_bytes()) == piece)
        );
        let file = scratch.file("again", text);
        let again = crate::madrigal(&["--sim", &file, "discover"]).done().stdout;
        let topology = madrigal::topology::parse("again", again.as_bytes())
            .unwrap()
            .topology;
        assert!(
            NAMES
                .iter()
                .all(|name| topology.nodes_described(name).count() == 1)
        );
    }
}

#[test]
fn in_svg_and_dot() {
    let (daemon, scratch) = fabric();
    let draw = |format| {
        daemon
            .madrigal(&["discover", "--format", format])
            .done()
            .stdout
    };
    let Some(from_dot) = scratch.graphviz(&draw("dot"), "svg") else {
        return;
    };
    assert_eq!(from_dot.matches("class=\"node\"").count(), 6);
    for svg in [draw("svg"), from_dot] {
        let Some(text) = scratch.xpath(&svg, "string(/)") else {
            return;
        };
        // Graphviz keeps runs of spaces from collapsing.
        let text = text.replace('\u{a0}', " ");
        shown(true).for_each(|name| assert!(text.contains(&name), "{name}"));
        let foreign = "count(//*[local-name()='script' or local-name()='img'])";
        assert_eq!(scratch.xpath(&svg, foreign).unwrap(), "0");
    }
}

#[test]
fn in_a_browser() {
    let (daemon, scratch) = fabric();
    let page = daemon
        .madrigal(&["discover", "--format", "html"])
        .done()
        .stdout;
    let probe = r##"
        const input = document.querySelector("input");
        const names = [73, 74, 75, 76, 77, 78].map((lid) => {
          input.value = "lid " + lid;
          input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
          return document.querySelector("#details h2").textContent;
        });
        return [names, typeof window.taken, document.scripts.length, document.querySelectorAll("img, image").length];"##;
    if let Some(result) = scratch.browse(&page, probe) {
        assert_eq!(
            result,
            json!([shown(false).collect::<Vec<_>>(), "undefined", 3, 0])
        );
    }
}
