/* The entry point of timing, with its options and its results. docs/timing.md says which question
 * each mode answers. */
#ifndef BB_TIMING_H
#define BB_TIMING_H

#include "core/timing/subject.h"

typedef struct {
    double seconds;          /* The duration of a sustained load. */
    double precision;        /* Burst and latency stop at this relative uncertainty. */
    double budget;           /* They also stop after this many seconds for each candidate. */
    bool raw;                /* Return the samples themselves too. */
    bool recheck;            /* Compare each sustained sample's output with that of the first. */
    int64_t max_samples;     /* A burst also stops at this many samples. 0 means the default. */
    int64_t mode;            /* BB_MODE_... */
    int64_t warmup, repeats; /* The numbers of untimed and of timed calls in counted mode. */
} bb_sampling_options;

/* The GPU's clock dips once while its power controller settles. That dip would weigh too much in a
 * sustained load of less than 4 s. */
static const bb_sampling_options BB_DEFAULT_SAMPLING = {
    .seconds = 4, .precision = 0.005, .budget = 0.1};

typedef struct {
    double seconds;           /* The time of one call. */
    float end_seconds;        /* Seconds from the start of a sustained load to the sample's end. */
    float clock_mhz, power_w; /* 0 if not known. */
    bool settling;            /* It is from the start of a sustained load, and does not count. */
} bb_sample;

enum { BB_TRACE_POINTS = 32 };

typedef struct {
    /* The time of one call. It is the median of the samples, or in some modes their mean. */
    double seconds;
    /* The interquartile range of the samples, relative to `seconds`. */
    double noise;
    /* Half the width of the median's 95% confidence interval, relative to `seconds`. NaN if there
     * are too few samples. */
    double uncertainty;
    int64_t samples;
    int64_t calls;      /* The number of calls in one sample. */
    int64_t copies;     /* How many copies of the operands the calls cycled through. */
    const char *method; /* "graph", "loop", "sync" or "events" */
    /* The distribution of the samples, in seconds per call. `p20` is the 20th percentile. */
    double fastest, p20, median, slowest;

    /* It has the mean measured clock, the mean power and the highest temperature. */
    bb_telemetry telemetry;

    /* The power over a whole sustained load. Each point has the end of an interval, and the mean
     * power in that interval. */
    bb_sample trace[BB_TRACE_POINTS];
    int64_t trace_count;
    int64_t rechecks; /* How many samples had their outputs compared. */

    bool settled;       /* The uncertainty is at most the option `precision`. */
    bool flushed;       /* The cache was flushed before each sample. */
    bool at_resolution; /* The timer's resolution limits the uncertainty, not the sample count. */
    bool
        clock_below_reported; /* The measured clock was well below the one that the GPU reported. */

    bb_sample *raw; /* The samples in the order in which they were taken. The caller frees them. */
    int64_t raw_count;
} bb_timing;

/* Returns whether a mode takes samples until the median is known well enough. */
static inline bool bb_mode_settles(int64_t mode)
{
    return mode == BB_MODE_BURST || mode == BB_MODE_LATENCY;
}

/* Times one or more candidates of a subject, interleaved. After a failure, the subject's selected
 * candidate is the one that was running. */
bool bb_time(bb_subject *subject, bb_candidate *const *candidates, int count,
             const bb_sampling_options *options, bb_timing *timings, bb_error *error);

#endif
