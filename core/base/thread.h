/* Starts a thread that does not receive the process's signals. */
#ifndef BB_BASE_THREAD_H
#define BB_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* The signals that a crash raises. The list ends with 0. */
extern const int bb_crash_signals[];

/* Signals stay with the caller's thread, whose handlers may use its Lua state. The signal of a
 * crash is the exception: if it were blocked, it would kill the process without any handler. */
bool bb_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);

#endif
