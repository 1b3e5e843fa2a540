#include "core/base/deadline.h"

#include <time.h>

/* A wait that is longer than this sleeps between polls. */
static const double SPIN_SECONDS = 0.02;
static const struct timespec SHORT_SLEEP = {.tv_nsec = 50000};

double bb_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

bool bb_deadline_check(const bb_deadline *deadline, bb_error *error)
{
    if (deadline && deadline->cancel && atomic_load(deadline->cancel))
        return bb_fail(error, BB_CANCELLED, "interrupted");
    if (deadline && deadline->time > 0 && bb_now() > deadline->time)
        return bb_fail(error, BB_TIMED_OUT, "timed out");
    return true;
}

void bb_yield_if_long(double wait_seconds)
{
    if (wait_seconds > SPIN_SECONDS)
        nanosleep(&SHORT_SLEEP, NULL);
}

bool bb_pause_until(double time, const bb_deadline *deadline, bb_error *error)
{
    while (bb_now() < time) {
        if (!bb_deadline_check(deadline, error))
            return false;
        bb_yield_if_long(time - bb_now());
    }
    return true;
}
