// Packages: libibumad
/*
 * The benchmark's yardstick: PortCounters round trips, as a C program on libibumad makes them.
 *
 *   umad-client WINDOW PORTS FIRST_VALUE
 *
 * It asks for ports 1 to PORTS in turn. Unless FIRST_VALUE is 0, that is port 1's
 * SymbolErrorCounter, and each later port's is one more.
 */
#include <endian.h>

#include "rounds.h"
#include "umad-lab.h"

enum { PORT_COUNTERS = 0x12, PACKET = 256, DATA = 64, MOST_IN_FLIGHT = 256, TIMEOUT_MS = 3000 };

static int port, agent;
static unsigned window, ports, first_value;
static void *request, *response;

/* The requests in flight. A TID's lowest byte is its place here. */
static struct {
	uint32_t tid;
	uint8_t port;
} flying[MOST_IN_FLIGHT];

static void ask(unsigned place)
{
	static uint32_t sequence;
	struct umad_hdr *header = umad_get_mad(request);

	flying[place].tid = ++sequence << 8 | place;
	flying[place].port = 1 + sequence % ports;
	header->tid = htobe64(flying[place].tid);
	((uint8_t *)header)[DATA + 1] = flying[place].port;
	REQUIRE(umad_send(port, agent, request, PACKET, TIMEOUT_MS, 3) == 0);
}

static struct umad_hdr *receive(void)
{
	int length = PACKET;

	REQUIRE(umad_recv(port, response, &length, -1) == agent && umad_status(response) == 0);
	return umad_get_mad(response);
}

/* Checks the next response, and gives the place that it frees. */
static unsigned check_response(void)
{
	struct umad_hdr *header = receive();
	const uint8_t *data = (uint8_t *)header + DATA;
	uint32_t tid = be64toh(header->tid);
	unsigned place = tid & 0xff, value = data[4] << 8 | data[5];

	REQUIRE(tid == flying[place].tid && data[1] == flying[place].port);
	REQUIRE(header->method == UMAD_METHOD_GET_RESP && header->status == 0);
	REQUIRE(header->attr_id == htobe16(PORT_COUNTERS));
	REQUIRE(!first_value || value == first_value + data[1] - 1);
	flying[place].tid = 0;
	return place;
}

static void work(unsigned long count)
{
	unsigned long sent = 0;

	while (sent < count && sent < window)
		ask(sent++);
	for (unsigned long done = 0; done < count; done++) {
		unsigned place = check_response();

		if (sent < count) {
			ask(place);
			sent++;
		}
	}
}

/* Goes where the agent wants to be asked, as madrigal's clients do. */
static void follow_redirect(void)
{
	struct umad_hdr *header;

	ask(0);
	header = receive();
	if (be16toh(header->status) & UMAD_STATUS_REDIRECT) {
		const struct umad_class_port_info *info = (void *)((uint8_t *)header + DATA);

		umad_get_mad_addr(request)->qpn = info->redir_qp & htobe32(0xffffff);
	}
}

int main(int count, char **arguments)
{
	REQUIRE(count == 4);
	window = atoi(arguments[1]);
	ports = atoi(arguments[2]);
	first_value = atoi(arguments[3]);
	REQUIRE(window >= 1 && window <= MOST_IN_FLIGHT && ports >= 1);

	port = open_lab_port();
	agent = umad_register(port, UMAD_CLASS_PERF_MGMT, 1, 0, NULL);
	REQUIRE(agent >= 0);
	REQUIRE((request = calloc(1, umad_size() + PACKET)));
	REQUIRE((response = calloc(1, umad_size() + PACKET)));
	*(struct umad_hdr *)umad_get_mad(request) = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_PERF_MGMT,
		.class_version = 1,
		.method = UMAD_METHOD_GET,
		.attr_id = htobe16(PORT_COUNTERS),
	};
	address_to_peer(request);
	follow_redirect();
	return serve_rounds(work);
}
