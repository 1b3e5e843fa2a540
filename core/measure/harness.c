#include "core/measure/harness.h"

#include <stdlib.h>

#include "core/backends/registry.h"
#include "core/timing/event_resolution.h"
#include "core/timing/launch_overhead.h"

bool bb_harness_open(int number, const char *library, bb_harness **out, bb_error *error)
{
    bb_harness *harness = calloc(1, sizeof *harness);
    if (!harness)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    if (!bb_device_open(number, library, &harness->device, error)) {
        free(harness);
        return false;
    }
    harness->references = 1;
    harness->device->reclaimable = &harness->pool;
    if (!bb_measure_event_resolution(harness->device, error) ||
        !bb_measure_launch_overhead(harness->device, error)) {
        bb_harness_release(harness);
        return false;
    }
    *out = harness;
    return true;
}

bb_harness *bb_harness_retain(bb_harness *harness)
{
    harness->references++;
    return harness;
}

void bb_harness_release(bb_harness *harness)
{
    if (!harness || --harness->references > 0)
        return;
    bb_handle_close(harness->handle);
    bb_pool_free(harness->device, &harness->pool);
    harness->device->reclaimable = NULL;
    bb_device_release(harness->device);
    free(harness);
}

static bool configure_handle(bb_harness *harness, const bb_call *call, bb_error *error)
{
    if (!harness->handle && !bb_handle_open(harness->device, &harness->handle, error))
        return false;
    return bb_handle_configure(harness->handle, harness->device->stream, call->value, error);
}

bool bb_harness_configure(bb_harness *harness, const bb_call *call, bb_error *error)
{
    if (configure_handle(harness, call, error))
        return true;
    if (error->status != BB_FAILED || harness->device->lost.status)
        return false;
    /* After some calls of trsmBatched, cuBLAS 13.1.0 fails to set a handle's workspace again. A new
     * handle works. */
    bb_handle_close(harness->handle);
    harness->handle = NULL;
    return configure_handle(harness, call, error);
}

void bb_harness_drain(bb_harness *harness)
{
    bb_error error;
    bb_deadline grace = {.time = bb_now() + BB_GRACE_SECONDS};
    if (bb_stream_wait(harness->handle->stream, BB_ALL_WORK, &grace, &error))
        return;
    if (error.status == BB_TIMED_OUT)
        bb_error_set(&harness->device->lost, BB_FAILED, "it is still busy with an earlier case");
}
