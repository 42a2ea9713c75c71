//! The simulator's part in connected queue pairs.
//!
//! It gives a circuit to two that name each other, keeps it open while the fabric would carry
//! their packets, and adds what they send to the counters along the way.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;

use madrigal_device::DeviceError;
use madrigal_topology::PortId;
use madrigal_wire::{Gid, Lid};

use crate::circuit::{Circuit, Side};
use crate::fabric::Fabric;
use crate::protocol::{Destination, MAX_QUEUE_PAIRS};
use crate::subnet::{Subnet, pkey_matches};

/// How soon a change of a P_Key or GID table takes effect. That of a route does at once.
const RECHECK: Duration = Duration::from_millis(100);

/// A circuit's memory, and one end of its doorbell.
type Descriptors = [OwnedFd; 2];

/// A queue pair that has a circuit.
struct Member {
    port: PortId,
    to: Destination,
    circuit: Arc<Circuit>,
    side: Side,
    /// The other side's descriptors, until the peer comes for them.
    offer: Option<Descriptors>,
    /// Whether the queue pair that it names is at the other side.
    is_matched: bool,
    /// The ports by which its packets leave, while they get there.
    route: Option<Vec<PortId>>,
    /// The packets and words that the counters already show.
    counted: [u64; 2],
}

#[derive(Default)]
pub(super) struct Circuits {
    members: BTreeMap<u32, Member>,
    pairs: u32,
    /// The generation of the routes that were last followed, and when to follow them anyway.
    followed: (u32, Duration),
}

impl Circuits {
    pub fn create(&mut self, fabric: &mut Fabric) -> Result<u32, DeviceError> {
        if self.pairs == MAX_QUEUE_PAIRS {
            let why = format!("the simulator already has {MAX_QUEUE_PAIRS} connected queue pairs");
            return Err(DeviceError::Unusable(why));
        }
        self.pairs += 1;
        Ok(fabric.pairs.reserve())
    }

    pub fn destroy(&mut self, fabric: &mut Fabric, qp: u32) {
        self.part(qp);
        self.pairs -= 1;
        fabric.pairs.free(qp);
    }

    /// Gives `qp` the circuit that its peer offers it, or else a new one to offer.
    pub fn join(
        &mut self,
        fabric: &Fabric,
        qp: u32,
        port: PortId,
        to: Destination,
    ) -> Result<([Side; 2], Descriptors), DeviceError> {
        self.part(qp);
        let is_mutual =
            |peer: &&mut Member| peer.to.qp == qp && peer.to.is_reliable == to.is_reliable;
        let peer = self.members.get_mut(&to.qp).filter(is_mutual);
        let offered = peer.and_then(|peer| {
            let descriptors = peer.offer.take()?;
            peer.is_matched = true;
            Some((Arc::clone(&peer.circuit), descriptors))
        });
        let (sides, circuit, own, offer) = match offered {
            Some((circuit, own)) => ([Side::Second, Side::First], circuit, own, None),
            None => {
                let (circuit, own, other) = new_circuit()?;
                match to.qp == qp {
                    true => ([Side::First; 2], circuit, own, None),
                    false => ([Side::First, Side::Second], circuit, own, Some(other)),
                }
            }
        };
        let member = Member {
            port,
            to,
            circuit,
            side: sides[0],
            is_matched: offer.is_none(),
            offer,
            route: None,
            counted: [0; 2],
        };
        self.members.insert(qp, member);
        self.follow(fabric.subnet(), qp);
        Ok((sides, own))
    }

    pub fn redirect(&mut self, fabric: &Fabric, qp: u32, port: PortId, to: Destination) {
        if let Some(member) = self.members.get_mut(&qp).filter(|it| it.to.qp == to.qp) {
            (member.port, member.to) = (port, to);
            self.follow(fabric.subnet(), qp);
        }
    }

    /// Its peer learns of this from the circuit, after all that was sent before.
    pub fn part(&mut self, qp: u32) {
        if let Some(member) = self.members.remove(&qp).filter(|it| it.is_matched)
            && let Some(peer) = self.members.get_mut(&member.to.qp)
        {
            peer.is_matched = false;
        }
    }

    /// Brings the port counters up to date.
    #[inline]
    pub fn count(&mut self, fabric: &mut Fabric) {
        if !self.members.is_empty() {
            self.count_each(fabric);
        }
    }

    fn count_each(&mut self, fabric: &mut Fabric) {
        for member in self.members.values_mut() {
            let sent = &member.circuit.words(member.side).sent;
            let sent = sent.each_ref().map(|count| count.load(Relaxed));
            let before = std::mem::replace(&mut member.counted, sent);
            if let Some(route) = member.route.as_ref().filter(|_| sent != before) {
                let [packets, words] = [0, 1].map(|it| sent[it].saturating_sub(before[it]));
                fabric.count_route(route, packets, words);
            }
        }
    }

    /// Opens and closes the circuits, if the fabric may have changed.
    #[inline]
    pub fn follow_routes(&mut self, fabric: &mut Fabric) {
        let (generation, due) = self.followed;
        if !self.members.is_empty()
            && (generation != fabric.subnet().route_generation() || due <= fabric.now())
        {
            self.follow_all(fabric);
        }
    }

    fn follow_all(&mut self, fabric: &mut Fabric) {
        self.count_each(fabric);
        self.followed = (fabric.subnet().route_generation(), fabric.now() + RECHECK);
        let firsts = self.members.iter().filter(|(_, it)| it.side == Side::First);
        for qp in Vec::from_iter(firsts.map(|(qp, _)| *qp)) {
            self.follow(fabric.subnet(), qp);
        }
    }

    /// Finds the routes of one circuit. A reliable one needs both, for its acknowledgements.
    fn follow(&mut self, subnet: &Subnet, qp: u32) {
        let own = self.members.get(&qp).filter(|it| it.is_matched);
        let Some((own, peer)) = own.and_then(|own| Some((own, self.members.get(&own.to.qp)?)))
        else {
            return;
        };
        let routes = [
            (qp, route(subnet, own, peer)),
            (own.to.qp, route(subnet, peer, own)),
        ];
        let has_both = routes.iter().all(|(_, route)| route.is_some());
        for (qp, route) in routes {
            if let Some(member) = self.members.get_mut(&qp) {
                member.route = route.filter(|_| has_both || !member.to.is_reliable);
                let is_open = &member.circuit.words(member.side).is_open;
                is_open.store(member.route.is_some().into(), Release);
            }
        }
    }
}

/// The ports by which a packet leaves on its way, if `peer` would take it.
fn route(subnet: &Subnet, from: &Member, peer: &Member) -> Option<Vec<PortId>> {
    let mut exits = Vec::new();
    let entry = subnet.trace(from.port, Lid(from.to.lid), |exit| exits.push(exit))?;
    let pkey = |of: &Member| subnet.pkeys(of.port).get(usize::from(of.to.pkey_index));
    let has_gid = |gid| subnet.find_gid(peer.port, Gid(gid)).is_some();
    let is_taken = subnet.share_address(subnet.end_port(entry), peer.port)
        && pkey_matches(*pkey(peer)?, *pkey(from)?)
        && from.to.gid.is_none_or(has_gid);
    is_taken.then_some(exits)
}

/// A circuit, and the descriptors for each of its sides.
fn new_circuit() -> Result<(Arc<Circuit>, Descriptors, Descriptors), DeviceError> {
    let memory = Circuit::allocate()?;
    let copy = memory.try_clone();
    let copy = copy.map_err(DeviceError::os("share a connection's memory"))?;
    let (one, other) = UnixStream::pair().map_err(DeviceError::os("make a doorbell"))?;
    let circuit = Arc::new(Circuit::map(&memory)?);
    Ok((circuit, [memory, one.into()], [copy, other.into()]))
}
