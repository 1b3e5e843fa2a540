#include "core/timing/sampler.h"

#include <stdlib.h>

#include "core/timing/cooldown.h"

enum { MAX_SEQUENCE_CALLS = 200 };

/* Beyond this, a launch does not sway the guess at a batch's time. */
static const double LONG_SECONDS = 1e-3;
static const double HEAD_START_SECONDS = 1e-4;

int64_t bb_clamp(double value, int64_t minimum, int64_t maximum)
{
    return (int64_t)fmax((double)minimum, fmin((double)maximum, value));
}

int64_t bb_sampler_calls(const bb_sampler *s)
{
    return s->sequences * s->sequence.copies * s->sequence.rounds;
}

bool bb_sampler_keep(bb_sampler *s, double seconds)
{
    if (s->count == s->capacity) {
        int64_t capacity = 2 * s->capacity + BB_MAX_SAMPLES;
        bb_sample *grown = realloc(s->samples, (size_t)capacity * sizeof *grown);
        if (!grown)
            return bb_fail(s->error, BB_FAILED, "out of host memory");
        s->samples = grown;
        s->capacity = capacity;
    }
    s->samples[s->count++] = (bb_sample){seconds / (double)bb_sampler_calls(s)};
    return true;
}

/* Unstirred, all the samples would share one order of blocks, and agree on a time that the next run
 * does not get. Counted calls follow each other directly, as cublasMatmulBench's do. */
static bool get_ready(bb_sampler *s)
{
    bb_fixture *fixture = s->loop->fixture;
    bool shuffles =
        s->backend->shuffle_scheduler && fixture->call.value[BB_KEY_mode] != BB_MODE_COUNTED;
    bb_fixture_select(fixture, s->candidate);
    return bb_deadline_check(s->deadline, s->error) &&
           bb_timed_loop_ready(s->loop, &s->sequence, s->sequences, s->error) &&
           (!shuffles || s->backend->shuffle_scheduler(s->stream, s->error));
}

static bool queue_sequence(bb_sampler *s)
{
    int set = s->set;
    s->set = (int)((set + s->sequence.rounds) % s->loop->cycle);
    return s->graph[set] ? s->backend->graph_launch(s->stream, s->graph[set], s->error)
                         : bb_timed_loop_issue(s->loop, &s->sequence, set, s->error);
}

static int sample_event(int64_t sample)
{
    return 2 * (int)(sample % BB_MAX_SAMPLES);
}

bool bb_sampler_queue(bb_sampler *s, int64_t sample)
{
    /* The device would get to a short sample's first mark before the host had launched the rest. */
    bool outruns = s->graph[0] && s->sequence_seconds * (double)s->sequences < HEAD_START_SECONDS;
    if (!get_ready(s) ||
        (outruns && !s->backend->delay_kernel(s->stream, HEAD_START_SECONDS, s->error)) ||
        !s->backend->event_record(s->stream, sample_event(sample), s->error))
        return false;
    for (int64_t sequence = 0; sequence < s->sequences; sequence++)
        if (!queue_sequence(s))
            return false;
    return s->backend->event_record(s->stream, sample_event(sample) + 1, s->error);
}

bool bb_sampler_await(bb_sampler *s, int64_t sample, double *seconds)
{
    int event = sample_event(sample);
    if (!bb_stream_wait(s->stream, event + 1, s->deadline, s->error) ||
        !s->backend->event_elapsed(s->stream, event, event + 1, seconds, s->error))
        return false;
    bb_cooldown_add_load(s->stream->device, *seconds);
    return true;
}

bool bb_sampler_call(bb_sampler *s, double *seconds)
{
    if (!get_ready(s) || !bb_stream_wait(s->stream, BB_ALL_WORK, s->deadline, s->error))
        return false;
    double called = bb_now();
    if (!queue_sequence(s) || !bb_stream_wait(s->stream, BB_ALL_WORK, s->deadline, s->error))
        return false;
    *seconds = bb_now() - called;
    bb_cooldown_add_load(s->stream->device, *seconds);
    return true;
}

static void forget_sequence(bb_sampler *s)
{
    for (int set = 0; set < BB_SCALAR_SETS; set++) {
        if (s->graph[set])
            s->backend->graph_destroy(s->stream, s->graph[set]);
        s->graph[set] = NULL;
    }
}

/* A call that will not be recorded is timed in a plain loop; a real fault shows again there. */
static void record_sequence(bb_sampler *s)
{
    if (!s->backend->capture_begin || s->candidate->prepared.blocks || s->loop->fixture->staging)
        return;
    bb_error ignored;
    bool ok = true, empty;
    for (int set = 0; ok && set <= s->sequence.rounds % s->loop->cycle; set++) {
        ok = s->backend->capture_begin(s->stream, &ignored);
        bool issued = ok && bb_timed_loop_issue(s->loop, &s->sequence, set, &ignored);
        ok = ok && s->backend->capture_end(s->stream, &s->graph[set], &empty, &ignored) && issued;
    }
    if (!ok)
        forget_sequence(s);
}

bool bb_sampler_end_cycle(bb_sampler *s)
{
    double seconds;
    return s->set == 0 || (bb_sampler_queue(s, 0) && bb_sampler_await(s, 0, &seconds));
}

static bool try_sequence(bb_sampler *s)
{
    return bb_sampler_queue(s, 0) && bb_sampler_await(s, 0, &s->sequence_seconds) &&
           bb_sampler_end_cycle(s);
}

/* The first guess, from a call with its launch, is far too small for a short kernel, so there may
 * be a second. */
bool bb_sampler_make_sequence(bb_sampler *s, double seconds, double max_seconds)
{
    if (!try_sequence(s))
        return false;
    for (int guess = 0; guess < 2; guess++) {
        int64_t calls = bb_sampler_calls(s);
        double each = fmax(s->sequence_seconds, 1e-9) / (double)calls;
        bb_sequence sequence = bb_timed_loop_sequence(
            s->loop, bb_clamp(ceil(seconds / each), 1, MAX_SEQUENCE_CALLS), max_seconds / each);
        if (guess > 0 && 2 * sequence.copies * sequence.rounds < 3 * calls)
            break;
        forget_sequence(s);
        s->sequence = sequence;
        record_sequence(s);
        s->sequence_seconds = each * (double)bb_sampler_calls(s);
        if (each < LONG_SECONDS && !try_sequence(s))
            return false;
    }
    return true;
}

void bb_sampler_close(bb_sampler *s)
{
    forget_sequence(s);
    free(s->samples);
}

static int window_event(int64_t window)
{
    return 2 * (BB_MAX_SAMPLES + (int)(window % BB_MAX_CLOCK_WINDOWS));
}

bool bb_sampler_open_clock_window(bb_sampler *s, int64_t window)
{
    return !s->backend->sample_clock ||
           s->backend->sample_clock(s->stream, window_event(window), s->error);
}

bool bb_sampler_close_clock_window(bb_sampler *s, int64_t window)
{
    return !s->backend->sample_clock ||
           s->backend->sample_clock(s->stream, window_event(window) + 1, s->error);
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

bool bb_sampler_read_clock_window(bb_sampler *s, int64_t window, int64_t first)
{
    int event = window_event(window);
    if (!s->backend->sample_clock)
        return true;
    if (!bb_stream_wait(s->stream, event + 1, s->deadline, s->error))
        return false;
    bb_telemetry reading = s->backend->read_telemetry(s->stream->device);
    double measured = s->backend->clock_mhz(s->stream, event, event + 1);
    for (int64_t i = first; i < s->count; i++) {
        s->samples[i].clock_mhz = (float)measured;
        s->samples[i].power_w = (float)reading.power_w;
    }
    if (first < s->count && !s->samples[first].settling)
        note_worst(&s->seen, &reading);
    /* These count even while it settles. Not so `hardware`, which a change of clock can set. */
    s->seen.throttle |= reading.throttle & (BB_THROTTLE_thermal | BB_THROTTLE_hardware_thermal |
                                            BB_THROTTLE_power_brake);
    return true;
}
