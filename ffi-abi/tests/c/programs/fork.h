/* Forks again and again while another thread is inside the library, and so holds its locks. */
#ifndef FORK_H
#define FORK_H

#include <pthread.h>
#include <sys/wait.h>

#include "cases.h"

/* Opens the handles, uses them, checks that a child is refused them, and closes them. */
static void open_all(void), use(void), use_inherited(void), close_all(void);

static atomic_int is_done;

static void *keep_using(void *unused)
{
	while (!is_done)
		use();
	return unused;
}

int main(void)
{
	pthread_t thread;

	open_all();
	use();
	CHECK_EQ(pthread_create(&thread, NULL, keep_using, NULL), 0);
	for (int round = 0; round < 24; round++) {
		int status;
		pid_t child = fork();

		CHECK(child >= 0);
		if (child == 0) {
			alarm(120);
			if (round % 3 > 0)
				use_inherited();
			if (round % 3 > 1) {
				open_all();
				use();
				close_all();
			}
			/* Not _exit: the library's exit handlers run too. */
			exit(0);
		}
		CHECK_EQ(waitpid(child, &status, 0), child);
		CHECK_EQ(status, 0);
	}
	is_done = 1;
	CHECK_EQ(pthread_join(thread, NULL), 0);
	use();
	close_all();
	return 0;
}

#endif
