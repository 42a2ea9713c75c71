/*
 * What programs rely on libibumad and the kernel for, one scenario at a time:
 *
 *     contract SCENARIO NEAR_LID FAR_LID
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <infiniband/umad.h>

#define CHECK(condition) \
	((condition) ? (void)0 : \
		       (fprintf(stderr, "line %d: %s (%m)\n", __LINE__, #condition), exit(1)))

/* Later than Debian 12's header. */
struct pair {
	char smi_name[UMAD_CA_NAME_LEN];
	uint32_t smi_port;
	char gsi_name[UMAD_CA_NAME_LEN];
	uint32_t gsi_port;
};
int open_smi_port(const char *, int) __asm__("umad_open_smi_port");
int get_pairs(struct pair *, size_t) __asm__("umad_get_smi_gsi_pairs");
int get_pair(const char *, uint8_t, struct pair *, unsigned) __asm__("umad_get_smi_gsi_pair_by_ca_name");

enum { CLASS = 0x35, GET = 0x01, SEND = 0x03, GET_RESP = 0x81, PATIENCE = 60000 };
enum { MAD = 256, DATA = 40, LONG = 300000, IS_SM = 2 };

struct end {
	int port, agent;
};

struct message {
	ib_user_mad_t header;
	uint8_t mad[DATA + LONG];
};

static const char *near_lid, *far_lid;
static uint8_t oui[3] = { 0x00, 0x14, 0x05 };
static long serves[16 / sizeof(long)] = { 1 << GET | 1 << SEND };
static _Thread_local struct message in, out;

static struct end open_end(const char *node, int rmpp, long *methods)
{
	setenv("MADRIGAL_NODE", node, 1);
	struct end end = { .port = umad_open_port(NULL, 0) };
	CHECK(end.port >= 0);
	CHECK((end.agent = umad_register_oui(end.port, CLASS, rmpp, oui, methods)) >= 0);
	return end;
}

static uint32_t tid_of(const struct message *message)
{
	uint32_t tid;

	memcpy(&tid, message->mad + 12, 4);
	return ntohl(tid);
}

/* Past one packet it is an RMPP message. */
static int ask(struct end end, int method, uint32_t tid, int length, int timeout, int retries)
{
	memset(&out, 0, sizeof(out.header) + DATA);
	memcpy(out.mad, (uint8_t[]){ 1, CLASS, 1, method }, 4);
	memcpy(out.mad + 12, &(uint32_t){ htonl(tid) }, 4);
	memcpy(out.mad + 37, oui, 3);
	if (length > MAD)
		memcpy(out.mad + 24, (uint8_t[]){ 1, 1, 1 }, 3);
	for (int i = DATA; i < length; i++)
		out.mad[i] = i % 251;
	umad_set_addr(&out, atoi(far_lid), 1, 5, 0x80010000);
	return umad_send(end.port, end.agent, &out, length, timeout, retries);
}

static int receive(struct end end, int status)
{
	int length = sizeof(in.mad);

	CHECK(umad_recv(end.port, &in, &length, PATIENCE) == end.agent);
	CHECK(umad_status(&in) == status);
	for (int i = DATA; i < length; i++)
		CHECK(in.mad[i] == i % 251);
	return length;
}

static void echo(struct end end, int length)
{
	in.mad[3] = GET_RESP;
	CHECK(umad_send(end.port, end.agent, &in, length, 0, 3) == 0);
}

static void check_quiet(struct end end)
{
	CHECK(umad_recv(end.port, &in, &(int){ MAD }, 0) == -EWOULDBLOCK && errno == EWOULDBLOCK);
	CHECK(umad_recv(end.port, &in, &(int){ MAD }, 20) == -ETIMEDOUT && errno == ETIMEDOUT);
	CHECK(umad_poll(end.port, 0) == -ETIMEDOUT);
}

static void devices(void)
{
	struct umad_device_node *list = umad_get_ca_device_list();
	struct pair pairs[2];
	umad_port_t port;
	__be64 guids[2];

	CHECK(list && !list->next && umad_get_port(list->ca_name, 1, &port) == 0);
	CHECK(port.base_lid == (unsigned)atoi(near_lid) && port.pkeys[0] == 0xffff);
	CHECK(be64toh(port.gid_prefix) == 0xfe80ull << 48 && !strcmp(port.link_layer, "InfiniBand"));
	CHECK(umad_get_ca_portguids(NULL, guids, 2) == 2 && !guids[0] && guids[1] == port.port_guid);
	CHECK(umad_get_ca_portguids(NULL, guids, 1) == -ENOMEM);
	CHECK(get_pairs(pairs, 2) == 1 && !strcmp(pairs[0].gsi_name, list->ca_name));
	CHECK(get_pair(NULL, 0, pairs + 1, 1) == 0 && pairs[1].smi_port == 1);
	CHECK(get_pair("mlx5_0", 0, pairs, 1) == 1 && umad_open_port("mlx5_0", 1) == -ENODEV);
	CHECK(umad_open_port(NULL, 9) == -ENODEV && open_smi_port(pairs[1].smi_name, 1) >= 0);
	CHECK(umad_release_port(&port) == 0);
	umad_free_ca_device_list(list);
}

/* The near node has 9 ports, and the far one 10. */
static void ports(void)
{
	umad_ca_t ca;

	CHECK(umad_get_ca(NULL, &ca) == 0 && ca.numports == 9 && ca.ports[9]->portnum == 9);
	CHECK(umad_release_ca(&ca) == 0);
	setenv("MADRIGAL_NODE", far_lid, 1);
	CHECK(umad_get_ca(NULL, &ca) < 0);
}

static void agents(void)
{
	struct end first = open_end(far_lid, 0, serves), second = open_end(far_lid, 0, NULL);
	struct umad_reg_attr attributes = { .mgmt_class = CLASS, .oui = 1, .flags = 6 };

	CHECK(umad_register_oui(first.port, CLASS, 0, oui, serves) == -EPERM && errno == EINVAL);
	CHECK(umad_register_oui(second.port, CLASS, 0, oui, serves) == -EPERM && errno == EINVAL);
	CHECK(umad_unregister(first.port, first.agent) == 0 && umad_unregister(first.port, 0) < 0);
	CHECK(umad_register_oui(second.port, CLASS, 0, oui, serves) == 1);
	CHECK(umad_register(first.port, 0x04, 1, 1, NULL) == -EPERM);
	CHECK(umad_register2(first.port, &attributes, &(uint32_t){ 0 }) == EINVAL);
	CHECK(attributes.flags == UMAD_USER_RMPP);
	for (int agent = 0; agent < 32; agent++)
		CHECK(umad_register(first.port, 0x04, 1, 0, NULL) == agent);
	CHECK(umad_register(first.port, 0x04, 1, 0, NULL) == -EPERM && errno == ENOMEM);
	CHECK(ask(first, GET, 1, 35, 0, 0) == -EIO && ask(first, GET, 1, MAD + 1, 0, 0) == -EIO);
	CHECK(umad_close_port(first.port) == 0 && ask(first, GET, 1, MAD, 0, 0) == -EIO);
	CHECK(umad_recv(first.port, &in, &(int){ MAD }, -1) < 0 && umad_poll(-1, -1) < 0);
}

static void timeouts(void)
{
	struct end server = open_end(far_lid, 0, serves), client = open_end(near_lid, 0, NULL);

	CHECK(ask(client, GET, 7, MAD, 10, 2) == 0);
	CHECK(ask(client, GET, 7, MAD, 10, 2) == -EIO && errno == EINVAL);
	CHECK(receive(client, ETIMEDOUT) == 24 && tid_of(&in) == 7 && in.mad[3] == GET);
	for (int try = 0; try < 3; try++)
		CHECK(receive(server, 0) == MAD && tid_of(&in) == 7);
	CHECK(ntohs(in.header.addr.lid) == atoi(near_lid) && in.header.addr.sl == 5);

	/* Neither a late response nor a repeated one is delivered. */
	echo(server, MAD);
	CHECK(ask(client, GET, 8, MAD, PATIENCE, 0) == 0 && receive(server, 0) == MAD);
	echo(server, MAD);
	echo(server, MAD);
	CHECK(receive(client, 0) == MAD && tid_of(&in) == 8);
	check_quiet(client);
	check_quiet(server);

	/* libibmad waits just as long as its request does, and needs the notice. */
	CHECK(ask(client, GET, 9, MAD, 5, 0) == 0);
	CHECK(umad_recv(client.port, &in, &(int){ MAD }, 5) == client.agent);
}

/* One thread plays both ends, so each transfer must advance while its sender is away. */
static void rmpp(void)
{
	struct end server = open_end(far_lid, 1, serves), client = open_end(near_lid, 1, NULL);
	int length = MAD;

	CHECK(ask(client, GET, 7, DATA + LONG, PATIENCE, 3) == 0);
	CHECK(receive(server, 0) == DATA + LONG);
	echo(server, DATA + 1000);
	CHECK(umad_recv(client.port, &in, &length, PATIENCE) == -ENOSPC && errno == ENOSPC);
	CHECK(length == DATA + 1000 && receive(client, 0) == length && tid_of(&in) == 7);
	CHECK(ask(client, SEND, 8, DATA + 500, 0, 3) == 0 && receive(server, 0) == DATA + 500);

	/* An agent that does its own RMPP sees a segment, and never acknowledges it. */
	struct umad_reg_attr raw = { CLASS, 1, UMAD_USER_RMPP, { 1 << GET }, 0x1405, 1 };
	CHECK(umad_unregister(server.port, server.agent) == 0);
	CHECK(umad_register2(server.port, &raw, (uint32_t *)&server.agent) == 0);
	CHECK(ask(client, GET, 9, DATA + 1000, 10, 1) == 0);
	CHECK(receive(server, 0) == MAD && (in.mad[26] & 7) == 3);
	CHECK(receive(client, ETIMEDOUT) == 24 && tid_of(&in) == 9);
}

static void descriptor(void)
{
	struct end server = open_end(far_lid, 0, serves), client = open_end(near_lid, 0, NULL);
	struct pollfd readable = { .fd = umad_get_fd(client.port), .events = POLLIN };

	for (uint32_t tid = 1; tid < 50; tid++) {
		CHECK(ask(client, GET, tid, MAD, PATIENCE, 0) == 0 && poll(&readable, 1, 0) == 0);
		echo(server, receive(server, 0));
		CHECK(poll(&readable, 1, PATIENCE) == 1);
		CHECK(umad_recv(client.port, &in, &(int){ MAD }, 0) == 0 && tid_of(&in) == tid);
	}
	CHECK(ask(client, GET, 99, MAD, 5, 1) == 0 && poll(&readable, 1, PATIENCE) == 1);
	CHECK(receive(client, ETIMEDOUT) == 24 && poll(&readable, 1, 0) == 0);
}

enum { THREADS = 4, EACH = 1500 };
static struct end shared_server, shared_client;
static _Atomic int next_tid, answers[THREADS * EACH];

static void *serve_for_ever(void *unused)
{
	for (;;) {
		CHECK(umad_recv(shared_server.port, &in, &(int){ MAD }, -1) >= 0);
		echo(shared_server, MAD);
	}
	return unused;
}

static void *ask_many(void *unused)
{
	for (int i = 0; i < EACH; i++) {
		CHECK(ask(shared_client, GET, next_tid++, MAD, PATIENCE, 0) == 0);
		receive(shared_client, 0);
		answers[tid_of(&in)]++;
	}
	return unused;
}

/* Several threads wait on each port, and those that serve are cancelled as OpenSM's is. */
static void threads(void)
{
	pthread_t servers[THREADS], clients[THREADS];
	void *result;

	shared_server = open_end(far_lid, 0, serves);
	shared_client = open_end(near_lid, 0, NULL);
	for (int i = 0; i < THREADS; i++) {
		pthread_create(&servers[i], NULL, serve_for_ever, NULL);
		pthread_create(&clients[i], NULL, ask_many, NULL);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(clients[i], NULL);
	for (int tid = 0; tid < THREADS * EACH; tid++)
		CHECK(answers[tid] == 1);
	for (int i = 0; i < THREADS; i++) {
		CHECK(ask(shared_client, GET, i, MAD, PATIENCE, 0) == 0 && receive(shared_client, 0));
		usleep(i * 1000);
		pthread_cancel(servers[i]);
		CHECK(pthread_join(servers[i], &result) == 0 && result == PTHREAD_CANCELED);
	}
	CHECK(ask(shared_client, GET, 9, MAD, 0, 0) == 0 && receive(shared_server, 0) == MAD);
}

/* More than a ring holds goes out although the sender never calls again. */
static void backlog(void)
{
	struct end server = open_end(far_lid, 0, serves), client = open_end(near_lid, 0, NULL);

	for (uint32_t tid = 0; tid < 4096; tid++)
		CHECK(ask(client, SEND, tid, MAD, 0, 0) == 0);
	for (uint32_t tid = 0; tid < 4096; tid++)
		CHECK(receive(server, 0) == MAD && tid_of(&in) == tid);
}

static int is_sm(void)
{
	umad_port_t port;

	CHECK(umad_get_port(NULL, 0, &port) == 0 && umad_release_port(&port) == 0);
	return ntohl(port.capmask) & IS_SM;
}

static void issm(void)
{
	char path[256];

	CHECK(umad_get_issm_path(NULL, 0, path, sizeof(path)) == 0 && !is_sm());
	for (int round = 0; round < 2; round++) {
		int file = open(path, O_RDONLY | O_NONBLOCK);
		CHECK(file >= 0);
		while (!is_sm())
			usleep(1000);
		close(file);
		while (is_sm())
			usleep(1000);
	}
}

static void exchange(struct end client, struct end server, uint32_t tid)
{
	CHECK(ask(client, GET, tid, MAD, PATIENCE, 0) == 0);
	echo(server, receive(server, 0));
	CHECK(receive(client, 0) == MAD && tid_of(&in) == tid);
}

/* The child is forked while a request waits in its parent's ring. */
static void forks(void)
{
	struct end server = open_end(far_lid, 0, serves), client = open_end(near_lid, 0, NULL);
	int status;

	exchange(client, server, 1);
	CHECK(ask(client, GET, 2, MAD, PATIENCE, 0) == 0);
	if (fork() == 0) {
		CHECK(umad_recv(server.port, &in, &(int){ MAD }, PATIENCE) == -EBADF);
		CHECK(umad_poll(server.port, PATIENCE) == -EBADF && umad_get_fd(server.port) == -EBADF);
		CHECK(ask(client, GET, 3, MAD, 0, 0) == -EIO && errno == EBADF);
		CHECK(umad_unregister(server.port, server.agent) < 0);
		CHECK(umad_close_port(server.port) == -EBADF);
		far_lid = "7";
		server = open_end(far_lid, 0, serves);
		exchange(open_end(near_lid, 0, NULL), server, 4);
		exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
	echo(server, receive(server, 0));
	CHECK(receive(client, 0) == MAD && tid_of(&in) == 2);
	exchange(client, server, 5);
	check_quiet(server);
}

static void ignore(int number)
{
	(void)number;
}

static void interruption(void)
{
	struct end end = open_end(near_lid, 0, NULL);

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	ualarm(5000, 5000);
	CHECK(umad_recv(end.port, &in, &(int){ MAD }, -1) == -EIO && errno == EINTR);
}

/* The test ends the simulator once this says that it waits. */
static void abandonment(void)
{
	struct end end = open_end(near_lid, 0, NULL);

	puts("waiting");
	fflush(stdout);
	CHECK(umad_recv(end.port, &in, &(int){ MAD }, -1) == -EIO && errno == EIO);
	CHECK(ask(end, GET, 1, MAD, 10, 0) == -EIO && umad_poll(end.port, PATIENCE) == -EIO);
	CHECK(umad_close_port(end.port) == 0);
}

int main(int argc, char **argv)
{
#define SCENARIO(name) { #name, name }
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		SCENARIO(devices),	SCENARIO(agents),      SCENARIO(timeouts), SCENARIO(rmpp),
		SCENARIO(descriptor),	SCENARIO(threads),     SCENARIO(backlog),  SCENARIO(issm),
		SCENARIO(interruption), SCENARIO(abandonment), SCENARIO(ports),
		SCENARIO(forks),
	};

	CHECK(argc == 4);
	near_lid = argv[2];
	far_lid = argv[3];
	setenv("MADRIGAL_NODE", near_lid, 1);
	CHECK(umad_init() == 0 && umad_size() == sizeof(ib_user_mad_t));
	for (size_t i = 0; i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].run();
			return umad_done();
		}
	}
	return 2;
}
