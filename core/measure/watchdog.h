/* A time limit that holds even for a call that never returns. */
#ifndef BB_MEASURE_WATCHDOG_H
#define BB_MEASURE_WATCHDOG_H

#include "core/measure/measure.h"

/* bb_measure, with `timeout` seconds for each case, or 0 for no limit. With a limit the calls are
 * made in another thread. One that does not come back is left behind, and the device is lost. */
void bb_measure_within(bb_harness *harness, const bb_case *cases, int count, double timeout,
                       const atomic_int *cancel, bb_measurement *found);

#endif
