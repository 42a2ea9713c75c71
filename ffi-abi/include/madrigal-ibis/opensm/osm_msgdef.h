/* IBIS on madrigal: IBIS's clients include this header, and use nothing of it. */
#include "../complib/cl_dispatcher.h"
