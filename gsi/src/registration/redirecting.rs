//! Redirects requesters to the port's own queue pair.

use madrigal_device::Address;
use madrigal_wire::{Mad, Status};

use crate::Incoming;

/// Answers a request with a redirect, if it came by QP 1 and could have come by bypass.
#[inline]
pub(super) fn redirect(incoming: &mut Incoming) -> bool {
    let port = &incoming.engine.ports[usize::from(incoming.local_port)];
    let bypass = port.bypass.as_ref();
    let Some(target) = bypass.and_then(|it| it.redirect_target(&incoming.message.datagram)) else {
        return false;
    };
    let pkey = port.bypass_pkey;
    make_redirect(incoming.mad_mut(), &target, pkey);
    // A reply that cannot be sent is like a lost one: the requester tries again.
    _ = incoming.reply();
    true
}

fn make_redirect(mad: &mut Mad, target: &Address, pkey: u16) {
    let version = mad.class_version();
    let info = mad.make_class_port_info();
    info.set_class_version(version);
    info.set_redirect_lid(target.lid);
    info.set_redirect_sl(target.sl);
    info.set_redirect_p_key(pkey);
    info.set_redirect_qp(target.qp);
    info.set_redirect_q_key(target.qkey);
    if let Some(grh) = target.grh {
        info.set_redirect_gid(grh.gid);
        info.set_redirect_traffic_class(grh.traffic_class);
        info.set_redirect_flow_label(grh.flow_label);
    }
    mad.make_response(Status::REDIRECT);
}
