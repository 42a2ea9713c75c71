//! `madrigal cr`.

use anyhow::{Context as _, Result};
use madrigal::{Destination, VendorClient};
use serde_json::json;

use super::one_node::{NOT_READ_BACK, act, blame_usage};
use crate::confirm::Consent;
use crate::context::Context;
use crate::options::number;
use crate::outcome::Outcome;
use crate::output::Output;

/// Read or write a configuration register (CR-space) of a Mellanox device
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal cr read 7 0xf0014
  madrigal cr write 7 0x10120 0x1200 --mask 0xff00")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a register
    #[command(after_help = "\
Examples:
  madrigal cr read 7 0xf0014
  madrigal cr read leaf002 0xf0014 --json")]
    Read(Register),
    /// Write a register, once whatever --retries says, then print what reads back
    #[command(after_help = "\
Examples:
  madrigal cr write 7 0x10120 0x1200 --mask 0xff00
  madrigal cr write 7 0x10120 0 --yes")]
    Write {
        #[command(flatten)]
        register: Register,
        #[command(flatten)]
        change: Change,
    },
}

#[derive(clap::Args)]
struct Register {
    /// A LID, a GUID or a unique description; on RoCE, a GID
    node: String,
    /// A multiple of 4
    #[arg(value_parser = number::<u32>)]
    address: u32,
    /// The vendor key
    #[arg(long, value_name = "N", default_value = "0", value_parser = number::<u64>)]
    key: u64,
}

#[derive(clap::Args)]
struct Change {
    /// The new value
    #[arg(value_parser = number::<u32>)]
    value: u32,
    /// Change only these bits
    #[arg(long, value_name = "N", value_parser = number::<u32>)]
    mask: Option<u32>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let (register, change) = match &args.action {
        Action::Read(register) => (register, None),
        Action::Write { register, change } => (register, Some(change)),
    };
    let line = json!({"address": format!("{:#010x}", register.address)});
    act(context, out, &register.node, line, |node, line| {
        let value = format!("{:#010x}", access(context, node, register, change)?);
        line["value"] = value.as_str().into();
        Ok(value)
    })
}

/// Makes the change if there is one, then reads.
fn access(
    context: &Context,
    node: Destination,
    register: &Register,
    change: Option<&Change>,
) -> Result<u32> {
    let client = VendorClient::new(context.client()?).with_key(register.key);
    let address = register.address;
    let Some(change) = change else {
        return client.read(node, address).map_err(blame_usage);
    };
    let (value, mask, consent) = (change.value, change.mask, &change.consent);
    let bits = mask.map_or(String::new(), |mask| format!("bits {mask:#010x} of "));
    let change =
        |name: &str| format!("Write {value:#010x} to {bits}register {address:#x} of {name}");
    consent.ask(context, &register.node, node, change)?;
    let written = match mask {
        None => client.write(node, address, value),
        Some(mask) => client.write_masked(node, &[(address, value, mask)]),
    };
    written.map_err(blame_usage)?;
    client.read(node, address).context(NOT_READ_BACK)
}
