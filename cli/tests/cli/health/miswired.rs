//! What `check` finds of wrong cables without a plan.

use madrigal::health::{Kind, check};
use madrigal::snapshot::Snapshot;
use madrigal::topology::{self, Topology, TopologyBuilder};

type End<'a> = (&'a str, u8);

fn findings(topology: Topology) -> Vec<String> {
    let findings = check(&Snapshot::plan(topology)).findings.into_iter();
    let miswired = findings.filter(|it| it.kind == Kind::MISWIRED);
    miswired
        .map(|it| format!("{}: {}", it.location.description, it.message))
        .collect()
}

/// The findings once the `pulled` cables are out, and each pair of ports has swapped its peers.
fn rewired(source: &str, pulled: &[End], swapped: &[[End; 2]]) -> Vec<String> {
    let whole = topology::load(source).unwrap().topology;
    let port = |&(name, number): &End| whole.find(name).unwrap().port(number).unwrap().id();
    let mut builder = TopologyBuilder::resume(whole.clone());
    for near in pulled.iter().map(port) {
        let far = builder.disconnect(near).unwrap();
        for end in [near, far] {
            builder.set_rate(
                end,
                madrigal::wire::LinkWidth::Unknown(0),
                madrigal::wire::LinkSpeed::Unknown,
            );
        }
    }
    for [a, b] in swapped.iter().map(|pair| pair.each_ref().map(port)) {
        let [was_a, was_b] = [a, b].map(|end| builder.disconnect(end).unwrap());
        builder.connect(a, was_b).unwrap();
        builder.connect(b, was_a).unwrap();
    }
    findings(builder.finish())
}

/// A plan with `rows` of `DEVICE,PORT,DEVICE,PORT`.
fn of_rows(rows: impl IntoIterator<Item = String>) -> Vec<String> {
    let text = "From,Port,To,Port\n".to_owned() + &Vec::from_iter(rows).join("\n");
    findings(topology::parse("f", text.as_bytes()).unwrap().topology)
}

/// A leaf with so many hosts, and so many cables to each of the spines.
fn leaf(index: usize, hosts: usize, uplinks: &[usize]) -> Vec<String> {
    let hosts = (1..=hosts).map(|port| format!("n{index}-{port},HCA-1,leaf{index},{port}"));
    let uplinks = uplinks.iter().enumerate().flat_map(|(spine, &count)| {
        (1..=count).map(move |it| {
            format!(
                "leaf{index},{},spine{spine},{}",
                20 + 4 * spine + it,
                4 * index + it
            )
        })
    });
    hosts.chain(uplinks).collect()
}

#[test]
fn generated_fabrics_of_any_size_draw_none() {
    let sizes = [
        ("fat-tree", &[1, 19, 37, 55, 100, 648, 649, 1000][..]),
        ("rails", &[1, 5, 33, 257]),
        ("dragonfly", &[6, 20, 72, 400]),
        ("xdr", &[3, 80, 300]),
    ];
    for (shape, size) in sizes
        .iter()
        .flat_map(|(shape, sizes)| sizes.iter().map(move |it| (shape, it)))
    {
        assert_eq!(
            rewired(&format!("{shape}:{size}"), &[], &[]),
            [""; 0],
            "{shape}:{size}"
        );
    }
}

#[test]
fn crossed_rails_are_one_finding_with_its_moves() {
    let found = rewired(
        "rails:40",
        &[],
        &[[("gpu0007 mlx5_2", 1), ("gpu0007 mlx5_3", 1)]],
    );
    let expected = "gpu0007 mlx5_2: gpu0007 has crossed rails; to match 31 neighbours, move mlx5_2 from \
        leaf001-rail3 to leaf001-rail2, and mlx5_3 from leaf001-rail2 to leaf001-rail3";
    assert_eq!(found, [expected]);
    assert_eq!(
        rewired(
            "rails:40",
            &[],
            &[[("gpu0007 mlx5_2", 1), ("gpu0008 mlx5_2", 1)]]
        ),
        [""; 0]
    );
}

#[test]
fn a_server_that_lacks_an_adapter_is_named_even_if_its_whole_unit_does() {
    let expected = "gpu0007 mlx5_0: gpu0007 has 7 cables, where 31 servers like it have 8; it lacks mlx5_2, which would be on leaf001-rail2";
    assert_eq!(
        rewired("rails:40", &[("gpu0007 mlx5_2", 1)], &[]),
        [expected]
    );
    let unit = Vec::from_iter((33..=40).map(|it| format!("gpu00{it} mlx5_4")));
    let found = rewired(
        "rails:40",
        &Vec::from_iter(unit.iter().map(|it| (&**it, 1))),
        &[],
    );
    assert!(
        found.len() == 8 && found.iter().all(|it| it.ends_with("lacks mlx5_4")),
        "{found:?}"
    );
}

#[test]
fn cables_between_the_wrong_levels_are_named_and_no_others() {
    let found = rewired("fat-tree:108", &[], &[[("leaf001", 19), ("spine02", 7)]]);
    let kinds = Vec::from_iter(found.iter().map(|it| it.split([':', ',']).nth(1).unwrap()));
    assert_eq!(
        kinds,
        [" joins a leaf to a leaf", " joins a spine to a spine"]
    );
    let found = rewired(
        "fat-tree:1296",
        &[],
        &[[("leaf001", 19), ("spine02-01", 19)]],
    );
    let kinds = Vec::from_iter(found.iter().map(|it| it.split([':', ',']).nth(1).unwrap()));
    assert_eq!(
        kinds,
        [
            " joins a leaf to a core switch",
            " joins a spine to a spine"
        ]
    );
}

#[test]
fn a_leaf_with_fewer_uplinks_is_told_which_it_lacks() {
    let expected = "leaf002: has 17 uplinks, where 3 leaves like it have 18; it lacks 1 to spine01";
    assert_eq!(rewired("fat-tree:72", &[("leaf002", 20)], &[]), [expected]);
}

#[test]
fn what_is_irregular_by_design_draws_none() {
    let tree = || (0..6).flat_map(|index| leaf(index, 16, &[2; 4]));
    let small_and_even = [leaf(6, 3, &[1, 1, 0, 0]), leaf(7, 16, &[1; 4])].concat();
    assert_eq!(of_rows(tree().chain(small_and_even)), [""; 0]);
    let storage_on_a_spine = (1..=8).map(|it| format!("store{it},HCA-1,spine0,{}", 50 + it));
    assert_eq!(of_rows(tree().chain(storage_on_a_spine)), [""; 0]);
    let paired_leaves = (0..3).map(|it| format!("leaf{it},19,leaf{},19", it + 3));
    assert_eq!(of_rows(tree().chain(paired_leaves)), [""; 0]);
    let grid = (0..25).flat_map(|it| {
        let right = (it % 5 < 4).then(|| format!("switch{it},2,switch{},3", it + 1));
        let below = (it < 20).then(|| format!("switch{it},4,switch{},5", it + 5));
        [Some(format!("n{it},HCA-1,switch{it},1")), right, below]
            .into_iter()
            .flatten()
    });
    assert_eq!(of_rows(grid), [""; 0]);
    let rails = (1..=8)
        .flat_map(|host| (0..4).map(move |it| format!("gpu{host},mlx5_{it},leaf{it},{host}")));
    let manager = ["ufm,mlx5_0,leaf2,9".into(), "ufm,mlx5_1,leaf3,9".into()];
    assert_eq!(of_rows(rails.chain(manager)), [""; 0]);
}

#[test]
fn a_finding_in_a_plan_has_its_rack() {
    let rows = (0..4).flat_map(|index| leaf(index, 4, &[2, 1 + index.min(1)]));
    let text = String::from_iter(rows.map(|row| format!("{row},R7\n")));
    let plan = topology::parse("f", format!("From,Port,To,Port,Rack\n{text}").as_bytes());
    let expected =
        "leaf0: has 3 uplinks, where 3 leaves like it have 4; it lacks 1 to spine1 (rack R7)";
    assert_eq!(findings(plan.unwrap().topology), [expected]);
}
