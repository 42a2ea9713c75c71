/* Limits, at their real values: limits batch|sizes|NUMBER_OF_LOCAL_PORTS */
#include <ibcr.h>

#include "requests.h"

static void batch(void)
{
	static osm_madw_t *madws[65535];
	static ib_mad_t results[65535];
	osm_bind_handle_t perf = bound(CTRL, IB_MCLASS_PERF), extra = OSM_BIND_INVALID_HANDLE;

	for (int i = 0; i < 65535; i++)
		madws[i] = perf_request(perf, HEALTHY);
	CHECK_EQ(ibis_gsi_send_sync_mad_batch(CTRL, perf, 65535, madws, sizeof *results, (uint8_t *)results),
		 IB_SUCCESS);
	for (int i = 0; i < 65535; i++)
		CHECK_EQ(results[i].method, IB_MAD_METHOD_GET_RESP);

	for (int i = 1; i < 254; i++)
		bound(CTRL, IB_MCLASS_PERF);
	CHECK(ibis_gsi_mad_ctrl_bind(CTRL, IB_MCLASS_PERF, 1, &extra) == IB_ERROR && !extra);
}

static void sizes(void)
{
	osm_bind_handle_t perf = bound(CTRL, IB_MCLASS_PERF);
	ibcr_t *cr = ibcr_construct();
	uint16_t lids[65];
	char line[4097] = { 0 };

	CHECK(osm_mad_pool_get(&IbisObj.mad_pool, perf, 64 << 20, NULL));
	CHECK(!osm_mad_pool_get(&IbisObj.mad_pool, perf, (64 << 20) + 1, NULL));

	CHECK(cr && ibcr_init(cr) == IB_SUCCESS && ibcr_bind(cr) == IB_SUCCESS);
	for (int i = 0; i < 65; i++)
		lids[i] = HEALTHY;
	CHECK_EQ(ibcr_multi_write(cr, 64, lids, 1, 0x10120), IB_SUCCESS);
	CHECK(ibcr_multi_write(cr, 65, lids, 1, 0x10120) == IB_ERROR && is_logged("more than 64"));

	memset(line, 'x', 4096);
	osm_log(&IbisObj.log, OSM_LOG_ERROR, "%s", line);
	CHECK(is_logged(line + 1) && !is_logged(line));
}

static void ports(int total)
{
	ibis_port_info_t listed[GUID_ARRAY_SIZE];
	uint32_t count;

	CHECK_EQ(ibis_get_ports_status(&count, listed), total > 32 ? IB_INSUFFICIENT_MEMORY : IB_SUCCESS);
	CHECK(count == 32 && listed[31].port_num == 32);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	start(PATIENT);
	if (!strcmp(argv[1], "batch"))
		batch();
	else if (!strcmp(argv[1], "sizes"))
		sizes();
	else
		ports(atoi(argv[1]));
	ibis_destroy();
	return 0;
}
