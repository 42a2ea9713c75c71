//! `madrigal sa`.

use std::process::Command;

use madrigal::wire::{ServiceName, ServiceRecord};
use madrigal::{Gid, Gsi, Guid, SaClient, Simulator};
use madrigal_test_support::have_program;
use serde_json::{Value, json};

use crate::{Run, madrigal};

/// An adapter with two ports, and two of one name that a terminal must not obey.
const FABRIC: &str = "\
Switch 4 \"S-10000\" # \"leaf\" base port 0 lid 9 lmc 0
[1] \"H-20000\"[1](20001) # \"dual\" lid 2 4xHDR
[2] \"H-20000\"[2](20002) # \"dual\" lid 3 1xDDR
[3] \"H-30000\"[1](30001) # \"twin\x1b[2J\" lid 4 4xEDR
[4] \"H-40000\"[1](40001) # \"twin\x1b[2J\" lid 5 4xEDR

caguid=0x20000
Ca 2 \"H-20000\" # \"dual\"
[1](20001) \"S-10000\"[1] # lid 2 lmc 0 \"leaf\" lid 9 4xHDR
[2](20002) \"S-10000\"[2] # lid 3 lmc 0 \"leaf\" lid 9 1xDDR

caguid=0x30000
Ca 1 \"H-30000\" # \"twin\x1b[2J\"
[1](30001) \"S-10000\"[3] # lid 4 lmc 0 \"leaf\" lid 9 4xEDR

caguid=0x40000
Ca 1 \"H-40000\" # \"twin\x1b[2J\"
[1](40001) \"S-10000\"[4] # lid 5 lmc 0 \"leaf\" lid 9 4xEDR
";

struct Site {
    simulator: Simulator,
    folder: tempfile::TempDir,
}

impl Site {
    fn start() -> Site {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("site.topo");
        std::fs::write(&file, FABRIC).unwrap();
        let builder = Simulator::builder().socket(folder.path().join("socket"));
        Site {
            simulator: builder.start(file).unwrap(),
            folder,
        }
    }

    fn sa(&self, args: &[&str]) -> Run {
        let mut command = crate::command();
        command
            .arg("--fabric")
            .arg(self.folder.path().join("socket"));
        Run::of(command.arg("sa").args(args))
    }

    /// The values of `key` in each line.
    fn column(&self, args: &[&str], key: &str) -> Value {
        let lines = self.sa(&[args, &["--json"]].concat()).done().json_lines();
        lines.iter().map(|line| line[key].clone()).collect()
    }
}

#[test]
fn nodes_has_a_row_for_each_end_port() {
    let site = Site::start();
    let rows = site.sa(&["nodes", "--json"]).done().json_lines();
    let second = json!({
        "guid": "0x0000000000020000", "lid": 3, "description": "dual", "type": "ca", "port_count": 2,
        "port": 2, "port_guid": "0x0000000000020002", "system_guid": "0x0000000000020000",
        "vendor_id": 0, "device_id": 0,
    });
    assert_eq!((rows.len(), &rows[1]), (5, &second));
    let text = site.sa(&["nodes"]).done().stdout;
    let words: Vec<_> = text.lines().nth(2).unwrap().split_whitespace().collect();
    assert_eq!(
        words,
        [
            "4",
            "0x0000000000030000",
            "ca",
            "1",
            "0x0000000000030001",
            r"twin\x1b[2J"
        ]
    );
}

#[test]
fn a_node_is_named_by_lid_guid_or_unique_description() {
    let site = Site::start();
    for (name, lids) in [
        ("3", json!([3])),
        ("0x20000", json!([2, 3])),
        ("0x20002", json!([3])),
        ("dual", json!([2, 3])),
    ] {
        assert_eq!(site.column(&["nodes", name], "lid"), lids);
    }
    for (name, complaint) in [
        ("twin\x1b[2J", "several nodes"),
        ("0", "no node"),
        ("77", "no node"),
        (&"x".repeat(65), "no node"),
    ] {
        let run = site.sa(&["nodes", name]).exited(1);
        assert!(
            run.stderr.contains(complaint) && !run.stderr.contains('\x1b'),
            "{run:?}"
        );
    }
}

#[test]
fn ports_and_links_show_the_live_state() {
    let site = Site::start();
    site.simulator.link_down("leaf", 4).unwrap();
    assert_eq!(
        site.column(&["ports", "leaf"], "speed"),
        json!([null, "HDR", "DDR", "EDR", null])
    );
    assert_eq!(site.column(&["ports", "leaf"], "state")[4], "Down");
    assert_eq!(
        site.column(&["ports", "dual"], "width"),
        json!(["4x", "1x"])
    );
    assert_eq!(site.column(&["links"], "to_lid"), json!([9, 9, 9, 2, 3, 4]));
    assert_eq!(site.column(&["links", "dual"], "to_port"), json!([1, 2]));
}

#[test]
fn a_path_starts_at_the_local_port_unless_another_is_named() {
    let site = Site::start();
    let path = json!({
        "slid": 2, "dlid": 4, "sgid": "fe80::2:1", "dgid": "fe80::3:1", "p_key": 0xffff, "sl": 0,
        "mtu": 4096, "rate_mbps": 100_000, "packet_lifetime": 18,
    });
    assert_eq!(
        site.sa(&["path", "0x30000", "--json"]).done().json_lines(),
        [path]
    );
    assert_eq!(
        site.column(&["path", "3", "leaf"], "rate_mbps"),
        json!([5000])
    );
    assert!(
        site.sa(&["path", "77"])
            .exited(1)
            .stderr
            .contains("no path from LID 2 to LID 77")
    );
}

#[test]
fn services_lists_what_was_registered() {
    let site = Site::start();
    assert_eq!(site.sa(&["services"]).done().stdout, "");
    let client = Gsi::open(&site.simulator.port().unwrap())
        .unwrap()
        .client()
        .unwrap();
    let gid = Gid::new(Gid::DEFAULT_PREFIX, Guid(0x20001));
    let mut service = ServiceRecord::new(7, gid, ServiceName::new("store\n").unwrap());
    service.set_data([0xab; 64]);
    SaClient::new(&client)
        .unwrap()
        .register_service(&service)
        .unwrap();
    let row = json!({
        "id": "0x0000000000000007", "gid": "fe80::2:1", "p_key": 0xffff, "lease": null,
        "name": r"store\x0a", "data": "ab".repeat(64),
    });
    assert_eq!(site.sa(&["services", "--json"]).done().json_lines(), [row]);
}

#[test]
fn a_silent_administrator_is_a_failure_that_names_it() {
    let site = Site::start();
    site.simulator.silence("dual").unwrap();
    let run = site
        .sa(&["nodes", "--timeout", "5", "--retries", "1"])
        .exited(1);
    assert!(
        run.stderr.contains("LID 2: no answer") && run.stderr.contains("2 tries"),
        "{run:?}"
    );
}

#[test]
fn tshark_finds_our_table_in_the_segments_of_a_capture() {
    if !have_program("tshark", "tshark") {
        return;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let capture = file.path().to_str().unwrap();
    let ours = madrigal(&[
        "--sim",
        "fat-tree:648",
        "--pcap",
        capture,
        "sa",
        "nodes",
        "--json",
    ]);
    let ours = ours.done().json_lines();
    let fields = [
        "rmpp.rmpptype",
        "rmpp.segmentnumber",
        "rmpp.payloadlength",
        "rmpp.newwindowlast",
        "sa.attributeoffset",
        "sa.lid",
        "nodeinfo.nodeguid",
        "nodeinfo.portguid",
        "nodedescription.nodestring",
    ];
    let mut tshark = Command::new("tshark");
    tshark.args(["-r", capture, "-Tfields", "-e_ws.malformed"]);
    let theirs = Run::of(tshark.args(fields.map(|field| format!("-einfiniband.{field}"))))
        .done()
        .stdout;
    let packets: Vec<Vec<_>> = theirs
        .lines()
        .map(|line| line.split('\t').collect())
        .collect();
    assert!(
        packets.iter().all(|packet| packet[0].is_empty()),
        "{theirs}"
    );

    let number = |text: &str| usize::from_str_radix(&text[2..], 16).unwrap();
    let of_type = |code| packets.iter().filter(move |packet| packet[1] == code);
    // By number, since a slow machine may have had one sent twice.
    let segments: std::collections::BTreeMap<_, _> =
        of_type("0x01").map(|p| (number(p[2]), p)).collect();
    let (bytes, count) = (702 * 112, segments.len());
    assert!(segments.keys().copied().eq(1..=usize::div_ceil(bytes, 200)));
    assert_eq!(number(segments[&1][3]), bytes + 20 * count);
    assert_eq!(number(segments[&count][3]), bytes % 200 + 20);
    let last_ack = of_type("0x02").next_back().unwrap();
    assert_eq!(
        (number(last_ack[2]), number(last_ack[4])),
        (count, count + 256)
    );

    // tshark reads a record at the start of each segment, and one does start in every fourteenth.
    for packet in segments.values().step_by(14) {
        assert_eq!(number(packet[5]), 14);
        let row = ours
            .iter()
            .find(|row| row["lid"] == number(packet[6]))
            .unwrap();
        assert_eq!(
            [&row["guid"], &row["port_guid"], &row["description"]],
            packet[7..]
        );
    }
}
