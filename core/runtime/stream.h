/* A stream is a queue of work on a device. Waits poll the stream and never block in the driver, so
 * that a deadline can end them. */
#ifndef BB_RUNTIME_STREAM_H
#define BB_RUNTIME_STREAM_H

#include "core/base/deadline.h"
#include "core/runtime/device.h"

/* A bb_stream in which only `device` is set stands for the default stream. */
struct bb_stream {
    bb_device *device;
    void *state;  /* Belongs to the backend. A lent stream has none, and so has no events. */
    void *native; /* The driver's handle, such as a CUstream. */
    int references;
    bool taken_back;    /* The application has taken it back, so nothing more may be queued. */
    bool is_capturing;  /* Its work becomes a graph, and does not run. */
    bool is_describing; /* The capture only finds out which kernels a call launches. */
    bool uses_default;  /* See bb_stream_use_default. */
    int captures;       /* How many captures have begun in it. */
    bb_stream *next_lent;
};

/* `open` creates a stream, and `borrow` wraps one that the application lends. A stream holds no
 * reference to its device, so its owner must hold one. */
bool bb_stream_open(bb_device *device, bool non_blocking, bb_stream **stream, bb_error *error);
bool bb_stream_borrow(bb_device *device, void *native, bb_stream **stream, bb_error *error);

/* Returns a lent stream to the application. Its work must have finished. */
void bb_stream_give_back(bb_stream *stream);

bb_stream *bb_stream_retain(bb_stream *stream);
void bb_stream_release(bb_stream *stream);

/* Waits for all work in a stream. A null stream means the device's default stream. */
bool bb_synchronize(bb_device *device, bb_stream *stream, const bb_deadline *deadline,
                    bb_error *error);

/* The device must be entered for the functions below. */

/* Waits for an event, or for BB_ALL_WORK. A fault in the queued work marks the device as lost. A
 * wait for the default stream also covers all blocking streams and all lent streams. */
bool bb_stream_wait(bb_stream *stream, int event, const bb_deadline *deadline, bb_error *error);

/* Sends the stream's later work to the device's default stream, or back to its own. */
void bb_stream_use_default(bb_stream *stream, bool uses_default);

/* Waits for earlier work, copies, and waits for the copy. */
bool bb_stream_copy(bb_stream *stream, void *to, const void *from, size_t bytes,
                    const bb_deadline *deadline, bb_error *error);

/* Runs up to BB_MAX_JOBS jobs and waits for them. Returns the statistics of each, with the details
 * of its first fault. No job may change what another one reads. */
bool bb_stream_run_jobs(bb_stream *stream, const bb_job *jobs, int count, bb_job_stats *stats,
                        const bb_deadline *deadline, bb_error *error);

#endif
