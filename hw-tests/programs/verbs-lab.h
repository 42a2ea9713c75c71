/* What the programs that test libmadrigal's verbs share. They also run outside a lab. */
#ifndef VERBS_LAB_H
#define VERBS_LAB_H

#include <endian.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "../../ffi-abi/tests/c/programs/cases.h"

enum { PATIENCE_MS = 120000, QKEY = 0x11223344, GRH = 40, BAD_KEY = 0x7654321 };

/* What rping's client tells its server, in network order. */
struct advert {
	uint64_t address;
	uint32_t key, length;
};

static inline unsigned long long setting(const char *name, unsigned long long otherwise)
{
	return getenv(name) ? strtoull(getenv(name), NULL, 0) : otherwise;
}

static inline int is_simulated(void)
{
	return getenv("MADRIGAL_SIM") || getenv("MADRIGAL_FABRIC");
}

static inline int is_mode(int argc, char **argv, const char *mode)
{
	return argc > 1 && !strcmp(argv[1], mode);
}

static inline int is_readable(int descriptor, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, timeout_ms) == 1;
}

static inline void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

#endif
