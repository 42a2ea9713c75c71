//! The server that a program sees under `sim run`, as stock tools show it.

use std::net::TcpListener;
use std::process::Command;

use madrigal::{Provider, Simulator};
use madrigal_test_support::{have_program, skip};

use crate::fabric::{MADRIGAL, Running, assert_has, field, sim_run};

/// What each of a script's `steps` prints under `sim run`, unless the test is skipped.
pub fn run_steps<const N: usize>(options: &[&str], steps: [&str; N]) -> Option<[String; N]> {
    let namespace = Command::new("unshare").args(["-Urm", "true"]).output();
    if !namespace.is_ok_and(|it| it.status.success()) {
        skip("this machine allows no mount namespace");
        return None;
    }
    have_program("ibstat", "infiniband-diags").then(|| {
        let start = r#"set -e; PATH="${0%/*}:$PATH:/usr/sbin"; "#;
        let script = [start, &steps.join("\necho @@\n")].concat();
        let mut command = sim_run(options);
        command.args(["--", "bash", "-c", &script, MADRIGAL]);
        let printed = Running::start(&mut command).succeed();
        let parts = Vec::from_iter(printed.split("@@\n").map(String::from));
        parts.try_into().unwrap()
    })
}

/// The part of `output` from `start` to the next blank line or device.
#[track_caller]
fn section<'a>(output: &'a str, start: &str) -> &'a str {
    assert_has(output, start);
    let rest = output.split_once(start).unwrap().1;
    let end = rest.find("\nCA '").or(rest.find("\n\n"));
    &rest[..end.unwrap_or(rest.len())]
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(&text.trim_start_matches("0x").replace(':', ""), 16).unwrap()
}

#[test]
fn ibstat_and_ibstatus_agree_on_eight_adapters_and_see_a_link_go_down() {
    let change = "madrigal sim ctl link-down 'gpu0001 mlx5_3' 1
                  madrigal sim ctl set-rate 'gpu0001 mlx5_5' 1 1xSDR; ibstatus";
    let steps = ["ibstat -l", "ibstat", "ibstatus", change, "ibstat"];
    let Some([names, stat, status, later_status, later_stat]) = run_steps(&["rails:4"], steps)
    else {
        return;
    };
    let expected = Vec::from_iter((0..8).map(|rail| format!("mlx5_{rail}")));
    assert_eq!(Vec::from_iter(names.lines()), expected);
    for (stat, status, is_later) in [(stat, status, false), (later_stat, later_status, true)] {
        for (name, lid) in expected.iter().zip(1..) {
            let stat = section(&stat, &format!("CA '{name}'"));
            let status = section(&status, &format!("device '{name}' port 1"));
            let wanted = match (is_later, &**name) {
                (true, "mlx5_3") => "Down 10|1: DOWN|2: Polling|10 Gb/sec (4X SDR)",
                (true, "mlx5_5") => "Active 2.5|4: ACTIVE|5: LinkUp|2.5 Gb/sec (1X SDR)",
                _ => "Active 400|4: ACTIVE|5: LinkUp|400 Gb/sec (4X NDR)",
            };
            let shown = ["state", "phys state", "rate"].map(|name| field(status, name));
            let (state, rate) = (field(stat, "State"), field(stat, "Rate"));
            assert_eq!(format!("{state} {rate}|{}", shown.join("|")), wanted);
            assert_eq!(field(stat, "Base lid"), lid.to_string());
            assert_eq!(hex(field(status, "base lid")), lid);
            let guid = field(status, "default gid").strip_prefix("fe80:0000:0000:0000:");
            assert_eq!(hex(guid.unwrap()), hex(field(stat, "Port GUID")));
        }
    }
}

#[test]
fn the_local_check_agrees_with_ibstat_and_sends_no_mad() {
    let check =
        "madrigal check --local --expect-ports 8 --expect-rate 4xNDR 2>&1 || echo status $?";
    // Without the variable it reads sysfs, as on a real server.
    let both =
        format!("{check}; echo; env -u MADRIGAL_FABRIC {check}; ibstat | grep -c 'State: Active'");
    let change = "madrigal sim ctl link-down 'gpu0001 mlx5_3' 1
                  madrigal sim ctl set-rate 'gpu0001 mlx5_5' 1 2xNDR
                  madrigal sim ctl set-counter 'gpu0001 mlx5_6' 1 SymbolErrorCounter 400";
    let steps = [&*both, change, &both, "madrigal sim ctl stats"];
    let Some([before, _, after, stats]) = run_steps(&["rails:4"], steps) else {
        return;
    };
    let healthy = "madrigal: healthy: 8 adapters with 8 Active ports\n";
    assert_eq!(before, format!("{healthy}\n{healthy}8\n"));
    let (by_driver, by_sysfs) = after.split_once("\n\n").unwrap();
    assert_eq!(by_sysfs, format!("{by_driver}\n7\n"));
    let findings = [
        (
            "ports_missing",
            "mlx5_3",
            "7 of the host's ports are Active, but it should have 8; not Active: mlx5_3 port 1",
        ),
        (
            "link_lost",
            "mlx5_3",
            "has had a link, and has none; LinkDownedCounter=1",
        ),
        (
            "degraded",
            "mlx5_5",
            "runs at 2xNDR, though 4xNDR is expected",
        ),
        ("errors", "mlx5_6", "SymbolErrorCounter is 400, over 10"),
    ];
    let lines = Vec::from_iter(by_driver.lines());
    for (line, (kind, device, message)) in lines.iter().zip(findings) {
        assert_has(line, kind);
        assert_has(line, &format!("\"{device}\" port 1: {message}"));
    }
    assert_eq!(
        lines[4..],
        [
            "madrigal: 4 findings in 8 adapters with 7 Active ports",
            "status 4"
        ]
    );
    assert_has(&stats, "sent=0\n");
}

#[test]
fn the_systems_libibumad_reads_from_sysfs_what_ours_says() {
    let steps = ["ibstat", "env -u LD_PRELOAD -u LD_LIBRARY_PATH ibstat"];
    for source in ["rails:2", "fat-tree:4", "xdr:4"] {
        let Some([ours, theirs]) = run_steps(&[source], steps) else {
            return;
        };
        assert_has(&ours, "State: Active");
        assert_eq!(ours, theirs);
    }
}

#[test]
fn a_program_chooses_among_the_adapters_of_its_server() {
    let steps = [
        "export MADRIGAL_NODE='gpu0002 mlx5_3'
         for name in '' '-C sim0' '-C mlx5_6'; do smpquery $name -D nodedesc 0; done
         MADRIGAL_NODE=gpu0003 smpquery -D nodedesc 0",
        "smpquery -C mlx5_8 -D nodedesc 0 || echo refused",
        "madrigal devices --json | cut -d'\"' -f4",
    ];
    let Some([described, unknown, listed]) = run_steps(&["rails:4"], steps) else {
        return;
    };
    let nodes = described.lines().map(|it| field(it, "Node Description"));
    let wanted = "gpu0002 mlx5_3,gpu0002 mlx5_3,gpu0002 mlx5_6,gpu0003 mlx5_0";
    assert_eq!(Vec::from_iter(nodes).join(","), wanted);
    assert_has(&unknown, "refused");
    assert_eq!(listed.replace("mlx5_", ""), "3\n0\n1\n2\n4\n5\n6\n7\n");
}

#[test]
fn a_provider_keeps_to_the_node_that_it_was_given() {
    let fabric = Simulator::start("rails:2").unwrap();
    let provider = Provider::with_driver(fabric.driver_on("gpu0002 mlx5_3"));
    let opened = |name| provider.open_port(name, None);
    let described = |name| opened(name).unwrap().device().query().unwrap().description;
    assert_eq!(described(None), "gpu0002 mlx5_3");
    assert_eq!(described(Some("sim0")), "gpu0002 mlx5_3");
    assert_eq!(described(Some("mlx5_7")), "gpu0002 mlx5_7");
    fabric.link_down("gpu0002 mlx5_3", 1).unwrap();
    assert_has(
        &opened(None).unwrap_err().to_string(),
        "mlx5_3 port 1 is down",
    );
    fabric.remove_device("gpu0002 mlx5_3").unwrap();
    assert_eq!(provider.devices().unwrap().len(), 7);
    assert_eq!(described(Some("mlx5_0")), "gpu0002 mlx5_0");
}

#[test]
fn sysfs_follows_opensm_and_the_removal_of_a_device() {
    if !have_program("opensm", "opensm") {
        return;
    }
    let steps = [
        "cd /sys/class/infiniband; cat mlx5_2/ports/1/{state,lid,pkeys/1}",
        r#"echo 'Default=0x7fff: ALL=full; t=0x12: ALL=full;' >"$OSM_TMP_DIR/partitions"
           opensm --once -P "$OSM_TMP_DIR/partitions" --log_file /dev/null >/dev/null
           until grep -q ACTIVE mlx5_2/ports/1/state; do sleep 0.01; done
           cat mlx5_2/ports/1/pkeys/1; echo $(($(cat mlx5_2/ports/1/lid)))"#,
        "ibstat mlx5_2",
        "cat ../infiniband_mad/{abi_version,umad2/ibdev,issm7/ibdev,umad2/port}",
        "madrigal sim ctl remove 'gpu0001 mlx5_2'
         echo * ../infiniband_mad/*2; echo $(ibstat -l)",
        "madrigal sim ctl heal; cat mlx5_2/node_desc",
    ];
    let Some([blank, routed, stat, nodes, removed, healed]) =
        run_steps(&["rails:2", "--blank"], steps)
    else {
        return;
    };
    assert_eq!(blank, "2: INIT\n0x0\n0x0000\n");
    assert_eq!(routed, format!("0x8012\n{}\n", field(&stat, "Base lid")));
    assert_eq!(nodes, "5\nmlx5_2\nmlx5_7\n1\n");
    let left = "mlx5_0 mlx5_1 mlx5_3 mlx5_4 mlx5_5 mlx5_6 mlx5_7";
    assert_eq!(removed, format!("{left} ../infiniband_mad/*2\n{left}\n"));
    assert_eq!(healed, "gpu0001 mlx5_2\n");
}

#[test]
fn node_exporter_reads_states_rates_and_counters() {
    if !have_program("prometheus-node-exporter", "prometheus-node-exporter") {
        return;
    }
    let free = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
    let port = free.unwrap().port();
    let start = format!(
        r#"prometheus-node-exporter --web.listen-address=127.0.0.1:{port} --log.level=error \
               --collector.disable-defaults --collector.infiniband & trap "kill $!" EXIT
           scrape() ({{ printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; cat <&3; }} 3<>/dev/tcp/127.0.0.1/{port})
           until scrape 2>/dev/null; do kill -0 $!; sleep 0.05; done"#
    );
    let change = "madrigal sim ctl link-down 'gpu0001 mlx5_3' 1
                  madrigal sim ctl set-counter 'gpu0001 mlx5_1' 1 PortRcvErrors 70000
                  madrigal sim ctl set-counter 'gpu0001 mlx5_1' 1 PortXmitData 5000000000; scrape";
    // Nothing but time moves this counter, and the file stays open meanwhile.
    let traffic = "madrigal sim ctl traffic 50
                   exec 4</sys/class/infiniband/mlx5_7/ports/1/counters/port_rcv_data
                   first=$(cat /dev/fd/4); while [ $(cat /dev/fd/4) = $first ]; do sleep 0.01; done
                   madrigal sim ctl traffic 0; scrape";
    let steps = [&*start, change, traffic, "perfquery -x -C mlx5_7"];
    let Some([first, changed, moved, counters]) = run_steps(&["rails:4"], steps) else {
        return;
    };
    let value = |page: &str, metric: &str, rail: u8| -> f64 {
        let series = format!("node_infiniband_{metric}{{device=\"mlx5_{rail}\",port=\"1\"}} ");
        let line = section(page, &series).lines().next();
        line.unwrap().parse().unwrap()
    };
    assert_has(&first, "success{collector=\"infiniband\"} 1");
    assert_eq!(first.matches("hca_type=\"MT4129\"").count(), 8);
    for rail in 0..8 {
        assert_eq!(value(&first, "state_id", rail), 4.0);
        assert_eq!(value(&first, "rate_bytes_per_second", rail), 50e9);
    }
    assert_eq!(value(&changed, "state_id", 3), 1.0);
    assert_eq!(value(&changed, "link_downed_total", 3), 1.0);
    assert_eq!(value(&changed, "port_errors_received_total", 1), 65535.0);
    let sent = value(&changed, "port_data_transmitted_bytes_total", 1);
    assert_eq!(sent, 20e9);
    let words: f64 = field(&counters, "PortRcvData").parse().unwrap();
    let received = value(&moved, "port_data_received_bytes_total", 7);
    assert!(words > 0.0 && received == 4.0 * words, "{received} {words}");
}
