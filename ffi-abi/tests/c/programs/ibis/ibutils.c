/* Drives the clients of Debian's ibutils, through their own headers. */
#include <ibbbm.h>
#include <ibcr.h>
#include <ibpm.h>
#include <ibsm.h>
#include <ibvs.h>

#include "fabric.h"

#define LEAF 17
#define REGISTER 0x10120

#define BIND(kind) \
	kind##_t *kind = kind##_construct(); \
	CHECK_EQ(kind##_init(kind), IB_SUCCESS); \
	CHECK_EQ(kind##_bind(kind), IB_SUCCESS)
#define END(kind) (kind##_destroy(kind), free(kind))

static void vpd_is_read_and_written(void)
{
	ib_bbm_vpd_t vpd;
	uint8_t written[] = "by ibbbm";
	BIND(ibbbm);

	CHECK_EQ(ibbbm_read_vpd(ibbbm, HEALTHY, IBBBM_BSN_VPD_DEV_SEL, 32, IBBBM_BSN_VPD_OFFSET, &vpd), IB_SUCCESS);
	CHECK(!strcmp((char *)vpd.data, "SN-0042"));
	CHECK_EQ(ibbbm_write_vpd(ibbbm, HEALTHY, 0xa0, sizeof written, 0x400, written), IB_SUCCESS);
	CHECK_EQ(ibbbm_read_vpd(ibbbm, HEALTHY, 0xa0, sizeof written, 0x400, &vpd), IB_SUCCESS);
	CHECK(!memcmp(vpd.data, written, sizeof written));
	/* Only the original has this field, so the library's own client is not what ran. */
	CHECK_EQ(ibbbm->wait_for_resp.state, CL_INITIALIZED);
	END(ibbbm);
}

static void registers_are_read_and_written(void)
{
	uint16_t lids[] = { HEALTHY, LEAF };
	ib_cr_space_t results[2];
	BIND(ibcr);

	CHECK_EQ(ibcr_multi_write(ibcr, 2, lids, 0x11223344, REGISTER), IB_SUCCESS);
	CHECK_EQ(ibcr_write(ibcr, LEAF, 0x55667788, REGISTER), IB_SUCCESS);
	CHECK_EQ(ibcr_multi_read(ibcr, 2, lids, REGISTER, results), IB_SUCCESS);
	CHECK_EQ(cl_ntoh32(results[0].data[0]), 0x11223344);
	CHECK_EQ(cl_ntoh32(results[1].data[0]), 0x55667788);
	CHECK_EQ(ibcr_write(ibcr, LACKS_REGISTER, 1, REGISTER), 0x1c);
	END(ibcr);
}

static void counters_are_read_and_cleared(void)
{
	uint16_t lid = LEAF;
	uint8_t port = 5;
	ib_pm_port_counter_t counters;
	/* ibpm.c stores a whole MAD for each of these shorter structures. */
	union { ib_pm_port_counter_extended_t wide; uint8_t mad[256]; } result;
	BIND(ibpm);

	CHECK_EQ(ibpm_get_counters(ibpm, lid, port, &counters), IB_SUCCESS);
	CHECK_EQ(cl_ntoh16(counters.symbol_error_counter), 321);
	CHECK_EQ(ibpm_get_multi_counters_extended(ibpm, 1, &lid, &port, &result.wide), IB_SUCCESS);
	CHECK_EQ(cl_ntoh64(result.wide.port_xmit_data), 5000000000);
	CHECK_EQ(ibpm_clr_all_counters(ibpm, lid, port), IB_SUCCESS);
	CHECK_EQ(ibpm_get_multi_counters(ibpm, 1, &lid, &port, &counters), IB_SUCCESS);
	CHECK(counters.port_select == port && !counters.symbol_error_counter);
	END(ibpm);
}

static void general_info_is_read_and_the_rest_refused(void)
{
	union { ib_vs_t mad; ib_vs_gen_info_t info; } result;
	BIND(ibvs);

	CHECK_EQ(ibvs_general_info_get(ibvs, LEAF, &result.mad), IB_SUCCESS);
	CHECK_EQ(cl_ntoh16(result.info.hw_devid), 0xbd36);
	CHECK(result.info.fw_major == 7 && result.info.fw_minor == 8 && result.info.fw_sub_minor == 9);
	CHECK_EQ(ibvs_gpio_write(ibvs, LEAF, 1, 1), cl_ntoh16(IB_MAD_STATUS_UNSUP_METHOD_ATTR));
	END(ibvs);
}

static void smps_go_by_lid_and_by_directed_route(void)
{
	ibsm_dr_path_t to_neighbour = { 2, { 0, 1, HEALTHY } };
	uint8_t text[IB_SMP_DATA_SIZE] = { 0 };
	uint16_t description = cl_ntoh16(IB_MAD_ATTR_NODE_DESC);
	BIND(ibsm);

	CHECK_EQ(ibsm_send_mad_by_lid(ibsm, text, sizeof text, LEAF, description, 0, VENDOR_GET), IB_SUCCESS);
	CHECK(!strcmp((char *)text, "leaf001"));
	CHECK_EQ(ibsm_send_mad_by_dr(ibsm, text, sizeof text, &to_neighbour, description, 0, VENDOR_GET), IB_SUCCESS);
	CHECK(!strcmp((char *)text, "host00002 HCA-1"));
	END(ibsm);
}

static void a_silent_node_is_an_error(void)
{
	ib_bbm_vpd_t vpd;
	uint8_t data[IB_SMP_DATA_SIZE] = { 0 };
	BIND(ibbbm);
	BIND(ibsm);

	CHECK_EQ(ibsm_send_mad_by_lid(ibsm, data, sizeof data, SILENT, 0x11, 0, VENDOR_GET), IB_TIMEOUT);
	CHECK_EQ(ibbbm_read_vpd(ibbbm, SILENT, 0xa0, 1, 0, &vpd), IB_ERROR);
	/* ibbbm.c never unbinds, and its callback must not outlive it. */
	ibis_destroy();
	END(ibbbm);
	END(ibsm);
}

int main(void)
{
	start(PATIENT);
	RUN(vpd_is_read_and_written);
	RUN(registers_are_read_and_written);
	RUN(counters_are_read_and_cleared);
	RUN(general_info_is_read_and_the_rest_refused);
	RUN(smps_go_by_lid_and_by_directed_route);
	start(HASTY);
	RUN(a_silent_node_is_an_error);
	return 0;
}
