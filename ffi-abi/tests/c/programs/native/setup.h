/* A client on fat-tree:36, whose hosts have the LIDs 1 to 36. */
#include "expect.h"

#define LID(number) (&(mdg_address){.lid = (number)})

enum { HOSTS = 36, NODE_INFO = 0x11, PORT_COUNTERS = 0x12 };
enum { SUBNET = 0x01, PERF = 0x04, GET = 0x01, SET = 0x02 };

static inline mdg_simulator *start_fabric(uint32_t flags)
{
	mdg_simulator_options options = MDG_INIT(mdg_simulator_options);
	mdg_simulator *simulator;

	options.flags = flags;
	OK(mdg_simulator_new("fat-tree:36", &options, &simulator));
	return simulator;
}

/* Its tries wait long enough for valgrind on a busy machine. */
static inline mdg_gsi *open_gsi(mdg_simulator *simulator, const char *node, uint32_t flags)
{
	mdg_gsi_options options = MDG_INIT(mdg_gsi_options);
	mdg_provider *provider;
	mdg_port *port;
	mdg_gsi *gsi;

	options.flags = flags;
	options.timeout_us = 60 * 1000 * 1000;
	OK(mdg_provider_new_simulated(simulator, node, &provider));
	OK(mdg_provider_open_port(provider, NULL, MDG_ANY_PORT, &port));
	OK(mdg_provider_release(provider));
	OK(mdg_gsi_new(&port, 1, &options, &gsi));
	OK(mdg_port_release(port));
	return gsi;
}

static inline mdg_client *open_client(mdg_simulator *simulator)
{
	mdg_gsi *gsi = open_gsi(simulator, NULL, 0);
	mdg_client *client;

	OK(mdg_client_new(gsi, NULL, &client));
	OK(mdg_gsi_release(gsi));
	return client;
}

static inline mdg_request request_to(uint16_t lid, const mdg_mad *mad)
{
	mdg_request request = MDG_INIT(mdg_request);

	request.tag = request.to.lid = lid;
	request.mad = mad;
	return request;
}

static inline uint64_t big_endian(const uint8_t *bytes, size_t length)
{
	uint64_t value = 0;

	while (length--)
		value = value << 8 | *bytes++;
	return value;
}
