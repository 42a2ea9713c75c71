//! Where a request goes.

use std::fmt;

use madrigal_device::Address;
use madrigal_wire::{Class, DirectedRoute, Lid, Mad};

/// A port, named by its LID, by a full [`Address`], or by the cables that lead to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Destination {
    pub(crate) address: Address,
    pub(crate) local_port: u16,
    route: Option<Route>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Route {
    length: u8,
    ports: [u8; DirectedRoute::MAX_HOPS],
}

impl Destination {
    /// The local node, by a directed route of no hops.
    #[inline]
    pub fn local() -> Destination {
        Destination::directed(&[]).expect("no route is shorter")
    }

    /// The node reached by leaving through these ports in turn; with none, the local node.
    /// Only subnet management can travel this way. `None` past 63 hops.
    #[inline]
    pub fn directed(hops: &[u8]) -> Option<Destination> {
        let mut ports = [0; DirectedRoute::MAX_HOPS];
        ports.get_mut(..hops.len())?.copy_from_slice(hops);
        let route = Some(Route {
            length: hops.len() as u8,
            ports,
        });
        Some(Destination {
            address: Address::smi(Lid::PERMISSIVE),
            local_port: 0,
            route,
        })
    }

    /// Leaves by this local port: an index into [`Gsi::ports`](crate::Gsi::ports), 0 by default.
    #[inline]
    #[must_use]
    pub fn via(self, local_port: u16) -> Destination {
        Destination { local_port, ..self }
    }

    /// The address. That of a directed route has the permissive LID.
    #[inline]
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The index of the local port that it is reached by.
    #[inline]
    pub fn local_port(&self) -> u16 {
        self.local_port
    }

    /// The outgoing ports of a directed route.
    #[inline]
    pub fn hops(&self) -> Option<&[u8]> {
        self.route
            .as_ref()
            .map(|route| &route.ports[..route.length.into()])
    }

    /// Makes a subnet-management MAD follow the route, if this is one.
    #[inline(always)]
    pub(crate) fn steer(&self, smp: &mut Mad) {
        if let Some(Route { length, ports }) = &self.route {
            smp.set_class(Class::SUBNET_DIRECTED);
            let route = smp.route_mut();
            route.set_hop_count(*length);
            route.set_dr_slid(Lid::PERMISSIVE);
            route.set_dr_dlid(Lid::PERMISSIVE);
            route.initial_path_mut()[1..].copy_from_slice(ports);
        }
    }

    /// Where a MAD that was steered and addressed is going.
    pub(crate) fn of(address: Address, local_port: u16, mad: &Mad) -> Destination {
        let is_directed = mad.class() == Class::SUBNET_DIRECTED;
        let hops = mad.route().hops().filter(|_| is_directed);
        Destination {
            route: hops.and_then(|hops| Destination::directed(hops)?.route),
            ..Destination::from(address).via(local_port)
        }
    }
}

impl From<Address> for Destination {
    #[inline]
    fn from(address: Address) -> Destination {
        Destination {
            address,
            local_port: 0,
            route: None,
        }
    }
}

impl From<Lid> for Destination {
    #[inline]
    fn from(lid: Lid) -> Destination {
        Address::gsi(lid).into()
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.hops(), self.address.grh) {
            // As infiniband-diags take it after -D.
            (Some(hops), _) => {
                f.write_str("directed route 0")?;
                hops.iter().try_for_each(|port| write!(f, ",{port}"))
            }
            (None, Some(grh)) => write!(f, "GID {}", grh.gid),
            (None, None) => write!(f, "LID {}", self.address.lid),
        }
    }
}
