/* IbAccess on madrigal: byte order. */
#ifndef MADRIGAL_IBA_IBYTESWAP_H
#define MADRIGAL_IBA_IBYTESWAP_H

#include "datatypes.h"

#if CPU_LE
#define ntoh16(value) __builtin_bswap16(value)
#define ntoh32(value) __builtin_bswap32(value)
#define ntoh64(value) __builtin_bswap64(value)
#else
#define ntoh16(value) ((uint16)(value))
#define ntoh32(value) ((uint32)(value))
#define ntoh64(value) ((uint64)(value))
#endif
#define hton16 ntoh16
#define hton32 ntoh32
#define hton64 ntoh64

/* Turns a field from one order to the other, in place. */
#define IBA_SWAP(bits, field) ((field) = ntoh##bits(field))

#endif
