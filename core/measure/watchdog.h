/* Enforces a time limit on a measurement, even if a library call never returns. */
#ifndef BB_MEASURE_WATCHDOG_H
#define BB_MEASURE_WATCHDOG_H

#include "core/measure/measure.h"

/* Runs bb_measure with a limit of `timeout` seconds for each case, or with no limit if that is 0.
 * With a limit, the calls are made in a worker thread. If that thread does not end in time, it is
 * abandoned and the device is lost. A script's code always runs in the caller's thread.
 * `cancel` and `running` are as in bb_deadline. An abandoned thread may go on writing to `running`.
 */
void bb_measure_within(bb_harness *harness, const bb_case *cases, int count, double timeout,
                       const atomic_int *cancel, atomic_int *running, bb_measurement *results);

#endif
