/*
 * The yardsticks on the null adapter, in C on libibverbs.
 *
 * usage: libibverbs-load writes CHAIN COUNT | empty-polls COUNT | mads HOSTS WINDOW COUNT
 *
 * Only the last write of a chain is signalled. The loop of MADs only posts, polls and compares TIDs.
 */
#include <infiniband/verbs.h>

#include "load.h"

enum { GRH_BYTES = 40, MAD_BYTES = 256, TID_OFFSET = 8, MOST_HOSTS = 1024 };

static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static uint32_t key;
static unsigned long chain, hosts, window;

static void poll_only(unsigned long count)
{
	struct ibv_wc done[POLLED];

	while (count--)
		REQUIRE(ibv_poll_cq(cq, POLLED, done) == 0);
}

static void write_chains(unsigned long count)
{
	static struct ibv_send_wr requests[MOST];
	static struct ibv_sge segments[MOST];
	struct ibv_send_wr *refused;
	struct ibv_wc done[POLLED];

	for (unsigned long first = 0; first < count; first += chain) {
		for (unsigned long i = 0; i < chain; i++) {
			int is_last = i + 1 == chain;

			segments[i] = (struct ibv_sge){(uintptr_t)memory.sources[i], WRITE_BYTES, key};
			requests[i].wr_id = first + i;
			requests[i].next = is_last ? NULL : &requests[i + 1];
			requests[i].sg_list = &segments[i];
			requests[i].num_sge = 1;
			requests[i].opcode = IBV_WR_RDMA_WRITE;
			requests[i].send_flags = is_last ? IBV_SEND_SIGNALED : 0;
			requests[i].wr.rdma.remote_addr = (uintptr_t)memory.sink;
			requests[i].wr.rdma.rkey = key;
		}
		REQUIRE(ibv_post_send(qp, requests, &refused) == 0);
		REQUIRE(ibv_poll_cq(cq, POLLED, done) == 1);
		REQUIRE(done->status == IBV_WC_SUCCESS && done->wr_id == first + chain - 1);
	}
}

static _Alignas(64) struct exchange {
	unsigned char request[MAD_BYTES], grh[GRH_BYTES], response[MAD_BYTES];
	struct ibv_sge sent, received;
	struct ibv_send_wr send;
	struct ibv_recv_wr receive;
} exchanges[MOST];

static struct ibv_ah *routes[MOST_HOSTS];

/* Each turn posts a window's receives and its requests as two chains, and takes all the responses. */
static void exchange_mads(unsigned long count)
{
	struct ibv_send_wr *refused_send;
	struct ibv_recv_wr *refused_receive;
	struct ibv_wc done[MOST + 1];

	for (uint64_t first = 0, host = 0; first < count; first += window) {
		for (uint64_t i = 0; i < window; i++, host = host + 1 == hosts ? 0 : host + 1) {
			memcpy(exchanges[i].request + TID_OFFSET, &(uint64_t){first + i}, sizeof first);
			exchanges[i].send.wr.ud.ah = routes[host];
		}
		REQUIRE(ibv_post_recv(qp, &exchanges->receive, &refused_receive) == 0);
		REQUIRE(ibv_post_send(qp, &exchanges->send, &refused_send) == 0);
		REQUIRE(ibv_poll_cq(cq, MOST + 1, done) == (int)window + 1);
		for (uint64_t i = 0; i < window; i++) {
			const unsigned char *tid = exchanges[done[i].wr_id].response + TID_OFFSET;

			REQUIRE(done[i].status == IBV_WC_SUCCESS && !memcmp(tid, &(uint64_t){first + i}, sizeof first));
		}
	}
}

static uint32_t register_memory(void *start, size_t length)
{
	struct ibv_mr *mr = (ibv_reg_mr)(pd, start, length, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

	REQUIRE(mr && mr->lkey == mr->rkey);
	return mr->lkey;
}

static void prepare_mads(void)
{
	REQUIRE(hosts && hosts <= MOST_HOSTS && window && window <= MOST);
	key = register_memory(exchanges, sizeof exchanges);
	for (unsigned long i = 0; i < hosts; i++)
		REQUIRE(routes[i] = ibv_create_ah(pd, &(struct ibv_ah_attr){.dlid = i + 1, .port_num = 1}));
	for (unsigned long i = 0; i < window; i++) {
		struct exchange *it = &exchanges[i];
		int is_last = i + 1 == window;

		it->sent = (struct ibv_sge){(uintptr_t)it->request, MAD_BYTES, key};
		it->received = (struct ibv_sge){(uintptr_t)it->grh, GRH_BYTES + MAD_BYTES, key};
		it->receive = (struct ibv_recv_wr){i, is_last ? NULL : &it[1].receive, &it->received, 1};
		it->send = (struct ibv_send_wr){.next = is_last ? NULL : &it[1].send, .sg_list = &it->sent, .num_sge = 1,
						.opcode = IBV_WR_SEND, .send_flags = is_last ? IBV_SEND_SIGNALED : 0,
						.wr.ud.remote_qpn = 1};
	}
}

int main(int argc, char **argv)
{
	REQUIRE(argc >= 3);
	int has_mads = argc == 5 && !strcmp(argv[1], "mads");
	struct ibv_qp_init_attr wanted = {.qp_type = has_mads ? IBV_QPT_UD : IBV_QPT_RC, .cap = {128, 128, 1, 1, 0}};
	struct ibv_context *context = ibv_open_device(*ibv_get_device_list(NULL));
	unsigned long count = strtoul(argv[argc - 1], NULL, 10);

	REQUIRE(context && (pd = ibv_alloc_pd(context)));
	REQUIRE(wanted.send_cq = wanted.recv_cq = cq = ibv_create_cq(context, 1024, NULL, NULL, 0));
	REQUIRE(qp = ibv_create_qp(pd, &wanted));
	if (has_mads) {
		hosts = atoi(argv[2]), window = atoi(argv[3]);
		prepare_mads();
		print_rate(exchange_mads, count);
	} else if (!strcmp(argv[1], "writes")) {
		REQUIRE(argc == 4 && (chain = atoi(argv[2])) && chain <= MOST);
		key = register_memory(&memory, sizeof memory);
		print_write_rate(write_chains, count);
	} else {
		REQUIRE(!strcmp(argv[1], "empty-polls"));
		print_rate(poll_only, count);
	}
	return 0;
}
