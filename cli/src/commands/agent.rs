//! `madrigal agent`.

use std::io::Write;
use std::sync::{Arc, mpsc};

use anyhow::{Context as _, Result, anyhow, ensure};
use madrigal::wire::{FirmwareVersion, VpdDevice};
use madrigal::{Agent, BaseboardAgent, Class, DeviceInfo, DriverChoice, Mad, VendorAgent};
use parking_lot::Mutex;
use serde_json::json;

use super::one_node::DialectName;
use crate::context::Context;
use crate::options::number;
use crate::outcome::{Outcome, UsageError};
use crate::output::Output;
use crate::signals::StopSignals;

/// Serve VPD and CR-space from memory on a local port, until signalled
#[derive(clap::Args)]
#[command(after_help = "\
The bytes and registers are this process's own: the adapter's are neither read nor written.

Examples:
  madrigal agent
  madrigal agent --key 0x1234 --write-protect")]
pub struct Args {
    /// Require this B_Key and vendor key, for reads too
    #[arg(long, value_name = "N", default_value = "0", value_parser = number::<u64>)]
    key: u64,
    /// Speak only this VPD dialect [default: both]
    #[arg(long)]
    dialect: Option<DialectName>,
    /// Refuse every write of VPD
    #[arg(long)]
    write_protect: bool,
    /// Redirect requesters to a queue pair that bypasses the kernel; implies --driver bypass
    #[arg(long)]
    redirect: bool,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    if args.redirect {
        let conflict = UsageError("--redirect needs the bypass driver, not umad".into());
        ensure!(context.driver() != DriverChoice::Umad, conflict);
        context.choose_driver(DriverChoice::Bypass);
    }
    let signals = StopSignals::block()?;
    let (port, gsi) = (context.port()?, context.gsi()?);
    let (device, attributes) = (port.device().query()?, port.query()?);
    let (end, ended) = mpsc::channel();

    let lost = end.clone();
    let register = |class| {
        let plain = gsi.register(class);
        if args.redirect {
            plain.redirect()
        } else {
            plain
        }
    };
    let _baseboard = register(Class::BASEBOARD)
        .on_port_lost(move |_, error| _ = lost.send(Err(anyhow!("cannot go on serving: {error}"))))
        .serve(baseboard(&args, &device))
        .context("cannot serve VPD")?;
    let first_port = port.device().port(1).and_then(|first| first.query());
    let first_guid = first_port.map_or(attributes.guid, |first| first.guid);
    let vendor = VendorAgent::new(device.device_id, first_guid).with_firmware(firmware(&device));
    let vendor = Arc::new(Mutex::new(vendor.with_key(args.key)));
    let serve = |class| {
        let vendor = Arc::clone(&vendor);
        let served = register(class).serve(move |mad: &mut Mad| vendor.lock().answer(mad));
        served.context("cannot serve CR-space")
    };
    let _vendor = [serve(Class::VENDOR_09)?, serve(Class::VENDOR_0A)?];

    let (guid, lid, number) = (device.node_guid, attributes.lid, port.number());
    if context.json() {
        out.json_line(&json!({"guid": guid, "lid": lid.0, "port": number}))?;
    } else {
        writeln!(
            out,
            "serving VPD and CR-space on {guid} port {number}, LID {lid}"
        )?;
    }
    out.flush()?;

    signals.on_arrival(move || _ = end.send(Ok(Outcome::Done)));
    ended.recv()?
}

fn baseboard(args: &Args, device: &DeviceInfo) -> BaseboardAgent {
    let mut agent = BaseboardAgent::new(device.node_guid)
        .with_firmware(firmware(device))
        .with_key(args.key, args.key != 0);
    if let Some(dialect) = args.dialect {
        agent = agent.with_dialect(dialect.into());
    }
    if args.write_protect {
        for memory in [VpdDevice::MODULE, VpdDevice::CHASSIS] {
            agent = agent.with_write_protection(memory, 0..=u16::MAX);
        }
    }
    agent
}

/// The device's version, with 0 for any number that it does not give.
fn firmware(device: &DeviceInfo) -> FirmwareVersion {
    let mut numbers = device.firmware.split('.').map(str::trim);
    let mut next = || numbers.next().and_then(|it| it.parse().ok()).unwrap_or(0);
    FirmwareVersion::new(next(), next(), next())
}
