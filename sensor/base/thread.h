/* Threads that work in the background. */
#ifndef SENSOR_BASE_THREAD_H
#define SENSOR_BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

/* As pthread_create, with every signal blocked in the new thread: those are for the main one. */
static inline int
thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	sigset_t all, before;
	int cause;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	cause = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return cause;
}

#endif
