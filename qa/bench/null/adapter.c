/*
 * The null adapter: a libibverbs.so.1 whose operations complete at once, from memory.
 *
 * A write copies its bytes. A datagram comes back to its own queue pair as the GetResp of the
 * port that it was sent to. No post or poll makes a system call unless a notification was asked
 * for. Each takes one spin lock, as in rdma-core's drivers, since any thread may call it.
 *
 * Its one device has the name of ibsim's, which supplies what libibverbs does not: sysfs and umad.
 */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#undef ibv_query_port
#undef ibv_reg_mr

enum { GRH_BYTES = 40, MAD_BYTES = 256, METHOD_OFFSET = 3, GET_RESP = 0x81 };
enum { ENTRIES = 4096, MOST_SEGMENTS = 3, KEY = 0x100 };

struct entry {
	uint64_t id;
	uint32_t qp, source_qp;
	uint16_t source_lid, length;
	uint8_t opcode;
};

struct cq {
	struct ibv_cq verbs;
	pthread_spinlock_t lock;
	bool is_armed;
	uint32_t head, tail;
	struct entry entries[ENTRIES];
};

struct receive {
	uint64_t id;
	int segment_count;
	struct ibv_sge segments[MOST_SEGMENTS];
};

/* Both of its queues complete on one completion queue, whose lock guards them. */
struct qp {
	struct ibv_qp verbs;
	uint32_t head, tail;
	struct receive receives[ENTRIES];
};

struct ah {
	struct ibv_ah verbs;
	uint16_t lid;
};

struct channel {
	struct ibv_comp_channel verbs;
	struct ibv_cq *cq;
};

static struct ibv_device device = {.name = "ibsim0"};

static inline void complete(struct cq *cq, struct entry entry)
{
	cq->entries[cq->tail++ % ENTRIES] = entry;
	if (cq->is_armed) {
		cq->is_armed = false;
		eventfd_write(cq->verbs.channel->fd, 1);
	}
}

/* Where this byte of a datagram goes, if the same segment has room for a whole MAD from there. */
static unsigned char *place_in(const struct receive *receive, uint32_t offset)
{
	for (int i = 0; i < receive->segment_count; offset -= receive->segments[i++].length) {
		const struct ibv_sge *segment = &receive->segments[i];

		if (offset < segment->length)
			return offset + MAD_BYTES <= segment->length ? (unsigned char *)segment->addr + offset : NULL;
	}
	return NULL;
}

/* As in a fabric, a datagram that finds no receive is lost. */
static int answer(struct qp *qp, struct cq *cq, const struct ibv_send_wr *request)
{
	if (qp->head == qp->tail)
		return 0;
	const struct receive *receive = &qp->receives[qp->head % ENTRIES];
	unsigned char *mad = place_in(receive, GRH_BYTES);
	if (!mad || request->sg_list->length != MAD_BYTES)
		return EINVAL;
	qp->head++;
	memcpy(mad, (void *)request->sg_list->addr, MAD_BYTES);
	mad[METHOD_OFFSET] = GET_RESP;
	complete(cq, (struct entry){receive->id, qp->verbs.qp_num, request->wr.ud.remote_qpn,
				    ((struct ah *)request->wr.ud.ah)->lid, GRH_BYTES + MAD_BYTES, IBV_WC_RECV});
	return 0;
}

static int execute(struct qp *qp, struct cq *cq, const struct ibv_send_wr *request)
{
	const struct ibv_sge *segment = request->sg_list;
	enum ibv_wc_opcode done = IBV_WC_RDMA_WRITE;

	if (cq->tail - cq->head > ENTRIES - 2)
		return ENOMEM;
	if (request->num_sge != 1 || segment->lkey != KEY)
		return EINVAL;
	if (request->opcode == IBV_WR_RDMA_WRITE && request->wr.rdma.rkey == KEY)
		memcpy((void *)request->wr.rdma.remote_addr, (void *)segment->addr, segment->length);
	else if (request->opcode == IBV_WR_SEND && qp->verbs.qp_type == IBV_QPT_UD && !answer(qp, cq, request))
		done = IBV_WC_SEND;
	else
		return EINVAL;
	if (request->send_flags & IBV_SEND_SIGNALED)
		complete(cq, (struct entry){.id = request->wr_id, .qp = qp->verbs.qp_num, .opcode = done});
	return 0;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
	struct cq *cq = (struct cq *)qp->send_cq;
	int error = 0;

	pthread_spin_lock(&cq->lock);
	while (request && !(error = execute((struct qp *)qp, cq, request)))
		request = request->next;
	pthread_spin_unlock(&cq->lock);
	if (error)
		*refused = request;
	return error;
}

static int post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
	struct cq *cq = (struct cq *)verbs->recv_cq;
	struct qp *qp = (struct qp *)verbs;

	pthread_spin_lock(&cq->lock);
	for (; request && qp->tail - qp->head < ENTRIES && request->num_sge <= MOST_SEGMENTS; request = request->next) {
		struct receive *receive = &qp->receives[qp->tail++ % ENTRIES];

		receive->id = request->wr_id;
		receive->segment_count = request->num_sge;
		for (int i = 0; i < request->num_sge; i++)
			receive->segments[i] = request->sg_list[i];
	}
	pthread_spin_unlock(&cq->lock);
	if (!request)
		return 0;
	*refused = request;
	return ENOMEM;
}

static int poll_cq(struct ibv_cq *verbs, int room, struct ibv_wc *into)
{
	struct cq *cq = (struct cq *)verbs;
	int count = 0;

	pthread_spin_lock(&cq->lock);
	while (count < room && cq->head != cq->tail) {
		const struct entry *entry = &cq->entries[cq->head++ % ENTRIES];

		into[count++] = (struct ibv_wc){.wr_id = entry->id, .opcode = entry->opcode, .byte_len = entry->length,
						.qp_num = entry->qp, .src_qp = entry->source_qp, .slid = entry->source_lid};
	}
	pthread_spin_unlock(&cq->lock);
	return count;
}

static int req_notify_cq(struct ibv_cq *verbs, int)
{
	struct cq *cq = (struct cq *)verbs;

	pthread_spin_lock(&cq->lock);
	cq->is_armed = verbs->channel != NULL;
	pthread_spin_unlock(&cq->lock);
	return 0;
}

struct ibv_device **ibv_get_device_list(int *count)
{
	static struct ibv_device *list[] = {&device, NULL};

	if (count)
		*count = 1;
	return list;
}

void ibv_free_device_list(struct ibv_device **) {}

const char *ibv_get_device_name(struct ibv_device *of) { return of->name; }

/* A copy on the heap, of which `free` is the end. */
#define NEW(type, ...) memcpy(malloc(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type))

/* No event ever comes, and no command goes to the kernel, so one idle descriptor serves for both. */
struct ibv_context *ibv_open_device(struct ibv_device *of)
{
	int idle = eventfd(0, EFD_CLOEXEC);

	return NEW(struct ibv_context, .device = of, .cmd_fd = idle, .async_fd = idle,
		   .ops = {.post_send = post_send, .post_recv = post_recv, .poll_cq = poll_cq,
			   .req_notify_cq = req_notify_cq});
}

int ibv_close_device(struct ibv_context *context)
{
	close(context->async_fd);
	free(context);
	return 0;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *)
{
	return eventfd_read(context->async_fd, &(eventfd_t){0});
}

/* It names Mellanox, so that madrigal does all that it does for those adapters. */
int ibv_query_device(struct ibv_context *, struct ibv_device_attr *limits)
{
	*limits = (struct ibv_device_attr){.vendor_id = 0x2c9, .max_qp_wr = ENTRIES, .max_sge = MOST_SEGMENTS,
					   .max_cqe = ENTRIES, .max_ah = 1 << 30, .phys_port_cnt = 1};
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) { return NEW(struct ibv_pd, .context = context); }

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *start, size_t length, int)
{
	return NEW(struct ibv_mr, .context = pd->context, .pd = pd, .addr = start, .length = length, .lkey = KEY,
		   .rkey = KEY);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *to)
{
	return NEW(struct ah, {.context = pd->context, .pd = pd}, to->dlid);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	return NEW(struct channel, .verbs = {.context = context, .fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE)});
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	close(channel->fd);
	free(channel);
	return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **context)
{
	*cq = ((struct channel *)channel)->cq;
	*context = (*cq)->cq_context;
	return eventfd_read(channel->fd, &(eventfd_t){0});
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *own, struct ibv_comp_channel *channel, int)
{
	if (entries > ENTRIES)
		return errno = EINVAL, NULL;
	struct cq *cq = calloc(1, sizeof *cq);
	cq->verbs = (struct ibv_cq){.context = context, .channel = channel, .cq_context = own, .cqe = ENTRIES};
	pthread_spin_init(&cq->lock, PTHREAD_PROCESS_PRIVATE);
	if (channel)
		((struct channel *)channel)->cq = &cq->verbs;
	return &cq->verbs;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *wanted)
{
	static _Atomic uint32_t next_number = 2;

	if (wanted->send_cq != wanted->recv_cq || wanted->srq)
		return errno = EOPNOTSUPP, NULL;
	struct qp *qp = calloc(1, sizeof *qp);
	qp->verbs = (struct ibv_qp){.context = pd->context, .pd = pd, .send_cq = wanted->send_cq,
				    .recv_cq = wanted->recv_cq, .qp_num = next_number++, .qp_type = wanted->qp_type};
	return &qp->verbs;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *change, int mask)
{
	if (mask & IBV_QP_STATE)
		qp->state = change->qp_state;
	return 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *now, int, struct ibv_qp_init_attr *)
{
	*now = (struct ibv_qp_attr){.qp_state = qp->state};
	return 0;
}

int ibv_dealloc_pd(struct ibv_pd *pd) { return free(pd), 0; }
int ibv_dereg_mr(struct ibv_mr *mr) { return free(mr), 0; }
int ibv_destroy_ah(struct ibv_ah *ah) { return free(ah), 0; }
int ibv_destroy_cq(struct ibv_cq *cq) { return free(cq), 0; }
int ibv_destroy_qp(struct ibv_qp *qp) { return free(qp), 0; }
int ibv_fork_init(void) { return 0; }
void ibv_ack_async_event(struct ibv_async_event *) {}
void ibv_ack_cq_events(struct ibv_cq *, unsigned int) {}

/* madrigal looks these up when it loads the library, and no benchmark calls them. */
struct ibv_srq *ibv_create_srq(struct ibv_pd *, struct ibv_srq_init_attr *) { return errno = EOPNOTSUPP, NULL; }
int ibv_destroy_srq(struct ibv_srq *) { return EOPNOTSUPP; }
int ibv_modify_srq(struct ibv_srq *, struct ibv_srq_attr *, int) { return EOPNOTSUPP; }
int ibv_query_srq(struct ibv_srq *, struct ibv_srq_attr *) { return EOPNOTSUPP; }
int ibv_resize_cq(struct ibv_cq *, int) { return EOPNOTSUPP; }
int ibv_attach_mcast(struct ibv_qp *, const union ibv_gid *, uint16_t) { return EOPNOTSUPP; }
int ibv_detach_mcast(struct ibv_qp *, const union ibv_gid *, uint16_t) { return EOPNOTSUPP; }
int ibv_query_port(struct ibv_context *, uint8_t, struct _compat_ibv_port_attr *) { return EOPNOTSUPP; }

int ibv_init_ah_from_wc(struct ibv_context *, uint8_t, struct ibv_wc *, struct ibv_grh *, struct ibv_ah_attr *)
{
	return EOPNOTSUPP;
}
