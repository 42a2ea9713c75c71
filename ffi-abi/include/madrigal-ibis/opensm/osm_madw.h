/* IBIS on madrigal: a MAD with its address and context, laid out as OpenSM's. */
#ifndef MADRIGAL_IBIS_OSM_MADW_H
#define MADRIGAL_IBIS_OSM_MADW_H

#include "../complib/cl_dispatcher.h"
#include "../iba/ib_types.h"

/* Only ever IbisObj.p_vendor. */
typedef struct _osm_vendor osm_vendor_t;

typedef void *osm_bind_handle_t;
#define OSM_BIND_INVALID_HANDLE NULL

/* The other end. Subnet management needs only dest_lid, and a wholly directed route nothing. */
typedef struct osm_mad_addr {
	ib_net16_t dest_lid;
	uint8_t path_bits;
	uint8_t static_rate;
	union {
		struct {
			ib_net16_t source_lid;
			uint8_t port_num;
		} smi;
		struct {
			ib_net32_t remote_qp;
			ib_net32_t remote_qkey;
			uint16_t pkey_ix;
			uint8_t service_level;
			boolean_t global_route;
			ib_grh_t grh_info; /* dest_gid is the other end; in a response, src_gid too */
		} gsi;
	} addr_type;
} osm_mad_addr_t;

typedef struct osm_arbitrary_context {
	void *context1;
	void *context2;
} osm_arbitrary_context_t;

typedef struct osm_ni_context {
	ib_net64_t node_guid;
	uint8_t port_num;
	ib_net64_t dup_node_guid;
	uint8_t dup_port_num;
	unsigned dup_count;
} osm_ni_context_t;

/* The caller's 32 bytes, which a response brings back. */
typedef union _osm_madw_context {
	osm_arbitrary_context_t arb_context;
	osm_ni_context_t ni_context;
	uint64_t raw[4];
} osm_madw_context_t;

typedef struct osm_madw {
	void *list_item[2];
	osm_bind_handle_t h_bind;
	struct {
		int numbers[3];
		void *pointers[2];
	} vend_wrap;
	osm_mad_addr_t mad_addr;
	osm_madw_context_t context;
	uint32_t mad_size;
	ib_api_status_t status; /* in a callback: IB_SUCCESS for a response, else why there is none */
	cl_disp_msgid_t fail_msg;
	boolean_t resp_expected;
	uint32_t timeout; /* milliseconds for each try; 0 for transaction_timeout */
	const ib_mad_t *p_mad; /* in network order throughout */
} osm_madw_t;

static inline ib_mad_t *osm_madw_get_mad_ptr(const osm_madw_t *p_madw)
{
	return (ib_mad_t *)p_madw->p_mad;
}

static inline ib_smp_t *osm_madw_get_smp_ptr(const osm_madw_t *p_madw)
{
	return (ib_smp_t *)p_madw->p_mad;
}

static inline osm_mad_addr_t *osm_madw_get_mad_addr_ptr(const osm_madw_t *p_madw)
{
	return (osm_mad_addr_t *)&p_madw->mad_addr;
}

static inline osm_arbitrary_context_t *osm_madw_get_arbitrary_context_ptr(const osm_madw_t *p_madw)
{
	return (osm_arbitrary_context_t *)&p_madw->context;
}

static inline osm_bind_handle_t osm_madw_get_bind_handle(const osm_madw_t *p_madw)
{
	return p_madw->h_bind;
}

#endif
