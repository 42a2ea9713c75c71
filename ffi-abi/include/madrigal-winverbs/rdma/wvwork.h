/*
 * The structures of WinVerbs' queues, work requests and endpoints. Include winverbs.h.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef MADRIGAL_WINVERBS_H
#include "winverbs.h"
#elif !defined(MADRIGAL_WVWORK_H)
#define MADRIGAL_WVWORK_H

typedef enum _WV_CQ_NOTIFY_TYPE { WvCqError, WvCqNextCompletion, WvCqSolicited } WV_CQ_NOTIFY_TYPE;

typedef enum _WV_OPCODE {
	WvSend,
	WvRdmaWrite,
	WvRdmaRead,
	WvCompareExchange,
	WvFetchAdd,
	WvBindWindow, /* only in a completion */
	WvReceive = 128,
	WvReceiveRdmaWrite
} WV_OPCODE;

typedef enum _WV_WC_STATUS {
	WvWcSuccess,
	WvWcLocalLengthError,
	WvWcLocalOpError,
	WvWcLocalProtectionError,
	WvWcFlushed,
	WvWcMwBindError,
	WvWcRemoteAccessError,
	WvWcRemoteOpError,
	WvWcRnrRetryError,
	WvWcTimeoutRetryError,
	WvWcRemoteInvalidRequest,
	WvWcBadResponse,
	WvWcLocalAccessError,
	WvWcError
} WV_WC_STATUS;

/* A completion's Flags. */
#define WV_WC_IMMEDIATE                     0x00000001
#define WV_WC_GRH_VALID                     0x00000004

/* After a failure, only QpContext, WrId, VendorCode and Status mean anything. */
typedef struct _WV_COMPLETION {
	VOID *QpContext; /* NULL once the queue pair has ended */
	UINT64 WrId;
	WV_OPCODE Opcode;
	UINT32 Length; /* a datagram's counts the 40 bytes before it */
	UINT64 VendorCode;
	WV_WC_STATUS Status;
	DWORD Flags;
	NET32 ImmediateData;
	NET32 SourceQpn;
	UINT16 PkeyIndex;
	NET16 SLid;
	UINT8 SL;
	UINT8 DLidPathBits;
} WV_COMPLETION;

typedef struct _WV_MEMORY_KEYS {
	UINT32 Lkey;
	NET32 Rkey;
} WV_MEMORY_KEYS;

/* Memory that a peer may change is open to local writes too. */
#define WV_ACCESS_REMOTE_READ               0x00000001
#define WV_ACCESS_REMOTE_WRITE              0x0000000A
#define WV_ACCESS_REMOTE_ATOMIC             0x00000004
#define WV_ACCESS_LOCAL_WRITE               0x00000008
#define WV_ACCESS_MW_BIND                   0x00000010
#define WV_ACCESS_NON_CACHABLE              0x80000000 /* changes nothing */

/* A send's Flags. One that succeeds has a completion only if it is signalled. */
#define WV_SEND_IMMEDIATE                   0x00000001
#define WV_SEND_FENCE                       0x00000002
#define WV_SEND_SIGNALED                    0x00000004
#define WV_SEND_SOLICITED                   0x00000008
#define WV_SEND_INLINE                      0x00000010

typedef struct _WV_SGE {
	VOID *pAddress;
#if UINTPTR_MAX == UINT32_MAX
	UINT32 Reserved; /* 0 */
#endif
	UINT32 Length;
	UINT32 Lkey;
} WV_SGE;

typedef struct _WV_SEND_DATAGRAM {
	UINT64 WrId;
	ULONG_PTR AhKey;
	WV_SGE *pSgl;
	SIZE_T nSge;
	DWORD Flags;
	NET32 ImmediateData;
	NET32 DestinationQpn;
	NET32 DestinationQkey;
} WV_SEND_DATAGRAM;

typedef struct _WV_SEND_REQUEST {
	UINT64 WrId;
	struct _WV_SEND_REQUEST *pNext;
	WV_SGE *pSgl;
	UINT32 nSge;
	WV_OPCODE Opcode;
	DWORD Flags;
	NET32 ImmediateData;
	union {
		struct {
			NET64 RemoteAddress;
			NET32 Rkey;
		} Rdma;
		struct {
			NET64 RemoteAddress;
			NET32 Rkey;
			NET64 Compare;
			NET64 Exchange;
		} CompareExchange;
		struct {
			NET64 RemoteAddress;
			NET32 Rkey;
			NET64 Add;
			UINT64 Reserved;
		} FetchAdd;
		struct {
			ULONG_PTR AhKey;
			NET32 DestinationQpn;
			NET32 DestinationQkey;
		} Datagram;
	} Wr;
} WV_SEND_REQUEST;

/* A global route, which RoCE always needs. */
typedef struct _WV_NETWORK_ROUTE {
	UINT8 Valid;
	UINT8 Reserved;
	UINT8 HopLimit;
	UINT8 TrafficClass;
	NET32 FlowLabel;
	WV_GID SGid; /* one of the port's, or zeros for its first */
	WV_GID DGid;
} WV_NETWORK_ROUTE;

typedef struct _WV_ADDRESS_VECTOR {
	WV_NETWORK_ROUTE Route;
	UINT16 Reserved;
	NET16 DLid;
	UINT8 ServiceLevel;
	UINT8 SourcePathBits;
	UINT8 StaticRate; /* as in a PathRecord, or 0 for the port's own */
	UINT8 PortNumber;
} WV_ADDRESS_VECTOR;

typedef enum _WV_QP_TYPE { WvQpTypeRc, WvQpTypeUc, WvQpTypeReserved, WvQpTypeUd } WV_QP_TYPE;

typedef enum _WV_QP_STATE {
	WvQpStateReset,
	WvQpStateInit,
	WvQpStateRtr,
	WvQpStateRts,
	WvQpStateSqd,
	WvQpStateSqError,
	WvQpStateError
} WV_QP_STATE;

typedef enum _WV_APM_STATE { WvApmMigrated = 1, WvApmRearm, WvApmArmed } WV_APM_STATE;

/* QpFlags. The second changes nothing. */
#define WV_QP_SIGNAL_SENDS                  0x00000001
#define WV_QP_MEMORY_MANAGEMENT             0x00000002

typedef struct _WV_QP_CREATE {
	IWVCompletionQueue *pSendCq;
	IWVCompletionQueue *pReceiveCq;
	IWVSharedReceiveQueue *pSharedReceiveQueue; /* or NULL */
	VOID *Context;
	SIZE_T SendDepth;
	SIZE_T SendSge;
	SIZE_T ReceiveDepth;
	SIZE_T ReceiveSge;
	SIZE_T MaxInlineSend;
	SIZE_T InitiatorDepth;     /* ignored: Modify, Connect and Accept set it */
	SIZE_T ResponderResources; /* the same */
	WV_QP_TYPE QpType;
	DWORD QpFlags;
} WV_QP_CREATE;

/*
 * Modify's Options. AV takes PathMtu along when it comes with DESTINATION_QPN, and PORT_NUMBER
 * is that of AddressVector. CAPABILITIES, PATH_MIG_STATE, FLAGS and ALTERNATE_AV give
 * WV_NOT_SUPPORTED.
 */
#define WV_QP_ATTR_CAPABILITIES             0x00000001
#define WV_QP_ATTR_INITIATOR_DEPTH          0x00000002
#define WV_QP_ATTR_RESPONDER_RESOURCES      0x00000004
#define WV_QP_ATTR_CURRENT_STATE            0x00000008
#define WV_QP_ATTR_STATE                    0x00000010
#define WV_QP_ATTR_PATH_MIG_STATE           0x00000020
#define WV_QP_ATTR_DESTINATION_QPN          0x00000040
#define WV_QP_ATTR_QKEY                     0x00000080
#define WV_QP_ATTR_SEND_PSN                 0x00000100
#define WV_QP_ATTR_RECEIVE_PSN              0x00000200
#define WV_QP_ATTR_FLAGS                    0x00000400
#define WV_QP_ATTR_ACCESS_FLAGS             0x00000800
#define WV_QP_ATTR_AV                       0x00001000
#define WV_QP_ATTR_ALTERNATE_AV             0x00002000
#define WV_QP_ATTR_PORT_NUMBER              0x00004000
#define WV_QP_ATTR_PKEY_INDEX               0x00008000
#define WV_QP_ATTR_ACK_TIMEOUT              0x00010000
#define WV_QP_ATTR_RNR_NAK_TIMEOUT          0x00020000
#define WV_QP_ATTR_ERROR_RETRY_COUNT        0x00040000
#define WV_QP_ATTR_RNR_RETRY_COUNT          0x00080000

/* Query adds no reference to the objects that it names. */
typedef struct _WV_QP_ATTRIBUTES {
	IWVProtectionDomain *pPd;
	IWVCompletionQueue *pSendCq;
	IWVCompletionQueue *pReceiveCq;
	IWVSharedReceiveQueue *pSharedReceiveQueue;
	SIZE_T SendDepth;
	SIZE_T SendSge;
	SIZE_T ReceiveDepth;
	SIZE_T ReceiveSge;
	SIZE_T MaxInlineSend;
	SIZE_T InitiatorDepth;
	SIZE_T ResponderResources;
	WV_QP_TYPE QpType;
	WV_QP_STATE CurrentQpState;
	WV_QP_STATE QpState;
	WV_APM_STATE ApmState;
	NET32 Qpn;
	NET32 DestinationQpn;
	NET32 Qkey;
	NET32 SendPsn;
	NET32 ReceivePsn;
	DWORD QpFlags;
	DWORD AccessFlags;
	WV_ADDRESS_VECTOR AddressVector;
	WV_ADDRESS_VECTOR AlternateAddressVector;
	UINT32 PathMtu; /* in bytes */
	UINT32 AlternatePathMtu;
	UINT16 PkeyIndex;
	UINT16 AlternatePkeyIndex;
	UINT8 LocalAckTimeout;
	UINT8 AlternateLocalAckTimeout;
	UINT8 RnrNakTimeout;
	UINT8 SequenceErrorRetryCount;
	UINT8 RnrRetryCount;
} WV_QP_ATTRIBUTES;

#define WV_CM_UDP_QKEY                      0x01234567
#define WV_EP_OPTION_ROUTE                  0x00000001

/* What a peer sent is padded with zeros, and cut to the room in Data. */
typedef struct _WV_CONNECT_PARAM {
	SIZE_T DataLength;
	SIZE_T ResponderResources;
	SIZE_T InitiatorDepth;
	UINT8 RetryCount; /* the connecting end's counts for both */
	UINT8 RnrRetryCount;
	UINT8 Reserved[2];
	UINT8 Data[56];
} WV_CONNECT_PARAM;

typedef struct _WV_DATAGRAM_PARAM {
	SIZE_T DataLength;
	WV_ADDRESS_VECTOR AddressVector;
	NET32 Qpn;
	NET32 Qkey;
	UINT8 Data[56];
} WV_DATAGRAM_PARAM;

typedef union _WV_SOCKADDR {
	SOCKADDR Sa;
	SOCKADDR_IN Sin;
	SOCKADDR_IN6 Sin6;
} WV_SOCKADDR;

/* In both, what is not known yet is zero, and Param is what the peer sent. */
typedef struct _WV_CONNECT_ATTRIBUTES {
	WV_SOCKADDR LocalAddress;
	WV_SOCKADDR PeerAddress;
	WV_DEVICE_ADDRESS Device;
	WV_CONNECT_PARAM Param;
} WV_CONNECT_ATTRIBUTES;

typedef struct _WV_DATAGRAM_ATTRIBUTES {
	WV_SOCKADDR LocalAddress;
	WV_SOCKADDR PeerAddress;
	WV_DEVICE_ADDRESS Device;
	WV_DATAGRAM_PARAM Param;
} WV_DATAGRAM_ATTRIBUTES;

#endif
