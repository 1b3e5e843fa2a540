#include "core/measure/algo_query.h"

static bool try_algorithm(bb_rig *rig, const bb_case *what, int64_t algo, bb_algorithm *found,
                          bb_error *error)
{
    bb_call call = what->call;
    call.value[BB_KEY_algo] = algo;
    bb_entrant entrant = {0};
    bool admitted = bb_rig_admit(rig, what->impl, &call, &entrant, error);
    *found = admitted ? entrant.prepared.algorithm : (bb_algorithm){0};
    bb_impl_release(&entrant.prepared);
    rig->entrant = NULL;
    return admitted || error->status != BB_FAILED;
}

bool bb_survey(bb_device *device, const bb_case *what, const int64_t *algos, int64_t count,
               bb_algorithm *found, bb_family *families, bb_error *error)
{
    if (!bb_impl_check_device(what->impl, device, error) || !bb_device_enter(device, error))
        return false;
    bb_rig rig;
    bool ok = bb_rig_open(&rig, device, &what->call, 0, NULL, error);
    for (int64_t i = 0; ok && i < count; i++)
        ok = try_algorithm(&rig, what, algos[i], &found[i], error);
    if (ok && families) {
        const bb_impl *impl = what->impl;
        families[impl->families ? impl->families(device->engine, &rig.call, families) : 0].id = -1;
    }
    bb_rig_close(&rig, NULL, 0);
    bb_device_leave(device);
    return ok;
}
