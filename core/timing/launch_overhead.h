/* Measures what a graph's launch and the two events around it add to the time of its kernels. It is
 * about 2 us on Hopper. Samples have it subtracted, so they can be short. */
#ifndef BB_TIMING_LAUNCH_OVERHEAD_H
#define BB_TIMING_LAUNCH_OVERHEAD_H

#include "core/runtime/stream.h"

/* Sets `launch_overhead_ns` in the device's info. It stays 0 on a device without graphs. */
bool bb_measure_launch_overhead(bb_device *device, bb_error *error);

#endif
