/* Checks that say what failed and where. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
			exit(1); \
		} \
	} while (0)

#define CHECK_EQ(actual, expected) \
	do { \
		unsigned long long actual_ = (unsigned long long)(actual); \
		unsigned long long expected_ = (unsigned long long)(expected); \
		if (actual_ != expected_) { \
			fprintf(stderr, "%s:%d: %s is %llu (%#llx), not %s\n", __FILE__, __LINE__, \
				#actual, actual_, actual_, #expected); \
			exit(1); \
		} \
	} while (0)

#endif
