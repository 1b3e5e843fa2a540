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
static bool burst_turn(bb_sampler *s, int64_t samples)
{
    bool led = s->sequence_seconds < LEADING_SECONDS;
    bool ok = led ? bb_sampler_queue(s, 0)
                  : !s->backend->delay_kernel ||
                        s->backend->delay_kernel(s->stream, HOLD_SECONDS, s->error);
    ok = ok && bb_sampler_open_clock_window(s, 0);
    for (int64_t sample = 1; ok && sample <= samples; sample++)
        ok = bb_sampler_queue(s, sample);
    ok = ok && bb_sampler_close_clock_window(s, 0);
    for (int64_t sample = !led; ok && sample <= samples; sample++)
        ok = bb_sampler_await(s, sample, &s->sequence_seconds) &&
             (sample == 0 || bb_sampler_keep(s, s->sequence_seconds));
    return ok;
}

static bool latency_turn(bb_sampler *s, int64_t samples)
{
    bool ok =
        (s->sequence_seconds >= LEADING_SECONDS || bb_sampler_call(s, &s->sequence_seconds)) &&
        bb_sampler_open_clock_window(s, 0);
    for (int64_t sample = 0; ok && sample < samples; sample++)
        ok = bb_sampler_call(s, &s->sequence_seconds) && bb_sampler_keep(s, s->sequence_seconds);
    return ok && bb_sampler_close_clock_window(s, 0);
}

static bool take_turn(bb_sampler *s, bool latency, bool race)
{
    int64_t maximum = race ? SAMPLES_IN_A_RACE : bb_max(ENOUGH_TO_SETTLE, s->count);
    /* A single call is a short and noisy sample. */
    maximum = latency ? 4 * maximum : maximum;
    maximum = bb_min(maximum, BB_MAX_SAMPLES - 1);
    int64_t samples = bb_clamp(TURN_SECONDS / (s->sequence_seconds + s->gap_seconds), 1, maximum);
    int64_t first = s->count;
    if (!bb_cooldown_wait(s->stream, s->deadline, s->error))
        return false;
    double start = bb_now();
    if (!(latency ? latency_turn : burst_turn)(s, samples))
        return false;
    s->gap_seconds = fmax(0, (bb_now() - start) / (double)(samples + 1) - s->sequence_seconds);
    return bb_sampler_read_clock_window(s, 0, first) && bb_sampler_end_cycle(s);
}

/* Sets `*done` if sampling can stop. All go on until then, so that they cover the same time. */
static bool judge(const bb_sampler *samplers, int count, const bb_sampling_options *sampling,
                  bool late, bool *done)
{
    int64_t enough = sampling->enough > 0 ? sampling->enough : MAX_SAMPLES;
    *done = true;
    for (const bb_sampler *s = samplers; *done && s < samplers + count; s++) {
        bb_timing timing = {0};
        if (late || s->count >= enough) {
            *done = s->count >= BB_MIN_SAMPLES;
            continue;
        }
        if (s->count >= ENOUGH_TO_SETTLE && !bb_summarize(s, sampling->precision, &timing))
            return false;
        *done = timing.settled || timing.at_resolution;
    }
    return true;
}

bool bb_time_until_settled(bb_sampler *samplers, int count, const bb_sampling_options *sampling)
{
    bb_device *device = samplers->stream->device;
    bool latency = samplers->loop->fixture->call.value[BB_KEY_mode] == BB_MODE_LATENCY;
    for (bb_sampler *s = samplers; s < samplers + count; s++)
        if (!(latency ? bb_sampler_call(s, &s->sequence_seconds) && bb_sampler_end_cycle(s)
                      : bb_sampler_make_sequence(s, BB_SEQUENCE_SECONDS, LEADING_SECONDS)))
            return false;
    if (!bb_cooldown_wait(samplers->stream, samplers->deadline, samplers->error) ||
        !bb_cooldown_wait_for_power_cap(device, samplers->deadline, samplers->error))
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
        if (!judge(samplers, count, sampling, late, &done))
            return false;
    }
    return true;
}

/* One that is plainly slower than the best so far gets a single sample. */
bool bb_time_quickly(bb_sampler *samplers, int count)
{
    double best = INFINITY;
    for (bb_sampler *s = samplers; s < samplers + count; s++) {
        if (!bb_cooldown_wait(s->stream, s->deadline, s->error) ||
            !bb_sampler_make_sequence(s, QUICK_SECONDS, LEADING_SECONDS))
            return false;
        double each = s->sequence_seconds / (double)bb_sampler_calls(s);
        bool ok = each > HOPELESS * best
                      ? bb_sampler_keep(s, s->sequence_seconds)
                      : burst_turn(s, each < LEADING_SECONDS ? BB_MIN_SAMPLES : 1);
        if (!ok || !bb_sampler_end_cycle(s))
            return false;
        best = fmin(best, s->samples->seconds);
    }
    return true;
}
