/* A forked child is refused its parent's registrations, pools and elements. */
#include "client.h"

#include "fork.h"

static struct client client;
static IBT_DGRM_ELEMENT *held;

static void open_all(void)
{
	open_client(&client, MCLASS_PERF, GSI_REGISTER_NONE);
	held = compose(&client, MCLASS_PERF, MMTHD_GET, 1 << 8);
}

static void use(void)
{
	int before = client.received;

	post(&client, compose(&client, MCLASS_PERF, MMTHD_GET, (uint64)(before + 2) << 8));
	AWAIT(client.received > before);
}

static void use_inherited(void)
{
	CHECK_EQ(iba_gsi_post_send(client.service, held), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_dgrm_pool_put(held), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_deregister_class(client.service), FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_destroy_dgrm_pool(client.pool), FINVALID_PARAMETER);
}

static void close_all(void)
{
	CHECK_EQ(iba_gsi_dgrm_pool_put(held), FSUCCESS);
	close_client(&client);
}
