/* What the loads on the null adapter share. The last argument of each is its count. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REQUIRE(condition) \
	do { if (!(condition)) { fprintf(stderr, "failed: %s\n", #condition); exit(1); } } while (0)

enum { MOST = 64, WRITE_BYTES = 64, POLLED = 16 };

static _Alignas(4096) struct {
	unsigned char sources[MOST][WRITE_BYTES], sink[WRITE_BYTES];
} memory;

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static void print_rate(void (*work)(unsigned long), unsigned long count)
{
	double start = seconds();

	work(count);
	printf("per_second=%.0f\n", count / (seconds() - start));
}

/* Afterwards the sink must hold what the sources do. */
static void print_write_rate(void (*work)(unsigned long), unsigned long count)
{
	memset(memory.sources, 7, sizeof memory.sources);
	print_rate(work, count);
	REQUIRE(memcmp(memory.sink, memory.sources, WRITE_BYTES) == 0);
}
