//! What the stock tools write of a fabric is that fabric.

use madrigal_test_support::{have_program, repository};

use crate::fabric::{Fabric, assert_has};
use crate::manager::prepare;

/// Saves what `line` prints in the scratch folder.
fn save(fabric: &Fabric, line: &str, name: &str) {
    std::fs::write(fabric.scratch().join(name), fabric.run(line)).unwrap();
}

#[test]
fn each_dump_compares_with_its_fabric_as_no_change() {
    let site = repository().join("cli/tests/cli/site.topo");
    for source in [site.to_str().unwrap(), "rails:3", "fat-tree:40"] {
        let Some(fabric) = prepare(&["--blank", source]) else {
            return;
        };
        fabric.run("opensm -Fopensm.conf --log_file opensm.log --once -D 0x43 --dump_files_dir .");
        save(&fabric, "ibnetdiscover -p", "ports");
        save(&fabric, "iblinkinfo", "links");
        save(&fabric, "iblinkinfo -l", "lines");
        save(&fabric, "iblinkinfo -l --switches-only", "switches");
        for dump in ["ports", "links", "lines", "switches", "opensm-subnet.lst"] {
            assert_has(
                &fabric.run(&format!("madrigal diff {dump}")),
                "madrigal: 0 changes",
            );
        }
        save(&fabric, "dump_fts", "tables");
        let [first, others @ ..] = ["opensm.fdbs", "opensm-lfts.dump", "tables"].map(|name| {
            let mut tables = madrigal::topology::load_tables(fabric.scratch().join(name)).unwrap();
            tables.sort();
            tables
        });
        assert!(
            first.len() > 1 && others.iter().all(|it| *it == first),
            "{source}"
        );
    }
}

#[test]
fn a_name_map_gives_the_names_that_it_gives_the_stock_tools() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let hosts = (2..6_u64).map(|host| 0x0200_0001_0000_0000 + 16 * host);
    let [a, b, c, d] = Vec::from_iter(hosts).try_into().unwrap();
    let map = format!(
        "{a:#x} \"one\" rack 1, \"top\"\n  {b} \"two\n0{c:o}\tthree\n+{d:#X} \"four\"#\n0x1ffffffffffffffff \"none\"\n"
    );
    std::fs::write(fabric.scratch().join("map"), map).unwrap();
    for program in ["ibnetdiscover", "madrigal discover"] {
        let text = fabric.run(&format!("{program} --node-name-map map"));
        for name in ["one", "two", "three", "four"] {
            assert_has(&text, &format!("# \"{name}\" lid"));
        }
    }
}

#[test]
fn ibdiagnets_list_and_topology_are_those_of_the_fabric() {
    if !have_program("ibdiagnet", "ibutils") {
        return;
    }
    let fabric = Fabric::start(&["fat-tree:20"]);
    fabric.run("ibdiagnet -o . -wt written.topo");
    for file in ["ibdiagnet.lst", "written.topo"] {
        assert_has(
            &fabric.run(&format!("madrigal diff {file}")),
            "madrigal: 0 changes",
        );
    }
    let tables = madrigal::topology::load_tables(fabric.scratch().join("ibdiagnet.fdbs")).unwrap();
    assert_eq!(
        Vec::from_iter(tables.iter().map(|(_, ports)| ports.len())),
        [24; 3]
    );
}
