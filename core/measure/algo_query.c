#include "core/measure/algo_query.h"

static bool try_algorithm(bb_fixture *fixture, const bb_case *what, int64_t algo,
                          bb_algo_description *found, bb_error *error)
{
    bb_call call = what->call;
    call.value[BB_KEY_algo] = algo;
    bb_candidate candidate = {0};
    bool admitted = bb_fixture_prepare(fixture, what->impl, &call, &candidate, error);
    *found = admitted ? candidate.prepared.algorithm : (bb_algo_description){0};
    bb_impl_release(&candidate.prepared);
    fixture->candidate = NULL;
    return admitted || error->status != BB_FAILED;
}

bool bb_algo_query(bb_device *device, const bb_case *what, const int64_t *algos, int64_t count,
                   bb_algo_description *found, bb_algo_family *families, bb_error *error)
{
    if (!bb_impl_check_device(what->impl, device, error) || !bb_device_enter(device, error))
        return false;
    bb_fixture fixture;
    bool ok = bb_fixture_open(&fixture, device, &what->call, 0, NULL, error);
    for (int64_t i = 0; ok && i < count; i++)
        ok = try_algorithm(&fixture, what, algos[i], &found[i], error);
    if (ok && families) {
        const bb_impl *impl = what->impl;
        families[impl->families ? impl->families(device->engine, &fixture.call, families) : 0].id =
            -1;
    }
    bb_fixture_close(&fixture, NULL, 0);
    bb_device_leave(device);
    return ok;
}
