/* From samples to the figures of a row. */
#ifndef BB_TIMING_STATISTICS_H
#define BB_TIMING_STATISTICS_H

#include "core/timing/sampler.h"

enum { BB_MIN_SAMPLES = 3 };

/* Half the width of a 95% interval for the median of some rising values; NaN for fewer than
 * BB_MIN_SAMPLES. */
double bb_median_half_interval(const double *sorted, int64_t count);

/* Sets all but `method` and the raw samples. At least one sample must count. */
bool bb_summarize(const bb_sampler *sampler, bb_timing *timing);

#endif
