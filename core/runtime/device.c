#include "core/runtime/device.h"

#include <stdlib.h>

#include "core/base/format.h"
#include "core/base/host_info.h"
#include "core/runtime/stream.h"
#include "core/runtime/timed_code.h"

static bool allocate_job_stats(bb_device *device, bb_error *error)
{
    const bb_backend *backend = device->backend;
    bb_collect_stats_job *stats = &device->job_stats;
    bb_job_stats empty[BB_MAX_JOBS];
    for (int i = 0; i < BB_MAX_JOBS; i++)
        empty[i] = bb_empty_stats();
    if (!bb_device_enter(device, error))
        return false;
    bool ok = backend->allocate(device, sizeof empty, false, (void **)&stats->on_device, error) &&
              backend->allocate(device, sizeof empty, true, (void **)&stats->on_host, error) &&
              bb_stream_copy(device->stream, stats->on_device, empty, sizeof empty, NULL, error);
    bb_device_leave(device);
    return ok;
}

bool bb_device_create(const bb_backend *backend, int number, const char *name, const char *library,
                      bb_device **out, bb_error *error)
{
    bb_device *device = malloc(sizeof *device);
    if (!device)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    *device = (bb_device){.backend = backend, .number = number, .references = 1};
    bb_snprintf(device->name, sizeof device->name, "%s", name);
    if (!device->backend->open(device, library, error) ||
        !bb_stream_open(device, true, &device->stream, error) ||
        !allocate_job_stats(device, error)) {
        bb_device_release(device);
        return false;
    }
    device->default_stream = device->stream;
    *out = device;
    return true;
}

bb_device *bb_device_retain(bb_device *device)
{
    device->references++;
    return device;
}

void bb_device_release(bb_device *device)
{
    if (!device || --device->references > 0)
        return;
    bb_device_free(device, device->job_stats.on_device, false);
    bb_device_free(device, device->job_stats.on_host, true);
    bb_stream_release(device->stream);
    device->backend->close(device);
    free(device);
}

bool bb_device_use_legacy_stream(bb_device *device, bb_error *error)
{
    if (device->default_stream && !bb_synchronize(device, NULL, NULL, error))
        return false;
    device->default_stream = NULL;
    return true;
}

bool bb_device_enter(bb_device *device, bb_error *error)
{
    if (device->lost.status)
        return bb_fail(error, BB_FAILED, "device %s is lost until the process ends: %s",
                       device->name, device->lost.message);
    if (!device->backend->enter)
        return true;
    return device->backend->enter(device, error);
}

void bb_device_leave(bb_device *device)
{
    if (device->backend->leave)
        device->backend->leave(device);
}

static bool fail_too_large(bb_device *device, double bytes, double available, bb_error *error)
{
    return bb_fail(error, BB_NO_MEMORY, "needs %s (%.0f bytes), but device %s has %s free",
                   bb_bytes_text(bytes).text, bytes, device->name, bb_bytes_text(available).text);
}

double bb_device_free_bytes(bb_device *device)
{
    double available = device->backend->free_bytes(device);
    /* The driver counts the page cache as used, though Linux gives it up when it is asked to. */
    if (device->info.shares_host_memory)
        return fmax(available, fmin(bb_host_free_bytes(), (double)device->info.memory_bytes));
    return available;
}

static double free_bytes(bb_device *device, bool pinned)
{
    return pinned ? bb_host_free_bytes() : bb_device_free_bytes(device);
}

bool bb_device_allocate(bb_device *device, double bytes, bool pinned, void **data, bb_error *error)
{
    bb_timed_code *code = bb_timed_code_running();
    if (code)
        code->activity.allocated = true;
    if (!bb_timed_code_needs_host(error))
        return false;

    /* Linux grants more memory than it has and kills the process later, so check before asking. */
    double available = free_bytes(device, pinned);
    double reclaimable = device->reclaimable ? (double)device->reclaimable->bytes : 0;
    if (bytes > available + reclaimable)
        return fail_too_large(device, bytes, available + reclaimable, error);
    size_t size = bytes > 0 ? (size_t)bytes : 1;
    if (bytes <= available && device->backend->allocate(device, size, pinned, data, error))
        return true;
    if (device->reclaimable)
        bb_pool_free(device, device->reclaimable);
    available = free_bytes(device, pinned);
    if (bytes > available)
        return fail_too_large(device, bytes, available, error);
    return device->backend->allocate(device, size, pinned, data, error);
}

void bb_device_free(bb_device *device, void *data, bool pinned)
{
    bb_error ignored;
    if (!data || !bb_device_enter(device, &ignored))
        return;
    device->backend->release(device, data, pinned);
    bb_device_leave(device);
}

bool bb_pool_reserve(bb_device *device, bb_pool *pool, double bytes, bb_error *error)
{
    if (bytes <= (double)pool->bytes)
        return true;
    /* Ask for more than is needed, so that a sweep of rising sizes does not allocate each time. */
    double size = fmin(2 * bytes, bytes + 0x1p30);
    bb_pool_free(device, pool);
    if (!bb_device_allocate(device, size, false, &pool->data, error)) {
        size = bytes;
        if (!bb_device_allocate(device, size, false, &pool->data, error))
            return false;
    }
    pool->bytes = (size_t)size;
    return true;
}

void bb_pool_free(bb_device *device, bb_pool *pool)
{
    bb_device_free(device, pool->data, false);
    *pool = (bb_pool){0};
}
