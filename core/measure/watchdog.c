#include "core/measure/watchdog.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

/* Beyond the grace that a measurement gives the device by itself. */
static const double PATIENCE_SECONDS = BB_GRACE_SECONDS + 0.5;
enum { LOOK_NANOSECONDS = 20000000 };

/* All that the thread uses, since it may outlive its caller. */
typedef struct {
    bb_harness *harness;
    int count;
    atomic_int cancel, running;
    bb_deadline deadline;
    bb_measurement found[BB_MAX_CANDIDATES];
    bb_case cases[];
} worker_task;

static void *run(void *argument)
{
    worker_task *work = argument;
    bb_measure(work->harness, work->cases, work->count, &work->deadline, work->found);
    return NULL;
}

/* Signals stay with the caller's thread, whose handlers may use its Lua state. */
static bool start(pthread_t *thread, worker_task *work)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = pthread_create(thread, NULL, run, work) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static bool comes_back(pthread_t thread, worker_task *work, const atomic_int *cancel)
{
    double end = work->deadline.time + PATIENCE_SECONDS;
    while (bb_now() < end) {
        if (cancel && atomic_load(cancel) && !atomic_exchange(&work->cancel, 1))
            end = fmin(end, bb_now() + PATIENCE_SECONDS);
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += LOOK_NANOSECONDS;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        if (pthread_timedjoin_np(thread, NULL, &until) == 0)
            return true;
    }
    return false;
}

/* The thread keeps its errand and a reference to the harness. */
static void leave_behind(pthread_t thread, worker_task *work, bb_measurement *found)
{
    pthread_detach(thread);
    bb_device *device = bb_harness_retain(work->harness)->device;
    device->abandoned = true;
    bb_error_set(&device->lost, BB_FAILED, "a call has not returned");
    for (int i = 0; i < work->count; i++)
        found[i] = work->found[i].ended && work->found[i].error.status ? work->found[i]
                                                                       : (bb_measurement){0};
    bb_measurement *stuck = &found[atomic_load(&work->running)];
    *stuck = (bb_measurement){true};
    bb_error_set(&stuck->error, atomic_load(&work->cancel) ? BB_CANCELLED : BB_TIMED_OUT,
                 "interrupted");
}

void bb_measure_within(bb_harness *harness, const bb_case *cases, int count, double timeout,
                       const atomic_int *cancel, bb_measurement *found)
{
    /* A race has a lead-in as well. */
    double limit = timeout * (count > 1 ? count + 1 : 1);
    bb_deadline deadline = {timeout > 0 ? bb_now() + limit : 0, cancel};
    size_t bytes = (size_t)count * sizeof *cases;
    worker_task *work = timeout > 0 ? calloc(1, sizeof *work + bytes) : NULL;
    if (work) {
        work->harness = harness;
        work->count = count;
        work->deadline = (bb_deadline){deadline.time, &work->cancel, &work->running};
        memcpy(work->cases, cases, bytes);
    }
    pthread_t thread;
    if (!work || !start(&thread, work)) {
        free(work);
        bb_measure(harness, cases, count, &deadline, found);
    } else if (comes_back(thread, work, cancel)) {
        memcpy(found, work->found, (size_t)count * sizeof *found);
        free(work);
    } else {
        leave_behind(thread, work, found);
    }
    for (int i = 0; i < count; i++)
        if (found[i].error.status == BB_TIMED_OUT)
            bb_error_set(&found[i].error, BB_TIMED_OUT,
                         "timed out after %g s%s; allow more with --timeout", limit,
                         count > 1 ? ", which it shared with its rivals" : "");
}
