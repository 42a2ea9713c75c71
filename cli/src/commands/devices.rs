//! `madrigal devices`.

use std::io::Write;

use anyhow::{Result, ensure};
use madrigal::topology::NodeName;
use madrigal::{
    DeviceEntry, DeviceError, DriverChoice, Guid, LinkLayer, Port, PortAttributes, Provider,
};
use serde::Serialize;

use crate::context::Context;
use crate::drivers::PortDriver;
use crate::options::Fabric;
use crate::outcome::Outcome;
use crate::output::{Output, Text, note};
use crate::table::{OrDash, Table};

/// List the local devices and their ports, and why any cannot be used
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal devices
  madrigal devices --device mlx5_0 --json")]
pub struct Args {}

#[derive(Serialize)]
struct DeviceRow {
    name: String,
    guid: Option<Guid>,
    driver: Option<&'static str>,
    description: Option<String>,
    device_id: Option<u16>,
    firmware: Option<String>,
    ports: Vec<PortRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Text<DeviceError>>,
}

#[derive(Serialize)]
struct PortRow {
    port: u8,
    #[serde(flatten)]
    status: Option<PortStatus>,
    #[serde(flatten)]
    driver: PortDriver,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Text<DeviceError>>,
}

#[derive(Serialize)]
struct PortStatus {
    guid: Guid,
    link_layer: &'static str,
    state: String,
    physical_state: String,
    lid: u16,
    lmc: u8,
    sm_lid: u16,
    width: Option<&'static str>,
    speed: Option<&'static str>,
}

pub fn run(_: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let rows = rows(context)?;
    if context.json() {
        rows.iter().try_for_each(|row| out.json_line(row))?;
    } else {
        table(&rows).print(out)?;
        out.flush()?;
        note_drivers(&rows, context);
    }
    Ok(Outcome::Done)
}

/// A simulator's driver goes without saying, unless one was asked for.
fn note_drivers(rows: &[DeviceRow], context: &Context) {
    let is_usual = *context.fabric() != Fabric::Local && context.driver() == DriverChoice::Auto;
    if is_usual && !context.options().verbose {
        return;
    }
    for row in rows.iter().filter(|row| row.error.is_none()) {
        for PortRow { port, driver, .. } in &row.ports {
            note(format_args!("{} port {port} {driver}", row.name));
        }
    }
}

fn rows(context: &Context) -> Result<Vec<DeviceRow>> {
    let (provider, options) = (context.provider()?, context.options());
    let entries = provider.devices()?.into_iter();
    let mut rows = Vec::from_iter(entries.map(|entry| device_row(provider, entry)));
    if let Some(wanted) = &options.device {
        // Opening fails on a port that cannot be used, which is just what this command is to show.
        let name = match rows.iter().find(|row| row.is_called(wanted)) {
            Some(row) => row.name.clone(),
            None => context.port()?.device().name().into(),
        };
        rows.retain(|row| row.name == name);
    }
    if let Some(wanted) = options.port {
        for row in &mut rows {
            row.ports.retain(|port| port.port == wanted);
        }
        let may_have_it = |row: &DeviceRow| !row.ports.is_empty() || row.error.is_some();
        ensure!(rows.iter().any(may_have_it), "there is no port {wanted}");
    }
    Ok(rows)
}

impl DeviceRow {
    /// By its name, its GUID or that of a port.
    fn is_called(&self, name: &str) -> bool {
        let statuses = self.ports.iter().flat_map(|port| &port.status);
        let mut guids = self.guid.iter().chain(statuses.map(|now| &now.guid));
        match NodeName::parse(name) {
            NodeName::Guid(wanted) => guids.any(|&guid| guid == wanted),
            _ => self.name == name,
        }
    }
}

fn device_row(provider: &Provider, entry: DeviceEntry) -> DeviceRow {
    let device = provider.open_named(&entry.name);
    let info = entry.info.as_ref();
    let ports = device.iter().flat_map(|device| device.ports());
    DeviceRow {
        guid: info.map(|info| info.node_guid),
        driver: info.map(|info| info.driver),
        description: info.map(|info| info.description.clone()),
        device_id: info.map(|info| info.device_id),
        firmware: info.map(|info| info.firmware.clone()),
        ports: ports.map(|port| port_row(provider, port)).collect(),
        error: entry.problem.or(device.err()).map(Text),
        name: entry.name,
    }
}

fn port_row(provider: &Provider, port: Port) -> PortRow {
    let status = |now: PortAttributes| PortStatus {
        guid: now.guid,
        link_layer: match now.link_layer {
            LinkLayer::InfiniBand => "InfiniBand",
            _ => "Ethernet",
        },
        state: now.state.to_string(),
        physical_state: now.physical_state.to_string(),
        lid: now.lid.0,
        lmc: now.lmc,
        sm_lid: now.sm_lid.0,
        width: now.width.map(|width| width.as_str()),
        speed: now.speed.map(|speed| speed.as_str()),
    };
    PortRow {
        port: port.number(),
        status: port.query().ok().map(status),
        driver: PortDriver::of(provider, &port),
        error: port.check_routed().err().map(Text),
    }
}

fn table(rows: &[DeviceRow]) -> Table {
    let mut table = Table::new(&[
        "DEVICE",
        "NODE GUID",
        "PORT",
        "PORT GUID",
        "LINK",
        "STATE",
        "LID",
        "RATE",
        "DESCRIPTION",
    ]);
    for row in rows {
        let guid = OrDash(row.guid);
        for port in &row.ports {
            if let Some(now) = &port.status {
                let rate = now.width.zip(now.speed);
                let rate = OrDash(rate.map(|(width, speed)| format!("{width}{speed}")));
                let description = OrDash(row.description.as_ref());
                table.row(&[
                    &row.name,
                    &guid,
                    &port.port,
                    &now.guid,
                    &now.link_layer,
                    &now.state,
                    &now.lid,
                    &rate,
                    &description,
                ]);
            }
            if let Some(Text(error)) = &port.error {
                table.row(&[&row.name, &guid, &port.port, &format!("unusable: {error}")]);
            }
        }
        if let Some(Text(error)) = &row.error {
            table.row(&[&row.name, &guid, &format_args!("unusable: {error}")]);
        }
    }
    table
}
