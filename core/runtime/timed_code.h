/* Watches a script's code while it is timed. That code uses ordinary handles, kernels and buffers.
 * This module sends their work to the timed stream, counts it, and notes anything that a graph
 * could not repeat. All of its functions do nothing unless such code is running in this thread. */
#ifndef BB_RUNTIME_TIMED_CODE_H
#define BB_RUNTIME_TIMED_CODE_H

#include "core/runtime/stream.h"

/* What one run of the code has done. */
typedef struct {
    double flops, bytes; /* The sums over its BLAS calls. */
    bool queued_work;    /* It gave the timed device some work. */
    bool needed_host;    /* It waited, allocated, or used another stream or device. */
    bool allocated;
    bool used_other_stream;
} bb_code_activity;

/* An object that a graph refers to, and the function that gives up one reference to it. */
typedef struct {
    void *object;
    void (*release)(void *object);
} bb_held_object;

/* The caller sets the stream and the deadline, and leaves the rest zero. */
typedef struct {
    bb_stream *stream;
    const bb_deadline *deadline;
    bb_code_activity activity; /* Of the latest run. */
    bb_held_object *held;
    size_t held_count;
} bb_timed_code;

/* Call these before and after each run. `leave` waits for any work in other streams, so that the
 * time includes it. */
void bb_timed_code_enter(bb_timed_code *code);
bool bb_timed_code_leave(bb_timed_code *code, bb_error *error);

/* Releases the objects that were held. No graph of the code may be launched afterwards. */
void bb_timed_code_close(bb_timed_code *code);

/* Returns the code that is running in this thread, or NULL. */
bb_timed_code *bb_timed_code_running(void);

/* Returns whether code is running, and is timed in a stream of this asynchronous device. */
bool bb_timed_code_queues_on(const bb_device *device);

/* Call this before queueing work. `*stream` is the stream that the script chose, or NULL for the
 * default one. It becomes the stream to use. */
bool bb_timed_code_route(bb_device *device, bb_stream **stream, bb_error *error);

/* Call this before a BLAS call. It fails if the call would go to another library than the one that
 * the case's row names. */
bool bb_timed_code_check_library(const bb_device *device, bb_error *error);

/* Call this before doing anything that a graph cannot repeat. It fails during a capture. */
bool bb_timed_code_needs_host(bb_error *error);

/* During a capture, takes a reference to an object that the graph will use, so that the script
 * cannot free it. */
void bb_timed_code_hold(void *object, int *references, void (*release)(void *object));

/* Adds a resolved call's operations and bytes to the sums. */
void bb_timed_code_count(bb_call *call);

#endif
