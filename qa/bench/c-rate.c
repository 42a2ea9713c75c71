/*
 * PortCounters round trips through madrigal.h, as `madrigal bench` makes them from Rust.
 *
 * usage: c-rate HOSTS WINDOW COUNT, with MADRIGAL_FABRIC or MADRIGAL_SIM set
 */
#include <madrigal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PERF = 0x04, GET = 0x01, PORT_COUNTERS = 0x12, PORT_SELECT = 1, PORT = 1 };

struct run {
	mdg_request request;
	unsigned long hosts, unsent, answered;
};

static void check(mdg_result result)
{
	if (result != MDG_OK) {
		fprintf(stderr, "c-rate: %s\n", mdg_last_error());
		exit(1);
	}
}

static const mdg_request *next(void *context)
{
	struct run *run = context;
	uint16_t last = run->request.to.lid;

	if (!run->unsent)
		return NULL;
	run->unsent--;
	run->request.tag = run->request.to.lid = last == run->hosts ? 1 : last + 1;
	return &run->request;
}

static void take(void *context, const mdg_message *message)
{
	struct run *run = context;

	run->answered += message->result == MDG_OK && message->from.lid == message->tag &&
			 message->data[PORT_SELECT] == PORT;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	if (argc != 4) {
		fputs("usage: c-rate HOSTS WINDOW COUNT\n", stderr);
		return 2;
	}
	unsigned long window = strtoul(argv[2], NULL, 10), count = strtoul(argv[3], NULL, 10);
	struct run run = {MDG_INIT(mdg_request), strtoul(argv[1], NULL, 10), count, 0};
	mdg_gsi_options options = MDG_INIT(mdg_gsi_options);
	mdg_provider *provider;
	mdg_port *port;
	mdg_gsi *gsi;
	mdg_client *client;
	mdg_mad mad;
	uint8_t *data;

	options.window = options.destination_window = window;
	check(mdg_provider_new(&provider));
	check(mdg_provider_open_port(provider, NULL, MDG_ANY_PORT, &port));
	check(mdg_gsi_new(&port, 1, &options, &gsi));
	check(mdg_client_new(gsi, NULL, &client));
	check(mdg_mad_init(&mad, PERF, GET, PORT_COUNTERS, 0));
	check(mdg_mad_data(&mad, &data, NULL));
	data[PORT_SELECT] = PORT;
	run.request.mad = &mad;
	run.request.echo_offset = &data[PORT_SELECT] - (uint8_t *)&mad;
	run.request.echo_length = 1;

	double start = now();
	check(mdg_client_stream(client, window, next, take, &run));
	double seconds = now() - start;
	if (run.answered != count) {
		fprintf(stderr, "c-rate: %lu right answers to %lu requests\n", run.answered, count);
		return 1;
	}
	printf("per_second=%.0f\n", count / seconds);
	return 0;
}
