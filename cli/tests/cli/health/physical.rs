//! The physical layer: `show`, `links`, and what `check`, `diff` and the exporter make of it.

use madrigal::wire::{Bits, Register};
use madrigal::{AttributeId, Class, Gsi, Lid, Mad, Method, Provider, Request};
use serde_json::{Value, json};

use super::{Scratch, briefly, plant, planted, rows};
use crate::daemon::Daemon;
use crate::madrigal;

const MODERN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/modern.topo");

fn findings(source: &str, faults: &[&str]) -> Vec<String> {
    briefly(&planted(source, faults).madrigal(&["check", "--json"]))
}

fn facts(daemon: &Daemon, place: &[&str]) -> Value {
    let shown = daemon
        .madrigal(&[&["show", "--json"], place].concat())
        .done();
    shown.json_lines()[0]["facts"].take()
}

#[test]
fn each_rule_finds_its_fault_and_nothing_just_short_of_it() {
    let cases: [(&[&str], &[&str]); 11] = [
        (
            &[
                "set-fact ndr 9 symbol_ber 1e-12",
                "set-fact ndr 9 effective_ber 1e-9",
                "set-fact ndr 9 raw_ber 1e-4",
            ],
            &[],
        ),
        (
            &["set-fact ndr 9 symbol_ber 2e-12"],
            &["bit_errors ndr/9 gpu/1"],
        ),
        (
            &["set-rate hdr 1 4xEDR", "set-fact hdr 1 effective_ber 2e-12"],
            &["degraded origin/1 hdr/1", "bit_errors hdr/1 origin/1"],
        ),
        (
            &[
                "set-fact gpu 1 rx_power_dbm -10",
                "set-fact gpu 1 cable_temperature_celsius 80",
            ],
            &[],
        ),
        (
            &["set-fact gpu 1 rx_power_dbm 0,0,-10.5,0"],
            &["optics gpu/1 ndr/9"],
        ),
        (
            &[
                "set-fact gpu 1 tx_power_dbm 7",
                "set-fact gpu 1 cable_temperature_celsius 81",
            ],
            &["optics gpu/1 ndr/9"; 2],
        ),
        (
            &[
                "set-fact ndr 20 rx_power_dbm -40",
                "set-fact gpu 0 temperature_celsius 105",
            ],
            &[],
        ),
        (
            &[
                "set-fact gpu 0 temperature_celsius 91",
                "set-fact gpu 0 temperature_level_celsius 90",
            ],
            &["temperature gpu"],
        ),
        (&["set-fact hdr 0 fan_rpm 5000,0,5000"], &["fan hdr"]),
        (&["set-fact hdr 0 power_supplies ok,unknown"], &[]),
        (
            &["set-fact hdr 0 power_supplies failed,ok"],
            &["power_supply hdr"],
        ),
    ];
    for (faults, expected) in cases {
        assert_eq!(findings(MODERN, faults), expected, "{faults:?}");
    }
}

#[test]
fn firmware_is_compared_within_a_psid() {
    let older = "set-firmware 5 28.30.1";
    assert_eq!(findings("rails:1", &[older]).len(), 1);
    assert_eq!(
        findings("rails:1", &[older, "set-fact 5 0 psid DEL0000000036"]),
        [""; 0]
    );
}

#[test]
fn aggregation_nodes_and_the_supplies_of_a_directors_boards_are_left_out() {
    let text = std::fs::read_to_string(MODERN)
        .unwrap()
        .replace("\"hdr\"", "\"MF0;core:MCS8500/L01/U1\"");
    let scratch = Scratch::new();
    let file = scratch.file(
        "director.topo",
        text.replace("0x101b", "0xcf09").replace("0x1021", "0xcf09"),
    );
    assert_eq!(
        findings(
            &file,
            &[
                "set-fact 10 0 power_supplies failed",
                "set-firmware gpu 1.1.1"
            ]
        ),
        [""; 0]
    );
}

#[test]
fn diff_tells_a_new_cable_a_reboot_and_a_tenfold_rate() {
    let daemon = planted(
        MODERN,
        &[
            "set-fact hdr 1 raw_ber 3e-9",
            "set-fact origin 1 raw_ber 3e-9",
        ],
    );
    let scratch = Scratch::new();
    let before = scratch.path("before.json");
    daemon.madrigal(&["snapshot", &before]).done();
    for fault in [
        "hdr 3 cable_serial NEW",
        "ndr 6 cable_serial NEW",
        "ndr 6 raw_ber 1e-4",
        "gpu 0 uptime_seconds 60",
        "hdr 1 raw_ber 3e-8",
        "origin 1 raw_ber 2e-8",
    ] {
        plant(&daemon, &format!("set-fact {fault}"));
    }
    let run = daemon.madrigal(&["diff", &before, "--json"]).exited(4);
    assert_eq!(
        briefly(&run),
        [
            "node_rebooted gpu/1 ndr/9",
            "cable_replaced hdr/3 ndr/6",
            "ber_worsened hdr/1 origin/1"
        ]
    );
    assert_eq!(
        (&rows(&run)[1]["new"], &rows(&run)[1]["peer_label"]),
        (&json!("NEW"), &json!("3/2"))
    );
}

#[test]
fn a_replay_has_every_fact_that_was_planted() {
    let faults = [
        "set-fact ndr 9 rx_power_dbm -1.5,-14.2,0.25,-40",
        "set-fact ndr 9 label 1/5/2",
        "set-fact ndr 9 cable_length_metres 2.5",
        "set-fact hdr 0 fan_rpm 100,2500",
        "set-fact hdr 0 fans ok,ok",
        "set-fact hdr 7 advice stuck",
        "set-fact hdr 1 last_down_reason 61",
        "set-fact gpu 0 serial 0123456789012345678901234567890",
        "set-firmware ndr 31.1.1",
        "withhold ndr 0x900d",
    ];
    let taken = planted(MODERN, &faults)
        .madrigal(&["snapshot", "-"])
        .done()
        .stdout;
    for value in [
        "[-1.5,-14.2,0.25,-40]",
        "\"1/5/2\"",
        ":2.5,",
        "[100,2500]",
        "\"stuck\"",
        "unknown (61)",
        "567890\"",
    ] {
        assert!(taken.contains(value), "{value}");
    }
    let scratch = Scratch::new();
    let again = madrigal(&[
        "--sim",
        &scratch.file("taken.json", &taken),
        "snapshot",
        "-",
    ])
    .done()
    .stdout;
    let timeless = |text: &str| {
        Vec::from_iter(
            text.lines()
                .filter(|it| !it.starts_with("\"taken\""))
                .map(String::from),
        )
    };
    assert_eq!(timeless(&again), timeless(&taken));
}

#[test]
fn links_has_a_row_for_each_port_with_a_cable_and_keeps_vendors_text_as_text() {
    let daemon = planted(MODERN, &["link-down ndr 9"]);
    daemon.ctl(&["set-fact", "ndr", "9", "cable_serial", "=A1,\"\x1b[2J\\"]);
    let all = daemon.madrigal(&["links", "--json"]).done().json_lines();
    let ends = |row: &Value| {
        format!(
            "{}/{} {}",
            row["description"].as_str().unwrap(),
            row["port"],
            row["peer_port"]
        )
    };
    assert_eq!(
        Vec::from_iter(all.iter().map(ends)),
        ["origin/1 1", "hdr/1 1", "hdr/3 6", "ndr/6 3", "ndr/9 null"]
    );
    assert_eq!(
        (&all[4]["last_down_reason"], &all[4]["label"]),
        (&json!("cable unplugged"), &json!("5/1"))
    );
    assert_eq!(all[2]["cable_serial"], all[3]["cable_serial"]);
    let csv = daemon
        .madrigal(&["links", "--csv", "--node", "ndr"])
        .done()
        .stdout;
    assert_eq!(csv.lines().count(), 3);
    assert!(csv.contains(",\"'=A1,\"\"\\x1b[2J\\\","), "{csv}");
    plant(&daemon, "heal");
    for command in [
        &["links"][..],
        &["show", "ndr"],
        &["show", "ndr", "5/1"],
        &["export", "--once"],
    ] {
        let text = daemon.madrigal(command).done().stdout;
        assert!(text.contains("x1b[2J") && !text.contains('\x1b'), "{text}");
        if command[0] == "export" {
            crate::monitoring::check_metrics(&text);
        }
    }
    let row = daemon
        .madrigal(&["inventory", "--json", "--node", "gpu"])
        .done()
        .json_lines()
        .remove(0);
    assert_eq!(
        (&row["part_number"], &row["psid"]),
        (&json!("SIM-1021-A1"), &json!("SIM_000004129"))
    );
}

#[test]
fn a_healthy_port_has_at_most_16_series_and_one_with_a_finding_has_its_lanes() {
    let daemon = planted(
        MODERN,
        &[
            "set-fact ndr 9 rx_power_dbm -1",
            "set-fact hdr 3 rx_power_dbm -1,-12,-1,-1",
        ],
    );
    let page = daemon.madrigal(&["export", "--once"]).done().stdout;
    let series = |key: &str| Vec::from_iter(page.lines().filter(|line| line.contains(key)));
    assert_eq!(series("{guid=\"0x0000000000002000\",port=\"9\"").len(), 16);
    assert_eq!(
        series("madrigal_port_rx_power_dbm{guid=\"0x0000000000001000\",port=\"3\"").len(),
        4
    );
    assert_eq!(series("madrigal_finding{").len(), 1);
    assert!(series("madrigal_finding{")[0].contains("kind=\"optics\""));
}

#[test]
fn no_command_that_reads_writes_or_clears_anything() {
    let daemon = planted(
        MODERN,
        &[
            "set-fact ndr 9 symbol_ber 3e-13",
            "set-fact ndr 9 retransmissions 500",
            "set-counter ndr 9 PortRcvErrors 3",
        ],
    );
    let (before, scratch) = (facts(&daemon, &["ndr", "9"]), Scratch::new());
    let (capture, snapshot) = (scratch.path("capture"), scratch.path("snapshot"));
    let mut registers = 0;
    for command in [
        "discover".into(),
        "discover --format svg".into(),
        "inventory".into(),
        "counters".into(),
        "links".into(),
        "show ndr".into(),
        "show gpu 1".into(),
        "check".into(),
        "routes".into(),
        "route origin gpu --interval 10ms".into(),
        "managers".into(),
        "partitions".into(),
        format!("snapshot {snapshot}"),
        format!("diff {snapshot}"),
        "export --once".into(),
        "counters --watch --count 1 --interval 10ms --no-traps".to_owned(),
    ] {
        daemon
            .madrigal(&Vec::from_iter(
                command.split(' ').chain(["--pcap", &capture]),
            ))
            .done();
        for mad in crate::capture::requests(capture.as_ref()) {
            assert!(
                [Method::GET, Method::GET_TABLE].contains(&mad.method()),
                "{command}: {mad:?}"
            );
            if (mad.class(), mad.attribute_id()) == (Class::VENDOR_0A, AttributeId(0x51)) {
                // Only the first two words hold an index, and the top bit of the second clears.
                assert!(
                    mad.bytes()[40] >> 7 == 0 && mad.bytes()[44..] == [0; 212],
                    "{command}: {mad:?}"
                );
                registers += 1;
            }
        }
    }
    assert!(registers > 1000);
    assert_eq!(facts(&daemon, &["ndr", "9"]), before);

    // The simulator would have shown it.
    let port = Provider::simulator(&daemon.socket).default_port().unwrap();
    let client = Gsi::open(&port).unwrap().client().unwrap();
    let counters = Register::new(Register::PPCNT, 8)
        .with(Bits::new(0, 31, 0), 0x0009_4016)
        .with(Register::CLEAR_COUNTERS, 1);
    for register in [
        counters,
        Register::new(Register::MTMP, 12).with(Register::RESET_HIGHEST, 1),
    ] {
        let mut mad = Mad::new(Class::VENDOR_0A, Method::GET, AttributeId(0x51));
        mad.bytes_mut()[36..][..register.bytes().len()].copy_from_slice(register.bytes());
        client
            .request(&Request::new(Lid(11), mad).modifier(register.id().into()))
            .unwrap();
    }
    let after = facts(&daemon, &["ndr", "9"]);
    assert_eq!(
        (&after["symbol_ber"], &after["retransmissions"]),
        (&json!(0.0), &json!(0))
    );
    assert_ne!(
        after["highest_temperature_celsius"],
        before["highest_temperature_celsius"]
    );
}

/// The manual's walk-through.
#[test]
fn a_dying_optic_is_told_at_each_stage_with_its_label_serial_and_reason() {
    let daemon = planted(MODERN, &["set-fact ndr 9 cable_serial MT2314FT01234"]);
    let stages: [(&[&str], &[&str], &str); 4] = [
        (
            &["set-fact ndr 9 rx_power_dbm -1.2,-11.5,-1.4,-1.1"],
            &["optics"],
            "-11.49 on lane 2, under its own level of -10.0",
        ),
        (
            &["set-fact ndr 9 symbol_ber 4e-10"],
            &["bit_errors", "optics"],
            "symbol_ber is 4e-10, over 1e-12",
        ),
        (
            &[
                "set-counter ndr 9 LinkDownedCounter 14",
                "set-fact ndr 9 last_down_reason 2",
            ],
            &["bit_errors", "errors", "optics"],
            "LinkDownedCounter is 14, over 9; last down: high bit error rate",
        ),
        (
            &["link-down ndr 9", "set-fact ndr 9 last_down_reason 5"],
            &["bit_errors", "link_lost"],
            "LinkDownedCounter=15; last down: FEC sync lost",
        ),
    ];
    for (faults, kinds, words) in stages {
        faults.iter().for_each(|fault| plant(&daemon, fault));
        let told = daemon.madrigal(&["check"]).exited(4).stdout;
        let mut found = Vec::from_iter(
            told.lines()
                .filter_map(|line| line.split_whitespace().nth(1)),
        );
        found.sort_unstable();
        assert_eq!(found, kinds, "{told}");
        assert!(told.contains(words), "{told}");
        assert!(
            told.lines()
                .all(|it| it.contains("\"ndr\" port 9 (label 5/1)")
                    && it.contains("cable MT2314FT01234")),
            "{told}"
        );
    }
}
