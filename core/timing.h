/* The modes of timing. docs/timing.md says which question each answers. */
#ifndef BB_TIMING_H
#define BB_TIMING_H

#include "core/workload.h"

typedef struct {
    double seconds; /* of one call: the median of the samples, or in some modes their mean */
    double noise;   /* their interquartile range, over that */
    int64_t samples;
    int64_t calls;                          /* to a sample */
    const char *method;                     /* "graph", "loop", "sync" or "events" */
    double fastest, fifth, median, slowest; /* of the samples; a fifth of them are below `fifth` */
} bb_timing;

/* `seconds` is how long a sustained load is held. */
bool bb_time(bb_workload *load, double seconds, bb_timing *timing, bb_error *error);

#endif
