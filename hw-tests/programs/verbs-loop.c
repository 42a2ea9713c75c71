// Packages: libibverbs
/* The yardstick of src/suites/verbs/rate.rs. Usage: verbs-loop CHAIN, where 0 only polls. */
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#include "rounds.h"

#define REQUIRE(condition) \
	do { if (!(condition)) { perror(#condition); exit(1); } } while (0)

enum { MOST = 64, SIZE = 64 };

static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_mr *source, *sink;
static unsigned long chain;

static void poll_only(unsigned long count)
{
	struct ibv_wc done[16];

	while (count--)
		REQUIRE(ibv_poll_cq(cq, 16, done) == 0);
}

static void write_chains(unsigned long count)
{
	static struct ibv_send_wr requests[MOST];
	static struct ibv_sge segments[MOST];
	struct ibv_send_wr *refused;
	struct ibv_wc done[16];

	for (unsigned long first = 0; first < count; first += chain) {
		unsigned long length = count - first < chain ? count - first : chain;
		int polled;

		for (unsigned long i = 0; i < length; i++) {
			int is_last = i + 1 == length;

			segments[i] = (struct ibv_sge){(uintptr_t)source->addr + i * SIZE, SIZE, source->lkey};
			requests[i].wr_id = first + i;
			requests[i].next = is_last ? NULL : &requests[i + 1];
			requests[i].sg_list = &segments[i];
			requests[i].num_sge = 1;
			requests[i].opcode = IBV_WR_RDMA_WRITE;
			requests[i].send_flags = is_last ? IBV_SEND_SIGNALED : 0;
			requests[i].wr.rdma.remote_addr = (uintptr_t)sink->addr;
			requests[i].wr.rdma.rkey = sink->rkey;
		}
		REQUIRE(ibv_post_send(qp, requests, &refused) == 0);
		while ((polled = ibv_poll_cq(cq, 16, done)) == 0)
			;
		REQUIRE(polled == 1 && done->status == IBV_WC_SUCCESS && done->wr_id == first + length - 1);
	}
}

static void connect_to_itself(uint8_t port)
{
	struct ibv_port_attr now;
	struct ibv_qp_attr to = {
		.port_num = port,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr = {.port_num = port, .grh.hop_limit = 255},
		.max_dest_rd_atomic = 4,
		.max_rd_atomic = 4,
		.min_rnr_timer = 12,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	REQUIRE(ibv_query_port(qp->context, port, &now) == 0);
	REQUIRE(ibv_query_gid(qp->context, port, 0, &to.ah_attr.grh.dgid) == 0);
	to.ah_attr.dlid = now.lid;
	to.ah_attr.is_global = now.link_layer == IBV_LINK_LAYER_ETHERNET;
	to.qp_state = IBV_QPS_INIT;
	REQUIRE(ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX |
					       IBV_QP_ACCESS_FLAGS) == 0);
	to.qp_state = IBV_QPS_RTR;
	REQUIRE(ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
					       IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
					       IBV_QP_MIN_RNR_TIMER) == 0);
	to.qp_state = IBV_QPS_RTS;
	REQUIRE(ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
					       IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC) == 0);
}

int main(int argc, char **argv)
{
	const char *name = getenv("LAB_DEVICE"), *port = getenv("LAB_PORT");
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct ibv_qp_init_attr wanted = {.qp_type = IBV_QPT_RC, .cap = {128, 128, 1, 1, 32}};
	struct ibv_context *context;
	struct ibv_pd *pd;

	REQUIRE(argc == 2 && name && port && device);
	REQUIRE((chain = strtoul(argv[1], NULL, 10)) <= MOST);
	while (*device && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	REQUIRE(*device && (context = ibv_open_device(*device)));
	REQUIRE(pd = ibv_alloc_pd(context));
	REQUIRE(wanted.send_cq = wanted.recv_cq = cq = ibv_create_cq(context, 1024, NULL, NULL, 0));
	REQUIRE(qp = ibv_create_qp(pd, &wanted));
	REQUIRE(source = ibv_reg_mr(pd, aligned_alloc(4096, MOST * SIZE), MOST * SIZE, IBV_ACCESS_LOCAL_WRITE));
	REQUIRE(sink = ibv_reg_mr(pd, aligned_alloc(4096, 4096), SIZE,
				  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
	connect_to_itself(atoi(port));
	return serve_rounds(chain ? write_chains : poll_only);
}
