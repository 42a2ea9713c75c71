/* IBIS on madrigal: events, by which a callback wakes the thread that waits for it. */
#ifndef MADRIGAL_IBIS_CL_EVENT_H
#define MADRIGAL_IBIS_CL_EVENT_H

#include <pthread.h>
#include <sys/time.h>

#include "cl_types.h"

#define EVENT_NO_TIMEOUT 0xFFFFFFFF

typedef struct _cl_event_t {
	pthread_cond_t condvar;
	pthread_mutex_t mutex;
	boolean_t signaled;
	boolean_t manual_reset;
	cl_state_t state;
} cl_event_t;

static inline void cl_event_construct(cl_event_t *p_event)
{
	p_event->state = CL_UNINITIALIZED;
}

/* Unless it has manual_reset, the event is reset by the one wait that it ends. */
static inline cl_status_t cl_event_init(cl_event_t *p_event, boolean_t manual_reset)
{
	const cl_event_t fresh = {
		PTHREAD_COND_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, FALSE, manual_reset, CL_INITIALIZED
	};

	*p_event = fresh;
	return CL_SUCCESS;
}

/* It may follow construct alone. No thread may be waiting. */
static inline void cl_event_destroy(cl_event_t *p_event)
{
	if (p_event->state == CL_INITIALIZED) {
		pthread_cond_destroy(&p_event->condvar);
		pthread_mutex_destroy(&p_event->mutex);
	}
	p_event->state = CL_UNINITIALIZED;
}

static inline cl_status_t ibis_event_set(cl_event_t *p_event, boolean_t signaled)
{
	pthread_mutex_lock(&p_event->mutex);
	p_event->signaled = signaled;
	pthread_cond_broadcast(&p_event->condvar);
	pthread_mutex_unlock(&p_event->mutex);
	return CL_SUCCESS;
}

static inline cl_status_t cl_event_signal(cl_event_t *p_event)
{
	return ibis_event_set(p_event, TRUE);
}

static inline cl_status_t cl_event_reset(cl_event_t *p_event)
{
	return ibis_event_set(p_event, FALSE);
}

/* Gives CL_SUCCESS or CL_TIMEOUT. No signal interrupts it. */
static inline cl_status_t cl_event_wait_on(cl_event_t *p_event, uint32_t wait_us, boolean_t interruptible)
{
	struct timeval now;
	struct timespec end;
	cl_status_t status;
	int error = 0;

	(void)interruptible;
	gettimeofday(&now, NULL);
	now.tv_usec += wait_us % 1000000;
	end.tv_sec = now.tv_sec + wait_us / 1000000 + now.tv_usec / 1000000;
	end.tv_nsec = now.tv_usec % 1000000 * 1000;

	pthread_mutex_lock(&p_event->mutex);
	while (!p_event->signaled && !error) {
		if (wait_us == EVENT_NO_TIMEOUT)
			error = pthread_cond_wait(&p_event->condvar, &p_event->mutex);
		else
			error = pthread_cond_timedwait(&p_event->condvar, &p_event->mutex, &end);
	}
	status = p_event->signaled ? CL_SUCCESS : CL_TIMEOUT;
	p_event->signaled = p_event->signaled && p_event->manual_reset;
	pthread_mutex_unlock(&p_event->mutex);
	return status;
}

#endif
