/* IbAccess on madrigal: the common MAD header, and the attributes that all classes share. */
#ifndef MADRIGAL_IBA_IB_MAD_H
#define MADRIGAL_IBA_IB_MAD_H

#include "ib_types.h"
#include "public/imemory.h"

/* A MAD is 256 bytes on the wire. The type MAD has Omni-Path's size, as programs expect. */
#define IB_MAD_BLOCK_SIZE 256
#define STL_MAD_BLOCK_SIZE 2048
#define MAD_BLOCK_SIZE STL_MAD_BLOCK_SIZE
#define IB_BASE_VERSION 1

#define MCLASS_SM_LID_ROUTED 0x01
#define MCLASS_SM_DIRECTED_ROUTE 0x81
#define MCLASS_SUBN_ADM 0x03
#define MCLASS_PERF 0x04
#define MCLASS_BM 0x05
#define MCLASS_DEV_MGT 0x06
#define MCLASS_COMM_MGT 0x07
#define MCLASS_SNMP 0x08
#define MCLASS_DEV_CONF_MGT 0x10
#define MCLASS_DTA 0x20
#define MCLASS_CC 0x21

#define MMTHD_GET 0x01
#define MMTHD_SET 0x02
#define MMTHD_SEND 0x03
#define MMTHD_TRAP 0x05
#define MMTHD_REPORT 0x06
#define MMTHD_TRAP_REPRESS 0x07
#define MMTHD_GET_RESP 0x81
#define MMTHD_REPORT_RESP 0x86

#define MAD_STATUS_SUCCESS 0x0000
#define MAD_STATUS_BUSY 0x0001
#define MAD_STATUS_REDIRECT_REQD 0x0002
#define MAD_STATUS_UNSUPPORTED_CLASS_VER 0x0004
#define MAD_STATUS_UNSUPPORTED_VER MAD_STATUS_UNSUPPORTED_CLASS_VER
#define MAD_STATUS_UNSUPPORTED_METHOD 0x0008
#define MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB 0x000c
#define MAD_STATUS_INVALID_ATTRIB 0x001c

#define MCLASS_ATTRIB_ID_CLASS_PORT_INFO 0x0001
#define MCLASS_ATTRIB_ID_NOTICE 0x0002
#define MCLASS_ATTRIB_ID_INFORM_INFO 0x0003

/* The modifier tells a baseboard Send that asks from one that answers. */
#define BM_ATTRIB_MOD_REQUEST 0x0000
#define BM_ATTRIB_MOD_RESPONSE 0x0001

#define CLASS_PORT_CAPMASK_TRAP 0x0001
#define CLASS_PORT_CAPMASK_NOTICE 0x0002
#define CLASS_PORT_CAPMASK_CLASS_SPECIFIC 0xff00

typedef union _MAD_STATUS {
	uint16 AsReg16;
	struct {
		IBA_HIGH_FIRST5(uint16 ClassSpecific : 8, uint16 Reserved1 : 3, uint16 InvalidField : 3,
				uint16 RedirectRqrd : 1, uint16 Busy : 1)
	} PACK_SUFFIX S;
} PACK_SUFFIX MAD_STATUS;

typedef struct _MAD_COMMON {
	uint8 BaseVersion;
	uint8 MgmtClass;
	uint8 ClassVersion;
	union {
		uint8 AsReg8;
		struct { IBA_HIGH_FIRST2(uint8 R : 1, uint8 Method : 7) } PACK_SUFFIX s;
	} mr;
	union {
		struct {
			MAD_STATUS Status;
			uint16 Reserved1;
		} NS;
		struct {
			struct { IBA_HIGH_FIRST2(uint16 D : 1, uint16 Status : 15) } PACK_SUFFIX s;
			uint8 HopPointer;
			uint8 HopCount;
		} DR;
	} u;
	uint64 TransactionID;
	uint16 AttributeID;
	uint16 Reserved2;
	uint32 AttributeModifier;
} PACK_SUFFIX MAD_COMMON;

typedef struct _MAD {
	MAD_COMMON common;
	uint8 Data[MAD_BLOCK_SIZE - sizeof(MAD_COMMON)];
} PACK_SUFFIX MAD;

/* These take any of the whole-MAD types, with its header in host order. */
#define MAD_IS_SEND(mad) ((mad)->common.mr.s.Method == MMTHD_SEND)
#define IBA_IS_BM_SEND(mad, direction) \
	((mad)->common.MgmtClass == MCLASS_BM && \
	 ((mad)->common.AttributeModifier & BM_ATTRIB_MOD_RESPONSE) == (direction))
#define IBA_HAS_ANSWERING_METHOD(mad) \
	((mad)->common.mr.s.R || (mad)->common.mr.s.Method == MMTHD_TRAP_REPRESS)
#define MAD_IS_REQUEST(mad) \
	(MAD_IS_SEND(mad) ? IBA_IS_BM_SEND(mad, BM_ATTRIB_MOD_REQUEST) : !IBA_HAS_ANSWERING_METHOD(mad))
#define MAD_IS_RESPONSE(mad) \
	(MAD_IS_SEND(mad) ? IBA_IS_BM_SEND(mad, BM_ATTRIB_MOD_RESPONSE) : IBA_HAS_ANSWERING_METHOD(mad))
#define MAD_EXPECT_GET_RESP(mad) \
	((mad)->common.mr.AsReg8 == MMTHD_GET || (mad)->common.mr.AsReg8 == MMTHD_SET)

/* Each is a block, as in IbAccess: some programs write no semicolon after it. */
#define MAD_SET_VERSION_INFO(mad, base, management, version) \
	{ (mad)->common.BaseVersion = (base), (mad)->common.MgmtClass = (management), \
	  (mad)->common.ClassVersion = (version); }
#define MAD_GET_VERSION_INFO(mad, base, management, version) \
	{ *(base) = (mad)->common.BaseVersion, *(management) = (mad)->common.MgmtClass, \
	  *(version) = (mad)->common.ClassVersion; }
#define MAD_GET_STATUS(mad, out) { *(out) = (mad)->common.u.NS.Status; }
#define MAD_SET_TRANSACTION_ID(mad, value) { (mad)->common.TransactionID = (value); }
#define MAD_GET_TRANSACTION_ID(mad, out) { *(out) = (mad)->common.TransactionID; }
#define MAD_SET_ATTRIB_ID(mad, value) { (mad)->common.AttributeID = (value); }
#define MAD_GET_ATTRIB_ID(mad, out) { *(out) = (mad)->common.AttributeID; }
#define MAD_SET_ATTRIB_MOD(mad, value) { (mad)->common.AttributeModifier = (value); }
#define MAD_GET_ATTRIB_MOD(mad, out) { *(out) = (mad)->common.AttributeModifier; }
/* The R bit is not part of the method here. */
#define MAD_SET_METHOD_TYPE(mad, value) { (mad)->common.mr.s.Method = (value) & 0x7f; }
#define MAD_GET_METHOD_TYPE(mad, out) { *(out) = (mad)->common.mr.s.Method; }

/* A 32-bit word, whole or as bit-fields. */
#define IBA_WORD(fields) union { uint32 AsReg32; struct { fields } PACK_SUFFIX s; }

typedef struct _ClassPortInfo {
	uint8 BaseVersion;
	uint8 ClassVersion;
	uint16 CapMask;
	IBA_WORD(IBA_HIGH_FIRST2(uint32 CapMask2 : 27, uint32 RespTimeValue : 5)) u1;
	IB_GID RedirectGID;
	IBA_WORD(IBA_HIGH_FIRST3(uint32 RedirectTClass : 8, uint32 RedirectSL : 4,
				 uint32 RedirectFlowLabel : 20)) u2;
	IB_LID RedirectLID;
	uint16 Redirect_P_Key;
	IBA_WORD(IBA_HIGH_FIRST2(uint32 Reserved2 : 8, uint32 RedirectQP : 24)) u3;
	uint32 Redirect_Q_Key;
	IB_GID TrapGID;
	IBA_WORD(IBA_HIGH_FIRST3(uint32 TrapTClass : 8, uint32 TrapSL : 4,
				 uint32 TrapFlowLabel : 20)) u4;
	IB_LID TrapLID;
	uint16 Trap_P_Key;
	IBA_WORD(IBA_HIGH_FIRST2(uint32 TrapHopLimit : 8, uint32 TrapQP : 24)) u5;
	uint32 Trap_Q_Key;
} PACK_SUFFIX ClassPortInfo, IB_CLASS_PORT_INFO;

typedef struct _NOTICE {
	union {
		struct {
			IBA_WORD(IBA_HIGH_FIRST3(uint32 IsGeneric : 1, uint32 Type : 7,
						 uint32 ProducerType : 24)) u;
			uint16 TrapNumber;
		} PACK_SUFFIX Generic;
		struct {
			IBA_WORD(IBA_HIGH_FIRST3(uint32 IsGeneric : 1, uint32 Type : 7,
						 uint32 VendorID : 24)) u;
			uint16 DeviceID;
		} PACK_SUFFIX Vendor;
	} u;
	IB_LID IssuerLID;
	struct { IBA_HIGH_FIRST2(uint16 Toggle : 1, uint16 Count : 15) } PACK_SUFFIX Stats;
	uint8 Data[54];
	IB_GID IssuerGID;
} PACK_SUFFIX IB_NOTICE;

typedef IBA_WORD(IBA_HIGH_FIRST3(uint32 QPNumber : 24, uint32 Reserved : 3,
				 uint32 RespTimeValue : 5)) IBA_INFORM_TARGET;

typedef struct _INFORM_INFO {
	IB_GID GID;
	IB_LID LIDRangeBegin;
	IB_LID LIDRangeEnd;
	uint16 Reserved;
	uint8 IsGeneric;
	uint8 Subscribe;
	uint16 Type;
	union {
		struct {
			uint16 TrapNumber;
			IBA_INFORM_TARGET u2;
			IBA_WORD(IBA_HIGH_FIRST2(uint32 Reserved : 8, uint32 ProducerType : 24)) u;
		} PACK_SUFFIX Generic;
		struct {
			uint16 DeviceID;
			IBA_INFORM_TARGET u2;
			IBA_WORD(IBA_HIGH_FIRST2(uint32 Reserved : 8, uint32 VendorID : 24)) u;
		} PACK_SUFFIX Vendor;
	} u;
} PACK_SUFFIX IB_INFORM_INFO;

/* The GSI does this itself, in both directions. */
static inline void BSWAP_MAD_HEADER(MAD *pMad)
{
	IBA_SWAP(16, pMad->common.u.NS.Status.AsReg16);
	IBA_SWAP(64, pMad->common.TransactionID);
	IBA_SWAP(16, pMad->common.AttributeID);
	IBA_SWAP(32, pMad->common.AttributeModifier);
}

static inline void BSWAP_IB_CLASS_PORT_INFO(IB_CLASS_PORT_INFO *pInfo)
{
	BSWAP_IB_GID(&pInfo->RedirectGID);
	BSWAP_IB_GID(&pInfo->TrapGID);
	IBA_SWAP(16, pInfo->CapMask);
	IBA_SWAP(16, pInfo->RedirectLID);
	IBA_SWAP(16, pInfo->Redirect_P_Key);
	IBA_SWAP(16, pInfo->TrapLID);
	IBA_SWAP(16, pInfo->Trap_P_Key);
	IBA_SWAP(32, pInfo->Redirect_Q_Key);
	IBA_SWAP(32, pInfo->Trap_Q_Key);
	IBA_SWAP(32, pInfo->u1.AsReg32);
	IBA_SWAP(32, pInfo->u2.AsReg32);
	IBA_SWAP(32, pInfo->u3.AsReg32);
	IBA_SWAP(32, pInfo->u4.AsReg32);
	IBA_SWAP(32, pInfo->u5.AsReg32);
}

/* As in IbAccess, Stats and Data are left as they are. */
static inline void BSWAP_IB_NOTICE(IB_NOTICE *pNotice)
{
	BSWAP_IB_GID(&pNotice->IssuerGID);
	IBA_SWAP(16, pNotice->IssuerLID);
	IBA_SWAP(16, pNotice->u.Generic.TrapNumber);
	IBA_SWAP(32, pNotice->u.Generic.u.AsReg32);
}

static inline void BSWAP_INFORM_INFO(IB_INFORM_INFO *pInfo)
{
	BSWAP_IB_GID(&pInfo->GID);
	IBA_SWAP(16, pInfo->LIDRangeBegin);
	IBA_SWAP(16, pInfo->LIDRangeEnd);
	IBA_SWAP(16, pInfo->Type);
	IBA_SWAP(16, pInfo->u.Generic.TrapNumber);
	IBA_SWAP(32, pInfo->u.Generic.u.AsReg32);
	IBA_SWAP(32, pInfo->u.Generic.u2.AsReg32);
}

#endif
