//! Every form of the file gives the right fabric.

use std::fs;

use madrigal_wire::{Guid, Lid, NodeType};

use crate::{LAB, clean, edited, load, rate, written};

#[test]
fn reads_every_field_of_ibnetdiscover_output() {
    let lab = clean(LAB);
    assert_eq!((lab.node_count(), lab.link_count()), (4, 5));
    let leaf = lab.node_by_guid(Guid(0xaa_0000_0000_0010)).unwrap();
    assert_eq!(leaf.description(), "leaf #1; lid 9");
    assert_eq!((leaf.vendor_id(), leaf.device_id()), (0x2c9, 0xd2f0));
    assert_eq!(leaf.system_guid(), Guid(0xaa_0000_0000_0001));
    assert_eq!(
        (leaf.lid(), leaf.port_count(), leaf.enhanced_port0()),
        (Lid(1), 41, true)
    );
    let oak = leaf.port(3).unwrap().peer().unwrap();
    assert_eq!(oak.node().description(), " oak  HCA-1 ");
    assert_eq!(
        (oak.guid(), oak.lid(), oak.lmc()),
        (Guid(0xaa_0000_0000_0021), Lid(4), 2)
    );
    assert_eq!(lab.origin().unwrap().number(), 2);
    assert_eq!(lab.find("gate").unwrap().node_type(), NodeType::Router);
    let rates = [7, 8, 9].map(|port| rate(&lab, "1", port));
    assert_eq!(rates, ["2xXDR", "4xFDR10", "1xFDR10"]);
    assert_eq!(written(&lab), LAB);
}

#[test]
fn untidy_files_load_like_the_clean_one() {
    let utf16 = |unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{LAB}")
            .encode_utf16()
            .flat_map(unit)
            .collect()
    };
    let log = format!(
        "=~=~ PuTTY log =~=~\r\n\r\r\n[root@oak ~]# ibnetdiscover\n[1] 4711\nibwarn: [12] mad_rpc: \
         failed\nCannot open \"x\"\nSwitch 3 is slow\n[12:03:44] go\n\x1b[0m{LAB}[1]+ Done \"x\"\n\r[root@oak ~]# "
    );
    let grouped = edited(
        "vendid=0x0",
        "Non-Chassis Nodes\n\nChassis 1 (guid 0xaa10)\nHostname: oak\n# Spine Nodes\nvendid=0x0",
    )
    .replace("0001\n", "0001\t\t# Chassis 1\n")
    .replace("0010)\n", "0010)\t# \n")
    .replace("[7]\t", "[7][ext 6]\t")
    .replace("\"[149]", "\"[149][ext 2]");
    let ibdiagnet = edited("[3]\t", "[3](3)\t")
        .replace("\n\n", "\n\n\n")
        .replace(
            "switchguid=0xaa000000000010(",
            "switchguid=0x00aa000000000001(00",
        )
        .replace("devid=0xd2f0", "devid=0x0000d2f0");
    let texts = [
        LAB.replace('\n', "\r\n"),
        LAB.replace('\n', "\r"),
        LAB.replace("lmc 0\n", "lmc 0\r"),
        LAB.replace("\n[", "\r\r\n\r[").replace(" 4x", " \r4x"),
        format!("\u{feff}{LAB}"),
        LAB.replace("\nSwitch", "\n\u{feff}Switch"),
        LAB.trim_end().to_owned(),
        LAB.replace("\n\n", "\n  \n"),
        LAB.replace("\n\n", "\n"),
        LAB.replace('\n', " \n\n  "),
        LAB.replace('\t', "    "),
        LAB.replace('\t', "\u{a0}"),
        LAB.replace('\t', ""),
        LAB.replace("aa0000", "AA0000").replace("HDR", "hdr"),
        LAB.replace("4xHDR", "4xHDR s=4 w=2 v=4 slot 3 (scp)"),
        LAB.replace("\"[", "\" ["),
        edited(" enhanced port 0 lid 1 lmc 0", " enhanced port 0"),
        log,
        grouped,
        ibdiagnet,
    ];
    let files = texts.map(String::into_bytes).into_iter();
    for (index, file) in files
        .chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
        .enumerate()
    {
        assert_eq!(written(&clean(file)), LAB, "variant {index}");
    }
}

#[test]
fn utf16_without_a_byte_order_mark_is_refused() {
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let file = Vec::from_iter(LAB.encode_utf16().flat_map(unit));
        let error = madrigal_topology::parse("lab", &file).unwrap_err();
        assert!(error.cause().contains("\\x00"), "{error}");
        assert!(madrigal_topology::NameMap::parse("names", &file).is_err());
    }
}

#[test]
fn hand_edits_leave_what_can_be_known() {
    for edit in [
        "lid -1 lmc 2",
        "lid  lmc 2",
        "lid 99999 lmc 2",
        "lid 1,024 lmc 2",
    ] {
        assert_eq!(written(&clean(edited("lid 4 lmc 2", edit))), LAB, "{edit}");
    }
    assert_eq!(written(&clean(edited("lid 4 4xHDR", "lid 4xHDR"))), LAB);
    for old in ["caguid=0xaa000000000020", "[1](aa000000000021) \t\""] {
        let loaded = load(edited(old, &old.replace("000000", "xxxxxx")));
        assert_eq!(written(&loaded.topology), LAB);
        assert!(loaded.warnings[0].cause().contains("is not a GUID"));
    }
    let loaded = load(LAB.replace("00aa000000000040", "00aa0000000000xx"));
    assert_eq!(written(&loaded.topology), LAB);
}

#[test]
fn odd_things_inside_the_text_draw_a_warning() {
    let cases = [
        (edited("[7]", "--More--\n[7]"), "f:12: skipped `--More--`"),
        (
            edited("lid 4 4xHDR", "lid 44 4xHDR"),
            "f:11: the peer's own record gives LID 4, not 44",
        ),
        (
            LAB.replace("lid 3 ", "lid 5 "),
            "f:38: LID 5 of 0x00aa000000000040 \"gate\" port 8 is also",
        ),
        (
            edited("rtguid=0xaa", "rtguid=0xbb"),
            "f:37: the id's GUID is used",
        ),
        (
            edited("# \"gate\"\n", &format!("# \"{}\"\n", "g".repeat(65))),
            "f:37: a description ends",
        ),
        (
            format!("{LAB}do Unlink \"a\"\n"),
            "f:39: ibsim's console commands are not run",
        ),
        (
            format!("{LAB}\nHca 1 \"a\"\nHca 1 \"b\"\n"),
            "f:40: 0x00aa000000000023 \"a\" and 1 other node cannot be reached",
        ),
    ];
    for (text, expected) in cases {
        let warnings = load(text).warnings;
        assert!(
            matches!(&warnings[..], [only] if only.to_string().starts_with(expected)),
            "{warnings:?}"
        );
    }
}

#[test]
fn the_short_dialect_counts_guids_up() {
    let fabric = clean(
        "devid=0x5a44\nvendid=0x2c9\nSwitch 4 \"top\"\n[1] \"elm\"[2]\n# inside\n[2] \"ash\" 4xDDR\n\n\
         Hca 2 \"elm\"\n[2] \"top\"[1]\n\nHca 1 \"ash\"\n[1] \"top\" [2] # to \"top",
    );
    let facts = |name| {
        let node = fabric.find(name).unwrap();
        (
            node.guid().0,
            node.main_port().guid().0,
            node.vendor_id(),
            node.device_id(),
        )
    };
    assert_eq!(facts("top"), (0x20_0000, 0x20_0000, 0x2c9, 0x5a44));
    assert_eq!(facts("elm"), (0x10_0000, 0x10_0002, 0, 0x5a44));
    assert_eq!(facts("ash"), (0x10_0003, 0x10_0004, 0, 0x5a44));
    assert_eq!(
        [rate(&fabric, "elm", 2), rate(&fabric, "ash", 1)],
        ["?????", "4xDDR"]
    );
    assert_eq!(fabric.origin().unwrap().guid(), Guid(0x10_0002));

    let based = load("hcaguids=0x500\nHca 1 \"a\"\nhcaguids+16\nHca 1 \"b\"\nHca 1 \"c\"").topology;
    let guids: Vec<u64> = based.nodes().map(|node| node.guid().0).collect();
    assert_eq!(guids, [0x500, 0x510, 0x512]);
}

#[test]
fn a_counter_that_is_set_back_before_each_node_skips_the_guids_in_use() {
    // Passing each of them every time would take many minutes.
    let node = |n| format!("hcaguids+{}\nHca 1 \"{n}\"\n", n / 7 * 2);
    let fabric = load(String::from_iter((0..60_000).map(node))).topology;
    let guids = fabric.nodes().map(|node| node.guid().0);
    assert!(guids.eq((0..60_000).map(|n| 0x10_0000 + 2 * n)));
}

#[test]
fn the_best_common_option_wins() {
    for (defaults, a, b, expected) in [
        ("", "w=12", "w=12", "12xSDR"),
        ("", "w=4", "", "8xSDR"),
        ("", "w=19 s=7", "w=17 s=3", "2xDDR"),
        ("", "s=0", "s=0", "4xQDR"),
        ("", "e=15", "e=6", "4xHDR"),
        ("width=1\nspeed=7\nextspeed=2\n", "", "", "1xEDR"),
        ("speed=7\nextspeed=2\n", "e=0", "", "4xQDR"),
    ] {
        let fabric = clean(format!(
            "{defaults}Hca 1 \"a\"\n[1] \"b\" {a}\nHca 1 \"b\"\n[1] \"a\" {b}"
        ));
        assert_eq!(
            [rate(&fabric, "a", 1), rate(&fabric, "b", 1)],
            [expected; 2]
        );
    }
}

#[test]
fn one_end_is_enough_in_the_short_dialect() {
    let loaded = load("Switch 4 \"top\"\n[3] \"elm\"[2] w=1\nHca 2 \"elm\"\n");
    assert_eq!(rate(&loaded.topology, "elm", 2), "1xSDR");
    assert_eq!(loaded.warnings[0].line(), Some(2));
}

#[test]
fn modules_are_included_and_cabled_by_port_name() {
    let folder = tempfile::tempdir().unwrap();
    let rack = "Switch 4 \"sw\"\n[1] \"h\"\n@[4] \"up\"\n\nHca 1 \"h\"\n[1] \"sw\"[1]\n";
    let site = "module=\"a\"\ninclude \"rack\"\nmodule=\"b\"\ninclude \"rack\"\nmodule=\"\"\n\
                Switch 2 \"core\"\n[1] \"a@up\"\n[2] \"b@up\" w=8\n";
    fs::write(folder.path().join("rack"), rack).unwrap();
    fs::write(folder.path().join("site"), site).unwrap();
    let loaded = madrigal_topology::load(folder.path().join("site")).unwrap();
    assert_eq!(loaded.warnings, []);
    let peer = loaded
        .topology
        .find("core")
        .unwrap()
        .port(2)
        .unwrap()
        .peer()
        .unwrap();
    assert_eq!((&*peer.node().description(), peer.number()), ("b#sw", 4));
    assert_eq!(rate(&loaded.topology, "b#sw", 4), "12xSDR");
    assert_eq!(loaded.topology.link_count(), 4);
}

#[test]
fn a_lone_adapter_keeps_the_port_guid_of_the_preamble() {
    let fabric = clean(
        "# Initiated from node 00aa000000000020 port 00aa000000000027\nCa 1 \"H-00aa000000000020\" # \"\"",
    );
    let origin = fabric.origin().unwrap();
    assert_eq!(
        (origin.guid(), &*origin.node().description()),
        (Guid(0xaa_0000_0000_0027), "")
    );
}
