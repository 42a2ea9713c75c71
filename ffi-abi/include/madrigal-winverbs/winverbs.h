/*
 * WinVerbs' provider and device, on madrigal, for C and C++.
 * Compile and link with `pkg-config --cflags --libs madrigal-winverbs`.
 *
 * Any thread may use any object. A NULL argument gives WV_INVALID_PARAMETER_n, for the nth;
 * a port that the device lacks, WV_INVALID_PARAMETER_1. Outputs are written only on success,
 * except that one for an object is set to NULL on failure.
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

/* The limits of queues, memory and multicast are 0: this library makes no such objects. */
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

/* The fields marked SMA are 0 where the port's subnet management agent cannot be asked. */
typedef struct _WV_PORT_ATTRIBUTES {
	DWORD PortCabilityFlags;
	WV_PORT_STATE State;
	UINT32 MaxMtu;    /* SMA; in bytes */
	UINT32 ActiveMtu; /* SMA; in bytes */
	UINT32 GidTableLength;
	UINT32 MaxMessageSize;       /* 0, like the device's limits */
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

/*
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
 * Ports count from 1. An index past its table gives WV_INVALID_PARAMETER_2, and a GID or P_Key
 * that is not in it WV_INVALID_ADDRESS. FindPkey compares all 16 bits.
 *
 * Notify gives WV_IO_PENDING and completes once, with WV_EVENT_ flags, when the port differs
 * from what the last Notify found, or at first from what it was when the device was opened.
 * The port is looked at ten times a second. *pOverlapped and *pFlags must last until then.
 * With no OVERLAPPED, Notify waits.
 *
 * CreateCompletionQueue and AllocateProtectionDomain give WV_NOT_SUPPORTED.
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
 * requests of the provider's devices. Poll it and read it, but do not close it.
 *
 * QueryDeviceList counts in bytes. It copies the whole GUIDs that fit, stores the size that
 * all of them need, and succeeds. A GUID that no device has gives WV_INVALID_ADDRESS.
 * OpenDevice gives one reference to the device, which holds one to its provider.
 *
 * TranslateAddress and the two that create endpoints give WV_NOT_SUPPORTED.
 */
#define WV_PROVIDER_METHODS(self) \
	WV_UNKNOWN_METHODS(self) \
	WV_METHOD0(self, HANDLE, GetFileHandle) \
	WV_METHOD(self, HRESULT, QueryDeviceList, NET64 *pGuidList, SIZE_T *pBufferSize) \
	WV_METHOD(self, HRESULT, QueryDevice, NET64 Guid, WV_DEVICE_ATTRIBUTES *pAttributes) \
	WV_METHOD(self, HRESULT, TranslateAddress, const SOCKADDR *pAddress, \
		  WV_DEVICE_ADDRESS *pDeviceAddress) \
	WV_METHOD(self, HRESULT, OpenDevice, NET64 Guid, IWVDevice **ppDevice) \
	WV_METHOD(self, HRESULT, CreateConnectEndpoint, IWVConnectEndpoint **ppEndpoint) \
	WV_METHOD(self, HRESULT, CreateDatagramEndpoint, IWVDatagramEndpoint **ppEndpoint)
WV_INTERFACE(IWVProvider, IUnknown, WV_PROVIDER_METHODS);

/*
 * Makes a provider, for IID_IWVProvider; any other id gives E_NOINTERFACE. It has the fabric
 * that MADRIGAL_SIM or MADRIGAL_FABRIC names, or else this machine's adapters.
 */
#ifdef __cplusplus
extern "C"
#endif
HRESULT WvGetObject(REFIID riid, LPVOID *ppvObj);

#endif
