/* Built against our headers and against OpenSM's: both must print the same. */
#include <complib/cl_event.h>
#include <opensm/osm_log.h>
#include <opensm/osm_mad_pool.h>

#include "layout.h"

int main(void)
{
#include "constants.inc"
	VALUE(IB_SUCCESS) VALUE(IB_INSUFFICIENT_RESOURCES) VALUE(IB_INSUFFICIENT_MEMORY)
	VALUE(IB_INVALID_PARAMETER) VALUE(IB_INVALID_SETTING) VALUE(IB_NOT_FOUND) VALUE(IB_TIMEOUT)
	VALUE(IB_CANCELED) VALUE(IB_INTERRUPTED) VALUE(IB_INVALID_PERMISSION) VALUE(IB_UNSUPPORTED)
	VALUE(IB_OVERFLOW) VALUE(IB_INVALID_STATE) VALUE(IB_RESOURCE_BUSY) VALUE(IB_INVALID_LID)
	VALUE(IB_INVALID_GUID) VALUE(IB_INVALID_HANDLE) VALUE(IB_ERROR) VALUE(IB_REMOTE_ERROR)
	VALUE(IB_INVALID_PORT) VALUE(IB_NOT_DONE) VALUE(IB_UNKNOWN_ERROR)
	TYPE(boolean_t) TYPE(atomic32_t) TYPE(ib_net16_t) TYPE(ib_net32_t) TYPE(ib_net64_t)
	TYPE(ib_api_status_t) TYPE(osm_log_level_t) TYPE(osm_bind_handle_t) TYPE(cl_disp_msgid_t)
	TYPE(ib_gid_t) TYPE(ib_grh_t) VALUE(sizeof(ib_mad_t)) VALUE(sizeof(ib_smp_t)) TYPE(osm_mad_addr_t)
	TYPE(cl_event_t) TYPE(cl_status_t) VALUE(CL_UNINITIALIZED) VALUE(CL_INITIALIZED) VALUE(CL_DESTROYED)
	TYPE(osm_madw_context_t) TYPE(osm_madw_t) TYPE(osm_mad_pool_t)

	FIELD(ib_gid_t, raw) FIELD(ib_gid_t, unicast.prefix) FIELD(ib_gid_t, unicast.interface_id)
	FIELD(ib_grh_t, ver_class_flow) FIELD(ib_grh_t, resv1) FIELD(ib_grh_t, resv2)
	FIELD(ib_grh_t, hop_limit) FIELD(ib_grh_t, src_gid) FIELD(ib_grh_t, dest_gid)
	FIELD(ib_mad_t, base_ver) FIELD(ib_mad_t, mgmt_class) FIELD(ib_mad_t, class_ver)
	FIELD(ib_mad_t, method) FIELD(ib_mad_t, status) FIELD(ib_mad_t, class_spec)
	FIELD(ib_mad_t, trans_id) FIELD(ib_mad_t, attr_id) FIELD(ib_mad_t, resv) FIELD(ib_mad_t, attr_mod)
	FIELD(ib_smp_t, base_ver) FIELD(ib_smp_t, mgmt_class) FIELD(ib_smp_t, class_ver)
	FIELD(ib_smp_t, method) FIELD(ib_smp_t, status) FIELD(ib_smp_t, hop_ptr) FIELD(ib_smp_t, hop_count)
	FIELD(ib_smp_t, trans_id) FIELD(ib_smp_t, attr_id) FIELD(ib_smp_t, attr_mod) FIELD(ib_smp_t, m_key)
	FIELD(ib_smp_t, dr_slid) FIELD(ib_smp_t, dr_dlid) FIELD(ib_smp_t, data)
	FIELD(ib_smp_t, initial_path) FIELD(ib_smp_t, return_path)
	FIELD(osm_mad_addr_t, dest_lid) FIELD(osm_mad_addr_t, path_bits) FIELD(osm_mad_addr_t, static_rate)
	FIELD(osm_mad_addr_t, addr_type.smi.source_lid) FIELD(osm_mad_addr_t, addr_type.smi.port_num)
	FIELD(osm_mad_addr_t, addr_type.gsi.remote_qp) FIELD(osm_mad_addr_t, addr_type.gsi.remote_qkey)
	FIELD(osm_mad_addr_t, addr_type.gsi.pkey_ix) FIELD(osm_mad_addr_t, addr_type.gsi.service_level)
	FIELD(osm_mad_addr_t, addr_type.gsi.global_route) FIELD(osm_mad_addr_t, addr_type.gsi.grh_info)
	FIELD(osm_madw_t, h_bind) FIELD(osm_madw_t, vend_wrap) FIELD(osm_madw_t, mad_addr)
	FIELD(osm_madw_t, context) FIELD(osm_madw_t, context.ni_context.node_guid)
	FIELD(osm_madw_t, context.ni_context.port_num) FIELD(osm_madw_t, context.ni_context.dup_count)
	FIELD(osm_madw_t, mad_size) FIELD(osm_madw_t, status) FIELD(osm_madw_t, fail_msg)
	FIELD(osm_madw_t, resp_expected) FIELD(osm_madw_t, timeout) FIELD(osm_madw_t, p_mad)

	AFTER(ib_mad_t, ib_mad_init_new(&it, 3, 2, 0x12, 0x1122, 0x33, 0x44))
	AFTER(ib_smp_t, ib_smp_init_new(&it, 2, 0x1122, 0x33, 0x44, 2, 0x55, (uint8_t[64]){0, 7, 8}, 0x66, 0x77))
	VALUE(cl_ntoh16(0x0102)) VALUE(cl_hton32(0x01020304)) VALUE(cl_ntoh64(0x0102030405060708))
	for (int method = 0; method < 256; method++) {
		ib_mad_t mad = { .method = method };

		printf("method %x: %d\n", method, ib_mad_is_response(&mad));
	}
	return 0;
}
