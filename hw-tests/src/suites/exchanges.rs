//! VPD, CR-space and counters, between our clients and our agents in another process.
//!
//! An adapter may answer a class itself, from its real registers. So each check first makes
//! sure, by a harmless Get, that it is talking to the agent which [`serve`] sets up.

use anyhow::Result;
use madrigal::wire::{FirmwareVersion, PortCounters, VpdDevice};
use madrigal::{
    Address, BaseboardAgent, BaseboardClient, Class, Client, Counter, CounterTable, Gsi, Guid,
    PerfAgent, PerfClient, Registrar, Registration, Request, VendorAgent, VendorClient,
};

use crate::{Lab, Role, Suite, output, say, skip, tests, wait_for_end};

pub const SUITE: Suite = Suite {
    name: "exchanges",
    tests: tests![
        vpd_is_read: [Peer],
        vpd_is_written: [Peer, Writes],
        registers_are_read: [Peer],
        registers_are_written: [Peer, Writes],
        counters_are_read: [Peer],
        counters_are_reset: [Peer, Writes],
        the_command_asks_and_captures: [Peer, Program("madrigal")],
    ],
    roles: &[AGENTS],
    rows: &[],
};

/// Serves all three classes until the test is done.
pub const AGENTS: Role = Role {
    name: "agents",
    run: |lab, _| {
        let _agents = serve(&lab.gsi()?, |registrar| registrar)?;
        say("ready");
        wait_for_end()
    },
};

/// A conversation with the agents at an address.
pub type Check = fn(&Client, Address) -> Result<()>;

/// The checks that send only Gets.
pub const READS: [Check; 3] = [read_vpd, read_registers, read_counters];
/// The checks that send Sets too. They change what [`READS`] expects.
pub const WRITES: [Check; 3] = [write_vpd, write_registers, reset_counters];

/// No adapter has this.
const FIRMWARE: FirmwareVersion = FirmwareVersion::new(201, 202, 203);
/// Where the agent's VPD has [`vpd`], which takes several MADs.
const VPD_OFFSET: u16 = 0x1000;
const FIRST_REGISTER: u32 = 0x1000;
const REGISTERS: u32 = 150;
/// The agent has counters for ports 1 to this.
pub const PORTS: u8 = 200;

fn vpd() -> Vec<u8> {
    (0..1000_u32).map(|index| (index * 7 % 251) as u8).collect()
}

fn register(index: u32) -> u32 {
    index.wrapping_mul(0x9e37_79b9) | 1
}

/// What the agent's SymbolErrorCounter is.
pub fn symbol_errors(port: u8) -> u64 {
    1000 + u64::from(port)
}

fn transmitted(port: u8) -> u64 {
    0x0123_4567_89ab_cd00 + u64::from(port)
}

/// Registers the agents, each as `adjust` has it.
pub fn serve(
    gsi: &Gsi,
    adjust: impl Fn(Registrar<'_>) -> Registrar<'_>,
) -> Result<Vec<Registration>> {
    let mut baseboard = BaseboardAgent::new(Guid(1));
    let loaded = baseboard.load(VpdDevice::MODULE, VPD_OFFSET, &vpd());
    loaded.map_err(|completion| anyhow::anyhow!("cannot load VPD: {completion:?}"))?;
    let mut vendor = VendorAgent::new(0x1017, Guid(1)).with_firmware(FIRMWARE);
    for index in 0..REGISTERS {
        assert!(vendor.set_register(FIRST_REGISTER + 4 * index, register(index)));
    }
    let mut counters = CounterTable::new(1..=PORTS);
    for port in 1..=PORTS {
        counters.set(port, Counter::SymbolErrorCounter, symbol_errors(port));
        counters.set(port, Counter::PortXmitData, transmitted(port));
    }
    let registrar = |class| adjust(gsi.register(class));
    Ok(vec![
        registrar(Class::BASEBOARD).serve(baseboard)?,
        registrar(Class::VENDOR_0A).serve(vendor)?,
        registrar(Class::PERFORMANCE).serve(PerfAgent::new(counters))?,
    ])
}

/// Skips the test if someone else has answered. Silence is a failure.
fn insist_on_our_agent(is_ours: Result<bool, madrigal::ClassError>, class: Class) -> Result<()> {
    match is_ours {
        Ok(true) => Ok(()),
        Err(error) if error.request().is_some_and(|it| it.status().is_none()) => Err(error.into()),
        other => Err(skip(format!(
            "the peer's adapter answers class {class} itself ({other:?})"
        ))),
    }
}

fn baseboard_client(client: &Client, agent: Address) -> Result<BaseboardClient> {
    let baseboard = BaseboardClient::new(client);
    let start = baseboard.read(agent, VpdDevice::MODULE, VPD_OFFSET, 16);
    insist_on_our_agent(start.map(|it| it == vpd()[..16]), Class::BASEBOARD)?;
    Ok(baseboard)
}

fn vendor_client(client: &Client, agent: Address) -> Result<VendorClient> {
    let vendor = VendorClient::new(client).with_class(Class::VENDOR_0A);
    let info = vendor.general_info(agent);
    insist_on_our_agent(info.map(|it| it.firmware() == FIRMWARE), Class::VENDOR_0A)?;
    Ok(vendor)
}

/// A client of the agent's counters.
pub fn perf_client(client: &Client, agent: Address) -> Result<PerfClient> {
    let perf = PerfClient::new(client);
    let sent = perf.counters(agent, 1);
    let is_ours = sent.map(|it| it.get(Counter::PortXmitData) == Some(transmitted(1)));
    insist_on_our_agent(is_ours, Class::PERFORMANCE)?;
    Ok(perf)
}

fn read_vpd(client: &Client, agent: Address) -> Result<()> {
    let baseboard = baseboard_client(client, agent)?;
    let bytes = baseboard.read(agent, VpdDevice::MODULE, VPD_OFFSET, vpd().len())?;
    assert_eq!(bytes, vpd());
    Ok(())
}

fn write_vpd(client: &Client, agent: Address) -> Result<()> {
    let (baseboard, mut expected) = (baseboard_client(client, agent)?, vpd());
    expected[100..700].reverse();
    baseboard.write(
        agent,
        VpdDevice::MODULE,
        VPD_OFFSET + 100,
        &expected[100..700],
    )?;
    let bytes = baseboard.read(agent, VpdDevice::MODULE, VPD_OFFSET, expected.len())?;
    assert_eq!(bytes, expected);
    Ok(())
}

fn read_registers(client: &Client, agent: Address) -> Result<()> {
    let vendor = vendor_client(client, agent)?;
    let block = vendor.read_block(agent, FIRST_REGISTER, REGISTERS as usize)?;
    assert_eq!(block, (0..REGISTERS).map(register).collect::<Vec<_>>());
    let list = vendor.read_list(agent, &[FIRST_REGISTER + 40, FIRST_REGISTER + 4])?;
    assert_eq!(list, [register(10), register(1)]);
    Ok(())
}

fn write_registers(client: &Client, agent: Address) -> Result<()> {
    let vendor = vendor_client(client, agent)?;
    vendor.write_block(agent, FIRST_REGISTER, &[0x1111_1111, 0x2222_2222])?;
    vendor.write_masked(agent, &[(FIRST_REGISTER + 4, 0xabcd_abcd, 0x0000_ffff)])?;
    let block = vendor.read_block(agent, FIRST_REGISTER, 3)?;
    assert_eq!(block, [0x1111_1111, 0x2222_abcd, register(2)]);
    Ok(())
}

/// A Get of one port's counters, whose response must name that port.
pub fn counters_request(agent: Address, port: u8) -> Request {
    let mut request = Request::get::<PortCounters>(agent).echo(65..66);
    let counters = request.mad_mut().attribute_mut::<PortCounters>();
    counters.set_port_select(port);
    request
}

/// The SymbolErrorCounter in a response to [`counters_request`].
pub fn symbol_errors_in(response: &madrigal::Response) -> u64 {
    let bytes = &response.data()[4..6];
    u16::from_be_bytes([bytes[0], bytes[1]]).into()
}

fn read_counters(client: &Client, agent: Address) -> Result<()> {
    let reading = perf_client(client, agent)?.counters(agent, 7)?;
    assert_eq!(reading.get(Counter::PortXmitData), Some(transmitted(7)));

    // Many in flight, each with an answer of its own.
    let mut answered = 0;
    let requests = (1..=PORTS).map(|port| (port, counters_request(agent, port)));
    client.stream(requests, |port, result| {
        assert_eq!(symbol_errors_in(result.unwrap()), symbol_errors(port));
        answered += 1;
    });
    assert_eq!(answered, PORTS);
    Ok(())
}

fn reset_counters(client: &Client, agent: Address) -> Result<()> {
    let perf = perf_client(client, agent)?;
    perf.reset(agent, 3, Counter::SymbolErrorCounter)?;
    let reading = perf.counters(agent, 3)?;
    assert_eq!(reading.get(Counter::SymbolErrorCounter), Some(0));
    assert_eq!(reading.get(Counter::PortXmitData), Some(transmitted(3)));
    Ok(())
}

fn against_the_agents(lab: &Lab, check: Check) -> Result<()> {
    let agents = lab.start(&AGENTS, &[])?.ready()?;
    check(&lab.gsi()?.client()?, lab.remote()?)?;
    agents.finish().map(drop)
}

fn vpd_is_read(lab: &Lab) -> Result<()> {
    against_the_agents(lab, READS[0])
}

fn vpd_is_written(lab: &Lab) -> Result<()> {
    against_the_agents(lab, WRITES[0])
}

fn registers_are_read(lab: &Lab) -> Result<()> {
    against_the_agents(lab, READS[1])
}

fn registers_are_written(lab: &Lab) -> Result<()> {
    against_the_agents(lab, WRITES[1])
}

fn counters_are_read(lab: &Lab) -> Result<()> {
    against_the_agents(lab, READS[2])
}

fn counters_are_reset(lab: &Lab) -> Result<()> {
    against_the_agents(lab, WRITES[2])
}

fn the_command_asks_and_captures(lab: &Lab) -> Result<()> {
    let (agents, end, peer) = (lab.start(&AGENTS, &[])?.ready()?, lab.local(), lab.peer()?);
    baseboard_client(&lab.gsi()?.client()?, peer.address())?;
    let node = match end.is_infiniband {
        true => peer.lid().to_string(),
        false => peer.gid().to_string(),
    };
    let capture = tempfile::NamedTempFile::new()?;
    let mut command = lab.program("madrigal");
    command.args(["--device", &end.device, "--port", &end.port.to_string()]);
    command.arg("--pcap").arg(capture.path());
    command.args(["vpd", "read", &node, "--length", "4", "--offset"]);
    assert_eq!(
        output(command.arg(VPD_OFFSET.to_string()))?.trim(),
        "00070e15"
    );
    // A request and its response, at the least.
    assert!(capture.path().metadata()?.len() > 2 * 256);
    agents.finish().map(drop)
}
