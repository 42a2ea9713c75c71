//! Slurm's controller loads what `discover --format slurm` writes.

use std::net::TcpListener;
use std::process::Command;

use madrigal_test_support::{find_program, have_program};
use nix::unistd::{User, geteuid};

use crate::fabric::{MADRIGAL, Running, eventually};

/// What `scontrol show topology` says of a fat tree of so many hosts.
fn shown_by_slurm(hosts: usize) -> String {
    let (scratch, source) = (tempfile::tempdir().unwrap(), format!("fat-tree:{hosts}"));
    let mut discover = Command::new(MADRIGAL);
    let topology = Running::start(discover.args(["--sim", &source, "discover", "--format=slurm"]));
    std::fs::write(scratch.path().join("topology.conf"), topology.succeed()).unwrap();

    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let (user, folder) = (
        User::from_uid(geteuid()).unwrap().unwrap().name,
        scratch.path().display(),
    );
    // Nodes in the state FUTURE are never looked up or called. The controller listens at its own address alone.
    let config = format!(
        "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={port}\nSlurmUser={user}\n\
         CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nAuthType=auth/none\nCredType=cred/none\nMailProg=/bin/true\n\
         StateSaveLocation={folder}\nSlurmctldPidFile={folder}/pid\nTopologyPlugin=topology/tree\n\
         NodeName=host[00001-{hosts:05}] State=FUTURE\nPartitionName=all Nodes=ALL\n"
    );
    let config_path = scratch.path().join("slurm.conf");
    std::fs::write(&config_path, config).unwrap();
    let start = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(find_program(program).unwrap());
        Running::start(command.args(arguments).env("SLURM_CONF", &config_path))
    };
    let controller = start("slurmctld", &["-D", "-i"]);
    controller.await_output("Running as primary controller");
    let shown = eventually("Slurm's topology", || {
        start("scontrol", &["show", "topology"]).finish().ok()
    });
    let log = controller.output();
    let is_complaint = |line: &&str| line.to_lowercase().contains("switch");
    assert_eq!(log.lines().find(is_complaint), None, "{log}");
    shown
}

#[test]
fn slurm_loads_a_tree_of_two_levels_and_one_of_three() {
    if !have_program("slurmctld", "slurmctld") || !have_program("scontrol", "slurm-client") {
        return;
    }
    for (hosts, levels, leaves) in [(40, 2, 3), (700, 3, 39)] {
        let shown = shown_by_slurm(hosts);
        let at = |level: usize| {
            shown
                .lines()
                .filter(move |it| it.contains(&format!(" Level={level} ")))
        };
        assert_eq!(
            (at(0).count(), at(levels - 1).count()),
            (leaves, 1),
            "{shown}"
        );
        let all = format!("Nodes=host[00001-{hosts:05}]");
        assert!(at(levels - 1).all(|top| top.contains(&all)), "{shown}");
    }
}
