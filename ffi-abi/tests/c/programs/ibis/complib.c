/* The helpers of OpenSM's that IBIS's clients use. */
#include "fabric.h"

static cl_event_t event;

static void *signal_soon(void *counter)
{
	usleep(10000);
	CHECK_EQ(cl_atomic_add(counter, 5), 6);
	cl_event_signal(&event);
	return NULL;
}

static void an_event_ends_one_wait(void)
{
	atomic32_t counter = 0;
	pthread_t thread;

	cl_event_construct(&event);
	cl_event_destroy(&event);
	CHECK_EQ(cl_event_init(&event, FALSE), CL_SUCCESS);
	CHECK_EQ(cl_atomic_inc(&counter), 1);
	CHECK(!pthread_create(&thread, NULL, signal_soon, (void *)&counter));
	CHECK_EQ(cl_event_wait_on(&event, EVENT_NO_TIMEOUT, TRUE), CL_SUCCESS);
	CHECK_EQ(cl_atomic_dec(&counter), 5);
	CHECK_EQ(cl_event_wait_on(&event, 0, TRUE), CL_TIMEOUT);
	pthread_join(thread, NULL);
	cl_event_destroy(&event);
}

static void a_manual_event_stays_until_it_is_reset(void)
{
	struct timeval before, after, waited;

	cl_event_init(&event, TRUE);
	cl_event_signal(&event);
	CHECK_EQ(cl_event_wait_on(&event, 0, FALSE), CL_SUCCESS);
	CHECK_EQ(cl_event_wait_on(&event, 0, FALSE), CL_SUCCESS);
	cl_event_reset(&event);
	gettimeofday(&before, NULL);
	CHECK_EQ(cl_event_wait_on(&event, 1050000, FALSE), CL_TIMEOUT);
	gettimeofday(&after, NULL);
	timersub(&after, &before, &waited);
	CHECK(waited.tv_sec * 1000000 + waited.tv_usec >= 1050000);
	cl_event_destroy(&event);
}

static void an_smp_is_logged_whatever_its_hop_count(void)
{
	uint8_t path[IB_SUBNET_PATH_HOPS_MAX] = { 0, 1, 19 };
	ib_smp_t smp;

	start(PATIENT);
	ib_smp_init_new(&smp, IB_MAD_METHOD_GET, 0, IB_MAD_ATTR_PORT_INFO, cl_hton32(3), 2, 0, path, 0xffff, 0xffff);
	osm_dump_dr_smp(&IbisObj.log, &smp, OSM_LOG_ERROR);
	CHECK(is_logged("attribute 0x0015, modifier 0x3, path 0,1,19\n"));
	memset(&smp, 0xff, sizeof smp);
	osm_dump_dr_smp(&IbisObj.log, &smp, OSM_LOG_ERROR);
	CHECK(is_logged(",255,255\n"));
	ibis_destroy();
}

int main(void)
{
	RUN(an_event_ends_one_wait);
	RUN(a_manual_event_stays_until_it_is_reset);
	RUN(an_smp_is_logged_whatever_its_hop_count);
	return 0;
}
