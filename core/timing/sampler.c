#include "core/timing/sampler.h"

#include <stdlib.h>

enum { MAX_SEQUENCE_CALLS = 200 };

/* Beyond this, a launch does not sway the guess at a batch's time. */
static const double LONG_SECONDS = 1e-3;
static const double HEAD_START_SECONDS = 1e-4;

int64_t bb_clamp(double value, int64_t minimum, int64_t maximum)
{
    return (int64_t)fmax((double)minimum, fmin((double)maximum, value));
}

int64_t bb_sampler_calls(const bb_sampler *sampler)
{
    return sampler->sequences * sampler->sequence.copies * sampler->sequence.rounds;
}

bool bb_sampler_keep(bb_sampler *sampler, double seconds)
{
    if (sampler->count == sampler->capacity) {
        int64_t capacity = 2 * sampler->capacity + BB_MAX_SAMPLES;
        bb_sample *grown = realloc(sampler->samples, (size_t)capacity * sizeof *grown);
        if (!grown)
            return bb_fail(sampler->error, BB_FAILED, "out of host memory");
        sampler->samples = grown;
        sampler->capacity = capacity;
    }
    sampler->samples[sampler->count++] = (bb_sample){seconds / (double)bb_sampler_calls(sampler)};
    return true;
}

/* Unstirred, all the samples would share one order of blocks, and agree on a time that the next run
 * does not get. Counted calls follow each other directly, as cublasMatmulBench's do. */
static bool get_ready(bb_sampler *sampler)
{
    bb_subject_select(sampler->subject, sampler->candidate);
    if (!bb_deadline_check(sampler->deadline, sampler->error))
        return false;
    if (!sampler->subject->methods->reset(sampler->subject, &sampler->sequence, sampler->sequences,
                                          sampler->error))
        return false;
    if (sampler->backend->shuffle_scheduler && sampler->options->mode != BB_MODE_COUNTED)
        return sampler->backend->shuffle_scheduler(sampler->stream, sampler->error);
    return true;
}

static bool queue_sequence(bb_sampler *sampler)
{
    int phase = sampler->phase;
    sampler->phase = (int)((phase + sampler->sequence.rounds) % sampler->subject->phases);
    if (sampler->graphs.of_phase[phase])
        return sampler->backend->graph_launch(sampler->stream, sampler->graphs.of_phase[phase],
                                              sampler->error);
    return sampler->subject->methods->enqueue(sampler->subject, &sampler->sequence, phase,
                                              sampler->error);
}

static int sample_event(int64_t sample)
{
    return 2 * (int)(sample % BB_MAX_SAMPLES);
}

bool bb_sampler_queue(bb_sampler *sampler, int64_t sample)
{
    /* The device would get to a short sample's first mark before the host had launched the rest. */
    bool outruns = bb_sampler_has_graph(sampler) &&
                   sampler->sequence_seconds * (double)sampler->sequences < HEAD_START_SECONDS;
    if (!get_ready(sampler) ||
        (outruns &&
         !sampler->backend->delay_kernel(sampler->stream, HEAD_START_SECONDS, sampler->error)) ||
        !sampler->backend->event_record(sampler->stream, sample_event(sample), sampler->error))
        return false;
    for (int64_t sequence = 0; sequence < sampler->sequences; sequence++)
        if (!queue_sequence(sampler))
            return false;
    return sampler->backend->event_record(sampler->stream, sample_event(sample) + 1,
                                          sampler->error);
}

bool bb_sampler_await(bb_sampler *sampler, int64_t sample, double *seconds)
{
    int event = sample_event(sample);
    if (!bb_stream_wait(sampler->stream, event + 1, sampler->deadline, sampler->error) ||
        !sampler->backend->event_elapsed(sampler->stream, event, event + 1, seconds,
                                         sampler->error))
        return false;
    bb_cooldown_add_load(sampler->subject->cooldown, *seconds);
    return true;
}

bool bb_sampler_call(bb_sampler *sampler, double *seconds)
{
    if (!get_ready(sampler) ||
        !bb_stream_wait(sampler->stream, BB_ALL_WORK, sampler->deadline, sampler->error))
        return false;
    double called = bb_now();
    if (!queue_sequence(sampler) ||
        !bb_stream_wait(sampler->stream, BB_ALL_WORK, sampler->deadline, sampler->error))
        return false;
    *seconds = bb_now() - called;
    bb_cooldown_add_load(sampler->subject->cooldown, *seconds);
    return true;
}

bool bb_sampler_finish_phases(bb_sampler *sampler)
{
    double seconds;
    return sampler->phase == 0 ||
           (bb_sampler_queue(sampler, 0) && bb_sampler_await(sampler, 0, &seconds));
}

static bool try_sequence(bb_sampler *sampler)
{
    return bb_sampler_queue(sampler, 0) &&
           bb_sampler_await(sampler, 0, &sampler->sequence_seconds) &&
           bb_sampler_finish_phases(sampler);
}

/* The first guess, from a call with its launch, is far too small for a short kernel, so there may
 * be a second. */
bool bb_sampler_make_sequence(bb_sampler *sampler, double seconds, double max_seconds)
{
    if (!try_sequence(sampler))
        return false;
    for (int guess = 0; guess < 2; guess++) {
        int64_t calls = bb_sampler_calls(sampler);
        double each = fmax(sampler->sequence_seconds, 1e-9) / (double)calls;
        bb_sequence sequence = sampler->subject->methods->plan(
            sampler->subject, bb_clamp(ceil(seconds / each), 1, MAX_SEQUENCE_CALLS),
            max_seconds / each);
        if (guess > 0 && 2 * sequence.copies * sequence.rounds < 3 * calls)
            break;
        bb_graphs_destroy(sampler->stream, &sampler->graphs);
        sampler->sequence = sequence;
        sampler->graphs = bb_graphs_capture(sampler->subject, &sequence);
        sampler->sequence_seconds = each * (double)bb_sampler_calls(sampler);
        if (each < LONG_SECONDS && !try_sequence(sampler))
            return false;
    }
    return true;
}

void bb_sampler_close(bb_sampler *sampler)
{
    bb_graphs_destroy(sampler->stream, &sampler->graphs);
    free(sampler->samples);
}

static int window_event(int64_t window)
{
    return 2 * (BB_MAX_SAMPLES + (int)(window % BB_MAX_CLOCK_WINDOWS));
}

bool bb_sampler_open_clock_window(bb_sampler *sampler, int64_t window)
{
    return !sampler->backend->sample_clock ||
           sampler->backend->sample_clock(sampler->stream, window_event(window), sampler->error);
}

bool bb_sampler_close_clock_window(bb_sampler *sampler, int64_t window)
{
    return !sampler->backend->sample_clock ||
           sampler->backend->sample_clock(sampler->stream, window_event(window) + 1,
                                          sampler->error);
}

static void note_worst(bb_telemetry *worst, const bb_telemetry *reading)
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
    double measured = sampler->backend->clock_mhz(sampler->stream, event, event + 1);
    for (int64_t i = first; i < sampler->count; i++) {
        sampler->samples[i].clock_mhz = (float)measured;
        sampler->samples[i].power_w = (float)reading.power_w;
    }
    if (first < sampler->count && !sampler->samples[first].settling)
        note_worst(&sampler->seen, &reading);
    /* These count even while it settles. Not so `hardware`, which a change of clock can set. */
    sampler->seen.throttle |=
        reading.throttle &
        (BB_THROTTLE_thermal | BB_THROTTLE_hardware_thermal | BB_THROTTLE_power_brake);
    return true;
}
