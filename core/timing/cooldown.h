/* Pauses between loads, so that one load does not slow the next. A GPU that reaches its power cap
 * lowers its clock, and raises it again only some time after the load has ended. On a device
 * without telemetry these functions never wait. */
#ifndef BB_TIMING_COOLDOWN_H
#define BB_TIMING_COOLDOWN_H

#include "core/runtime/stream.h"

/* A device's recent load. It lasts from case to case, and starts as all zeros. */
typedef struct {
    double cool_at;      /* When the device will have cooled down, on bb_now's clock. */
    double load_seconds; /* How long it has worked since its last pause. */
    double idle_mhz;     /* Its clock when it is cool. */
    bool always_capped;  /* It reported its power cap even after a long pause. */
} bb_cooldown;

/* Notes that the device has just been busy for this long. */
void bb_cooldown_add_load(bb_cooldown *cooldown, double seconds);

/* Waits until the device has cooled down from the noted loads, and its clock has recovered. The
 * stream must be idle, because this uses its first two events. */
bool bb_cooldown_wait(bb_cooldown *cooldown, bb_stream *stream, const bb_deadline *deadline,
                      bb_error *error);

/* Waits while the device reports its power cap, as it does after a load that was not noted. */
bool bb_cooldown_wait_for_power_cap(bb_cooldown *cooldown, bb_device *device,
                                    const bb_deadline *deadline, bb_error *error);

#endif
