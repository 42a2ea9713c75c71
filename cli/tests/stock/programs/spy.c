/* Preloaded, prints each MAD that a program receives, in hex. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#include <infiniband/umad.h>

int umad_recv(int port, void *umad, int *length, int timeout_ms)
{
	__typeof__(umad_recv) *next = dlsym(RTLD_NEXT, "umad_recv");
	const uint8_t *mad = umad_get_mad(umad);
	int agent = next(port, umad, length, timeout_ms);

	if (agent >= 0) {
		printf("received ");
		for (int i = 0; i < *length; i++)
			printf("%02x", mad[i]);
		puts("");
		fflush(stdout);
	}
	return agent;
}
