/* Measures the step in which a device's events count time. It is 32 ns on Hopper, but CUDA promises
 * only about half a microsecond. */
#ifndef BB_TIMING_EVENT_RESOLUTION_H
#define BB_TIMING_EVENT_RESOLUTION_H

#include "core/runtime/stream.h"

/* Sets `event_resolution_ns` in the device's info. */
bool bb_measure_event_resolution(bb_device *device, bb_error *error);

/* Waits for the stream's events 0 to `count`, and reads the time from each to the next. The device
 * must be entered. */
bool bb_read_intervals(bb_stream *stream, int count, double *nanoseconds, bb_error *error);

/* Returns the largest step, in nanoseconds, of which all the intervals are nearly multiples. */
int bb_common_step(const double *nanoseconds, int count);

#endif
