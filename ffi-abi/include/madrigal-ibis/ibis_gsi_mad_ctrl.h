/*
 * IBIS on madrigal: the MAD controller.
 *
 * Any thread may call any function, also from a callback. Callbacks run one at a time on a
 * thread of the library's. NULL, a stale or foreign handle, and a MAD that the caller does not
 * hold give IB_INVALID_PARAMETER; a call out of order gives IB_ERROR. The log has the reason.
 */
#ifndef MADRIGAL_IBIS_GSI_MAD_CTRL_H
#define MADRIGAL_IBIS_GSI_MAD_CTRL_H

#include "opensm/osm_helper.h"
#include "opensm/osm_mad_pool.h"
#include "vendor/osm_vendor_api.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MAD_PAYLOAD_SIZE 256
#define VENDOR_GET 0x01
#define VENDOR_SET 0x02
#define VENDOR_SEND 0x03
#define VENDOR_GET_RESP 0x81

/* The caller owns the storage, and must not move it between init and destroy. */
typedef struct _ibis_gsi_mad_ctrl {
	osm_log_t *p_log;
	osm_mad_pool_t *p_mad_pool;
	osm_vendor_t *p_vendor;
	cl_dispatcher_t *p_disp;
	struct _ibis *p_ibis;
	void *class_vector; /* unused */
	atomic32_t msg_id; /* unused */
} ibis_gsi_mad_ctrl_t;

/* madrigal keeps its own table. This is for programs that name the type. */
typedef struct _ibis_gsi_cb_msg_pair {
	cl_pfn_msgrcv_cb_t pfn_callback;
	cl_disp_msgid_t msg_id;
	uint8_t mgt_class;
	uint16_t attr;
	const void *h_disp;
} ibis_gsi_cb_msg_pair_t;

/* Clears the controller. One that was in use is destroyed first. */
void ibis_gsi_mad_ctrl_construct(ibis_gsi_mad_ctrl_t *p_ctrl);

/* Constructs a controller and makes it usable. It needs ibis_init first. */
ib_api_status_t ibis_gsi_mad_ctrl_init(ibis_gsi_mad_ctrl_t *p_ctrl, osm_mad_pool_t *p_mad_pool,
				       osm_vendor_t *p_vendor, osm_log_t *p_log,
				       cl_dispatcher_t *p_disp);

/* Unbinds all its handles and forgets its callbacks. It may follow construct alone. */
void ibis_gsi_mad_ctrl_destroy(ibis_gsi_mad_ctrl_t *p_ctrl);

/* Whether it is between init and destroy. */
boolean_t ibis_gsi_mad_ctrl_is_inited(const ibis_gsi_mad_ctrl_t *p_ctrl);

/*
 * Binds a class for making requests, on the port IbisObj.port_guid or, if that is 0, on the
 * first active one. *p_h_bind must be NULL. Each MAD goes out with its own class version.
 */
ib_api_status_t ibis_gsi_mad_ctrl_bind(ibis_gsi_mad_ctrl_t *p_ctrl, uint8_t mad_class,
				       uint8_t class_version, osm_bind_handle_t *p_h_bind);

/*
 * Ends a binding, and cancels and frees its MADs in flight. It waits for a callback on
 * another thread, and none runs for this binding afterwards.
 */
ib_api_status_t ibis_gsi_mad_ctrl_unbind(ibis_gsi_mad_ctrl_t *p_ctrl, osm_bind_handle_t h_bind);

/*
 * Sets the callback for a class and an attribute, in host order. The one that it replaces runs
 * no more once this returns. Classes 0x01 and 0x81 share their callbacks.
 */
ib_api_status_t ibis_gsi_mad_ctrl_set_class_attr_cb(ibis_gsi_mad_ctrl_t *p_ctrl,
						    uint8_t mad_class, uint16_t attr,
						    cl_pfn_msgrcv_cb_t class_attr_cb,
						    void *context);

/*
 * Sends num MADs, as many at once as the fabric takes, and waits until every one has ended.
 * Slot i of res_arr, which may be NULL, gets the first res_size bytes of response i, padded
 * with zeros; it is all zeros without a response. The MADs are taken over, unless the result
 * is IB_INVALID_PARAMETER.
 *
 * IB_SUCCESS: each has a response, whatever its MAD status. IB_ERROR: at least one has none.
 */
ib_api_status_t ibis_gsi_send_sync_mad_batch(ibis_gsi_mad_ctrl_t *p_ctrl,
					     osm_bind_handle_t h_bind, uint16_t num,
					     osm_madw_t *p_madw_arr[], size_t res_size,
					     uint8_t res_arr[]);

/*
 * madrigal's own: the same, and status_arr[i] is IB_SUCCESS, IB_REMOTE_ERROR for a response
 * with a bad MAD status, or why there is no response: IB_TIMEOUT, IB_CANCELED,
 * IB_INVALID_PARAMETER, IB_INSUFFICIENT_RESOURCES or IB_ERROR.
 */
ib_api_status_t ibis_gsi_send_sync_mad_batch_status(ibis_gsi_mad_ctrl_t *p_ctrl,
						    osm_bind_handle_t h_bind, uint16_t num,
						    osm_madw_t *p_madw_arr[], size_t res_size,
						    uint8_t res_arr[],
						    ib_api_status_t status_arr[]);

/* Does nothing. Programs may set it, as IBIS made them; batches here need no callback. */
void ibis_gsi_sync_mad_batch_callback(void *context, void *p_data);

#ifdef __cplusplus
}
#endif

#endif
