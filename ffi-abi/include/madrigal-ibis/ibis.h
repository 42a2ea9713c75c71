/* IBIS on madrigal: set-up. Build with `pkg-config madrigal-ibis`. */
#ifndef MADRIGAL_IBIS_H
#define MADRIGAL_IBIS_H

#include "ibis_gsi_mad_ctrl.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GUID_ARRAY_SIZE 32

typedef struct _ibis_opt {
	uint32_t transaction_timeout; /* milliseconds for each of 4 tries; 0 for 800 */
	boolean_t single_thread; /* callbacks always run on one thread */
	boolean_t force_log_flush; /* the log is never buffered */
	osm_log_level_t log_flags;
	char log_file[1024]; /* empty or "stderr", "-" or "stdout", or a path */
	uint64_t sm_key;
	uint64_t m_key;
	uint64_t v_key; /* read by each ibcr call */
} ibis_opt_t;

typedef struct _ibis {
	boolean_t initialized;
	ibis_opt_t *p_opt;
	osm_log_t log;
	osm_mad_pool_t mad_pool;
	ibis_gsi_mad_ctrl_t mad_ctrl;
	cl_dispatcher_t disp;
	osm_vendor_t *p_vendor;
	uint64_t port_guid; /* host order; read by each bind */
	atomic32_t trans_id;
} ibis_t;

/* In host order. */
typedef struct _ibis_port_info {
	uint64_t port_guid;
	uint16_t lid;
	uint8_t port_num;
	uint8_t link_state;
} ibis_port_info_t;

/* The process's one IBIS object, for which IbisObj stands. */
ibis_t *ibis_get_object(void);

/* Construct, init, destroy and set_port must not overlap other calls. */

/* Clears IbisObj. If it was in use, it is destroyed first. */
void ibis_construct(void);

/*
 * Opens the log and all local ports, and initialises IbisObj.mad_ctrl. p_opt is kept, and must
 * last until ibis_destroy. With OSM_LOG_ERROR in log_flags, each failure is logged.
 *
 * IB_INSUFFICIENT_RESOURCES: there is no usable port. IB_ERROR: it is initialised already.
 */
ib_api_status_t ibis_init(ibis_opt_t *p_opt, osm_log_level_t log_flags);

/* Destroys every controller, and closes the ports and the log. */
void ibis_destroy(void);

/* Chooses the port for later binds. 0, or 1 if no local port has this GUID. */
int ibis_set_port(uint64_t port_guid);

uint64_t ibis_get_port(void);

/* The array must hold 32. If there are more ports, it is full and IB_INSUFFICIENT_MEMORY. */
ib_api_status_t ibis_get_ports_status(uint32_t *num_ports, ibis_port_info_t ports_array[]);

/* The next of a 32-bit counter that starts at 2. */
ib_net64_t ibis_get_tid(void);

const ibis_gsi_mad_ctrl_t *ibis_get_gsi_mad_ctrl(void);

/* In host order, without a directed route's direction bit. */
static inline uint16_t ibis_get_mad_status(const ib_mad_t *p_mad)
{
	return cl_ntoh16(p_mad->status & IB_SMP_STATUS_MASK);
}

#ifdef __cplusplus
}
#endif

#endif
