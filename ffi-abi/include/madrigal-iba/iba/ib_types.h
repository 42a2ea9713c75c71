/* IbAccess on madrigal: addresses and the global route header. */
#ifndef MADRIGAL_IBA_IB_TYPES_H
#define MADRIGAL_IBA_IB_TYPES_H

#include "public/datatypes.h"
#include "public/ibyteswap.h"

typedef void *IB_HANDLE;
typedef uint64 EUI64;
typedef uint32 IB_Q_KEY;
typedef uint16 IB_P_KEY;
typedef uint16 IB_LID;
typedef uint8 IB_PATHBITS;
typedef uint8 IB_LMC;
typedef uint8 IB_SL;

#define QP1_WELL_KNOWN_Q_KEY 0x80010000U
#define DEFAULT_P_KEY 0xffffU
#define DEFAULT_SUBNET_PREFIX 0xfe80000000000000ULL
#define LID_RESERVED 0U
#define LID_UCAST_START 0x0001U
#define LID_UCAST_END 0xbfffU
#define LID_PERMISSIVE 0xffffU
#define IB_STATIC_RATE_DONTCARE 0
#define IB_STATIC_RATE_GSI IB_STATIC_RATE_DONTCARE

/* In host order a GID is one 128-bit number: on a little-endian host, Raw is reversed. */
typedef union _IB_GID {
	uchar Raw[16];
	struct { IBA_HIGH_FIRST4(uint32 HH, uint32 HL, uint32 LH, uint32 LL) } AsReg32s;
	struct { IBA_HIGH_FIRST2(uint64 H, uint64 L) } AsReg64s;
	union {
		struct { IBA_HIGH_FIRST2(uint64 SubnetPrefix, EUI64 InterfaceID) } Global;
	} Type;
} PACK_SUFFIX IB_GID;

typedef struct _IB_GRH {
	union {
		uint32 AsReg32;
		struct { IBA_HIGH_FIRST3(uint32 IPVer : 4, uint32 TClass : 8, uint32 FlowLabel : 20) } s;
	} u1;
	uint16 PayLen;
	uint8 NxtHdr;
	uint8 HopLimit;
	IB_GID SGID;
	IB_GID DGID;
} PACK_SUFFIX IB_GRH;

/* The global route of a datagram, in host order. */
typedef struct _IB_GLOBAL_ROUTE_INFO {
	IB_GID DestGID; /* the remote port, also on a received datagram */
	uint32 FlowLabel;
	uint8 SrcGIDIndex;
	uint8 HopLimit;
	uint8 TrafficClass;
} IB_GLOBAL_ROUTE_INFO;

static inline void BSWAP_IB_GID(IB_GID *pGid)
{
#if CPU_LE
	const IB_GID before = *pGid;

	for (size_t i = 0; i < sizeof before.Raw; i++)
		pGid->Raw[i] = before.Raw[sizeof before.Raw - 1 - i];
#else
	(void)pGid;
#endif
}

static inline void BSWAP_IB_GRH(IB_GRH *pGrh)
{
	IBA_SWAP(32, pGrh->u1.AsReg32);
	IBA_SWAP(16, pGrh->PayLen);
	BSWAP_IB_GID(&pGrh->SGID);
	BSWAP_IB_GID(&pGrh->DGID);
}

#endif
