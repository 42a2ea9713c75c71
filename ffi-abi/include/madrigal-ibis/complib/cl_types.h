/* IBIS on madrigal: the basic types that IBIS takes from OpenSM's component library. */
#ifndef MADRIGAL_IBIS_CL_TYPES_H
#define MADRIGAL_IBIS_CL_TYPES_H

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#ifdef MADRIGAL_IBA_DATATYPES_H
#error "the IbAccess and IBIS headers have conflicting types: use them in separate source files"
#endif

#ifndef IN
#define IN
#endif
#ifndef OUT
#define OUT
#endif
#ifndef OPTIONAL
#define OPTIONAL
#endif
#define PACK_SUFFIX __attribute__((packed))

#ifndef TRUE
#define TRUE 1
#endif
#ifndef FALSE
#define FALSE 0
#endif

typedef int boolean_t;
typedef volatile int32_t atomic32_t;

typedef int cl_status_t;
#define CL_SUCCESS 0
#define CL_ERROR 1
#define CL_TIMEOUT 12

typedef enum _cl_state { CL_UNINITIALIZED = 1, CL_INITIALIZED, CL_DESTROYING, CL_DESTROYED } cl_state_t;

#endif
