#include "core/runtime/user_kernel.h"

#include <stdlib.h>

#include "core/runtime/timed_code.h"

bool bb_kernel_load(bb_device *device, const bb_compiled *compiled, bb_user_kernel **out,
                    bb_error *error)
{
    if (!device->backend->kernel_load)
        return bb_fail(error, BB_UNSUPPORTED, "a CUDA kernel does not run on device %s",
                       device->name);
    if (!bb_timed_code_needs_host(error) || !bb_device_enter(device, error))
        return false;
    bb_user_kernel *kernel = malloc(sizeof *kernel);
    bool ok;
    if (kernel) {
        *kernel = (bb_user_kernel){bb_device_retain(device), .references = 1};
        ok = device->backend->kernel_load(kernel, compiled->image, compiled->symbol, error);
    } else {
        ok = bb_fail(error, BB_FAILED, "out of host memory");
    }
    bb_device_leave(device);
    if (ok)
        *out = kernel;
    else
        bb_kernel_release(kernel);
    return ok;
}

/* Waits first, because a queued launch may still need the kernel's code. */
static void unload(bb_user_kernel *kernel)
{
    bb_error ignored;
    if (!bb_synchronize(kernel->device, NULL, NULL, &ignored) ||
        !bb_device_enter(kernel->device, &ignored))
        return;
    kernel->device->backend->kernel_unload(kernel);
    bb_device_leave(kernel->device);
}

void bb_kernel_release(bb_user_kernel *kernel)
{
    if (!kernel || --kernel->references > 0)
        return;
    if (kernel->module)
        unload(kernel);
    bb_device_release(kernel->device);
    free(kernel);
}

bool bb_kernel_occupancy(bb_user_kernel *kernel, const bb_launch *launch, double *occupancy,
                         bb_error *error)
{
    if (!bb_device_enter(kernel->device, error))
        return false;
    bool ok = kernel->device->backend->kernel_fit(kernel, launch, occupancy, error);
    bb_device_leave(kernel->device);
    return ok;
}

static bb_bound_kernel *bound_kernel_of(const bb_prepared *prepared)
{
    return (bb_bound_kernel *)prepared->impl;
}

/* An argument that is passed by value must be in host memory. A scalar that is passed by address
 * must be in device memory. */
static bool check_late_bound_arg(const bb_late_bound_arg *arg, const bb_call *call, bb_error *error)
{
    bool host_pointer_mode = call->value[BB_KEY_pointer_mode] == BB_POINTER_HOST;
    const char *name = bb_slot_name(arg->slot);
    if (bb_slot_has(arg->slot, BB_SLOT_IS_SCALAR)) {
        if (!arg->by_value && host_pointer_mode)
            return bb_fail(error, BB_UNSUPPORTED,
                           "the kernel takes a pointer to %s, so it needs pointer_mode=device",
                           name);
    } else if (arg->by_value && !bb_call_has_on_host(call, arg->slot)) {
        return bb_fail(error, BB_UNSUPPORTED,
                       "the kernel takes %s by value, so it needs pointer_mode=host", name);
    }
    return true;
}

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    bb_bound_kernel *bound = bound_kernel_of(prepared);
    if (!bb_same_device(bound->kernel->device, prepared->handle->device))
        return bb_fail(error, BB_INVALID, "the kernel was loaded on another device");
    for (int i = 0; i < bound->late_arg_count; i++)
        if (!check_late_bound_arg(&bound->late_args[i], call, error))
            return false;
    double occupancy;
    return bb_kernel_occupancy(bound->kernel, &bound->launch, &occupancy, error);
}

static void write_late_bound_arg(char *parameter, const bb_late_bound_arg *arg,
                                 const bb_prepared *prepared, const bb_call *call)
{
    bb_slot slot = arg->slot;
    if (!arg->by_value) {
        void *address =
            bb_call_has_on_host(call, slot) ? prepared->device_addresses[slot] : call->data[slot];
        memcpy(parameter, (void *)&address, sizeof address);
        return;
    }
    bb_type type = call->operand[slot].type;
    bb_number value = bb_slot_has(slot, BB_SLOT_IS_SCALAR)
                          ? call->scalar[slot]
                          : bb_decode(type, bb_load(type, call->data[slot], 0));
    bb_bits staged = {0};
    bb_store(arg->type, &staged, 0, bb_encode(arg->type, value));
    memcpy(parameter, &staged, bb_elements_bytes(arg->type, 1));
}

/* An empty grid launches nothing. It is not an error, because a case of size 0 produces one. */
static bool enqueue_launch(bb_bound_kernel *bound, bb_stream *stream, bb_error *error)
{
    const unsigned *grid = bound->launch.grid;
    if (!grid[0] || !grid[1] || !grid[2])
        return true;
    return stream->device->backend->kernel_launch(bound->kernel, stream, &bound->launch, error);
}

static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    bb_bound_kernel *bound = bound_kernel_of(prepared);
    for (const bb_late_bound_arg *arg = bound->late_args;
         arg < bound->late_args + bound->late_arg_count; arg++)
        write_late_bound_arg(bound->launch.parameters + arg->offset, arg, prepared, call);
    return enqueue_launch(bound, prepared->handle->stream, error);
}

static void destroy_bound_kernel(bb_bound_kernel *bound)
{
    for (int i = 0; i < bound->buffer_count; i++)
        bb_buffer_close(&bound->buffers[i]);
    bb_kernel_release(bound->kernel);
    free(bound->launch.parameters);
    free(bound->late_args);
    free(bound->buffers);
    free(bound);
}

bb_bound_kernel *bb_kernel_bind(bb_user_kernel *kernel, const bb_launch *launch, int max_args)
{
    bb_bound_kernel *bound = malloc(sizeof *bound);
    if (!bound)
        return NULL;
    *bound = (bb_bound_kernel){
        .impl = {.name = "kernel", .writes_device_only = true, .prepare = prepare, .run = run},
        .kernel = kernel,
        .launch = *launch,
        .late_args = calloc((size_t)max_args + 1, sizeof(bb_late_bound_arg)),
        .buffers = calloc((size_t)max_args + 1, sizeof(bb_buffer))};
    bound->launch.parameters = calloc(launch->size + 1, 1);
    kernel->references++;
    if (bound->late_args && bound->buffers && bound->launch.parameters)
        return bound;
    destroy_bound_kernel(bound);
    return NULL;
}

void bb_bound_kernel_set_buffer(bb_bound_kernel *bound, size_t offset, const bb_buffer *buffer)
{
    bb_error ignored; /* A view of a whole buffer cannot fail. */
    bb_buffer_view(buffer, 0, buffer->length, &bound->buffers[bound->buffer_count++], &ignored);
    memcpy(bound->launch.parameters + offset, (const void *)&buffer->data, sizeof buffer->data);
}

static void release_held_kernel(void *kernel)
{
    bb_kernel_release(kernel);
}

bool bb_bound_kernel_launch(bb_bound_kernel *bound, bb_stream *stream, bb_error *error)
{
    bb_device *device = bound->kernel->device;
    bb_stream default_stream = {.device = device};
    double occupancy;
    if (!bb_device_enter(device, error))
        return false;
    bb_timed_code_hold(bound->kernel, &bound->kernel->references, release_held_kernel);
    bool ok = bb_kernel_occupancy(bound->kernel, &bound->launch, &occupancy, error) &&
              bb_timed_code_route(device, &stream, error);
    if (ok)
        ok = enqueue_launch(bound, stream ? stream : &default_stream, error);
    bb_device_leave(device);
    return ok;
}

void bb_bound_kernel_free(bb_bound_kernel *bound)
{
    if (bound && !bound->kernel->device->abandoned)
        destroy_bound_kernel(bound);
}
