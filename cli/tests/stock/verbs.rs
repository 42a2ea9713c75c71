//! Unmodified verbs programs, through the replacement libibverbs, as a user who is not root.
//!
//! They run on `rails:4`, whose servers are gpu0001 to gpu0004, and meet over loopback.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use madrigal_link::{UMAD, VERBS};
use madrigal_test_support::{free_port, have_file, have_program, is_listening, repository};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::fabric::{LIBRARY, MADRIGAL, Running, VERBS_LIBRARY, assert_has, eventually, field};

const NOBODY: u32 = 65534;

/// An installation that any user can read, and the fabric of its `sim run`.
struct Cluster {
    holder: Child,
    /// What `sim run` gives its program.
    environment: Vec<(String, String)>,
    prefix: TempDir,
}

fn unprivileged(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().current_dir(folder).stdin(Stdio::null());
    command.env("PATH", format!("{}:/usr/bin:/usr/sbin", folder.display()));
    if nix::unistd::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

impl Cluster {
    /// `None` if the test is skipped for lack of the stock programs.
    fn start() -> Option<Cluster> {
        if !have_program("ibv_devinfo", "ibverbs-utils") || !have_program("ib_write_bw", "perftest")
        {
            return None;
        }
        let prefix = tempfile::tempdir().unwrap();
        fs::set_permissions(&prefix, Permissions::from_mode(0o755)).unwrap();
        let tree = madrigal_link::Tree::new(prefix.path(), None).unwrap();
        tree.copy(MADRIGAL.as_ref(), "madrigal", 0o755).unwrap();
        for (library, built) in [(UMAD, &*LIBRARY), (VERBS, &*VERBS_LIBRARY)] {
            (tree.copy(built, library.path_under(Path::new("")), 0o644)).unwrap();
        }
        let mut command = unprivileged(prefix.path().join("madrigal"), prefix.path());
        command.args([
            "sim",
            "run",
            "rails:4",
            "--",
            "sh",
            "-c",
            "env; echo; exec cat",
        ]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        // Another test's child may have the new file open for writing until it execs.
        let mut holder = eventually("the command could be run", || command.spawn().ok());
        let lines = BufReader::new(holder.stdout.take().unwrap()).lines();
        let assignment = |line: String| line.split_once('=').map(|(a, b)| (a.into(), b.into()));
        let environment = lines.map_while(|line| assignment(line.unwrap())).collect();
        Some(Cluster {
            holder,
            environment,
            prefix,
        })
    }

    fn spawn(&self, server: &str, line: &str) -> Running {
        let mut words = line.split(' ');
        let mut command = unprivileged(words.next().unwrap(), self.prefix.path());
        command.args(words).envs(self.environment.iter().cloned());
        Running::start(command.env("MADRIGAL_NODE", server))
    }

    fn run(&self, line: &str) -> String {
        self.spawn("gpu0001", line).succeed()
    }

    /// Starts a program's server on LID 1, and its client on LID 20, which is on another rail.
    fn start_both(&self, line: &str) -> [Running; 2] {
        let port = free_port();
        let server = self.spawn("gpu0001", &format!("{line} -d mlx5_0 -p {port}"));
        eventually(line, || is_listening(port).then_some(()));
        [
            server,
            self.spawn("gpu0003", &format!("{line} -d mlx5_3 -p {port} 127.0.0.1")),
        ]
    }

    /// The bytes that an adapter has sent and received, as `perfquery` reads them.
    fn bytes(&self, lid: u16) -> [u64; 2] {
        let counters = self.run(&format!("perfquery -x {lid} 1"));
        ["PortXmitData", "PortRcvData"].map(|it| 4 * field(&counters, it).parse::<u64>().unwrap())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // `wait` closes the holder's input, which ends it and so the simulator.
        let _ = self.holder.wait();
    }
}

/// The numbers under perftest's heading.
#[track_caller]
fn results(output: &str) -> Vec<f64> {
    let mut lines = output.lines().skip_while(|line| !line.contains("#bytes"));
    let row = lines
        .nth(1)
        .unwrap_or_else(|| panic!("no results in:\n{output}"));
    row.split_whitespace()
        .map(|it| it.parse().unwrap())
        .collect()
}

#[test]
fn ibv_devinfo_agrees_with_ibstat_and_sees_a_link_go_down() {
    let Some(cluster) = Cluster::start().filter(|_| have_program("ibstat", "infiniband-diags"))
    else {
        return;
    };
    let names = String::from_iter((0..8).map(|rail| format!("\tmlx5_{rail}\n")));
    assert_has(
        &cluster.run("ibv_devinfo -l"),
        &format!("8 HCAs found:\n{names}"),
    );
    for name in names.split_whitespace() {
        let (info, stat) = (
            cluster.run(&format!("ibv_devinfo -v -d {name}")),
            cluster.run(&format!("ibstat {name}")),
        );
        let guid = format!("0x{}", field(&info, "node_guid").replace(':', ""));
        assert_eq!(guid, field(&stat, "Node GUID"));
        for (ours, theirs) in [
            ("fw_ver", "Firmware version"),
            ("port_lid", "Base lid"),
            ("sm_lid", "SM lid"),
            ("port_cap_flags", "Capability mask"),
        ] {
            assert_eq!(field(&info, ours), field(&stat, theirs));
        }
        let link = [
            "state",
            "phys_state",
            "active_width",
            "active_speed",
            "link_layer",
        ];
        let wanted = [
            "PORT_ACTIVE (4)",
            "LINK_UP (5)",
            "4X (2)",
            "100.0 Gbps (128)",
            "InfiniBand",
        ];
        assert_eq!(link.map(|it| field(&info, it)), wanted);
    }
    cluster.run("madrigal sim ctl link-down 4 1");
    assert_eq!(
        field(&cluster.run("ibv_devinfo -d mlx5_3"), "state"),
        "PORT_DOWN (1)"
    );
    assert_eq!(
        field(&cluster.run("ibv_devinfo -d mlx5_0"), "state"),
        "PORT_ACTIVE (4)"
    );
}

#[test]
fn the_ping_pongs_run_between_two_hosts() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    for (line, size) in [
        ("ibv_ud_pingpong", 2048),
        ("ibv_ud_pingpong -g 0 -e", 1000),
        ("ibv_rc_pingpong", 4096),
        ("ibv_rc_pingpong -g 0 -e -N", 300_000),
        ("ibv_uc_pingpong", 4096),
        ("ibv_srq_pingpong", 4096),
        ("ibv_srq_pingpong -e", 1),
    ] {
        // With -c the server checks the bytes that it was sent.
        let ends = cluster.start_both(&format!("{line} -c -n 200 -s {size}"));
        for (output, peer) in ends.map(Running::succeed).iter().zip(["0x0014", "0x0001"]) {
            assert_has(output, &format!("remote address: LID {peer}"));
            assert_has(output, &format!("\n{} bytes in ", 2 * 200 * size));
            assert_has(output, "\n200 iters in ");
            assert!(!output.contains("invalid data"), "{output}");
        }
    }
}

#[test]
fn ib_write_bw_moves_the_counters_of_both_hosts() {
    let Some(cluster) = Cluster::start().filter(|_| have_program("perfquery", "infiniband-diags"))
    else {
        return;
    };
    for output in cluster
        .start_both("ib_write_bw -F -s 1048576 -n 100")
        .map(Running::succeed)
    {
        assert_has(&output, "ibv_wr* API     : ON");
        assert!(matches!(results(&output)[..], [1_048_576.0, 100.0, _, rate, _] if rate > 0.0));
    }
    // Each packet of 4,096 bytes has 24 of headers, and each message an acknowledgement.
    let (there, back) = (100 * 256 * (4096 + 24), 100 * 24);
    assert_eq!(
        [cluster.bytes(20), cluster.bytes(1)],
        [[there, back], [back, there]]
    );
}

#[test]
fn the_rest_of_perftest_runs_too() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    for (line, size) in [
        ("ib_read_lat", 2.0),
        ("ib_write_lat", 2.0),
        ("ib_send_lat -c UD", 2.0),
        ("ib_atomic_lat", 8.0),
        ("ib_read_bw --use_old_post_send", 65536.0),
        ("ib_send_bw --use-srq -e", 65536.0),
    ] {
        let [_, client] = cluster
            .start_both(&format!("{line} -F -n 100"))
            .map(Running::succeed);
        assert_has(&client, "remote address: LID 0x01 ");
        let figures = results(&client);
        assert!(
            figures[..2] == [size, 100.0] && figures[3] > 0.0,
            "{client}"
        );
    }
}

#[test]
fn a_link_that_goes_down_or_a_killed_peer_ends_a_stock_program() {
    let Some(cluster) = Cluster::start().filter(|_| have_program("perfquery", "infiniband-diags"))
    else {
        return;
    };
    let held = || fs::read_to_string(format!("/proc/{}/maps", cluster.holder.id())).unwrap();
    let start = |line: &str| {
        let before = cluster.bytes(20);
        let ends = cluster.start_both(line);
        eventually("traffic", || {
            (cluster.bytes(20)[1] > before[1]).then_some(())
        });
        ends
    };
    let [server, client] = start("ibv_rc_pingpong -e -n 100000000");
    assert_has(&held(), "/memfd:");
    server.signal(Signal::SIGKILL);
    assert_has(&client.finish().unwrap_err(), "Failed status ");
    eventually("the simulator freed all", || {
        (!held().contains("/memfd:")).then_some(())
    });

    let [_server, client] = start("ib_read_lat -F -D 1000");
    cluster.run("madrigal sim ctl link-down 20 1");
    assert_has(&client.finish().unwrap_err(), "Failed status 12");
}

fn compile_contract(folder: &Path) -> Option<PathBuf> {
    have_file("/usr/include/infiniband/verbs.h", "libibverbs-dev").then(|| {
        let (program, mut cc) = (folder.join("contract"), Command::new("cc"));
        cc.args(["-Wall", "-Wextra", "-pthread", "-o"])
            .arg(&program);
        cc.arg(repository().join("cli/tests/stock/programs/verbs-contract.c"));
        Running::start(cc.arg("-libverbs")).succeed();
        fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
        program
    })
}

#[test]
fn the_library_keeps_its_contract_and_has_rdma_cores_names() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let Some(program) = compile_contract(cluster.prefix.path()) else {
        return;
    };
    assert_has(&cluster.run("contract"), "a_killed_peer_fails");
    let theirs = Running::start(Command::new(program).arg("names")).succeed();
    assert_eq!(cluster.run("contract names"), theirs);
    // The command has the library loaded too, and keeps to its own verbs.
    assert_has(&cluster.run("madrigal --driver bypass counters"), "gpu0003");
}

#[test]
fn it_exports_all_that_the_systems_library_does_and_nothing_of_rusts() {
    let Some(installed) = crate::library::installed("libibverbs.so.1", "libibverbs1") else {
        return;
    };
    let ours = crate::library::exports(&VERBS_LIBRARY);
    for symbol in crate::library::exports(&installed) {
        // The rest have a version that is not the default, for programs built before 2007.
        if let Some((name, version)) = symbol.split_once("@@") {
            let is_private = version.contains("PRIVATE");
            assert!(
                ours.contains(if is_private { name } else { &symbol }),
                "no {symbol}"
            );
        }
    }
    let is_verbs = |name: &&String| {
        ["ibv_", "verbs_", "ioctl"]
            .iter()
            .any(|it| name.contains(it))
    };
    assert_eq!(ours.iter().find(|name| !is_verbs(name)), None);
}

#[test]
fn without_a_fabric_it_says_so_and_lists_nothing() {
    if have_program("ibv_devinfo", "ibverbs-utils") {
        let mut command = Command::new("/usr/bin/ibv_devinfo");
        command.env_clear().env("LD_PRELOAD", &*VERBS_LIBRARY);
        let complaint = Running::start(&mut command).finish().unwrap_err();
        assert_has(&complaint, "MADRIGAL_FABRIC names none");
    }
}
