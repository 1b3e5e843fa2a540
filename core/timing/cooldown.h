/* Keeping one load from slowing the next. At its power cap a card lowers its clock, and it raises
 * it again only some time after the load has ended. On the CPU these do nothing. */
#ifndef BB_TIMING_COOLDOWN_H
#define BB_TIMING_COOLDOWN_H

#include "core/runtime/stream.h"

/* Notes that the device has just been busy for so long. */
void bb_cooldown_add_load(bb_device *device, double seconds);

/* Waits until the loads that were noted have been rested off, and the clock of the idle device is
 * back where it was. The stream must be idle, since this uses its first two marks. */
bool bb_cooldown_wait(bb_stream *stream, const bb_deadline *deadline, bb_error *error);

/* Waits while the card reports its power cap, as after a load that nobody noted. */
bool bb_cooldown_wait_for_power_cap(bb_device *device, const bb_deadline *deadline,
                                    bb_error *error);

#endif
