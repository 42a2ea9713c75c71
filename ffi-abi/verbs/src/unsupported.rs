//! What the simulated adapter lacks. These are exported, since the loader binds every symbol of a
//! program and its libraries at the start, and each fails in the way that its callers expect.
//!
//! In the C calling convention a function need not declare the arguments that it ignores.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::AtomicBool;

use nix::errno::Errno;

macro_rules! refuse {
    ($type:ty = $result:expr; $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> $type {
            Errno::EOPNOTSUPP.set();
            $result
        }
    )*};
}

refuse! {
    c_int = libc::EOPNOTSUPP;
    _ibv_query_comp_cntr_caps ibv_attach_mcast ibv_dealloc_dmah ibv_destroy_comp_cntr
    ibv_detach_mcast ibv_inc_comp_cntr ibv_inc_err_comp_cntr ibv_qp_attach_comp_cntr
    ibv_query_ece ibv_query_port_speed ibv_read_comp_cntr ibv_read_err_comp_cntr
    ibv_resolve_eth_l2_from_gid ibv_set_comp_cntr ibv_set_ece ibv_set_err_comp_cntr
}

// From `ibv_rereg_mr` this means that the region is as it was.
refuse! { c_int = -1; ibv_rereg_mr ibv_dm_export_dmabuf_fd ibv_export_buf_dmabuf_fd }

refuse! {
    *mut c_void = ptr::null_mut();
    ibv_alloc_buf ibv_alloc_dmah ibv_create_comp_cntr ibv_import_device ibv_import_dm
    ibv_import_mr ibv_import_pd ibv_reg_buf_mr ibv_reg_dmabuf_mr ibv_reg_mr_ex
}

// These take what one of those above, or the kernel's connection manager, would have made.
refuse! {
    () = crate::call::warn("a call needs an object that no simulated device has");
    ibv_copy_ah_attr_from_kern ibv_copy_path_rec_from_kern ibv_copy_path_rec_to_kern
    ibv_copy_qp_attr_from_kern ibv_free_buf ibv_unimport_dm ibv_unimport_mr ibv_unimport_pd
}

// A driver's library, such as the libmlx5 that perftest links, registers when it is loaded. It is
// never given a device, so it calls none of the rest.
refuse! {
    () = ();
    verbs_register_driver_34 verbs_register_driver_57 verbs_register_driver_58
    verbs_register_driver_59 verbs_register_driver_60 verbs_register_driver_61
    verbs_register_driver_62 verbs_register_driver_63 verbs_register_driver_64
    verbs_register_driver_65
}

refuse! {
    *mut c_void = ptr::null_mut();
    _verbs_init_and_alloc_context ibv_dmabuf_heap_alloc ibv_dmabuf_heap_cc_shared_init
    verbs_open_device
}

refuse! { *const c_char = c"unknown".as_ptr(); ibv_wr_opcode_str }

refuse! {
    c_int = libc::EOPNOTSUPP;
    __ioctl_final_num_attrs __verbs_log execute_ioctl ibv_cmd_advise_mr ibv_cmd_alloc_dm
    ibv_cmd_alloc_dmah ibv_cmd_alloc_mw ibv_cmd_alloc_pd ibv_cmd_attach_mcast ibv_cmd_close_xrcd
    ibv_cmd_create_ah ibv_cmd_create_comp_cntr ibv_cmd_create_counters ibv_cmd_create_cq
    ibv_cmd_create_cq_ex ibv_cmd_create_cq_ex2 ibv_cmd_create_flow
    ibv_cmd_create_flow_action_esp ibv_cmd_create_qp ibv_cmd_create_qp_ex ibv_cmd_create_qp_ex2
    ibv_cmd_create_rwq_ind_table ibv_cmd_create_srq ibv_cmd_create_srq_ex ibv_cmd_create_wq
    ibv_cmd_dealloc_mw ibv_cmd_dealloc_pd ibv_cmd_dereg_mr ibv_cmd_destroy_ah
    ibv_cmd_destroy_comp_cntr ibv_cmd_destroy_counters ibv_cmd_destroy_cq ibv_cmd_destroy_flow
    ibv_cmd_destroy_flow_action ibv_cmd_destroy_qp ibv_cmd_destroy_rwq_ind_table
    ibv_cmd_destroy_srq ibv_cmd_destroy_wq ibv_cmd_detach_mcast ibv_cmd_export_dmabuf_fd
    ibv_cmd_free_dm ibv_cmd_free_dmah ibv_cmd_get_context ibv_cmd_inc_comp_cntr
    ibv_cmd_inc_err_comp_cntr ibv_cmd_modify_cq ibv_cmd_modify_flow_action_esp ibv_cmd_modify_qp
    ibv_cmd_modify_qp_ex ibv_cmd_modify_srq ibv_cmd_modify_wq ibv_cmd_open_qp ibv_cmd_open_xrcd
    ibv_cmd_poll_cq ibv_cmd_post_recv ibv_cmd_post_send ibv_cmd_post_srq_recv
    ibv_cmd_qp_attach_comp_cntr ibv_cmd_query_comp_cntr_caps ibv_cmd_query_context
    ibv_cmd_query_device_any ibv_cmd_query_mr ibv_cmd_query_port ibv_cmd_query_port_speed
    ibv_cmd_query_qp ibv_cmd_query_srq ibv_cmd_read_comp_cntr ibv_cmd_read_counters
    ibv_cmd_read_err_comp_cntr ibv_cmd_reg_dm_mr ibv_cmd_reg_dmabuf_mr ibv_cmd_reg_mr
    ibv_cmd_reg_mr_ex ibv_cmd_req_notify_cq ibv_cmd_rereg_mr ibv_cmd_resize_cq
    ibv_cmd_set_comp_cntr ibv_cmd_set_err_comp_cntr ibv_dmabuf_heap_destroy ibv_dmabuf_heap_free
    ibv_read_ibdev_sysfs_file verbs_init_cq verbs_set_ops verbs_uninit_context
}

#[unsafe(export_name = "verbs_allow_disassociate_destroy")]
static ALLOWS_DISASSOCIATION: AtomicBool = AtomicBool::new(false);
