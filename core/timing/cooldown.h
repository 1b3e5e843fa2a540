/* Keeping one load from slowing the next. At its power cap a card lowers its clock, and it raises
 * it again only some time after the load has ended. On the CPU these do nothing. */
#ifndef BB_TIMING_COOLDOWN_H
#define BB_TIMING_COOLDOWN_H

#include "core/runtime/stream.h"

/* Notes that the device has just been busy for so long. */
void bb_heat_add(bb_device *device, double seconds);

/* Waits until the loads that were noted have been rested off, and the clock of the idle device is
 * back where it was. The stream must be idle, since this uses its first two marks. */
bool bb_rest(bb_stream *stream, const bb_watch *watch, bb_error *error);

/* Waits while the card reports its power cap, as after a load that nobody noted. */
bool bb_cool_down(bb_device *device, const bb_watch *watch, bb_error *error);

#endif
