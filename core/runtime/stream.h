/* A queue of work on a device, and waiting for it without ever blocking in the driver. */
#ifndef BB_RUNTIME_STREAM_H
#define BB_RUNTIME_STREAM_H

#include "core/base/deadline.h"
#include "core/runtime/device.h"

/* With nothing but its device, this is the default stream. */
struct bb_stream {
    bb_device *device;
    void *state;  /* the backend's; a stream that is lent has none, and so no marks */
    void *native; /* the driver's handle */
    int references;
    bool taken_back; /* by its host, so that nothing more may be queued */
    bb_stream *next_lent;
};

/* A stream holds no reference to its device: its owner does. */
bool bb_stream_open(bb_device *device, bool non_blocking, bb_stream **stream, bb_error *error);
bool bb_stream_borrow(bb_device *device, void *native, bb_stream **stream, bb_error *error);

/* Forgets a host's stream, whose work must have ended. */
void bb_stream_give_back(bb_stream *stream);

bb_stream *bb_stream_retain(bb_stream *stream);
void bb_stream_release(bb_stream *stream);

/* The rest need the device to be entered. A fault in the queued work loses the device. To wait for
 * the default stream is to wait for all that are not private. */
bool bb_stream_wait(bb_stream *stream, int event, const bb_deadline *deadline, bb_error *error);

/* Waits for earlier work, copies, and waits for the copy. */
bool bb_stream_copy(bb_stream *stream, void *to, const void *from, size_t bytes,
                    const bb_deadline *deadline, bb_error *error);

#endif
