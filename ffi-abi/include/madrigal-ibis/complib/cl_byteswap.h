/* IBIS on madrigal: byte order. Given a constant, each of these is a constant. */
#ifndef MADRIGAL_IBIS_CL_BYTESWAP_H
#define MADRIGAL_IBIS_CL_BYTESWAP_H

#include "cl_types.h"

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define IBIS_NETWORK_ORDER(bits, value) __builtin_bswap##bits(value)
#else
#define IBIS_NETWORK_ORDER(bits, value) ((uint##bits##_t)(value))
#endif

#define cl_ntoh16(value) IBIS_NETWORK_ORDER(16, value)
#define cl_ntoh32(value) IBIS_NETWORK_ORDER(32, value)
#define cl_ntoh64(value) IBIS_NETWORK_ORDER(64, value)
#define cl_hton16(value) IBIS_NETWORK_ORDER(16, value)
#define cl_hton32(value) IBIS_NETWORK_ORDER(32, value)
#define cl_hton64(value) IBIS_NETWORK_ORDER(64, value)
#define CL_NTOH16(value) IBIS_NETWORK_ORDER(16, value)
#define CL_NTOH32(value) IBIS_NETWORK_ORDER(32, value)
#define CL_NTOH64(value) IBIS_NETWORK_ORDER(64, value)
#define CL_HTON16(value) IBIS_NETWORK_ORDER(16, value)
#define CL_HTON32(value) IBIS_NETWORK_ORDER(32, value)
#define CL_HTON64(value) IBIS_NETWORK_ORDER(64, value)

#endif
