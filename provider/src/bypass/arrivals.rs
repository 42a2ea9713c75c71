//! What is let in from the queue pair, and the memory of which requests came that way.

#![forbid(unsafe_code)]

use foldhash::HashSet;
use madrigal_device::driver::Listen;
use madrigal_device::verbs::GRH_BYTES;
use madrigal_device::verbs::raw::{RawDomain, WorkCompletion};
use madrigal_device::{Address, Grh, LinkLayer};
use madrigal_wire::{Kind, Lid, Mad};

use super::queue_pair::Arrival;
use super::route::{self, LocalEnd};
use super::traffic::{Peer, is_plain_class, is_plain_request, is_within_reach};

/// At least this many of the latest requests are remembered. The response to an older one
/// leaves from QP 1, which serves as well.
const REMEMBERED: usize = 1 << 12;
/// A GID index is one byte.
const MAX_LOCAL_ENDS: usize = 256;

/// Turns completions into addresses.
pub struct Sources {
    domain: RawDomain,
    port: u8,
    pkey_index: u16,
    link_layer: LinkLayer,
    gid_indices: Vec<(LocalEnd, u8)>,
}

impl Sources {
    pub fn new(domain: RawDomain, port: u8, pkey_index: u16, link_layer: LinkLayer) -> Sources {
        Sources {
            domain,
            port,
            pkey_index,
            link_layer,
            gid_indices: Vec::new(),
        }
    }

    /// Who sent an arrival. `None` unless it is exactly one MAD, of a kind that travels this way.
    #[inline]
    pub fn identify(&mut self, arrival: &Arrival<'_>) -> Option<Address> {
        let Arrival {
            completion, mad, ..
        } = arrival;
        let is_mad = completion.length as usize == GRH_BYTES + Mad::SIZE
            && completion.flags & WorkCompletion::HAS_IMMEDIATE == 0
            && mad.base_version() == Mad::BASE_VERSION;
        let is_response = || mad.kind() == Kind::Response && is_plain_class(mad.class());
        if !is_mad || !(is_response() || is_plain_request(mad)) {
            return None;
        }
        // On RoCE, mlx5 hands over whatever the adapter has put in these two.
        let (lid, path_bits) = match self.link_layer {
            LinkLayer::Ethernet => (0, 0),
            _ => (completion.source_lid, completion.path_bits & 0x7f),
        };
        let mut source = Address::gsi(Lid(lid));
        (source.qp, source.pkey_index) = (completion.source_qp & 0xff_ffff, self.pkey_index);
        (source.sl, source.path_bits) = (completion.sl & 0xf, path_bits);
        if completion.flags & WorkCompletion::HAS_GRH != 0 {
            source.grh = Some(self.reply_route(arrival)?);
        }
        is_within_reach(&source, self.pkey_index).then_some(source)
    }

    #[inline]
    fn reply_route(&mut self, arrival: &Arrival<'_>) -> Option<Grh> {
        let (mut back, local) = route::parse(arrival.grh)?;
        let known = self.gid_indices.iter().find(|(end, _)| *end == local);
        back.gid_index = match known {
            Some(&(_, index)) => index,
            None => self.look_up(local, arrival)?,
        };
        Some(back)
    }

    /// This takes system calls.
    #[cold]
    fn look_up(&mut self, local: LocalEnd, arrival: &Arrival<'_>) -> Option<u8> {
        let vector = (self.domain).reply_vector(self.port, arrival.completion, arrival.grh);
        let index = vector.ok()?.grh?.gid_index;
        if self.gid_indices.len() >= MAX_LOCAL_ENDS {
            self.forget();
        }
        self.gid_indices.push((local, index));
        Some(index)
    }

    pub fn forget(&mut self) {
        self.gid_indices.clear();
    }
}

/// The requests that the port's agents take.
#[derive(Default)]
pub struct Listens(Vec<Listen>);

impl Listens {
    pub fn replace(&mut self, listen: Listen) {
        let key = |listen: &Listen| (listen.class, listen.version, listen.oui);
        self.0.retain(|other| key(other) != key(&listen));
        self.0.extend((listen.methods != 0).then_some(listen));
    }

    #[inline]
    pub fn want(&self, request: &Mad) -> bool {
        self.0.iter().any(|listen| {
            listen.class == request.class()
                && (listen.any_version || listen.version == request.class_version())
                && listen.methods >> (request.method().0 & 0x7f) & 1 != 0
        })
    }
}

/// The requests that came to the queue pair: the newer, and the older.
#[derive(Default)]
pub struct Served([HashSet<(u64, u32, Peer)>; 2]);

impl Served {
    #[inline]
    pub fn add(&mut self, source: &Address, request: &Mad) {
        if self.0[0].len() >= REMEMBERED {
            self.0.swap(0, 1);
            self.0[0].clear();
        }
        self.0[0].insert((request.tid(), source.qp, Peer::of(source)));
    }

    /// Whether `mad` is one of them, or the response to one.
    #[inline]
    pub fn has(&self, requester: &Address, mad: &Mad) -> bool {
        let key = (mad.tid(), requester.qp, Peer::of(requester));
        self.0.iter().any(|requests| requests.contains(&key))
    }
}

#[cfg(test)]
mod tests {
    use madrigal_sim::Simulator;
    use madrigal_wire::{AttributeId, Class, Method};

    use super::*;

    #[test]
    fn a_source_on_roce_has_no_lid_whatever_the_completion_says() {
        let port = Simulator::start("fat-tree:4").unwrap().port().unwrap();
        let mut grh = [0; GRH_BYTES];
        grh[0] = 0x60;
        grh[24..].copy_from_slice(&port.gid(0).unwrap().0);
        let arrival = Arrival {
            completion: &WorkCompletion {
                length: (GRH_BYTES + Mad::SIZE) as u32,
                flags: WorkCompletion::HAS_GRH,
                source_qp: 1,
                source_lid: 0xd123,
                path_bits: 3,
                ..WorkCompletion::default()
            },
            grh: &grh,
            mad: &Mad::new(Class::PERFORMANCE, Method::GET, AttributeId(0x12)),
        };
        let sources = [LinkLayer::InfiniBand, LinkLayer::Ethernet].map(|layer| {
            let domain = RawDomain::new(&port.device().verbs().unwrap()).unwrap();
            let mut sources = Sources::new(domain, port.number(), 0, layer);
            let source = sources.identify(&arrival).unwrap();
            (source.lid, source.path_bits)
        });
        assert_eq!(sources, [(Lid(0xd123), 3), (Lid(0), 0)]);
    }

    #[test]
    fn the_latest_requests_are_remembered_and_no_more_than_twice_as_many() {
        let (mut served, source) = (Served::default(), Address::gsi(Lid(1)));
        let mad = |tid: usize| {
            let mut mad = Mad::ZERO;
            mad.set_tid(tid as u64);
            mad
        };
        (0..=2 * 4096).for_each(|tid| served.add(&source, &mad(tid)));
        assert!(served.has(&source, &mad(4096)));
        assert!(!served.has(&source, &mad(4095)));
        assert!(!served.has(&Address::gsi(Lid(2)), &mad(4096)));
    }
}
