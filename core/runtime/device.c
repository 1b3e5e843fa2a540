#include "core/runtime/device.h"

#include <stdlib.h>

#include "core/base/format.h"
#include "core/runtime/handle.h"

int bb_device_default(void)
{
    return bb_cuda_driver_installed() ? 0 : BB_DEVICE_CPU;
}

const bb_backend *bb_backend_of(int number)
{
    return number == BB_DEVICE_CPU ? &bb_cpu_backend : &bb_cuda_backend;
}

bool bb_device_open(int number, const char *library, bb_device **out, bb_error *error)
{
    bb_device *device = malloc(sizeof *device);
    if (!device)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    *device = (bb_device){
        .backend = bb_backend_of(number), .number = number, .name = "cpu", .references = 1};
    if (number != BB_DEVICE_CPU)
        bb_snprintf(device->name, sizeof device->name, "%d", number);
    if (!device->backend->open(device, library, error)) {
        device->backend->close(device);
        free(device);
        return false;
    }
    *out = device;
    return true;
}

bb_device *bb_device_retain(bb_device *device)
{
    device->references++;
    return device;
}

static void drop_pool(bb_device *device)
{
    bb_device_free(device, device->pool, false);
    device->pool = NULL;
    device->pool_bytes = 0;
}

void bb_device_release(bb_device *device)
{
    if (!device || --device->references > 0)
        return;
    bb_handle_close(device->engine);
    drop_pool(device);
    device->backend->close(device);
    free(device);
}

const bb_device_info *bb_device_describe(bb_device *device)
{
    if (device->backend->describe)
        device->backend->describe(device);
    return &device->info;
}

bool bb_device_enter(bb_device *device, bb_error *error)
{
    if (device->lost.status)
        return bb_fail(error, BB_FAILED, "device %s is lost until the process ends: %s",
                       device->name, device->lost.message);
    return !device->backend->enter || device->backend->enter(device, error);
}

void bb_device_leave(bb_device *device)
{
    if (device->backend->leave)
        device->backend->leave(device);
}

static bool too_large(bb_device *device, double bytes, double available, bb_error *error)
{
    return bb_fail(error, BB_NO_MEMORY, "needs %s (%.0f bytes), but device %s has %s free",
                   bb_bytes_text(bytes).text, bytes, device->name, bb_bytes_text(available).text);
}

bool bb_device_allocate(bb_device *device, double bytes, bool pinned, void **data, bb_error *error)
{
    /* The host grants more than it has and kills the process later, so ask first. */
    double available = (pinned ? &bb_cpu_backend : device->backend)->free_bytes(device);
    if (bytes > available + (double)device->pool_bytes)
        return too_large(device, bytes, available + (double)device->pool_bytes, error);
    size_t size = bytes > 0 ? (size_t)bytes : 1;
    if (bytes <= available && device->backend->allocate(device, size, pinned, data, error))
        return true;
    drop_pool(device);
    available = (pinned ? &bb_cpu_backend : device->backend)->free_bytes(device);
    if (bytes > available)
        return too_large(device, bytes, available, error);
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

bool bb_device_reserve(bb_device *device, double bytes, bb_error *error)
{
    if (bytes <= (double)device->pool_bytes)
        return true;
    /* Room to spare, so that a rising sweep does not allocate for every case. */
    double roomy = fmin(2 * bytes, bytes + 0x1p30);
    drop_pool(device);
    if (!bb_device_allocate(device, roomy, false, &device->pool, error)) {
        roomy = bytes;
        if (!bb_device_allocate(device, roomy, false, &device->pool, error))
            return false;
    }
    device->pool_bytes = (size_t)roomy;
    return true;
}
