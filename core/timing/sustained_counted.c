/* The modes that keep the device busy without a rest. Their samples are queued ahead, so that it
 * never waits for the host. */

#include "core/timing/modes.h"
#include "core/timing/statistics.h"

/* Of a sustained sample as it is queued. */
static const double SAMPLE_SECONDS = 0.1;
/* Work queued beyond the running sample, which an interruption has to wait for. */
static const double QUEUE_SECONDS = 0.25;
/* The share of a sustained load that is left out while the card settles. */
static const double SETTLING = 0.25;
/* A card that starts cool dips once in this time, which in a race must fall on no entrant. */
static const double DIP_SECONDS = 2;

static bool size_samples(bb_sampler *sampler, double duration)
{
    double wanted = fmin(SAMPLE_SECONDS, duration / 20);
    if (!bb_sampler_make_sequence(sampler, BB_SEQUENCE_SECONDS, wanted))
        return false;
    /* An empty call takes no time, but its launch does. */
    sampler->sequence_seconds = fmax(sampler->sequence_seconds, 1e-5);
    int64_t maximum =
        sampler->sequence.flushes
            ? 1
            : bb_min(sampler->subject->calls_before_refill / sampler->sequence.rounds, INT32_MAX);
    sampler->sequences = bb_clamp(wanted / sampler->sequence_seconds, 1, maximum);
    return true;
}

static bool queue_sample(bb_sampler *sampler, int64_t sample)
{
    bb_subject *subject = sampler->subject;
    if (sampler->options->recheck && !subject->methods->rewind(subject, sampler->error))
        return false;
    if (!bb_sampler_open_clock_window(sampler, sample) || !bb_sampler_queue(sampler, sample) ||
        !bb_sampler_close_clock_window(sampler, sample))
        return false;
    if (sampler->options->recheck)
        return subject->methods->recheck_sample(subject, sample, sampler->error);
    return true;
}

/* Samples that end in the first `settling` seconds do not count, nor does a short first one, which
 * includes the wait for its launch. */
static bool hold_load(bb_sampler *sampler, double duration, double settling)
{
    if (sampler->options->recheck &&
        !sampler->subject->methods->recheck_begin(sampler->subject, sampler->error))
        return false;
    double each = sampler->sequence_seconds * (double)sampler->sequences, start = bb_now();
    double before = sampler->count > 0 ? sampler->samples[sampler->count - 1].at : 0;
    int64_t ahead = sampler->backend->delay_kernel
                        ? bb_clamp(1 + QUEUE_SECONDS / each, 1, BB_MAX_CLOCK_WINDOWS)
                        : 1;
    int64_t skipped = each < SAMPLE_SECONDS / 2, kept = 0;
    for (int64_t queued = 0, done = 0;; done++) {
        for (; queued - done < ahead &&
               (kept + queued - bb_max(done, skipped) < BB_MIN_SAMPLES ||
                bb_now() - start + (double)(queued - done) * each < duration);
             queued++)
            if (!queue_sample(sampler, queued))
                return false;
        if (done == queued)
            return (!sampler->options->recheck || sampler->subject->methods->recheck_end(
                                                      sampler->subject, done, sampler->error)) &&
                   bb_sampler_finish_phases(sampler);
        double seconds;
        if (!bb_sampler_await(sampler, done, &seconds) || !bb_sampler_keep(sampler, seconds))
            return false;
        bb_sample *sample = &sampler->samples[sampler->count - 1];
        sample->at = (float)(before + bb_now() - start);
        sample->settling = done < skipped || bb_now() - start < settling;
        kept += !sample->settling;
        if (!bb_sampler_read_clock_window(sampler, done, sampler->count - 1))
            return false;
    }
}

/* A power controller needs a good part of a second to find an entrant's clock, so a race has just
 * two halves: there and back. */
bool bb_time_sustained(bb_sampler *samplers, int count)
{
    double seconds = samplers->options->seconds;
    for (int i = 0; i < count; i++)
        if (!size_samples(&samplers[i], seconds))
            return false;
    if (count == 1)
        return hold_load(samplers, seconds, SETTLING * seconds);
    double half = seconds / 2;
    for (int turn = 0; turn < 2 * count; turn++) {
        double lead = turn == 0 ? fmin(DIP_SECONDS, half) : 0;
        bb_sampler *sampler = &samplers[turn < count ? turn : 2 * count - 1 - turn];
        if (!hold_load(sampler, lead + half, lead + SETTLING * half))
            return false;
    }
    return true;
}

/* Plain calls back to back, each between its own marks. */
static bool count_calls(bb_sampler *sampler)
{
    int64_t warmup = sampler->options->warmup, calls = warmup + sampler->options->repeats;
    double seconds = QUEUE_SECONDS;
    for (int64_t queued = 0, done = 0; done < calls; done++) {
        int64_t ahead = bb_clamp(1 + QUEUE_SECONDS / seconds, 2, BB_MAX_SAMPLES);
        for (; queued < bb_min(done + ahead, calls); queued++)
            if ((queued == warmup && !bb_sampler_open_clock_window(sampler, 0)) ||
                !bb_sampler_queue(sampler, queued) ||
                (queued == calls - 1 && !bb_sampler_close_clock_window(sampler, 0)))
                return false;
        if (!bb_sampler_await(sampler, done, &seconds) ||
            (done >= warmup && !bb_sampler_keep(sampler, seconds)))
            return false;
    }
    return bb_sampler_read_clock_window(sampler, 0, 0) && bb_sampler_finish_phases(sampler);
}

bool bb_time_counted(bb_sampler *samplers, int count)
{
    for (int i = 0; i < count; i++)
        if (!count_calls(&samplers[i]))
            return false;
    return true;
}
