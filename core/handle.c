#include "core/handle.h"

#include <stdlib.h>

#include "core/impl.h"

bool bb_synchronize(bb_device *device, bb_stream *stream, const bb_watch *watch, bb_error *error)
{
    bb_stream standard = {.device = device};
    if (!bb_device_enter(device, error))
        return false;
    bool ok = bb_stream_wait(stream ? stream : &standard, BB_MARK_END, watch, error);
    bb_device_leave(device);
    return ok;
}

static bool apply(bb_handle *handle, bb_error *error)
{
    const bb_backend *backend = handle->device->backend;
    return !backend->handle_apply || backend->handle_apply(handle, error);
}

static bool reconfigure(bb_handle *handle, bb_stream *stream, const int64_t value[BB_KEY_COUNT],
                        bb_error *error)
{
    bb_device *device = handle->device;
    bb_handle next = *handle;
    next.stream = stream;
    memcpy(next.value, value, sizeof next.value);
    next.workspace_bytes = value[BB_KEY_workspace];
    if (next.workspace_bytes == BB_AUTO)
        next.workspace_bytes = device->info.workspace_bytes;
    bool resize = !handle->workspace || next.workspace_bytes != handle->workspace_bytes;
    if ((resize || stream != handle->stream) &&
        !bb_synchronize(device, handle->stream, NULL, error))
        return false;
    if (resize &&
        !bb_device_allocate(device, (double)next.workspace_bytes, false, &next.workspace, error)) {
        bb_error cause = *error;
        return bb_fail(error, cause.status, "workspace %s", cause.message);
    }
    bb_error ignored;
    bool ok = apply(&next, error);
    if (!ok)
        apply(handle, &ignored);
    if (resize)
        bb_device_free(device, ok ? handle->workspace : next.workspace, false);
    if (ok) {
        bb_stream_retain(stream);
        bb_stream_release(handle->stream);
        *handle = next;
    }
    return ok;
}

bool bb_handle_configure(bb_handle *handle, bb_stream *stream, const int64_t value[BB_KEY_COUNT],
                         bb_error *error)
{
    if (!bb_device_enter(handle->device, error))
        return false;
    bool ok = reconfigure(handle, stream, value, error);
    bb_device_leave(handle->device);
    return ok;
}

bool bb_handle_open(bb_device *device, bb_handle **out, bb_error *error)
{
    bb_handle *handle = calloc(1, sizeof *handle);
    if (!handle)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    handle->device = device;
    bb_keys_reset(handle->value);
    bool ok = bb_device_enter(device, error);
    if (ok) {
        ok = (!device->backend->handle_open || device->backend->handle_open(handle, error)) &&
             reconfigure(handle, NULL, handle->value, error);
        bb_device_leave(device);
    }
    if (ok)
        *out = handle;
    else
        bb_handle_close(handle);
    return ok;
}

void bb_handle_close(bb_handle *handle)
{
    if (!handle)
        return;
    bb_device *device = handle->device;
    bb_error ignored;
    if (handle->state && bb_device_enter(device, &ignored)) {
        device->backend->handle_close(handle);
        bb_device_leave(device);
    }
    bb_device_free(device, handle->workspace, false);
    bb_stream_release(handle->stream);
    free(handle);
}

bool bb_handle_call(bb_handle *handle, const bb_impl *impl, const bb_call *call, bb_error *error)
{
    if (!bb_device_enter(handle->device, error))
        return false;
    bb_prepared prepared = {.impl = impl, .handle = handle};
    /* Libraries differ on which calls they skip, and the bounds were checked for one that does. */
    bool empty = bb_span(&call->operand[call->routine->form.target]) == 0;
    bool ok = bb_impl_prepare(&prepared, call, error) &&
              (empty || prepared.impl->run(&prepared, call, error));
    bb_impl_release(&prepared);
    bb_device_leave(handle->device);
    return ok;
}
