//! `madrigal vpd`.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use madrigal::BaseboardClient;
use madrigal::wire::VpdDevice;
use serde_json::json;

use super::one_node::{DialectName, NOT_READ_BACK, act, blame_usage};
use crate::confirm::Consent;
use crate::context::Context;
use crate::options::number;
use crate::outcome::Outcome;
use crate::output::Output;

/// Read or write a node's vital product data
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal vpd read 7 --selector 0xa0 --offset 0x3e --length 32
  madrigal vpd write 7 --selector 0xa0 --offset 0x200 --hex c0ffee")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print bytes of VPD, in hex
    #[command(after_help = "\
Examples:
  madrigal vpd read 7 --offset 0x3e --length 32
  madrigal vpd read leaf002 --selector 0xa8 --offset 0x9e --length 96")]
    Read {
        #[command(flatten)]
        place: Place,
        /// How many bytes
        #[arg(long, value_name = "N", value_parser = number::<usize>)]
        length: usize,
    },
    /// Write bytes of VPD, then print what reads back
    #[command(after_help = "\
Examples:
  madrigal vpd write 7 --offset 0x200 --hex c0ffee
  madrigal vpd write 7 --offset 0x200 --hex c0:ff:ee --key 0x1234 --yes")]
    Write {
        #[command(flatten)]
        place: Place,
        /// The bytes, at two hex digits each
        #[arg(long, value_name = "BYTES", value_parser = bytes_from_hex)]
        hex: Box<[u8]>,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
struct Place {
    /// A LID, a GUID or a unique description; on RoCE, a GID
    node: String,
    /// The memory: 0xa0 is the module's, 0xa8 the chassis's
    #[arg(long, value_name = "N", default_value = "0xa0", value_parser = number::<u8>)]
    selector: u8,
    /// Where the bytes start
    #[arg(long, value_name = "N", value_parser = number::<u16>)]
    offset: u16,
    /// The B_Key
    #[arg(long, value_name = "N", default_value = "0", value_parser = number::<u64>)]
    key: u64,
    /// Speak this dialect [default: whichever the node answers]
    #[arg(long)]
    dialect: Option<DialectName>,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let (place, length) = match &args.action {
        Action::Read { place, length } => (place, *length),
        Action::Write { place, hex, .. } => (place, hex.len()),
    };
    let (selector, offset, device) = (place.selector, place.offset, VpdDevice(place.selector));
    let line = json!({"selector": selector, "offset": offset, "length": length});
    act(context, out, &place.node, line, |node, line| {
        let mut client = BaseboardClient::new(context.client()?).with_key(place.key);
        if let Some(dialect) = place.dialect {
            client = client.with_dialect(dialect.into());
        }
        let read = || client.read(node, device, offset, length);
        let bytes = if let Action::Write { hex, consent, .. } = &args.action {
            let change = |name: &str| {
                format!("Write {length} bytes at {offset:#x} to VPD {selector:#x} of {name}")
            };
            consent.ask(context, &place.node, node, change)?;
            let written = client.write(node, device, offset, hex);
            written.map_err(blame_usage)?;
            read().context(NOT_READ_BACK)?
        } else {
            read().map_err(blame_usage)?
        };
        line["hex"] = hex::encode(&bytes).into();
        Ok(hex::encode(&bytes))
    })
}

/// Pairs of hex digits, in groups that white space or colons may divide and `0x` may start.
fn bytes_from_hex(text: &str) -> Result<Box<[u8]>> {
    let wrong = |digit| anyhow!("{digit:?} is not a hex digit");
    let value = |digit: char| digit.to_digit(16).ok_or_else(|| wrong(digit));
    let mut bytes = Vec::new();
    for group in text.split(|character: char| character.is_whitespace() || character == ':') {
        let digits = group.strip_prefix("0x").unwrap_or(group).chars();
        let digits: Vec<u32> = digits.map(value).collect::<Result<_>>()?;
        let (pairs, []) = digits.as_chunks() else {
            bail!("each byte takes two hex digits, and one is left over");
        };
        bytes.extend(pairs.iter().map(|[high, low]| (high << 4 | low) as u8));
    }
    ensure!(!bytes.is_empty(), "there is no byte to write");
    Ok(bytes.into())
}
