/*
 * A baseboard agent that answers from its own thread, in the Send dialect alone. It says "ready",
 * and serves until its input ends. Its module's VPD starts as a serial number, and 0x5a elsewhere.
 */
#include <iba/ib_gsi.h>
#include <pthread.h>

#include "cases.h"

enum { WRITE_VPD = 0x20, READ_VPD = 0x21, MODULE = 0xa0, MOST_READ = 39, MOST_WRITTEN = 35 };
enum { DONE = 0x00, NO_SUCH_DEVICE = 0x44, BAD_OFFSET = 0x45, BAD_COUNT = 0x46 };

static IB_HANDLE service, pool;
static uint8 vpd[1024];
/* Carries kept datagrams to the thread. */
static int queue[2];

static FSTATUS on_receive(void *context, IBT_DGRM_ELEMENT *request)
{
	MAD *mad = GsiDgrmGetRecvMad(request);

	(void)context;
	if (!MAD_IS_SEND(mad) || !MAD_IS_REQUEST(mad))
		return FREJECT;
	CHECK_EQ(write(queue[1], &request, sizeof request), sizeof request);
	return FPENDING;
}

static void on_sent(void *context, IBT_DGRM_ELEMENT *list)
{
	(void)context;
	CHECK_EQ(iba_gsi_dgrm_pool_put(list), FSUCCESS);
}

/* Turns a command into its result, in place. */
static void carry_out(uint16 attribute, uint8 *body)
{
	uint32 count = body[5] << 8 | body[6], offset = body[7] << 8 | body[8];
	uint8 completion = body[4] != MODULE ? NO_SUCH_DEVICE :
			   count > (attribute == READ_VPD ? MOST_READ : MOST_WRITTEN) ? BAD_COUNT :
			   offset + count > sizeof vpd ? BAD_OFFSET : DONE;

	body[2] = 0xe0, body[3] = 1, body[4] = completion;
	if (completion == DONE && attribute == WRITE_VPD)
		memcpy(vpd + offset, body + 9, count);
	if (completion == DONE && attribute == READ_VPD)
		memcpy(body + 5, vpd + offset, count), body[3] += count;
}

static void *serve(void *unused)
{
	for (IBT_DGRM_ELEMENT *request, *reply; read(queue[0], &request, sizeof request) > 0;) {
		uint32 one = 1;

		AWAIT(iba_gsi_dgrm_pool_get(pool, &one, &reply) == FSUCCESS);
		BM_MAD *mad = (BM_MAD *)GsiDgrmGetSendMad(reply);
		MemoryCopy(mad, GsiDgrmGetRecvMad(request), sizeof(MAD));
		GsiDgrmAddrCopy(reply, request);
		CHECK_EQ(DgrmPoolPut(request), FSUCCESS);
		carry_out(mad->common.AttributeID, mad->BMData);
		MAD_SET_ATTRIB_MOD(mad, BM_ATTRIB_MOD_RESPONSE);
		reply->Element.pBufferList->ByteCount = sizeof(MAD);
		if (iba_gsi_post_send(service, reply) != FSUCCESS)
			iba_gsi_dgrm_pool_put(reply);
	}
	return unused;
}

int main(void)
{
	int descriptors = open_descriptors();
	uint32 size = sizeof(MAD);
	pthread_t thread;

	memset(vpd, 0x5a, sizeof vpd);
	strncpy((char *)vpd + 0x3e, "SERVED-FROM-C", 32);
	CHECK_EQ(pipe(queue), 0);
	CHECK_EQ(iba_gsi_register_class(MCLASS_BM, IB_BM_CLASS_VERSION, GSI_REGISTER_RESPONDER, FALSE,
					NULL, on_sent, on_receive, &service), FSUCCESS);
	CHECK_EQ(iba_gsi_create_dgrm_pool(service, 16, 1, &size, 0, &pool), FSUCCESS);
	CHECK_EQ(pthread_create(&thread, NULL, serve, NULL), 0);
	puts("ready"), fflush(stdout);
	while (getchar() != EOF)
		;

	CHECK_EQ(iba_gsi_deregister_class(service), FSUCCESS);
	close(queue[1]);
	pthread_join(thread, NULL);
	close(queue[0]);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(pool), FSUCCESS);
	check_nothing_is_left(descriptors);
	return 0;
}
