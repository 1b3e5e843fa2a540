/* A harness holds the state that lasts from case to case on one device: a library handle, a memory
 * pool and the cooldown. */
#ifndef BB_MEASURE_HARNESS_H
#define BB_MEASURE_HARNESS_H

#include "core/runtime/handle.h"
#include "core/timing/cooldown.h"

/* How long work that was cut short may take to end, before the device counts as lost. */
enum { BB_GRACE_SECONDS = 2 };

typedef struct {
    bb_device *device;
    int references;
    bb_handle *handle; /* NULL until the first case. It has a non-blocking stream of its own. */
    bb_pool pool;      /* Every case takes its operands from this. */
    bb_cooldown cooldown;
} bb_harness;

/* Opens a device, as bb_device_open does, and makes its harness. */
bool bb_harness_open(int number, const char *library, bb_harness **harness, bb_error *error);
bb_harness *bb_harness_retain(bb_harness *harness);
void bb_harness_release(bb_harness *harness);

/* Gives the harness's handle the keys of a call. The device must be entered. */
bool bb_harness_configure(bb_harness *harness, const bb_call *call, bb_error *error);

/* Waits for the work that a case has left in the harness's stream. If that does not end within the
 * grace period, the device is lost. */
void bb_harness_drain(bb_harness *harness);

#endif
