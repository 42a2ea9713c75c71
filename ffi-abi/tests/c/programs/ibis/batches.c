/* Blocking batches, and the register client that is built on them. */
#include <ibcr.h>

#include "requests.h"

/* A register that a simulated adapter has. */
#define REGISTER 0x10120

static osm_bind_handle_t perf;
static ibcr_t *cr;

static void each_request_has_a_result_and_one_failure_fails_the_batch(void)
{
	osm_madw_t *madws[] = { perf_request(perf, HEALTHY), perf_request(perf, SILENT),
				request(perf, HEALTHY, IB_MCLASS_PERF, 0x77), perf_request(perf, 0) };
	ib_api_status_t statuses[4];
	ib_mad_t results[4], zero = { 0 };

	memset(results, 0xff, sizeof results);
	CHECK_EQ(ibis_gsi_send_sync_mad_batch_status(CTRL, perf, 4, madws, sizeof *results, (uint8_t *)results, statuses),
		 IB_ERROR);
	CHECK(statuses[0] == IB_SUCCESS && results[0].method == IB_MAD_METHOD_GET_RESP);
	CHECK(statuses[1] == IB_TIMEOUT && !memcmp(&results[1], &zero, sizeof zero));
	CHECK(statuses[2] == IB_REMOTE_ERROR && results[2].status == IB_MAD_STATUS_UNSUP_METHOD_ATTR);
	CHECK(statuses[3] == IB_INVALID_PARAMETER && !memcmp(&results[3], &zero, sizeof zero));
	/* A batch of one waits for all of its tries. */
	CHECK(is_logged("4 tries"));
}

static void busy_agents_are_retried_and_redirects_followed(void)
{
	osm_madw_t *madws[] = { perf_request(perf, BUSY), perf_request(perf, REDIRECTED) };
	ib_mad_t results[2];

	CHECK(!ibis_gsi_mad_ctrl_set_class_attr_cb(CTRL, IB_MCLASS_PERF, 1, ibis_gsi_sync_mad_batch_callback, NULL));
	CHECK_EQ(ibis_gsi_send_sync_mad_batch(CTRL, perf, 2, madws, sizeof *results, (uint8_t *)results), IB_SUCCESS);
	for (int i = 0; i < 2; i++)
		CHECK(results[i].method == IB_MAD_METHOD_GET_RESP && results[i].status == 0);
}

static void a_batch_of_thousands_ends_with_each_response_in_its_slot(void)
{
	enum { COUNT = 5500 };
	static osm_madw_t *madws[COUNT];
	static ib_mad_t results[COUNT];

	for (int i = 0; i < COUNT; i++) {
		madws[i] = perf_request(perf, 10 + i % 4);
		osm_madw_get_mad_ptr(madws[i])->trans_id = i;
	}
	CHECK_EQ(ibis_gsi_send_sync_mad_batch(CTRL, perf, COUNT, madws, sizeof *results, (uint8_t *)results), IB_SUCCESS);
	for (int i = 0; i < COUNT; i++)
		CHECK(results[i].trans_id == (uint64_t)i && results[i].method == IB_MAD_METHOD_GET_RESP);
}

static void any_response_method_is_kept_and_the_copy_is_bounded(void)
{
	osm_bind_handle_t sa = bound(CTRL, IB_MCLASS_SUBN_ADM);
	osm_madw_t *madw = request(sa, OWN, IB_MCLASS_SUBN_ADM, 0x11);
	uint8_t table[8192];
	int records = 0;

	memset(table, 0xff, sizeof table);
	osm_madw_get_mad_ptr(madw)->method = IB_MAD_METHOD_GETTABLE;
	CHECK_EQ(ibis_gsi_send_sync_mad_batch(CTRL, sa, 1, &madw, sizeof table, table), IB_SUCCESS);
	for (uint8_t *record = table + 56; record[1]; record += 112)
		records++;
	CHECK(table[3] == IB_MAD_METHOD_GETTABLE_RESP && records > 16 && table[sizeof table - 1] == 0);
}

static void a_refused_batch_leaves_its_mads_with_the_caller(void)
{
	osm_madw_t *madw = perf_request(perf, HEALTHY), *twice[] = { madw, madw }, *with_null[] = { madw, NULL };
	uint8_t result = 7;

	CHECK_EQ(ibis_gsi_send_sync_mad_batch(CTRL, perf, 2, twice, 0, &result), IB_INVALID_PARAMETER);
	CHECK_EQ(ibis_gsi_send_sync_mad_batch(CTRL, perf, 2, with_null, 0, &result), IB_INVALID_PARAMETER);
	CHECK_EQ(ibis_gsi_send_sync_mad_batch(CTRL, perf, 2, twice, SIZE_MAX / 2 + 1, &result), IB_INVALID_PARAMETER);
	CHECK_EQ(ibis_gsi_send_sync_mad_batch(CTRL, perf, 1, NULL, 1, &result), IB_INVALID_PARAMETER);
	CHECK_EQ(ibis_gsi_send_sync_mad_batch(CTRL, NULL, 1, &madw, 1, &result), IB_INVALID_PARAMETER);
	CHECK_EQ(ibis_gsi_send_sync_mad_batch(NULL, perf, 1, &madw, 1, &result), IB_INVALID_PARAMETER);
	CHECK_EQ(result, 7);
	CHECK_EQ(ibis_gsi_send_sync_mad_batch(CTRL, perf, 1, &madw, 256, NULL), IB_SUCCESS);
	CHECK_EQ(osm_mad_pool_get_outstanding(&IbisObj.mad_pool), 0);
}

static void registers_are_written_and_read_back(void)
{
	uint16_t lids[] = { HEALTHY, 10, 11 };
	ib_cr_space_t results[3];

	CHECK_EQ(ibcr_multi_write(cr, 3, lids, 0x11223344, REGISTER), IB_SUCCESS);
	CHECK_EQ(ibcr_write(cr, 10, 5, REGISTER), IB_SUCCESS);
	CHECK_EQ(ibcr_multi_read(cr, 3, lids, REGISTER, results), IB_SUCCESS);
	for (int i = 0; i < 3; i++)
		CHECK_EQ(cl_ntoh32(results[i].data[0]), i == 1 ? 5 : 0x11223344);
	options.v_key = 0x0102;
	/* Above 0x7fffff the MAD has another form, but the value is in the same place. */
	CHECK_EQ(ibcr_write(cr, HEALTHY, 6, 0x900000), IB_SUCCESS);
	CHECK_EQ(ibcr_read(cr, HEALTHY, 0x900000, results), IB_SUCCESS);
	CHECK_EQ(cl_ntoh32(results[0].data[0]), 6);
	CHECK_EQ(cl_ntoh32(results[0].mad_header.attr_mod), 0x00810000);
	CHECK_EQ(ibcr_read(cr, HEALTHY, 0xf0014, results), IB_SUCCESS);
	CHECK(results->mad_header.attr_mod == cl_hton32(0x0f010014) && results->vendor_key == cl_hton64(0x0102));
	CHECK_EQ(cl_ntoh32(results->data[0]) >> 16, 0xa0);
}

static void a_mad_that_expects_no_response_is_sent(void)
{
	osm_madw_t *madw = request(cr->h_bind, HEALTHY, CR_CLASS, CR_ATTR_50);
	ib_cr_space_t *mad = (ib_cr_space_t *)madw->p_mad, result;

	mad->mad_header.method = VENDOR_SET;
	mad->mad_header.attr_mod = cl_hton32(0x01010120);
	mad->data[0] = cl_hton32(77);
	CHECK_EQ(osm_vendor_send(cr->h_bind, madw, FALSE), IB_SUCCESS);
	CHECK(ibcr_read(cr, HEALTHY, REGISTER, &result) == IB_SUCCESS && result.data[0] == cl_hton32(77));
}

static void register_calls_check_the_address_and_every_response(void)
{
	uint16_t lids[IBCR_MULTI_MAX + 1] = { HEALTHY, LACKS_REGISTER };
	ib_cr_space_t results[2];

	CHECK_EQ(ibcr_multi_write(cr, 2, lids, 1, REGISTER), 0x1c);
	CHECK_EQ(ibcr_multi_read(cr, 2, lids, REGISTER, results), IB_ERROR);
	CHECK(results[0].data[0] == cl_hton32(1) && ibis_get_mad_status(&results[1].mad_header) == 0x1c);
	CHECK_EQ(ibcr_read(cr, HEALTHY, 0x1000000 | REGISTER, results), IB_INVALID_PARAMETER);
	CHECK_EQ(ibcr_write(cr, HEALTHY, 1, REGISTER + 1), IB_INVALID_PARAMETER);
	CHECK_EQ(ibcr_multi_write(cr, IBCR_MULTI_MAX + 1, lids, 1, REGISTER), IB_ERROR);
	CHECK_EQ(ibcr_multi_write(cr, 1, NULL, 1, REGISTER), IB_INVALID_PARAMETER);
	CHECK_EQ(ibcr_read(cr, HEALTHY, REGISTER, NULL), IB_INVALID_PARAMETER);
	CHECK_EQ(ibcr_read(NULL, HEALTHY, REGISTER, results), IB_INVALID_PARAMETER);
}

static void an_unanswered_register_write_fails_and_is_not_repeated(void)
{
	ib_cr_space_t result;

	start(HASTY);
	CHECK_EQ(ibcr_write(cr, SILENT, 1, REGISTER), IB_ERROR);
	CHECK(is_logged("not bound"));
	CHECK_EQ(ibcr_bind(cr), IB_SUCCESS);
	CHECK(ibcr_write(cr, SILENT, 1, REGISTER) == IB_ERROR && is_logged("1 try"));
	CHECK(ibcr_read(cr, SILENT, REGISTER, &result) == IB_ERROR && result.mad_header.trans_id == 0);
}

int main(void)
{
	int descriptors = open_descriptors();

	start(PATIENT);
	perf = bound(CTRL, IB_MCLASS_PERF);
	cr = ibcr_construct();
	CHECK(cr && ibcr_init(cr) == IB_SUCCESS && ibcr_bind(cr) == IB_SUCCESS);
	RUN(each_request_has_a_result_and_one_failure_fails_the_batch);
	RUN(busy_agents_are_retried_and_redirects_followed);
	RUN(a_batch_of_thousands_ends_with_each_response_in_its_slot);
	RUN(any_response_method_is_kept_and_the_copy_is_bounded);
	RUN(a_refused_batch_leaves_its_mads_with_the_caller);
	RUN(registers_are_written_and_read_back);
	RUN(a_mad_that_expects_no_response_is_sent);
	RUN(register_calls_check_the_address_and_every_response);
	RUN(an_unanswered_register_write_fails_and_is_not_repeated);
	ibcr_destroy(cr);
	ibis_destroy();
	check_nothing_is_left(descriptors);
	return 0;
}
