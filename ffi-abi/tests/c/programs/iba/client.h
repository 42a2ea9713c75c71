/* A client that records what its callbacks see. It talks to its own port. */
#ifndef CLIENT_H
#define CLIENT_H

#include <iba/ib_gsi.h>

#include "cases.h"

#define NEXT(element) ((IBT_DGRM_ELEMENT *)(element)->Element.pNextElement)

/* A class that no simulated node serves. */
#define TEST_CLASS 0x0d

struct client {
	IB_HANDLE service, pool;
	GSI_PORT port;
	FSTATUS verdict;
	/* If set, it is called in place of returning the verdict. */
	FSTATUS (*react)(struct client *, IBT_DGRM_ELEMENT *);
	atomic_int received, sent;
	/* Of the latest callbacks. Nothing is put for the client. */
	IBT_DGRM_ELEMENT *received_list, *sent_list, header;
	IB_GRH grh;
	MAD mad;
};

static inline void record_sent(void *context, IBT_DGRM_ELEMENT *list)
{
	struct client *client = context;

	client->sent_list = list;
	client->sent++;
}

static inline FSTATUS record_received(void *context, IBT_DGRM_ELEMENT *list)
{
	struct client *client = context;
	FSTATUS verdict = client->verdict;

	client->received_list = list;
	client->header = *list;
	client->grh = *GsiDgrmGetRecvGrh(list);
	client->mad = *GsiDgrmGetRecvMad(list);
	if (client->react)
		verdict = client->react(client, list);
	client->received++;
	return verdict;
}

static inline void open_with(struct client *client, uint8 class, int flags, boolean sar,
			     GSI_SEND_COMPLETION_CALLBACK *on_sent, uint32 buffer_size)
{
	uint32 one = 1;

	memset(client, 0, sizeof *client);
	client->verdict = FCOMPLETED;
	CHECK_EQ(iba_gsi_register_class(class, class == MCLASS_SUBN_ADM || class == MCLASS_COMM_MGT ? 2 : 1,
					flags, sar, client, on_sent, record_received, &client->service),
		 FSUCCESS);
	CHECK_EQ(iba_gsi_create_dgrm_pool(client->service, 8, 1, &buffer_size, 0, &client->pool), FSUCCESS);
	FSTATUS listed = iba_gsi_query_ports(client->service, &client->port, &one);
	CHECK_EQ(listed, one == 1 ? FSUCCESS : FOVERRUN);
}

/* The GSI puts what this one sends. */
static inline void open_client(struct client *client, uint8 class, int flags)
{
	open_with(client, class, flags, FALSE, NULL, sizeof(MAD));
}

static inline void close_client(struct client *client)
{
	CHECK_EQ(iba_gsi_deregister_class(client->service), FSUCCESS);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(client->pool), FSUCCESS);
}

static inline IBT_DGRM_ELEMENT *take(IB_HANDLE pool)
{
	IBT_DGRM_ELEMENT *element;
	uint32 one = 1;

	AWAIT(iba_gsi_dgrm_pool_get(pool, &one, &element) == FSUCCESS);
	return element;
}

/* A MAD for the client's own port. */
static inline IBT_DGRM_ELEMENT *compose(struct client *client, uint8 class, uint8 method, uint64 tid)
{
	IBT_DGRM_ELEMENT *element = take(client->pool);
	MAD *mad = GsiDgrmGetSendMad(element);

	MemoryClear(mad, sizeof *mad);
	MAD_SET_VERSION_INFO(mad, IB_BASE_VERSION, class,
			     class == MCLASS_SUBN_ADM || class == MCLASS_COMM_MGT ? 2 : 1);
	MAD_SET_TRANSACTION_ID(mad, tid);
	MAD_SET_ATTRIB_ID(mad, MCLASS_ATTRIB_ID_CLASS_PORT_INFO);
	mad->common.mr.AsReg8 = method;
	element->PortGuid = client->port.PortGuid;
	element->RemoteLID = client->port.BaseLID;
	element->RemoteQP = 1;
	element->RemoteQKey = QP1_WELL_KNOWN_Q_KEY;
	element->GlobalRoute = FALSE;
	return element;
}

static inline void post(struct client *client, IBT_DGRM_ELEMENT *list)
{
	CHECK_EQ(iba_gsi_post_send(client->service, list), FSUCCESS);
}

/* The answer to a received request, not yet posted. */
static inline IBT_DGRM_ELEMENT *reply_to(struct client *client, IBT_DGRM_ELEMENT *request)
{
	IBT_DGRM_ELEMENT *reply = take(client->pool);

	GsiDgrmAddrCopy(reply, request);
	*GsiDgrmGetSendMad(reply) = *GsiDgrmGetRecvMad(request);
	GsiDgrmGetSendMad(reply)->common.mr.s.R = 1;
	return reply;
}

static inline FSTATUS echo(struct client *client, IBT_DGRM_ELEMENT *request)
{
	post(client, reply_to(client, request));
	return FCOMPLETED;
}

/* Returns once all that was posted before, and any answer to that, has been through the callbacks. */
static inline void settle(void)
{
	struct client fence;

	open_client(&fence, MCLASS_PERF, GSI_REGISTER_NONE);
	for (int round = 1; round <= 3; round++) {
		post(&fence, compose(&fence, MCLASS_PERF, MMTHD_GET, round << 8));
		AWAIT(fence.received == round);
	}
	close_client(&fence);
}

#endif
