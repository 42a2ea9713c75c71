/* IBIS on madrigal: atomic counters. Each function gives the new value. */
#ifndef MADRIGAL_IBIS_CL_ATOMIC_H
#define MADRIGAL_IBIS_CL_ATOMIC_H

#include "cl_types.h"

static inline int32_t cl_atomic_add(atomic32_t *p_value, int32_t increment)
{
	return __atomic_add_fetch(p_value, increment, __ATOMIC_SEQ_CST);
}

static inline int32_t cl_atomic_sub(atomic32_t *p_value, int32_t decrement)
{
	return __atomic_sub_fetch(p_value, decrement, __ATOMIC_SEQ_CST);
}

static inline int32_t cl_atomic_inc(atomic32_t *p_value)
{
	return cl_atomic_add(p_value, 1);
}

static inline int32_t cl_atomic_dec(atomic32_t *p_value)
{
	return cl_atomic_sub(p_value, 1);
}

#endif
