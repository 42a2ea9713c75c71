/*
 * The two calls that block. They are cancellation points, and a cancelled thread is
 * unwound, which Rust frames do not allow. So Rust does all but the sleeping, and is off
 * the stack while that happens.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>

/* `Wait` in abi/traffic.rs. */
struct wait {
	void *sleeper;
	uint64_t deadline;
	int64_t sleep_ns;
	struct pollfd descriptors[2];
};

enum { MUST_SLEEP = INT_MIN, SECOND = 1000000000 };

int madrigal_umad_try_recv(int port, void *umad, int *length, int timeout_ms, struct wait *wait);
int madrigal_umad_try_poll(int port, int timeout_ms, struct wait *wait);
void madrigal_umad_woke(void *wait);

/* False if a signal handler ran. */
static int sleep_through(struct wait *wait)
{
	struct timespec limit = { wait->sleep_ns / SECOND, wait->sleep_ns % SECOND };
	int error;

	pthread_cleanup_push(madrigal_umad_woke, wait);
	error = ppoll(wait->descriptors, 2, &limit, NULL) < 0 ? errno : 0;
	pthread_cleanup_pop(1);
	errno = error;
	return !error;
}

int umad_recv(int port, void *umad, int *length, int timeout_ms)
{
	struct wait wait = { 0 };
	int result;

	pthread_testcancel();
	while ((result = madrigal_umad_try_recv(port, umad, length, timeout_ms, &wait)) == MUST_SLEEP)
		if (!sleep_through(&wait))
			return -EIO;
	return result;
}

int umad_poll(int port, int timeout_ms)
{
	struct wait wait = { 0 };
	int result;

	pthread_testcancel();
	while ((result = madrigal_umad_try_poll(port, timeout_ms, &wait)) == MUST_SLEEP)
		if (!sleep_through(&wait))
			return -EIO;
	return result;
}
