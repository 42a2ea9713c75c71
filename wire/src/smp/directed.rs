//! The fields that steer a directed-route SMP.

use crate::{Lid, Mad};

const INITIAL_PATH: usize = 128;
const RETURN_PATH: usize = 192;

layout! {
    /// A whole directed-route SMP, seen by its routing fields. See [`Mad::route`]. IBA 14.2.1.2.
    ///
    /// Hops count from 1: entry 0 of either path is unused.
    pub struct DirectedRoute[256] {
        /// The direction bit: set on the way back.
        returning: bool = 32, 1;
        /// The hop that the packet is on.
        hop_pointer: u8 = 48, 8;
        /// The number of hops.
        hop_count: u8 = 56, 8;
        /// Where the LID-routed part before the hops began, or permissive if there is none.
        dr_slid: Lid = 256, 16;
        /// Where the LID-routed part after the hops ends, or permissive if there is none.
        dr_dlid: Lid = 272, 16;
    }
}

impl DirectedRoute {
    /// The most hops that a route can have.
    pub const MAX_HOPS: usize = 63;

    /// The port by which the packet leaves at each hop.
    #[inline]
    pub fn initial_path(&self) -> &[u8] {
        &self.0[INITIAL_PATH..RETURN_PATH]
    }

    /// The initial path, to change.
    #[inline]
    pub fn initial_path_mut(&mut self) -> &mut [u8] {
        &mut self.0[INITIAL_PATH..RETURN_PATH]
    }

    /// The port by which the packet arrived at each hop.
    #[inline]
    pub fn return_path(&self) -> &[u8] {
        &self.0[RETURN_PATH..]
    }

    /// The return path, to change.
    #[inline]
    pub fn return_path_mut(&mut self) -> &mut [u8] {
        &mut self.0[RETURN_PATH..]
    }

    /// The outgoing ports in order, or `None` if the hop count is impossible.
    #[inline]
    pub fn hops(&self) -> Option<&[u8]> {
        self.initial_path().get(1..=usize::from(self.hop_count()))
    }
}

impl Mad {
    /// The routing fields of a directed-route SMP. The class is not consulted.
    #[inline]
    pub fn route(&self) -> &DirectedRoute {
        self.view(0)
    }

    /// The routing fields, to change.
    #[inline]
    pub fn route_mut(&mut self) -> &mut DirectedRoute {
        self.view_mut(0)
    }
}
