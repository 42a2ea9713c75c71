/* IBIS on madrigal: the callback type. madrigal does the dispatching itself. */
#ifndef MADRIGAL_IBIS_CL_DISPATCHER_H
#define MADRIGAL_IBIS_CL_DISPATCHER_H

#include "cl_atomic.h"
#include "cl_event.h"

/* p_data is an osm_madw_t, lent until the callback returns. */
typedef void (*cl_pfn_msgrcv_cb_t)(void *context, void *p_data);

typedef uint32_t cl_disp_msgid_t;
#define CL_DISP_MSGID_NONE 0xffffffff

typedef const void *cl_disp_reg_handle_t;

typedef struct _cl_dispatcher {
	void *reserved;
} cl_dispatcher_t;

#endif
