/* A handle wraps the BLAS library's handle. It has a stream, a workspace, and the values of the
 * keys in BB_GROUP_HANDLE. Scripts make their direct BLAS calls through it. */
#ifndef BB_RUNTIME_HANDLE_H
#define BB_RUNTIME_HANDLE_H

#include "core/call/grouped_args.h"
#include "core/runtime/stream.h"

struct bb_handle {
    bb_device *device;
    int references;
    void *state;       /* Belongs to the backend. */
    bb_stream *stream; /* NULL for the device's default stream. */
    /* The stream that the library's handle has. It may stand in for the default stream. */
    bb_stream *applied_stream;
    int64_t value[BB_KEY_COUNT];
    void *workspace;
    int64_t workspace_bytes;
    const bb_impl *impl; /* Runs the handle's BLAS methods. */

    /* The current call, which is kept so that the next call of the same entry point is cheap. */
    bb_call *call;
    const bb_entry *entry;
    bool resolved; /* The call is resolved, and at most its dimensions or lds have changed since. */
    bool resized;  /* A dimension or an ld has changed since the call was resolved. */
    bb_grouped_args groups;

    /* The call's pointer arrays, one after another. They are filled in on the host and then copied
     * to the device. Each has room for `pointer_array_capacity` pointers. */
    void **host_pointer_arrays, *device_pointer_arrays;
    int64_t pointer_array_capacity;
};

/* A handle holds a reference to its device. `close` gives up one reference to the handle. */
bool bb_handle_open(bb_device *device, bb_handle **handle, bb_error *error);
void bb_handle_close(bb_handle *handle);

/* Changes the stream and the keys together. After a failure, neither has changed. A change of
 * stream or workspace first waits for earlier calls, which may still be using the workspace. */
bool bb_handle_configure(bb_handle *handle, bb_stream *stream, const int64_t value[BB_KEY_COUNT],
                         bb_error *error);

/* Returns the handle's call, ready to receive the arguments of an entry point. It is already known
 * which operands are on the host and which on the device. Clearing the call costs as much as all
 * the argument checks, so it is cleared only when the entry point changes. */
bb_call *bb_handle_begin(bb_handle *handle, const bb_entry *entry);

/* Returns the host copy of an operand's pointer array, or NULL on failure. The caller stores the
 * address of each of the `length` batch entries in it. */
void **bb_handle_pointer_array(bb_handle *handle, const bb_call *call, bb_slot slot, int64_t length,
                               bb_error *error);

/* Queues a resolved call, using one of the device's implementations. The call's addresses and
 * pointer arrays must be set. */
bool bb_handle_call(bb_handle *handle, const bb_impl *impl, bb_call *call, bb_error *error);

#endif
