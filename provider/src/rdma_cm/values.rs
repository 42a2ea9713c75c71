//! Addresses and attributes, to and from the kernel's structs.

#![forbid(unsafe_code)]

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV6};

use libc::{AF_INET, AF_INET6, in6_addr, sockaddr_in6};
use madrigal_device::Grh;
use madrigal_device::verbs::backend::Offer;
use madrigal_device::verbs::{Access, AddressVector, ConnectParameters, QueuePairAttributes};
use madrigal_wire::{Gid, Lid};

use super::bindings::{ib_uverbs_ah_attr, ib_uverbs_qp_attr, rdma_ucm_conn_param};
use crate::ibverbs;

/// An IPv4 address is a `sockaddr_in` in the same bytes, and so lies where the flow label would.
pub fn socket_to(address: SocketAddr) -> sockaddr_in6 {
    let (family, sin6_flowinfo, s6_addr, sin6_scope_id) = match address {
        SocketAddr::V4(v4) => (AF_INET, u32::from_ne_bytes(v4.ip().octets()), [0; 16], 0),
        SocketAddr::V6(v6) => (AF_INET6, v6.flowinfo(), v6.ip().octets(), v6.scope_id()),
    };
    sockaddr_in6 {
        sin6_family: family as u16,
        sin6_port: address.port().to_be(),
        sin6_flowinfo,
        sin6_addr: in6_addr { s6_addr },
        sin6_scope_id,
    }
}

pub fn socket_from(raw: &sockaddr_in6) -> Option<SocketAddr> {
    let (port, flow) = (u16::from_be(raw.sin6_port), raw.sin6_flowinfo);
    match raw.sin6_family.into() {
        AF_INET => Some((Ipv4Addr::from(flow.to_ne_bytes()), port).into()),
        AF_INET6 => Some(
            SocketAddrV6::new(raw.sin6_addr.s6_addr.into(), port, flow, raw.sin6_scope_id).into(),
        ),
        _ => None,
    }
}

/// Private data in the kernel's form. The handles have checked that it is much shorter.
pub fn padded(data: &[u8]) -> ([u8; 256], u8) {
    let (mut bytes, length) = ([0; 256], data.len().min(255));
    bytes[..length].copy_from_slice(&data[..length]);
    (bytes, length as u8)
}

pub fn offer_to(offer: &Offer) -> rdma_ucm_conn_param {
    let (private_data, private_data_len) = padded(&offer.parameters.data);
    rdma_ucm_conn_param {
        qp_num: offer.qp,
        qkey: offer.qkey,
        private_data,
        private_data_len,
        srq: offer.has_shared_queue.into(),
        responder_resources: offer.parameters.responder_resources,
        initiator_depth: offer.parameters.initiator_depth,
        flow_control: 1,
        retry_count: offer.parameters.retries,
        rnr_retry_count: offer.parameters.rnr_retries,
        valid: 1,
    }
}

pub fn parameters_from(raw: &rdma_ucm_conn_param) -> ConnectParameters {
    let mut parameters =
        ConnectParameters::with_data(&raw.private_data[..raw.private_data_len.into()]);
    parameters.responder_resources = raw.responder_resources;
    parameters.initiator_depth = raw.initiator_depth;
    parameters.retries = raw.retry_count;
    parameters.rnr_retries = raw.rnr_retry_count;
    parameters
}

pub fn vector_from(raw: &ib_uverbs_ah_attr) -> AddressVector {
    let mut grh = Grh::new(Gid(raw.grh.dgid));
    (grh.flow_label, grh.gid_index) = (raw.grh.flow_label, raw.grh.sgid_index);
    (grh.hop_limit, grh.traffic_class) = (raw.grh.hop_limit, raw.grh.traffic_class);
    let mut vector = AddressVector::default();
    (vector.port, vector.lid, vector.sl) = (raw.port_num, Lid(raw.dlid), raw.sl);
    (vector.path_bits, vector.static_rate) = (raw.src_path_bits, raw.static_rate);
    vector.grh = (raw.is_global != 0).then_some(grh);
    vector
}

/// The kernel chooses sequence numbers of 32 bits, and sends the low 24.
pub fn attributes_from(raw: &ib_uverbs_qp_attr) -> QueuePairAttributes {
    let all = QueuePairAttributes::default()
        .port(raw.port_num)
        .pkey_index(raw.pkey_index)
        .qkey(raw.qkey)
        .access(Access::from_bits(raw.qp_access_flags))
        .path(vector_from(&raw.ah_attr))
        .path_mtu(ibverbs::mtu_bytes(raw.path_mtu))
        .remote_qp(raw.dest_qp_num)
        .receive_psn(raw.rq_psn & 0xff_ffff)
        .send_psn(raw.sq_psn & 0xff_ffff)
        .responder_resources(raw.max_dest_rd_atomic)
        .initiator_depth(raw.max_rd_atomic)
        .min_rnr_timer(raw.min_rnr_timer)
        .ack_timeout(raw.timeout)
        .retries(raw.retry_cnt)
        .rnr_retries(raw.rnr_retry);
    ibverbs::only(all, raw.qp_state, raw.qp_attr_mask)
}
