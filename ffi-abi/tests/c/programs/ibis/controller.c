/* Set-up, controllers, bindings and callbacks. */
#include <pthread.h>

#include "requests.h"

struct seen {
	atomic_int count;
	osm_madw_t madw;
	ib_smp_t mad;
};

static void record(void *context, void *data)
{
	struct seen *seen = context;

	seen->madw = *(osm_madw_t *)data;
	seen->mad = *osm_madw_get_smp_ptr(data);
	seen->count++;
}

static void watch(ibis_gsi_mad_ctrl_t *ctrl, uint8_t class, uint16_t attribute, struct seen *seen)
{
	CHECK_EQ(ibis_gsi_mad_ctrl_set_class_attr_cb(ctrl, class, attribute, record, seen), IB_SUCCESS);
}

static void send_to(osm_bind_handle_t handle, uint16_t lid)
{
	CHECK_EQ(osm_vendor_send(handle, perf_request(handle, lid), TRUE), IB_SUCCESS);
}

static void init(ibis_gsi_mad_ctrl_t *ctrl)
{
	CHECK_EQ(ibis_gsi_mad_ctrl_init(ctrl, &IbisObj.mad_pool, IbisObj.p_vendor, &IbisObj.log, &IbisObj.disp),
		 IB_SUCCESS);
}

static void calls_before_init_fail(void)
{
	osm_bind_handle_t handle = NULL;
	ibis_gsi_mad_ctrl_t ctrl;

	ibis_construct();
	ibis_gsi_mad_ctrl_construct(&ctrl);
	CHECK(!IbisObj.initialized && !ibis_gsi_mad_ctrl_is_inited(&ctrl) && !ibis_gsi_mad_ctrl_is_inited(NULL));
	CHECK_EQ(ibis_gsi_mad_ctrl_init(&ctrl, NULL, NULL, NULL, NULL), IB_ERROR);
	CHECK_EQ(ibis_gsi_mad_ctrl_bind(CTRL, 4, 1, &handle), IB_ERROR);
	CHECK_EQ(ibis_init(NULL, 0), IB_INVALID_PARAMETER);
	CHECK_EQ(ibis_set_port(1), 1);
	ibis_gsi_mad_ctrl_destroy(&ctrl);
	ibis_destroy();
}

static void set_up_fills_the_object_and_lists_ports_with_their_numbers(void)
{
	ibis_port_info_t ports[GUID_ARRAY_SIZE];
	uint32_t count;

	CHECK(IbisObj.initialized && IbisObj.p_opt == &options && IbisObj.p_vendor && CTRL->p_ibis == &IbisObj);
	CHECK(ibis_get_gsi_mad_ctrl() == CTRL && ibis_gsi_mad_ctrl_is_inited(CTRL) && CTRL->p_log == &IbisObj.log);
	CHECK(cl_ntoh64(ibis_get_tid()) == 2 && IbisObj.trans_id == 2);
	CHECK_EQ(ibis_init(&options, 0), IB_ERROR);
	CHECK_EQ(ibis_get_ports_status(&count, ports), IB_SUCCESS);
	CHECK(count == 1 && ports[0].lid == OWN && ports[0].port_num == 1 && ports[0].link_state == IB_LINK_ACTIVE);
	CHECK(ibis_set_port(7) == 1 && ibis_get_port() == 0 && is_logged("no local port has GUID"));
	CHECK(ibis_set_port(ports[0].port_guid) == 0 && IbisObj.port_guid == ports[0].port_guid);
	osm_log(&IbisObj.log, OSM_LOG_ERROR, "loud %d\n", 1);
	osm_log(&IbisObj.log, OSM_LOG_DEBUG, "quiet\n");
	CHECK(is_logged("loud 1") && !is_logged("quiet"));
}

static void a_response_has_its_requests_context_and_tid(void)
{
	osm_bind_handle_t handle = bound(CTRL, IB_MCLASS_PERF);
	osm_madw_t *madw = perf_request(handle, HEALTHY);
	static struct seen seen;

	watch(CTRL, IB_MCLASS_PERF, CLASS_PORT_INFO, &seen);
	madw->context.raw[3] = 42;
	osm_madw_get_mad_ptr(madw)->trans_id = 0x1122334455667788;
	CHECK_EQ(osm_vendor_send(handle, madw, TRUE), IB_SUCCESS);
	AWAIT(seen.count == 1);
	CHECK(seen.madw.status == IB_SUCCESS && seen.madw.context.raw[3] == 42 && seen.madw.h_bind == handle);
	CHECK(seen.mad.method == IB_MAD_METHOD_GET_RESP && seen.mad.trans_id == 0x1122334455667788);
	CHECK(seen.madw.mad_addr.dest_lid == cl_hton16(HEALTHY) && seen.madw.mad_size == 256);
}

static void a_timeout_comes_as_the_request_with_its_status_set(void)
{
	static struct seen seen;

	watch(CTRL, IB_MCLASS_PERF, CLASS_PORT_INFO, &seen);
	send_to(bound(CTRL, IB_MCLASS_PERF), SILENT);
	AWAIT(seen.count == 1);
	CHECK(seen.madw.status == IB_TIMEOUT && seen.mad.method == IB_MAD_METHOD_GET);
}

static void the_latest_callback_wins_and_both_subnet_classes_share_it(void)
{
	osm_bind_handle_t handle = bound(CTRL, IB_MCLASS_SUBN_DIR);
	osm_madw_t *madw = request(handle, IB_LID_PERMISSIVE, IB_MCLASS_SUBN_DIR, 0x11);
	ib_smp_t *smp = osm_madw_get_smp_ptr(madw);
	static struct seen replaced, latest;

	watch(CTRL, IB_MCLASS_SUBN_LID, 0x11, &replaced);
	watch(CTRL, IB_MCLASS_SUBN_DIR, 0x11, &latest);
	watch(CTRL, IB_MCLASS_SUBN_DIR, 0xffff, &replaced);
	smp->dr_slid = smp->dr_dlid = IB_LID_PERMISSIVE;
	smp->hop_count = smp->initial_path[1] = 1;
	CHECK_EQ(osm_vendor_send(handle, madw, TRUE), IB_SUCCESS);
	AWAIT(latest.count == 1);
	CHECK(latest.mad.data[2] == 2 /* a switch */ && ibis_get_mad_status((ib_mad_t *)&latest.mad) == 0);
	CHECK_EQ(osm_vendor_send(handle, request(handle, HEALTHY, IB_MCLASS_SUBN_LID, 0x11), TRUE), IB_SUCCESS);
	AWAIT(latest.count == 2);
	CHECK_EQ(replaced.count, 0);
}

static void controllers_are_independent_and_destroy_releases_everything(void)
{
	ibis_gsi_mad_ctrl_t doomed, kept;
	static struct seen by_doomed, by_kept;

	init(&doomed);
	osm_bind_handle_t doomed_handle = bound(&doomed, IB_MCLASS_PERF);
	watch(&doomed, IB_MCLASS_PERF, CLASS_PORT_INFO, &by_doomed);
	osm_madw_t *unanswered = perf_request(doomed_handle, SILENT);
	unanswered->timeout = PATIENT;
	CHECK_EQ(osm_vendor_send(doomed_handle, unanswered, TRUE), IB_SUCCESS);

	init(&kept);
	osm_bind_handle_t handle = bound(&kept, IB_MCLASS_PERF);
	watch(&kept, IB_MCLASS_PERF, CLASS_PORT_INFO, &by_kept);
	CHECK_EQ(ibis_gsi_mad_ctrl_unbind(&doomed, handle), IB_INVALID_PARAMETER);
	ibis_gsi_mad_ctrl_destroy(&doomed);
	CHECK(!ibis_gsi_mad_ctrl_is_inited(&doomed) && ibis_gsi_mad_ctrl_is_inited(&kept));
	CHECK(!osm_mad_pool_get(&IbisObj.mad_pool, doomed_handle, 256, NULL));
	send_to(handle, HEALTHY);
	AWAIT(by_kept.count == 1);
	CHECK_EQ(by_doomed.count, 0);
	ibis_gsi_mad_ctrl_destroy(&kept);
}

static void unbind_own_handle(void *context, void *data)
{
	CHECK_EQ(ibis_gsi_mad_ctrl_unbind(CTRL, osm_madw_get_bind_handle(data)), IB_SUCCESS);
	record(context, data);
}

static void a_callback_can_unbind_and_unbinding_frees_the_client_id(void)
{
	osm_bind_handle_t handle = bound(CTRL, IB_MCLASS_PERF);
	static struct seen seen;

	CHECK(!ibis_gsi_mad_ctrl_set_class_attr_cb(CTRL, IB_MCLASS_PERF, CLASS_PORT_INFO, unbind_own_handle, &seen));
	send_to(handle, HEALTHY);
	AWAIT(seen.count == 1);
	CHECK_EQ(ibis_gsi_mad_ctrl_unbind(CTRL, handle), IB_INVALID_PARAMETER);
	for (int i = 0; i < 300; i++)
		CHECK_EQ(ibis_gsi_mad_ctrl_unbind(CTRL, bound(CTRL, IB_MCLASS_PERF)), IB_SUCCESS);
}

static struct seen by_threads;

static void *replace_and_send(void *handle)
{
	for (int i = 0; i < 25; i++) {
		watch(CTRL, IB_MCLASS_PERF, CLASS_PORT_INFO, &by_threads);
		send_to(handle, HEALTHY);
	}
	return NULL;
}

static void threads_can_replace_callbacks_while_responses_arrive(void)
{
	osm_bind_handle_t handle = bound(CTRL, IB_MCLASS_PERF);
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, replace_and_send, handle), 0);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	AWAIT(by_threads.count == 100);
}

static void bad_arguments_are_refused(void)
{
	osm_bind_handle_t handle = bound(CTRL, IB_MCLASS_PERF), taken = handle, none = NULL;
	osm_mad_pool_t *pool = &IbisObj.mad_pool;
	osm_madw_t *madw = perf_request(handle, HEALTHY), foreign = *madw;

	CHECK(ibis_gsi_mad_ctrl_bind(CTRL, 4, 1, &taken) == IB_ERROR && taken == handle);
	CHECK_EQ(ibis_gsi_mad_ctrl_bind(CTRL, 4, 1, NULL), IB_INVALID_PARAMETER);
	CHECK_EQ(ibis_gsi_mad_ctrl_bind(NULL, 4, 1, &none), IB_INVALID_PARAMETER);
	CHECK_EQ(ibis_gsi_mad_ctrl_set_class_attr_cb(CTRL, 4, 1, NULL, NULL), IB_INVALID_PARAMETER);
	CHECK_EQ(ibis_get_ports_status(NULL, NULL), IB_INVALID_PARAMETER);
	CHECK(!osm_mad_pool_get(pool, handle, 23, NULL) && !osm_mad_pool_get(pool, handle, UINT32_MAX, NULL));
	CHECK(!osm_mad_pool_get(NULL, handle, 256, NULL) && !osm_mad_pool_get(pool, NULL, 256, NULL));
	CHECK_EQ(osm_vendor_send(handle, &foreign, TRUE), IB_INVALID_PARAMETER);
	CHECK_EQ(osm_vendor_send(handle, NULL, TRUE), IB_INVALID_PARAMETER);
	CHECK_EQ(osm_mad_pool_get_outstanding(pool), 1);
	osm_mad_pool_put(pool, madw);
	osm_mad_pool_put(pool, madw);
	CHECK_EQ(osm_vendor_send(handle, madw, TRUE), IB_INVALID_PARAMETER);
	CHECK_EQ(osm_vendor_send(&foreign, perf_request(handle, HEALTHY), TRUE), IB_INVALID_PARAMETER);
	CHECK_EQ(osm_vendor_send(handle, request(handle, HEALTHY, IB_MCLASS_BM, 1), TRUE), IB_INVALID_PARAMETER);
	CHECK_EQ(osm_vendor_send(handle, request(handle, HEALTHY, IB_MCLASS_PERF, 0x77), TRUE), IB_ERROR);
	CHECK(is_logged("no callback") && osm_mad_pool_get_outstanding(pool) == 0);
}

int main(void)
{
	int descriptors = open_descriptors();

	RUN(calls_before_init_fail);
	start(PATIENT);
	RUN(set_up_fills_the_object_and_lists_ports_with_their_numbers);
	RUN(a_response_has_its_requests_context_and_tid);
	RUN(a_timeout_comes_as_the_request_with_its_status_set);
	RUN(the_latest_callback_wins_and_both_subnet_classes_share_it);
	RUN(controllers_are_independent_and_destroy_releases_everything);
	RUN(a_callback_can_unbind_and_unbinding_frees_the_client_id);
	RUN(threads_can_replace_callbacks_while_responses_arrive);
	RUN(bad_arguments_are_refused);
	ibis_destroy();
	CHECK(!IbisObj.initialized && !ibis_gsi_mad_ctrl_is_inited(CTRL));
	check_nothing_is_left(descriptors);
	return 0;
}
