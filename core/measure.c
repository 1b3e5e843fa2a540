#include "core/measure.h"

#include "core/check.h"

static bool check_and_time(bb_rig *rig, const bb_case *what, bool check,
                           bb_measurement *measurement, bb_error *error)
{
    if (check && !bb_check(rig, &what->call, &measurement->error_ratio, error))
        return false;
    measurement->checked = check;
    bb_workload load;
    return bb_workload_start(&load, rig, &what->call, error) &&
           bb_time(&load, what->seconds, &measurement->timing, error) &&
           bb_workload_finish(&load, error);
}

bool bb_measure(bb_device *device, const bb_case *what, const atomic_int *cancel,
                bb_measurement *measurement, bb_error *error)
{
    *measurement = (bb_measurement){0};
    if (!bb_device_enter(device, error))
        return false;
    bb_watch watch = {what->timeout > 0 ? bb_now() + what->timeout : 0, cancel};
    bool check = what->check && !what->impl->is_reference;
    double scratch = check ? bb_check_scratch(&what->call) : 0;
    bb_rig rig;
    bool ok = bb_rig_open(&rig, device, what->impl, &what->call, scratch, &watch, error);
    if (ok) {
        measurement->symbol = rig.prepared.symbol;
        measurement->workspace_bytes = rig.prepared.handle->workspace_bytes;
        ok = check_and_time(&rig, what, check, measurement, error);
    }
    bb_rig_close(&rig);
    bb_device_leave(device);

    if (!ok && error->status == BB_WRONG) {
        measurement->checked = true;
        if (measurement->error_ratio <= 1)
            measurement->error_ratio = BB_RATIO_LIMIT;
    }
    if (!ok && error->status == BB_TIMED_OUT)
        bb_error_set(error, BB_TIMED_OUT, "timed out after %g s; allow more with --timeout",
                     what->timeout);
    return ok;
}
