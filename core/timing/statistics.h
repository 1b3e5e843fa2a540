/* Computes the statistics of a candidate's samples: the time, its noise and its uncertainty. */
#ifndef BB_TIMING_STATISTICS_H
#define BB_TIMING_STATISTICS_H

#include "core/timing/sampler.h"

enum { BB_MIN_SAMPLES = 3 };

/* Returns half the width of a 95% confidence interval for the median. The values must be in
 * ascending order. Returns NaN for fewer than BB_MIN_SAMPLES values. */
double bb_median_half_interval(const double *sorted, int64_t count);

/* Sets every field of `timing` except `method` and the raw samples. The sampler must have at least
 * one sample that is not marked as settling. */
bool bb_summarize(const bb_sampler *sampler, bb_timing *timing);

#endif
