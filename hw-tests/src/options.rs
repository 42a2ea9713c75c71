//! The command line, which `cargo xtask hw-test` shares and passes on.

use std::net::IpAddr;
use std::path::PathBuf;

/// Where to run, and what.
#[derive(clap::Args)]
pub struct Options {
    /// Run only the tests whose names contain one of these.
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// Run on the simulator.
    #[arg(long, conflicts_with_all = ["guest", "adapters"])]
    pub sim: bool,
    /// Run on Soft-RoCE, in a guest under QEMU.
    #[arg(long, conflicts_with = "adapters")]
    pub guest: bool,
    #[command(flatten)]
    pub adapters: Adapters,
    /// Also run the tests that send Sets.
    #[arg(long)]
    pub allow_writes: bool,
    /// Run the benchmark instead of the tests.
    #[arg(long)]
    pub bench: bool,
    /// Run each test so many times, to find one that fails now and then.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    pub repeat: u16,
    /// Only list the tests, with what each needs.
    #[arg(long)]
    pub list: bool,
    /// Write JUnit XML here [default, under cargo xtask: target/hw-test/junit.xml].
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// The time limit of each test.
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..=86_400))]
    pub time_limit: u32,
    /// Also show what the tests that pass have printed.
    #[arg(long, short)]
    pub verbose: bool,
    /// The cargo profile to build with [default: dev, or release for the benchmark].
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
}

/// A lab's ports.
#[derive(clap::Args)]
#[group(id = "adapters", multiple = true)]
pub struct Adapters {
    /// The port to test, by device name or GUID [default: the first that is active].
    #[arg(long, value_name = "DEVICE[/PORT]")]
    pub device: Option<String>,
    /// A second port to run the other end on, or the LID of a node that is only asked.
    #[arg(long, value_name = "DEVICE[/PORT]|LID")]
    pub peer: Option<String>,
    /// If the second port is on another machine, the command that starts this suite there,
    /// such as "ssh node2 /tmp/kit/bin/madrigal-hw-tests".
    #[arg(long, value_name = "COMMAND", requires = "peer")]
    pub peer_command: Option<String>,
    /// The port's IP address, for the connection manager [default: from a RoCE port's GIDs].
    #[arg(long, value_name = "ADDRESS")]
    pub ip: Option<IpAddr>,
    /// The second port's IP address.
    #[arg(long, value_name = "ADDRESS", requires = "peer")]
    pub peer_ip: Option<IpAddr>,
}
