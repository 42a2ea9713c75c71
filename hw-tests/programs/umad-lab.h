/* The lab's ports, for programs on stock libibumad. */
#ifndef UMAD_LAB_H
#define UMAD_LAB_H

#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "%s:%d: not so: %s (errno %d)\n", __FILE__, __LINE__, \
				#condition, errno); \
			exit(1); \
		} \
	} while (0)

static inline const char *lab(const char *name)
{
	const char *value = getenv(name);

	REQUIRE(value);
	return value;
}

static inline int open_lab_port(void)
{
	int port = umad_open_port(lab("LAB_DEVICE"), atoi(lab("LAB_PORT")));

	REQUIRE(port >= 0);
	return port;
}

/* Addresses a buffer to the other end's QP 1: by LID, or on RoCE by GID. */
static inline void address_to_peer(void *buffer)
{
	ib_mad_addr_t *address = umad_get_mad_addr(buffer);
	int lid = atoi(lab("LAB_PEER_LID"));

	umad_set_addr(buffer, lid, 1, 0, UMAD_QKEY);
	if (lid == 0) {
		address->grh_present = 1;
		address->hop_limit = 255;
		REQUIRE(inet_pton(AF_INET6, lab("LAB_PEER_GID"), address->gid) == 1);
	}
}

#endif
