//! What `ibnetdiscover -p` prints.

use madrigal_topology::{Topology, parse, read_stream};
use madrigal_wire::{Guid, Lid, NodeType};

use crate::{load, rate, written};

const LIST: &str = "\
DR path slid 0; dlid 0; 0,1 -> new switch
RT     9  1 0x00aa000000000051 4x SDR - SW     1  2 0x00aa000000000010 ( 'gate' - 'leaf a' )
CA     4  2 0x00aa000000000042 4x FDR10 - SW     1  5 0x00aa000000000010 ( 'it's' - 'x' - 'leaf a' )
CA     3  1 0x00aa000000000041 1x DDR - SW     1  4 0x00aa000000000010 ( 'it's' - 'x' - 'leaf a' )
SW     1  6 0x00aa000000000010 4x ???                                    'leaf a'
SW     1  5 0x00aa000000000010 4x FDR10 - CA     4  2 0x00aa000000000042 ( 'leaf a' - 'it's' - 'x' )
SW     1  4 0x00aa000000000010 1x DDR - CA     3  1 0x00aa000000000041 ( 'leaf a' - 'it's' - 'x' )
SW     1  3 0x00aa000000000010 4x HDR - CA     2  1 0x00aa000000000021 ( 'leaf a' - 'oak \"1\"' )
SW     1  2 0x00aa000000000010 4x SDR - RT     9  1 0x00aa000000000051 ( 'leaf a' - 'gate' )
SW     1  1 0x00aa000000000010 ?? undefined (0)                                    'leaf a'
CA     2  1 0x00aa000000000021 4x HDR - SW     1  3 0x00aa000000000010 ( 'oak \"1\"' - 'leaf a' )
";

fn listed(text: &str) -> Topology {
    let loaded = load(text);
    let [warning] = &loaded.warnings[..] else {
        panic!("{:?}", loaded.warnings);
    };
    assert!(warning.cause().contains("no node GUIDs"));
    loaded.topology
}

#[test]
fn a_list_gives_nodes_cables_and_addresses() {
    let fabric = listed(LIST);
    assert_eq!((fabric.node_count(), fabric.link_count()), (4, 4));
    assert_eq!(fabric.origin().unwrap().node().description(), "oak \"1\"");
    let leaf = fabric.find("leaf a").unwrap();
    assert_eq!(
        (leaf.guid(), leaf.lid(), leaf.port_count()),
        (Guid(0xaa000000000010), Lid(1), 6)
    );
    let second = fabric.find("it's' - 'x").unwrap().port(2).unwrap();
    assert_eq!(
        (second.guid(), second.lid()),
        (Guid(0xaa000000000042), Lid(4))
    );
    assert_eq!(second.peer().unwrap().number(), 5);
    assert_eq!(fabric.find("9").unwrap().node_type(), NodeType::Router);
    let rates = [3, 4, 5].map(|port| rate(&fabric, "leaf a", port));
    assert_eq!(rates, ["4xHDR", "1xDDR", "4xFDR10"]);
}

#[test]
fn an_untidy_list_loads_like_a_clean_one() {
    let untidy = LIST
        .replace("     ", "\t")
        .replace(" - ", "  -  ")
        .replace("s'  -  'x", "s' - 'x");
    let untidy = format!(
        "\u{feff}$ ibnetdiscover -p\r\n{}",
        untidy.replace('\n', "\x1b[0m \r\n")
    );
    assert_eq!(written(&listed(&untidy)), written(&listed(LIST)));
}

#[test]
fn a_damaged_list_is_refused_at_its_line() {
    let last = LIST.lines().last().unwrap();
    for (text, line, cause) in [
        (
            LIST.replace(last, ""),
            8,
            "port 1 of 0x00aa000000000021, has no line",
        ),
        (LIST[..LIST.len() - 6].to_owned(), 11, "cut short"),
        (format!("{LIST}{last}"), 12, "already listed at line 11"),
        (
            LIST.replacen("1  2 0x", "1  3 0x", 1),
            2,
            "line 8 says otherwise",
        ),
        (LIST.replacen("9  1", "9  0", 1), 2, "a port number"),
        (LIST.replacen("9  1", "65536  1", 1), 2, "a LID"),
        (LIST.replacen("4x SDR", "4x ZDR", 1), 2, "ZDR"),
        (LIST.replace("SDR -", "SDR \u{2013}"), 2, "a plain `-`"),
        (LIST.replace("4x SDR", "4xSDR"), 2, "a width, a speed"),
    ] {
        let error = parse("f", text.as_bytes()).unwrap_err();
        assert!(
            error.line() == Some(line) && error.cause().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_list_loads_from_a_pipe() {
    let piped = read_stream("f".as_ref(), LIST.as_bytes(), None).unwrap();
    assert_eq!(written(&piped.topology), written(&listed(LIST)));
}

#[test]
fn odd_lines_inside_a_list_draw_a_warning() {
    let paged = load(LIST.replace("SW     1  6", "--More--SW     1  6"));
    let warning = paged.warnings[0].to_string();
    assert!(warning.starts_with("f:5: skipped `--More--"), "{warning}");

    let pasted = LIST.replace("it's' - 'x", "it is");
    let pasted = load(pasted.replacen("it is", "it\u{a0}is", 1));
    assert_eq!(pasted.topology.node_count(), 4);
    assert_eq!(
        pasted.warnings[0].to_string(),
        "f:6: line 3 gives this cable's ends other descriptions"
    );
}

#[test]
fn the_warnings_about_a_list_are_bounded() {
    let line = |n| format!("CA 1 1 {n:#x} 4x ??? 'host {n}'\n--More--\n");
    let warnings = load(String::from_iter((1..=100).map(line))).warnings;
    // Twenty, the count of the rest, and the two about the fabric as a whole.
    assert_eq!(warnings.len(), 23);
}
