//! Paths and address handles.

use std::sync::Arc;

use madrigal::verbs::{AddressVector, GRH_BYTES};
use madrigal::{Gid, Grh, Lid};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::completions::mdg_completion;
use super::memory::mdg_pd;
use crate::boundary::{Handles, In, Out};
use crate::native::device::mdg_gid;
use crate::native::{Failure, Handle, Lookup, check_known, create, give, mdg_result};
use crate::verbs::{ROUTES, Route};

/// An address handle: a remote port, made ready for datagrams.
pub struct mdg_ah;

impl Handle for mdg_ah {
    type Object = Arc<Route>;
    const NAME: &'static str = "mdg_ah";

    fn table() -> &'static Handles<Arc<Route>> {
        &ROUTES
    }
}

/// The route has a global route header, as RoCE needs: its fields from flow_label on count.
pub const MDG_ROUTE_GLOBAL: u8 = 0x1;

/// The way from a local port to a remote one. `{.port = 1, .lid = 7}` is complete. It never grows.
#[derive(Clone, Copy, FromZeros, IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_route {
    pub lid: u16,
    /// The local port's number.
    pub port: u8,
    pub sl: u8,
    /// The low bits of the local LID, where the port has an LMC.
    pub path_bits: u8,
    /// The highest rate, as in a PathRecord; 0 is the port's own.
    pub rate: u8,
    /// MDG_ROUTE_GLOBAL, or 0.
    pub flags: u8,
    pub reserved: u8,
    pub flow_label: u32,
    /// Which of the local port's GIDs is used.
    pub gid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub reserved2: u8,
    /// The remote port.
    pub gid: mdg_gid,
}

impl mdg_route {
    pub(super) fn of(vector: &AddressVector) -> mdg_route {
        let grh = vector.grh.unwrap_or_default();
        mdg_route {
            lid: vector.lid.0,
            port: vector.port,
            sl: vector.sl,
            path_bits: vector.path_bits,
            rate: vector.static_rate,
            flags: vector.grh.map_or(0, |_| MDG_ROUTE_GLOBAL),
            flow_label: grh.flow_label,
            gid_index: grh.gid_index,
            hop_limit: grh.hop_limit,
            traffic_class: grh.traffic_class,
            gid: grh.gid.into(),
            ..mdg_route::new_zeroed()
        }
    }

    pub(super) fn vector(&self) -> Result<AddressVector, Failure> {
        let (known, reserved) = (MDG_ROUTE_GLOBAL.into(), [self.reserved, self.reserved2]);
        check_known("route", self.flags.into(), known, &reserved)?;
        let mut vector = AddressVector::default();
        vector.lid = Lid(self.lid);
        vector.port = self.port;
        vector.sl = self.sl;
        vector.path_bits = self.path_bits;
        vector.static_rate = self.rate;
        if self.flags & MDG_ROUTE_GLOBAL != 0 {
            let grh = vector.grh.insert(Grh::new(Gid(self.gid.bytes)));
            grh.flow_label = self.flow_label;
            grh.gid_index = self.gid_index;
            grh.hop_limit = self.hop_limit;
            grh.traffic_class = self.traffic_class;
        }
        Ok(vector)
    }
}

/// The way back to the sender of a datagram that came to local port `port`. `buffer` is the
/// start of the receive's memory, with its MDG_GRH_BYTES.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_pd_reply_route(
    pd: *mut mdg_pd,
    port: u8,
    received: In<mdg_completion>,
    buffer: In<std::ffi::c_void>,
    route: Out<mdg_route>,
) -> mdg_result {
    give(route, "route", || {
        let (entry, mut grh) = (received.get("received")?.source(), [0; GRH_BYTES]);
        grh.copy_from_slice(buffer.bytes(GRH_BYTES, "buffer")?);
        let vector = pd.get()?.verbs.reply_vector(port, &entry, &grh)?;
        Ok(mdg_route::of(&vector))
    })
}

/// Makes an address handle.
///
/// Ownership: free `*ah`, once the sends that name it have completed. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_ah_new(
    pd: *mut mdg_pd,
    route: In<mdg_route>,
    ah: Out<*mut mdg_ah>,
) -> mdg_result {
    create(ah, "ah", || {
        Ok(pd.get()?.route(&route.get("route")?.vector()?)?)
    })
}

/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_ah_free(ah: *mut mdg_ah) -> mdg_result {
    Handle::release(ah)
}
