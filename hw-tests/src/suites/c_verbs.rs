//! The verbs objects from C, through `winverbs.h` and `madrigal.h`. The programs do the checking.

use std::net::SocketAddr;

use anyhow::{Context, Result};

use crate::{Lab, Process, Suite, output, tests};

pub const SUITE: Suite = Suite {
    name: "c_verbs",
    tests: tests![
        winverbs_datagrams: [Verbs, Program("winverbs-datagrams")],
        native_datagrams: [Verbs, Program("native-datagrams")],
        winverbs_connections: [SecondPort, Connected, Ip, Program("winverbs-connections")],
        native_connections: [SecondPort, Connected, Ip, Program("native-connections")],
        winverbs_serves_rping: [Peer, Connected, Ip, Kernel, Stock("rping"), Program("winverbs-connections")],
        native_pings_rping: [Peer, Connected, Ip, Kernel, Stock("rping"), Program("native-connections")],
        removal_ends_their_waits: [Verbs, Removal, Program("winverbs-datagrams"), Program("native-datagrams")],
    ],
    roles: &[],
    rows: &[],
};

const RPING_PORT: u16 = 7175;

fn winverbs_datagrams(lab: &Lab) -> Result<()> {
    output(&mut lab.program("winverbs-datagrams")).map(drop)
}

fn native_datagrams(lab: &Lab) -> Result<()> {
    output(&mut lab.program("native-datagrams")).map(drop)
}

fn winverbs_connections(lab: &Lab) -> Result<()> {
    output(&mut lab.program("winverbs-connections")).map(drop)
}

fn native_connections(lab: &Lab) -> Result<()> {
    output(&mut lab.program("native-connections")).map(drop)
}

fn start(lab: &Lab, name: &str, mode: &str) -> Result<Process> {
    Process::start(name, lab.program(name).arg(mode))
}

fn winverbs_serves_rping(lab: &Lab) -> Result<()> {
    let [own, other] = [lab.local(), lab.peer()?].map(|end| end.ip.unwrap().to_string());
    let mut server = start(lab, "winverbs-connections", "rping")?;
    let port = server.hear()?;
    let arguments = ["-c", "-I", &other, "-a", &own, "-p", &port, "-C", "3", "-V"];
    lab.start_program("rping", &arguments)?.finish()?;
    assert_eq!(server.finish()?, "3 pings, the last rdma-ping-2\n");
    Ok(())
}

fn native_pings_rping(lab: &Lab) -> Result<()> {
    let there = SocketAddr::new(lab.peer()?.ip.context("no address")?, RPING_PORT);
    let (ip, port) = (there.ip().to_string(), there.port().to_string());
    let server = lab.start_program("rping", &["-s", "-a", &ip, "-p", &port, "-C", "3", "-v"])?;
    output(
        lab.program("native-connections")
            .args(["rping", &there.to_string()]),
    )?;
    let said = server.finish()?;
    assert!(said.contains("ping number 2"), "{said}");
    Ok(())
}

fn removal_ends_their_waits(lab: &Lab) -> Result<()> {
    let winverbs = start(lab, "winverbs-datagrams", "removal")?.ready()?;
    let native = start(lab, "native-datagrams", "removal")?.ready()?;
    let removal = lab.remove_device()?;
    winverbs.finish()?;
    native.finish()?;
    removal.wait()
}
