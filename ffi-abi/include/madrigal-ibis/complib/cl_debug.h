/* IBIS on madrigal: IBIS's clients include this header, and use nothing of it. */
#include "cl_types.h"
