// Packages: madrigal-winverbs
/* Datagrams from a port to itself. With "removal", it waits until the device is removed. */
#include "winverbs-lab.h"

static struct end end;
static UINT8 port;
static IWVDatagramQueuePair *sender, *receiver;
static IWVAddressHandle *handle;
static ULONG_PTR way;
static NET32 sender_number, number;

#define SEND(result, id, sge, flags) GIVES(result, sender, Send, id, way, sge, flags, number, htobe32(QKEY))

static void exchange(int count, DWORD flags)
{
	for (int i = 0; i < count; i++) {
		OK(receiver, PostReceive, i, SGE(&end, 1024, 256), 1);
		SEND(WV_SUCCESS, i, SGE(&end, 0, 8), flags);
		COMPLETES(end.sent, i, WvSend);
	}
}

static void the_device_has_limits(void)
{
	WV_DEVICE_ATTRIBUTES most;
	WV_PORT_ATTRIBUTES now;
	IWVCompletionQueue *cq = end.sent;

	OK(end.device, Query, &most);
	OK(end.device, QueryPort, port, &now);
	CHECK(most.MaxQp && most.MaxSge > 1 && most.MaxAh && most.MaxMrSize > 4096);
	CHECK(most.CapabilityFlags & WV_DEVICE_BATCH_NOTIFY_CQ);
	CHECK(now.ActiveMtu >= 256 && now.MaxMessageSize >= now.ActiveMtu);
	GIVES(WV_INVALID_PARAMETER, end.device, CreateCompletionQueue, &(SIZE_T){most.MaxCqEntries + 1}, &cq);
	CHECK(!cq);
	GIVES(WV_INVALID_PARAMETER_1, end.device, CreateCompletionQueue, &(SIZE_T){1ull << 32}, &cq);
	GIVES(WV_INVALID_PARAMETER_1, end.device, CreateCompletionQueue, NULL, &cq);
}

static void memory_is_registered_once(void)
{
	OVERLAPPED request = {.Internal = 77};
	WV_MEMORY_KEYS keys;

	GIVES(WV_INVALID_PARAMETER_1, end.pd, RegisterMemory, NULL, 8, 0, NULL, &keys);
	GIVES(WV_INVALID_PARAMETER_2, end.pd, RegisterMemory, &keys, 0, 0, NULL, &keys);
	GIVES(WV_INVALID_PARAMETER_2, end.pd, RegisterMemory, &keys, SIZE_MAX, 0, NULL, &keys);
	GIVES(WV_INVALID_PARAMETER_3, end.pd, RegisterMemory, &keys, 8, 0x20, &request, &keys);
	GIVES(WV_INVALID_PARAMETER_5, end.pd, RegisterMemory, &keys, 8, 0, &request, NULL);
	CHECK_EQ(request.Internal, 77);
	OK(end.pd, RegisterMemory, &keys, 8, WV_ACCESS_NON_CACHABLE, &request, &keys);
	ENDS(WV_SUCCESS, end.pd, &request);
	OK(end.pd, DeregisterMemory, keys.Lkey, &request);
	GIVES(WV_INVALID_PARAMETER_1, end.pd, DeregisterMemory, keys.Lkey, NULL);
}

static void queue_pairs_keep_their_order_of_states(void)
{
	WV_QP_CREATE wanted = creation(&end, WvQpTypeRc);
	WV_QP_ATTRIBUTES it = {.QpState = WvQpStateInit};
	void *object;

	GIVES(WV_INVALID_PARAMETER_1, end.pd, CreateDatagramQueuePair, &wanted, &sender);
	wanted.QpType = WvQpTypeUd;
	wanted.pSendCq = (IWVCompletionQueue *)end.pd;
	GIVES(WV_INVALID_HANDLE, end.pd, CreateDatagramQueuePair, &wanted, &sender);
	wanted.pSendCq = end.sent;
	OK(end.pd, CreateDatagramQueuePair, &wanted, &sender);
	OK(end.pd, CreateDatagramQueuePair, &wanted, &receiver);
	OK(end.pd, CreateAddressHandle, &end.self, &handle, &way);
	OK(sender, QueryInterface, &IID_IWVQueuePair, &object);
	CHECK_EQ(CALL((IWVQueuePair *)object, Release), 1);
	GIVES(E_NOINTERFACE, sender, QueryInterface, &IID_IWVConnectQueuePair, &object);
	GIVES(E_NOINTERFACE, handle, QueryInterface, &IID_IWVOverlapped, &object);

	GIVES(WV_CONNECTION_INVALID, receiver, PostReceive, 0, SGE(&end, 0, 64), 1);
	SEND(WV_CONNECTION_INVALID, 0, SGE(&end, 0, 8), 0);
	GIVES(WV_INVALID_PARAMETER_MIX, sender, Modify, &it, WV_QP_ATTR_STATE, NULL);
	GIVES(WV_INVALID_PARAMETER_2, sender, Modify, &it, 1 << 20, NULL);
	GIVES(WV_NOT_SUPPORTED, sender, Modify, &it, WV_QP_ATTR_ALTERNATE_AV, NULL);
	it.QpState = WvQpStateRts;
	GIVES(WV_INVALID_PARAMETER, sender, Modify, &it, WV_QP_ATTR_STATE, NULL);
	it.QpState = 7;
	GIVES(WV_INVALID_PARAMETER_1, sender, Modify, &it, WV_QP_ATTR_STATE, NULL);
	sender_number = activate(sender, port, QKEY);
	number = activate(receiver, port, QKEY);
	OK(sender, Query, &it);
	CHECK(it.pPd == end.pd && it.pSendCq == end.sent && it.pReceiveCq == end.received);
	CHECK(!it.pSharedReceiveQueue && it.SendDepth >= 48 && it.AddressVector.PortNumber == port);
}

static void a_message_arrives_whole(void)
{
	WV_SGE parts[] = {*SGE(&end, 0, 3), *SGE(&end, 100, 4)};
	WV_SEND_DATAGRAM message = {7, way, parts, 2, WV_SEND_IMMEDIATE, htobe32(99), number, htobe32(QKEY)};

	strcpy(end.bytes, "mad");
	strcpy(end.bytes + 100, "rig");
	OK(receiver, PostReceive, 8, SGE(&end, 1024, 256), 1);
	OK(sender, SendMessage, &message);
	CHECK(COMPLETES(end.sent, 7, WvSend).QpContext == &end);
	WV_COMPLETION done = COMPLETES(end.received, 8, WvReceive);
	CHECK(done.Length == GRH + 7 && !strcmp(end.bytes + 1024 + GRH, "madrig"));
	CHECK(done.Flags & WV_WC_IMMEDIATE && done.ImmediateData == htobe32(99));
	CHECK(done.SourceQpn == sender_number && done.SLid == end.self.DLid && done.QpContext == &end);
	CHECK_EQ(!!(done.Flags & WV_WC_GRH_VALID), end.self.Route.Valid);

	OK(receiver, PostReceive, 9, SGE(&end, 1024, 256), 1);
	SEND(WV_SUCCESS, 1, (&(WV_SGE){"inline", 7, BAD_KEY}), WV_SEND_INLINE);
	COMPLETES(end.sent, 1, WvSend);
	COMPLETES(end.received, 9, WvReceive);
	CHECK(!strcmp(end.bytes + 1024 + GRH, "inline"));
}

static void bad_requests_are_refused(void)
{
	WV_SEND_DATAGRAM message = {0, way, SGE(&end, 0, 8), 1000, 0, 0, number, htobe32(QKEY)};
	IWVProtectionDomain *other;
	IWVAddressHandle *foreign;
	ULONG_PTR key;

	GIVES(WV_INVALID_PARAMETER, sender, SendMessage, &message);
	message.nSge = SIZE_MAX;
	GIVES(WV_INVALID_PARAMETER_1, sender, SendMessage, &message);
	GIVES(WV_INVALID_PARAMETER_1, sender, SendMessage, NULL);
	GIVES(WV_INVALID_PARAMETER_1, sender, PostSend, NULL, NULL);
	GIVES(WV_INVALID_PARAMETER_2, receiver, PostReceive, 0, NULL, 1);
	SEND(WV_INVALID_PARAMETER_3, 0, NULL, 0);
	SEND(WV_INVALID_PARAMETER, 0, SGE(&end, 0, 8), 0x20);
	SEND(WV_INVALID_PARAMETER, 0, SGE(&end, 0, 4000), WV_SEND_INLINE);
	SEND(WV_INVALID_PARAMETER, 0, (&(WV_SGE){NULL, 8, 0}), WV_SEND_INLINE);
	SEND(WV_INVALID_PARAMETER, 0, SGE(&end, 0, 0x80000001), 0);
	GIVES(WV_INVALID_PARAMETER, sender, Send, 0, way, SGE(&end, 0, 8), 0, htobe32(1 << 24), 0);
	OK(end.device, AllocateProtectionDomain, &other);
	OK(other, CreateAddressHandle, &end.self, &foreign, &key);
	CHECK_EQ(CALL(other, Release), 1);
	GIVES(WV_INVALID_HANDLE, sender, Send, 0, key, SGE(&end, 0, 8), 0, number, 0);
	LAST_RELEASE(foreign);
	GIVES(WV_INVALID_HANDLE, sender, Send, 0, key, SGE(&end, 0, 8), 0, number, 0);
	GIVES(WV_INVALID_HANDLE, sender, Send, 0, 0, SGE(&end, 0, 8), 0, number, 0);
	CHECK_EQ(CALL(end.sent, Poll, NULL, 1), 0);
	CHECK_EQ(CALL(end.sent, Poll, &(WV_COMPLETION){0}, 1), 0);
}

static void a_list_is_posted_up_to_its_flaw(void)
{
	enum { GOOD = 35 };
	WV_SEND_REQUEST list[GOOD + 2], *failed;
	WV_COMPLETION done[GOOD + 2];
	WV_SGE *sge = SGE(&end, 0, 8);

	for (int i = 0; i < GOOD + 2; i++) {
		list[i] = (WV_SEND_REQUEST){i, i <= GOOD ? &list[i + 1] : NULL, sge, 1, WvSend, 0, 0,
					    {.Datagram = {way, number, htobe32(QKEY)}}};
		if (i < GOOD)
			OK(receiver, PostReceive, i, SGE(&end, 1024, 256), 1);
	}
	list[GOOD].Opcode = WvRdmaWrite;
	GIVES(WV_INVALID_PARAMETER, sender, PostSend, list, &failed);
	CHECK(failed == &list[GOOD]);
	IWVCompletionQueue *queues[] = {end.sent, end.received};
	for (int i = 0; i < 2; i++) {
		OK(queues[i], BatchNotify, GOOD, NULL);
		CHECK_EQ(CALL(queues[i], Poll, done, GOOD + 2), GOOD);
		for (int id = 0; id < GOOD; id++)
			CHECK(done[id].WrId == (UINT64)id && done[id].Status == WvWcSuccess);
	}
}

static void notifications_come_when_they_are_due(void)
{
	int completions = (intptr_t)CALL(provider, GetFileHandle);
	OVERLAPPED request, error;
	SIZE_T count, entries = 300;
	UINT64 ended;

	GIVES(WV_INVALID_PARAMETER_1, end.received, Notify, 3, &request);
	GIVES(WV_INVALID_PARAMETER_1, end.received, BatchNotify, 0, &request);
	GIVES(WV_INVALID_PARAMETER_1, end.received, BatchNotify, 1 << 20, &request);
	GIVES(WV_IO_PENDING, end.received, Notify, WvCqError, &error);
	GIVES(WV_IO_PENDING, end.received, BatchNotify, 3, &request);
	GIVES(WV_INVALID_PARAMETER_2, end.received, BatchNotify, 3, &request);
	GIVES(WV_INVALID_PARAMETER_1, end.sent, GetOverlappedResult, &request, &(DWORD){0}, TRUE);
	exchange(2, 0);
	AWAIT(CALL(end.received, Peek, &count) == WV_SUCCESS && count == 2);
	PENDS(end.received, &request);
	OK(end.received, Resize, &entries);
	CHECK(entries >= 300);
	exchange(1, 0);
	ENDS(WV_SUCCESS, end.received, &request);
	PENDS(end.received, &error);

	CHECK(read(completions, &ended, sizeof ended) == sizeof ended);
	OK(end.received, CancelOverlappedRequests);
	CHECK(read(completions, &ended, sizeof ended) == sizeof ended && ended == 1);
	ENDS(WV_CANCELLED, end.received, &error);
	COMPLETES(end.received, 0, WvReceive);
	COMPLETES(end.received, 1, WvReceive);
	COMPLETES(end.received, 0, WvReceive);
}

/* A queue of its own, which no earlier request has left armed. */
static void only_a_solicited_message_wakes(void)
{
	WV_QP_CREATE wanted = creation(&end, WvQpTypeUd);
	IWVDatagramQueuePair *usual = receiver;
	NET32 usual_number = number;
	OVERLAPPED request;
	SIZE_T count;

	OK(end.device, CreateCompletionQueue, &(SIZE_T){8}, &wanted.pReceiveCq);
	IWVCompletionQueue *cq = wanted.pReceiveCq;
	OK(end.pd, CreateDatagramQueuePair, &wanted, &receiver);
	number = activate(receiver, port, QKEY);
	GIVES(WV_IO_PENDING, cq, Notify, WvCqSolicited, &request);
	exchange(1, 0);
	AWAIT(CALL(cq, Peek, &count) == WV_SUCCESS && count == 1);
	PENDS(cq, &request);
	exchange(1, WV_SEND_SOLICITED);
	ENDS(WV_SUCCESS, cq, &request);

	/* The last release cancels, and that is the queue pair's. */
	GIVES(WV_IO_PENDING, cq, Notify, WvCqError, &request);
	CHECK_EQ(CALL(cq, Release), 1);
	CHECK_EQ(request.Internal, WV_PENDING);
	LAST_RELEASE(receiver);
	CHECK_EQ(request.Internal, (uint32_t)WV_CANCELLED);
	receiver = usual;
	number = usual_number;
}

static void a_bad_key_fails_in_its_completion(void)
{
	WV_QP_ATTRIBUTES it = {.QpState = WvQpStateError};

	SEND(WV_SUCCESS, 0, (&(WV_SGE){end.bytes, 8, BAD_KEY}), 0);
	WV_WC_STATUS status = next(end.sent).Status;
	/* The second is Soft-RoCE's. */
	CHECK(status == WvWcLocalProtectionError || (status == WvWcLocalOpError && !is_simulated()));
	OK(receiver, PostReceive, 0, SGE(&end, 1024, 256), 1);
	OK(receiver, Modify, &it, WV_QP_ATTR_STATE, NULL);
	FAILS(end.received, WvWcFlushed);
	it.QpState = WvQpStateReset;
	OK(receiver, Modify, &it, WV_QP_ATTR_STATE, NULL);
	GIVES(WV_CONNECTION_INVALID, receiver, PostReceive, 0, SGE(&end, 0, 64), 1);
}

static void the_simulator_says_what_it_lacks(void)
{
	GIVES(WV_NOT_SUPPORTED, receiver, AttachMulticast, &(WV_GID){{0xff}}, htobe16(0xc001), NULL);
}

static void removal_ends_every_request(void)
{
	OVERLAPPED completion, event;
	DWORD flags;

	GIVES(WV_IO_PENDING, end.received, Notify, WvCqNextCompletion, &completion);
	GIVES(WV_IO_PENDING, end.device, Notify, port, &event, &flags);
	say("ready");
	ENDS(WV_DEVICE_REMOVED, end.received, &completion);
	ENDS(WV_SUCCESS, end.device, &event);
	while (flags != WV_EVENT_ERROR)
		if (CALL(end.device, Notify, port, NULL, &flags) == WV_DEVICE_REMOVED)
			break;
	SEND(WV_DEVICE_REMOVED, 0, SGE(&end, 0, 8), 0);
	GIVES(WV_DEVICE_REMOVED, end.sent, Notify, WvCqNextCompletion, &completion);
}

int main(int argc, char **argv)
{
	int descriptors = open_descriptors();

	CHECK_EQ(WvGetObject(&IID_IWVProvider, (void **)&provider), WV_SUCCESS);
	port = setting("LAB_PORT", 1);
	open_end(&end, htobe64(setting("LAB_GUID", 0)), port);
	queue_pairs_keep_their_order_of_states();
	if (is_mode(argc, argv, "removal")) {
		removal_ends_every_request();
	} else {
		RUN(the_device_has_limits);
		RUN(memory_is_registered_once);
		RUN(a_message_arrives_whole);
		RUN(bad_requests_are_refused);
		RUN(a_list_is_posted_up_to_its_flaw);
		RUN(notifications_come_when_they_are_due);
		RUN(only_a_solicited_message_wakes);
		RUN(a_bad_key_fails_in_its_completion);
		if (is_simulated())
			RUN(the_simulator_says_what_it_lacks);
	}
	/* Parents first, and with memory left registered. */
	CHECK(CALL(provider, Release) && CALL(end.device, Release) && CALL(end.pd, Release));
	CHECK(CALL(end.sent, Release) && CALL(end.received, Release));
	LAST_RELEASE(handle);
	LAST_RELEASE(sender);
	LAST_RELEASE(receiver);
	/* A simulator in the process lasts until it exits. */
	if (!getenv("MADRIGAL_SIM"))
		check_nothing_is_left(descriptors);
	return 0;
}
