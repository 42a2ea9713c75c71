/* The VPD client. */
#include <ibbbm.h>
#include <pthread.h>

#include "fabric.h"

#define MODULE 0xa0
#define SPARE 0x1000

_Static_assert(sizeof(ib_bbm_vpd_t) == 256 && offsetof(ib_bbm_vpd_t, data) == 73, "a MAD");
_Static_assert(sizeof(ib_bbm_fw_ver_vpd_t) == 256 && sizeof(ib_bbm_bsn_vpd_t) == 256, "a MAD");
_Static_assert(sizeof(ib_bbm_vsd_vpd_t) == 256 && sizeof(ib_bbm_mod_vpd_t) == 256, "a MAD");
_Static_assert(sizeof(ib_bbm_cha_vpd_t) == 256 && offsetof(ib_bbm_cha_vpd_t, fan_record) == 73 + 78, "a MAD");
_Static_assert(sizeof(ib_bbm_bkey_info_t) == 256 && offsetof(ib_bbm_bkey_info_t, protect_bit) == 72, "a MAD");

static ibbbm_t *bbm;

static void an_object_is_initialised_then_bound_once(void)
{
	ib_bbm_vpd_t result;

	bbm = ibbbm_construct();
	CHECK(bbm && bbm->state == IBBBM_STATE_INIT && ibbbm_bind(bbm) == IB_ERROR);
	CHECK(ibbbm_init(bbm) == IB_SUCCESS && bbm->state == IBBBM_STATE_READY);
	CHECK_EQ(ibbbm_read_vpd(bbm, HEALTHY, MODULE, 1, 0, &result), IB_ERROR);
	CHECK(ibbbm_bind(bbm) == IB_SUCCESS && ibbbm_bind(bbm) == IB_ERROR);
}

static void silence_on_the_first_call_is_an_error_after_four_tries(void)
{
	ib_bbm_vpd_t result = { .data = { 7 } };

	CHECK_EQ(ibbbm_read_vpd(bbm, SILENT, MODULE, 1, 0, &result), IB_ERROR);
	CHECK(result.data[0] == 7 && result.mad_header.method == 0 && is_logged("4 tries"));
	CHECK_EQ(ibbbm_write_vpd(bbm, SILENT, MODULE, 1, SPARE, result.data), IB_ERROR);
}

static void both_dialects_give_the_same_form_of_response(void)
{
	for (uint16_t lid = SEND_DIALECT; lid <= GET_DIALECT; lid++) {
		ib_bbm_cha_vpd_t chassis;

		CHECK_EQ(ibbbm_read_vpd(bbm, lid, IBBBM_CHA_VPD_DEV_SEL, IBBBM_CHA_VPD_SIZE, IBBBM_CHA_VPD_OFFSET,
					(ib_bbm_vpd_t *)&chassis), IB_SUCCESS);
		CHECK(chassis.mad_header.method == VENDOR_GET_RESP && chassis.mad_header.status == 0);
		CHECK(chassis.mad_header.attr_id == cl_hton16(BBM_ATTR_READVPD) && chassis.vpd_device_selector == 0xa8);
		CHECK(chassis.bytes_num == cl_hton16(96) && chassis.offset == cl_hton16(0x9e));
		CHECK_EQ(cl_ntoh16(chassis.bm_sequence), bbm->bm_sequence);
		CHECK(chassis.temp_sensor_count > 0 && chassis.fan_count > 0 && chassis.fan_record[0]);
	}
}

static void long_writes_are_split(void)
{
	uint8_t data[600];
	ib_bbm_vpd_t result;

	for (size_t i = 0; i < sizeof data; i++)
		data[i] = i % 251;
	for (uint16_t lid = SEND_DIALECT; lid <= GET_DIALECT; lid++) {
		CHECK_EQ(ibbbm_write_vpd(bbm, lid, MODULE, sizeof data, SPARE, data), IB_SUCCESS);
		CHECK_EQ(ibbbm_read_vpd(bbm, lid, MODULE, 183, SPARE + 417, &result), IB_SUCCESS);
		CHECK(!memcmp(result.data, data + 417, 183));
	}
}

static void lengths_and_pointers_are_checked(void)
{
	ib_bbm_vpd_t result = { .data = { 7 } };
	ibbbm_t foreign = *bbm;

	CHECK_EQ(ibbbm_read_vpd(bbm, HEALTHY, MODULE, 184, 0, &result), IB_INVALID_PARAMETER);
	CHECK_EQ(ibbbm_read_vpd(bbm, HEALTHY, MODULE, 2, 0xffff, &result), IB_INVALID_PARAMETER);
	CHECK_EQ(ibbbm_write_vpd(bbm, HEALTHY, MODULE, 2, 0xffff, result.data), IB_INVALID_PARAMETER);
	CHECK_EQ(ibbbm_read_vpd(bbm, HEALTHY, MODULE, 1, 0, NULL), IB_INVALID_PARAMETER);
	CHECK_EQ(ibbbm_write_vpd(bbm, HEALTHY, MODULE, 1, 0, NULL), IB_INVALID_PARAMETER);
	CHECK_EQ(ibbbm_read_vpd(&foreign, HEALTHY, MODULE, 1, 0, &result), IB_INVALID_PARAMETER);
	CHECK(ibbbm_init(NULL) == IB_INVALID_PARAMETER && result.data[0] == 7);
}

static void a_refused_write_fails_and_a_refused_read_shows_its_status(void)
{
	ib_bbm_vpd_t result = { 0 };

	CHECK_EQ(ibbbm_write_vpd(bbm, PROTECTED, MODULE, 1, SPARE, result.data), IB_ERROR);
	for (uint16_t lid = SEND_DIALECT; lid <= GET_DIALECT; lid++) {
		CHECK_EQ(ibbbm_write_vpd(bbm, lid, 0x12, 1, 0, result.data), IB_ERROR);
		result.mad_header.status = 0;
		CHECK_EQ(ibbbm_read_vpd(bbm, lid, 0x12, 1, 0, &result), IB_ERROR);
		CHECK_EQ(ibis_get_mad_status(&result.mad_header), 0x441c);
	}
}

static void the_key_and_service_level_can_be_set(void)
{
	uint8_t byte = 9;

	bbm->b_key = 0x1234;
	CHECK_EQ(ibbbm_write_vpd(bbm, KEYED, MODULE, 1, SPARE, &byte), IB_SUCCESS);
	bbm->service_level = 16;
	CHECK(ibbbm_write_vpd(bbm, KEYED, MODULE, 1, SPARE, &byte) == IB_ERROR && is_logged("service level"));
	bbm->b_key = bbm->service_level = 0;
}

static void *write_and_read_own_bytes(void *number)
{
	for (uint8_t round = 0; round < 20; round++) {
		uint8_t data[] = { (uintptr_t)number, round };
		ib_bbm_vpd_t result;

		CHECK_EQ(ibbbm_write_vpd(bbm, HEALTHY, MODULE, 2, SPARE + 2 * data[0], data), IB_SUCCESS);
		CHECK_EQ(ibbbm_read_vpd(bbm, HEALTHY, MODULE, 2, SPARE + 2 * data[0], &result), IB_SUCCESS);
		CHECK(!memcmp(result.data, data, 2));
	}
	return NULL;
}

static void concurrent_callers_get_their_own_data(void)
{
	pthread_t threads[4];

	for (uintptr_t i = 0; i < 4; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, write_and_read_own_bytes, (void *)i), 0);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void destroy_releases_the_object_and_its_binding(void)
{
	osm_bind_handle_t handle = bbm->h_bind;

	ibbbm_destroy(bbm);
	ibbbm_destroy(bbm);
	ibbbm_destroy(NULL);
	CHECK_EQ(ibbbm_init(bbm), IB_INVALID_PARAMETER);
	CHECK_EQ(ibis_gsi_mad_ctrl_unbind(CTRL, handle), IB_INVALID_PARAMETER);
}

int main(void)
{
	int descriptors = open_descriptors();

	start(HASTY);
	RUN(an_object_is_initialised_then_bound_once);
	RUN(silence_on_the_first_call_is_an_error_after_four_tries);
	start(PATIENT);
	CHECK_EQ(ibbbm_bind(bbm), IB_SUCCESS);
	RUN(both_dialects_give_the_same_form_of_response);
	RUN(long_writes_are_split);
	RUN(lengths_and_pointers_are_checked);
	RUN(a_refused_write_fails_and_a_refused_read_shows_its_status);
	RUN(the_key_and_service_level_can_be_set);
	RUN(concurrent_callers_get_their_own_data);
	RUN(destroy_releases_the_object_and_its_binding);
	ibis_destroy();
	check_nothing_is_left(descriptors);
	return 0;
}
