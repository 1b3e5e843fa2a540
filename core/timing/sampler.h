/* A sampler takes and stores the samples of one candidate. Every timing mode is built from these
 * steps. */
#ifndef BB_TIMING_SAMPLER_H
#define BB_TIMING_SAMPLER_H

#include "core/timing/graph_capture.h"
#include "core/timing/timing.h"

/* A clock window is a span of work over which the GPU's clock is measured. Each window and each
 * sample uses two of the stream's events, which limits how many of them can be in flight. */
enum { BB_MAX_CLOCK_WINDOWS = 4, BB_MAX_QUEUED_SAMPLES = BB_EVENTS / 2 - BB_MAX_CLOCK_WINDOWS };

typedef struct {
    bb_subject *subject;
    bb_candidate *candidate;
    const bb_sampling_options *options;
    bb_stream *stream;
    const bb_backend *backend;
    const bb_deadline *deadline;
    bb_error *error;

    /* A sample runs the sequence one or more times between two events. The sequence is launched as
     * a graph if one was captured. */
    bb_sequence sequence;
    int64_t sequences_per_sample;
    double sequence_seconds; /* The latest estimate of one sequence's time. */
    double gap_seconds;      /* The latest estimate of the untimed interval before each sample. */
    int phase;               /* The phase in which the next sequence starts. */
    bb_graphs graphs;
    bool is_estimating; /* It is timing one plain call, to choose the length of the sequence. */

    bb_sample *samples;
    int64_t count, capacity;
    bb_telemetry worst_telemetry; /* Each field has its worst value among the readings. */
} bb_sampler;

static inline bool bb_sampler_has_graph(const bb_sampler *sampler)
{
    return sampler->graphs.of_phase[0] != NULL;
}

/* Limits a value to a range, and drops its fraction. */
int64_t bb_clamp(double value, int64_t lowest, int64_t highest);

/* The usual duration of a sequence. It is long enough for the cost of its launch not to matter. */
#define BB_SEQUENCE_SECONDS 5e-4

/* Chooses a sequence that takes about `seconds`, and captures it if possible. It may take up to
 * `max_seconds` if that keeps the cache cold without a flush. */
bool bb_sampler_make_sequence(bb_sampler *sampler, double seconds, double max_seconds);

void bb_sampler_close(bb_sampler *sampler);

int64_t bb_sampler_calls_per_sample(const bb_sampler *sampler);

/* The caller numbers the samples that are in flight consecutively, and the clock windows likewise.
 * `seconds` receives the time of the whole sample, not of one call. */
bool bb_sampler_enqueue(bb_sampler *sampler, int64_t sample);
bool bb_sampler_wait(bb_sampler *sampler, int64_t sample, double *seconds);

/* Times one sequence and the wait for it, on the host's clock. */
bool bb_sampler_time_on_host(bb_sampler *sampler, double *seconds);

/* If the last sequence ended between the two phases, runs one more, so that the next call is in
 * phase 0. No sample may be in flight. */
bool bb_sampler_finish_phases(bb_sampler *sampler);

/* Appends a sample. `seconds` is the time of the whole sample, not of one call. */
bool bb_sampler_store(bb_sampler *sampler, double seconds);

bool bb_sampler_open_clock_window(bb_sampler *sampler, int64_t window);
bool bb_sampler_close_clock_window(bb_sampler *sampler, int64_t window);

/* Waits for a clock window to end, and reads the GPU's telemetry. The stored samples from index
 * `first` on get the measured clock and the power. */
bool bb_sampler_read_clock_window(bb_sampler *sampler, int64_t window, int64_t first);

#endif
