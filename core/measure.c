#include "core/measure.h"

#include "core/check/check.h"

/* A library that never came to emulation leaves the count poisoned. */
static bool read_emulation(bb_rig *rig, bb_measurement *measurement, bb_error *error)
{
    bb_number bits;
    if (!rig->call.data[BB_SLOT_bits])
        return true;
    if (!bb_rig_read(rig, BB_SLOT_bits, 1, &bits, error))
        return false;
    measurement->mantissa_bits =
        bits.re > 0 && bits.re != (double)bb_poison(BB_I32).re ? (int)bits.re : -1;
    return true;
}

static bool open_rig(bb_rig *rig, bb_device *device, const bb_case *what, double scratch,
                     const bb_watch *watch, bb_measurement *measurement, bb_error *error)
{
    if (!bb_rig_open(rig, device, what->impl, &what->call, scratch, watch, error))
        return false;
    measurement->symbol = rig->prepared.symbol;
    measurement->algorithm = rig->prepared.algorithm;
    measurement->workspace_bytes = rig->prepared.handle->workspace_bytes;
    return true;
}

bool bb_choose_algorithm(bb_device *device, const bb_case *what, bb_measurement *measurement,
                         bb_error *error)
{
    *measurement = (bb_measurement){0};
    if (!bb_device_enter(device, error))
        return false;
    bb_rig rig;
    bool ok = open_rig(&rig, device, what, 0, NULL, measurement, error);
    bb_rig_close(&rig);
    bb_device_leave(device);
    return ok;
}

static bool check_and_time(bb_rig *rig, const bb_case *what, bool check,
                           bb_measurement *measurement, bb_error *error)
{
    if (check && !bb_check(rig, &what->call, &measurement->error_ratio, error))
        return false;
    measurement->checked = check;
    bb_workload load;
    if (what->call.value[BB_KEY_mode] == BB_MODE_UNTIMED)
        return (check || bb_workload_start(&load, rig, &what->call, what->amplitude, error)) &&
               read_emulation(rig, measurement, error);
    return bb_workload_start(&load, rig, &what->call, what->amplitude, error) &&
           bb_time(&load, what->seconds, &measurement->timing, error) &&
           bb_workload_finish(&load, error) && read_emulation(rig, measurement, error);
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
    bool ok = open_rig(&rig, device, what, scratch, &watch, measurement, error) &&
              check_and_time(&rig, what, check, measurement, error);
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
