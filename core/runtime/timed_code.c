#include "core/runtime/timed_code.h"

#include <stdlib.h>
#include <string.h>

#include "core/call/flops.h"

/* This belongs to the thread and not to a device, because the code may use any device. */
static _Thread_local bb_timed_code *running;

bb_timed_code *bb_timed_code_running(void)
{
    return running;
}

void bb_timed_code_enter(bb_timed_code *code)
{
    code->activity = (bb_code_activity){0};
    running = code;
}

static bool wait_for_other_streams(const bb_timed_code *code, bb_error *error)
{
    if (!code->activity.used_other_stream)
        return true;
    bb_stream default_stream = {.device = code->stream->device};
    return bb_stream_wait(&default_stream, BB_ALL_WORK, code->deadline, error);
}

bool bb_timed_code_leave(bb_timed_code *code, bb_error *error)
{
    running = NULL;
    if (code->stream->is_capturing)
        return true;
    return wait_for_other_streams(code, error);
}

void bb_timed_code_close(bb_timed_code *code)
{
    for (size_t i = 0; i < code->held_count; i++)
        code->held[i].release(code->held[i].object);
    free(code->held);
    code->held = NULL;
    code->held_count = 0;
}

static bool is_asynchronous(const bb_device *device)
{
    return device->backend->capabilities->is_asynchronous;
}

bool bb_timed_code_queues_on(const bb_device *device)
{
    return running && is_asynchronous(device) && bb_same_device(device, running->stream->device);
}

bool bb_timed_code_needs_host(bb_error *error)
{
    if (!running)
        return true;
    running->activity.needed_host = true;
    if (running->stream->is_capturing)
        return bb_fail(error, BB_INVALID, "this cannot be captured in a graph");
    return true;
}

/* The timed stream is non-blocking, so CUDA does not order it with the script's streams as it would
 * the default one. The waits here keep that order. */
bool bb_timed_code_route(bb_device *device, bb_stream **stream, bb_error *error)
{
    bb_timed_code *code = running;
    if (!code)
        return true;
    if (!is_asynchronous(device))
        return bb_timed_code_needs_host(error);
    if (!bb_same_device(device, code->stream->device))
        return bb_fail(error, BB_INVALID,
                       "this is timed on device %s, so its time would miss work on device %s",
                       code->stream->device->name, device->name);

    code->activity.queued_work = true;
    if (*stream && *stream != code->stream) {
        code->activity.used_other_stream = true;
        return bb_stream_wait(code->stream, BB_ALL_WORK, code->deadline, error);
    }
    *stream = code->stream;
    return wait_for_other_streams(code, error);
}

bool bb_timed_code_check_library(const bb_device *device, bb_error *error)
{
    const bb_device *timed = running ? running->stream->device : device;
    if (timed == device || !bb_same_device(timed, device) ||
        strcmp(timed->info.library, device->info.library) == 0)
        return true;
    return bb_fail(error, BB_INVALID,
                   "this handle calls %s, but the case is for %s; use the handle that the timed "
                   "function gets",
                   device->info.library, timed->info.library);
}

void bb_timed_code_hold(void *object, int *references, void (*release)(void *object))
{
    bb_timed_code *code = running;
    if (!code || !code->stream->is_capturing)
        return;
    for (size_t i = 0; i < code->held_count; i++)
        if (code->held[i].object == object)
            return;
    bb_held_object *grown = realloc(code->held, (code->held_count + 1) * sizeof *grown);
    if (!grown) {
        code->activity.needed_host = true; /* The graph is then not used. */
        return;
    }
    code->held = grown;
    code->held[code->held_count++] = (bb_held_object){object, release};
    ++*references;
}

void bb_timed_code_count(bb_call *call)
{
    if (!running)
        return;
    /* Scalars on the device are not known. Count the work for an alpha that is neither 0 nor 1, and
     * the least bytes, which are those for a beta of 0. */
    bb_number alpha = call->scalar[BB_SLOT_alpha];
    if (call->value[BB_KEY_pointer_mode] == BB_POINTER_DEVICE)
        call->scalar[BB_SLOT_alpha] = bb_complex(2, 0);
    running->activity.flops += bb_call_flops(call);
    running->activity.bytes += bb_call_bytes(call);
    call->scalar[BB_SLOT_alpha] = alpha;
}
