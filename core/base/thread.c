#include "core/base/thread.h"

#include <signal.h>

const int bb_crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, 0};

bool bb_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    sigset_t all, previous;
    sigfillset(&all);
    for (const int *crash = bb_crash_signals; *crash; crash++)
        sigdelset(&all, *crash);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}
