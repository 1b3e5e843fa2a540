/* The figures are from an H100 under bf16 GEMM. Loads of 6 ms kept their rate even when it worked
 * half of the time, and loads of 20 ms when it worked a third. After any load, 100 ms of rest gave
 * the rate back; NVML went on reporting the cap for up to half a second more. */
#include "core/timing/cooldown.h"

static const double SHORT_LOAD = 6e-3, LONGEST_REST = 0.12;
/* Rest that may be owed when a load starts, so that short cases need not wait for each other. */
static const double CREDIT = 6e-3;
static const double LONGEST_COOLING = 1, LONGEST_RECOVERY = 0.5, LOOK_SECONDS = 0.01;
/* A clock moves in steps of about 0.75%. */
static const double RECOVERED = 0.995, PROBE_SECONDS = 5e-5;

static double rest_after(double loop)
{
    return loop <= SHORT_LOAD ? loop : 2 * loop;
}

void bb_cooldown_add_load(bb_cooldown *cooldown, double seconds)
{
    double now = bb_now(), before = cooldown->load_seconds;
    cooldown->load_seconds += seconds;
    double owed = fmax(cooldown->cool_at - (now - seconds), 0) +
                  rest_after(cooldown->load_seconds) - rest_after(before);
    cooldown->cool_at = now + fmin(owed, LONGEST_REST);
}

static bool measure_idle_clock(bb_stream *stream, const bb_deadline *deadline, double *mhz,
                               bb_error *error)
{
    const bb_backend *backend = stream->device->backend;
    if (!backend->sample_clock(stream, 0, error) ||
        !backend->delay_kernel(stream, PROBE_SECONDS, error) ||
        !backend->sample_clock(stream, 1, error) || !bb_stream_wait(stream, 1, deadline, error))
        return false;
    *mhz = backend->clock_mhz(stream, 0, 1);
    return true;
}

/* A card may keep its clock a step or two down for a while, and report nothing. If the clock stays
 * there, as on a card that has grown warm, that becomes the one to wait for. */
static bool await_clock(bb_cooldown *cooldown, bb_stream *stream, const bb_deadline *deadline,
                        bb_error *error)
{
    bb_device *device = stream->device;
    for (double start = bb_now(), mhz;;) {
        if (!measure_idle_clock(stream, deadline, &mhz, error))
            return false;
        bool given_up =
            bb_now() - start > LONGEST_RECOVERY || start - cooldown->cool_at > LONGEST_COOLING;
        if (mhz > 0 && (given_up || mhz > cooldown->idle_mhz))
            cooldown->idle_mhz = fmin(mhz, device->info.max_clock_mhz);
        if (mhz == 0 || mhz >= RECOVERED * cooldown->idle_mhz)
            return true;
        if (!bb_pause_until(bb_now() + LOOK_SECONDS, deadline, error))
            return false;
    }
}

bool bb_cooldown_wait(bb_cooldown *cooldown, bb_stream *stream, const bb_deadline *deadline,
                      bb_error *error)
{
    bb_device *device = stream->device;
    cooldown->load_seconds = 0;
    return !device->backend->read_telemetry ||
           (bb_pause_until(cooldown->cool_at - CREDIT, deadline, error) &&
            await_clock(cooldown, stream, deadline, error));
}

bool bb_cooldown_wait_for_power_cap(bb_cooldown *cooldown, bb_device *device,
                                    const bb_deadline *deadline, bb_error *error)
{
    double start = bb_now();
    while (device->backend->read_telemetry &&
           device->backend->read_telemetry(device).throttle & BB_THROTTLE_power_cap) {
        /* Another process keeps it there, or it says so even when it is idle. */
        cooldown->always_capped |= bb_now() - start > LONGEST_COOLING;
        if (cooldown->always_capped)
            return true;
        if (!bb_pause_until(bb_now() + LOOK_SECONDS, deadline, error))
            return false;
    }
    cooldown->always_capped = false;
    return true;
}
