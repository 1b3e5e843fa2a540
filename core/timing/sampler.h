/* The samples of one entrant, and the steps from which every mode is made. */
#ifndef BB_TIMING_SAMPLER_H
#define BB_TIMING_SAMPLER_H

#include "core/timing/timing.h"

/* A stretch is work between two stamps, over which the clock is measured. So many of them, and of
 * samples, can be in flight. */
enum { BB_MOST_STRETCHES = 4, BB_MOST_SAMPLES = BB_MARKS / 2 - BB_MOST_STRETCHES };

typedef struct {
    bb_workload *load;
    bb_entrant *entrant;
    bb_stream *stream;
    const bb_backend *backend;
    const bb_watch *watch;
    bb_error *error;
    bool recheck;

    /* A sample is so many batches, between two marks. A batch is a recording where there is one. */
    bb_batch batch;
    int64_t batches;
    double batch_seconds, gap_seconds; /* the last guesses; a gap is what comes before a sample */
    int set;                           /* of scalars, with which the next batch starts */
    void *recording[BB_SCALAR_SETS];

    bb_sample *samples;
    int64_t count, capacity;
    bb_reading seen; /* the worst of every reading */
} bb_sampler;

int64_t bb_clamp(double value, int64_t least, int64_t most);

/* Long enough to drown the two or three microseconds that a launch and its marks cost. */
#define BB_BATCH_SECONDS 5e-4

/* Sizes and records a batch of about `seconds`. To keep the cache cold without a flush, it may take
 * up to `most_seconds`. */
bool bb_sampler_make_batch(bb_sampler *s, double seconds, double most_seconds);
void bb_sampler_close(bb_sampler *s);

int64_t bb_sampler_calls(const bb_sampler *s);

/* Samples and stretches have rising numbers, of the caller's choice. `seconds` is the whole's. */
bool bb_sampler_queue(bb_sampler *s, int64_t sample);
bool bb_sampler_await(bb_sampler *s, int64_t sample, double *seconds);

/* One batch and the wait for it, on the host's clock. */
bool bb_sampler_call(bb_sampler *s, double *seconds);

/* Runs one more batch if the last has left its cycle half done. Nothing may be in flight. */
bool bb_sampler_end_cycle(bb_sampler *s);

bool bb_sampler_keep(bb_sampler *s, double seconds);

bool bb_sampler_open_stretch(bb_sampler *s, int64_t stretch);
bool bb_sampler_close_stretch(bb_sampler *s, int64_t stretch);

/* Waits for a stretch, and gives its clock and the card's state to the samples from `first` on. */
bool bb_sampler_read_stretch(bb_sampler *s, int64_t stretch, int64_t first);

#endif
