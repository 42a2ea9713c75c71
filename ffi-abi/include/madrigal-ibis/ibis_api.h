/* IBIS on madrigal: another name for ibis.h. */
#include "ibis.h"
