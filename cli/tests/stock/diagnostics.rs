//! infiniband-diags and ibdiagnet on a fabric with no subnet manager but the simulator's own.

use madrigal_test_support::have_program;

use crate::fabric::{Fabric, assert_has, eventually, field};

/// Both ends of 40 hosts' cables and of 18 from each of 3 leaves.
const CABLED_PORTS: usize = 2 * (40 + 3 * 18);

#[test]
fn ibstat_describes_the_node_that_a_program_runs_on() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let host = fabric.run("ibstat");
    let expected = [
        ("CA type", "MT26428"),
        ("Node GUID", "0x0200000100000010"),
        ("Port GUID", "0x0200000100000011"),
        ("State", "Active"),
        ("Physical state", "LinkUp"),
        ("Rate", "40"),
        ("Base lid", "1"),
        ("SM lid", "1"),
    ];
    assert_eq!(
        expected.map(|(name, _)| (name, field(&host, name))),
        expected
    );
    assert_eq!(
        fabric.spawn_on("7", "ibstat -p").succeed(),
        "0x0200000100000071\n"
    );
    let switch = fabric.spawn_on("spine01", "ibstat").succeed();
    assert_has(&switch, "Switch 'sim0'");
    assert_eq!(field(&switch, "Base lid"), "44");
    assert_has(
        &fabric.spawn_on("nowhere", "ibstat").finish().unwrap_err(),
        "nowhere",
    );
}

#[test]
fn ibnetdiscover_finds_the_fabric_that_was_loaded() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let lines = |text: &str| {
        let kept = text
            .lines()
            .filter(|line| !line.starts_with('#') && !line.is_empty());
        let mut lines: Vec<_> = kept.map(String::from).collect();
        lines.sort();
        lines
    };
    let found = fabric.run("ibnetdiscover");
    assert_eq!(found.matches("4xQDR").count(), CABLED_PORTS);
    assert_has(
        &found,
        "[4]\t\"H-0200000100000280\"[1](200000100000281) \t\t# \"host00040 HCA-1\" lid 40",
    );
    assert_eq!(lines(&found), lines(&fabric.run("madrigal discover")));
    assert_eq!(
        lines(&found),
        lines(&fabric.spawn_on("spine02", "ibnetdiscover").succeed())
    );
}

#[test]
fn iblinkinfo_shows_every_link_and_the_one_that_is_down() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let active = || {
        fabric
            .run("iblinkinfo")
            .matches("10.0 Gbps Active/  LinkUp")
            .count()
    };
    assert_eq!(active(), CABLED_PORTS);
    fabric.run("madrigal sim ctl link-down leaf001 19");
    assert_eq!(active(), CABLED_PORTS - 2);
    let down = fabric.run("iblinkinfo --down -S 0x0200000200000290");
    assert_eq!(down.matches("Down/").count(), 1, "{down}");
    assert_has(&down, "41   19[");
}

#[test]
fn ibqueryerrors_finds_the_one_bad_port() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    assert_has(
        &fabric.run("ibqueryerrors"),
        "45 nodes checked, 0 bad nodes found",
    );
    fabric.run("madrigal sim ctl set-counter leaf002 7 SymbolErrorCounter 1234");
    let report = fabric.try_run("ibqueryerrors").unwrap_err();
    assert_has(
        &report,
        "GUID 0x2000002000002a0 port 7: [SymbolErrorCounter == 1234",
    );
    assert_has(&report, "45 nodes checked, 1 bad nodes found");
}

#[test]
fn ibroute_and_ibtracert_follow_the_tables() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let table = fabric.run("ibroute 41");
    assert_has(
        &table,
        "0x0012 018 : (Channel Adapter portguid 0x0200000100000121: 'host00018 HCA-1')",
    );
    assert_has(&table, "45 valid lids dumped");
    let uplink = table
        .lines()
        .find_map(|line| line.strip_prefix("0x0028 0"))
        .unwrap();
    let trace = fabric.run("ibtracert 1 40");
    let hops: Vec<_> = trace.lines().filter(|line| line.starts_with('[')).collect();
    assert_eq!(hops.len(), 4, "{trace}");
    assert!(
        hops[1].starts_with(&format!("[{}]", &uplink[..2])),
        "{trace}"
    );
    for (hop, name) in hops
        .iter()
        .zip(["leaf001", "spine", "leaf003", "host00040"])
    {
        assert_has(hop, name);
    }
}

#[test]
fn sminfo_and_smpquery_reach_nodes_by_lid_route_and_both() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let manager = fabric.run("sminfo");
    assert_has(&manager, "sm lid 1 sm guid 0x200000100000011");
    assert_has(&manager, "SMINFO_MASTER");
    let name = |target: &str| {
        field(
            &fabric.run(&format!("smpquery {target}")),
            "Node Description",
        )
        .to_owned()
    };
    assert_eq!(name("nd 43"), "leaf003");
    assert_eq!(name("-D nd 0,1,19"), "spine01");
    assert_eq!(name("-c nd 43 0,4"), "host00040 HCA-1");
    assert_eq!(field(&fabric.run("smpquery ni 43"), "NumPorts"), "36");
    assert_eq!(field(&fabric.run("smpquery si 43"), "LinearFdbTop"), "45");
    assert_eq!(field(&fabric.run("smpquery pi 43 5"), "LinkState"), "Down");
    assert_has(
        &fabric
            .try_run("smpquery -t 20 -D nd 0,1,19,36")
            .unwrap_err(),
        "query failed",
    );
}

#[test]
fn perfquery_reads_sums_and_resets_counters() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    for change in [
        "3 PortRcvErrors 30",
        "4 PortRcvErrors 12",
        "3 PortXmitData 5000000000",
    ] {
        fabric.run(&format!("madrigal sim ctl set-counter leaf002 {change}"));
    }
    let read = |target: &str, counter| {
        field(&fabric.run(&format!("perfquery {target}")), counter).to_owned()
    };
    assert_eq!(read("42 3", "PortRcvErrors"), "30");
    assert_eq!(read("42 3", "PortXmitData"), u32::MAX.to_string());
    assert_eq!(read("-x 42 3", "PortXmitData"), "5000000000");
    assert_eq!(read("-a 42", "PortRcvErrors"), "42");
    fabric.run("perfquery -R 42 3");
    assert_eq!(read("42 3", "PortRcvErrors"), "0");
    assert_eq!(read("42 4", "PortRcvErrors"), "12");
}

#[test]
fn ibportstate_disables_and_enables_a_port() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let physical = || field(&fabric.run("smpquery pi 41 2"), "PhysLinkState").to_owned();
    fabric.run("ibportstate 41 2 disable");
    assert_eq!(physical(), "Disabled");
    assert_eq!(
        field(
            &fabric.spawn_on("host00002 HCA-1", "ibstat").succeed(),
            "State"
        ),
        "Down"
    );
    assert!(fabric.try_run("smpquery -t 20 nd 2").is_err());
    fabric.run("ibportstate 41 2 enable");
    assert_eq!(physical(), "LinkUp");
    assert_has(&fabric.run("smpquery nd 2"), "host00002");
}

#[test]
fn ibping_and_ibsysstat_reach_their_servers_on_another_node() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let _servers = ["ibping -S", "ibsysstat -S"].map(|server| fabric.spawn_on("40", server));
    let pings = || fabric.run("ibping -f -c 50 40");
    eventually("the ibping server", || {
        pings()
            .contains("50 received, 0% packet loss")
            .then_some(())
    });
    assert_has(&fabric.run("ibping -f -c 1 39"), " 0 received");
    let host = eventually("the ibsysstat server", || {
        fabric.try_run("ibsysstat 40 host").ok()
    });
    assert_has(
        &host,
        std::fs::read_to_string("/proc/sys/kernel/hostname")
            .unwrap()
            .trim(),
    );
    assert_has(&fabric.run("ibsysstat 40 cpu"), "cpu 0: model");
}

#[test]
fn a_killed_server_frees_its_class() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let answers = || {
        fabric
            .run("ibping -t 100 -f -c 1 40")
            .contains(" 1 received")
    };
    for _ in 0..2 {
        let server = fabric.spawn_on("40", "ibping -S");
        eventually("the server", || answers().then_some(()));
        assert_has(
            &fabric.spawn_on("40", "ibping -S").finish().unwrap_err(),
            "already serves class",
        );
        drop(server);
        assert!(!answers());
    }
}

/// What saquery must print of `fat-tree:40`, whichever administrator answers.
pub fn check_saquery(fabric: &Fabric) {
    let nodes = fabric.run("saquery NR");
    assert_eq!(nodes.matches("NodeRecord dump").count(), 45);
    assert_eq!(nodes.matches("Channel Adapter").count(), 40);
    assert_eq!(
        fabric.run("saquery LR").matches("LinkRecord dump").count(),
        CABLED_PORTS
    );
    assert_eq!(
        field(&fabric.run("saquery 43"), "NodeDescription"),
        "leaf003"
    );
    assert_eq!(field(&fabric.run("saquery -s"), "EndPortLid"), "1");
    let path = fabric.run("saquery --src-to-dst 1:40");
    assert_eq!([field(&path, "slid"), field(&path, "dlid")], ["1", "40"]);
    assert_eq!(field(&path, "dgid"), "fe80::200:1:0:281");
    assert_eq!(field(&path, "rate"), "0x87");
}

#[test]
fn saquery_reads_whole_tables_from_the_simulator() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    check_saquery(&fabric);
}

#[test]
fn ibdiagnet_finds_every_node_and_the_bad_counter() {
    if !have_program("ibdiagnet", "ibutils") {
        return;
    }
    let fabric = Fabric::start(&["fat-tree:4"]);
    fabric.run("madrigal sim ctl set-counter 3 1 SymbolErrorCounter 65535");
    let report = fabric.run("ibdiagnet -o .");
    assert_has(&report, " & 4 CA-s) discovered");
    assert_has(&report, "PKey:0x7fff Hosts:4 full:4 limited:0");
    assert_has(&report, "symbol_error_counter");
    assert_has(&report, "No bad link were found");
    assert_has(&fabric.read("ibdiagnet.lst"), "{host00004 HCA-1} LID:0004");
}
