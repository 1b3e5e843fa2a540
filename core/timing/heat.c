/* The figures are from an H100 under bf16 GEMM. Loads of 6 ms kept their rate even when it worked
 * half of the time, and loads of 20 ms when it worked a third. After any load, 100 ms of rest gave
 * the rate back; NVML went on reporting the cap for up to half a second more. */
#include "core/timing/heat.h"

static const double REST_A_SECOND_OF_LOAD = 2, LONGEST_REST = 0.12;
/* Rest that may be owed when a load starts, so that short cases need not wait for each other. */
static const double CREDIT = 6e-3;
static const double LONGEST_COOLING = 1, LOOK_SECONDS = 0.01;

void bb_heat_add(bb_device *device, double seconds)
{
    double now = bb_now();
    double owed = fmax(device->rested_at - (now - seconds), 0) + REST_A_SECOND_OF_LOAD * seconds;
    device->rested_at = now + fmin(owed, LONGEST_REST);
}

bool bb_rest(bb_device *device, const bb_watch *watch, bb_error *error)
{
    return !device->backend->sense || bb_pause_until(device->rested_at - CREDIT, watch, error);
}

bool bb_cool_down(bb_device *device, const bb_watch *watch, bb_error *error)
{
    double start = bb_now();
    while (device->backend->sense &&
           device->backend->sense(device).throttle & BB_THROTTLE_power_cap) {
        /* Another process keeps it there, or it says so even when it is idle. */
        device->always_capped |= bb_now() - start > LONGEST_COOLING;
        if (device->always_capped)
            return true;
        if (!bb_pause_until(bb_now() + LOOK_SECONDS, watch, error))
            return false;
    }
    device->always_capped = false;
    return true;
}
