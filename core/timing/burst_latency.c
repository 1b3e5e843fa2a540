#include "core/timing/cooldown.h"
#include "core/timing/modes.h"
#include "core/timing/statistics.h"

enum {
    ENOUGH_TO_SETTLE = 5,
    SAMPLES_IN_A_RACE = 2, /* to a turn, so that the entrants share every drift */
    MAX_SAMPLES = 100000,
};

/* A power cap lowers the clock after some 20 ms. */
static const double TURN_SECONDS = 8e-3;
/* Longer batches have no other before them, which would only heat the card. */
static const double LEADING_SECONDS = 2e-3;
/* Long enough for the host to have launched the first sample. */
static const double HOLD_SECONDS = 3e-4;
static const double QUICK_SECONDS = 1.5e-4, HOPELESS = 1.25;

/* Work that starts on an idle device includes the wait for its launch, and the state that another
 * entrant has left. So a turn is led by a sample that does not count, or by a pause. */
static bool burst_turn(bb_sampler *sampler, int64_t samples)
{
    bool led = sampler->sequence_seconds < LEADING_SECONDS;
    bool ok =
        led ? bb_sampler_queue(sampler, 0)
            : !sampler->backend->delay_kernel ||
                  sampler->backend->delay_kernel(sampler->stream, HOLD_SECONDS, sampler->error);
    ok = ok && bb_sampler_open_clock_window(sampler, 0);
    for (int64_t sample = 1; ok && sample <= samples; sample++)
        ok = bb_sampler_queue(sampler, sample);
    ok = ok && bb_sampler_close_clock_window(sampler, 0);
    for (int64_t sample = !led; ok && sample <= samples; sample++)
        ok = bb_sampler_await(sampler, sample, &sampler->sequence_seconds) &&
             (sample == 0 || bb_sampler_keep(sampler, sampler->sequence_seconds));
    return ok;
}

static bool latency_turn(bb_sampler *sampler, int64_t samples)
{
    bool ok = (sampler->sequence_seconds >= LEADING_SECONDS ||
               bb_sampler_call(sampler, &sampler->sequence_seconds)) &&
              bb_sampler_open_clock_window(sampler, 0);
    for (int64_t sample = 0; ok && sample < samples; sample++)
        ok = bb_sampler_call(sampler, &sampler->sequence_seconds) &&
             bb_sampler_keep(sampler, sampler->sequence_seconds);
    return ok && bb_sampler_close_clock_window(sampler, 0);
}

static bool take_turn(bb_sampler *sampler, bool latency, bool race)
{
    int64_t maximum = race ? SAMPLES_IN_A_RACE : bb_max(ENOUGH_TO_SETTLE, sampler->count);
    /* A single call is a short and noisy sample. */
    maximum = latency ? 4 * maximum : maximum;
    maximum = bb_min(maximum, BB_MAX_SAMPLES - 1);
    int64_t samples =
        bb_clamp(TURN_SECONDS / (sampler->sequence_seconds + sampler->gap_seconds), 1, maximum);
    int64_t first = sampler->count;
    if (!bb_cooldown_wait(sampler->subject->cooldown, sampler->stream, sampler->deadline,
                          sampler->error))
        return false;
    double start = bb_now();
    if (!(latency ? latency_turn : burst_turn)(sampler, samples))
        return false;
    sampler->gap_seconds =
        fmax(0, (bb_now() - start) / (double)(samples + 1) - sampler->sequence_seconds);
    return bb_sampler_read_clock_window(sampler, 0, first) && bb_sampler_finish_phases(sampler);
}

/* Sets `*done` if sampling can stop. All go on until then, so that they cover the same time. */
static bool judge(const bb_sampler *samplers, int count, bool late, bool *done)
{
    const bb_sampling_options *sampling = samplers->options;
    int64_t enough = sampling->max_samples > 0 ? sampling->max_samples : MAX_SAMPLES;
    *done = true;
    for (const bb_sampler *sampler = samplers; *done && sampler < samplers + count; sampler++) {
        bb_timing timing = {0};
        if (late || sampler->count >= enough) {
            *done = sampler->count >= BB_MIN_SAMPLES;
            continue;
        }
        if (sampler->count >= ENOUGH_TO_SETTLE && !bb_summarize(sampler, &timing))
            return false;
        *done = timing.settled || timing.at_resolution;
    }
    return true;
}

bool bb_time_until_settled(bb_sampler *samplers, int count)
{
    const bb_sampling_options *sampling = samplers->options;
    bb_cooldown *cooldown = samplers->subject->cooldown;
    bb_device *device = samplers->stream->device;
    bool latency = sampling->mode == BB_MODE_LATENCY;
    for (bb_sampler *sampler = samplers; sampler < samplers + count; sampler++)
        if (!(latency ? bb_sampler_call(sampler, &sampler->sequence_seconds) &&
                            bb_sampler_finish_phases(sampler)
                      : bb_sampler_make_sequence(sampler, BB_SEQUENCE_SECONDS, LEADING_SECONDS)))
            return false;
    if (!bb_cooldown_wait(cooldown, samplers->stream, samplers->deadline, samplers->error) ||
        !bb_cooldown_wait_for_power_cap(cooldown, device, samplers->deadline, samplers->error))
        return false;
    double end = bb_now() + count * sampling->budget, next_look = 0;
    bool done = false;
    for (int round = 0; !done; round++) {
        /* There and back, so that none always follows the same one. */
        for (int turn = 0; turn < count; turn++)
            if (!take_turn(&samplers[round % 2 ? count - 1 - turn : turn], latency, count > 1))
                return false;
        /* Each look sorts all the samples, so they become rarer. */
        bool late = bb_now() >= end;
        if (!late && (double)samplers->count < next_look)
            continue;
        next_look = 1.1 * (double)samplers->count;
        if (!judge(samplers, count, late, &done))
            return false;
    }
    return true;
}

/* One that is plainly slower than the best so far gets a single sample. */
bool bb_time_quickly(bb_sampler *samplers, int count)
{
    double best = INFINITY;
    for (bb_sampler *sampler = samplers; sampler < samplers + count; sampler++) {
        if (!bb_cooldown_wait(sampler->subject->cooldown, sampler->stream, sampler->deadline,
                              sampler->error) ||
            !bb_sampler_make_sequence(sampler, QUICK_SECONDS, LEADING_SECONDS))
            return false;
        double each = sampler->sequence_seconds / (double)bb_sampler_calls(sampler);
        bool ok = each > HOPELESS * best
                      ? bb_sampler_keep(sampler, sampler->sequence_seconds)
                      : burst_turn(sampler, each < LEADING_SECONDS ? BB_MIN_SAMPLES : 1);
        if (!ok || !bb_sampler_finish_phases(sampler))
            return false;
        best = fmin(best, sampler->samples->seconds);
    }
    return true;
}
