#include "core/measure/algo_query.h"

#include "core/backends/registry.h"
#include "core/fixture/fixture.h"

/* Fails only if the device or the library fails. An unsupported algorithm is not a failure. */
static bool describe_algorithm(bb_fixture *fixture, const bb_case *what, int64_t algo,
                               bb_algo_description *description, bb_error *error)
{
    bb_call call = what->call;
    call.value[BB_KEY_algo] = algo;
    bb_prepared prepared = {.impl = what->impl};
    bb_fixture_select(fixture, &prepared, &call);
    bool accepted = bb_fixture_prepare(fixture, error);
    *description = accepted ? prepared.algorithm : (bb_algo_description){0};
    bb_impl_release(&prepared);
    fixture->prepared = NULL;
    return accepted || error->status != BB_FAILED;
}

static bool describe_algorithms(bb_fixture *fixture, const bb_case *what, const int64_t *algos,
                                int64_t count, bb_algo_description *descriptions, bb_error *error)
{
    for (int64_t i = 0; i < count; i++)
        if (!describe_algorithm(fixture, what, algos[i], &descriptions[i], error))
            return false;
    return true;
}

static bool query(bb_harness *harness, const bb_case *what, const int64_t *algos, int64_t count,
                  bb_algo_description *descriptions, bb_algo_family *families, bb_error *error)
{
    if (!bb_harness_configure(harness, &what->call, error))
        return false;
    /* The heuristic depends on the operands' alignment, so they need real addresses. */
    bb_fixture fixture;
    bool ok =
        bb_fixture_open(&fixture, harness->handle, &harness->pool, &what->call, 0, NULL, error);
    if (ok)
        ok = describe_algorithms(&fixture, what, algos, count, descriptions, error);
    if (ok && families) {
        int family_count = 0;
        if (what->impl->families)
            family_count = what->impl->families(harness->handle, &fixture.call, families);
        families[family_count].id = -1;
    }
    bb_harness_drain(harness);
    bb_fixture_close(&fixture);
    return ok;
}

bool bb_algo_query(bb_harness *harness, const bb_case *what, const int64_t *algos, int64_t count,
                   bb_algo_description *descriptions, bb_algo_family *families, bb_error *error)
{
    if (!bb_impl_check_device(what->impl, harness->device, error) ||
        !bb_device_enter(harness->device, error))
        return false;
    bool ok = query(harness, what, algos, count, descriptions, families, error);
    bb_device_leave(harness->device);
    return ok;
}
