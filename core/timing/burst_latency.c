/* The modes that let the device cool down: burst, latency and quick. In burst and latency mode,
 * candidates take turns. A turn is a few samples of one candidate, with a cooldown before it. */
#include "core/timing/cooldown.h"
#include "core/timing/modes.h"
#include "core/timing/statistics.h"

enum {
    MIN_SAMPLES_TO_SETTLE = 5,
    /* Interleaved candidates take short turns, so that any drift affects them all alike. */
    SAMPLES_PER_INTERLEAVED_TURN = 2,
    DEFAULT_MAX_SAMPLES = 100000,
};

/* A turn lasts about this long at most, because a power cap lowers the clock after some 20 ms. */
static const double TURN_SECONDS = 8e-3;

/* A sequence of this length or more gets no lead-in sample, which would only heat the GPU. */
static const double LONG_SEQUENCE_SECONDS = 2e-3;

/* A delay of this length lets the host launch the first sample before the device reaches it. */
static const double LAUNCH_DELAY_SECONDS = 3e-4;

/* A graph has the overhead of its launch subtracted. What is left of that is about 0.6 us on
 * Hopper, or 0.4% of a sequence of this length. */
static const double SHORT_SEQUENCE_SECONDS = 1.5e-4;

/* In quick mode, a candidate that takes this many times as long as the best one so far gets only a
 * single sample. */
static const double CLEARLY_SLOWER_RATIO = 1.25;

/* Work that starts on an idle device includes the wait for its launch. It also meets the state that
 * another candidate has left. So a turn starts with a lead-in, sample 0, which is not stored. If
 * sequences are long, it starts with a delay instead. Reading the GPU's clock slows the next
 * sample, so it is done before the lead-in. */
static bool burst_turn(bb_sampler *sampler, int64_t samples)
{
    bool has_lead_in = sampler->sequence_seconds < LONG_SEQUENCE_SECONDS;
    if (!has_lead_in && sampler->backend->delay_kernel &&
        !sampler->backend->delay_kernel(sampler->stream, LAUNCH_DELAY_SECONDS, sampler->error))
        return false;
    if (!bb_sampler_open_clock_window(sampler, 0))
        return false;
    for (int64_t sample = has_lead_in ? 0 : 1; sample <= samples; sample++)
        if (!bb_sampler_enqueue(sampler, sample))
            return false;
    if (!bb_sampler_close_clock_window(sampler, 0))
        return false;

    if (has_lead_in && !bb_sampler_wait(sampler, 0, &sampler->sequence_seconds))
        return false;
    for (int64_t sample = 1; sample <= samples; sample++)
        if (!bb_sampler_wait(sampler, sample, &sampler->sequence_seconds) ||
            !bb_sampler_store(sampler, sampler->sequence_seconds))
            return false;
    return true;
}

static bool latency_turn(bb_sampler *sampler, int64_t samples)
{
    bool has_lead_in = sampler->sequence_seconds < LONG_SEQUENCE_SECONDS;
    if (has_lead_in && !bb_sampler_time_on_host(sampler, &sampler->sequence_seconds))
        return false;
    if (!bb_sampler_open_clock_window(sampler, 0))
        return false;
    for (int64_t sample = 0; sample < samples; sample++)
        if (!bb_sampler_time_on_host(sampler, &sampler->sequence_seconds) ||
            !bb_sampler_store(sampler, sampler->sequence_seconds))
            return false;
    return bb_sampler_close_clock_window(sampler, 0);
}

static int64_t samples_in_turn(const bb_sampler *sampler, bool latency, bool interleaved)
{
    int64_t limit =
        interleaved ? SAMPLES_PER_INTERLEAVED_TURN : bb_max(MIN_SAMPLES_TO_SETTLE, sampler->count);
    /* A latency sample is a single call, which is short and noisy. */
    if (latency)
        limit *= 4;
    /* The lead-in needs a pair of events too. */
    limit = bb_min(limit, BB_MAX_QUEUED_SAMPLES - 1);
    return bb_clamp(TURN_SECONDS / (sampler->sequence_seconds + sampler->gap_seconds), 1, limit);
}

static bool take_turn(bb_sampler *sampler, bool latency, bool interleaved)
{
    int64_t samples = samples_in_turn(sampler, latency, interleaved);
    int64_t first = sampler->count;
    if (!bb_cooldown_wait(sampler->subject->cooldown, sampler->stream, sampler->deadline,
                          sampler->error))
        return false;
    double start = bb_now();
    bool ok = latency ? latency_turn(sampler, samples) : burst_turn(sampler, samples);
    if (!ok)
        return false;
    sampler->gap_seconds =
        fmax(0, (bb_now() - start) / (double)(samples + 1) - sampler->sequence_seconds);
    if (!bb_sampler_read_clock_window(sampler, 0, first))
        return false;
    return bb_sampler_finish_phases(sampler);
}

/* Sets `*done` if sampling can stop. All candidates continue until each of them can stop, so that
 * their samples cover the same period. Returns false only on an error. */
static bool check_if_done(const bb_sampler *samplers, int count, bool budget_spent, bool *done)
{
    const bb_sampling_options *options = samplers->options;
    int64_t max_samples = options->max_samples > 0 ? options->max_samples : DEFAULT_MAX_SAMPLES;
    *done = false;
    for (const bb_sampler *sampler = samplers; sampler < samplers + count; sampler++) {
        if (budget_spent || sampler->count >= max_samples) {
            if (sampler->count < BB_MIN_SAMPLES)
                return true;
            continue;
        }
        if (sampler->count < MIN_SAMPLES_TO_SETTLE)
            return true;
        bb_timing timing;
        if (!bb_summarize(sampler, &timing))
            return false;
        if (!timing.settled && !timing.at_resolution)
            return true;
    }
    *done = true;
    return true;
}

/* Chooses the sequence and estimates its time. In latency mode it stays a single call. */
static bool calibrate(bb_sampler *sampler, bool latency)
{
    if (!latency) {
        bb_subject_select(sampler->subject, sampler->candidate);
        double seconds =
            bb_can_capture(sampler->subject) ? SHORT_SEQUENCE_SECONDS : BB_SEQUENCE_SECONDS;
        return bb_sampler_make_sequence(sampler, seconds, LONG_SEQUENCE_SECONDS);
    }
    if (!bb_sampler_time_on_host(sampler, &sampler->sequence_seconds))
        return false;
    return bb_sampler_finish_phases(sampler);
}

bool bb_time_until_settled(bb_sampler *samplers, int count)
{
    const bb_sampling_options *options = samplers->options;
    bb_cooldown *cooldown = samplers->subject->cooldown;
    bb_device *device = samplers->stream->device;
    bool latency = options->mode == BB_MODE_LATENCY;
    for (int i = 0; i < count; i++)
        if (!calibrate(&samplers[i], latency))
            return false;
    if (!bb_cooldown_wait(cooldown, samplers->stream, samplers->deadline, samplers->error) ||
        !bb_cooldown_wait_for_power_cap(cooldown, device, samplers->deadline, samplers->error))
        return false;
    double budget_end = bb_now() + count * options->budget;
    double samples_at_next_check = 0;
    bool done = false;
    for (int round = 0; !done; round++) {
        /* Every second round is in reverse order, so that no candidate always follows the same
         * one. */
        for (int turn = 0; turn < count; turn++) {
            int index = round % 2 ? count - 1 - turn : turn;
            if (!take_turn(&samplers[index], latency, count > 1))
                return false;
        }
        /* A check sorts all the samples, so the next one waits until there are 10% more. */
        bool budget_spent = bb_now() >= budget_end;
        if (!budget_spent && (double)samplers->count < samples_at_next_check)
            continue;
        samples_at_next_check = 1.1 * (double)samplers->count;
        if (!check_if_done(samplers, count, budget_spent, &done))
            return false;
    }
    return true;
}

static bool take_quick_samples(bb_sampler *sampler, double best_call_seconds)
{
    double call_seconds = sampler->sequence_seconds / (double)bb_sampler_calls_per_sample(sampler);
    /* For a slow candidate, the estimate from choosing the sequence serves as the sample. */
    if (call_seconds > CLEARLY_SLOWER_RATIO * best_call_seconds)
        return bb_sampler_store(sampler, sampler->sequence_seconds);
    return burst_turn(sampler, call_seconds < LONG_SEQUENCE_SECONDS ? BB_MIN_SAMPLES : 1);
}

bool bb_time_quickly(bb_sampler *samplers, int count)
{
    double best_call_seconds = INFINITY;
    for (bb_sampler *sampler = samplers; sampler < samplers + count; sampler++) {
        if (!bb_cooldown_wait(sampler->subject->cooldown, sampler->stream, sampler->deadline,
                              sampler->error) ||
            !bb_sampler_make_sequence(sampler, SHORT_SEQUENCE_SECONDS, LONG_SEQUENCE_SECONDS))
            return false;
        if (!take_quick_samples(sampler, best_call_seconds) || !bb_sampler_finish_phases(sampler))
            return false;
        best_call_seconds = fmin(best_call_seconds, sampler->samples[0].seconds);
    }
    return true;
}
