/*
 * WinVerbs on madrigal, for C and C++.
 * Compile and link with `pkg-config --cflags --libs madrigal-winverbs`. The names and layouts
 * are those of lucasz93/WinOFED at commit 913bc0ce42faa2a59143854a91b26d25ddb1193c.
 *
 * Any thread may use any object. A NULL argument gives WV_INVALID_PARAMETER_n, for the nth;
 * a port that the device lacks, WV_INVALID_PARAMETER_1. Outputs are written only on success,
 * except that one for an object is set to NULL on failure. An object holds a reference to each
 * that it was made from, so no order of releases is wrong.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef MADRIGAL_WINVERBS_H
#define MADRIGAL_WINVERBS_H

#include "wvstatus.h"
#include "wvtypes.h"

typedef enum _WV_DEVICE_TYPE { WvDeviceUnknown, WvDeviceInfiniband, WvDeviceIwarp } WV_DEVICE_TYPE;

typedef enum _WV_ATOMIC_CAPABILITIES {
	WvAtomicNone,
	WvAtomicDevice,
	WvAtomicNode
} WV_ATOMIC_CAPABILITIES;

typedef enum _WV_PORT_STATE {
	WvPortNop,
	WvPortDown,
	WvPortInit,
	WvPortArmed,
	WvPortActive,
	WvPortActiveDefer
} WV_PORT_STATE;

typedef enum _WV_PORT_TRANSPORT {
	WvPortTransportIb,
	WvPortTransportIwarp,
	WvPortTransportRdmaoe
} WV_PORT_TRANSPORT;

/* CapabilityFlags. */
#define WV_DEVICE_RESIZE_MAX_WR             0x00000001
#define WV_DEVICE_BAD_PKEY_COUNTER          0x00000002
#define WV_DEVICE_BAD_QKEY_COUNTER          0x00000004
#define WV_DEVICE_PATH_MIGRATION            0x00000010
#define WV_DEVICE_CHANGE_PHYSICAL_PORT      0x00000020
#define WV_DEVICE_AH_PORT_CHECKING          0x00000040
#define WV_DEVICE_QP_STATE_MODIFIER         0x00000080
#define WV_DEVICE_SHUTDOWN_PORT             0x00000100
#define WV_DEVICE_INIT_TYPE                 0x00000200
#define WV_DEVICE_PORT_ACTIVE_EVENT         0x00000400
#define WV_DEVICE_SYSTEM_IMAGE_GUID         0x00000800
#define WV_DEVICE_RC_RNR_NAK_GENERATION     0x00001000
#define WV_DEVICE_SRQ_RESIZE                0x00002000
#define WV_DEVICE_BATCH_NOTIFY_CQ           0x00004000

/*
 * What Notify reports: the device is gone; the port's state; its GIDs; its LID or LMC; its
 * P_Keys; its subnet manager.
 */
#define WV_EVENT_ERROR                      0x00000001
#define WV_EVENT_STATE                      0x00000002
#define WV_EVENT_ADDRESS                    0x00000004
#define WV_EVENT_LINK_ADDRESS               0x00000008
#define WV_EVENT_PARTITION                  0x00000010
#define WV_EVENT_MANAGEMENT                 0x00000020

/* In network order. */
typedef union _WV_GID {
	UINT8 Raw[16];
} WV_GID;

/*
 * A limit is 0 where the device lacks the object, or has no verbs. MaxInlineSend is always 0,
 * since only making a queue pair tells it, and so are the two for FMRs.
 */
typedef struct _WV_DEVICE_ATTRIBUTES {
	UINT64 FwVersion; /* major << 32 | minor << 16 | sub-minor */
	NET64 NodeGuid;
	NET64 SystemImageGuid;
	UINT32 VendorId;
	UINT32 VendorPartId;
	UINT32 HwVersion;
	DWORD CapabilityFlags;
	WV_ATOMIC_CAPABILITIES AtomicCapability;
	DWORD PageSizeCapabilityFlags;
	SIZE_T MaxMrSize;
	SIZE_T MaxQp;
	SIZE_T MaxQpWr;
	SIZE_T MaxSge;
	SIZE_T MaxCq;
	SIZE_T MaxCqEntries;
	SIZE_T MaxMr;
	SIZE_T MaxPd;
	SIZE_T MaxQpResponderResources;
	SIZE_T MaxResponderResources;
	SIZE_T MaxQpInitiatorDepth;
	SIZE_T MaxInlineSend;
	SIZE_T MaxMw;
	SIZE_T MaxMulticast;
	SIZE_T MaxQpAttach;
	SIZE_T MaxMulticastQp;
	SIZE_T MaxAh;
	SIZE_T MaxFmr;
	SIZE_T MaxMapPerFmr;
	SIZE_T MaxSrq;
	SIZE_T MaxSrqWr;
	SIZE_T MaxSrqSge;
	SIZE_T MaxPkeys;
	WV_DEVICE_TYPE DeviceType;
	UINT8 LocalAckDelay;
	UINT8 PhysPortCount;
} WV_DEVICE_ATTRIBUTES;

/* The fields marked SMA are 0 where neither verbs nor the port's own agent can be asked. */
typedef struct _WV_PORT_ATTRIBUTES {
	DWORD PortCabilityFlags;
	WV_PORT_STATE State;
	UINT32 MaxMtu;    /* SMA; in bytes */
	UINT32 ActiveMtu; /* SMA; in bytes */
	UINT32 GidTableLength;
	UINT32 MaxMessageSize;       /* 0 without verbs */
	UINT32 BadPkeyCounter;       /* SMA */
	UINT32 QkeyViolationCounter; /* SMA */
	UINT16 PkeyTableLength;
	NET16 Lid;
	NET16 SmLid;
	UINT8 Lmc;
	UINT8 MaxVls; /* SMA; PortInfo's VLCap */
	UINT8 SmSl;
	UINT8 SubnetTimeout; /* SMA */
	UINT8 InitTypeReply; /* SMA */
	UINT8 ActiveWidth;   /* 1: 1x, 2: 4x, 4: 8x, 8: 12x, 16: 2x */
	UINT8 ActiveSpeed;   /* 1: SDR, 2: DDR, 4: QDR, 8: FDR10 ... 128: NDR or faster */
	UINT8 PhysicalState;
	UINT8 Transport;      /* a WV_PORT_TRANSPORT */
	UINT8 ExtActiveSpeed; /* 0: slower, 1: FDR, 2: EDR, 4: HDR, 8: NDR or faster */
	UINT8 LinkEncoding;   /* 1 for FDR10, and otherwise 0 */
} WV_PORT_ATTRIBUTES;

typedef struct _WV_DEVICE_ADDRESS {
	NET64 DeviceGuid;
	NET16 Pkey;
	UINT8 PortNumber;
} WV_DEVICE_ADDRESS;

typedef struct IWVOverlapped IWVOverlapped;
typedef struct IWVProvider IWVProvider;
typedef struct IWVDevice IWVDevice;
typedef struct IWVCompletionQueue IWVCompletionQueue;
typedef struct IWVProtectionDomain IWVProtectionDomain;
typedef struct IWVConnectEndpoint IWVConnectEndpoint;
typedef struct IWVDatagramEndpoint IWVDatagramEndpoint;
typedef struct IWVEndpoint IWVEndpoint;
typedef struct IWVMemoryWindow IWVMemoryWindow;
typedef struct IWVAddressHandle IWVAddressHandle;
typedef struct IWVSharedReceiveQueue IWVSharedReceiveQueue;
typedef struct IWVQueuePair IWVQueuePair;
typedef struct IWVConnectQueuePair IWVConnectQueuePair;
typedef struct IWVDatagramQueuePair IWVDatagramQueuePair;

#include "wvwork.h"

WV_DEFINE_IID(IID_IWVOverlapped, 0x64687592, 0xaa67, 0x4b55,
	      0xbc, 0x4b, 0xe1, 0x89, 0xbd, 0xd2, 0xfc, 0x4f);
WV_DEFINE_IID(IID_IWVProvider, 0x75ad0eda, 0x23c9, 0x4687,
	      0x8f, 0xff, 0xd1, 0xb3, 0x4e, 0x1e, 0xf5, 0xbe);
WV_DEFINE_IID(IID_IWVDevice, 0x244af78c, 0xb1ac, 0x40e4,
	      0x98, 0x96, 0x27, 0x1d, 0x58, 0xd5, 0x91, 0xb8);
WV_DEFINE_IID(IID_IWVCompletionQueue, 0xa5f6a8de, 0x18a6, 0x4086,
	      0xaa, 0x93, 0x7b, 0x66, 0x60, 0x7a, 0x29, 0x0a);
WV_DEFINE_IID(IID_IWVProtectionDomain, 0xe3657abe, 0x8c4e, 0x4994,
	      0xbe, 0x32, 0x45, 0xb4, 0x9b, 0xae, 0x95, 0xe4);
WV_DEFINE_IID(IID_IWVConnectEndpoint, 0x8fda0ee7, 0xe7f7, 0x48cc,
	      0x83, 0xd3, 0x17, 0xe9, 0xc8, 0x71, 0xfe, 0xa3);
WV_DEFINE_IID(IID_IWVDatagramEndpoint, 0x1d879de6, 0xf2af, 0x4a8a,
	      0x88, 0x93, 0x52, 0xe0, 0xab, 0x86, 0x81, 0x30);
WV_DEFINE_IID(IID_IWVEndpoint, 0xeb2fbd8e, 0xb9b6, 0x4b24,
	      0x9a, 0x5e, 0x94, 0xc2, 0x6a, 0xe2, 0x65, 0xf0);
WV_DEFINE_IID(IID_IWVMemoryWindow, 0xe8ae206f, 0xb31f, 0x4709,
	      0x8d, 0xc9, 0x6e, 0x87, 0x62, 0x5f, 0x93, 0xfc);
WV_DEFINE_IID(IID_IWVAddressHandle, 0x95903fde, 0xfdac, 0x4007,
	      0x92, 0xb7, 0xe0, 0x12, 0x86, 0xcd, 0x36, 0xe8);
WV_DEFINE_IID(IID_IWVSharedReceiveQueue, 0xb2bf30e4, 0x8c2e, 0x4659,
	      0xac, 0x7a, 0x4c, 0x5e, 0x0d, 0x2c, 0x71, 0x14);
WV_DEFINE_IID(IID_IWVQueuePair, 0x35c64226, 0x6a1f, 0x4c8d,
	      0x94, 0x65, 0xc6, 0xfe, 0xe8, 0x05, 0x3c, 0xdd);
WV_DEFINE_IID(IID_IWVConnectQueuePair, 0xdf905570, 0xaeeb, 0x4114,
	      0xb3, 0x0e, 0x4d, 0xc3, 0xeb, 0x5a, 0x9a, 0xd6);
WV_DEFINE_IID(IID_IWVDatagramQueuePair, 0x3ba2f15e, 0xd961, 0x4df8,
	      0x8f, 0xc2, 0x60, 0x43, 0xa6, 0xd6, 0x78, 0x26);

/*
 * A method that waits for something gives WV_IO_PENDING and completes its OVERLAPPED later,
 * which must last until then; given NULL, it waits and gives the result. One that need not
 * wait gives its result at once, and on success has completed its OVERLAPPED too. After any
 * other result there is no request.
 *
 * CancelOverlappedRequests ends all that are pending with WV_CANCELLED, as the object's last
 * Release does. GetOverlappedResult gives a request's result; while it is pending, it waits
 * or gives WV_IO_PENDING.
 */
#define WV_OVERLAPPED_METHODS(self) \
	WV_UNKNOWN_METHODS(self) \
	WV_METHOD0(self, HRESULT, CancelOverlappedRequests) \
	WV_METHOD(self, HRESULT, GetOverlappedResult, OVERLAPPED *pOverlapped, \
		  DWORD *pNumberOfBytesTransferred, BOOL bWait)
WV_INTERFACE(IWVOverlapped, IUnknown, WV_OVERLAPPED_METHODS);

/*
 * Poll gives how many completions it stored, and 0 on any failure. Peek gives how many wait.
 *
 * Notify completes at the next completion of that type; those that are there already do not
 * count, so Poll after calling it. BatchNotify completes once that many wait. If the queue
 * overflows or its device is removed, every request fails with WV_DATA_OVERRUN or
 * WV_DEVICE_REMOVED, which is all that WvCqError waits for.
 */
#define WV_COMPLETION_QUEUE_METHODS(self) \
	WV_OVERLAPPED_METHODS(self) \
	WV_METHOD(self, HRESULT, Resize, SIZE_T *pEntries) \
	WV_METHOD(self, HRESULT, Peek, SIZE_T *pCompletedEntries) \
	WV_METHOD(self, HRESULT, Notify, WV_CQ_NOTIFY_TYPE Type, OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, BatchNotify, SIZE_T CompletedEntries, OVERLAPPED *pOverlapped) \
	WV_METHOD(self, SIZE_T, Poll, WV_COMPLETION Completions[], SIZE_T Entries)
WV_INTERFACE(IWVCompletionQueue, IWVOverlapped, WV_COMPLETION_QUEUE_METHODS);

WV_INTERFACE(IWVMemoryWindow, IUnknown, WV_UNKNOWN_METHODS);
WV_INTERFACE(IWVAddressHandle, IUnknown, WV_UNKNOWN_METHODS);

/*
 * Modify grows the queue to MaxWr, if that is more, and sets its limit. Once fewer receives than
 * that are left, the limit returns to 0 and one Notify completes, be it an earlier or a later one.
 */
#define WV_SHARED_RECEIVE_QUEUE_METHODS(self) \
	WV_OVERLAPPED_METHODS(self) \
	WV_METHOD(self, HRESULT, Query, SIZE_T *pMaxWr, SIZE_T *pMaxSge, SIZE_T *pSrqLimit) \
	WV_METHOD(self, HRESULT, Modify, SIZE_T MaxWr, SIZE_T SrqLimit) \
	WV_METHOD(self, HRESULT, PostReceive, UINT64 WrId, WV_SGE *pSgl, SIZE_T nSge) \
	WV_METHOD(self, HRESULT, Notify, OVERLAPPED *pOverlapped)
WV_INTERFACE(IWVSharedReceiveQueue, IWVOverlapped, WV_SHARED_RECEIVE_QUEUE_METHODS);

/*
 * Options are WV_QP_ATTR_ flags. A change of state that lacks one gives WV_INVALID_PARAMETER_MIX.
 *
 * A request's memory and address handle are the adapter's until it, or a later send, has completed.
 * A request that the queue pair cannot take gives WV_INVALID_PARAMETER; an address handle of
 * another domain, WV_INVALID_HANDLE; a full queue, WV_INSUFFICIENT_RESOURCES; a send before
 * WvQpStateRts or a receive in WvQpStateReset, WV_CONNECTION_INVALID. A bad key shows in the
 * completion. PostSend posts a list up to the request that it stores in *ppFailed, if not NULL.
 */
#define WV_QUEUE_PAIR_METHODS(self) \
	WV_OVERLAPPED_METHODS(self) \
	WV_METHOD(self, HRESULT, Query, WV_QP_ATTRIBUTES *pAttributes) \
	WV_METHOD(self, HRESULT, Modify, WV_QP_ATTRIBUTES *pAttributes, DWORD Options, \
		  OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, PostReceive, UINT64 WrId, WV_SGE *pSgl, SIZE_T nSge) \
	WV_METHOD(self, HRESULT, PostSend, WV_SEND_REQUEST *pSend, WV_SEND_REQUEST **ppFailed)
WV_INTERFACE(IWVQueuePair, IWVOverlapped, WV_QUEUE_PAIR_METHODS);

/*
 * An atomic works on an aligned word in the peer's byte order, and stores what that held in its
 * segment of 8 bytes. A window's key works once its binding has completed, until it is bound
 * again; a length of 0 unbinds it.
 */
#define WV_CONNECT_QUEUE_PAIR_METHODS(self) \
	WV_QUEUE_PAIR_METHODS(self) \
	WV_METHOD(self, HRESULT, Send, UINT64 WrId, WV_SGE *pSgl, SIZE_T nSge, DWORD Flags, \
		  NET32 ImmediateData) \
	WV_METHOD(self, HRESULT, Read, UINT64 WrId, WV_SGE *pSgl, SIZE_T nSge, DWORD Flags, \
		  NET64 Address, NET32 Rkey) \
	WV_METHOD(self, HRESULT, Write, UINT64 WrId, WV_SGE *pSgl, SIZE_T nSge, DWORD Flags, \
		  NET32 ImmediateData, NET64 Address, NET32 Rkey) \
	WV_METHOD(self, HRESULT, CompareExchange, UINT64 WrId, WV_SGE *pSge, DWORD Flags, \
		  NET64 Compare, NET64 Exchange, NET64 Address, NET32 Rkey) \
	WV_METHOD(self, HRESULT, FetchAdd, UINT64 WrId, WV_SGE *pSge, DWORD Flags, NET64 Value, \
		  NET64 Address, NET32 Rkey) \
	WV_METHOD(self, HRESULT, BindMemoryWindow, IWVMemoryWindow *pMw, UINT64 WrId, \
		  UINT32 Lkey, DWORD AccessFlags, DWORD SendFlags, const VOID *pBuffer, \
		  SIZE_T BufferLength, NET32 *pRkey)
WV_INTERFACE(IWVConnectQueuePair, IWVQueuePair, WV_CONNECT_QUEUE_PAIR_METHODS);

/*
 * A datagram is received 40 bytes into its buffer, after the room for a GRH.
 */
#define WV_DATAGRAM_QUEUE_PAIR_METHODS(self) \
	WV_QUEUE_PAIR_METHODS(self) \
	WV_METHOD(self, HRESULT, Send, UINT64 WrId, ULONG_PTR AhKey, WV_SGE *pSge, DWORD Flags, \
		  NET32 DestinationQpn, NET32 DestinationQkey) \
	WV_METHOD(self, HRESULT, SendMessage, WV_SEND_DATAGRAM *pSend) \
	WV_METHOD(self, HRESULT, AttachMulticast, WV_GID *pGid, NET16 Lid, \
		  OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, DetachMulticast, WV_GID *pGid, NET16 Lid, \
		  OVERLAPPED *pOverlapped)
WV_INTERFACE(IWVDatagramQueuePair, IWVQueuePair, WV_DATAGRAM_QUEUE_PAIR_METHODS);

/*
 * Making a queue pair stores its true sizes in *pAttributes. Memory stays mapped until it is
 * deregistered, or the domain has ended. DeregisterMemory gives WV_DEVICE_BUSY while a window is
 * bound to the memory. An address handle's key is what datagrams name it by.
 */
#define WV_PROTECTION_DOMAIN_METHODS(self) \
	WV_OVERLAPPED_METHODS(self) \
	WV_METHOD(self, HRESULT, CreateSharedReceiveQueue, SIZE_T MaxWr, SIZE_T MaxSge, \
		  SIZE_T SrqLimit, IWVSharedReceiveQueue **ppSrq) \
	WV_METHOD(self, HRESULT, CreateConnectQueuePair, WV_QP_CREATE *pAttributes, \
		  IWVConnectQueuePair **ppQp) \
	WV_METHOD(self, HRESULT, CreateDatagramQueuePair, WV_QP_CREATE *pAttributes, \
		  IWVDatagramQueuePair **ppQp) \
	WV_METHOD(self, HRESULT, RegisterMemory, const VOID *pBuffer, SIZE_T BufferLength, \
		  DWORD AccessFlags, OVERLAPPED *pOverlapped, WV_MEMORY_KEYS *pKeys) \
	WV_METHOD(self, HRESULT, DeregisterMemory, UINT32 Lkey, OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, AllocateMemoryWindow, IWVMemoryWindow **ppMw) \
	WV_METHOD(self, HRESULT, CreateAddressHandle, WV_ADDRESS_VECTOR *pAddress, \
		  IWVAddressHandle **ppAh, ULONG_PTR *pAhKey)
WV_INTERFACE(IWVProtectionDomain, IWVOverlapped, WV_PROTECTION_DOMAIN_METHODS);

/*
 * Addresses are those of IPv4 or IPv6. Reject refuses the request that GetRequest put into this
 * endpoint. Modify gives WV_NOT_SUPPORTED: the kernel finds the route.
 */
#define WV_ENDPOINT_METHODS(self) \
	WV_OVERLAPPED_METHODS(self) \
	WV_METHOD(self, HRESULT, Modify, DWORD Option, const VOID *pOptionData, \
		  SIZE_T OptionLength) \
	WV_METHOD(self, HRESULT, BindAddress, SOCKADDR *pAddress) \
	WV_METHOD(self, HRESULT, Listen, SIZE_T Backlog) \
	WV_METHOD(self, HRESULT, Reject, const VOID *pUserData, SIZE_T UserDataLength)
WV_INTERFACE(IWVEndpoint, IWVOverlapped, WV_ENDPOINT_METHODS);

/*
 * GetRequest completes once it has put a request into pEndpoint, a new endpoint, whose Query then
 * tells the device to make the queue pair on. Connect and Accept take the queue pair to
 * WvQpStateRts, and hold it until the endpoint ends. After Connect, an Accept succeeds and does
 * nothing. Connect fails with WV_CONNECTION_REFUSED if nobody listens, and with WV_REJECTED,
 * whose data Query gives, if the listener refuses. Cancelling either abandons the connection.
 * Disconnect flushes the queue pair. NotifyDisconnect completes when the connection has ended.
 */
#define WV_CONNECT_ENDPOINT_METHODS(self) \
	WV_ENDPOINT_METHODS(self) \
	WV_METHOD(self, HRESULT, GetRequest, IWVConnectEndpoint *pEndpoint, \
		  OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, Connect, IWVConnectQueuePair *pQp, const SOCKADDR *pAddress, \
		  WV_CONNECT_PARAM *pParam, OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, Accept, IWVConnectQueuePair *pQp, WV_CONNECT_PARAM *pParam, \
		  OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, Disconnect, OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, NotifyDisconnect, OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, Query, WV_CONNECT_ATTRIBUTES *pAttributes)
WV_INTERFACE(IWVConnectEndpoint, IWVEndpoint, WV_CONNECT_ENDPOINT_METHODS);

/*
 * Lookup asks a listener for its queue pair, which Query then gives with the way there. Accept
 * answers with the Qpn and Data of *pParam; the Q_Key is WV_CM_UDP_QKEY. The two for multicast
 * give WV_NOT_SUPPORTED.
 */
#define WV_DATAGRAM_ENDPOINT_METHODS(self) \
	WV_ENDPOINT_METHODS(self) \
	WV_METHOD(self, HRESULT, GetRequest, IWVDatagramEndpoint *pEndpoint, \
		  OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, Lookup, const SOCKADDR *pAddress, const VOID *pUserData, \
		  SIZE_T UserDataLength, OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, Accept, WV_DATAGRAM_PARAM *pParam, OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, JoinMulticast, const SOCKADDR *pAddress, \
		  OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, LeaveMulticast, const SOCKADDR *pAddress, \
		  OVERLAPPED *pOverlapped) \
	WV_METHOD(self, HRESULT, Query, WV_DATAGRAM_ATTRIBUTES *pAttributes)
WV_INTERFACE(IWVDatagramEndpoint, IWVEndpoint, WV_DATAGRAM_ENDPOINT_METHODS);

/*
 * Ports count from 1. An index past its table gives WV_INVALID_PARAMETER_2, and a GID or P_Key
 * that is not in it WV_INVALID_ADDRESS. FindPkey compares all 16 bits.
 *
 * Notify completes once, with WV_EVENT_ flags, when the port differs from what the last Notify
 * found, or at first from what it was when the device was opened. The port is looked at when the
 * device reports an event, and ten times a second. *pFlags must last until then.
 *
 * CreateCompletionQueue stores the queue's true size.
 */
#define WV_DEVICE_METHODS(self) \
	WV_OVERLAPPED_METHODS(self) \
	WV_METHOD(self, HRESULT, Query, WV_DEVICE_ATTRIBUTES *pAttributes) \
	WV_METHOD(self, HRESULT, QueryPort, UINT8 PortNumber, WV_PORT_ATTRIBUTES *pAttributes) \
	WV_METHOD(self, HRESULT, QueryGid, UINT8 PortNumber, DWORD Index, WV_GID *pGid) \
	WV_METHOD(self, HRESULT, FindGid, UINT8 PortNumber, WV_GID *pGid, DWORD *pIndex) \
	WV_METHOD(self, HRESULT, QueryPkey, UINT8 PortNumber, UINT16 Index, NET16 *pPkey) \
	WV_METHOD(self, HRESULT, FindPkey, UINT8 PortNumber, NET16 Pkey, UINT16 *pIndex) \
	WV_METHOD(self, HRESULT, CreateCompletionQueue, SIZE_T *pEntries, \
		  IWVCompletionQueue **ppCq) \
	WV_METHOD(self, HRESULT, AllocateProtectionDomain, IWVProtectionDomain **ppPd) \
	WV_METHOD(self, HRESULT, Notify, UINT8 PortNumber, OVERLAPPED *pOverlapped, DWORD *pFlags)
WV_INTERFACE(IWVDevice, IWVOverlapped, WV_DEVICE_METHODS);

/*
 * GetFileHandle gives an eventfd, as (HANDLE)(intptr_t)descriptor, that counts the completed
 * requests of the provider's objects. Poll it and read it, but do not close it.
 *
 * QueryDeviceList counts in bytes. It copies the whole GUIDs that fit, stores the size that
 * all of them need, and succeeds. A GUID that no device has gives WV_INVALID_ADDRESS.
 * OpenDevice gives one reference to the device, which holds one to its provider.
 *
 * TranslateAddress tells which port has a local IP address. It and the endpoints give
 * WV_NOT_SUPPORTED on a simulated fabric.
 */
#define WV_PROVIDER_METHODS(self) \
	WV_UNKNOWN_METHODS(self) \
	WV_METHOD0(self, HANDLE, GetFileHandle) \
	WV_METHOD(self, HRESULT, QueryDeviceList, NET64 *pGuidList, SIZE_T *pBufferSize) \
	WV_METHOD(self, HRESULT, QueryDevice, NET64 Guid, WV_DEVICE_ATTRIBUTES *pAttributes) \
	WV_METHOD(self, HRESULT, TranslateAddress, const SOCKADDR *pAddress, \
		  WV_DEVICE_ADDRESS *pDeviceAddress) \
	WV_METHOD(self, HRESULT, OpenDevice, NET64 Guid, IWVDevice **ppDevice) \
	WV_METHOD(self, HRESULT, CreateConnectEndpoint, IWVConnectEndpoint **ppConnectEndpoint) \
	WV_METHOD(self, HRESULT, CreateDatagramEndpoint, IWVDatagramEndpoint **ppDatagramEndpoint)
WV_INTERFACE(IWVProvider, IUnknown, WV_PROVIDER_METHODS);

/*
 * Makes a provider, for IID_IWVProvider; any other id gives E_NOINTERFACE. It has the fabric
 * that MADRIGAL_SIM or MADRIGAL_FABRIC names, or else this machine's adapters.
 */
#ifdef __cplusplus
extern "C"
#endif
WV_EXPORT HRESULT WvGetObject(REFIID riid, LPVOID *ppvObj);

#endif
