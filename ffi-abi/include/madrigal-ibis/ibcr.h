/*
 * IBIS on madrigal: the client for configuration registers (CR-space).
 *
 * After ibis_init: construct, init, choose the port, bind. Many threads may then use one object.
 * An address is a multiple of 4 below 0x1000000; any other gives IB_INVALID_PARAMETER.
 */
#ifndef MADRIGAL_IBIS_IBCR_H
#define MADRIGAL_IBIS_IBCR_H

#include "ibcr_base.h"
#include "ibis.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum _ibcr_state { IBCR_STATE_INIT, IBCR_STATE_READY } ibcr_state_t;

typedef struct _ibcr {
	ibcr_state_t state;
	osm_bind_handle_t h_bind;
} ibcr_t;

ibcr_t *ibcr_construct(void);
ib_api_status_t ibcr_init(ibcr_t *p_ibcr);
ib_api_status_t ibcr_bind(ibcr_t *p_ibcr);

/* Unbinds the object and frees it. */
void ibcr_destroy(ibcr_t *p_ibcr);

/*
 * Gives the whole response, with the register in data[0]. IB_ERROR: its MAD status is bad, or
 * there is none and the result is all zeros.
 */
ib_api_status_t ibcr_read(ibcr_t *p_ibcr, uint16_t lid, uint32_t address,
			  ib_cr_space_t *p_cr_space_mad);

/*
 * A bad MAD status is returned as its own value. A write is never repeated, so after IB_ERROR
 * it may or may not have happened.
 */
ib_api_status_t ibcr_write(ibcr_t *p_ibcr, uint16_t lid, uint32_t data, uint32_t address);

/* The same for up to 64 nodes at once. All are tried; the result is that of the first to fail. */
ib_api_status_t ibcr_multi_read(ibcr_t *p_ibcr, uint8_t num, uint16_t lid_list[],
				uint32_t address, ib_cr_space_t *p_cr_space_mad_list);
ib_api_status_t ibcr_multi_write(ibcr_t *p_ibcr, uint8_t num, uint16_t lid_list[],
				 uint32_t data, uint32_t address);

#ifdef __cplusplus
}
#endif

#endif
