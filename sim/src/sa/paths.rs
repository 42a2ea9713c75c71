//! Path records, found by following the forwarding tables.

use madrigal_topology::PortId;
use madrigal_wire::{ComponentMask, Gid, Lid, PathRate, PathRecord, Query, SaStatus};

use super::answer::{Found, Outcome};
use super::records::end_ports;
use crate::subnet::{Subnet, is_same_partition, pkey_matches};

const GREATER: u8 = 0;
const LESS: u8 = 1;
const EXACTLY: u8 = 2;
/// As many as the largest table has paths. A query may rule them all out, and so never fill one.
const MAX_PAIRS_TRIED: usize = 1 << 20;

/// What a query says of one end of its paths.
struct End {
    /// The port that it names, if it names one: `Some(None)` if there is no such port.
    port: Option<Option<PortId>>,
    gid: Option<Gid>,
    lid: Option<Lid>,
}

impl End {
    fn new(subnet: &Subnet, gid: Option<Gid>, lid: Option<Lid>) -> Outcome<End> {
        let by_lid = lid.map(|lid| subnet.port_by_lid(lid));
        let port = match gid {
            None => by_lid,
            Some(gid) => {
                let port = port_by_gid(subnet, gid).ok_or(SaStatus::InvalidGid)?;
                Some(Some(port).filter(|_| by_lid.is_none_or(|other| other == Some(port))))
            }
        };
        Ok(End { port, gid, lid })
    }

    /// The first LID that a path of `port` may have, and how many there are.
    fn lids(&self, subnet: &Subnet, port: PortId) -> (u16, u16) {
        match self.lid {
            Some(lid) => (lid.0, 1),
            None => (subnet.lid(port).0, 1 << subnet.lmc(port)),
        }
    }
}

fn port_by_gid(subnet: &Subnet, gid: Gid) -> Option<PortId> {
    let has_it = |port: &PortId| subnet.find_gid(*port, gid).is_some();
    match subnet.topology().port_by_guid(gid.guid()) {
        Some(port) => end_ports(subnet, Some(Some(port.id()))).find(has_it),
        None => end_ports(subnet, None).find(has_it),
    }
}

fn asked<T>(
    query: &Query<PathRecord>,
    field: ComponentMask,
    get: fn(&PathRecord) -> T,
) -> Option<T> {
    query.mask().contains(field).then(|| get(query.record()))
}

pub(super) fn paths(subnet: &Subnet, found: &mut Found<PathRecord>) -> Outcome {
    use PathRecord as P;
    let query = found.query;
    let source = End::new(
        subnet,
        asked(&query, P::SGID, P::sgid),
        asked(&query, P::SLID, P::slid),
    )?;
    let target = End::new(
        subnet,
        asked(&query, P::DGID, P::dgid),
        asked(&query, P::DLID, P::dlid),
    )?;
    let addressed = |named| {
        let mut ports = Vec::from_iter(end_ports(subnet, named));
        ports.dedup_by(|a, b| subnet.share_address(*a, *b));
        ports
    };
    let (sources, targets) = (addressed(source.port), addressed(target.port));
    found.check_room(sources.len() * targets.len())?;
    let most = match asked(&query, P::PATH_COUNT, P::path_count) {
        _ if found.wants_one => 1,
        Some(count @ 1..) => count.into(),
        _ => usize::MAX,
    };
    let mut tries = 0..MAX_PAIRS_TRIED;
    for (&from, &to) in sources
        .iter()
        .flat_map(|from| targets.iter().map(move |to| (from, to)))
    {
        let Some(mut path) = blank_path(subnet, &query, from, to) else {
            continue;
        };
        path.set_sgid(source.gid.unwrap_or_else(|| subnet.gid(from)));
        path.set_dgid(target.gid.unwrap_or_else(|| subnet.gid(to)));
        let mut kept = 0;
        for lids in lid_pairs(source.lids(subnet, from), target.lids(subnet, to)) {
            tries.next().ok_or(SaStatus::NoResources)?;
            if let Some(path) = route(subnet, &query, path, (from, to), lids) {
                found.keep(&path)?;
                kept += 1;
            }
            if kept == most {
                break;
            }
        }
    }
    Ok(())
}

/// Every pair of LIDs, those at equal offsets first: they share the fewest links.
fn lid_pairs(
    (source, sources): (u16, u16),
    (target, targets): (u16, u16),
) -> impl Iterator<Item = (Lid, Lid)> {
    // `set-lid` can give a port any base LID.
    let lid = |base: u16, offset| Lid(base.saturating_add(offset));
    (0..targets).flat_map(move |shift| {
        (0..sources).map(move |index| (lid(source, index), lid(target, (index + shift) % targets)))
    })
}

/// The fields that do not depend on the route, unless the ports share no partition.
fn blank_path(
    subnet: &Subnet,
    query: &Query<PathRecord>,
    from: PortId,
    to: PortId,
) -> Option<PathRecord> {
    use PathRecord as P;
    let wanted = asked(query, P::P_KEY, P::p_key);
    let p_key = subnet.pkeys(from).iter().copied().find(|&own| {
        wanted.is_none_or(|wanted| is_same_partition(own, wanted))
            && subnet
                .pkeys(to)
                .iter()
                .any(|&other| pkey_matches(other, own))
    })?;
    let mut path = PathRecord::default();
    path.set_p_key(wanted.unwrap_or(p_key));
    path.set_service_id(asked(query, P::SERVICE_ID, P::service_id).unwrap_or(0));
    path.set_flow_label(asked(query, P::FLOW_LABEL, P::flow_label).unwrap_or(0));
    path.set_hop_limit(asked(query, P::HOP_LIMIT, P::hop_limit).unwrap_or(0));
    path.set_traffic_class(asked(query, P::TRAFFIC_CLASS, P::traffic_class).unwrap_or(0));
    path.set_qos_class(asked(query, P::QOS_CLASS, P::qos_class).unwrap_or(0));
    path.set_sl(asked(query, P::SL, P::sl).unwrap_or(subnet.level_between(from, to)?));
    path.set_mtu_selector(EXACTLY);
    path.set_rate_selector(EXACTLY);
    path.set_lifetime_selector(EXACTLY);
    Some(path)
}

/// Completes `path` from the links between the two ports, unless they cannot give what is asked.
fn route(
    subnet: &Subnet,
    query: &Query<PathRecord>,
    mut path: PathRecord,
    (from, to): (PortId, PortId),
    (slid, dlid): (Lid, Lid),
) -> Option<PathRecord> {
    use PathRecord as P;
    let (mut mtu, mut mbps) = (u8::MAX, u32::MAX);
    let mut cross = |port| {
        mtu = mtu.min(subnet.port_info(port).neighbor_mtu());
        mbps = mbps.min(subnet.rate(port).mbps().unwrap_or(0));
    };
    // Where two ports have one LID, the way may end at the other.
    let is_at = |entry: Option<PortId>, end| {
        entry.is_some_and(|port| subnet.share_address(subnet.end_port(port), end))
    };
    if !is_at(subnet.trace(from, dlid, &mut cross), to) {
        return None;
    }
    if from == to {
        cross(from);
    }
    let is_reversible = is_at(subnet.trace(to, slid, |_| ()), from);
    if asked(query, P::REVERSIBLE, P::reversible) == Some(true) && !is_reversible {
        return None;
    }
    let lifetime = if from == to {
        0
    } else {
        subnet.port_info(from).subnet_timeout()
    };
    let rates = (0..64)
        .map(PathRate)
        .filter(|rate| rate.mbps().is_some_and(|r| r <= mbps));
    let mtu_limit = asked(query, P::MTU_SELECTOR | P::MTU, |p| {
        (p.mtu_selector(), p.mtu())
    });
    let rate_limit = asked(query, P::RATE_SELECTOR | P::RATE, |p| {
        (p.rate_selector(), p.rate())
    });
    let life_limit = asked(query, P::LIFETIME_SELECTOR | P::LIFETIME, |p| {
        (p.lifetime_selector(), p.lifetime())
    });
    path.set_mtu(best(1..=mtu, mtu_limit, |mtu| mtu)?);
    path.set_rate(best(rates, rate_limit, PathRate::mbps)?);
    // A lifetime is an upper bound: any longer one is true as well, and the shortest is the best.
    let lifetimes = (lifetime..64).filter(|&life| satisfies(life_limit, life, |life| life));
    path.set_lifetime(lifetimes.min()?);
    path.set_slid(slid);
    path.set_dlid(dlid);
    path.set_reversible(is_reversible);
    Some(path)
}

/// The greatest of `possible` that a query's selector and value allow.
fn best<T: Copy, K: Ord>(
    possible: impl Iterator<Item = T>,
    limit: Option<(u8, T)>,
    size: fn(T) -> K,
) -> Option<T> {
    possible
        .filter(|&value| satisfies(limit, value, size))
        .max_by_key(|&value| size(value))
}

fn satisfies<T, K: Ord>(limit: Option<(u8, T)>, value: T, size: fn(T) -> K) -> bool {
    match limit {
        Some((GREATER, bound)) => size(value) > size(bound),
        Some((LESS, bound)) => size(value) < size(bound),
        Some((EXACTLY, bound)) => size(value) == size(bound),
        _ => true,
    }
}

#[test]
#[ignore = "tries two million pairs of LIDs"]
fn a_path_query_tries_1048576_pairs_of_lids() {
    // From one adapter of 128 LIDs to all, and to their switch, with an MTU that none has.
    let refusal = |adapters| {
        let adapter = |n| format!("Hca 1 \"{n}\"\n[1] \"s\"[{n}] # lmc 7\n");
        let text = String::from_iter((1..=adapters).map(adapter)) + "Switch 65 \"s\"\n";
        let mut topology = madrigal_topology::parse("f", text.as_bytes())
            .unwrap()
            .topology;
        topology.assign_lids().unwrap();
        let subnet = Subnet::configured(topology);
        let first = subnet.gid(subnet.origin().unwrap());
        let query = PathRecord::query().sgid(first).mtu_selector(LESS).mtu(1);
        let mut mad = query.to_mad(madrigal_wire::Method::GET_TABLE);
        super::answer::search(&mut mad, |found| paths(&subnet, found)).err()
    };
    assert_eq!(
        [63, 64].map(refusal),
        [None, Some(SaStatus::NoResources.into())]
    );
}
