/*
 * IBIS on madrigal: the client for vital product data.
 *
 * After ibis_init: construct, init, choose the port, bind. Many threads may then read and write
 * through one object. It finds out which of the two baseboard dialects each node speaks.
 */
#ifndef MADRIGAL_IBIS_IBBBM_H
#define MADRIGAL_IBIS_IBBBM_H

#include "ibbbm_base.h"
#include "ibis.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum _ibbbm_state { IBBBM_STATE_INIT, IBBBM_STATE_READY } ibbbm_state_t;

typedef struct _ibbbm {
	ibbbm_state_t state;
	atomic32_t bm_sequence;
	osm_bind_handle_t h_bind;
	/* madrigal's own, in host order: 0 at first, and the caller's to set between calls. */
	uint64_t b_key;
	uint16_t pkey_ix;
	uint8_t service_level;
} ibbbm_t;

ibbbm_t *ibbbm_construct(void);
ib_api_status_t ibbbm_init(ibbbm_t *p_ibbbm);
ib_api_status_t ibbbm_bind(ibbbm_t *p_ibbbm);

/* Unbinds the object and frees it. */
void ibbbm_destroy(ibbbm_t *p_ibbbm);

/*
 * Reads up to 183 bytes, which must end within the device's 64 KiB. The result has the form of
 * one response with its data at byte 73, whatever the dialect and however many MADs it took.
 *
 * IB_ERROR: the node is silent, and the result is untouched; or it refused, and the result has
 * no data and a MAD status that is not 0, with any completion code in its upper byte.
 */
ib_api_status_t ibbbm_read_vpd(ibbbm_t *p_ibbbm, uint16_t lid, uint8_t vpd_device_selector,
			       uint16_t bytes_num, uint16_t offset, ib_bbm_vpd_t *p_bbm_vpd_mad);

/* Writes in as many MADs as it takes, and stops with IB_ERROR at the first that fails. */
ib_api_status_t ibbbm_write_vpd(ibbbm_t *p_ibbbm, uint16_t lid, uint8_t vpd_device_selector,
				uint16_t bytes_num, uint16_t offset, uint8_t *p_data);

#ifdef __cplusplus
}
#endif

#endif
