/* The timing modes. Each takes the samples of one or more candidates, which share a subject and
 * their options. docs/timing.md says which question each mode answers. */
#ifndef BB_TIMING_MODES_H
#define BB_TIMING_MODES_H

#include "core/timing/sampler.h"

/* Burst and latency: short loads with cooldowns, until every median is known well enough. */
bool bb_time_until_settled(bb_sampler *samplers, int count);

/* Quick: a few samples of each candidate, for a search. */
bool bb_time_quickly(bb_sampler *samplers, int count);

/* Sustained: a load of several seconds without a pause. */
bool bb_time_sustained(bb_sampler *samplers, int count);

/* Counted: a given number of plain calls, each between its own events. */
bool bb_time_counted(bb_sampler *samplers, int count);

#endif
