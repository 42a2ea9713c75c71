//! What OpenSM, ibdiagnet and `iblinkinfo` write.

use std::io::Write;

use madrigal_test_support::have_file;
use madrigal_topology::{load_tables, parse_tables};
use madrigal_wire::{Guid, Lid};

use crate::{LAB, assert_fails, cables, clean, error_of, load, rate, utf16};

const LST: &str = include_str!("pair.lst");
const DB_CSV: &str = include_str!("pair.db_csv");
const NET_DUMP: &str = include_str!("pair.net_dump");
const LINK_INFO: &str = include_str!("pair.iblinkinfo");
const ALL: [&str; 5] = [
    LST,
    DB_CSV,
    NET_DUMP,
    LINK_INFO,
    include_str!("pair.iblinkinfo-l"),
];

#[test]
fn every_dump_gives_the_same_fabric_however_it_was_saved() {
    for dump in ALL {
        let logged = format!("[root@oak ~]# cat dump\n{dump}[root@oak ~]# exit\n");
        let windows = dump.replace('\n', "\r\n");
        for text in [
            Vec::from(dump),
            logged.into(),
            utf16(&windows),
            dump.trim_end().into(),
        ] {
            let fabric = clean(&text[..]);
            assert_eq!(
                cables(&fabric),
                ["<leaf,b>[18] <leaf:a>[17]", "<leaf:a>[1] oak {1} HCA-1[2]"]
            );
            assert_eq!(
                [rate(&fabric, "oak", 2), rate(&fabric, "leaf,b", 18)],
                ["4xEDR", "2xHDR"]
            );
            let host = fabric.port_by_lid(Lid(19)).unwrap();
            assert_eq!((host.guid(), host.number()), (Guid(0xaa000000000012), 2));
            assert_eq!(fabric.find("2").unwrap().guid(), Guid(0xaa000000000200));
        }
    }
}

#[test]
fn device_ids_are_read_where_a_dump_has_them() {
    for dump in [LST, DB_CSV] {
        let fabric = clean(dump);
        let leaf = fabric.find("leaf,b").unwrap();
        assert_eq!(
            (leaf.vendor_id(), leaf.device_id(), leaf.port_count()),
            (0x2c9, 0xcb20, 36)
        );
    }
}

#[test]
fn a_speed_that_opensm_does_not_know_is_unknown() {
    assert_eq!(
        rate(&clean(LST.replace("SPD=25", "SPD=??")), "oak", 2),
        "4x???"
    );
}

#[test]
fn a_link_that_is_not_active_is_told() {
    let warnings = load(LST.replace("ACT SPD=50", "INI SPD=50")).warnings;
    assert!(
        warnings[0]
            .to_string()
            .starts_with("f:2: this is the first link that is not Active")
    );
}

#[test]
fn damage_is_named_with_its_line() {
    assert_fails(&LST[..LST.len() - 40], "f:2: expected");
    assert_fails(
        LST.replace("PN:11", "PN:01"),
        "f:2: 0x00aa000000000100 \"leaf:a\" port 1 already has another cable, at line 1",
    );
    assert_fails(
        DB_CSV.replace("END_LINKS", ""),
        "f: there is no line `END_LINKS`",
    );
    assert_fails(
        DB_CSV.replace("0200,18\n", "0300,18\n"),
        "f:29: the node 0x00aa000000000300 is not in",
    );
    assert_fails(
        DB_CSV.replace("NumPorts", "Ports"),
        "f:4: the table NODES has no column `NumPorts`",
    );
    assert_fails(
        NET_DUMP.replace("1/9/2 : 2 ", "1/9/3 : 2 "),
        "f:7: the table of 0x00aa000000000200 has no port `1/9/3`",
    );
    let switches_only = LINK_INFO.split_once("Switch").unwrap().1;
    assert_fails(
        format!("Switch{switches_only}"),
        "f:2: the peer has no line that leads back",
    );
}

#[test]
fn a_topology_file_after_a_dump_in_one_log_is_what_is_read() {
    let padding = "# nothing\n".repeat(10_000);
    assert_eq!(
        cables(&clean(format!("{LINK_INFO}{padding}{LAB}"))),
        cables(&clean(LAB))
    );
}

#[test]
fn formats_that_are_not_read_are_named_with_the_way_round() {
    for (text, advice) in [
        (&b"\xd0\xcf\x11\xe0\xa1\xb1"[..], "save it as plain .xlsx"),
        (b"BZh91AY&SY", "unpack it first"),
        (b"dump_ucast_routes: Switch 0x1\n", "routes --tables"),
        (
            b"Ty : # : #IB : GUID : Conn LID (#) : FEC mode\n",
            "give the .net_dump",
        ),
        (b"TOPSYSTEM Gnu\n  P1 -> spine P1\n", "give the .topo"),
        (b"SwitchName=s0 Nodes=a\n", "topology.conf"),
        (
            b"Switch\t: 0x00aa000000000100 ports 36 \"leaf\"\n",
            "list of nodes",
        ),
        (b"Von;Buchse;Nach;Buchse\n", "--columns"),
    ] {
        assert!(error_of(text).contains(advice), "{}", error_of(text));
    }
}

#[test]
fn a_file_may_be_gzipped() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut packer = flate2::write::GzEncoder::new(&mut file, flate2::Compression::fast());
    packer.write_all(DB_CSV.as_bytes()).unwrap();
    packer.finish().unwrap();
    assert_eq!(
        madrigal_topology::load(file.path())
            .unwrap()
            .topology
            .link_count(),
        2
    );
}

#[test]
fn the_examples_of_ibutils_load() {
    let folder = format!(
        "/usr/lib/{}-linux-gnu/ibdm1.5.7/ibnl",
        std::env::consts::ARCH
    );
    if !have_file(&folder, "ibutils") {
        return;
    }
    let example = |name| {
        madrigal_topology::load(format!("{folder}/{name}"))
            .unwrap()
            .topology
    };
    let hosts = |name| example(name).nodes().filter(|it| it.is_host()).count();
    assert_eq!(
        [hosts("RhinoBased512.lst"), hosts("RhinoBased512.topo")],
        [512; 2]
    );
    assert_eq!(hosts("Buffalo8.topo"), 14);
    assert!(example("subnet.lst").link_count() > 100);
}

#[test]
fn forwarding_tables_are_read_in_each_form() {
    let expected = [
        (Guid(0xaa10), vec![255, 0, 255, 17]),
        (Guid(0xaa20), vec![]),
    ];
    for text in [
        "osm_ucast_mgr_dump_ucast_routes: Switch 0x000000000000aa10\nLID    : Port : Hops : Optimal\n\
         0x0001 : 000  : 00   : yes\n0x0002 : UNREACHABLE\n0x0003 : 017  : HOPS UNKNOWN\n\
         dump_ucast_routes: Switch 0xaa20\n",
        "Unicast lids [0-3] of switch Lid 1 guid 0x000000000000aa10 ('a guid 0x1'):\r\n0x0001 000 # Switch\r\n\
         0x0003 017\r\n3 lids dumped\r\nUnicast lids [0x0-0x0] of switch DR path 0,1 guid 0xaa20 (b):\r\n\
         Multicast mlids [0xc000-0xc3ff] of switch Lid 1 guid 0xaa10 (a):\r\n0xc000   x\r\n",
    ] {
        assert_eq!(parse_tables("f", text.as_bytes()).unwrap(), expected);
    }
    let error = |rest| {
        let text = format!("dump_ucast_routes: Switch 0x1\n{rest}");
        parse_tables("f", text.as_bytes()).unwrap_err().to_string()
    };
    assert!(error("0xc000 : 001").starts_with("f:2: expected a unicast LID"));
    assert!(error("0x0001 : 256").starts_with("f:2: expected a port"));
    assert!(error("dump_ucast_routes: Switch 0x1").contains("already has a table"));
    assert!(
        parse_tables("f", LST.as_bytes())
            .unwrap_err()
            .cause()
            .contains("no forwarding tables")
    );
}

#[test]
fn a_dump_of_tables_past_4_gib_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = |size| {
        file.as_file().set_len(size).unwrap();
        load_tables(file.path()).unwrap_err().cause().to_owned()
    };
    assert!(error((4 << 30) + 1).contains("limit of 4096 MiB"));
    assert!(error(4 << 30).contains("the line is longer"));
}

#[test]
fn the_tables_of_a_dump_hold_268435456_entries() {
    let table = |guid| format!("dump_ucast_routes: Switch {guid:#x}\n0x7fff : 001\n");
    let text: String = (1..=8192).map(table).collect();
    assert_eq!(parse_tables("f", text.as_bytes()).unwrap().len(), 8192);
    let more = text + "dump_ucast_routes: Switch 0xffff\n0x0000 : 001\n";
    assert!(
        parse_tables("f", more.as_bytes())
            .unwrap_err()
            .cause()
            .contains("268435456 entries")
    );
}
