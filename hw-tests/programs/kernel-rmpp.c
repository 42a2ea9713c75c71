// Packages: libibumad
/*
 * One end of an exchange whose segments the kernel makes and joins: see src/suites/rmpp.rs.
 *
 *   kernel-rmpp answer RESPONSE_BYTES
 *   kernel-rmpp get|set REQUEST_BYTES
 *
 * A size of 0 means one packet without RMPP. Either way it prints the size of what it received,
 * having checked every byte.
 */
#include <endian.h>

#include "umad-lab.h"

enum {
	CLASS = 0x30,
	ATTRIBUTE = 0xff10,
	HEADERS = 40,
	PACKET = 256,
	MOST = 4 << 20,
	TIMEOUT_MS = 60000,
	RETRIES = 3,
};

static uint8_t oui[3] = { 0x00, 0x14, 0x05 };
static int port, agent;
static void *buffer;
static struct umad_vendor_packet *packet;

static uint8_t *data(void)
{
	return (uint8_t *)packet + HEADERS;
}

static uint8_t pattern(size_t at, size_t size)
{
	return (at + size) % 251 ^ at >> 12;
}

static void send_message(size_t size, int timeout_ms)
{
	REQUIRE(size <= MOST);
	memset(&packet->rmpp_hdr, 0, sizeof packet->rmpp_hdr);
	if (size) {
		packet->rmpp_hdr.rmpp_version = UMAD_RMPP_VERSION;
		packet->rmpp_hdr.rmpp_type = 1;
		packet->rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
	}
	for (size_t at = 0; at < size; at++)
		data()[at] = pattern(at, size);
	REQUIRE(umad_send(port, agent, buffer, size ? HEADERS + size : PACKET, timeout_ms, RETRIES) == 0);
}

static void receive_message(void)
{
	int length = HEADERS + MOST;
	size_t size;

	REQUIRE(umad_recv(port, buffer, &length, TIMEOUT_MS) == agent);
	REQUIRE(umad_status(buffer) == 0 && packet->mad_hdr.status == 0);
	size = packet->rmpp_hdr.rmpp_rtime_flags & UMAD_RMPP_FLAG_ACTIVE ? length - HEADERS : 0;
	for (size_t at = 0; at < size; at++)
		REQUIRE(data()[at] == pattern(at, size));
	printf("%zu\n", size);
}

static void answer(size_t size)
{
	puts("ready");
	receive_message();
	packet->mad_hdr.method = UMAD_METHOD_GET_RESP;
	send_message(size, 0);
}

static void ask(uint8_t method, size_t size)
{
	packet->mad_hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = CLASS,
		.class_version = 1,
		.method = method,
		.tid = htobe64(0x1234),
		.attr_id = htobe16(ATTRIBUTE),
	};
	memcpy(packet->oui, oui, sizeof oui);
	address_to_peer(buffer);
	send_message(size, TIMEOUT_MS);
	receive_message();
	REQUIRE(packet->mad_hdr.method == UMAD_METHOD_GET_RESP);
}

int main(int count, char **arguments)
{
	long methods[16 / sizeof(long)] = { 1 << UMAD_METHOD_GET | 1 << UMAD_METHOD_SET };
	int answers;

	REQUIRE(count == 3);
	setlinebuf(stdout);
	answers = strcmp(arguments[1], "answer") == 0;
	port = open_lab_port();
	agent = umad_register_oui(port, CLASS, UMAD_RMPP_VERSION, oui, answers ? methods : NULL);
	REQUIRE(agent >= 0);
	REQUIRE((buffer = calloc(1, umad_size() + HEADERS + MOST)));
	packet = umad_get_mad(buffer);

	if (answers)
		answer(atol(arguments[2]));
	else
		ask(strcmp(arguments[1], "set") ? UMAD_METHOD_GET : UMAD_METHOD_SET, atol(arguments[2]));
	/* The kernel goes on sending, and acknowledging, only while the port is open. */
	while (getchar() != EOF)
		;
	return 0;
}
