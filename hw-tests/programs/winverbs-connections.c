// Packages: madrigal-winverbs
/* Connections between the lab's two ports. With "rping", it serves one stock client instead. */
#include <arpa/inet.h>

#include "winverbs-lab.h"

static struct end near, far;
static WV_SOCKADDR near_address, far_address;
static IWVConnectEndpoint *listener;

struct connection {
	IWVConnectEndpoint *client, *server;
	IWVConnectQueuePair *near, *far;
};

#define REMOTE(offset) htobe64((uintptr_t)far.bytes + (offset))

static WV_SOCKADDR open_by_address(struct end *end, const char *variable)
{
	WV_SOCKADDR address = {.Sin.sin_family = AF_INET};
	WV_DEVICE_ADDRESS place;

	if (!inet_pton(AF_INET, getenv(variable), &address.Sin.sin_addr)) {
		address.Sin6.sin6_family = AF_INET6;
		CHECK(inet_pton(AF_INET6, getenv(variable), &address.Sin6.sin6_addr));
	}
	OK(provider, TranslateAddress, &address.Sa, &place);
	open_end(end, place.DeviceGuid, place.PortNumber);
	return address;
}

/* Gives the address, with the port that was chosen. */
static WV_SOCKADDR start_listener(WV_SOCKADDR address)
{
	WV_CONNECT_ATTRIBUTES now;

	OK(provider, CreateConnectEndpoint, &listener);
	OK(listener, BindAddress, &address.Sa);
	OK(listener, Listen, 4);
	OK(listener, Query, &now);
	CHECK(now.LocalAddress.Sin.sin_port && !now.PeerAddress.Sa.sa_family);
	return now.LocalAddress;
}

static WV_CONNECT_PARAM offer(const char *text)
{
	WV_CONNECT_PARAM it = {strlen(text), 4, 4, 7, 7, {0}, {0}};

	memcpy(it.Data, text, it.DataLength);
	return it;
}

static IWVConnectQueuePair *new_pair(struct end *end, WV_QP_TYPE type, IWVSharedReceiveQueue *srq)
{
	WV_QP_CREATE wanted = creation(end, type);
	IWVConnectQueuePair *qp;

	wanted.pSharedReceiveQueue = srq;
	OK(end->pd, CreateConnectQueuePair, &wanted, &qp);
	return qp;
}

/* Leaves the client waiting on `request`, and the server with its request. */
static struct connection ask(OVERLAPPED *request)
{
	struct connection it = {.near = new_pair(&near, WvQpTypeRc, NULL)};
	WV_CONNECT_PARAM hello = offer("hello");

	OK(provider, CreateConnectEndpoint, &it.client);
	OK(provider, CreateConnectEndpoint, &it.server);
	OK(it.client, BindAddress, &near_address.Sa);
	GIVES(WV_IO_PENDING, it.client, Connect, it.near, &far_address.Sa, &hello, request);
	OK(listener, GetRequest, it.server, NULL);
	return it;
}

static struct connection establish(IWVSharedReceiveQueue *srq)
{
	WV_CONNECT_PARAM welcome = offer("welcome");
	WV_CONNECT_ATTRIBUTES now;
	OVERLAPPED request;
	struct connection it = ask(&request);

	OK(it.server, Query, &now);
	CHECK(!strcmp((char *)now.Param.Data, "hello") && now.Param.InitiatorDepth == 4);
	CHECK_EQ(be64toh(now.Device.DeviceGuid), setting("LAB_PEER_GUID", 0));
	CHECK(!memcmp(&now.LocalAddress, &far_address, sizeof(SOCKADDR_IN)));
	it.far = new_pair(&far, WvQpTypeRc, srq);
	OK(it.server, Accept, it.far, &welcome, NULL);
	ENDS(WV_SUCCESS, it.client, &request);
	OK(it.client, Accept, it.near, &welcome, NULL);
	OK(it.client, Query, &now);
	CHECK(!strcmp((char *)now.Param.Data, "welcome"));
	return it;
}

static void drop(struct connection it)
{
	LAST_RELEASE(it.client);
	LAST_RELEASE(it.server);
	LAST_RELEASE(it.near);
	if (it.far)
		LAST_RELEASE(it.far);
}

static void sends_reads_and_writes(void)
{
	struct connection it = establish(NULL);

	strcpy(near.bytes, "sent");
	OK(it.far, PostReceive, 1, SGE(&far, 0, 64), 1);
	OK(it.near, Send, 2, SGE(&near, 0, 5), 1, 0, 0);
	COMPLETES(near.sent, 2, WvSend);
	CHECK(COMPLETES(far.received, 1, WvReceive).Length == 5 && !strcmp(far.bytes, "sent"));

	strcpy(near.bytes, "written");
	OK(it.far, PostReceive, 3, NULL, 0);
	OK(it.near, Write, 4, SGE(&near, 0, 8), 1, WV_SEND_IMMEDIATE, htobe32(5), REMOTE(64), far.keys.Rkey);
	COMPLETES(near.sent, 4, WvRdmaWrite);
	CHECK_EQ(COMPLETES(far.received, 3, WvReceiveRdmaWrite).ImmediateData, htobe32(5));
	CHECK(!strcmp(far.bytes + 64, "written"));

	OK(it.near, Read, 6, SGE(&near, 128, 5), 1, 0, REMOTE(0), far.keys.Rkey);
	COMPLETES(near.sent, 6, WvRdmaRead);
	CHECK(!strcmp(near.bytes + 128, "sent"));
	GIVES(WV_INVALID_PARAMETER, it.near, Read, 0, SGE(&near, 0, 8), 1, WV_SEND_INLINE, REMOTE(0), far.keys.Rkey);
	OK(it.near, Read, 7, SGE(&near, 0, 8), 1, 0, REMOTE(0), htobe32(BAD_KEY));
	FAILS(near.sent, WvWcRemoteAccessError);
	drop(it);
}

static void atomics(void)
{
	struct connection it = establish(NULL);
	NET32 key = far.keys.Rkey;
	WV_SEND_REQUEST swap = {4, NULL, SGE(&near, 8, 8), 1, WvCompareExchange, 0, 0,
				{.CompareExchange = {REMOTE(0), key, htobe64(10), htobe64(20)}}};
	WV_SEND_REQUEST add = {3, &swap, SGE(&near, 0, 8), 1, WvFetchAdd, 0, 0,
			       {.FetchAdd = {REMOTE(0), key, htobe64(3), 0}}};

	far.words[0] = 40;
	OK(it.near, FetchAdd, 1, SGE(&near, 0, 8), 0, htobe64(2), REMOTE(0), key);
	OK(it.near, CompareExchange, 2, SGE(&near, 8, 8), 0, htobe64(42), htobe64(7), REMOTE(0), key);
	COMPLETES(near.sent, 1, WvFetchAdd);
	COMPLETES(near.sent, 2, WvCompareExchange);
	CHECK(near.words[0] == 40 && near.words[1] == 42 && far.words[0] == 7);
	OK(it.near, PostSend, &add, NULL);
	COMPLETES(near.sent, 3, WvFetchAdd);
	COMPLETES(near.sent, 4, WvCompareExchange);
	CHECK(near.words[0] == 7 && near.words[1] == 10 && far.words[0] == 20);
	GIVES(WV_INVALID_PARAMETER, it.near, FetchAdd, 0, SGE(&near, 0, 4), 0, 0, REMOTE(0), key);
	GIVES(WV_INVALID_PARAMETER, it.near, FetchAdd, 0, SGE(&near, 0, 8), 0, 0, REMOTE(4), key);
	drop(it);
}

static void a_window_gives_only_its_rights(void)
{
	struct connection it = establish(NULL);
	IWVMemoryWindow *window;
	WV_MEMORY_KEYS keys;
	NET32 key;

#define BIND(result, local_key, offset, length) \
	GIVES(result, it.far, BindMemoryWindow, window, 1, local_key, WV_ACCESS_REMOTE_WRITE, 0, \
	      far.bytes + (offset), length, &key)
	OK(far.pd, RegisterMemory, far.bytes, 1024, WV_ACCESS_LOCAL_WRITE | WV_ACCESS_MW_BIND, NULL, &keys);
	OK(far.pd, AllocateMemoryWindow, &window);
	BIND(WV_INVALID_HANDLE, BAD_KEY, 0, 8);
	BIND(WV_INVALID_PARAMETER, far.keys.Lkey, 0, 8);
	BIND(WV_INVALID_PARAMETER, keys.Lkey, 1020, 8);
	BIND(WV_SUCCESS, keys.Lkey, 256, 8);
	COMPLETES(far.sent, 1, WvBindWindow);
	GIVES(WV_DEVICE_BUSY, far.pd, DeregisterMemory, keys.Lkey, NULL);

	strcpy(near.bytes, "window");
	OK(it.near, Write, 2, SGE(&near, 0, 8), 1, 0, 0, REMOTE(256), key);
	COMPLETES(near.sent, 2, WvRdmaWrite);
	CHECK(!strcmp(far.bytes + 256, "window"));
	OK(it.near, Read, 3, SGE(&near, 0, 8), 1, 0, REMOTE(256), key);
	FAILS(near.sent, WvWcRemoteAccessError);
	LAST_RELEASE(window);
	OK(far.pd, DeregisterMemory, keys.Lkey, NULL);
	drop(it);
}

static void a_shared_queue_serves_two_and_runs_low(void)
{
	IWVSharedReceiveQueue *srq;
	SIZE_T entries, segments, limit;
	OVERLAPPED low;

	OK(far.pd, CreateSharedReceiveQueue, 8, 1, 0, &srq);
	struct connection both[] = {establish(srq), establish(srq)};
	GIVES(WV_INVALID_PARAMETER, both[0].far, PostReceive, 0, SGE(&far, 0, 64), 1);
	for (int i = 0; i < 3; i++)
		OK(srq, PostReceive, i, SGE(&far, 64 * i, 64), 1);
	OK(srq, Modify, 0, 2);
	OK(srq, Query, &entries, &segments, &limit);
	CHECK(entries >= 8 && segments >= 1 && limit == 2);
	GIVES(WV_IO_PENDING, srq, Notify, &low);
	for (int i = 0; i < 2; i++) {
		PENDS(srq, &low);
		near.bytes[0] = 'a' + i;
		OK(both[i].near, Send, i, SGE(&near, 0, 1), 1, 0, 0);
		COMPLETES(near.sent, i, WvSend);
		COMPLETES(far.received, i, WvReceive);
		CHECK_EQ(far.bytes[64 * i], 'a' + i);
	}
	ENDS(WV_SUCCESS, srq, &low);
	GIVES(WV_IO_PENDING, srq, Notify, &low);
	drop(both[0]);
	drop(both[1]);
	LAST_RELEASE(srq);
	CHECK_EQ(low.Internal, (uint32_t)WV_CANCELLED);
}

static void a_disconnection_is_told_and_flushes(void)
{
	struct connection it = establish(NULL);
	OVERLAPPED own, other;

	OK(it.far, PostReceive, 1, SGE(&far, 0, 64), 1);
	GIVES(WV_IO_PENDING, it.server, NotifyDisconnect, &other);
	OK(it.server, CancelOverlappedRequests);
	ENDS(WV_CANCELLED, it.server, &other);
	GIVES(WV_IO_PENDING, it.server, NotifyDisconnect, &other);
	GIVES(WV_IO_PENDING, it.client, NotifyDisconnect, &own);
	PENDS(it.server, &other);
	OK(it.client, Disconnect, NULL);
	ENDS(WV_SUCCESS, it.client, &own);
	ENDS(WV_SUCCESS, it.server, &other);
	FAILS(far.received, WvWcFlushed);
	OK(it.server, Disconnect, NULL);
	drop(it);
}

static void refusals_and_cancellations(void)
{
	WV_CONNECT_PARAM hello = offer("hello");
	WV_SOCKADDR nobody = far_address;
	WV_CONNECT_ATTRIBUTES now;
	IWVConnectEndpoint *spare;
	OVERLAPPED request;
	struct connection it = ask(&request);

	GIVES(WV_INVALID_PARAMETER_2, it.server, Reject, "", SIZE_MAX);
	OK(it.server, Reject, "no", 2);
	ENDS(WV_REJECTED, it.client, &request);
	OK(it.client, Query, &now);
	CHECK(!strcmp((char *)now.Param.Data, "no"));
	drop(it);

	it = ask(&request);
	OK(it.client, CancelOverlappedRequests);
	ENDS(WV_CANCELLED, it.client, &request);
	GIVES(WV_CONNECTION_INVALID, it.client, Query, &now);

	OK(provider, CreateConnectEndpoint, &spare);
	GIVES(WV_INVALID_PARAMETER_1, listener, GetRequest, listener, &request);
	GIVES(WV_IO_PENDING, listener, GetRequest, spare, &request);
	GIVES(WV_CONNECTION_INVALID, spare, Listen, 1);
	OK(listener, CancelOverlappedRequests);
	ENDS(WV_CANCELLED, listener, &request);
	GIVES(WV_CONNECTION_INVALID, spare, Disconnect, NULL);
	GIVES(WV_CONNECTION_INVALID, spare, NotifyDisconnect, &request);
	GIVES(WV_INVALID_ADDRESS, spare, BindAddress, &(SOCKADDR){.sa_family = AF_UNIX});
	GIVES(WV_ADDRESS_ALREADY_EXISTS, spare, BindAddress, &far_address.Sa);
	/* Linux ties an endpoint to the interface of a bind that failed. */
	LAST_RELEASE(spare);
	OK(provider, CreateConnectEndpoint, &spare);
	OK(spare, BindAddress, &near_address.Sa);
	GIVES(WV_INVALID_PARAMETER_1, spare, Connect, NULL, &nobody.Sa, &hello, NULL);
	hello.DataLength = 57;
	GIVES(WV_INVALID_PARAMETER_3, spare, Connect, it.near, &nobody.Sa, &hello, NULL);
	hello.DataLength = 56;
	nobody.Sin.sin_port ^= htobe16(1);
	GIVES(WV_CONNECTION_REFUSED, spare, Connect, it.near, &nobody.Sa, &hello, NULL);
	LAST_RELEASE(spare);
	drop(it);
}

static void join_by_hand(IWVConnectQueuePair *qp, struct end *own, IWVConnectQueuePair *peer, struct end *other)
{
	WV_QP_ATTRIBUTES it;

	OK(peer, Query, &it);
	int is_reliable = it.QpType == WvQpTypeRc;
	NET32 number = it.Qpn;
	it = (WV_QP_ATTRIBUTES){.QpState = WvQpStateInit, .AccessFlags = WV_ACCESS_REMOTE_WRITE,
				.DestinationQpn = number, .AddressVector = other->self, .PathMtu = 1024,
				.SendPsn = htobe32(9), .ReceivePsn = htobe32(9), .InitiatorDepth = 1,
				.ResponderResources = 1, .RnrNakTimeout = 12, .LocalAckTimeout = 18,
				.SequenceErrorRetryCount = 7, .RnrRetryCount = 6};
	it.AddressVector.PortNumber = own->self.PortNumber;
	it.AddressVector.Route.SGid = own->self.Route.DGid;
	OK(qp, Modify, &it, WV_QP_ATTR_STATE | WV_QP_ATTR_PORT_NUMBER | WV_QP_ATTR_PKEY_INDEX | WV_QP_ATTR_ACCESS_FLAGS, NULL);
	it.QpState = WvQpStateRtr;
	OK(qp, Modify, &it, WV_QP_ATTR_STATE | WV_QP_ATTR_AV | WV_QP_ATTR_DESTINATION_QPN | WV_QP_ATTR_RECEIVE_PSN |
	   is_reliable * (WV_QP_ATTR_RESPONDER_RESOURCES | WV_QP_ATTR_RNR_NAK_TIMEOUT), NULL);
	it.QpState = WvQpStateRts;
	OK(qp, Modify, &it, WV_QP_ATTR_STATE | WV_QP_ATTR_SEND_PSN |
	   is_reliable * (WV_QP_ATTR_ACK_TIMEOUT | WV_QP_ATTR_ERROR_RETRY_COUNT | WV_QP_ATTR_RNR_RETRY_COUNT |
			  WV_QP_ATTR_INITIATOR_DEPTH), NULL);
	OK(qp, Query, &it);
	CHECK(it.DestinationQpn == number && it.PathMtu == 1024 && it.AccessFlags == WV_ACCESS_REMOTE_WRITE);
	CHECK(!is_reliable || (it.LocalAckTimeout == 18 && it.RnrRetryCount == 6));
}

static void queue_pairs_are_joined_without_endpoints(void)
{
	for (WV_QP_TYPE type = WvQpTypeRc; type <= WvQpTypeUc; type++) {
		IWVConnectQueuePair *one = new_pair(&near, type, NULL), *other = new_pair(&far, type, NULL);

		join_by_hand(one, &near, other, &far);
		join_by_hand(other, &far, one, &near);
		OK(other, PostReceive, 1, SGE(&far, 0, 2048), 1);
		OK(one, Send, 2, SGE(&near, 0, 2000), 1, 0, 0);
		COMPLETES(near.sent, 2, WvSend);
		CHECK_EQ(COMPLETES(far.received, 1, WvReceive).Length, 2000);
		if (type == WvQpTypeUc)
			GIVES(WV_INVALID_PARAMETER, one, Read, 0, SGE(&near, 0, 8), 1, 0, REMOTE(0), far.keys.Rkey);
		LAST_RELEASE(one);
		LAST_RELEASE(other);
	}
}

static void a_lookup_finds_a_datagram_queue_pair(void)
{
	WV_QP_CREATE wanted[] = {creation(&near, WvQpTypeUd), creation(&far, WvQpTypeUd)};
	IWVDatagramEndpoint *service, *client, *server;
	IWVDatagramQueuePair *sender, *receiver;
	IWVAddressHandle *handle;
	WV_DATAGRAM_ATTRIBUTES now;
	OVERLAPPED request;
	ULONG_PTR way;

	OK(near.pd, CreateDatagramQueuePair, &wanted[0], &sender);
	OK(far.pd, CreateDatagramQueuePair, &wanted[1], &receiver);
	activate(sender, near.self.PortNumber, WV_CM_UDP_QKEY);
	WV_DATAGRAM_PARAM answer = {.DataLength = 4, .Data = "here"};
	answer.Qpn = activate(receiver, far.self.PortNumber, WV_CM_UDP_QKEY);
	OK(provider, CreateDatagramEndpoint, &service);
	OK(provider, CreateDatagramEndpoint, &client);
	OK(provider, CreateDatagramEndpoint, &server);
	OK(service, BindAddress, &far_address.Sa);
	OK(service, Listen, 1);
	OK(client, BindAddress, &near_address.Sa);
	GIVES(WV_IO_PENDING, client, Lookup, &far_address.Sa, "where", 5, &request);
	OK(service, GetRequest, server, NULL);
	OK(server, Query, &now);
	CHECK(!strcmp((char *)now.Param.Data, "where"));
	OK(server, Accept, &answer, NULL);
	ENDS(WV_SUCCESS, client, &request);
	OK(client, Query, &now);
	CHECK(now.Param.Qpn == answer.Qpn && now.Param.Qkey == htobe32(WV_CM_UDP_QKEY));
	CHECK(!strcmp((char *)now.Param.Data, "here"));

	OK(near.pd, CreateAddressHandle, &now.Param.AddressVector, &handle, &way);
	OK(receiver, PostReceive, 1, SGE(&far, 0, 256), 1);
	OK(sender, Send, 2, way, SGE(&near, 0, 8), 0, now.Param.Qpn, now.Param.Qkey);
	COMPLETES(near.sent, 2, WvSend);
	COMPLETES(far.received, 1, WvReceive);

	WV_GID group = {{0xff, 0x0e, [15] = 1}};
	if (!is_simulated()) {
		OK(receiver, AttachMulticast, &group, htobe16(0xc001), NULL);
		OK(receiver, DetachMulticast, &group, htobe16(0xc001), NULL);
	}
	IUnknown *all[] = {(void *)service, (void *)client, (void *)server, (void *)handle, (void *)sender, (void *)receiver};
	for (int i = 0; i < 6; i++)
		LAST_RELEASE(all[i]);
}

/* For each ping, it reads what the client advertises, and writes that to what it advertises next. */
static void serve_rping(void)
{
	struct advert *advert = (struct advert *)near.bytes;
	IWVConnectQueuePair *qp = new_pair(&near, WvQpTypeRc, NULL);
	WV_QP_ATTRIBUTES init = {.QpState = WvQpStateInit, .AddressVector = near.self};
	WV_CONNECT_PARAM welcome = offer("");
	IWVConnectEndpoint *server;
	OVERLAPPED ended;
	int step = 0;

	printf("%d\n", be16toh(start_listener(near_address).Sin.sin_port));
	fflush(stdout);
	OK(provider, CreateConnectEndpoint, &server);
	OK(listener, GetRequest, server, NULL);
	OK(qp, Modify, &init, WV_QP_ATTR_STATE | WV_QP_ATTR_PORT_NUMBER | WV_QP_ATTR_PKEY_INDEX | WV_QP_ATTR_ACCESS_FLAGS, NULL);
	OK(qp, PostReceive, 0, SGE(&near, 0, sizeof *advert), 1);
	OK(server, Accept, qp, &welcome, NULL);
	GIVES(WV_IO_PENDING, server, NotifyDisconnect, &ended);
	for (; next(near.received).Status == WvWcSuccess; step++) {
		WV_SGE *ping = SGE(&near, 64, be32toh(advert->length));

		if (step % 2)
			OK(qp, Write, 1, ping, 1, 0, 0, advert->address, advert->key);
		else
			OK(qp, Read, 1, ping, 1, 0, advert->address, advert->key);
		COMPLETES(near.sent, 1, step % 2 ? WvRdmaWrite : WvRdmaRead);
		OK(qp, PostReceive, 0, SGE(&near, 0, sizeof *advert), 1);
		OK(qp, Send, 2, SGE(&near, 32, sizeof *advert), 1, 0, 0);
		/* The client may disconnect before it has acknowledged the last. */
		CHECK_EQ(next(near.sent).WrId, 2);
	}
	ENDS(WV_SUCCESS, server, &ended);
	printf("%d pings, the last %.11s\n", step / 2, near.bytes + 64);
	LAST_RELEASE(server);
	LAST_RELEASE(qp);
}

int main(int argc, char **argv)
{
	int descriptors = open_descriptors();

	CHECK_EQ(WvGetObject(&IID_IWVProvider, (void **)&provider), WV_SUCCESS);
	near_address = open_by_address(&near, "LAB_IP");
	if (is_mode(argc, argv, "rping")) {
		serve_rping();
	} else {
		far_address = start_listener(open_by_address(&far, "LAB_PEER_IP"));
		RUN(sends_reads_and_writes);
		RUN(atomics);
		RUN(a_window_gives_only_its_rights);
		RUN(a_shared_queue_serves_two_and_runs_low);
		RUN(a_disconnection_is_told_and_flushes);
		RUN(refusals_and_cancellations);
		RUN(queue_pairs_are_joined_without_endpoints);
		RUN(a_lookup_finds_a_datagram_queue_pair);
		close_end(&far);
	}
	LAST_RELEASE(listener);
	close_end(&near);
	LAST_RELEASE(provider);
	check_nothing_is_left(descriptors);
	return 0;
}
