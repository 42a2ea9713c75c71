/* Making requests by hand. */
#ifndef REQUESTS_H
#define REQUESTS_H

#include "fabric.h"

#define CLASS_PORT_INFO 0x01

static inline osm_bind_handle_t bound(ibis_gsi_mad_ctrl_t *ctrl, uint8_t class)
{
	osm_bind_handle_t handle = OSM_BIND_INVALID_HANDLE;

	CHECK_EQ(ibis_gsi_mad_ctrl_bind(ctrl, class, 1, &handle), IB_SUCCESS);
	return handle;
}

static inline osm_madw_t *request(osm_bind_handle_t handle, uint16_t lid, uint8_t class, uint16_t attribute)
{
	osm_mad_addr_t address = { .dest_lid = cl_hton16(lid) };

	address.addr_type.gsi.remote_qp = IB_QP1;
	address.addr_type.gsi.remote_qkey = IB_QP1_WELL_KNOWN_Q_KEY;
	osm_madw_t *madw = osm_mad_pool_get(&IbisObj.mad_pool, handle, MAD_PAYLOAD_SIZE, &address);
	CHECK(madw);
	ib_mad_init_new(osm_madw_get_mad_ptr(madw), class, class == IB_MCLASS_SUBN_ADM ? 2 : 1,
			IB_MAD_METHOD_GET, ibis_get_tid(), cl_hton16(attribute), 0);
	madw->resp_expected = TRUE;
	madw->timeout = lid == SILENT ? HASTY : 0;
	return madw;
}

/* A Get of the performance class's ClassPortInfo. */
static inline osm_madw_t *perf_request(osm_bind_handle_t handle, uint16_t lid)
{
	return request(handle, lid, IB_MCLASS_PERF, CLASS_PORT_INFO);
}

#endif
