/* One port with a domain, a completion queue and some memory, through winverbs.h. */
#include <rdma/winverbs.h>

#include "verbs-lab.h"

#define CALL(object, method, ...) (object)->lpVtbl->method(object, ##__VA_ARGS__)
#define GIVES(result, ...) CHECK_EQ((uint32_t)CALL(__VA_ARGS__), (uint32_t)(result))
#define OK(...) GIVES(WV_SUCCESS, __VA_ARGS__)
#define LAST_RELEASE(object) CHECK_EQ(CALL(object, Release), 0)
#define ENDS(result, object, request) GIVES(result, object, GetOverlappedResult, request, &(DWORD){0}, TRUE)
#define PENDS(object, request) GIVES(WV_IO_PENDING, object, GetOverlappedResult, request, &(DWORD){0}, FALSE)

enum { ALL_ACCESS = WV_ACCESS_REMOTE_READ | WV_ACCESS_REMOTE_WRITE | WV_ACCESS_REMOTE_ATOMIC };

static IWVProvider *provider;

struct end {
	IWVDevice *device;
	IWVProtectionDomain *pd;
	IWVCompletionQueue *sent, *received;
	WV_MEMORY_KEYS keys;
	WV_ADDRESS_VECTOR self; /* the way to it, from a port of the same number */
	union {
		char bytes[4096];
		UINT64 words[512];
	};
};

/* `guid` is in network order, or 0 for the first device. */
static inline void open_end(struct end *end, NET64 guid, UINT8 port)
{
	WV_PORT_ATTRIBUTES now;
	SIZE_T size = sizeof guid;

	if (!guid)
		OK(provider, QueryDeviceList, &guid, &size);
	OK(provider, OpenDevice, guid, &end->device);
	OK(end->device, AllocateProtectionDomain, &end->pd);
	OK(end->device, CreateCompletionQueue, &(SIZE_T){128}, &end->sent);
	OK(end->device, CreateCompletionQueue, &(SIZE_T){128}, &end->received);
	OK(end->pd, RegisterMemory, end->bytes, sizeof end->bytes, ALL_ACCESS, NULL, &end->keys);
	OK(end->device, QueryPort, port, &now);
	end->self = (WV_ADDRESS_VECTOR){.DLid = now.Lid, .PortNumber = port};
	end->self.Route = (WV_NETWORK_ROUTE){.Valid = !now.Lid, .HopLimit = 1};
	OK(end->device, QueryGid, port, 0, &end->self.Route.DGid);
}

static inline void close_end(struct end *end)
{
	OK(end->pd, DeregisterMemory, end->keys.Lkey, NULL);
	LAST_RELEASE(end->pd);
	LAST_RELEASE(end->sent);
	LAST_RELEASE(end->received);
	LAST_RELEASE(end->device);
}

static inline WV_QP_CREATE creation(struct end *end, WV_QP_TYPE type)
{
	return (WV_QP_CREATE){.pSendCq = end->sent, .pReceiveCq = end->received, .Context = end,
			      .SendDepth = 48, .SendSge = 2, .ReceiveDepth = 48, .ReceiveSge = 1,
			      .MaxInlineSend = 16, .QpType = type, .QpFlags = WV_QP_SIGNAL_SENDS};
}

#define SGE(end, offset, length) (&(WV_SGE){(end)->bytes + (offset), length, (end)->keys.Lkey})

/* Sleeps as a program should: it asks for a notification, and polls before it waits. */
static inline WV_COMPLETION next(IWVCompletionQueue *cq)
{
	OVERLAPPED request;
	WV_COMPLETION done;

	for (;;) {
		GIVES(WV_IO_PENDING, cq, Notify, WvCqNextCompletion, &request);
		if (CALL(cq, Poll, &done, 1)) {
			OK(cq, CancelOverlappedRequests);
			return done;
		}
		ENDS(WV_SUCCESS, cq, &request);
	}
}

#define COMPLETES(cq, id, opcode) \
	({ \
		WV_COMPLETION done_ = next(cq); \
		CHECK_EQ(done_.Status, WvWcSuccess); \
		CHECK_EQ(done_.WrId, id); \
		CHECK_EQ(done_.Opcode, opcode); \
		done_; \
	})
#define FAILS(cq, status) CHECK_EQ(next(cq).Status, status)

static inline NET32 activate(IWVDatagramQueuePair *qp, UINT8 port, UINT32 qkey)
{
	WV_QP_ATTRIBUTES it = {.QpState = WvQpStateInit, .Qkey = htobe32(qkey)};

	it.AddressVector.PortNumber = port;
	OK(qp, Modify, &it, WV_QP_ATTR_STATE | WV_QP_ATTR_PORT_NUMBER | WV_QP_ATTR_PKEY_INDEX | WV_QP_ATTR_QKEY, NULL);
	it.QpState = WvQpStateRtr;
	OK(qp, Modify, &it, WV_QP_ATTR_STATE, NULL);
	it.QpState = WvQpStateRts;
	OK(qp, Modify, &it, WV_QP_ATTR_STATE | WV_QP_ATTR_SEND_PSN, NULL);
	OK(qp, Query, &it);
	CHECK(it.QpState == WvQpStateRts && it.Qkey == htobe32(qkey) && it.QpType == WvQpTypeUd);
	return it.Qpn;
}
