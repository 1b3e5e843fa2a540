#include "core/measure/watchdog.h"

#include <stdlib.h>
#include <time.h>

#include "core/base/thread.h"

/* How long the worker may run after its deadline. It must be longer than the grace period for which
 * the worker itself waits for the device. */
static const double MAX_OVERRUN_SECONDS = BB_GRACE_SECONDS + 0.5;

enum { POLL_NANOSECONDS = 20000000 };

/* The worker has its own cases, deadline and results, because it may outlive its caller. */
typedef struct {
    bb_harness *harness;
    int count;
    atomic_int cancel, running;
    bb_deadline deadline;
    bb_measurement results[BB_MAX_CANDIDATES];
    bb_case cases[];
} worker_task;

static void *run_worker(void *argument)
{
    worker_task *task = argument;
    bb_measure(task->harness, task->cases, task->count, &task->deadline, task->results);
    return NULL;
}

/* Waits for the worker, and passes a cancellation on to it. Returns false if it does not end in
 * time. */
static bool join_worker(pthread_t thread, worker_task *task, const atomic_int *cancel)
{
    double end = task->deadline.time + MAX_OVERRUN_SECONDS;
    while (bb_now() < end) {
        if (cancel && atomic_load(cancel)) {
            bool was_cancelled = atomic_exchange(&task->cancel, 1);
            if (!was_cancelled)
                end = fmin(end, bb_now() + MAX_OVERRUN_SECONDS);
        }
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += POLL_NANOSECONDS;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        if (pthread_timedjoin_np(thread, NULL, &until) == 0)
            return true;
    }
    return false;
}

/* The worker may still run, so its task and a reference to the harness are never released. Only the
 * results of cases that have already failed are kept. The running case gets the error. */
static void abandon_worker(pthread_t thread, worker_task *task, bb_measurement *results)
{
    pthread_detach(thread);
    bb_device *device = bb_harness_retain(task->harness)->device;
    device->abandoned = true;
    bb_error_set(&device->lost, BB_FAILED, "a call has not returned");
    for (int i = 0; i < task->count; i++) {
        bool has_failed = task->results[i].ended && task->results[i].error.status;
        results[i] = has_failed ? task->results[i] : (bb_measurement){0};
    }
    bb_measurement *stuck = &results[atomic_load(task->deadline.running)];
    *stuck = (bb_measurement){.ended = true};
    bb_error_set(&stuck->error, atomic_load(&task->cancel) ? BB_CANCELLED : BB_TIMED_OUT,
                 "interrupted");
}

void bb_measure_within(bb_harness *harness, const bb_case *cases, int count, double timeout,
                       const atomic_int *cancel, atomic_int *running, bb_measurement *results)
{
    /* Interleaved cases get one extra timeout, for the lead-in during which the GPU settles. */
    double limit = timeout * (count > 1 ? count + 1 : 1);
    bb_deadline deadline = {timeout > 0 ? bb_now() + limit : 0, cancel, running};
    size_t bytes = (size_t)count * sizeof *cases;
    bool uses_worker = timeout > 0;
    for (int i = 0; i < count; i++)
        if (cases[i].impl->is_script)
            uses_worker = false;
    worker_task *task = uses_worker ? calloc(1, sizeof *task + bytes) : NULL;
    if (task) {
        task->harness = harness;
        task->count = count;
        task->deadline =
            (bb_deadline){deadline.time, &task->cancel, running ? running : &task->running};
        memcpy(task->cases, cases, bytes);
    }
    pthread_t thread;
    if (!task || !bb_thread_start(&thread, run_worker, task)) {
        free(task);
        bb_measure(harness, cases, count, &deadline, results);
    } else if (join_worker(thread, task, cancel)) {
        memcpy(results, task->results, (size_t)count * sizeof *results);
        free(task);
    } else {
        abandon_worker(thread, task, results);
    }
    for (int i = 0; i < count; i++)
        if (results[i].error.status == BB_TIMED_OUT)
            bb_error_set(&results[i].error, BB_TIMED_OUT,
                         "timed out after %g s%s; allow more with --timeout", limit,
                         count > 1 ? ", which it shared with the other candidates" : "");
}
