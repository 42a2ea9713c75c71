/* A forked child is refused its parent's session and clients. */
#include <ibbbm.h>

#include "fork.h"

static ibbbm_t *bbm;

static ib_api_status_t read_serial(void)
{
	ib_bbm_vpd_t serial;

	return ibbbm_read_vpd(bbm, 2, IBBBM_BSN_VPD_DEV_SEL, IBBBM_BSN_VPD_SIZE, IBBBM_BSN_VPD_OFFSET, &serial);
}

static void open_all(void)
{
	static ibis_opt_t options = { .transaction_timeout = 30000 };

	ibis_construct();
	CHECK_EQ(ibis_init(&options, 0), IB_SUCCESS);
	bbm = ibbbm_construct();
	CHECK_EQ(ibbbm_init(bbm), IB_SUCCESS);
	CHECK_EQ(ibbbm_bind(bbm), IB_SUCCESS);
}

static void use(void)
{
	CHECK_EQ(read_serial(), IB_SUCCESS);
}

static void use_inherited(void)
{
	CHECK_EQ(read_serial(), IB_INVALID_PARAMETER);
	CHECK(ibis_set_port(0) != 0);
	close_all();
}

static void close_all(void)
{
	ibbbm_destroy(bbm);
	ibis_destroy();
}
