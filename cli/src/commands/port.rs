//! `madrigal port`.

use anyhow::{Context as _, Result, bail, ensure};
use madrigal::snapshot::{Filter, Place, Snapshot};
use madrigal::sweep::DirectedRoutes;
use madrigal::topology::Port;
use madrigal::wire::{NodeInfo, PhysicalState, PortInfo};
use madrigal::{ClassErrorKind, Destination, SmpClient};
use serde_json::json;

use crate::confirm::Consent;
use crate::context::Context;
use crate::outcome::{Outcome, UsageError};
use crate::output::{Output, note};
use crate::resolve;

/// Disable a port, enable it, or make its link train again
#[derive(clap::Args)]
#[command(after_help = "\
A host's link is best disabled at the switch, from where it can be enabled again.

Examples:
  madrigal port disable leaf007 19
  madrigal port enable leaf007 10/1
  madrigal port reset leaf007 19 --yes")]
pub struct Args {
    /// What to do
    action: Action,
    /// A LID, a GUID or a name
    node: String,
    /// A port's number, or a front-panel label such as 6/2
    #[arg(id = "changed_port", value_name = "PORT")]
    port: String,
    /// Do it even if that cuts the only way from here to the port
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Clone, Copy, PartialEq, Debug, clap::ValueEnum)]
enum Action {
    /// Take its link down, until it is enabled
    Disable,
    /// Let it have a link
    Enable,
    /// Take its link down, and let it come up again
    Reset,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    if context.options().access.is_via_sa() {
        return Err(UsageError("changing a port takes SMPs, so leave out --via sa".into()).into());
    }
    let found = context.discover()?;
    let id = resolve::only_port(&found, &args.node)?.node().id();
    let (filter, is_label) = (
        Filter::default().passing(move |it| it.id() == id),
        args.port.parse::<u8>().is_err(),
    );
    let snapshot = context.survey(found, |it| {
        it.filter(filter)
            .alone()
            .facts(|it| is_label && it.name == "label")
    })?;
    let port = resolve::port_on(&snapshot, snapshot.topology().node(id), &args.port)?;
    ensure!(
        port.number() != 0,
        "port 0 is the switch itself, and has no link"
    );
    let (route, is_own_way) = choose_route(port, &snapshot, &args)?;
    args.consent
        .confirm(context, &format!("{:?} {}", args.action, Place::Port(port)))?;

    // A cable may have moved while the question waited.
    let smps = SmpClient::new(context.client()?);
    let there: NodeInfo = smps.get(route, 0)?;
    ensure!(
        there.node_guid() == port.node().guid(),
        "the fabric has changed, so nothing was written"
    );
    let now: PortInfo = smps.get(route, port.number().into())?;
    let states = match args.action {
        // Polling would take a working link down.
        Action::Enable if now.physical_state() != PhysicalState::Disabled => &[][..],
        Action::Disable => &[PhysicalState::Disabled],
        // Once it is disabled, a port on our only way could not be told to come back.
        Action::Reset if !is_own_way => &[PhysicalState::Disabled, PhysicalState::Polling],
        _ => &[PhysicalState::Polling],
    };
    for &state in states {
        match smps.set_physical_state(route, port.number(), state) {
            Err(error) if is_own_way && matches!(error.kind(), ClassErrorKind::OutcomeUnknown) => {}
            result => result.with_context(|| format!("cannot set {port} to {state}"))?,
        }
    }
    let after = smps.get::<PortInfo>(route, port.number().into());
    let states = after
        .as_ref()
        .ok()
        .map(|it| (it.state().to_string(), it.physical_state().to_string()));
    if context.json() {
        let (node, (state, physical_state)) = (port.node(), states.unzip());
        out.json_line(&json!({"guid": node.guid(), "description": node.description(), "port": port.number(), "state": state, "physical_state": physical_state}))?;
    } else if let Some((state, physical_state)) = states {
        out.put(format!("{port}: {state}, {physical_state}"))
            .end_line()?;
    }
    let Err(error) = after else {
        return Ok(Outcome::Done);
    };
    note(format_args!(
        "the change was sent, but the port's state cannot be read any more: {error}"
    ));
    Ok(Outcome::Partial)
}

/// A route to the node of `port`, and whether the change cuts it.
fn choose_route(port: Port, snapshot: &Snapshot, args: &Args) -> Result<(Destination, bool)> {
    let topology = snapshot.topology();
    let origin = topology.origin().context("there is no local port")?;
    if let Some(route) = DirectedRoutes::around(topology, origin.id(), port.id()) {
        return Ok((route, false));
    }
    let is_harmless = args.action == Action::Enable;
    if !is_harmless && !args.force {
        let other_end = port.peer().filter(|it| {
            it.node().is_switch()
                && DirectedRoutes::around(topology, origin.id(), it.id()).is_some()
        });
        let advice = other_end.map_or(String::new(), |it| {
            format!("use the other end of its cable, {it}, or ")
        });
        bail!(
            "{port} is on the only way from here to itself, so it could not be enabled again from here; {advice}give --force"
        );
    }
    let route = DirectedRoutes::new(topology, origin.id()).to(port.id());
    Ok((route.with_context(|| format!("no cables lead to {port}; an adapter's port can be reached only by its own link, or on its host"))?, !is_harmless))
}
