//! Reading, filling and printing the header of a caller's buffer.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use madrigal_device::umad::{Header, Peer};
use madrigal_wire::Gid;
use nix::errno::Errno;

use super::fail;
use crate::system::warn;

static DEBUG_LEVEL: AtomicI32 = AtomicI32::new(0);

/// Prints a header that is passing, if the program asked for debugging.
#[inline]
pub fn trace(direction: &str, header: &Header) {
    if DEBUG_LEVEL.load(Relaxed) > 0 {
        warn(format_args!("{direction}: {}", show(header)));
    }
}

#[cold]
fn show(header: &Header) -> String {
    let (agent, status, timeout) = (header.id, header.status, header.timeout_ms);
    let peer = show_peer(&header.peer);
    format!("agent {agent} status {status} timeout {timeout} ms, {peer}")
}

fn show_peer(peer: &Peer) -> String {
    let (lid, qpn, qkey, sl, index) = (peer.lid, peer.qpn, peer.qkey, peer.sl, peer.pkey_index);
    let mut text = format!("lid {lid} qpn {qpn} qkey {qkey:#x} sl {sl} pkey_index {index}");
    if peer.grh_present != 0 {
        let (gid, index, hops) = (Gid(peer.gid), peer.gid_index, peer.hop_limit);
        let (class, flow) = (peer.traffic_class, peer.flow_label);
        text += &format!(" gid {gid} gid_index {index} hop_limit {hops}");
        text += &format!(" traffic_class {class} flow_label {flow:#x}");
    }
    text
}

#[inline]
fn change(umad: Option<&mut Header>, edit: impl FnOnce(&mut Peer)) -> c_int {
    umad.map(|header| edit(&mut header.peer))
        .map_or_else(|| fail(Errno::EINVAL), |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn umad_size() -> usize {
    Header::SIZE
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_mad(umad: *mut u8) -> *mut u8 {
    umad.wrapping_add(Header::SIZE)
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_mad_addr(umad: *mut u8) -> *mut Peer {
    umad.wrapping_add(std::mem::offset_of!(Header, peer)).cast()
}

#[unsafe(no_mangle)]
extern "C" fn umad_status(umad: Option<&Header>) -> c_int {
    umad.map_or(Errno::EINVAL as c_int, |header| header.status as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn umad_set_addr(
    umad: Option<&mut Header>,
    lid: c_int,
    qp: c_int,
    sl: c_int,
    qkey: c_int,
) -> c_int {
    change(umad, |address| {
        address.lid.set(lid as u16);
        address.qpn.set(qp as u32);
        address.qkey.set(qkey as u32);
        address.sl = sl as u8;
    })
}

#[unsafe(no_mangle)]
extern "C" fn umad_set_addr_net(
    umad: Option<&mut Header>,
    lid: u16,
    qp: c_int,
    sl: c_int,
    qkey: c_int,
) -> c_int {
    let (lid, qp) = (u16::from_be(lid).into(), c_int::from_be(qp));
    umad_set_addr(umad, lid, qp, sl, c_int::from_be(qkey))
}

/// Takes the flow label of `route` in host order. The route may be the buffer's own address.
#[unsafe(no_mangle)]
unsafe extern "C" fn umad_set_grh(umad: *mut Header, route: *const Peer) -> c_int {
    // SAFETY: each is null or valid, and the route is copied before the header is borrowed.
    let (route, umad) = unsafe { (route.as_ref().copied(), umad.as_mut()) };
    change(umad, |address| {
        address.grh_present = route.is_some().into();
        if let Some(route) = route {
            address.gid = route.gid;
            address.hop_limit = route.hop_limit;
            address.traffic_class = route.traffic_class;
            address.flow_label = u32::from_ne_bytes(route.flow_label.to_bytes()).into();
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn umad_set_pkey(umad: Option<&mut Header>, index: c_int) -> c_int {
    change(umad, |address| address.pkey_index = index as u16)
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_pkey(umad: Option<&Header>) -> c_int {
    let index = umad.map(|header| header.peer.pkey_index.into());
    index.unwrap_or_else(|| fail(Errno::EINVAL))
}

/// A negative `level` only asks for the present one.
#[unsafe(no_mangle)]
extern "C" fn umad_debug(level: c_int) -> c_int {
    if level >= 0 {
        DEBUG_LEVEL.store(level, Relaxed);
    }
    DEBUG_LEVEL.load(Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn umad_addr_dump(address: Option<&Peer>) {
    address.map(show_peer).into_iter().for_each(warn);
}

#[unsafe(no_mangle)]
extern "C" fn umad_dump(umad: Option<&Header>) {
    umad.map(show).into_iter().for_each(warn);
}
