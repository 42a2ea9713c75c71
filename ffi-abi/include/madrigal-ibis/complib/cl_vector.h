/* IBIS on madrigal: only the type, which IBIS's own ibis_api.h has in its controller. */
#ifndef MADRIGAL_IBIS_CL_VECTOR_H
#define MADRIGAL_IBIS_CL_VECTOR_H

typedef struct _cl_vector {
	void *reserved;
} cl_vector_t;

#endif
