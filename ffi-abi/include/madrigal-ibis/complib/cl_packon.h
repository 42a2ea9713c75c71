/* IBIS on madrigal: PACK_SUFFIX does all the packing, and is always defined. */
#include "cl_types.h"
