//! `madrigal sa path`.

use anyhow::{Context as _, Result};
use madrigal::topology::{NameMap, NodeName};
use madrigal::{Gid, Lid, SaClient};
use serde::Serialize;

use super::find;
use crate::context::Context;
use crate::csv::Format;
use crate::output::{Output, Text};
use crate::table::{OrDash, Table, print_rows};

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Args {
    /// The node that it starts at [default: the local port]
    from: Option<String>,
    /// The node that it leads to
    to: String,
}

#[derive(Serialize)]
struct PathRow {
    slid: u16,
    dlid: u16,
    sgid: Text<Gid>,
    dgid: Text<Gid>,
    p_key: u16,
    sl: u8,
    mtu: Option<u16>,
    rate_mbps: Option<u32>,
    packet_lifetime: u8,
}

/// A LID stays as it is given, since each of a port's LIDs has a path of its own.
fn lid_of(sa: &SaClient, names: &NameMap, name: &str) -> Result<Lid> {
    match NodeName::parse(name) {
        NodeName::Lid(lid) if lid.is_unicast() => Ok(lid),
        _ => Ok(find::node(sa, names, name)?[0].lid()),
    }
}

pub fn run(
    args: &Args,
    sa: &SaClient,
    context: &Context,
    format: Format,
    out: &mut Output,
) -> Result<()> {
    let from = match &args.from {
        Some(name) => lid_of(sa, context.names(), name)?,
        None => context.port()?.query()?.lid,
    };
    let to = lid_of(sa, context.names(), &args.to)?;
    let path = sa.path(from, to)?.with_context(|| {
        format!("the subnet administrator knows no path from LID {from} to LID {to}")
    })?;
    let row = PathRow {
        slid: path.slid().0,
        dlid: path.dlid().0,
        sgid: Text(path.sgid()),
        dgid: Text(path.dgid()),
        p_key: path.p_key(),
        sl: path.sl(),
        mtu: path.mtu_bytes(),
        rate_mbps: path.rate().mbps(),
        packet_lifetime: path.lifetime(),
    };
    let headings = ["SLID", "DLID", "SGID", "DGID", "P_KEY", "SL", "MTU", "GB/S"];
    let fields = [
        "slid",
        "dlid",
        "sgid",
        "dgid",
        "p_key",
        "sl",
        "mtu",
        "rate_mbps",
        "packet_lifetime",
    ];
    let add = |table: &mut Table, r: PathRow| {
        let gbps = OrDash(r.rate_mbps.map(|mbps| f64::from(mbps) / 1000.0));
        let p_key = format!("{:#06x}", r.p_key);
        table.row(&[
            &r.slid,
            &r.dlid,
            &r.sgid.0,
            &r.dgid.0,
            &p_key,
            &r.sl,
            &OrDash(r.mtu),
            &gbps,
        ]);
    };
    print_rows([row].into_iter(), format, out, (&headings, add), &fields)?;
    Ok(())
}
