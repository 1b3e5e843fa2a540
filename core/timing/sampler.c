#include "core/timing/sampler.h"

#include <stdlib.h>

#include "core/timing/cooldown.h"

enum { MOST_BATCH_CALLS = 200 };

/* Beyond this, a launch does not sway the guess at a batch's time. */
static const double LONG_SECONDS = 1e-3;
static const double HEAD_START_SECONDS = 1e-4;

int64_t bb_clamp(double value, int64_t least, int64_t most)
{
    return (int64_t)fmax((double)least, fmin((double)most, value));
}

int64_t bb_sampler_calls(const bb_sampler *s)
{
    return s->batches * s->batch.copies * s->batch.rounds;
}

bool bb_sampler_keep(bb_sampler *s, double seconds)
{
    if (s->count == s->capacity) {
        int64_t capacity = 2 * s->capacity + BB_MOST_SAMPLES;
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
    bb_rig *rig = s->load->rig;
    bool stirs = s->backend->stir && rig->call.value[BB_KEY_mode] != BB_MODE_COUNTED;
    bb_rig_use(rig, s->entrant);
    return bb_watch_check(s->watch, s->error) &&
           bb_workload_ready(s->load, &s->batch, s->batches, s->error) &&
           (!stirs || s->backend->stir(s->stream, s->error));
}

static bool queue_batch(bb_sampler *s)
{
    int set = s->set;
    s->set = (int)((set + s->batch.rounds) % s->load->cycle);
    return s->recording[set] ? s->backend->replay(s->stream, s->recording[set], s->error)
                             : bb_workload_issue(s->load, &s->batch, set, s->error);
}

static int sample_mark(int64_t sample)
{
    return 2 * (int)(sample % BB_MOST_SAMPLES);
}

bool bb_sampler_queue(bb_sampler *s, int64_t sample)
{
    /* The device would get to a short sample's first mark before the host had launched the rest. */
    bool outruns = s->recording[0] && s->batch_seconds * (double)s->batches < HEAD_START_SECONDS;
    if (!get_ready(s) || (outruns && !s->backend->hold(s->stream, HEAD_START_SECONDS, s->error)) ||
        !s->backend->mark(s->stream, sample_mark(sample), s->error))
        return false;
    for (int64_t batch = 0; batch < s->batches; batch++)
        if (!queue_batch(s))
            return false;
    return s->backend->mark(s->stream, sample_mark(sample) + 1, s->error);
}

bool bb_sampler_await(bb_sampler *s, int64_t sample, double *seconds)
{
    int mark = sample_mark(sample);
    if (!bb_stream_wait(s->stream, mark + 1, s->watch, s->error) ||
        !s->backend->between(s->stream, mark, mark + 1, seconds, s->error))
        return false;
    bb_heat_add(s->stream->device, *seconds);
    return true;
}

bool bb_sampler_call(bb_sampler *s, double *seconds)
{
    if (!get_ready(s) || !bb_stream_wait(s->stream, BB_MARK_END, s->watch, s->error))
        return false;
    double called = bb_now();
    if (!queue_batch(s) || !bb_stream_wait(s->stream, BB_MARK_END, s->watch, s->error))
        return false;
    *seconds = bb_now() - called;
    bb_heat_add(s->stream->device, *seconds);
    return true;
}

static void forget_batch(bb_sampler *s)
{
    for (int set = 0; set < BB_SCALAR_SETS; set++) {
        if (s->recording[set])
            s->backend->forget(s->stream, s->recording[set]);
        s->recording[set] = NULL;
    }
}

/* A call that will not be recorded is timed in a plain loop; a real fault shows again there. */
static void record_batch(bb_sampler *s)
{
    if (!s->backend->record_begin || s->entrant->prepared.blocks || s->load->rig->staging)
        return;
    bb_error ignored;
    bool ok = true, empty;
    for (int set = 0; ok && set <= s->batch.rounds % s->load->cycle; set++) {
        ok = s->backend->record_begin(s->stream, &ignored);
        bool issued = ok && bb_workload_issue(s->load, &s->batch, set, &ignored);
        ok =
            ok && s->backend->record_end(s->stream, &s->recording[set], &empty, &ignored) && issued;
    }
    if (!ok)
        forget_batch(s);
}

bool bb_sampler_end_cycle(bb_sampler *s)
{
    double seconds;
    return s->set == 0 || (bb_sampler_queue(s, 0) && bb_sampler_await(s, 0, &seconds));
}

static bool try_batch(bb_sampler *s)
{
    return bb_sampler_queue(s, 0) && bb_sampler_await(s, 0, &s->batch_seconds) &&
           bb_sampler_end_cycle(s);
}

/* The first guess, from a call with its launch, is far too small for a short kernel, so there may
 * be a second. */
bool bb_sampler_make_batch(bb_sampler *s, double seconds, double most_seconds)
{
    if (!try_batch(s))
        return false;
    for (int guess = 0; guess < 2; guess++) {
        int64_t calls = bb_sampler_calls(s);
        double each = fmax(s->batch_seconds, 1e-9) / (double)calls;
        bb_batch batch = bb_workload_batch(
            s->load, bb_clamp(ceil(seconds / each), 1, MOST_BATCH_CALLS), most_seconds / each);
        if (guess > 0 && 2 * batch.copies * batch.rounds < 3 * calls)
            break;
        forget_batch(s);
        s->batch = batch;
        record_batch(s);
        s->batch_seconds = each * (double)bb_sampler_calls(s);
        if (each < LONG_SECONDS && !try_batch(s))
            return false;
    }
    return true;
}

void bb_sampler_close(bb_sampler *s)
{
    forget_batch(s);
    free(s->samples);
}

static int stretch_mark(int64_t stretch)
{
    return 2 * (BB_MOST_SAMPLES + (int)(stretch % BB_MOST_STRETCHES));
}

bool bb_sampler_open_stretch(bb_sampler *s, int64_t stretch)
{
    return !s->backend->stamp || s->backend->stamp(s->stream, stretch_mark(stretch), s->error);
}

bool bb_sampler_close_stretch(bb_sampler *s, int64_t stretch)
{
    return !s->backend->stamp || s->backend->stamp(s->stream, stretch_mark(stretch) + 1, s->error);
}

static void note_worst(bb_reading *worst, const bb_reading *reading)
{
    if (worst->clock_mhz == 0 || reading->clock_mhz < worst->clock_mhz)
        worst->clock_mhz = reading->clock_mhz;
    worst->temperature_c = fmax(worst->temperature_c, reading->temperature_c);
    worst->knows_throttle |= reading->knows_throttle;
    worst->throttle |= reading->throttle;
    worst->other_processes = (int)bb_max(worst->other_processes, reading->other_processes);
}

bool bb_sampler_read_stretch(bb_sampler *s, int64_t stretch, int64_t first)
{
    int mark = stretch_mark(stretch);
    if (!s->backend->stamp)
        return true;
    if (!bb_stream_wait(s->stream, mark + 1, s->watch, s->error))
        return false;
    bb_reading reading = s->backend->sense(s->stream->device);
    double measured = s->backend->clock_mhz(s->stream, mark, mark + 1);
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
