/* What the manual pages of libibverbs promise, between the first two devices. With "names", it prints the tables. */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../../../../ffi-abi/tests/c/programs/cases.h"

enum {
	REMOTE = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	OPERATIONS = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_BIND_MW,
};

static struct end {
	struct ibv_context *context;
	struct ibv_comp_channel *channel;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibv_qp *qp;
	uint16_t lid;
	_Alignas(8) char bytes[256];
} a, b;

#define SGE(end, offset, length) {(uintptr_t)(end).bytes + (offset), length, (end).mr->lkey}

static void open_end(struct end *end, struct ibv_device *device)
{
	struct ibv_port_attr port;

	CHECK((end->context = ibv_open_device(device)) && !ibv_query_port(end->context, 1, &port));
	end->lid = port.lid;
	CHECK((end->pd = ibv_alloc_pd(end->context)) && (end->channel = ibv_create_comp_channel(end->context)));
	CHECK((end->cq = ibv_create_cq(end->context, 64, end, end->channel, 0)));
	CHECK((end->mr = ibv_reg_mr(end->pd, end->bytes, sizeof end->bytes, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE)));
}

static void close_end(struct end *end)
{
	CHECK(ibv_dealloc_pd(end->pd) == EBUSY && ibv_destroy_cq(end->cq) == EBUSY);
	CHECK(ibv_destroy_comp_channel(end->channel) == EBUSY);
	CHECK(!ibv_destroy_qp(end->qp) && !ibv_destroy_cq(end->cq) && !ibv_destroy_comp_channel(end->channel));
	CHECK(!ibv_dereg_mr(end->mr) && !ibv_dealloc_pd(end->pd) && !ibv_close_device(end->context));
}

static void make_pair(struct end *end)
{
	struct ibv_qp_init_attr_ex wanted = {
		.send_cq = end->cq, .recv_cq = end->cq, .cap = {40, 40, 3, 3, 16}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS, .pd = end->pd, .send_ops_flags = OPERATIONS,
	};

	CHECK(!end->qp || !ibv_destroy_qp(end->qp));
	CHECK((end->qp = ibv_create_qp_ex(end->context, &wanted)));
}

static void join(struct end *end, uint16_t lid, uint32_t number)
{
	struct ibv_qp_attr it = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = REMOTE, .path_mtu = IBV_MTU_1024, .dest_qp_num = number,
		.ah_attr = {.dlid = lid, .port_num = 1}, .max_dest_rd_atomic = 1, .max_rd_atomic = 1, .timeout = 10, .rnr_retry = 7,
	};

	CHECK(ibv_modify_qp(end->qp, &it, IBV_QP_STATE) == EINVAL);
	CHECK(!ibv_modify_qp(end->qp, &it, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS));
	it.qp_state = IBV_QPS_RTR;
	CHECK(!ibv_modify_qp(end->qp, &it, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
	it.qp_state = IBV_QPS_RTS;
	CHECK(!ibv_modify_qp(end->qp, &it, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
	CHECK_EQ(end->qp->state, IBV_QPS_RTS);
}

static void connect_ends(void)
{
	make_pair(&a);
	make_pair(&b);
	join(&a, b.lid, b.qp->qp_num);
	join(&b, a.lid, a.qp->qp_num);
}

static struct ibv_wc next(struct end *end)
{
	struct ibv_wc done;

	AWAIT(ibv_poll_cq(end->cq, 1, &done) == 1);
	return done;
}

static void expect(struct end *end, struct ibv_sge *list, int count)
{
	struct ibv_recv_wr request = {.sg_list = list, .num_sge = count}, *bad;

	CHECK(!ibv_post_recv(end->qp, &request, &bad));
}

static enum ibv_wc_status perform(struct ibv_send_wr request)
{
	struct ibv_send_wr *bad;

	CHECK(!ibv_post_send(a.qp, &request, &bad));
	return next(&a).status;
}

static enum ibv_wc_status write_by(uint32_t key)
{
	return perform((struct ibv_send_wr){.sg_list = &(struct ibv_sge)SGE(a, 0, 8), .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE,
					    .wr.rdma = {(uintptr_t)b.bytes, key}});
}

static void hear(struct end *end, enum ibv_event_type type)
{
	struct ibv_async_event event;

	CHECK(!ibv_get_async_event(end->context, &event));
	CHECK(event.event_type == type && event.element.qp == end->qp);
	ibv_ack_async_event(&event);
}

static void bad_arguments_are_refused(void)
{
	char *page = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_qp_init_attr wanted = {.send_cq = a.cq, .recv_cq = b.cq, .qp_type = IBV_QPT_RC};
	struct ibv_gid_entry table[4];
	union ibv_gid gid;

	CHECK(!munmap(page + 4096, 4096));
	CHECK(!ibv_reg_mr(a.pd, page, 4097, 0) && errno == EFAULT);
	CHECK(!ibv_reg_mr(a.pd, page, 8, IBV_ACCESS_LOCAL_WRITE) && errno == EFAULT);
	CHECK(!ibv_reg_mr(a.pd, a.bytes, SIZE_MAX, 0));
	CHECK(!ibv_reg_mr(a.pd, a.bytes, 8, IBV_ACCESS_REMOTE_WRITE) && errno == EINVAL);
	CHECK(!ibv_reg_mr(a.pd, a.bytes, 8, IBV_ACCESS_ON_DEMAND) && errno == EOPNOTSUPP);
	CHECK(!ibv_dereg_mr(ibv_reg_mr(a.pd, page, 4096, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_RELAXED_ORDERING)));
	CHECK(!ibv_alloc_pd(NULL) && errno == EINVAL && ibv_destroy_qp(NULL) == EINVAL);
	CHECK(!ibv_create_cq(a.context, -1, NULL, NULL, 0) && !ibv_create_cq(a.context, 1, NULL, b.channel, 0));
	CHECK(!ibv_create_qp(a.pd, &wanted) && errno == EINVAL);
	wanted.qp_type = IBV_QPT_RAW_PACKET;
	CHECK(!ibv_create_qp(a.pd, &wanted) && errno == EOPNOTSUPP);
	CHECK(ibv_query_port(a.context, 2, &(struct ibv_port_attr){0}) == EINVAL);
	CHECK(ibv_query_gid(a.context, 1, -1, &gid) == -1 && !ibv_query_gid(a.context, 1, 0, &gid));
	CHECK(ibv_query_gid_table(a.context, table, 4, 0) == 1 && !memcmp(&table[0].gid, &gid, sizeof gid));
	CHECK(ibv_get_pkey_index(a.context, 1, 0xffff) == 0 && ibv_get_pkey_index(a.context, 1, 0x1234) == -1);
}

static void a_list_is_posted_up_to_its_first_bad_request(void)
{
	struct ibv_send_wr list[42] = {0}, *bad;

	connect_ends();
	for (int i = 0; i < 41; i++)
		list[i] = (struct ibv_send_wr){.wr_id = i, .next = &list[i + 1], .opcode = IBV_WR_RDMA_WRITE};
	list[20].num_sge = 1;
	CHECK(ibv_post_send(a.qp, list, &bad) == EINVAL && bad == &list[20]);
	list[20].num_sge = 0;
	CHECK(ibv_post_send(a.qp, bad, &bad) == ENOMEM && bad == &list[40]);
	for (int i = 0; i < 40; i++)
		CHECK_EQ(next(&a).wr_id, i);
	bad->opcode = IBV_WR_TSO;
	CHECK(ibv_post_send(a.qp, bad, &bad) == EINVAL && bad == &list[40]);
}

static void segments_are_gathered_and_scattered(void)
{
	strcpy(a.bytes, "one two three");
	expect(&b, (struct ibv_sge[]){SGE(b, 20, 2), {0}, SGE(b, 0, 20)}, 3);
	CHECK(!perform((struct ibv_send_wr){.sg_list = (struct ibv_sge[]){SGE(a, 8, 5), SGE(a, 3, 5), SGE(a, 0, 3)},
					    .num_sge = 3, .opcode = IBV_WR_SEND}));
	CHECK(next(&b).byte_len == 13 && !strcmp(b.bytes + 20, "th") && !strcmp(b.bytes, "ree two one"));
}

static void a_responder_names_its_own_faults(void)
{
	expect(&b, &(struct ibv_sge){(uintptr_t)b.bytes, 8, 0x7654300}, 1);
	CHECK_EQ(perform((struct ibv_send_wr){.opcode = IBV_WR_SEND}), IBV_WC_REM_OP_ERR);
	CHECK_EQ(next(&b).status, IBV_WC_LOC_PROT_ERR);
	connect_ends();
	CHECK_EQ(perform((struct ibv_send_wr){.sg_list = &(struct ibv_sge)SGE(a, 0, 8), .num_sge = 1, .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
					      .wr.atomic = {(uintptr_t)b.bytes + 4, .rkey = b.mr->rkey}}), IBV_WC_REM_INV_REQ_ERR);
	hear(&b, IBV_EVENT_QP_REQ_ERR);
}

static void windows_of_both_types_open_and_close(void)
{
	struct ibv_mw *first = ibv_alloc_mw(b.pd, IBV_MW_TYPE_1), *second = ibv_alloc_mw(b.pd, IBV_MW_TYPE_2);
	struct ibv_mw_bind binding = {.bind_info = {b.mr, (uintptr_t)b.bytes, 8, IBV_ACCESS_REMOTE_WRITE}};
	uint32_t key = ibv_inc_rkey(second->rkey);

	connect_ends();
	CHECK(!ibv_bind_mw(b.qp, first, &binding) && next(&b).opcode == IBV_WC_BIND_MW);
	CHECK(!write_by(first->rkey) && ibv_dereg_mr(b.mr) == EBUSY);

	struct ibv_qp_ex *ours = ibv_qp_to_qp_ex(a.qp), *theirs = ibv_qp_to_qp_ex(b.qp);
	ibv_wr_start(theirs);
	ibv_wr_bind_mw(theirs, second, key, &binding.bind_info);
	CHECK(!ibv_wr_complete(theirs) && !next(&b).status && !write_by(key));
	ibv_wr_start(ours);
	ibv_wr_send(ours);
	ibv_wr_set_inline_data(ours, a.bytes, 17);
	CHECK(ibv_wr_complete(ours) == EINVAL);

	expect(&b, &(struct ibv_sge)SGE(b, 0, 16), 1);
	ibv_wr_start(ours);
	ours->wr_id = 77;
	ibv_wr_send_inv(ours, key);
	ibv_wr_set_inline_data_list(ours, 2, (struct ibv_data_buf[]){{"in", 2}, {"line", 5}});
	CHECK(!ibv_wr_complete(ours) && next(&a).wr_id == 77);
	CHECK(next(&b).invalidated_rkey == key && !strcmp(b.bytes, "inline"));
	CHECK_EQ(write_by(key), IBV_WC_REM_ACCESS_ERR);
	hear(&b, IBV_EVENT_QP_ACCESS_ERR);
	CHECK(!ibv_dealloc_mw(first) && !ibv_dealloc_mw(second));
}

static void *sleep_on(void *channel)
{
	ibv_get_cq_event(channel, &(struct ibv_cq *){0}, &(void *){0});
	return NULL;
}

static void a_channel_can_be_polled_and_its_sleeper_cancelled(void)
{
	struct ibv_cq *cq;
	pthread_t sleeper;
	void *result;

	CHECK(!pthread_create(&sleeper, NULL, sleep_on, b.channel) && !pthread_cancel(sleeper));
	CHECK(!pthread_join(sleeper, &result) && result == PTHREAD_CANCELED);
	connect_ends();
	expect(&b, NULL, 0);
	CHECK(!fcntl(b.channel->fd, F_SETFL, O_NONBLOCK) && !ibv_req_notify_cq(b.cq, 0));
	CHECK(ibv_get_cq_event(b.channel, &cq, &result) == -1 && errno == EAGAIN);
	CHECK(!perform((struct ibv_send_wr){.opcode = IBV_WR_SEND}));
	CHECK(poll(&(struct pollfd){b.channel->fd, POLLIN, 0}, 1, 120000) == 1);
	CHECK(!ibv_get_cq_event(b.channel, &cq, &result) && cq == b.cq && result == &b);
	ibv_ack_cq_events(cq, 1);
	CHECK_EQ(next(&b).opcode, IBV_WC_RECV);
}

static void a_killed_peer_fails_a_partner_that_only_waits(void)
{
	uint32_t number;
	int numbers[2];

	make_pair(&a);
	CHECK(!pipe(numbers));
	pid_t child = fork();
	if (!child) {
		CHECK(ibv_poll_cq(a.cq, 1, &(struct ibv_wc){0}) < 0);
		b.qp = NULL;
		open_end(&b, ibv_get_device_list(NULL)[1]);
		make_pair(&b);
		join(&b, a.lid, a.qp->qp_num);
		CHECK(write(numbers[1], &b.qp->qp_num, sizeof number) > 0);
		pause();
	}
	CHECK(!close(numbers[1]) && read(numbers[0], &number, sizeof number) > 0 && !close(numbers[0]));
	join(&a, b.lid, number);
	expect(&a, NULL, 0);
	CHECK(!perform((struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE}));
	CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
	hear(&a, IBV_EVENT_QP_FATAL);
	CHECK_EQ(next(&a).status, IBV_WC_WR_FLUSH_ERR);
}

static void print_names(void)
{
	for (int i = -1; i < 25; i++)
		printf("%d %s|%s|%s|%s\n", i, ibv_wc_status_str(i), ibv_event_type_str(i), ibv_node_type_str(i), ibv_port_state_str(i));
	for (int i = -1; i <= IBV_RATE_600_GBPS; i++)
		printf("%d %d %d %d %d\n", i, ibv_rate_to_mbps(i), ibv_rate_to_mult(i), mbps_to_ibv_rate(ibv_rate_to_mbps(i)),
		       mult_to_ibv_rate(ibv_rate_to_mult(i)));
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "names"))
		return print_names(), 0;

	int descriptors = open_descriptors(), count;
	struct ibv_device **devices = ibv_get_device_list(&count);

	CHECK(count == 8 && !devices[8] && !strcmp(ibv_get_device_name(devices[1]), "mlx5_1"));
	open_end(&a, devices[0]);
	open_end(&b, devices[1]);
	ibv_free_device_list(devices);
	RUN(bad_arguments_are_refused);
	RUN(a_list_is_posted_up_to_its_first_bad_request);
	RUN(segments_are_gathered_and_scattered);
	RUN(a_responder_names_its_own_faults);
	RUN(windows_of_both_types_open_and_close);
	RUN(a_channel_can_be_polled_and_its_sleeper_cancelled);
	RUN(a_killed_peer_fails_a_partner_that_only_waits);
	close_end(&a);
	close_end(&b);
	check_nothing_is_left(descriptors);
	return 0;
}
