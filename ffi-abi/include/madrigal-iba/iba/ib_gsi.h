/*
 * IbAccess on madrigal: the general services interface. Build with `pkg-config madrigal-iba`.
 *
 * Byte order. An element's fields are in host order. So are a MAD's Status, TransactionID,
 * AttributeID and AttributeModifier and, for a SAR client in a class that has RMPP, the two
 * words of its RMPP header. Everything else is in network order.
 *
 * Threads. Any thread may call any function, also from a callback. Callbacks run one at a
 * time on a thread of the library's.
 *
 * Bad input. NULL, a stale or foreign handle, and an element that the caller does not hold
 * give FINVALID_PARAMETER, or 0 where the result is a count. Outputs are then untouched.
 */
#ifndef MADRIGAL_IBA_IB_GSI_H
#define MADRIGAL_IBA_IB_GSI_H

#include "ib_generalServices.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Which unsolicited MADs of its class a client takes. Every client gets its own responses. */
typedef enum {
	GSI_REGISTER_NONE = 0,
	GSI_REGISTER_RESPONDER = 1,
	GSI_REGISTER_TRAP_PROCESSOR = 2,
	GSI_REGISTER_REPORT_PROCESSOR = 4
} GSI_REGISTRATION_FLAGS;

#define GSI_IS_RESPONDER(flags) (((flags) & GSI_REGISTER_RESPONDER) != 0)
#define GSI_IS_TRAP_PROCESSOR(flags) (((flags) & GSI_REGISTER_TRAP_PROCESSOR) != 0)
#define GSI_IS_REPORT_PROCESSOR(flags) (((flags) & GSI_REGISTER_REPORT_PROCESSOR) != 0)

typedef struct _IBT_BUFFER {
	struct _IBT_BUFFER *pNextBuffer;
	void *pData;
	uint32 ByteCount;
} IBT_BUFFER, *PIBT_BUFFER;

typedef struct _IBT_ELEMENT {
	struct _IBT_ELEMENT *pNextElement;
	IBT_BUFFER *pBufferList;
	void *pContext; /* the client's, to overwrite if it likes */
	uint32 RecvByteCount;
	FSTATUS Status; /* how its send ended */
} IBT_ELEMENT, IBT_MSG_ELEMENT, *PIBT_ELEMENT, *PIBT_MSG_ELEMENT;

/* A datagram. Only pools and the receive callback make these. */
typedef struct _IBT_DGRM_ELEMENT {
	IBT_ELEMENT Element;
	uint32 RemoteQP;
	uint32 RemoteQKey; /* 0 stands for QP1_WELL_KNOWN_Q_KEY */
	uint64 PortGuid; /* the local port */
	IB_LID RemoteLID;
	uint8 ServiceLevel;
	uint8 PathBits;
	uint8 StaticRate;
	uint16 PkeyIndex;
	boolean GlobalRoute;
	uint32 TotalRecvSize; /* of the first element of a chain: 296 for each element */
	uint8 Allocated : 1;
	uint8 OnRecvQ : 1;
	uint8 OnSendQ : 1;
	uint8 reserved : 5;
	IB_GLOBAL_ROUTE_INFO GRHInfo; /* if GlobalRoute */
} IBT_DGRM_ELEMENT;

/*
 * Gives a posted list back to the client, once for the whole list, with each Element.Status
 * set. FSUCCESS means sent, not answered; for an RMPP message it means acknowledged.
 */
typedef void GSI_SEND_COMPLETION_CALLBACK(void *ServiceContext, IBT_DGRM_ELEMENT *DgrmList);

/*
 * Lends a datagram, or a chain with an element for each segment of an RMPP message.
 *
 *   FPENDING    the client keeps it, and puts it later from any thread
 *   FCOMPLETED  it was dealt with; only a trap or a report goes on to later clients
 *   FNOT_FOUND  it is not this client's; a Get or Set that is nobody's is refused with 0x0004
 *   any other   it goes on to later clients, and is not refused
 */
typedef FSTATUS GSI_RECEIVE_CALLBACK(void *ServiceContext, IBT_DGRM_ELEMENT *DgrmList);

/* The first buffer. */
static inline MAD *GsiDgrmGetSendMad(IBT_DGRM_ELEMENT *pDgrm)
{
	return (MAD *)pDgrm->Element.pBufferList->pData;
}

/* The first buffer. It is in host order if GlobalRoute is set, and means nothing if not. */
static inline IB_GRH *GsiDgrmGetRecvGrh(IBT_DGRM_ELEMENT *pDgrm)
{
	return (IB_GRH *)pDgrm->Element.pBufferList->pData;
}

/* The second buffer. All of a MAD's 2,048 bytes can be read; the first 256 were received. */
static inline MAD *GsiDgrmGetRecvMad(IBT_DGRM_ELEMENT *pDgrm)
{
	return (MAD *)pDgrm->Element.pBufferList->pNextBuffer->pData;
}

static inline uint32 GsiDgrmGetRecvMadByteCount(IBT_DGRM_ELEMENT *pDgrm)
{
	return pDgrm->Element.pBufferList->pNextBuffer->ByteCount;
}

/* Addresses pTo to the sender of pFrom. */
static inline void GsiDgrmAddrCopy(IBT_DGRM_ELEMENT *pTo, const IBT_DGRM_ELEMENT *pFrom)
{
	pTo->PortGuid = pFrom->PortGuid;
	pTo->PathBits = pFrom->PathBits;
	pTo->PkeyIndex = pFrom->PkeyIndex;
	pTo->ServiceLevel = pFrom->ServiceLevel;
	pTo->StaticRate = pFrom->StaticRate;
	pTo->RemoteLID = pFrom->RemoteLID;
	pTo->RemoteQP = pFrom->RemoteQP;
	pTo->RemoteQKey = pFrom->RemoteQKey;
	pTo->GlobalRoute = pFrom->GlobalRoute;
	pTo->GRHInfo = pFrom->GRHInfo;
}

/*
 * Registers a client on every local port. A SAR client has RMPP done for it. With no send
 * callback, posted lists go back to their pools. *ServiceHandle is set before any callback.
 *
 * FINSUFFICIENT_RESOURCES: 255 clients are registered. FBUSY: another program serves the class.
 * FUNAVAILABLE: there is no usable port. iba_gsi_last_error says more.
 */
typedef FSTATUS GSI_REGISTER_CLASS(uint8 MgmtClass, uint8 MgmtClassVersion,
				   GSI_REGISTRATION_FLAGS RegistrationFlags, boolean SARClient,
				   void *ServiceContext,
				   GSI_SEND_COMPLETION_CALLBACK *SendCompleteCallback,
				   GSI_RECEIVE_CALLBACK *ReceiveCallback, IB_HANDLE *ServiceHandle);
GSI_REGISTER_CLASS iba_gsi_register_class;

/*
 * Ends a registration; its pools stay. It waits for a callback on another thread, then gives
 * the lists that are still posted to the send callback on this thread, with FCANCELED in the
 * elements whose end is not known. No callback runs afterwards.
 */
typedef FSTATUS GSI_DEREGISTER_CLASS(IB_HANDLE ServiceHandle);
GSI_DEREGISTER_CLASS iba_gsi_deregister_class;

/*
 * Makes a pool of zeroed elements. An element's buffers are contiguous, with at least
 * sizeof(MAD) bytes from the start of each. pContext points at ContextSize bytes, or is NULL.
 *
 * FINSUFFICIENT_RESOURCES: the pool would pass 4 GiB, or there is no memory.
 */
typedef FSTATUS GSI_CREATE_DGRM_POOL(IB_HANDLE ServiceHandle, uint32 ElementCount,
				     uint32 BuffersPerElement, const uint32 BufferSizeArray[],
				     uint32 ContextSize, IB_HANDLE *PoolHandle);
GSI_CREATE_DGRM_POOL iba_gsi_create_dgrm_pool;

/* The same, for a pool that can be told to grow. */
typedef GSI_CREATE_DGRM_POOL GSI_CREATE_GROWABLE_DGRM_POOL;
GSI_CREATE_GROWABLE_DGRM_POOL iba_gsi_create_growable_dgrm_pool;

/* With elements still out it frees nothing: FINVALID_STATE if growable, else FINVALID_PARAMETER. */
typedef FSTATUS GSI_DESTROY_DGRM_POOL(IB_HANDLE PoolHandle);
GSI_DESTROY_DGRM_POOL iba_gsi_destroy_dgrm_pool;

/*
 * Takes a list of up to *ElementCount elements, and lowers the count if there are fewer.
 * An empty pool gives FINSUFFICIENT_RESOURCES, and does not grow.
 */
typedef FSTATUS GSI_DGRM_POOL_GET(IB_HANDLE PoolHandle, uint32 *ElementCount,
				  IBT_DGRM_ELEMENT **DgrmList);
GSI_DGRM_POOL_GET iba_gsi_dgrm_pool_get;

/*
 * Returns each element of a list to its own pool, or a kept datagram to the GSI. If one of them
 * is not the caller's, none is put. pContext, ByteCount and the data are not reset.
 */
typedef FSTATUS GSI_DGRM_POOL_PUT(IBT_DGRM_ELEMENT *DgrmList);
GSI_DGRM_POOL_PUT iba_gsi_dgrm_pool_put;
#define DgrmPoolPut iba_gsi_dgrm_pool_put

/* The elements that are in the pool. */
typedef uint32 GSI_DGRM_POOL_COUNT(IB_HANDLE PoolHandle);
GSI_DGRM_POOL_COUNT iba_gsi_dgrm_pool_count;

/* The elements that are in the pool or out. */
typedef uint32 GSI_DGRM_POOL_TOTAL(IB_HANDLE PoolHandle);
GSI_DGRM_POOL_TOTAL iba_gsi_dgrm_pool_total;

/* Adds elements to a growable pool: all of them, or none and FINSUFFICIENT_RESOURCES. */
typedef FSTATUS GSI_DGRM_POOL_GROW(IB_HANDLE PoolHandle, uint32 ElementCount);
GSI_DGRM_POOL_GROW iba_gsi_dgrm_pool_grow;

/* If fewer than lowWater are in a growable pool, adds growIncrement, up to maxElements in all. */
typedef void GSI_DGRM_POOL_GROW_AS_NEEDED(IB_HANDLE PoolHandle, uint32 lowWater,
					  uint32 maxElements, uint32 growIncrement);
GSI_DGRM_POOL_GROW_AS_NEEDED iba_gsi_dgrm_pool_grow_as_needed;

/*
 * Sends each element of a list once. Its buffers are read in this call, and never changed.
 * On the wire, the lowest byte of a request's TID names the client; in the response it is 0.
 *
 * FSUCCESS: the list is the GSI's until the send callback, which a response may precede.
 * FINVALID_STATE: no element could be sent, and each Element.Status says why. After any
 * failure the list is still the caller's, and no callback follows.
 *
 * An element is padded or cut to 256 bytes. From a SAR client, in a class that has RMPP, it is
 * instead one RMPP message of all its bytes if it has Active set, or is longer than 256 bytes
 * and not exactly sizeof(MAD). Otherwise more than sizeof(MAD) bytes give FOVERRUN.
 */
typedef FSTATUS GSI_POST_SEND_DGRM(IB_HANDLE ServiceHandle, IBT_DGRM_ELEMENT *DgrmList);
GSI_POST_SEND_DGRM iba_gsi_post_send;

/*
 * The bytes that iba_gsi_coalesce_dgrm makes of a received chain: 296 for a plain MAD, and
 * 76 + ClassHeaderSize + the data for an RMPP message. 0 if the chain's lengths disagree.
 */
typedef uint32 GSI_DGRM_LEN(IBT_DGRM_ELEMENT *DgrmList, uint32 ClassHeaderSize);
GSI_DGRM_LEN iba_gsi_dgrm_len;

/*
 * Writes the GRH, the headers of the first segment and all the data to *ppBuffer, and gives
 * their size, or 0 for a bad chain. ClassHeaderSize is 20 for the SA.
 *
 * If *ppBuffer is NULL it is allocated, for MemoryDeallocate, and stays NULL without memory.
 * A caller's own buffer must hold iba_gsi_dgrm_len bytes, and is never freed.
 */
typedef uint32 GSI_COALESCE_DGRM(IBT_DGRM_ELEMENT *DgrmList, uint8 **ppBuffer,
				 uint32 ClassHeaderSize);
GSI_COALESCE_DGRM iba_gsi_coalesce_dgrm;

typedef uint32 GSI_COALESCE_DGRM2(IBT_DGRM_ELEMENT *DgrmList, uint8 **ppBuffer,
				  uint32 ClassHeaderSize, uint32 MemAllocFlags);
GSI_COALESCE_DGRM2 iba_gsi_coalesce_dgrm2;

/* What follows is madrigal's own. */

/* A local port as it is now, in host order. */
typedef struct _GSI_PORT {
	uint64 PortGuid;
	IB_LID BaseLID;
	IB_LID SMLID; /* where the SA is */
	uint8 SMSL;
	uint8 LMC;
	uint8 PortNumber;
	uint8 PortState; /* 4 is active */
} GSI_PORT;

/*
 * Lists the ports that a registration covers. *PortCount gives the room in Ports, and gets the
 * number of ports. If that is more, the first are listed and the result is FOVERRUN.
 */
FSTATUS iba_gsi_query_ports(IB_HANDLE ServiceHandle, GSI_PORT Ports[], uint32 *PortCount);

/*
 * iba_gsi_register_class with an OUI. Linux gives a class from 0x30 to 0x4f to a program by
 * OUI, and iba_gsi_register_class asks for OpenIB's, 0x001405.
 */
FSTATUS iba_gsi_register_vendor_class(uint8 MgmtClass, uint8 MgmtClassVersion, uint32 OUI,
				      GSI_REGISTRATION_FLAGS RegistrationFlags, boolean SARClient,
				      void *ServiceContext,
				      GSI_SEND_COMPLETION_CALLBACK *SendCompleteCallback,
				      GSI_RECEIVE_CALLBACK *ReceiveCallback,
				      IB_HANDLE *ServiceHandle);

/* Why a registration or a send last failed on this thread. The next failure overwrites it. */
const char *iba_gsi_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
