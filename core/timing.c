#include "core/timing.h"

#include <stdlib.h>

enum {
    MOST_BATCH_CALLS = 200,
    BURST_SAMPLES = 11,
    SUSTAINED_SAMPLES = 5,
    LATENCY_SAMPLES = 201,
    LEAST_SAMPLES = 3,
    MOST_IN_FLIGHT = 4,
    MOST_CALLS_IN_FLIGHT = BB_MARKS / 2,
};

/* Long enough to drown the few microseconds that a launch and its marks cost. */
static const double BATCH_SECONDS = 1e-3;
/* Short enough to end before the power cap lowers the clock. */
static const double BURST_SECONDS = 0.04;
/* Of a sample as it is queued; two of these are all that an interruption has to wait for. */
static const double SUSTAINED_SAMPLE_SECONDS = 0.1;
/* The share of a sustained load that is left out while the card settles. */
static const double SETTLING = 0.25;
/* Work queued beyond the running sample, which an interruption has to wait for. */
static const double QUEUE_SECONDS = 0.25;

typedef struct {
    bb_workload *load;
    bb_stream *stream;
    const bb_backend *backend;
    const bb_watch *watch;
    bb_error *error;

    /* A sample is so many batches, between two marks. A batch is a recording where there is one. */
    int64_t batch_calls, batches;
    void *recording;

    double *samples; /* seconds a call */
    int64_t count, capacity;
} sampler;

static int64_t clamp(double value, int64_t least, int64_t most)
{
    return (int64_t)fmax((double)least, fmin((double)most, value));
}

static bool keep(sampler *s, double seconds)
{
    if (s->count == s->capacity) {
        int64_t capacity = 2 * s->capacity + LATENCY_SAMPLES;
        double *grown = realloc(s->samples, (size_t)capacity * sizeof *grown);
        if (!grown)
            return bb_fail(s->error, BB_FAILED, "out of host memory");
        s->samples = grown;
        s->capacity = capacity;
    }
    s->samples[s->count++] = seconds;
    return true;
}

static int first_mark(int64_t sample)
{
    return 2 * (int)(sample % MOST_CALLS_IN_FLIGHT);
}

static bool queue_sample(sampler *s, int64_t sample)
{
    if (!bb_workload_book(s->load, s->batches * s->batch_calls, s->error) ||
        !s->backend->mark(s->stream, first_mark(sample), s->error))
        return false;
    for (int64_t batch = 0; batch < s->batches; batch++)
        if (!(s->recording ? s->backend->replay(s->stream, s->recording, s->error)
                           : bb_workload_issue(s->load, s->batch_calls, s->error)))
            return false;
    return s->backend->mark(s->stream, first_mark(sample) + 1, s->error);
}

static bool await_sample(sampler *s, int64_t sample, double *seconds)
{
    int mark = first_mark(sample);
    return bb_stream_wait(s->stream, mark + 1, s->watch, s->error) &&
           s->backend->between(s->stream, mark, mark + 1, seconds, s->error);
}

static bool trial_sample(sampler *s, double *seconds)
{
    return queue_sample(s, 0) && await_sample(s, 0, seconds);
}

static void forget_batch(sampler *s)
{
    if (s->recording)
        s->backend->forget(s->stream, s->recording);
    s->recording = NULL;
}

/* A call that will not be recorded is timed in a plain loop; a real fault shows again there. */
static void record_batch(sampler *s)
{
    bb_error ignored;
    if (!s->backend->record_begin || s->load->rig->prepared.blocks ||
        !s->backend->record_begin(s->stream, &ignored))
        return;
    bool issued = bb_workload_issue(s->load, s->batch_calls, &ignored);
    if (s->backend->record_end(s->stream, &s->recording, &ignored) && !issued)
        forget_batch(s);
}

/* Sizes and records a batch, and says how long one takes. The first guess, from a call with its
 * launch, is far too small for a short kernel, so there may be a second. */
static bool make_batch(sampler *s, double *seconds)
{
    int cycle = s->load->cycle;
    int64_t most = bb_min(MOST_BATCH_CALLS, s->load->endurance) / cycle;
    s->batch_calls = cycle;
    s->batches = 1;
    if (!trial_sample(s, seconds))
        return false;
    for (int guess = 0; guess < 2; guess++) {
        double cycles = (double)s->batch_calls / cycle * BATCH_SECONDS / *seconds;
        int64_t calls = cycle * clamp(ceil(cycles), 1, most);
        if (guess > 0 && calls < 2 * s->batch_calls)
            break;
        forget_batch(s);
        s->batch_calls = calls;
        record_batch(s);
        if (*seconds <= BURST_SECONDS && !trial_sample(s, seconds))
            return false;
    }
    return true;
}

/* Takes at least `least` samples, for at least `duration`, and keeps those that end after the
 * load has settled. Samples are queued ahead, so that the device never waits for the host. */
static bool take_samples(sampler *s, double sample_seconds, int64_t least, double duration)
{
    int64_t ahead = clamp(1 + QUEUE_SECONDS / sample_seconds, 1, MOST_IN_FLIGHT);
    /* The first sample starts on an idle device, so it includes the wait for its launch. */
    int64_t skipped = sample_seconds < BURST_SECONDS;
    double start = bb_now();
    for (int64_t queued = 0, done = 0;; done++) {
        while (queued - done < ahead &&
               (s->count + queued - bb_max(done, skipped) < least ||
                bb_now() - start + (double)(queued - done) * sample_seconds < duration))
            if (!bb_watch_check(s->watch, s->error) || !queue_sample(s, queued++))
                return false;
        if (done == queued && s->count >= least)
            return true;
        double seconds;
        if (!await_sample(s, done, &seconds))
            return false;
        if (done >= skipped && bb_now() - start >= SETTLING * duration &&
            !keep(s, seconds / (double)(s->batches * s->batch_calls)))
            return false;
    }
}

static bool time_burst(sampler *s)
{
    double batch;
    return make_batch(s, &batch) &&
           take_samples(s, batch, clamp(BURST_SECONDS / batch, LEAST_SAMPLES, BURST_SAMPLES), 0);
}

/* Joins short samples into a few long ones, whose spread says how steady the load was. */
static void join_samples(sampler *s)
{
    int64_t each = bb_max(1, s->count / SUSTAINED_SAMPLES);
    int64_t joined = s->count / each;
    const double *next = s->samples + s->count % each;
    for (int64_t i = 0; i < joined; i++) {
        double sum = 0;
        for (int64_t j = 0; j < each; j++)
            sum += *next++;
        s->samples[i] = sum / (double)each;
    }
    s->count = joined;
    s->batches *= each;
}

static bool time_sustained(sampler *s, double duration)
{
    double batch;
    if (!make_batch(s, &batch))
        return false;
    /* An empty call takes no time, but its launch does. */
    batch = fmax(batch, 1e-5);
    double wanted = fmin(SUSTAINED_SAMPLE_SECONDS, duration / 20);
    s->batches = clamp(wanted / batch, 1, bb_min(s->load->endurance / s->batch_calls, INT32_MAX));
    if (!take_samples(s, batch * (double)s->batches, LEAST_SAMPLES, duration))
        return false;
    join_samples(s);
    return true;
}

static bool time_latency(sampler *s)
{
    bb_workload *load = s->load;
    s->batches = s->batch_calls = 1;
    double start = bb_now();
    while (s->count < LEAST_SAMPLES ||
           (s->count < LATENCY_SAMPLES && bb_now() - start < BURST_SECONDS)) {
        if (!bb_workload_book(load, load->cycle, s->error) ||
            !bb_stream_wait(s->stream, BB_MARK_END, s->watch, s->error))
            return false;
        for (int set = 0; set < load->cycle; set++) {
            double called = bb_now();
            if (!bb_rig_call(load->rig, set, s->error) ||
                !bb_stream_wait(s->stream, BB_MARK_END, s->watch, s->error) ||
                !keep(s, bb_now() - called))
                return false;
        }
    }
    return true;
}

/* Plain calls back to back, each between its own marks. */
static bool time_counted(sampler *s, int64_t warmup, int64_t repeats)
{
    s->batches = s->batch_calls = 1;
    double seconds = QUEUE_SECONDS;
    for (int64_t queued = 0, done = 0; done < warmup + repeats; done++) {
        int64_t ahead = clamp(1 + QUEUE_SECONDS / seconds, 2, MOST_CALLS_IN_FLIGHT);
        while (queued < bb_min(done + ahead, warmup + repeats))
            if (!queue_sample(s, queued++))
                return false;
        if (!await_sample(s, done, &seconds) || (done >= warmup && !keep(s, seconds)))
            return false;
    }
    return true;
}

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double quantile(const sampler *s, double share)
{
    double place = share * (double)(s->count - 1);
    double below = s->samples[(int64_t)floor(place)];
    return below + (place - floor(place)) * (s->samples[(int64_t)ceil(place)] - below);
}

/* A card at its power cap swings by several percent about once a second. What it holds is the work
 * done over the time taken; a median would wander with the phase, and hide any stall. */
static double mean(const sampler *s, int64_t left_out_at_each_end)
{
    double sum = 0;
    for (int64_t i = left_out_at_each_end; i < s->count - left_out_at_each_end; i++)
        sum += s->samples[i];
    return sum / (double)(s->count - 2 * left_out_at_each_end);
}

static bb_timing summarize(sampler *s, int64_t mode)
{
    qsort(s->samples, (size_t)s->count, sizeof *s->samples, ascending);
    bb_timing timing = {.seconds = quantile(s, 0.5),
                        .samples = s->count,
                        .calls = s->batches * s->batch_calls,
                        .method = s->recording ? "graph" : "loop",
                        .fastest = quantile(s, 0),
                        .fifth = quantile(s, 0.2),
                        .median = quantile(s, 0.5),
                        .slowest = quantile(s, 1)};
    if (mode == BB_MODE_SUSTAINED || mode == BB_MODE_COUNTED)
        timing.seconds = mean(s, mode == BB_MODE_COUNTED && s->count > 2);
    if (mode == BB_MODE_LATENCY || mode == BB_MODE_COUNTED)
        timing.method = mode == BB_MODE_LATENCY ? "sync" : "events";
    if (timing.seconds > 0)
        timing.noise = (quantile(s, 0.75) - quantile(s, 0.25)) / timing.seconds;
    return timing;
}

bool bb_time(bb_workload *load, double seconds, bb_timing *timing, bb_error *error)
{
    bb_rig *rig = load->rig;
    sampler s = {load, rig->stream, rig->stream->device->backend, rig->watch, error};
    const int64_t *value = rig->call.value;
    int64_t mode = value[BB_KEY_mode];
    bool ok = mode == BB_MODE_BURST       ? time_burst(&s)
              : mode == BB_MODE_SUSTAINED ? time_sustained(&s, seconds)
              : mode == BB_MODE_LATENCY
                  ? time_latency(&s)
                  : time_counted(&s, value[BB_KEY_warmup], value[BB_KEY_repeats]);
    if (ok && s.samples)
        *timing = summarize(&s, mode);
    forget_batch(&s);
    free(s.samples);
    return ok;
}
