//! What general services need of the paths to a topology's ports, and which ports have none.

use foldhash::HashMap;
use madrigal_classes::{SaClient, SaError};
use madrigal_gsi::{Client, Peer, Request, Via};
use madrigal_topology::{Port, PortId, Topology};
use madrigal_wire::{Lid, PathRecord, PortCapabilities, PortInfo};

use crate::DirectedRoutes;

/// The key of a full member of the default partition, who reaches every port.
const FULL_DEFAULT: u16 = 0xffff;

/// Which ports the local port's partition reaches.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Reach {
    /// Whether there may be ports that it does not.
    is_restricted: bool,
    /// The service level of the path to each LID, if the subnet administrator has told them.
    levels: Option<HashMap<Lid, u8>>,
}

impl Reach {
    /// Asks the subnet administrator for the paths from `origin`, with one query, and tells the
    /// dispatcher who has which LID. Without an administrator, the service level is 0.
    pub fn learn(client: &Client, topology: &Topology, origin: PortId) -> Reach {
        let gsi = client.gsi();
        // A port that has failed tells the first request so.
        _ = gsi.refresh();
        let is_restricted = is_restricted(client);
        let needs_paths = is_restricted || gsi.options().given_sl().is_none();
        let paths = (needs_paths && has_manager(client, topology, origin)).then(|| paths(client));
        // Every port has a path to itself or its switch, so an empty table is a refusal.
        let paths = paths.and_then(Result::ok).filter(|paths| !paths.is_empty());
        let reach = Reach {
            is_restricted,
            levels: paths.map(|paths| paths.iter().map(|it| (it.dlid(), it.sl())).collect()),
        };
        let peers = topology.nodes().flat_map(|node| node.ports()).map(|port| {
            let level = reach.level(port.lid()).unwrap_or(0);
            (port.lid(), Peer::new(port.guid(), level))
        });
        gsi.set_peers(0, peers.filter(|(lid, _)| lid.is_unicast()));
        reach
    }

    fn level(&self, lid: Lid) -> Option<u8> {
        self.levels.as_ref()?.get(&lid).copied()
    }

    /// Whether the partition is known not to reach `lid`.
    pub fn excludes(&self, lid: Lid) -> bool {
        self.is_restricted && self.levels.is_some() && self.level(lid).is_none()
    }

    /// Whether a port that is silent may only be in another partition.
    pub fn is_unsure(&self) -> bool {
        self.is_restricted && self.levels.is_none()
    }
}

/// Asks the subnet administrator for the path to `lid`, and tells the dispatcher, which forgets any
/// other. Requests to it then get its keys, its service level and a GRH where one is needed. A sweep does
/// the same for all its nodes.
///
/// # Errors
///
/// If the administrator refuses, or does not answer. If it knows no path, the result is `false`.
pub fn learn_path(client: &Client, lid: Lid) -> Result<bool, SaError> {
    let own = client.gsi().ports()[0].query()?.lid;
    let path = SaClient::new(client)?.path(own, lid)?;
    let peer = path.map(|path| (lid, Peer::new(path.dgid().guid(), path.sl())));
    client.gsi().set_peers(0, peer);
    Ok(peer.is_some())
}

/// For each of the `sources`, the service level of its path to each LID, or 255 where it has none. It ends at the first
/// that the administrator does not tell, and has none if the local port might be shown only some paths.
pub(crate) fn levels_from(
    client: &Client,
    topology: &Topology,
    sources: &[PortId],
) -> Vec<(PortId, Vec<u8>)> {
    const EVERY_LID: u8 = 127;
    let is_told = |origin: Port| {
        !sources.is_empty() && !is_restricted(client) && has_manager(client, topology, origin.id())
    };
    let sa = topology
        .origin()
        .filter(|&it| is_told(it))
        .and_then(|_| SaClient::new(client).ok());
    let levels = |&source: &PortId| {
        let query = PathRecord::query()
            .slid(topology.port(source).lid())
            .path_count(EVERY_LID);
        let paths = sa
            .as_ref()?
            .table(&query)
            .ok()
            .filter(|it| !it.is_empty())?;
        let mut levels = vec![u8::MAX; usize::from(topology.max_lid().0) + 1];
        for path in paths {
            levels
                .get_mut(usize::from(path.dlid().0))
                .into_iter()
                .for_each(|it| *it = path.sl());
        }
        Some((source, levels))
    };
    sources.iter().map_while(levels).collect()
}

/// Whether the partition may keep the local port from some others.
pub(crate) fn is_restricted(client: &Client) -> bool {
    client.gsi().pkey() != FULL_DEFAULT
}

/// A port keeps its manager's LID after the manager has ended. One SMP saves the timeouts.
fn has_manager(client: &Client, topology: &Topology, origin: PortId) -> bool {
    let Ok(local) = client.gsi().ports()[0].query() else {
        return false;
    };
    let manager = topology.port_by_lid(local.sm_lid);
    let is_by_smp = client.gsi().options().topology_source() == Via::Smp;
    let has_ended = manager.filter(|_| is_by_smp).and_then(|port| {
        let route = DirectedRoutes::new(topology, origin).to(port.id())?;
        let request = Request::get::<PortInfo>(route).modifier(port.number().into());
        let info: PortInfo = *client.request(&request.retries(0)).ok()?.attribute();
        Some(!info.capabilities().contains(PortCapabilities::IS_SM))
    });
    local.sm_lid.is_unicast() && has_ended != Some(true)
}

fn paths(client: &Client) -> Result<Vec<PathRecord>, SaError> {
    let from = PathRecord::query().slid(client.gsi().ports()[0].query()?.lid);
    let query = from.p_key(client.gsi().pkey()).reversible(true);
    SaClient::new(client)?.table(&query.path_count(1))
}
