//! Proof, at compile time, that the raw layer's structs and numbers are those of libibverbs.

#![forbid(unsafe_code)]

use std::mem::offset_of;

use madrigal_device::verbs::Access;
use madrigal_device::verbs::raw::{ReceiveWork, Segment, SendWork, WorkCompletion, flag, opcode};
use static_assertions::{assert_eq_align, assert_eq_size, const_assert_eq};

use super::bindings::*;

macro_rules! same_layout {
    ($ours:ty = $theirs:ty: $($($our:ident).+ = $($their:ident).+),* $(,)?) => {
        assert_eq_size!($ours, $theirs);
        assert_eq_align!($ours, $theirs);
        $(const_assert_eq!(offset_of!($ours, $($our).+), offset_of!($theirs, $($their).+));)*
    };
}

macro_rules! same_numbers {
    ($($ours:expr => $theirs:expr),* $(,)?) => { $(const_assert_eq!($ours, $theirs);)* };
}

same_layout! { Segment = ibv_sge: address = addr, length = length, local_key = lkey }

same_layout! {
    ReceiveWork = ibv_recv_wr: id = wr_id, next = next, segments = sg_list, segment_count = num_sge,
}

same_layout! {
    SendWork = ibv_send_wr: id = wr_id, next = next, segments = sg_list, segment_count = num_sge,
    opcode = opcode, flags = send_flags, immediate = __bindgen_anon_1.imm_data,
    target.memory.address = wr.rdma.remote_addr, target.memory.key = wr.rdma.rkey,
    target.atomic.address = wr.atomic.remote_addr, target.atomic.key = wr.atomic.rkey,
    target.atomic.compare_or_add = wr.atomic.compare_add, target.atomic.swap = wr.atomic.swap,
    target.datagram.handle = wr.ud.ah, target.datagram.qp = wr.ud.remote_qpn,
    target.datagram.qkey = wr.ud.remote_qkey,
    binding.window = __bindgen_anon_2.bind_mw.mw, binding.key = __bindgen_anon_2.bind_mw.rkey,
    binding.range.region = __bindgen_anon_2.bind_mw.bind_info.mr,
    binding.range.address = __bindgen_anon_2.bind_mw.bind_info.addr,
    binding.range.length = __bindgen_anon_2.bind_mw.bind_info.length,
    binding.range.access = __bindgen_anon_2.bind_mw.bind_info.mw_access_flags,
}

same_layout! {
    WorkCompletion = ibv_wc: id = wr_id, status = status, opcode = opcode,
    vendor_error = vendor_err, length = byte_len, immediate = __bindgen_anon_1.imm_data,
    qp = qp_num, source_qp = src_qp, flags = wc_flags, pkey_index = pkey_index, source_lid = slid,
    sl = sl, path_bits = dlid_path_bits,
}

same_numbers! {
    opcode::WRITE => IBV_WR_RDMA_WRITE,
    opcode::WRITE_WITH_IMMEDIATE => IBV_WR_RDMA_WRITE_WITH_IMM,
    opcode::SEND => IBV_WR_SEND,
    opcode::SEND_WITH_IMMEDIATE => IBV_WR_SEND_WITH_IMM,
    opcode::READ => IBV_WR_RDMA_READ,
    opcode::COMPARE_SWAP => IBV_WR_ATOMIC_CMP_AND_SWP,
    opcode::FETCH_ADD => IBV_WR_ATOMIC_FETCH_AND_ADD,
    opcode::INVALIDATE => IBV_WR_LOCAL_INV,
    opcode::BIND_WINDOW => IBV_WR_BIND_MW,
    opcode::SEND_WITH_INVALIDATE => IBV_WR_SEND_WITH_INV,
    flag::FENCE => IBV_SEND_FENCE,
    flag::SIGNALED => IBV_SEND_SIGNALED,
    flag::SOLICITED => IBV_SEND_SOLICITED,
    flag::INLINE => IBV_SEND_INLINE,
    WorkCompletion::SEND => IBV_WC_SEND,
    WorkCompletion::WRITE => IBV_WC_RDMA_WRITE,
    WorkCompletion::READ => IBV_WC_RDMA_READ,
    WorkCompletion::COMPARE_SWAP => IBV_WC_COMP_SWAP,
    WorkCompletion::FETCH_ADD => IBV_WC_FETCH_ADD,
    WorkCompletion::BIND_WINDOW => IBV_WC_BIND_MW,
    WorkCompletion::INVALIDATE => IBV_WC_LOCAL_INV,
    WorkCompletion::RECEIVE => IBV_WC_RECV,
    WorkCompletion::RECEIVE_WRITE => IBV_WC_RECV_RDMA_WITH_IMM,
    WorkCompletion::HAS_GRH => IBV_WC_GRH,
    WorkCompletion::HAS_IMMEDIATE => IBV_WC_WITH_IMM,
    WorkCompletion::HAS_INVALIDATED => IBV_WC_WITH_INV,
    Access::LOCAL_WRITE.bits() => IBV_ACCESS_LOCAL_WRITE,
    Access::REMOTE_WRITE.bits() => IBV_ACCESS_REMOTE_WRITE,
    Access::REMOTE_READ.bits() => IBV_ACCESS_REMOTE_READ,
    Access::REMOTE_ATOMIC.bits() => IBV_ACCESS_REMOTE_ATOMIC,
    Access::BIND_WINDOW.bits() => IBV_ACCESS_MW_BIND,
}

#[test]
fn completion_statuses_have_the_numbers_of_libibverbs() {
    use madrigal_device::verbs::CompletionStatus::*;
    for (status, ours) in [
        (IBV_WC_SUCCESS, Success),
        (IBV_WC_LOC_LEN_ERR, LocalLength),
        (IBV_WC_LOC_QP_OP_ERR, LocalOperation),
        (IBV_WC_LOC_PROT_ERR, LocalProtection),
        (IBV_WC_WR_FLUSH_ERR, Flushed),
        (IBV_WC_MW_BIND_ERR, WindowBind),
        (IBV_WC_BAD_RESP_ERR, BadResponse),
        (IBV_WC_LOC_ACCESS_ERR, LocalAccess),
        (IBV_WC_REM_INV_REQ_ERR, RemoteInvalidRequest),
        (IBV_WC_REM_ACCESS_ERR, RemoteAccess),
        (IBV_WC_REM_OP_ERR, RemoteOperation),
        (IBV_WC_RETRY_EXC_ERR, RetriesExceeded),
        (IBV_WC_RNR_RETRY_EXC_ERR, RnrRetriesExceeded),
    ] {
        assert_eq!(
            WorkCompletion {
                status,
                ..Default::default()
            }
            .status(),
            ours
        );
    }
}
