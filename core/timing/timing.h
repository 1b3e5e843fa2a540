/* The modes of timing. docs/timing.md says which question each answers. */
#ifndef BB_TIMING_H
#define BB_TIMING_H

#include "core/timing/subject.h"

typedef struct {
    double seconds;   /* that a sustained load is held */
    double precision; /* burst and latency stop when the median is known to this share of itself, */
    double budget;    /* or after this many seconds */
    bool raw;         /* the samples are wanted */
    bool recheck;     /* each sample of a sustained load is held against the first */
    int64_t max_samples;     /* samples, after which a burst also stops; 0 for no such limit */
    int64_t mode;            /* BB_MODE_... */
    int64_t warmup, repeats; /* the numbers of calls in counted mode */
} bb_sampling_options;

/* A shorter sustained load would be swayed by the dip with which the power controller settles. */
static const bb_sampling_options BB_DEFAULT_SAMPLING = {
    .seconds = 4, .precision = 0.005, .budget = 0.1};

typedef struct {
    double seconds;           /* of one call */
    float at;                 /* seconds from the start of a sustained load to the sample's end */
    float clock_mhz, power_w; /* 0 if not known */
    bool settling;            /* it does not count */
} bb_sample;

enum { BB_TRACE_POINTS = 32 };

typedef struct {
    double seconds;     /* of one call: the median of the samples, or in some modes their mean */
    double noise;       /* their interquartile range, over that */
    double uncertainty; /* half of the median's 95% interval, over that; NaN if there is none */
    int64_t samples;
    int64_t calls, copies; /* to a sample; and of the operands, which they went round */
    const char *method;    /* "graph", "loop", "sync" or "events" */
    double fastest, p20, median, slowest; /* of the samples; a fifth of them are below `p20` */

    /* The mean of the clock as it was measured, and of the power; the highest temperature. */
    bb_telemetry telemetry;

    /* The whole of a sustained load, in parts: when each ended, and its mean power. */
    bb_sample trace[BB_TRACE_POINTS];
    int64_t trace_count;
    int64_t rechecks; /* samples whose results were compared */

    bool settled, flushed;
    bool at_resolution; /* of the clock, so that no more samples would make it more certain */
    bool slowed;        /* the clock was well below the one that the card reported */

    bb_sample *raw; /* in the order in which they were taken; the caller frees them */
    int64_t raw_count;
} bb_timing;

/* Whether a mode samples until its median is known. */
static inline bool bb_mode_settles(int64_t mode)
{
    return mode == BB_MODE_BURST || mode == BB_MODE_LATENCY;
}

/* Times one or more candidates of a subject, interleaved. After a failure, the subject's selected
 * candidate is the one that was running. */
bool bb_time(bb_subject *subject, bb_candidate *const *candidates, int count,
             const bb_sampling_options *options, bb_timing *timings, bb_error *error);

#endif
