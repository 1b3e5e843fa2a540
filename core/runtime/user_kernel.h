/* A user's kernel on a device, and a launch of it as an implementation. */
#ifndef BB_RUNTIME_USER_KERNEL_H
#define BB_RUNTIME_USER_KERNEL_H

#include "core/runtime/buffer.h"
#include "core/runtime/compiler.h"
#include "core/runtime/impl.h"

/* It holds a reference to its device. */
struct bb_user_kernel {
    bb_device *device;
    void *module, *function; /* the backend's */
    int references;
};

struct bb_launch {
    unsigned grid[3], block[3];
    unsigned shared; /* bytes, beside those that the kernel declares */
    size_t size;
    char *parameters; /* laid out as a structure of them would be */
};

/* A parameter that is known only when a call is made. */
typedef struct {
    size_t offset;
    bb_slot slot;
    bool by_value; /* a number of this type; otherwise the slot's address */
    bb_type type;
} bb_late_bound_arg;

typedef struct {
    bb_impl impl; /* first, so that its functions can find the rest */
    bb_user_kernel *kernel;
    bb_launch launch;
    int late_arg_count, buffer_count;
    bb_late_bound_arg *late_args;
    bb_buffer *buffers; /* that the parameters point into */
} bb_bound_kernel;

bool bb_kernel_load(bb_device *device, const bb_compiled *compiled, bb_user_kernel **kernel,
                    bb_error *error);
void bb_kernel_release(bb_user_kernel *kernel);

/* The share of a multiprocessor's threads that such blocks can keep busy. Fails with
 * BB_UNSUPPORTED, and the limit, if they cannot be launched. */
bool bb_kernel_occupancy(bb_user_kernel *kernel, const bb_launch *launch, double *occupancy,
                         bb_error *error);

/* With zeros for parameters, and room for so many blanks and as many buffers. NULL if memory runs
 * out. */
bb_bound_kernel *bb_kernel_bind(bb_user_kernel *kernel, const bb_launch *launch, int room);

/* Makes the parameter at `offset` point to a buffer, and keeps its memory. */
void bb_bound_kernel_give(bb_bound_kernel *bound, size_t offset, const bb_buffer *buffer);

/* Queues a launch that has no blanks. A null stream is the device's default one. */
bool bb_bound_kernel_launch(bb_bound_kernel *bound, bb_stream *stream, bb_error *error);
void bb_bound_kernel_free(bb_bound_kernel *bound);

#endif
