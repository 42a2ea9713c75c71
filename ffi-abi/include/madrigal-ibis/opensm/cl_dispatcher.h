/* IBIS on madrigal: another name for complib/cl_dispatcher.h. */
#include "../complib/cl_dispatcher.h"
