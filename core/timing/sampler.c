#include "core/timing/sampler.h"

#include <stdlib.h>

enum { MAX_SEQUENCE_CALLS = 200 };

/* If a call takes longer than this, its launch hardly affects the estimate of its time. */
static const double LONG_CALL_SECONDS = 1e-3;

/* A sample shorter than this gets a delay of this length before it. Otherwise the device would
 * reach the sample's first event before the host had launched the graph. */
static const double HEAD_START_SECONDS = 1e-4;

/* The overhead of a launch is never taken to be more than this part of a sample. A graph that has
 * no kernels would otherwise get a negative time. */
static const double MAX_OVERHEAD_FRACTION = 0.85;

int64_t bb_clamp(double value, int64_t lowest, int64_t highest)
{
    return (int64_t)fmax((double)lowest, fmin((double)highest, value));
}

int64_t bb_sampler_calls_per_sample(const bb_sampler *sampler)
{
    return sampler->sequences_per_sample * sampler->sequence.copies * sampler->sequence.rounds;
}

bool bb_sampler_store(bb_sampler *sampler, double seconds)
{
    if (sampler->count == sampler->capacity) {
        int64_t capacity = 2 * sampler->capacity + BB_MAX_QUEUED_SAMPLES;
        bb_sample *grown = realloc(sampler->samples, (size_t)capacity * sizeof *grown);
        if (!grown)
            return bb_fail(sampler->error, BB_FAILED, "out of host memory");
        sampler->samples = grown;
        sampler->capacity = capacity;
    }
    double call_seconds = seconds / (double)bb_sampler_calls_per_sample(sampler);
    sampler->samples[sampler->count++] = (bb_sample){.seconds = call_seconds};
    return true;
}

/* Enqueues the untimed work that comes before a sample. */
static bool prepare_sample(bb_sampler *sampler)
{
    bb_subject_select(sampler->subject, sampler->candidate);
    if (!bb_deadline_check(sampler->deadline, sampler->error))
        return false;
    if (!sampler->subject->methods->reset(sampler->subject, &sampler->sequence,
                                          sampler->sequences_per_sample, sampler->error))
        return false;
    /* Without a shuffle, every sample would have its blocks assigned to the SMs in the same order.
     * The samples would then agree on a time that the next run does not reproduce. Counted calls
     * follow each other directly, as those of cublasMatmulBench do. */
    if (sampler->backend->shuffle_scheduler && sampler->options->mode != BB_MODE_COUNTED)
        return sampler->backend->shuffle_scheduler(sampler->stream, sampler->error);
    return true;
}

static bool enqueue_sequence(bb_sampler *sampler)
{
    int phase = sampler->phase;
    sampler->phase = (int)((phase + sampler->sequence.rounds) % sampler->subject->phases);
    if (sampler->graphs.of_phase[phase])
        return sampler->backend->graph_launch(sampler->stream, sampler->graphs.of_phase[phase],
                                              sampler->error);
    return sampler->subject->methods->enqueue(sampler->subject, &sampler->sequence, phase,
                                              sampler->error);
}

/* Returns the event at the start of a sample. The next event is at its end. */
static int sample_event(int64_t sample)
{
    return 2 * (int)(sample % BB_MAX_QUEUED_SAMPLES);
}

bool bb_sampler_enqueue(bb_sampler *sampler, int64_t sample)
{
    const bb_backend *backend = sampler->backend;
    double sample_seconds = sampler->sequence_seconds * (double)sampler->sequences_per_sample;
    if (!prepare_sample(sampler))
        return false;
    bool may_be_idle = sample_seconds < HEAD_START_SECONDS || sampler->subject->resets_on_host;
    bool stands_for_graph = sampler->is_estimating && bb_can_capture(sampler->subject);
    bool needs_head_start = stands_for_graph || (bb_sampler_has_graph(sampler) && may_be_idle);
    if (needs_head_start &&
        !backend->delay_kernel(sampler->stream, HEAD_START_SECONDS, sampler->error))
        return false;
    if (!backend->event_record(sampler->stream, sample_event(sample), sampler->error))
        return false;
    for (int64_t sequence = 0; sequence < sampler->sequences_per_sample; sequence++)
        if (!enqueue_sequence(sampler))
            return false;
    return backend->event_record(sampler->stream, sample_event(sample) + 1, sampler->error);
}

bool bb_sampler_wait(bb_sampler *sampler, int64_t sample, double *seconds)
{
    int event = sample_event(sample);
    if (!bb_stream_wait(sampler->stream, event + 1, sampler->deadline, sampler->error) ||
        !sampler->backend->event_elapsed(sampler->stream, event, event + 1, seconds,
                                         sampler->error))
        return false;
    bb_cooldown_add_load(sampler->subject->cooldown, *seconds);
    if (bb_sampler_has_graph(sampler))
        *seconds -= fmin(1e-9 * sampler->stream->device->info.launch_overhead_ns,
                         MAX_OVERHEAD_FRACTION * *seconds);
    return true;
}

bool bb_sampler_time_on_host(bb_sampler *sampler, double *seconds)
{
    if (!prepare_sample(sampler) ||
        !bb_stream_wait(sampler->stream, BB_ALL_WORK, sampler->deadline, sampler->error))
        return false;
    double start = bb_now();
    if (!enqueue_sequence(sampler) ||
        !bb_stream_wait(sampler->stream, BB_ALL_WORK, sampler->deadline, sampler->error))
        return false;
    *seconds = bb_now() - start;
    bb_cooldown_add_load(sampler->subject->cooldown, *seconds);
    return true;
}

bool bb_sampler_finish_phases(bb_sampler *sampler)
{
    if (sampler->phase == 0)
        return true;
    if (!bb_sampler_enqueue(sampler, 0))
        return false;
    double seconds;
    return bb_sampler_wait(sampler, 0, &seconds);
}

/* Updates `sequence_seconds` from a sample that is not stored. */
static bool measure_sequence(bb_sampler *sampler)
{
    if (!bb_sampler_enqueue(sampler, 0) || !bb_sampler_wait(sampler, 0, &sampler->sequence_seconds))
        return false;
    return bb_sampler_finish_phases(sampler);
}

/* The first attempt is based on the time of one call with its launch. For a short kernel that gives
 * too few calls. A second attempt replaces it if it has at least 1.5 times as many. */
bool bb_sampler_make_sequence(bb_sampler *sampler, double seconds, double max_seconds)
{
    sampler->is_estimating = true;
    if (!measure_sequence(sampler))
        return false;
    sampler->is_estimating = false;
    for (int attempt = 0; attempt < 2; attempt++) {
        int64_t calls = bb_sampler_calls_per_sample(sampler);
        double call_seconds = fmax(sampler->sequence_seconds, 1e-9) / (double)calls;
        int64_t wanted_calls = bb_clamp(ceil(seconds / call_seconds), 1, MAX_SEQUENCE_CALLS);
        bb_sequence sequence = sampler->subject->methods->plan(sampler->subject, wanted_calls,
                                                               max_seconds / call_seconds);
        if (attempt > 0 && 2 * sequence.copies * sequence.rounds < 3 * calls)
            break;
        bb_graphs_destroy(sampler->stream, &sampler->graphs);
        sampler->sequence = sequence;
        sampler->graphs = bb_graphs_capture(sampler->subject, &sequence);
        sampler->sequence_seconds = call_seconds * (double)bb_sampler_calls_per_sample(sampler);
        if (call_seconds < LONG_CALL_SECONDS && !measure_sequence(sampler))
            return false;
    }
    return true;
}

void bb_sampler_close(bb_sampler *sampler)
{
    bb_graphs_destroy(sampler->stream, &sampler->graphs);
    free(sampler->samples);
}

/* Returns the event at the start of a clock window. The next event is at its end. */
static int window_event(int64_t window)
{
    return 2 * (BB_MAX_QUEUED_SAMPLES + (int)(window % BB_MAX_CLOCK_WINDOWS));
}

bool bb_sampler_open_clock_window(bb_sampler *sampler, int64_t window)
{
    if (!sampler->backend->sample_clock)
        return true;
    return sampler->backend->sample_clock(sampler->stream, window_event(window), sampler->error);
}

bool bb_sampler_close_clock_window(bb_sampler *sampler, int64_t window)
{
    if (!sampler->backend->sample_clock)
        return true;
    return sampler->backend->sample_clock(sampler->stream, window_event(window) + 1,
                                          sampler->error);
}

static void update_worst(bb_telemetry *worst, const bb_telemetry *reading)
{
    if (worst->clock_mhz == 0 || reading->clock_mhz < worst->clock_mhz)
        worst->clock_mhz = reading->clock_mhz;
    worst->temperature_c = fmax(worst->temperature_c, reading->temperature_c);
    worst->knows_throttle |= reading->knows_throttle;
    worst->throttle |= reading->throttle;
    worst->other_processes = (int)bb_max(worst->other_processes, reading->other_processes);
}

bool bb_sampler_read_clock_window(bb_sampler *sampler, int64_t window, int64_t first)
{
    int event = window_event(window);
    if (!sampler->backend->sample_clock)
        return true;
    if (!bb_stream_wait(sampler->stream, event + 1, sampler->deadline, sampler->error))
        return false;
    bb_telemetry reading = sampler->backend->read_telemetry(sampler->stream->device);
    double measured_mhz = sampler->backend->clock_mhz(sampler->stream, event, event + 1);
    for (int64_t i = first; i < sampler->count; i++) {
        sampler->samples[i].clock_mhz = (float)measured_mhz;
        sampler->samples[i].power_w = (float)reading.power_w;
    }
    if (first < sampler->count && !sampler->samples[first].settling)
        update_worst(&sampler->worst_telemetry, &reading);
    /* These throttle reasons count even while the GPU settles. The reason `hardware` does not,
     * because a mere change of clock can set it. */
    sampler->worst_telemetry.throttle |=
        reading.throttle &
        (BB_THROTTLE_thermal | BB_THROTTLE_hardware_thermal | BB_THROTTLE_power_brake);
    return true;
}
