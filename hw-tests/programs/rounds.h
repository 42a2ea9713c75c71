/* The C side of a contestant in the benchmark: see src/bench/mod.rs. */
#ifndef ROUNDS_H
#define ROUNDS_H

#include <stdio.h>
#include <time.h>

/* Has `work` do as many operations as each line of input says, and prints the time taken. */
static inline int serve_rounds(void (*work)(unsigned long count))
{
	char line[32];
	unsigned long count;

	puts("ready");
	fflush(stdout);
	while (fgets(line, sizeof line, stdin) && sscanf(line, "%lu", &count) == 1) {
		struct timespec start, end;

		clock_gettime(CLOCK_MONOTONIC, &start);
		work(count);
		clock_gettime(CLOCK_MONOTONIC, &end);
		printf("%lld\n", (end.tv_sec - start.tv_sec) * 1000000000LL + end.tv_nsec - start.tv_nsec);
		fflush(stdout);
	}
	return 0;
}

#endif
