//! The diagnostics of conda-forge's rdma-core, each started by `sim run` as it comes.
//!
//! They are newer than Debian's, and each has an RPATH to a libibumad of its own.

use std::path::PathBuf;

use madrigal_test_support::{repository, skip};

use crate::fabric::{Running, assert_has, field, sim_run};

const SCENARIO: &str = "0s set-counter leaf002 7 SymbolErrorCounter 1234
                        0s set-counter leaf002 7 PortXmitData 5000000000
                        0s link-down leaf001 19";

/// Both ends of 40 hosts' cables and of 18 from each of 3 leaves, but for the one that is down.
const LINKED_PORTS: usize = 2 * (40 + 3 * 18 - 1);

/// The folder of the tools.
struct Tools(PathBuf);

impl Tools {
    /// Those in the environment that `MADRIGAL_RDMA_CORE` names, or else in `target/rdma-core`.
    fn find() -> Option<Tools> {
        let named = std::env::var_os("MADRIGAL_RDMA_CORE").map(PathBuf::from);
        let prefix = named.unwrap_or_else(|| repository().join("target/rdma-core"));
        if !prefix.join("sbin/ibstat").is_file() {
            let prefix = prefix.display();
            skip(&format!(
                "it needs `micromamba create -p {prefix} -c conda-forge rdma-core`"
            ));
            return None;
        }
        Some(Tools(prefix.join("sbin")))
    }

    /// Runs a line of words on a new `fat-tree:40`.
    fn try_run(&self, line: &str) -> Result<String, String> {
        let scenario = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&scenario, SCENARIO).unwrap();
        let mut words = line.split(' ');
        let mut command = sim_run(&["fat-tree:40", "--scenario"]);
        command.arg(scenario.path()).arg("--");
        command.arg(self.0.join(words.next().unwrap())).args(words);
        Running::start(&mut command).finish()
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.try_run(line).unwrap()
    }
}

#[test]
fn conda_forges_tools_find_the_simulated_node_and_its_fabric() {
    let Some(tools) = Tools::find() else {
        return;
    };
    let host = tools.run("ibstat");
    assert_has(&host, "CA 'sim0'");
    assert_eq!(
        ["Port GUID", "State", "Rate", "Base lid"].map(|name| field(&host, name)),
        ["0x0200000100000011", "Active", "40", "1"]
    );
    let found = tools.run("ibnetdiscover");
    assert_eq!(found.matches("\nCa\t").count(), 40);
    assert_eq!(found.matches("4xQDR").count(), LINKED_PORTS);
    let links = tools.run("iblinkinfo");
    assert_eq!(links.matches("Active/  LinkUp").count(), LINKED_PORTS);
    assert_eq!(tools.run("ibswitches").matches("ports 36").count(), 5);
    assert_has(&tools.run("ibroute 41"), "45 valid lids dumped");
    assert_has(&tools.run("ibtracert 1 40"), "\"leaf003\"");
}

#[test]
fn conda_forges_tools_query_agents_and_the_administrator() {
    let Some(tools) = Tools::find() else {
        return;
    };
    for (query, name, value) in [
        ("smpquery nd 43", "Node Description", "leaf003"),
        (
            "smpquery -D nd 0,1,2",
            "Node Description",
            "host00002 HCA-1",
        ),
        ("smpquery pi 41 19", "LinkState", "Down"),
        ("perfquery 42 7", "SymbolErrorCounter", "1234"),
        ("perfquery -x 42 7", "PortXmitData", "5000000000"),
        ("saquery 43", "NodeDescription", "leaf003"),
        ("saquery --src-to-dst 1:40", "dgid", "fe80::200:1:0:281"),
    ] {
        assert_eq!(field(&tools.run(query), name), value, "{query}");
    }
    let nodes = tools.run("saquery NR");
    assert_eq!(nodes.matches("NodeRecord dump").count(), 45);
    assert_has(&tools.run("sminfo"), "sm lid 1 sm guid 0x200000100000011");
    let errors = tools.try_run("ibqueryerrors").unwrap_err();
    assert_has(
        &errors,
        "GUID 0x2000002000002a0 port 7: [SymbolErrorCounter == 1234",
    );
    assert_has(&errors, "45 nodes checked");
}

#[test]
fn conda_forges_tools_read_xdr() {
    let Some(tools) = Tools::find() else {
        return;
    };
    let mut command = sim_run(&["xdr:2", "--"]);
    let found = Running::start(command.arg(tools.0.join("ibnetdiscover"))).succeed();
    assert_has(&found, "1xXDR");
    assert!(!found.contains("???"), "{found}");
}
