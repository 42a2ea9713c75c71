/* IBIS on madrigal: the MAD that carries configuration registers. */
#ifndef MADRIGAL_IBIS_IBCR_BASE_H
#define MADRIGAL_IBIS_IBCR_BASE_H

#include "ibis_gsi_mad_ctrl.h"

#define CR_CLASS 0x09
#define CR_ATTR_50 0x50
#define CR_ATTR_51 0x51
#define IBCR_MULTI_MAX 64

/* A whole MAD, in network order. */
typedef struct _ib_cr_space {
	ib_mad_t mad_header;
	ib_net64_t vendor_key;
	ib_net32_t data[56];
} PACK_SUFFIX ib_cr_space_t, ib_sim_cr_space_t;

#endif
