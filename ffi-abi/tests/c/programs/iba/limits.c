/* One limit, at its real value: limits pool|message|held */
#include "client.h"

static struct client asker, server;

static FSTATUS try_pool(uint32 elements, uint32 buffers, uint32 *sizes)
{
	IB_HANDLE pool;
	FSTATUS status = iba_gsi_create_dgrm_pool(asker.service, elements, buffers, sizes, 0, &pool);

	if (status == FSUCCESS)
		CHECK_EQ(iba_gsi_destroy_dgrm_pool(pool), FSUCCESS);
	return status;
}

static void pool(void)
{
	static uint32 sizes[65537];

	open_client(&asker, TEST_CLASS, GSI_REGISTER_NONE);
	for (int i = 0; i < 65537; i++)
		sizes[i] = 1;
	CHECK_EQ(try_pool(1, 65536, sizes), FSUCCESS);
	CHECK_EQ(try_pool(1, 65537, sizes), FINSUFFICIENT_RESOURCES);
	/* An element's headers count too. */
	CHECK_EQ(try_pool(4, 1, &(uint32){ (1 << 30) - 512 }), FSUCCESS);
	CHECK_EQ(try_pool(4, 1, &(uint32){ 1 << 30 }), FINSUFFICIENT_RESOURCES);
}

static void message(void)
{
	enum { DATA_AT = 64, MOST = 64 << 20 };

	open_with(&asker, MCLASS_DEV_MGT, GSI_REGISTER_NONE, TRUE, record_sent, DATA_AT + MOST + 1);
	open_with(&server, MCLASS_DEV_MGT, GSI_REGISTER_RESPONDER, TRUE, NULL, sizeof(MAD));
	IBT_DGRM_ELEMENT *request = compose(&asker, MCLASS_DEV_MGT, MMTHD_SET, 0x100);
	CHECK_EQ(iba_gsi_post_send(asker.service, request), FINVALID_STATE);
	CHECK_EQ(request->Element.Status, FOVERRUN);
	request->Element.pBufferList->ByteCount = DATA_AT + MOST;
	post(&asker, request);
	AWAIT(asker.sent == 1);
	CHECK_EQ(request->Element.Status, FSUCCESS);
	AWAIT(server.received == 1);
	CHECK_EQ(server.header.TotalRecvSize, 296 * ((MOST + 191) / 192));
}

static void held(void)
{
	enum { MOST = 524288, AHEAD = 512 };

	open_client(&asker, TEST_CLASS, GSI_REGISTER_NONE);
	open_client(&server, TEST_CLASS, GSI_REGISTER_RESPONDER);
	server.verdict = FPENDING;
	CHECK_EQ(iba_gsi_create_dgrm_pool(asker.service, AHEAD, 1, &(uint32){ sizeof(MAD) }, 0, &asker.pool),
		 FSUCCESS);
	for (int sent = 0; sent <= MOST; sent++) {
		AWAIT(server.received > sent - AHEAD);
		post(&asker, compose(&asker, TEST_CLASS, MMTHD_SEND, sent));
	}
	AWAIT(server.received >= MOST);
	/* No datagram can show that the last has been dropped, for it would be dropped too. */
	sleep(1);
	CHECK_EQ(server.received, MOST);
	CHECK_EQ(iba_gsi_dgrm_pool_put(server.received_list), FSUCCESS);
	post(&asker, compose(&asker, TEST_CLASS, MMTHD_SEND, 0));
	AWAIT(server.received == MOST + 1);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (!strcmp(argv[1], "pool"))
		pool();
	else if (!strcmp(argv[1], "message"))
		message();
	else
		held();
	return 0;
}
