/* IBIS on madrigal: getting and putting MADs, under OpenSM's names. */
#ifndef MADRIGAL_IBIS_OSM_MAD_POOL_H
#define MADRIGAL_IBIS_OSM_MAD_POOL_H

#include "osm_madw.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It must outlive its MADs. Most programs use IbisObj.mad_pool. */
typedef struct osm_mad_pool {
	atomic32_t mads_out; /* those that the program holds */
} osm_mad_pool_t;

/*
 * A zeroed MAD of 24 bytes to 64 MiB, or NULL. In a class that has RMPP, one of more than 256
 * bytes is sent as a multi-packet message. p_mad_addr may be NULL.
 */
osm_madw_t *ibis_mad_pool_get(osm_mad_pool_t *p_pool, osm_bind_handle_t h_bind,
			      uint32_t total_size, const osm_mad_addr_t *p_mad_addr);

/* Frees a MAD that was not sent. One that the caller does not hold is logged and left alone. */
void ibis_mad_pool_put(osm_mad_pool_t *p_pool, osm_madw_t *p_madw);

#define osm_mad_pool_get ibis_mad_pool_get
#define osm_mad_pool_put ibis_mad_pool_put

static inline void osm_mad_pool_construct(osm_mad_pool_t *p_pool)
{
	p_pool->mads_out = 0;
}

static inline ib_api_status_t osm_mad_pool_init(osm_mad_pool_t *p_pool)
{
	osm_mad_pool_construct(p_pool);
	return IB_SUCCESS;
}

static inline void osm_mad_pool_destroy(osm_mad_pool_t *p_pool)
{
	(void)p_pool;
}

static inline uint32_t osm_mad_pool_get_outstanding(const osm_mad_pool_t *p_pool)
{
	return (uint32_t)__atomic_load_n(&p_pool->mads_out, __ATOMIC_RELAXED);
}

#ifdef __cplusplus
}
#endif

#endif
