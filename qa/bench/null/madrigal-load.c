/*
 * The writes and polls of libibverbs-load.c, through madrigal.h.
 *
 * usage: madrigal-load writes CHAIN COUNT | empty-polls COUNT
 */
#include <madrigal.h>

#include "load.h"

#define OK(call) \
	do { if ((call) != MDG_OK) { fprintf(stderr, "%s: %s\n", #call, mdg_last_error()); exit(1); } } while (0)

static mdg_cq *cq;
static mdg_qp *qp;
static mdg_keys keys;
static unsigned long chain;

static void poll_only(unsigned long count)
{
	mdg_completion done[POLLED];
	size_t polled;

	while (count--) {
		OK(mdg_cq_poll(cq, done, POLLED, &polled));
		REQUIRE(polled == 0);
	}
}

static void write_chains(unsigned long count)
{
	static mdg_send requests[MOST];
	static mdg_segment segments[MOST];
	mdg_completion done[POLLED];
	size_t polled;

	for (unsigned long first = 0; first < count; first += chain) {
		for (unsigned long i = 0; i < chain; i++) {
			segments[i] = (mdg_segment){(uintptr_t)memory.sources[i], WRITE_BYTES, keys.local};
			requests[i].id = first + i;
			requests[i].segments = &segments[i];
			requests[i].segment_count = 1;
			requests[i].operation = MDG_OP_WRITE;
			requests[i].flags = i + 1 == chain ? MDG_SEND_SIGNALED : 0;
			requests[i].remote_address = (uintptr_t)memory.sink;
			requests[i].remote_key = keys.remote;
		}
		OK(mdg_qp_post_send(qp, requests, chain, NULL));
		OK(mdg_cq_poll(cq, done, POLLED, &polled));
		REQUIRE(polled == 1 && done->status == MDG_WORK_OK && done->id == first + chain - 1);
	}
}

static void connect_to_itself(uint16_t lid)
{
	mdg_qp_attributes to = MDG_INIT(mdg_qp_attributes);

	OK(mdg_qp_query(qp, &to));
	to.port = 1, to.access = MDG_ACCESS_REMOTE_WRITE, to.path = (mdg_route){.lid = lid, .port = 1};
	to.path_mtu = 1024, to.remote_qp = to.number;
	to.state = MDG_QP_INIT;
	to.given = MDG_GIVEN_STATE | MDG_GIVEN_PORT | MDG_GIVEN_PKEY_INDEX | MDG_GIVEN_ACCESS;
	OK(mdg_qp_modify(qp, &to));
	to.state = MDG_QP_READY_TO_RECEIVE;
	to.given = MDG_GIVEN_STATE | MDG_GIVEN_PATH | MDG_GIVEN_PATH_MTU | MDG_GIVEN_REMOTE_QP |
		   MDG_GIVEN_RECEIVE_PSN | MDG_GIVEN_RESPONDER_RESOURCES | MDG_GIVEN_MIN_RNR_TIMER;
	OK(mdg_qp_modify(qp, &to));
	to.state = MDG_QP_READY_TO_SEND;
	to.given = MDG_GIVEN_STATE | MDG_GIVEN_SEND_PSN | MDG_GIVEN_INITIATOR_DEPTH | MDG_GIVEN_ACK_TIMEOUT |
		   MDG_GIVEN_RETRIES | MDG_GIVEN_RNR_RETRIES;
	OK(mdg_qp_modify(qp, &to));
}

int main(int argc, char **argv)
{
	mdg_qp_options options = MDG_INIT(mdg_qp_options);
	mdg_port_info now = MDG_INIT(mdg_port_info);
	mdg_provider *provider;
	mdg_device *device;
	mdg_port *port;
	mdg_pd *pd;
	mdg_mr *mr;

	REQUIRE(argc >= 3);
	unsigned long count = strtoul(argv[argc - 1], NULL, 10);
	OK(mdg_provider_new(&provider));
	OK(mdg_provider_open_port(provider, NULL, MDG_ANY_PORT, &port));
	OK(mdg_port_query(port, &now));
	OK(mdg_provider_open_device(provider, now.node_guid, &device));
	OK(mdg_pd_new(device, &pd));
	OK(mdg_cq_new(device, 1024, &cq));
	OK(mdg_mr_new(pd, &memory, sizeof memory, MDG_ACCESS_REMOTE_WRITE, &keys, &mr));
	options.transport = MDG_QP_RC;
	options.send_cq = options.receive_cq = cq;
	options.sends = options.receives = 128;
	OK(mdg_qp_new(pd, &options, &qp));
	connect_to_itself(now.lid);
	if (!strcmp(argv[1], "writes")) {
		REQUIRE(argc == 4 && (chain = atoi(argv[2])) && chain <= MOST);
		print_write_rate(write_chains, count);
	} else {
		REQUIRE(!strcmp(argv[1], "empty-polls"));
		print_rate(poll_only, count);
	}
	return 0;
}
