//! Cabling plans as text.

use std::path::Path;

use madrigal_topology::{Topology, read_stream};

use crate::{assert_fails, cables, clean, load, rate, utf16};

pub const HEADINGS: &str = "Source Device,Source Port,Dest Device,Dest Port";
const ROWS: &str = "leaf-a,34,leaf-b,35\noak,HCA-1,leaf-a,1\n";
const CABLES: [&str; 2] = ["<leaf-a>[1] oak HCA-1[1]", "<leaf-a>[34] <leaf-b>[35]"];

fn plan(rows: &str) -> String {
    format!("{HEADINGS}\n{rows}")
}

#[test]
fn a_plan_is_the_same_however_it_was_saved() {
    let text = plan(ROWS);
    let quoted = format!(
        "\"{}\"",
        text.trim_end()
            .replace(',', "\",\"")
            .replace('\n', "\"\n\"")
    );
    let texts = [
        text.replace(',', ";"),
        text.replace(',', "\t").replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace(',', " \u{a0}, "),
        text.replace('\n', ",,\n,,,\n\n"),
        quoted.replace(',', ", "),
        quoted,
        format!("\u{feff}sep=,\nHall 2, by Smith & Sons\n\n{text}"),
        format!(
            "{}\n{}",
            HEADINGS.to_uppercase(),
            ROWS.replace("HCA-1,leaf-a,1", "OAK HCA-1,LEAF-A,port 01")
        ),
        text.replace("34", "34.0").replace("35", "P35"),
        format!("{text}leaf-b,35,leaf-a,34\nleaf-a,41,Mellanox Technologies Aggregation Node,1"),
        text.replace(
            "oak,HCA-1,leaf-a,1",
            "Switch,Switch Port,Host,Host Port\nleaf-a,1,oak,HCA-1",
        ),
    ];
    for text in texts
        .map(Vec::from)
        .into_iter()
        .chain([utf16(&text.replace(',', "\t"))])
    {
        assert_eq!(cables(&clean(&text)), CABLES, "{}", text.escape_ascii());
    }
}

#[test]
fn columns_are_found_by_their_usual_headings() {
    for headings in [
        "#StartDevice,StartPort,EndDevice,EndPort",
        "#Fields:StartDevice,StartPort,EndDevice,EndPort",
        "From,From Port,To,To Port",
        "A-End Device,A-End Port,Z-End Device,Z-End Port",
        "Device A,Port A,Device B,Port B",
        "src_host,src_interface,dst_switch,dst_interface",
        "Name,HCA/Port,Name,Port",
        "Node 1,Port 1,Node 2,Port 2",
        "Host,HCA,Switch,Port",
        "description,port,peer_description,peer_port",
    ] {
        assert_eq!(
            cables(&clean(format!("{headings}\n{ROWS}"))),
            CABLES,
            "{headings}"
        );
    }
    let shuffled = "Switch,Host,Length,Host Port,Switch Port\nleaf-a,oak,3m,HCA-1,1";
    assert_eq!(cables(&clean(shuffled)), CABLES[..1]);
    let both = "Host,Adapter,Host Port,Switch,Switch Port\noak,mlx5_0,2,leaf,1";
    assert_eq!(cables(&clean(both)), ["<leaf>[1] oak mlx5_0[2]"]);
    assert_fails(
        "Name,Port,Name,Port,Name,Port\n",
        "f:1: it is not clear whether the column `Name`",
    );
}

#[test]
fn unusual_columns_can_be_named() {
    let (text, columns) = (
        format!(
            "Nr,Gerät,Buchse,Nach,Buchse\n7,{}",
            ROWS.replacen('\n', "\n8,", 1)
        ),
        "GERÄT, Buchse,nach,buchse",
    );
    let loaded = read_stream(
        Path::new("f"),
        text.as_bytes(),
        Some(&columns.parse().unwrap()),
    );
    assert_eq!(cables(&loaded.unwrap().topology), CABLES);
    assert!("a,b,c".parse::<madrigal_topology::Columns>().is_err());
}

fn numbers(labels: &[&str], fabric: Option<&Topology>) -> Vec<u8> {
    let rows = labels
        .iter()
        .enumerate()
        .map(|(host, label)| format!("h{host},HCA-1,leaf,{label}\n"));
    let alone = clean(plan(&rows.collect::<String>()));
    let fitted = fabric.map(|it| alone.fitted_to(it).unwrap().topology);
    let plan = fitted.unwrap_or(alone);
    let hosts = plan.nodes().filter(|it| it.is_host());
    hosts
        .map(|it| it.main_port().peer().unwrap().number())
        .collect()
}

#[test]
fn front_panel_labels_become_port_numbers() {
    assert_eq!(
        numbers(&["1/1/1", "1/2/1", "Port 1/32/2"], None),
        [1, 3, 64]
    );
    assert_eq!(
        numbers(&["1/1/1/2", "1/32/2/2", "1/2/1"], None),
        [2, 128, 5]
    );
    assert_eq!(numbers(&["1/2", "3/1", "5"], None), [2, 5, 9]);
    assert_eq!(numbers(&["1/2", "IB1/36"], None), [2, 36]);
    assert_eq!(numbers(&["1/5", "1/2/2"], None), [9, 4]);
    let split = clean("Switch 129 \"MF0;LEAF:MQM9700/U1\"");
    assert_eq!(numbers(&["1/1/1", "1/2/1"], Some(&split)), [1, 5]);
}

#[test]
fn a_blade_is_a_chip_of_its_director() {
    for label in ["Blade 3_Port 2/17", "L03/U2/P17", "L3/2/17"] {
        let fabric = clean(plan(&format!("edge,21,core,{label}")));
        assert_eq!(cables(&fabric), ["<core/L03/U2>[17] <edge>[21]"]);
    }
}

#[test]
fn switches_are_told_from_hosts_without_being_declared() {
    let rows = "a,1,s1,1\nb,1,s2,1\ns1,2,top,1\ns2,2,top,2\n";
    let named = rows.replace("a,1", "a,mlx5_0").replace("b,1", "b,mlx5_0");
    let switches = |text: String| {
        let fabric = clean(text);
        let switches = fabric.nodes().filter(|it| it.is_switch());
        Vec::from_iter(switches.map(|it| it.description().into_owned()))
    };
    assert_eq!(switches(plan(&named)), ["s1", "s2", "top"]);
    assert_eq!(
        switches(plan(&rows.replace("top", "spine"))),
        ["s1", "s2", "spine"]
    );
    assert_eq!(
        cables(&clean("Switch 4 \"s\"\n[1] \"a\"\n[2] \"a\"[2]")),
        ["<s>[1] a[1]", "<s>[2] a[2]"]
    );
    assert_fails(
        "Switch 36 \"s\"\n[1] \"spnie\"[19]",
        "f:2: the peer `spnie` is not defined",
    );
}

#[test]
fn racks_units_and_rates_are_kept() {
    let fabric = clean(
        "Rack,U,Name,Port,Rack,U,Name,Port,Speed\nR1,7,oak,1,R2,,leaf,1/2/1,4xNDR\n,,elm,1,,,leaf,1/2/2,400G",
    );
    let location = |name| fabric.location(fabric.find(name).unwrap());
    assert_eq!(
        ["oak", "leaf", "elm"].map(location),
        [Some("rack R1, unit 7"), Some("rack R2"), None]
    );
    assert_eq!(
        [rate(&fabric, "oak", 1), rate(&fabric, "elm", 1)],
        ["4xNDR", "?????"]
    );
}

#[test]
fn ibdm_files_are_plans() {
    let fabric = clean(
        "# hall 2\nMQM8700 leaf CFG: main=4x\n  P1 -4x-50G-> HCA_2 oak U2/P1\n  P2 -> Cougar elm P2\n\nCougar elm\n  P2 -> MQM8700 leaf P2\n",
    );
    assert_eq!(
        cables(&fabric),
        ["<leaf>[1] oak HCA-2[1]", "<leaf>[2] elm[2]"]
    );
    assert_eq!(
        [rate(&fabric, "leaf", 1), rate(&fabric, "leaf", 2)],
        ["4xHDR", "?????"]
    );
    assert_fails(
        "SW a\n P1 -> SW b P1\n P2 -> b P2",
        "f:3: expected `PORT -> TYPE NAME PORT`",
    );
}

#[test]
fn a_bad_row_gets_its_number_and_the_cause() {
    for (row, cause) in [
        ("leaf-a,2,,", "the cable's second end is missing"),
        (",2,leaf-b,2", "the cable's first end has no device"),
        ("leaf-a,2,elm", "the cable's second end, `elm`, has no port"),
        (
            "elm,1,LEAF-A,P34",
            "port 34 of `leaf-a` is used twice: here, and in row 3",
        ),
        ("leaf-a,2,leaf-a,2", "port 2 of `leaf-a` is used twice"),
        (
            "elm,1,leaf-a,left",
            "`left` is no known label of a port of `leaf-a`; write",
        ),
        ("elm,1,leaf-a,P300", "`P300` is no known label"),
        ("elm,1,leaf-a,0", "`0` is no known label"),
        ("elm,1,leaf-a,Prot3", "`Prot3` is no known label"),
        (
            "elm,1,leaf-a,01/02/2001",
            "`01/02/2001` is no known label of a port of `leaf-a`; a spreadsheet has made a date",
        ),
        (
            "elm,1,leaf-a,1/200/2",
            "the port of `leaf-a` is past port 255",
        ),
        (
            "elm,1,leaf-a,2,\"5 m\nfir,1,leaf-a,3",
            "a quote is not closed",
        ),
    ] {
        for line_end in ["\n", "\r\n"] {
            let text = plan(&format!("\n{ROWS}\n{row}\n")).replace('\n', line_end);
            assert_fails(text, &format!("f:6: {cause}"));
        }
    }
    assert_fails(HEADINGS, "f: the plan has no cables");
}

#[test]
fn rows_that_are_no_cables_are_counted_and_named() {
    let text = format!(
        "{HEADINGS},Type\nRack 1\n{ROWS}oak,eth0,tor,Eth1/1,Ethernet\n#elm,1,leaf-a,1\nTotal,,,,2"
    );
    let loaded = load(text);
    assert_eq!(cables(&loaded.topology), CABLES);
    let warnings = Vec::from_iter(loaded.warnings.iter().map(|it| it.cause()));
    let expected = [
        "left out 3 rows of titles, totals or comments: row 2, row 6, row 7",
        "left out 1 row of other networks or unused ports: row 5",
    ];
    assert_eq!(warnings, expected);
}
