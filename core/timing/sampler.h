/* The samples of one entrant, and the steps from which every mode is made. */
#ifndef BB_TIMING_SAMPLER_H
#define BB_TIMING_SAMPLER_H

#include "core/timing/graph_capture.h"
#include "core/timing/timing.h"

/* A stretch is work between two stamps, over which the clock is measured. So many of them, and of
 * samples, can be in flight. */
enum { BB_MAX_CLOCK_WINDOWS = 4, BB_MAX_SAMPLES = BB_EVENTS / 2 - BB_MAX_CLOCK_WINDOWS };

typedef struct {
    bb_subject *subject;
    bb_candidate *candidate;
    const bb_sampling_options *options;
    bb_stream *stream;
    const bb_backend *backend;
    const bb_deadline *deadline;
    bb_error *error;

    /* A sample is so many batches, between two marks. A batch is a recording where there is one. */
    bb_sequence sequence;
    int64_t sequences;
    double sequence_seconds,
        gap_seconds; /* the last guesses; a gap is what comes before a sample */
    int phase;       /* in which the next sequence starts */
    bb_graphs graphs;

    bb_sample *samples;
    int64_t count, capacity;
    bb_telemetry seen; /* the worst of every reading */
} bb_sampler;

static inline bool bb_sampler_has_graph(const bb_sampler *sampler)
{
    return sampler->graphs.of_phase[0] != NULL;
}

int64_t bb_clamp(double value, int64_t minimum, int64_t maximum);

/* Long enough to drown the two or three microseconds that a launch and its marks cost. */
#define BB_SEQUENCE_SECONDS 5e-4

/* Sizes and records a batch of about `seconds`. To keep the cache cold without a flush, it may take
 * up to `max_seconds`. */
bool bb_sampler_make_sequence(bb_sampler *sampler, double seconds, double max_seconds);
void bb_sampler_close(bb_sampler *sampler);

int64_t bb_sampler_calls(const bb_sampler *sampler);

/* Samples and stretches have rising numbers, of the caller's choice. `seconds` is the whole's. */
bool bb_sampler_queue(bb_sampler *sampler, int64_t sample);
bool bb_sampler_await(bb_sampler *sampler, int64_t sample, double *seconds);

/* One batch and the wait for it, on the host's clock. */
bool bb_sampler_call(bb_sampler *sampler, double *seconds);

/* Runs one more batch if the last has left its cycle half done. Nothing may be in flight. */
bool bb_sampler_finish_phases(bb_sampler *sampler);

bool bb_sampler_keep(bb_sampler *sampler, double seconds);

bool bb_sampler_open_clock_window(bb_sampler *sampler, int64_t window);
bool bb_sampler_close_clock_window(bb_sampler *sampler, int64_t window);

/* Waits for a stretch, and gives its clock and the card's state to the samples from `first` on. */
bool bb_sampler_read_clock_window(bb_sampler *sampler, int64_t window, int64_t first);

#endif
