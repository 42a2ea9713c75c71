//! The options that every command takes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
pub use madrigal::FabricChoice as Fabric;
use madrigal::sim::{Scenario, SimulatorBuilder};
use madrigal::topology::LoadError;
use madrigal::{DriverChoice, Simulator};

use crate::access::AccessOptions;
use crate::outcome::UsageError;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalOptions {
    /// Simulate a file, fat-tree:HOSTS, dragonfly:HOSTS, rails:SERVERS or xdr:HOSTS [env: MADRIGAL_SIM]
    #[arg(long, global = true, value_name = "SOURCE")]
    sim: Option<OsString>,
    /// Use the fabric of a running `sim serve` [env: MADRIGAL_FABRIC]
    #[arg(long, global = true, value_name = "SOCKET")]
    fabric: Option<PathBuf>,
    /// The local device [default: the first with an active InfiniBand port]
    #[arg(long, global = true, value_name = "GUID|NAME")]
    pub device: Option<String>,
    /// The local port's number [default: the first that is active]
    #[arg(long, global = true, value_name = "N", id = "local_port")]
    pub port: Option<u8>,
    /// What carries the MADs [default: auto] [env: MADRIGAL_DRIVER]
    #[arg(long, global = true, value_parser = drivers())]
    driver: Option<DriverChoice>,
    /// How long to wait for an answer to each try [default: 500]
    #[arg(long, global = true, value_name = "MS", value_parser = clap::value_parser!(u64).range(1..=3_600_000))]
    pub timeout: Option<u64>,
    /// How often to try a request again [default: 3]
    #[arg(long, global = true, value_name = "N")]
    pub retries: Option<u8>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Call nodes by the names in this file of `GUID "NAME"` lines [env: MADRIGAL_NODE_NAME_MAP]
    #[arg(long, global = true, value_name = "FILE")]
    node_name_map: Option<PathBuf>,
    /// Write every MAD to a capture that Wireshark reads
    #[arg(long, global = true, value_name = "FILE")]
    pub pcap: Option<PathBuf>,
    /// Play this file of timed faults on the fabric of --sim, `sim serve` or `sim run`
    #[arg(long, global = true, value_name = "FILE")]
    pub scenario: Option<PathBuf>,
    /// Move that fabric's counters as if its links were this busy, on average
    #[arg(long, global = true, value_name = "PERCENT", value_parser = share)]
    traffic: Option<f64>,
    /// Say on standard error which driver is used, and why
    #[arg(long, global = true)]
    pub verbose: bool,
    #[command(flatten)]
    pub access: AccessOptions,
}

fn drivers() -> impl TypedValueParser<Value = DriverChoice> {
    PossibleValuesParser::new(["auto", "umad", "bypass"]).try_map(|name| name.parse())
}

/// An environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

impl GlobalOptions {
    /// A simulator with the scenario and the traffic that were asked for.
    pub fn simulator(&self) -> Result<SimulatorBuilder, LoadError> {
        let scenario = self.scenario.as_ref().map(Scenario::load).transpose()?;
        let builder = Simulator::builder().scenario(scenario.unwrap_or_default());
        Ok(builder.traffic(self.traffic.unwrap_or(0.0)))
    }

    /// Refuses those two for a fabric that the command does not start.
    pub fn check_no_simulator(&self) -> Result<(), UsageError> {
        if self.scenario.is_none() && self.traffic.is_none() {
            return Ok(());
        }
        let remedy = "--scenario and --traffic go with --sim, `sim serve` or `sim run`";
        Err(UsageError(remedy.to_owned()))
    }

    pub fn name_map(&self) -> Option<PathBuf> {
        let inherited = || variable("MADRIGAL_NODE_NAME_MAP").map(PathBuf::from);
        self.node_name_map.clone().or_else(inherited)
    }

    pub fn driver(&self) -> Result<DriverChoice, UsageError> {
        let driver = self.driver.map_or_else(DriverChoice::from_environment, Ok);
        driver.map_err(|error| UsageError(error.to_string()))
    }

    /// Either option outranks both variables.
    pub fn fabric(&self) -> Result<Fabric, UsageError> {
        match (self.sim.clone(), self.fabric.clone()) {
            (None, None) => Fabric::from_environment().map_err(|it| UsageError(it.to_string())),
            (Some(source), None) => Ok(Fabric::Sim(source)),
            (None, Some(socket)) => Ok(Fabric::Daemon(socket)),
            (Some(_), Some(_)) => Err(UsageError(
                "--sim and --fabric name two fabrics; give only one".into(),
            )),
        }
    }
}

/// For `value_parser`: a decimal number, or a hex one after `0x`.
pub fn number<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let value = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    let value =
        value.map_err(|error| format!("{error}; give a decimal number, or a hex one after 0x"))?;
    T::try_from(value).map_err(|_| format!("it does not fit in {} bits", 8 * size_of::<T>()))
}

/// For `value_parser`: seconds, or a time with units such as `500ms` or `2m`; from 1 ms to a year.
pub fn duration(text: &str) -> Result<Duration, String> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    time.filter(|time| (Duration::from_millis(1)..=Duration::from_hours(366 * 24)).contains(time))
        .ok_or_else(|| "give a time from 1ms to a year, such as 2.5, 500ms or 2m".to_owned())
}

/// For `value_parser`: a percentage, as a share of 1.
fn share(text: &str) -> Result<f64, &'static str> {
    match text.strip_suffix('%').unwrap_or(text).parse::<f64>() {
        Ok(percent @ 0.0..=100.0) => Ok(percent / 100.0),
        _ => Err("give a percentage from 0 to 100"),
    }
}

#[test]
fn a_time_is_from_a_millisecond_to_366_days() {
    let taken = ["999us", "1ms", "366d", "366d 1ns"].map(|text| duration(text).is_ok());
    assert_eq!(taken, [false, true, true, false]);
}
