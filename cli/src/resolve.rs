//! What a NODE and a PORT stand for, if that is only one.

use anyhow::{Context as _, Result, bail, ensure};
use madrigal::snapshot::{FactState, Snapshot};
use madrigal::sweep::{Discovery, Problem, ProblemKind, learn_path};
use madrigal::topology::{Node, NodeName, Port, Topology};
use madrigal::{Guid, Lid, Peer};

use crate::context::Context;
use crate::output::note;

/// The LID of `node`. Only a GUID or a description takes a discovery.
pub fn lid_of(context: &Context, node: &str) -> Result<Lid> {
    context.port()?.check_routed()?;
    let (lid, peer) = find(context, node)?;
    let gsi = context.gsi()?;
    // A request by LID needs the port's GUID only for a GRH, or for its own keys.
    if context.port()?.query()?.needs_grh || gsi.options().given_keys().are_by_port() {
        gsi.set_peers(0, peer.map(|guid| (lid, Peer::new(guid, 0))));
        if peer.is_none()
            && let Err(error) = learn_path(context.client()?, lid)
        {
            note(format_args!(
                "warning: cannot learn which port has LID {lid}: {error}"
            ));
        }
    }
    Ok(lid)
}

/// The LID of `node`, and its port GUID if a discovery has told.
fn find(context: &Context, node: &str) -> Result<(Lid, Option<Guid>)> {
    let name = NodeName::parse(node);
    if let NodeName::Lid(lid) = name {
        let last = Lid::MAX_UNICAST;
        if !lid.is_unicast() {
            bail!("LID {lid} names no port; those that do are 1 to {last}");
        }
        return Ok((lid, None));
    }
    let found = context.discover()?;
    if let Some(first) = found.problems.first() {
        note(format!(
            "warning: a part of the fabric could not be searched, as at {first}"
        ));
    }
    let port = only_port(&found, node)?;
    let lid = port.lid();
    if !lid.is_unicast() {
        bail!("{port} has no LID; is a subnet manager running?");
    }
    check_one_holder(&found.topology, lid).map(|()| (lid, Some(port.guid())))
}

/// The end port that `node` names, unless two claim that name.
pub fn only_port<'a>(found: &'a Discovery, node: &str) -> Result<Port<'a>> {
    let (port, name) = (found.topology.find_port(node)?, NodeName::parse(node));
    if let NodeName::Lid(lid) = name {
        return check_one_holder(&found.topology, lid).map(|()| port);
    }
    let own = port.node().guid();
    let named = match name {
        NodeName::Guid(guid) => guid,
        _ => own,
    };
    // Discovery keeps only the first node with a node GUID, but every port with a port GUID.
    let is_clone =
        |it: &Problem| matches!(it.kind, ProblemKind::DuplicateGuid { guid, .. } if guid == own);
    let claims = |it: &Node| it.guid() == named || it.ports().any(|port| port.guid() == named);
    ensure!(
        !found.problems.iter().any(is_clone) && found.topology.nodes().filter(claims).count() < 2,
        "two nodes claim the GUID {named}, so either could be meant; name one by its LID"
    );
    Ok(port)
}

/// The port of `node` that has this number, or this label in `snapshot`.
pub fn port_on<'a>(snapshot: &Snapshot, node: Node<'a>, name: &str) -> Result<Port<'a>> {
    let has_label = |port: &Port| matches!(snapshot.fact(*port, "label"), FactState::Known(it) if it.to_string() == name);
    let found = name
        .parse()
        .map_or_else(|_| node.ports().find(has_label), |it| node.port(it));
    found.with_context(|| {
        format!(
            "{node} has no port {name:?}; its ports are 1 to {}",
            node.port_count()
        )
    })
}

/// Refuses a LID that two ports hold. In a fabric that cannot be discovered it passes, since a
/// LID is then the only way to name a node.
pub fn check_lid(context: &Context, lid: Lid) -> Result<()> {
    let found = context.discover();
    found.map_or(Ok(()), |found| check_one_holder(&found.topology, lid))
}

fn check_one_holder(topology: &Topology, lid: Lid) -> Result<()> {
    let holds = |port: &Port| lid.0.wrapping_sub(port.lid().0) >> port.lmc() == 0;
    match topology.lid_clashes().find(|(a, b)| holds(a) || holds(b)) {
        Some((a, b)) => bail!("{a} and {b} share a LID, so either could answer"),
        None => Ok(()),
    }
}
