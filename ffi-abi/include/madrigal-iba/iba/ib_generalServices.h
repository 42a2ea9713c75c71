/* IbAccess on madrigal: the RMPP header, and the MADs of the general services. */
#ifndef MADRIGAL_IBA_IB_GENERAL_SERVICES_H
#define MADRIGAL_IBA_IB_GENERAL_SERVICES_H

#include "ib_mad.h"

#define IB_SUBN_ADM_CLASS_VERSION 2
#define IB_PERF_CLASS_VERSION 1
#define IB_BM_CLASS_VERSION 1
#define IB_DEV_MGT_CLASS_VERSION 1
#define IB_COMM_MGT_CLASS_VERSION 2

#define SUBN_ADM_GET 0x01
#define SUBN_ADM_SET 0x02
#define SUBN_ADM_REPORT 0x06
#define SUBN_ADM_GETTABLE 0x12
#define SUBN_ADM_GETTRACETABLE 0x13
#define SUBN_ADM_GETMULTI 0x14
#define SUBN_ADM_DELETE 0x15
#define SUBN_ADM_GET_RESP 0x81
#define SUBN_ADM_REPORT_RESP 0x86
#define SUBN_ADM_GETTABLE_RESP 0x92
#define SUBN_ADM_GETMULTI_RESP 0x94
#define SUBN_ADM_DELETE_RESP 0x95

#define SA_ATTRIB_CLASS_PORT_INFO 0x0001
#define SA_ATTRIB_NOTICE 0x0002
#define SA_ATTRIB_INFORM_INFO 0x0003
#define SA_ATTRIB_NODE_RECORD 0x0011
#define SA_ATTRIB_PORTINFO_RECORD 0x0012
#define SA_ATTRIB_SWITCHINFO_RECORD 0x0014
#define SA_ATTRIB_SMINFO_RECORD 0x0018
#define SA_ATTRIB_LINK_RECORD 0x0020
#define SA_ATTRIB_SERVICE_RECORD 0x0031
#define SA_ATTRIB_PATH_RECORD 0x0035
#define SA_ATTRIB_MCMEMBER_RECORD 0x0038
#define SA_ATTRIB_MULTIPATH_RECORD 0x003a

/* Where data starts, and how much of it a packet on the wire holds. */
#define IBA_GS_HDRSIZE 64
#define IBA_GS_DATASIZE (IB_MAD_BLOCK_SIZE - IBA_GS_HDRSIZE)
#define IBA_SUBN_ADM_HDRSIZE 56
#define IBA_SUBN_ADM_DATASIZE (IB_MAD_BLOCK_SIZE - IBA_SUBN_ADM_HDRSIZE)
#define IB_SUBN_ADM_DATASIZE IBA_SUBN_ADM_DATASIZE
#define RMPP_GS_HDRSIZE 36
#define IBA_RMPP_GS_DATASIZE (IB_MAD_BLOCK_SIZE - RMPP_GS_HDRSIZE)

#define RMPP_VERSION 1
#define RMPP_RRESPTIME_NONE 0x1f

typedef enum {
	RMPP_TYPE_NONE,
	RMPP_TYPE_DATA,
	RMPP_TYPE_ACK,
	RMPP_TYPE_STOP,
	RMPP_TYPE_ABORT
} RMPP_TYPE;

typedef union _RMPP_FLAG {
	uint8 AsReg8;
	struct {
		IBA_HIGH_FIRST4(uint8 RRespTime : 5, uint8 LastPkt : 1, uint8 FirstPkt : 1,
				uint8 Active : 1)
	} s;
} PACK_SUFFIX RMPP_FLAG;

typedef struct _RMPP_HEADER {
	uint8 RmppVersion;
	uint8 RmppType;
	RMPP_FLAG RmppFlags;
	uint8 RmppStatus;
	union { uint32 AsReg32, SegmentNum, Reserved1; } u1;
	/* PayloadLen counts the class header once for each segment. */
	union { uint32 AsReg32, PayloadLen, NewWindowLast, Reserved2; } u2;
} PACK_SUFFIX RMPP_HEADER, *PRMPP_HEADER;

typedef struct _MAD_RMPP {
	MAD_COMMON common;
	RMPP_HEADER RmppHdr;
	uint8 Data[MAD_BLOCK_SIZE - RMPP_GS_HDRSIZE];
} PACK_SUFFIX MAD_RMPP;

typedef struct _SA_HDR {
	uint64 SmKey;
	uint16 AttributeOffset; /* from one record to the next, in units of 8 bytes */
	uint16 Reserved;
	uint64 ComponentMask;
} PACK_SUFFIX SA_HDR;

typedef struct _SA_MAD {
	MAD_COMMON common;
	RMPP_HEADER RmppHdr;
	SA_HDR SaHdr;
	uint8 Data[MAD_BLOCK_SIZE - IBA_SUBN_ADM_HDRSIZE];
} PACK_SUFFIX SA_MAD, *PSA_MAD;

typedef struct _PERF_MAD {
	MAD_COMMON common;
	uint8 Resv[40];
	uint8 PerfData[IBA_GS_DATASIZE];
} PACK_SUFFIX PERF_MAD, *PPERF_MAD;

typedef struct _BM_HDR {
	uint64 BKey;
	uint8 Resv[32];
} PACK_SUFFIX BM_HDR;

typedef struct _BM_MAD {
	MAD_COMMON common;
	BM_HDR BmHdr;
	uint8 BMData[MAD_BLOCK_SIZE - IBA_GS_HDRSIZE];
} PACK_SUFFIX BM_MAD, *PBM_MAD;

/* The GSI does this itself for a SAR client. */
static inline void BSWAP_RMPP_HEADER(RMPP_HEADER *pHeader)
{
	IBA_SWAP(32, pHeader->u1.AsReg32);
	IBA_SWAP(32, pHeader->u2.AsReg32);
}

static inline void BSWAP_SA_HDR(SA_HDR *pHeader)
{
	IBA_SWAP(16, pHeader->AttributeOffset);
	IBA_SWAP(64, pHeader->ComponentMask);
	IBA_SWAP(64, pHeader->SmKey);
}

static inline void BSWAP_BM_HDR(BM_HDR *pHeader)
{
	IBA_SWAP(64, pHeader->BKey);
}

#endif
