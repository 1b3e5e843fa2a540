#include "core/timing/cooldown.h"

/* The constants come from an H100 that ran bf16 GEMM. Loads of 6 ms kept their rate even when the
 * GPU was busy half of the time. Loads of 20 ms kept it when the GPU was busy a third of the time.
 * After any load, a pause of 100 ms restored the rate, but NVML went on reporting the power cap for
 * up to 0.5 s more. */
static const double SHORT_LOAD_SECONDS = 6e-3;
static const double MAX_PAUSE_SECONDS = 0.12;

/* A load may start this long before the cooldown ends, so that short cases need not wait for each
 * other. */
static const double EARLY_START_SECONDS = 6e-3;

/* After this long without work, a power cap or a low clock is not caused by an earlier load. */
static const double MAX_COOLING_SECONDS = 1;

static const double MAX_CLOCK_WAIT_SECONDS = 0.5;

/* The clock often recovers within a millisecond, so its polls start short and then double. */
static const double FIRST_POLL_SECONDS = 2e-4, POLL_SECONDS = 0.01;

/* The clock moves in steps of about 0.75%, so a clock that is one step low fails this ratio. */
static const double RECOVERED_CLOCK_RATIO = 0.995;

/* The idle clock is measured over this long. */
static const double CLOCK_PROBE_SECONDS = 5e-5;

static double pause_after(double load_seconds)
{
    return load_seconds <= SHORT_LOAD_SECONDS ? load_seconds : 2 * load_seconds;
}

void bb_cooldown_add_load(bb_cooldown *cooldown, double seconds)
{
    double now = bb_now();
    double earlier_load = cooldown->load_seconds;
    cooldown->load_seconds += seconds;
    /* Whatever was left of the cooldown when this load started is still due. */
    double remaining = fmax(cooldown->cool_at - (now - seconds), 0);
    double pause = remaining + pause_after(cooldown->load_seconds) - pause_after(earlier_load);
    cooldown->cool_at = now + fmin(pause, MAX_PAUSE_SECONDS);
}

static bool measure_idle_clock(bb_stream *stream, const bb_deadline *deadline, double *mhz,
                               bb_error *error)
{
    const bb_backend *backend = stream->device->backend;
    if (!backend->sample_clock(stream, 0, error) ||
        !backend->delay_kernel(stream, CLOCK_PROBE_SECONDS, error) ||
        !backend->sample_clock(stream, 1, error))
        return false;
    if (!bb_stream_wait(stream, 1, deadline, error))
        return false;
    *mhz = backend->clock_mhz(stream, 0, 1);
    return true;
}

/* A GPU may keep its clock one or two steps low for a while, and report no reason. If the clock
 * stays low, as on a GPU that has become warm, it is accepted as the new idle clock. */
static bool wait_for_idle_clock(bb_cooldown *cooldown, bb_stream *stream,
                                const bb_deadline *deadline, bb_error *error)
{
    bb_device *device = stream->device;
    double start = bb_now();
    double poll_seconds = FIRST_POLL_SECONDS;
    for (;;) {
        double mhz;
        if (!measure_idle_clock(stream, deadline, &mhz, error))
            return false;
        bool stays_low = bb_now() - start > MAX_CLOCK_WAIT_SECONDS ||
                         start - cooldown->cool_at > MAX_COOLING_SECONDS;
        if (mhz > 0 && (stays_low || mhz > cooldown->idle_mhz))
            cooldown->idle_mhz = fmin(mhz, device->info.max_clock_mhz);
        if (mhz == 0 || mhz >= RECOVERED_CLOCK_RATIO * cooldown->idle_mhz)
            return true;
        if (!bb_pause_until(bb_now() + poll_seconds, deadline, error))
            return false;
        poll_seconds = fmin(2 * poll_seconds, POLL_SECONDS);
    }
}

bool bb_cooldown_wait(bb_cooldown *cooldown, bb_stream *stream, const bb_deadline *deadline,
                      bb_error *error)
{
    cooldown->load_seconds = 0;
    if (!stream->device->backend->read_telemetry)
        return true;
    if (!bb_pause_until(cooldown->cool_at - EARLY_START_SECONDS, deadline, error))
        return false;
    return wait_for_idle_clock(cooldown, stream, deadline, error);
}

static bool reports_power_cap(bb_device *device)
{
    if (!device->backend->read_telemetry)
        return false;
    return device->backend->read_telemetry(device).throttle & BB_THROTTLE_power_cap;
}

bool bb_cooldown_wait_for_power_cap(bb_cooldown *cooldown, bb_device *device,
                                    const bb_deadline *deadline, bb_error *error)
{
    double start = bb_now();
    while (reports_power_cap(device)) {
        /* Another process may keep the GPU at its cap, or the GPU may report it even when idle. */
        if (bb_now() - start > MAX_COOLING_SECONDS)
            cooldown->always_capped = true;
        if (cooldown->always_capped)
            return true;
        if (!bb_pause_until(bb_now() + POLL_SECONDS, deadline, error))
            return false;
    }
    cooldown->always_capped = false;
    return true;
}
