/* Named cases, and waiting for what callbacks do. */
#ifndef CASES_H
#define CASES_H

#include <dirent.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

#define RUN(behaviour) (printf("%s\n", #behaviour), fflush(stdout), behaviour())

/* Only a failure takes this long. */
#define AWAIT(condition) \
	for (time_t end_ = time(NULL) + 120; !(condition); usleep(200)) \
		if (time(NULL) > end_) \
			CHECK(condition)

static inline int entries_in(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	CHECK(folder);
	for (struct dirent *entry; (entry = readdir(folder));)
		count += entry->d_name[0] != '.';
	closedir(folder);
	return count;
}

static inline int open_descriptors(void)
{
	return entries_in("/proc/self/fd");
}

static inline void check_nothing_is_left(int descriptors)
{
	AWAIT(entries_in("/proc/self/task") == 1);
	CHECK_EQ(open_descriptors(), descriptors);
}

#endif
