/*
 * PortCounters round trips through iba_gsi_post_send. Each response's callback gets an element
 * and posts the next request, and each send callback puts its element.
 *
 * usage: iba-rate HOSTS WINDOW COUNT, with MADRIGAL_FABRIC or MADRIGAL_SIM set
 */
#include <iba/ib_gsi.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>

enum { PORT_COUNTERS = 0x12, PORT_SELECT = 1, PORT = 1, PATIENCE_SECONDS = 120 };

static IB_HANDLE service, pool;
static GSI_PORT port;
static uint32 hosts, window, count, posted, answered;
static sem_t done;

static void require(int is_true, const char *what)
{
	if (!is_true) {
		fprintf(stderr, "iba-rate: cannot %s. %s\n", what, iba_gsi_last_error());
		exit(1);
	}
}

/* A request's TID has its LID and a serial number. */
static void post_next(void)
{
	IBT_DGRM_ELEMENT *element;
	uint32 one = 1;

	require(iba_gsi_dgrm_pool_get(pool, &one, &element) == FSUCCESS, "get an element");
	element->PortGuid = port.PortGuid;
	element->RemoteLID = 1 + posted % hosts;
	element->RemoteQP = 1;
	element->RemoteQKey = QP1_WELL_KNOWN_Q_KEY;
	PERF_MAD *mad = (PERF_MAD *)GsiDgrmGetSendMad(element);
	MAD_SET_VERSION_INFO(mad, IB_BASE_VERSION, MCLASS_PERF, IB_PERF_CLASS_VERSION);
	MAD_SET_METHOD_TYPE(mad, MMTHD_GET);
	MAD_SET_ATTRIB_ID(mad, PORT_COUNTERS);
	MAD_SET_TRANSACTION_ID(mad, (uint32)element->RemoteLID << 16 | (posted++ & 0xff) << 8);
	mad->PerfData[PORT_SELECT] = PORT;
	require(iba_gsi_post_send(service, element) == FSUCCESS, "post");
}

static void on_sent(void *context, IBT_DGRM_ELEMENT *list)
{
	(void)context;
	require(list->Element.Status == FSUCCESS && iba_gsi_dgrm_pool_put(list) == FSUCCESS, "send");
}

static FSTATUS on_receive(void *context, IBT_DGRM_ELEMENT *response)
{
	PERF_MAD *mad = (PERF_MAD *)GsiDgrmGetRecvMad(response);

	(void)context;
	require(mad->common.u.NS.Status.AsReg16 == 0 && mad->PerfData[PORT_SELECT] == PORT &&
		mad->common.TransactionID >> 16 == response->RemoteLID, "accept a response");
	if (++answered == count)
		sem_post(&done);
	while (posted < count && posted - answered < window)
		post_next();
	return FCOMPLETED;
}

int main(int argc, char **argv)
{
	uint32 size = IB_MAD_BLOCK_SIZE, one = 1;
	struct timespec start, end, deadline = { time(NULL) + PATIENCE_SECONDS, 0 };

	if (argc != 4 || !(hosts = atoi(argv[1])) || !(window = atoi(argv[2])) || !(count = atoi(argv[3]))) {
		fputs("usage: iba-rate HOSTS WINDOW COUNT\n", stderr);
		return 2;
	}
	sem_init(&done, 0, 0);
	require(iba_gsi_register_class(MCLASS_PERF, IB_PERF_CLASS_VERSION, GSI_REGISTER_NONE, FALSE, NULL,
				       on_sent, on_receive, &service) == FSUCCESS, "register");
	require(iba_gsi_query_ports(service, &port, &one) == FSUCCESS, "find the one port");
	/* A response may come before its request's send callback. */
	require(iba_gsi_create_dgrm_pool(service, 2 * window, 1, &size, 0, &pool) == FSUCCESS, "make a pool");

	clock_gettime(CLOCK_MONOTONIC, &start);
	/* The first response fills the window, so that only the callbacks' thread counts. */
	post_next();
	require(sem_timedwait(&done, &deadline) == 0, "get every response");
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("per_second=%.0f\n", count / (end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9));
	return iba_gsi_deregister_class(service) || iba_gsi_destroy_dgrm_pool(pool);
}
