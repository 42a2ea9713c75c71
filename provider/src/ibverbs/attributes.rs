//! Attributes, to and from the structs of libibverbs.

#![allow(unsafe_code)]

use std::ffi::c_int;

use madrigal_device::Grh;
use madrigal_device::verbs::backend::Result;
use madrigal_device::verbs::{
    Access, AddressVector, Atomicity, Capacity, DeviceLimits, PortLimits, QueuePairAttributes,
    QueuePairState, Transport, VerbsError,
};
use madrigal_wire::{Gid, Lid};

use super::bindings::*;

/// A size too large for an `int` stays too large for any device.
pub fn int(value: u32) -> c_int {
    value.try_into().unwrap_or(c_int::MAX)
}

/// The bytes of an `ibv_mtu`.
pub fn mtu_bytes(code: u32) -> u32 {
    match code {
        IBV_MTU_256..=IBV_MTU_4096 => 128 << code,
        _ => 0,
    }
}

pub fn device_limits(raw: &ibv_device_attr) -> DeviceLimits {
    let count = |value: c_int| value.max(0) as u32;
    let mut limits = DeviceLimits::default();
    limits.capability_flags = raw.device_cap_flags;
    limits.atomicity = match raw.atomic_cap {
        IBV_ATOMIC_HCA => Atomicity::Device,
        IBV_ATOMIC_GLOB => Atomicity::Global,
        _ => Atomicity::None,
    };
    limits.page_sizes = raw.page_size_cap;
    limits.max_region_bytes = raw.max_mr_size;
    limits.max_regions = count(raw.max_mr);
    limits.max_windows = count(raw.max_mw);
    limits.max_domains = count(raw.max_pd);
    limits.max_address_handles = count(raw.max_ah);
    limits.max_queue_pairs = count(raw.max_qp);
    limits.max_requests = count(raw.max_qp_wr);
    limits.max_segments = count(raw.max_sge);
    limits.max_completion_queues = count(raw.max_cq);
    limits.max_completions = count(raw.max_cqe);
    limits.max_shared_queues = count(raw.max_srq);
    limits.max_shared_requests = count(raw.max_srq_wr);
    limits.max_shared_segments = count(raw.max_srq_sge);
    limits.max_responder_resources = count(raw.max_qp_rd_atom);
    limits.max_total_responder_resources = count(raw.max_res_rd_atom);
    limits.max_initiator_depth = count(raw.max_qp_init_rd_atom);
    limits.max_multicast_groups = count(raw.max_mcast_grp);
    limits.max_group_members = count(raw.max_mcast_qp_attach);
    limits.max_total_group_members = count(raw.max_total_mcast_qp_attach);
    limits.max_pkeys = raw.max_pkeys;
    limits.ack_delay = raw.local_ca_ack_delay;
    limits
}

pub fn port_limits(raw: &ibv_port_attr) -> PortLimits {
    let mut limits = PortLimits::default();
    limits.max_mtu = mtu_bytes(raw.max_mtu);
    limits.active_mtu = mtu_bytes(raw.active_mtu);
    limits.max_message_bytes = raw.max_msg_sz;
    limits.gid_table_length = raw.gid_tbl_len as u32;
    limits.pkey_table_length = raw.pkey_tbl_len;
    limits.pkey_violations = raw.bad_pkey_cntr;
    limits.qkey_violations = raw.qkey_viol_cntr;
    limits.vl_capability = raw.max_vl_num;
    limits.subnet_timeout = raw.subnet_timeout;
    limits.init_type_reply = raw.init_type_reply;
    limits
}

pub fn vector_to(vector: &AddressVector) -> ibv_ah_attr {
    let grh = vector.grh.unwrap_or_default();
    ibv_ah_attr {
        grh: ibv_global_route {
            dgid: ibv_gid { raw: grh.gid.0 },
            flow_label: grh.flow_label,
            sgid_index: grh.gid_index,
            hop_limit: grh.hop_limit,
            traffic_class: grh.traffic_class,
        },
        dlid: vector.lid.0,
        sl: vector.sl,
        src_path_bits: vector.path_bits,
        static_rate: vector.static_rate,
        is_global: vector.grh.is_some().into(),
        port_num: vector.port,
    }
}

pub fn vector_from(raw: &ibv_ah_attr) -> AddressVector {
    // SAFETY: both fields of the union are 16 plain bytes.
    let mut grh = Grh::new(Gid(unsafe { raw.grh.dgid.raw }));
    grh.flow_label = raw.grh.flow_label;
    grh.gid_index = raw.grh.sgid_index;
    grh.hop_limit = raw.grh.hop_limit;
    grh.traffic_class = raw.grh.traffic_class;
    let mut vector = AddressVector::default();
    vector.port = raw.port_num;
    vector.lid = Lid(raw.dlid);
    vector.sl = raw.sl;
    vector.path_bits = raw.src_path_bits;
    vector.static_rate = raw.static_rate;
    vector.grh = (raw.is_global != 0).then_some(grh);
    vector
}

pub fn transport_to(transport: Transport) -> Result<ibv_qp_type> {
    match transport {
        Transport::ReliableConnected => Ok(IBV_QPT_RC),
        Transport::UnreliableConnected => Ok(IBV_QPT_UC),
        Transport::Datagram => Ok(IBV_QPT_UD),
        _ => Err(VerbsError::unsupported("this transport")),
    }
}

pub fn capacity_to(capacity: &Capacity) -> ibv_qp_cap {
    ibv_qp_cap {
        max_send_wr: capacity.sends,
        max_recv_wr: capacity.receives,
        max_send_sge: capacity.send_segments,
        max_recv_sge: capacity.receive_segments,
        max_inline_data: capacity.inline_bytes,
    }
}

pub fn capacity_from(raw: &ibv_qp_cap) -> Capacity {
    let mut capacity = Capacity::new(raw.max_send_wr, raw.max_recv_wr);
    capacity.send_segments = raw.max_send_sge;
    capacity.receive_segments = raw.max_recv_sge;
    capacity.inline_bytes = raw.max_inline_data;
    capacity
}

const STATES: [(QueuePairState, ibv_qp_state); 7] = [
    (QueuePairState::Reset, IBV_QPS_RESET),
    (QueuePairState::Init, IBV_QPS_INIT),
    (QueuePairState::ReadyToReceive, IBV_QPS_RTR),
    (QueuePairState::ReadyToSend, IBV_QPS_RTS),
    (QueuePairState::SendDrained, IBV_QPS_SQD),
    (QueuePairState::SendError, IBV_QPS_SQE),
    (QueuePairState::Error, IBV_QPS_ERR),
];

/// The number of a state, which the kernel shares.
pub fn state_code(state: QueuePairState) -> u32 {
    let known = STATES.iter().find(|(ours, _)| *ours == state);
    known.map_or(IBV_QPS_UNKNOWN, |(_, code)| *code)
}

/// The mask of the attributes that a queue pair of this transport has.
pub fn meaningful(transport: Transport) -> u32 {
    let all = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_SQ_PSN;
    let connected =
        IBV_QP_ACCESS_FLAGS | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    let depths = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MAX_QP_RD_ATOMIC;
    let retries = IBV_QP_MIN_RNR_TIMER | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
    match transport {
        Transport::ReliableConnected => all | connected | depths | retries,
        Transport::UnreliableConnected => all | connected,
        _ => all | IBV_QP_QKEY,
    }
}

/// Each attribute: our name, theirs, its bit, and the conversions there and back.
macro_rules! pair_attributes {
    ($($ours:ident $theirs:ident $bit:ident $(($to:expr, $from:expr))?,)*) => {
        pub fn pair_to(change: &QueuePairAttributes) -> (ibv_qp_attr, u32) {
            let (mut raw, mut mask) = (ibv_qp_attr::default(), 0);
            if let Some(state) = change.state {
                (raw.qp_state, mask) = (state_code(state), IBV_QP_STATE);
            }
            $(if let Some(value) = change.$ours$(.map($to))? {
                (raw.$theirs, mask) = (value, mask | $bit);
            })*
            (raw, mask)
        }

        pub fn pair_from(raw: &ibv_qp_attr) -> QueuePairAttributes {
            let mut all = QueuePairAttributes::default();
            $(all.$ours = Some(raw.$theirs)$(.map($from))?;)*
            all
        }

        /// The attributes that `mask` names, with the state of this number.
        pub fn only(mut all: QueuePairAttributes, state: u32, mask: u32) -> QueuePairAttributes {
            all.state = STATES.iter().find(|(_, code)| *code == state).map(|(ours, _)| *ours);
            $(all.$ours = all.$ours.filter(|_| mask & $bit != 0);)*
            all
        }
    };
}

pair_attributes! {
    port port_num IBV_QP_PORT,
    pkey_index pkey_index IBV_QP_PKEY_INDEX,
    qkey qkey IBV_QP_QKEY,
    access qp_access_flags IBV_QP_ACCESS_FLAGS (Access::bits, Access::from_bits),
    path ah_attr IBV_QP_AV (|path| vector_to(&path), |raw| vector_from(&raw)),
    path_mtu path_mtu IBV_QP_PATH_MTU (|bytes: u32| (bytes / 128).trailing_zeros(), mtu_bytes),
    remote_qp dest_qp_num IBV_QP_DEST_QPN,
    receive_psn rq_psn IBV_QP_RQ_PSN,
    send_psn sq_psn IBV_QP_SQ_PSN,
    responder_resources max_dest_rd_atomic IBV_QP_MAX_DEST_RD_ATOMIC,
    initiator_depth max_rd_atomic IBV_QP_MAX_QP_RD_ATOMIC,
    min_rnr_timer min_rnr_timer IBV_QP_MIN_RNR_TIMER,
    ack_timeout timeout IBV_QP_TIMEOUT,
    retries retry_cnt IBV_QP_RETRY_CNT,
    rnr_retries rnr_retry IBV_QP_RNR_RETRY,
}
