// Packages: madrigal
/* Datagrams from a port to itself. With "removal", it waits until the device is removed. */
#include "native-lab.h"

static struct end end;
static mdg_qp *sender, *receiver;
static mdg_ah *way;
static uint32_t number;

#define TO_RECEIVER .ah = way, .remote_qp = number, .qkey = QKEY

static void a_refused_change_names_what_is_missing(void)
{
	mdg_qp_attributes change = MDG_INIT(mdg_qp_attributes);

	sender = new_pair(&end, MDG_QP_UD, NULL);
	receiver = new_pair(&end, MDG_QP_UD, NULL);
	OK(mdg_ah_new(end.pd, &end.self, &way));
	EXPECT(RECEIVE(receiver, 0, SEGMENT(&end, 0, 64)), MDG_ERROR_STATE);
	change.given = MDG_GIVEN_STATE | MDG_GIVEN_PORT | MDG_GIVEN_PKEY_INDEX;
	change.state = MDG_QP_INIT;
	change.port = end.self.port;
	EXPECT(mdg_qp_modify(sender, &change), MDG_ERROR_INVALID);
	SAYS("without qkey");
	change.given |= MDG_GIVEN_QKEY;
	change.qkey = QKEY;
	OK(mdg_qp_modify(sender, &change));
	EXPECT(POST(sender, 0, SEGMENT(&end, 0, 8), TO_RECEIVER), MDG_ERROR_STATE);
	SAYS("Init");
	change.state = 7;
	EXPECT(mdg_qp_modify(sender, &change), MDG_ERROR_INVALID);
	change.given = 1 << 16;
	EXPECT(mdg_qp_modify(sender, &change), MDG_ERROR_STRUCT);

	OK(mdg_qp_activate(sender, end.self.port, 0, QKEY));
	OK(mdg_qp_activate(receiver, end.self.port, 0, QKEY));
	mdg_qp_attributes now = attributes_of(receiver);
	CHECK(now.state == MDG_QP_READY_TO_SEND && now.qkey == QKEY && now.given & MDG_GIVEN_QKEY);
	CHECK(now.sends >= 48 && now.send_segments >= 2 && now.inline_bytes >= 16);
	number = now.number;
}

static void sizes_have_limits(void)
{
	mdg_qp_options options = options_for(&end, MDG_QP_UD);
	mdg_queue_info info = MDG_INIT(mdg_queue_info);
	mdg_limits most = MDG_INIT(mdg_limits);
	mdg_keys keys;
	mdg_cq *cq;
	mdg_qp *qp;
	mdg_mr *mr;

	OK(mdg_device_limits(end.device, &most));
	EXPECT(mdg_cq_new(end.device, most.cq_entries + 1, &cq), MDG_ERROR_INVALID);
	EXPECT(mdg_cq_new(end.device, UINT32_MAX, &cq), MDG_ERROR_INVALID);
	OK(mdg_cq_resize(end.received, 300));
	OK(mdg_cq_query(end.received, &info));
	CHECK(info.entries >= 300);
	options.send_segments = most.qp_segments + 1;
	EXPECT(mdg_qp_new(end.pd, &options, &qp), MDG_ERROR_INVALID);
	options.transport = 3;
	EXPECT(mdg_qp_new(end.pd, &options, &qp), MDG_ERROR_INVALID);
	options = options_for(&end, MDG_QP_UD);
	options.receive_cq = NULL;
	EXPECT(mdg_qp_new(end.pd, &options, &qp), MDG_ERROR_HANDLE);
	EXPECT(mdg_qp_new(end.pd, NULL, &qp), MDG_ERROR_POINTER);

	EXPECT(mdg_mr_new(end.pd, NULL, 8, 0, &keys, &mr), MDG_ERROR_POINTER);
	EXPECT(mdg_mr_new(end.pd, &keys, SIZE_MAX, 0, &keys, &mr), MDG_ERROR_POINTER);
	EXPECT(mdg_mr_new(end.pd, &keys, 8, 0x20, &keys, &mr), MDG_ERROR_STRUCT);
	OK(mdg_mr_new(end.pd, &keys, 8, 0, &keys, &mr));
	OK(mdg_mr_free(mr));
	EXPECT(mdg_mr_free(mr), MDG_ERROR_HANDLE);
	OK(mdg_mr_free(NULL));
}

static void a_message_is_answered(void)
{
	mdg_route back;
	mdg_ah *reply;

	strcpy(end.bytes, "ping");
	OK(RECEIVE(receiver, 1, SEGMENT(&end, 1024, 256)));
	OK(POST(sender, 2, SEGMENT(&end, 0, 5), TO_RECEIVER, .flags = MDG_SEND_IMMEDIATE, .immediate = 99));
	CHECK_EQ(COMPLETES(end.sent, 2, MDG_OP_SEND).qp, attributes_of(sender).number);
	mdg_completion ping = COMPLETES(end.received, 1, MDG_OP_RECEIVE);
	CHECK(ping.length == MDG_GRH_BYTES + 5 && !strcmp(end.bytes + 1024 + MDG_GRH_BYTES, "ping"));
	CHECK(ping.flags & MDG_COMPLETION_IMMEDIATE && ping.immediate == 99 && ping.qp == number);

	OK(mdg_pd_reply_route(end.pd, end.self.port, &ping, end.bytes + 1024, &back));
	OK(mdg_ah_new(end.pd, &back, &reply));
	OK(RECEIVE(sender, 3, SEGMENT(&end, 2048, 256)));
	OK(POST(receiver, 4, (&(mdg_segment){(uintptr_t)"pong", 5, 0}), .flags = MDG_SEND_INLINE, .ah = reply,
		.remote_qp = ping.source_qp, .qkey = QKEY));
	COMPLETES(end.sent, 4, MDG_OP_SEND);
	COMPLETES(end.received, 3, MDG_OP_RECEIVE);
	CHECK(!strcmp(end.bytes + 2048 + MDG_GRH_BYTES, "pong"));
	OK(mdg_ah_free(reply));
	EXPECT(POST(sender, 0, SEGMENT(&end, 0, 8), .ah = reply), MDG_ERROR_HANDLE);
}

static void an_array_is_posted_up_to_its_flaw(void)
{
	enum { GOOD = 35 };
	const mdg_segment *out = SEGMENT(&end, 0, 8), *in = SEGMENT(&end, 1024, 256);
	mdg_receive receives[GOOD];
	mdg_send sends[GOOD + 2];
	size_t posted;

	for (int i = 0; i < GOOD + 2; i++) {
		sends[i] = (mdg_send){i, out, 1, TO_RECEIVER};
		receives[i % GOOD] = (mdg_receive){i % GOOD, in, 1};
	}
	sends[GOOD - 1].flags = MDG_SEND_SIGNALED;
	sends[GOOD].operation = MDG_OP_READ;
	OK(mdg_qp_post_receive(receiver, receives, GOOD, &posted));
	CHECK_EQ(posted, GOOD);
	EXPECT(mdg_qp_post_send(sender, sends, GOOD + 2, &posted), MDG_ERROR_INVALID);
	CHECK_EQ(posted, GOOD);
	COMPLETES(end.sent, GOOD - 1, MDG_OP_SEND);
	for (int i = 0; i < GOOD; i++)
		COMPLETES(end.received, i, MDG_OP_RECEIVE);

	EXPECT(mdg_qp_post_send(sender, NULL, 1, &posted), MDG_ERROR_POINTER);
	CHECK_EQ(posted, 0);
	EXPECT(mdg_qp_post_send(sender, sends, SIZE_MAX, NULL), MDG_ERROR_POINTER);
	EXPECT(POST(sender, 0, NULL, TO_RECEIVER), MDG_ERROR_POINTER);
	EXPECT(POST(sender, 0, out, .ah = NULL), MDG_ERROR_INVALID);
	EXPECT(POST(sender, 0, out, TO_RECEIVER, .operation = MDG_OP_BIND), MDG_ERROR_INVALID);
	EXPECT(POST(sender, 0, out, TO_RECEIVER, .flags = 0x20), MDG_ERROR_STRUCT);
	EXPECT(mdg_cq_poll(end.sent, NULL, 1, &posted), MDG_ERROR_POINTER);
}

static void a_full_queue_is_told_and_flushed(void)
{
	mdg_qp_attributes change = {sizeof change, MDG_GIVEN_STATE, .state = MDG_QP_ERROR};
	uint32_t room = attributes_of(receiver).receives, posted = 0;
	mdg_result result;

	while (!(result = RECEIVE(receiver, posted, SEGMENT(&end, 1024, 256))))
		posted++;
	CHECK(result == MDG_ERROR_EXHAUSTED && posted >= room);
	OK(mdg_qp_modify(receiver, &change));
	while (posted--)
		CHECK_EQ(next(end.received).status, MDG_WORK_FLUSHED);
	OK(POST(sender, 0, (&(mdg_segment){(uintptr_t)end.bytes, 8, BAD_KEY}), TO_RECEIVER));
	uint32_t status = next(end.sent).status;
	/* The second is Soft-RoCE's. */
	CHECK(status == MDG_WORK_LOCAL_PROTECTION || (status == MDG_WORK_LOCAL_OPERATION && !is_simulated()));
}

static void *wait_for_ever(void *cq)
{
	return (void *)(uintptr_t)mdg_cq_wait(cq, UINT32_MAX);
}

static void freeing_ends_a_wait(void)
{
	pthread_t waiter;
	void *result;
	int descriptor;
	mdg_cq *cq;

	OK(mdg_cq_new(end.device, 1, &cq));
	OK(mdg_cq_descriptor(cq, &descriptor));
	OK(mdg_cq_arm(cq, MDG_ARM_SOLICITED));
	EXPECT(mdg_cq_wait(cq, 0), MDG_ERROR_TIMEOUT);
	CHECK(!pthread_create(&waiter, NULL, wait_for_ever, cq));
	CHECK(!is_readable(descriptor, 200));
	OK(mdg_cq_free(cq));
	CHECK(!pthread_join(waiter, &result));
	/* The second is for a thread that was too slow to begin. */
	CHECK((uintptr_t)result == MDG_ERROR_CANCELLED || (uintptr_t)result == MDG_ERROR_HANDLE);
}

/* On a fabric of its own, whose first host it is. */
static void events_tell_of_a_link_and_an_overrun(void)
{
	mdg_qp_options options = options_for(&end, MDG_QP_UD);
	mdg_queue_info info = MDG_INIT(mdg_queue_info);
	mdg_event event = MDG_INIT(mdg_event);
	mdg_simulator *fabric;
	mdg_events *events;
	int descriptor;
	mdg_qp *qp;

	OK(mdg_events_new(end.device, &events));
	OK(mdg_events_descriptor(events, &descriptor));
	EXPECT(mdg_events_next(events, 0, &event), MDG_ERROR_TIMEOUT);
	OK(mdg_cq_new(end.device, 1, &options.send_cq));
	OK(mdg_cq_query(options.send_cq, &info));
	OK(mdg_qp_new(end.pd, &options, &qp));
	OK(mdg_qp_activate(qp, 1, 0, QKEY));
	OK(POST(qp, 0, SEGMENT(&end, 0, 8), TO_RECEIVER));
	OK(POST(qp, 0, SEGMENT(&end, 0, 8), TO_RECEIVER));
	OK(mdg_events_next(events, PATIENCE_MS, &event));
	CHECK(event.kind == MDG_EVENT_CQ_OVERRUN && event.subject == info.id);
	EXPECT(mdg_cq_poll(options.send_cq, &(mdg_completion){0}, 1, &(size_t){0}), MDG_ERROR_OVERRUN);
	OK(mdg_qp_free(qp));
	OK(mdg_cq_free(options.send_cq));

	OK(mdg_simulator_attach(NULL, &fabric));
	CONTROL(fabric, "link-down", "1", "1");
	CHECK(is_readable(descriptor, PATIENCE_MS));
	OK(mdg_events_next(events, PATIENCE_MS, &event));
	CHECK(event.kind == MDG_EVENT_PORT_DOWN && event.subject == 1);
	OK(mdg_simulator_release(fabric));
	OK(mdg_events_free(events));
}

static void the_simulator_says_what_it_lacks(void)
{
	EXPECT(mdg_qp_set_multicast(receiver, &(mdg_gid){{0xff}}, 0xc001, 1), MDG_ERROR_UNSUPPORTED);
	EXPECT(mdg_provider_translate(provider, "host:1", &(mdg_place){0}), MDG_ERROR_INVALID);
}

static void removal_ends_a_wait(void)
{
	OK(mdg_cq_arm(end.received, 0));
	say("ready");
	EXPECT(mdg_cq_wait(end.received, PATIENCE_MS), MDG_ERROR_REMOVED);
	EXPECT(POST(sender, 0, SEGMENT(&end, 0, 8), TO_RECEIVER), MDG_ERROR_REMOVED);
}

int main(int argc, char **argv)
{
	int descriptors = open_descriptors();

	OK(mdg_provider_new(&provider));
	open_end(&end, setting("LAB_GUID", 0), setting("LAB_PORT", 1));
	a_refused_change_names_what_is_missing();
	if (is_mode(argc, argv, "removal")) {
		removal_ends_a_wait();
	} else {
		RUN(sizes_have_limits);
		RUN(a_message_is_answered);
		RUN(an_array_is_posted_up_to_its_flaw);
		RUN(a_full_queue_is_told_and_flushed);
		RUN(freeing_ends_a_wait);
		if (is_simulated())
			RUN(the_simulator_says_what_it_lacks);
		if (getenv("MADRIGAL_SIM"))
			RUN(events_tell_of_a_link_and_an_overrun);
	}
	OK(mdg_provider_release(provider));
	close_end(&end);
	OK(mdg_qp_free(sender));
	OK(mdg_qp_free(receiver));
	OK(mdg_ah_free(way));
	/* A simulator in the process lasts until it exits. */
	if (!getenv("MADRIGAL_SIM"))
		check_nothing_is_left(descriptors);
	return 0;
}
