//! What the commands that act on one node share.

use std::net::Ipv6Addr;

use anyhow::{Context as _, Result};
use madrigal::wire::Dialect;
use madrigal::{Address, ClassError, ClassErrorKind, Destination, Gid, Grh, Lid, LinkLayer};
use serde_json::Value;

use crate::context::Context;
use crate::outcome::{Outcome, UsageError};
use crate::output::Output;
use crate::resolve;

/// A VPD dialect, as an option's value.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DialectName {
    /// The specification's: commands and answers are Sends
    Send,
    /// That of ibutils: Get and Set
    GetSet,
}

impl From<DialectName> for Dialect {
    fn from(name: DialectName) -> Dialect {
        match name {
            DialectName::Send => Dialect::Send,
            DialectName::GetSet => Dialect::GetSet,
        }
    }
}

/// Says that a read failed after a write that did not.
pub const NOT_READ_BACK: &str = "the write succeeded, but cannot be read back";

/// Makes an operation that is impossible on any node a usage error.
pub fn blame_usage(error: ClassError) -> anyhow::Error {
    match error.kind() {
        ClassErrorKind::Invalid(reason) => UsageError(reason.clone()).into(),
        _ => error.into(),
    }
}

/// RoCE has neither LIDs nor discovery, so there a node is named by its GID.
fn address_of(context: &Context, node: &str) -> Result<Address> {
    let port = context.port()?;
    if port.query()?.link_layer != LinkLayer::Ethernet {
        return Ok(Address::gsi(resolve::lid_of(context, node)?));
    }
    let gid: Ipv6Addr = node.parse().ok().with_context(|| {
        let device = port.device().name();
        format!("{device} is a RoCE device, where only a GID such as fe80::1 names a node")
    })?;
    let mut address = Address::gsi(Lid(0));
    address.grh = Some(Grh::new(Gid(gid.octets())));
    Ok(address)
}

/// Runs `action` on `node`, and prints the text that it gives. With `--json` it prints `line`
/// instead, which `action` may add to, with `lid` and on failure `error`.
pub fn act(
    context: &Context,
    out: &mut Output,
    node: &str,
    mut line: Value,
    action: impl FnOnce(Destination, &mut Value) -> Result<String>,
) -> Result<Outcome> {
    let address = address_of(context, node)?;
    line["lid"] = address.lid.0.into();
    let result = action(address.into(), &mut line);
    match &result {
        Ok(_) if context.json() => out.json_line(&line)?,
        Ok(text) => out.put(text).end_line()?,
        Err(error) if context.json() && !error.is::<UsageError>() => {
            line["error"] = format!("{error:#}").into();
            out.json_line(&line)?;
        }
        Err(_) => {}
    }
    result.map(|_| Outcome::Done)
}
