/* Each mode fills the samplers of one or more entrants. */
#ifndef BB_TIMING_MODES_H
#define BB_TIMING_MODES_H

#include "core/timing/sampler.h"

/* Burst and latency: short turns on a rested card, until every median is known well enough. */
bool bb_time_until_settled(bb_sampler *samplers, int count, const bb_sampling_options *sampling);

bool bb_time_quickly(bb_sampler *samplers, int count);

bool bb_time_sustained(bb_sampler *samplers, int count, double seconds);
bool bb_time_counted(bb_sampler *s);

#endif
