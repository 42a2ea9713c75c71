// Packages: madrigal
/* Connections between the lab's two ports. With "rping ADDRESS", it pings a stock server instead. */
#include "native-lab.h"

static struct end near, far;
static mdg_endpoint *listener;
static mdg_endpoint_info service;

struct connection {
	mdg_endpoint *client, *server;
	mdg_qp *near, *far;
};

#define AT(offset) .remote_address = (uintptr_t)far.bytes + (offset)
#define OFFER(text) (&(mdg_offer){sizeof(mdg_offer), .data = text, .length = sizeof text})

static void open_by_address(struct end *end, const char *variable)
{
	mdg_place place;

	OK(mdg_provider_translate(provider, getenv(variable), &place));
	open_end(end, place.node_guid, place.port);
}

static mdg_endpoint_info info_of(mdg_endpoint *endpoint)
{
	mdg_endpoint_info now = MDG_INIT(mdg_endpoint_info);

	OK(mdg_endpoint_query(endpoint, &now));
	return now;
}

static mdg_endpoint *bound(uint32_t transport, const char *variable)
{
	mdg_endpoint *endpoint;

	OK(mdg_endpoint_new(provider, transport, &endpoint));
	OK(mdg_endpoint_bind(endpoint, getenv(variable)));
	return endpoint;
}

static void start_listener(uint32_t transport)
{
	OK(mdg_endpoint_free(listener));
	listener = bound(transport, "LAB_PEER_IP");
	OK(mdg_endpoint_listen(listener, 4));
	service = info_of(listener);
	CHECK(service.place.node_guid == setting("LAB_PEER_GUID", 0) && !service.peer[0]);
}

static struct connection ask(uint32_t transport)
{
	struct connection it = {bound(transport, "LAB_IP"), .near = new_pair(&near, transport, NULL)};
	int descriptor;

	OK(mdg_endpoint_resolve(it.client, service.local, PATIENCE_MS));
	OK(mdg_endpoint_prepare(it.client, it.near));
	OK(mdg_endpoint_connect(it.client, transport == MDG_QP_RC ? it.near : NULL, service.local, OFFER("hello")));
	OK(mdg_endpoint_descriptor(listener, &descriptor));
	CHECK(is_readable(descriptor, PATIENCE_MS));
	OK(mdg_endpoint_next(listener, PATIENCE_MS, &it.server));
	mdg_endpoint_info request = info_of(it.server), own = info_of(it.client);
	CHECK(!strcmp((char *)request.data, "hello") && !strcmp(request.peer, own.local));
	EXPECT(mdg_endpoint_wait(it.client, 0), MDG_ERROR_TIMEOUT);
	return it;
}

static struct connection establish(uint32_t transport, mdg_srq *srq)
{
	struct connection it = ask(transport);

	it.far = new_pair(&far, transport, srq);
	OK(mdg_endpoint_accept(it.server, it.far, OFFER("welcome")));
	OK(mdg_endpoint_wait(it.client, PATIENCE_MS));
	if (transport == MDG_QP_RC)
		OK(mdg_endpoint_wait(it.server, PATIENCE_MS));
	mdg_endpoint_info answer = info_of(it.client);
	CHECK(!strcmp((char *)answer.data, "welcome"));
	return it;
}

static void drop(struct connection it)
{
	OK(mdg_qp_free(it.near));
	OK(mdg_qp_free(it.far));
	OK(mdg_endpoint_free(it.client));
	OK(mdg_endpoint_free(it.server));
}

static void reads_writes_and_atomics(void)
{
	struct connection it = establish(MDG_QP_RC, NULL);
	uint32_t key = far.keys.remote;

	near.words[0] = 40;
	OK(RECEIVE(it.far, 9, SEGMENT(&far, 64, 8)));
	OK(POST(it.near, 1, SEGMENT(&near, 0, 8), .operation = MDG_OP_WRITE, AT(0), .remote_key = key,
		.flags = MDG_SEND_IMMEDIATE, .immediate = 5));
	OK(POST(it.near, 2, SEGMENT(&near, 8, 8), .operation = MDG_OP_FETCH_ADD, AT(0), .remote_key = key, .value = 2));
	OK(POST(it.near, 3, SEGMENT(&near, 16, 8), .operation = MDG_OP_COMPARE_SWAP, AT(0), .remote_key = key,
		.compare = 42, .value = 7));
	OK(POST(it.near, 4, SEGMENT(&near, 24, 8), .operation = MDG_OP_READ, AT(0), .remote_key = key,
		.flags = MDG_SEND_FENCE));
	COMPLETES(near.sent, 1, MDG_OP_WRITE);
	COMPLETES(near.sent, 2, MDG_OP_FETCH_ADD);
	COMPLETES(near.sent, 3, MDG_OP_COMPARE_SWAP);
	COMPLETES(near.sent, 4, MDG_OP_READ);
	CHECK_EQ(COMPLETES(far.received, 9, MDG_OP_RECEIVE_WRITE).immediate, 5);
	CHECK(near.words[1] == 40 && near.words[2] == 42 && near.words[3] == 7);
	CHECK_EQ(attributes_of(it.near).remote_qp, attributes_of(it.far).number);

	OK(RECEIVE(it.far, 0, SEGMENT(&far, 64, 8)));
	EXPECT(mdg_endpoint_wait_disconnected(it.server, 0), MDG_ERROR_TIMEOUT);
	OK(mdg_endpoint_disconnect(it.client));
	OK(mdg_endpoint_wait_disconnected(it.server, PATIENCE_MS));
	CHECK_EQ(next(far.received).status, MDG_WORK_FLUSHED);
	drop(it);
}

static void a_window_is_bound_and_revoked(void)
{
	struct connection it = establish(MDG_QP_RC, NULL);
	uint32_t key, none;
	mdg_keys keys;
	mdg_mw *window;
	mdg_mr *mr;

	OK(mdg_mr_new(far.pd, far.bytes, 1024, MDG_ACCESS_BIND, &keys, &mr));
	OK(mdg_mw_new(far.pd, &window));
	EXPECT(mdg_qp_bind(it.far, 1, window, near.mr, near.bytes, 8, MDG_ACCESS_REMOTE_READ, &key), MDG_ERROR_INVALID);
	EXPECT(mdg_qp_bind(it.far, 1, window, mr, far.bytes, 8, MDG_ACCESS_REMOTE_WRITE, &key), MDG_ERROR_INVALID);
	OK(mdg_qp_bind(it.far, 1, window, mr, far.bytes + 256, 8, MDG_ACCESS_REMOTE_READ, &key));
	COMPLETES(far.sent, 1, MDG_OP_BIND);
	EXPECT(mdg_mr_free(mr), MDG_ERROR_STATE);
	strcpy(far.bytes + 256, "window");
	OK(POST(it.near, 2, SEGMENT(&near, 0, 8), .operation = MDG_OP_READ, AT(256), .remote_key = key));
	COMPLETES(near.sent, 2, MDG_OP_READ);
	CHECK(!strcmp(near.bytes, "window"));

	OK(mdg_qp_bind(it.far, 3, window, mr, NULL, 0, 0, &none));
	COMPLETES(far.sent, 3, MDG_OP_BIND);
	OK(POST(it.near, 4, SEGMENT(&near, 0, 8), .operation = MDG_OP_READ, AT(256), .remote_key = key));
	CHECK_EQ(next(near.sent).status, MDG_WORK_REMOTE_ACCESS);
	OK(mdg_mr_free(mr));
	OK(mdg_mw_free(window));
	drop(it);
}

static void a_shared_queue_runs_low(void)
{
	mdg_receive receives[] = {{0, SEGMENT(&far, 0, 64), 1}, {1, SEGMENT(&far, 64, 64), 1}};
	mdg_queue_info info = MDG_INIT(mdg_queue_info);
	mdg_event event = MDG_INIT(mdg_event);
	mdg_events *events;
	mdg_srq *srq;

	OK(mdg_events_new(far.device, &events));
	OK(mdg_srq_new(far.pd, 8, 1, &srq));
	struct connection it = establish(MDG_QP_RC, srq);
	OK(mdg_srq_post_receive(srq, receives, 2, NULL));
	OK(mdg_srq_modify(srq, 0, 2));
	OK(mdg_srq_query(srq, &info));
	CHECK(info.entries >= 8 && info.limit == 2);
	OK(POST(it.near, 5, SEGMENT(&near, 0, 3), .operation = MDG_OP_SEND));
	COMPLETES(near.sent, 5, MDG_OP_SEND);
	CHECK_EQ(COMPLETES(far.received, 0, MDG_OP_RECEIVE).length, 3);
	do
		OK(mdg_events_next(events, PATIENCE_MS, &event));
	while (event.kind != MDG_EVENT_SRQ_LOW);
	CHECK_EQ(event.subject, info.id);
	OK(mdg_srq_free(srq));
	OK(mdg_events_free(events));
	drop(it);
}

static void a_refusal_brings_its_data(void)
{
	struct connection it = ask(MDG_QP_RC);

	EXPECT(mdg_endpoint_accept(it.server, it.near, NULL), MDG_ERROR_INVALID);
	EXPECT(mdg_endpoint_reject(it.server, near.bytes, 149), MDG_ERROR_INVALID);
	OK(mdg_endpoint_reject(it.server, "no", 2));
	EXPECT(mdg_endpoint_wait(it.client, PATIENCE_MS), MDG_ERROR_REFUSED);
	mdg_endpoint_info refusal = info_of(it.client);
	CHECK(!strcmp((char *)refusal.data, "no"));
	drop(it);
}

static void a_lookup_finds_a_datagram_queue_pair(void)
{
	mdg_gid group = {{0xff, 0x0e, [15] = 1}};
	mdg_ah *way;

	start_listener(MDG_QP_UD);
	struct connection it = establish(MDG_QP_UD, NULL);
	mdg_endpoint_info found = info_of(it.client);
	CHECK_EQ(found.remote_qp, attributes_of(it.far).number);
	OK(mdg_ah_new(near.pd, &found.route, &way));
	OK(RECEIVE(it.far, 1, SEGMENT(&far, 0, 256)));
	OK(POST(it.near, 2, SEGMENT(&near, 0, 8), .ah = way, .remote_qp = found.remote_qp, .qkey = found.qkey));
	COMPLETES(near.sent, 2, MDG_OP_SEND);
	COMPLETES(far.received, 1, MDG_OP_RECEIVE);
	EXPECT(mdg_endpoint_disconnect(it.client), MDG_ERROR_INVALID);
	if (!is_simulated()) {
		OK(mdg_qp_set_multicast(it.far, &group, 0xc001, 1));
		OK(mdg_qp_set_multicast(it.far, &group, 0xc001, 0));
	}
	OK(mdg_ah_free(way));
	drop(it);
}

/* The server reads what is advertised first, and writes it to what is advertised next. */
static void ping(const char *address)
{
	struct connection it = {0};
	mdg_result result;

	/* The server does not say when it listens. */
	for (int tries = 0; tries < 300; tries++, usleep(100000)) {
		drop(it);
		it = (struct connection){bound(MDG_QP_RC, "LAB_IP"), .near = new_pair(&near, MDG_QP_RC, NULL)};
		OK(mdg_endpoint_connect(it.client, it.near, address, NULL));
		if ((result = mdg_endpoint_wait(it.client, PATIENCE_MS)) != MDG_ERROR_REFUSED)
			break;
	}
	OK(result);
	for (int round = 0; round < 3; round++) {
		sprintf(near.bytes + 256, "ping number %d", round);
		for (int offset = 256; offset <= 512; offset += 256) {
			struct advert advert = {htobe64((uintptr_t)near.bytes + offset), htobe32(near.keys.remote), htobe32(64)};

			memcpy(near.bytes, &advert, sizeof advert);
			OK(RECEIVE(it.near, 1, SEGMENT(&near, 64, sizeof advert)));
			OK(POST(it.near, 2, SEGMENT(&near, 0, sizeof advert), .operation = MDG_OP_SEND));
			COMPLETES(near.sent, 2, MDG_OP_SEND);
			COMPLETES(near.received, 1, MDG_OP_RECEIVE);
		}
		CHECK(!strcmp(near.bytes + 256, near.bytes + 512));
	}
	OK(mdg_endpoint_disconnect(it.client));
	drop(it);
}

int main(int argc, char **argv)
{
	int descriptors = open_descriptors();

	OK(mdg_provider_new(&provider));
	open_by_address(&near, "LAB_IP");
	if (is_mode(argc, argv, "rping")) {
		ping(argv[2]);
	} else {
		open_by_address(&far, "LAB_PEER_IP");
		start_listener(MDG_QP_RC);
		RUN(reads_writes_and_atomics);
		RUN(a_window_is_bound_and_revoked);
		RUN(a_shared_queue_runs_low);
		RUN(a_refusal_brings_its_data);
		RUN(a_lookup_finds_a_datagram_queue_pair);
		close_end(&far);
	}
	OK(mdg_endpoint_free(listener));
	close_end(&near);
	OK(mdg_provider_release(provider));
	check_nothing_is_left(descriptors);
	return 0;
}
