#include "core/timing/event_resolution.h"

/* The intervals must differ by more than the largest step, and by no round number. */
enum { INTERVALS = 16, MAX_STEP_NS = 4096 };
static const double DELAY_INCREMENT_SECONDS = 0.37e-6;

/* Another process may have the GPU for a while. */
static const double TIMEOUT_SECONDS = 60;

/* Returns the mean step that the intervals would have, or 0 if they are not multiples of this one.
 * A timer that is updated every microsecond, in units of 32 ns, has steps that are not all equal.
 * So each interval may be off by a sixteenth of a step. */
static double fit_step(const double *nanoseconds, int count, int step)
{
    double total = 0, steps = 0;
    for (int i = 0; i < count; i++) {
        double multiple = round(nanoseconds[i] / step);
        if (fabs(nanoseconds[i] - multiple * step) > step / 16.0)
            return 0;
        total += nanoseconds[i];
        steps += multiple;
    }
    return steps > 0 ? total / steps : 0;
}

int bb_common_step(const double *nanoseconds, int count)
{
    for (int step = MAX_STEP_NS; step > 1; step--) {
        double mean_step = fit_step(nanoseconds, count, step);
        if (mean_step > 0)
            return (int)round(mean_step);
    }
    return 1;
}

bool bb_read_intervals(bb_stream *stream, int count, double *nanoseconds, bb_error *error)
{
    bb_deadline deadline = {.time = bb_now() + TIMEOUT_SECONDS};
    if (!bb_stream_wait(stream, count, &deadline, error))
        return false;
    for (int i = 0; i < count; i++) {
        double seconds;
        if (!stream->device->backend->event_elapsed(stream, i, i + 1, &seconds, error))
            return false;
        nanoseconds[i] = 1e9 * seconds;
    }
    return true;
}

static bool time_delays(bb_stream *stream, double *nanoseconds, bb_error *error)
{
    const bb_backend *backend = stream->device->backend;
    for (int i = 0; i <= INTERVALS; i++)
        if (!backend->delay_kernel(stream, i * DELAY_INCREMENT_SECONDS, error) ||
            !backend->event_record(stream, i, error))
            return false;
    return bb_read_intervals(stream, INTERVALS, nanoseconds, error);
}

/* The host's clock counts nanoseconds, but cannot be read that often. */
static int host_clock_step(void)
{
    double shortest = INFINITY;
    for (int i = 0; i < INTERVALS; i++) {
        double start = bb_now(), end = start;
        while (end == start)
            end = bb_now();
        shortest = fmin(shortest, end - start);
    }
    return (int)ceil(1e9 * shortest);
}

bool bb_measure_event_resolution(bb_device *device, bb_error *error)
{
    if (!device->backend->delay_kernel) {
        device->info.event_resolution_ns = host_clock_step();
        return true;
    }
    if (!bb_device_enter(device, error))
        return false;
    double nanoseconds[INTERVALS];
    bool ok = time_delays(device->stream, nanoseconds, error);
    bb_device_leave(device);
    if (ok)
        device->info.event_resolution_ns = bb_common_step(nanoseconds, INTERVALS);
    return ok;
}
