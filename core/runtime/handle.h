/* The library's handle, with its stream, its workspace and the keys of BB_GROUP_HANDLE. */
#ifndef BB_RUNTIME_HANDLE_H
#define BB_RUNTIME_HANDLE_H

#include "core/call/grouped_args.h"
#include "core/runtime/stream.h"

struct bb_handle {
    bb_device *device; /* not a reference: the handle's owner holds one */
    void *state;       /* the backend's */
    bb_stream *stream; /* NULL for the device's default stream */
    int64_t value[BB_KEY_COUNT];
    void *workspace;
    int64_t workspace_bytes;
    const bb_impl *impl; /* that runs its entry points */

    /* The call that is being made, and its arrays. Those of pointers are copied to the device. */
    bb_call *call;
    const bb_entry *entry;
    bool resolved; /* no key but a dimension or a step has changed since the call was resolved */
    bool resized;  /* one of those has */
    bb_grouped_args groups;
    void **lists, *device_lists;
    int64_t list_length;
};

bool bb_handle_open(bb_device *device, bb_handle **handle, bb_error *error);
void bb_handle_close(bb_handle *handle);

/* Changes the stream and the keys together, or on failure neither. A new stream or workspace first
 * waits for the calls made so far, since they may still be using the workspace. */
bool bb_handle_configure(bb_handle *handle, bb_stream *stream, const int64_t value[BB_KEY_COUNT],
                         bb_error *error);

/* The handle's own call, ready for the arguments of an entry point, and with the places of its
 * operands known. Clearing it would cost as much as all the checks, so that is done only for
 * another entry point than the last. */
bb_call *bb_handle_begin(bb_handle *handle, const bb_entry *entry);

/* The array in which to put the address of each member of a listed operand; NULL on failure. */
void **bb_handle_list(bb_handle *handle, const bb_call *call, bb_slot slot, int64_t length,
                      bb_error *error);

/* Queues a resolved call, whose addresses and lists are set, in one of the device's libraries. */
bool bb_handle_call(bb_handle *handle, const bb_impl *impl, bb_call *call, bb_error *error);

/* Waits for a stream; NULL is the device's default stream. */
bool bb_synchronize(bb_device *device, bb_stream *stream, const bb_deadline *deadline,
                    bb_error *error);

#endif
