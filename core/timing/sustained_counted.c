/* The modes that keep the device busy without a pause: sustained and counted. Their samples are
 * enqueued ahead, so that the device never waits for the host. */

#include "core/timing/modes.h"
#include "core/timing/statistics.h"

/* The duration of a sustained sample as it is enqueued. The statistics merge these into longer
 * ones. */
static const double SAMPLE_SECONDS = 0.1;

/* How much work is enqueued beyond the running sample. An interruption has to wait for it. */
static const double QUEUE_AHEAD_SECONDS = 0.25;

/* This fraction at the start of a sustained load is left out, while the GPU settles. */
static const double SETTLING_FRACTION = 0.25;

/* A cool GPU's clock dips once in its first 2 s. Skip that period when interleaving candidates. */
static const double DIP_SECONDS = 2;

/* The progress of one candidate's uninterrupted load. */
typedef struct {
    double start;            /* On bb_now's clock. */
    double duration;         /* In seconds. */
    double sample_seconds;   /* The estimated time of one sample. */
    int64_t max_in_flight;   /* How many samples may be in the stream at once. */
    int64_t skipped;         /* How many samples at the start never count: 0 or 1. */
    int64_t enqueued, ended; /* How many samples have been enqueued, and have ended. */
    int64_t counted;         /* How many of the ended samples count in the result. */
} sustained_load;

static bool choose_sample_size(bb_sampler *sampler, double duration)
{
    double wanted_seconds = fmin(SAMPLE_SECONDS, duration / 20);
    if (!bb_sampler_make_sequence(sampler, BB_SEQUENCE_SECONDS, wanted_seconds))
        return false;
    /* An empty call takes no time, but its launch does. */
    sampler->sequence_seconds = fmax(sampler->sequence_seconds, 1e-5);
    /* Flushes and refills can only come between samples. */
    int64_t max_sequences = 1;
    if (!sampler->sequence.flushes)
        max_sequences =
            bb_min(sampler->subject->calls_before_refill / sampler->sequence.rounds, INT32_MAX);
    sampler->sequences_per_sample =
        bb_clamp(wanted_seconds / sampler->sequence_seconds, 1, max_sequences);
    return true;
}

static bool enqueue_sustained_sample(bb_sampler *sampler, int64_t sample)
{
    bb_subject *subject = sampler->subject;
    if (sampler->options->recheck && !subject->methods->rewind(subject, sampler->error))
        return false;
    if (!bb_sampler_open_clock_window(sampler, sample) || !bb_sampler_enqueue(sampler, sample) ||
        !bb_sampler_close_clock_window(sampler, sample))
        return false;
    if (sampler->options->recheck)
        return subject->methods->recheck_sample(subject, sample, sampler->error);
    return true;
}

/* A load continues until it has lasted its duration, and also has enough samples that count. */
static bool should_enqueue(const sustained_load *load)
{
    int64_t in_flight = load->enqueued - load->ended;
    if (in_flight >= load->max_in_flight)
        return false;
    int64_t may_count = load->counted + load->enqueued - bb_max(load->ended, load->skipped);
    if (may_count < BB_MIN_SAMPLES)
        return true;
    return bb_now() - load->start + (double)in_flight * load->sample_seconds < load->duration;
}

/* Keeps the device busy for `duration` seconds. Samples that end in the first `settling_seconds` do
 * not count. */
static bool run_load(bb_sampler *sampler, double duration, double settling_seconds)
{
    bb_subject *subject = sampler->subject;
    if (sampler->options->recheck && !subject->methods->recheck_begin(subject, sampler->error))
        return false;
    sustained_load load = {
        .start = bb_now(),
        .duration = duration,
        .sample_seconds = sampler->sequence_seconds * (double)sampler->sequences_per_sample,
        .max_in_flight = 1,
    };
    /* Only an asynchronous device has a delay kernel. */
    if (sampler->backend->delay_kernel)
        load.max_in_flight =
            bb_clamp(1 + QUEUE_AHEAD_SECONDS / load.sample_seconds, 1, BB_MAX_CLOCK_WINDOWS);
    /* The first sample includes the wait for its launch, which matters if it is short. */
    if (load.sample_seconds < SAMPLE_SECONDS / 2)
        load.skipped = 1;
    /* A candidate's second load continues the time axis of its first. */
    double earlier_seconds =
        sampler->count > 0 ? sampler->samples[sampler->count - 1].end_seconds : 0;

    for (;; load.ended++) {
        for (; should_enqueue(&load); load.enqueued++)
            if (!enqueue_sustained_sample(sampler, load.enqueued))
                return false;
        if (load.ended == load.enqueued)
            break;
        double seconds;
        if (!bb_sampler_wait(sampler, load.ended, &seconds) || !bb_sampler_store(sampler, seconds))
            return false;
        bb_sample *sample = &sampler->samples[sampler->count - 1];
        sample->end_seconds = (float)(earlier_seconds + bb_now() - load.start);
        sample->settling = load.ended < load.skipped || bb_now() - load.start < settling_seconds;
        if (!sample->settling)
            load.counted++;
        if (!bb_sampler_read_clock_window(sampler, load.ended, sampler->count - 1))
            return false;
    }
    if (sampler->options->recheck &&
        !subject->methods->recheck_end(subject, load.ended, sampler->error))
        return false;
    return bb_sampler_finish_phases(sampler);
}

/* The GPU's power controller needs much of a second to find the clock for a candidate. So
 * interleaved candidates get only two turns each: one in order, and one in reverse order. */
bool bb_time_sustained(bb_sampler *samplers, int count)
{
    double seconds = samplers->options->seconds;
    for (int i = 0; i < count; i++)
        if (!choose_sample_size(&samplers[i], seconds))
            return false;
    if (count == 1)
        return run_load(samplers, seconds, SETTLING_FRACTION * seconds);
    double turn_seconds = seconds / 2;
    for (int turn = 0; turn < 2 * count; turn++) {
        double lead_in = turn == 0 ? fmin(DIP_SECONDS, turn_seconds) : 0;
        bb_sampler *sampler = &samplers[turn < count ? turn : 2 * count - 1 - turn];
        if (!run_load(sampler, lead_in + turn_seconds, lead_in + SETTLING_FRACTION * turn_seconds))
            return false;
    }
    return true;
}

/* One clock window covers all the calls after the warm-up. */
static bool enqueue_counted_call(bb_sampler *sampler, int64_t index, int64_t calls)
{
    if (index == sampler->options->warmup && !bb_sampler_open_clock_window(sampler, 0))
        return false;
    if (!bb_sampler_enqueue(sampler, index))
        return false;
    if (index == calls - 1)
        return bb_sampler_close_clock_window(sampler, 0);
    return true;
}

static bool run_counted_calls(bb_sampler *sampler)
{
    int64_t warmup = sampler->options->warmup;
    int64_t calls = warmup + sampler->options->repeats;
    /* Until the first call has been timed, assume that calls are long. */
    double call_seconds = QUEUE_AHEAD_SECONDS;
    int64_t enqueued = 0;
    for (int64_t ended = 0; ended < calls; ended++) {
        int64_t max_in_flight =
            bb_clamp(1 + QUEUE_AHEAD_SECONDS / call_seconds, 2, BB_MAX_QUEUED_SAMPLES);
        for (; enqueued < bb_min(ended + max_in_flight, calls); enqueued++)
            if (!enqueue_counted_call(sampler, enqueued, calls))
                return false;
        if (!bb_sampler_wait(sampler, ended, &call_seconds))
            return false;
        if (ended >= warmup && !bb_sampler_store(sampler, call_seconds))
            return false;
    }
    if (!bb_sampler_read_clock_window(sampler, 0, 0))
        return false;
    return bb_sampler_finish_phases(sampler);
}

bool bb_time_counted(bb_sampler *samplers, int count)
{
    for (int i = 0; i < count; i++)
        if (!run_counted_calls(&samplers[i]))
            return false;
    return true;
}
