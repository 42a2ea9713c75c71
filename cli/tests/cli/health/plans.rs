//! `madrigal diff` with cabling plans and dumps.

use std::fs::File;
use std::io::Write;

use madrigal::topology::{self, Port};

use super::wiring::Wiring;
use super::{Scratch, TREE, briefly, rows, sample};
use crate::{Run, command, madrigal};

const HEADINGS: &str = "Source Device,Source Port,Dest Device,Dest Port\n";

/// A generated fabric as a plan, with each end as `cells` writes it.
fn plan_of(source: &str, cells: impl Fn(Port) -> String) -> String {
    let fabric = topology::load(source).unwrap().topology;
    let rows = fabric
        .links()
        .map(|(a, b)| format!("{},{}\n", cells(a), cells(b)));
    HEADINGS.to_owned() + &rows.collect::<String>()
}

fn by_name(port: Port) -> String {
    match port.node().description().split_once(' ') {
        Some((host, adapter)) => format!("{host},{adapter}"),
        None => format!("{},{}", port.node().description(), port.number()),
    }
}

/// Compares the text of a plan with that of a fabric.
fn compare(plan: impl AsRef<[u8]>, fabric: impl AsRef<[u8]>) -> Run {
    let scratch = Scratch::new();
    madrigal(&[
        "diff",
        &scratch.file("plan", plan),
        &scratch.file("fabric", fabric),
        "--json",
    ])
}

fn text_of(source: &str) -> String {
    madrigal(&["--sim", source, "discover"]).done().stdout
}

#[test]
fn a_fabric_agrees_with_each_of_its_plans_and_dumps() {
    let (good, scratch) = (sample("good.topo"), Scratch::new());
    let own = scratch.file(
        "own.csv",
        madrigal(&["--sim", &good, "discover", "--csv"])
            .done()
            .stdout,
    );
    let files = [
        "plan.ndt.csv",
        "plan.spreadsheet.csv",
        "plan.ibdm.topo",
        "good.iblinkinfo",
        "good.ports",
    ];
    for file in files.map(sample).iter().chain([&own]) {
        let run = madrigal(&["--sim", &good, "diff", file]).done();
        assert!(
            run.stderr.ends_with("0 changes\n") && !run.stderr.contains("place"),
            "{run:?}"
        );
        madrigal(&["diff", &good, file]).done();
        madrigal(&["diff", &sample("plan.ndt.csv"), file]).done();
        madrigal(&["--sim", file, "diff", &sample("plan.spreadsheet.csv")]).done();
    }
}

#[test]
fn a_plan_needs_no_aggregation_nodes_and_no_records_of_hosts() {
    for plan in ["plan-without-sharp.topo", "plan-switch-lines-only.topo"] {
        let run = madrigal(&[
            "--sim",
            &sample("split-with-sharp.topo"),
            "diff",
            &sample(plan),
        ]);
        assert_eq!(run.done().stderr, "madrigal: 0 changes\n");
    }
}

#[test]
fn strangers_are_named_and_what_is_matched_by_place_is_counted() {
    let run = madrigal(&[
        "--sim",
        &sample("strangers.topo"),
        "diff",
        &sample("strangers-plan.topo"),
        "--json",
    ])
    .exited(4);
    assert_eq!(
        briefly(&run),
        [
            "node_renamed storage07/1 leaf1/2",
            "node_renamed storage07/1 leaf1/3"
        ]
    );
    assert_eq!(run.json_lines()[0]["matched_by_place"], 2);
    assert!(run.stderr.contains("2 nodes matched only by place"));
}

#[test]
fn a_plan_with_no_name_in_common_draws_only_the_moves_that_there_are() {
    let plan = Wiring::of(TREE)
        .plan()
        .replace("host", "n")
        .replace("leaf", "l")
        .replace("spine", "s");
    let moves = |tree: &mut Wiring| {
        let run = compare(&plan, tree.text()).exited(4);
        assert_eq!(run.json_lines()[0]["matched_by_place"], 78);
        let mut changes = briefly(&run);
        changes.retain(|it| !it.starts_with("node_renamed"));
        changes
    };
    assert_eq!(moves(&mut Wiring::of(TREE)), [""; 0]);
    let swapped = moves(
        Wiring::of(TREE)
            .plug((73, 19), (78, 1))
            .plug((73, 28), (77, 1)),
    );
    assert_eq!(
        swapped,
        [
            "cable_moved spine02/1 leaf001/19",
            "cable_moved spine01/1 leaf001/28"
        ]
    );
}

#[test]
fn a_move_says_which_end_goes_from_where_to_where() {
    let plan = "Rack,U,Name,Port,Rack,U,Name,Port\nR1,7,oak,mlx5_0,R2,40,leaf,1/2/1\nR3,9,elm,mlx5_0,R2,40,leaf,1/1/2";
    let run = compare(plan, "Switch 64 \"MF0;leaf:MQM9700/U1\"\n[9] \"oak HCA-1\"").exited(4);
    let leaf = "0x0000000000200000 \"MF0;leaf:MQM9700/U1\"";
    let order = format!(
        "move the end in {leaf} port 9 (rack R2, unit 40) to {leaf} port 3 (rack R2, unit 40, port 1/2/1)"
    );
    assert_eq!(
        rows(&run)[0]["message"],
        "gone (elm mlx5_0: rack R3, unit 9; leaf: rack R2, unit 40, port 1/1/2)"
    );
    assert_eq!(rows(&run)[1]["message"], order);
}

#[test]
fn crossed_adapters_of_one_server_are_two_moves() {
    let crossed = text_of("rails:4")
        .replace("gpu0002 mlx5_1", "?")
        .replace("gpu0002 mlx5_2", "gpu0002 mlx5_1")
        .replace('?', "gpu0002 mlx5_2");
    let expected = [
        "cable_moved gpu0002 mlx5_1/1 leaf001-rail2/2",
        "cable_moved gpu0002 mlx5_2/1 leaf001-rail1/2",
    ];
    assert_eq!(
        briefly(&compare(plan_of("rails:4", by_name), crossed)),
        expected
    );
}

#[test]
fn numbered_ports_of_a_server_are_its_adapters() {
    let numbered = |port: Port| match port.node().description().split_once(" mlx5_") {
        Some((host, index)) => format!("{host},{}", index.parse::<u8>().unwrap() + 1),
        None => by_name(port),
    };
    let (plan, fabric) = (plan_of("rails:4", numbered), text_of("rails:4"));
    assert_eq!(
        compare(&plan, &fabric).done().json_lines()[0]["matched_by_place"],
        32
    );
    let swapped = fabric
        .replace("gpu0002 mlx5_1", "?")
        .replace("gpu0003 mlx5_1", "gpu0002 mlx5_1")
        .replace('?', "gpu0003 mlx5_1");
    let expected = [
        "cable_moved gpu0002 mlx5_1/1 leaf001-rail1/3",
        "cable_moved gpu0003 mlx5_1/1 leaf001-rail1/2",
    ];
    assert_eq!(briefly(&compare(&plan, swapped)), expected);
}

#[test]
fn one_row_is_all_the_planes_of_its_cable() {
    let first_plane = plan_of("xdr:80", by_name).replace("/U1", "");
    let plan: String = first_plane
        .split_inclusive('\n')
        .filter(|row| !row.contains("/U"))
        .collect();
    compare(plan, text_of("xdr:80")).done();
}

#[test]
fn a_directors_blades_are_matched_or_their_rows_named() {
    let fabric = std::fs::read_to_string(sample("spare-line-card.topo")).unwrap();
    let topology = topology::parse("f", fabric.as_bytes()).unwrap().topology;
    let end = |port: Port| match port.node().short_name().filter(|it| it.is_on_blade()) {
        Some(name) => format!("big,Blade {}_Port 1/{}", &name.part[1..3], port.number()),
        None => by_name(port),
    };
    let rows = topology
        .links()
        .map(|(a, b)| format!("{},{}\n", end(a), end(b)));
    let plan = HEADINGS.to_owned()
        + &rows
            .filter(|row| row.matches("big").count() < 2)
            .collect::<String>();
    compare(&plan, &fabric).done();
    let moved = compare(plan.replace("01_Port 1/1", "01_Port 1/2"), &fabric).exited(4);
    assert_eq!(
        briefly(&moved),
        ["cable_moved edge-1/36 MF0;big:DIR/L01/U1/1"]
    );

    let run = compare(&plan, fabric.replace("MF0;big:DIR", "chip")).exited(3);
    assert_eq!(briefly(&run), [""; 0]);
    assert_eq!(run.json_lines()[0]["unplaced"].as_array().unwrap().len(), 2);
    assert!(
        run.stderr
            .contains("2 rows of the plan could not be placed:\nmadrigal: row "),
        "{run:?}"
    );
}

#[test]
fn unusual_headings_are_named_in_an_option() {
    let scratch = Scratch::new();
    let plan = plan_of(TREE, by_name).replace(HEADINGS, "Von,Buchse,Nach,Buchse\n");
    let plan = scratch.file("plan.csv", plan);
    assert!(
        madrigal(&["diff", &plan, TREE])
            .exited(1)
            .stderr
            .contains("--columns")
    );
    madrigal(&["diff", &plan, TREE, "--columns", "Von,Buchse,Nach,Buchse"]).done();
}

#[test]
fn any_file_may_be_gzipped_or_come_on_standard_input() {
    let (good, scratch) = (sample("good.topo"), Scratch::new());
    madrigal(&["--sim", &good, "snapshot", &scratch.path("snapshot")]).done();
    for file in [
        scratch.path("snapshot"),
        sample("plan.ndt.csv"),
        sample("good.iblinkinfo"),
    ] {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(&std::fs::read(&file).unwrap()).unwrap();
        let packed = scratch.file("packed", packer.finish().unwrap());
        madrigal(&["diff", &good, &packed]).done();
        for input in [&file, &packed] {
            Run::of(
                command()
                    .args(["diff", &good, "-"])
                    .stdin(File::open(input).unwrap()),
            )
            .done();
        }
    }
}
