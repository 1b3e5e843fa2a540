/* Loads a user's CUDA kernel on a device, and binds it to a launch configuration and arguments. A
 * bound kernel can be launched directly, or used as an implementation. */
#ifndef BB_RUNTIME_USER_KERNEL_H
#define BB_RUNTIME_USER_KERNEL_H

#include "core/runtime/buffer.h"
#include "core/runtime/compiler.h"
#include "core/runtime/impl.h"

/* A loaded kernel holds a reference to its device. */
struct bb_user_kernel {
    bb_device *device;
    void *module, *function; /* These belong to the backend. */
    int references;
};

struct bb_launch {
    unsigned grid[3], block[3];
    unsigned shared;  /* Dynamic shared memory per block, in bytes. */
    size_t size;      /* The size of `parameters`, in bytes. */
    char *parameters; /* The kernel's arguments, laid out like the members of a struct. */
};

/* A kernel argument that comes from a slot of the call, and so is known only when the call runs. */
typedef struct {
    size_t offset; /* Its byte offset in the launch's `parameters`. */
    bb_slot slot;
    bool by_value; /* Pass the slot's value, converted to `type`, and not its address. */
    bb_type type;
} bb_late_bound_arg;

typedef struct {
    bb_impl impl; /* Must come first: its functions cast the bb_impl to this struct. */
    bb_user_kernel *kernel;
    bb_launch launch;
    int late_arg_count, buffer_count;
    bb_late_bound_arg *late_args;
    bb_buffer *buffers; /* Views that keep the memory of pointer arguments alive. */
} bb_bound_kernel;

bool bb_kernel_load(bb_device *device, const bb_compiled *compiled, bb_user_kernel **kernel,
                    bb_error *error);
void bb_kernel_release(bb_user_kernel *kernel);

/* Computes the fraction of an SM's threads that this launch can keep resident. If the launch
 * exceeds a limit, fails with BB_UNSUPPORTED and a message that names the limit. */
bool bb_kernel_occupancy(bb_user_kernel *kernel, const bb_launch *launch, double *occupancy,
                         bb_error *error);

/* Creates a bound kernel whose arguments are all zero. It has room for `max_args` late-bound
 * arguments and as many buffers. Returns NULL if memory runs out. */
bb_bound_kernel *bb_kernel_bind(bb_user_kernel *kernel, const bb_launch *launch, int max_args);

/* Sets the argument at byte `offset` to a buffer's address, and keeps its memory alive. */
void bb_bound_kernel_set_buffer(bb_bound_kernel *bound, size_t offset, const bb_buffer *buffer);

/* Queues a launch that has no late-bound arguments. A null stream means the default stream. */
bool bb_bound_kernel_launch(bb_bound_kernel *bound, bb_stream *stream, bb_error *error);
void bb_bound_kernel_free(bb_bound_kernel *bound);

#endif
