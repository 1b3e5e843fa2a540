#include "core/timing/statistics.h"

#include <stdlib.h>

enum { SUSTAINED_SAMPLES = 5 };

/* Marks are read in steps of 32 ns, so samples that are all alike may yet be off by this. */
static const double RESOLUTION_SECONDS = 1.6e-8;
static const double SLOWED = 0.97;

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double quantile(const double *sorted, int64_t count, double share)
{
    double place = share * (double)(count - 1);
    double below = sorted[(int64_t)floor(place)];
    return below + (place - floor(place)) * (sorted[(int64_t)ceil(place)] - below);
}

/* How many samples lie below the median is binomial, whatever their distribution. Fewer than six
 * cannot give 95% in that way; for them, these are Lord's factors of the range of normal values. */
double bb_median_half_interval(const double *sorted, int64_t count)
{
    static const double of_range[] = {[BB_MIN_SAMPLES] = 1.304, 0.717, 0.507};
    if (count < BB_MIN_SAMPLES)
        return NAN;
    if (count < (int64_t)(sizeof of_range / sizeof *of_range))
        return of_range[count] * (sorted[count - 1] - sorted[0]);
    int64_t outside = bb_max(0, (int64_t)(((double)count - 1 - 1.96 * sqrt((double)count)) / 2));
    return (sorted[count - 1 - outside] - sorted[outside]) / 2;
}

static double mean(const double *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

/* The times that count, and the card's state over them. */
static int64_t gather(const bb_sampler *sampler, double *times, bb_timing *timing)
{
    int64_t count = 0;
    double cycles = 0, clocked = 0, energy = 0, metered = 0;
    for (const bb_sample *sample = sampler->samples; sample < sampler->samples + sampler->count;
         sample++) {
        if (sample->settling)
            continue;
        times[count++] = sample->seconds;
        double weight = fmax(sample->seconds, 1e-12);
        clocked += sample->clock_mhz > 0 ? weight : 0;
        metered += sample->power_w > 0 ? weight : 0;
        cycles += weight * sample->clock_mhz;
        energy += weight * sample->power_w;
    }
    timing->telemetry = sampler->seen;
    timing->telemetry.clock_mhz = clocked > 0 ? cycles / clocked : sampler->seen.clock_mhz;
    timing->telemetry.power_w = metered > 0 ? energy / metered : 0;
    timing->slowed = timing->telemetry.clock_mhz < SLOWED * sampler->seen.clock_mhz;
    return count;
}

static void trace(const bb_sampler *sampler, bb_timing *timing)
{
    int64_t parts = bb_min(sampler->count, BB_TRACE_POINTS);
    for (int64_t part = 0, i = 0; part < parts; part++) {
        float watts = 0, metered = 0;
        for (; i < (part + 1) * sampler->count / parts; i++) {
            watts += sampler->samples[i].power_w;
            metered += (float)(sampler->samples[i].power_w > 0);
        }
        if (metered > 0)
            timing->trace[timing->trace_count++] =
                (bb_sample){.at = sampler->samples[i - 1].at, .power_w = watts / metered};
    }
}

/* Joins short samples into a few long ones, whose spread says how steady the load was. */
static int64_t join(double *times, int64_t count, bb_timing *timing)
{
    int64_t each = bb_max(1, count / SUSTAINED_SAMPLES);
    for (int64_t i = 0; i < count / each; i++)
        times[i] = mean(times + count % each + i * each, each);
    timing->calls *= each;
    return count / each;
}

bool bb_summarize(const bb_sampler *sampler, bb_timing *timing)
{
    int64_t mode = sampler->options->mode;
    double *times = calloc((size_t)sampler->count + 1, sizeof *times);
    if (!times)
        return bb_fail(sampler->error, BB_FAILED, "out of host memory");
    *timing = (bb_timing){.calls = bb_sampler_calls(sampler),
                          .copies = sampler->sequence.copies,
                          .flushed = sampler->sequence.flushes};
    int64_t count = gather(sampler, times, timing);
    /* A card at its power cap swings by several percent about once a second. What it holds is the
     * work done over the time taken; a median would wander with the phase, and hide any stall. */
    if (mode == BB_MODE_SUSTAINED) {
        timing->seconds = mean(times, count);
        count = join(times, count, timing);
        timing->rechecks = sampler->options->recheck ? sampler->count : 0;
        trace(sampler, timing);
    }
    qsort(times, (size_t)count, sizeof *times, ascending);
    timing->samples = count;
    timing->fastest = times[0];
    timing->p20 = quantile(times, count, 0.2);
    timing->median = quantile(times, count, 0.5);
    timing->slowest = quantile(times, count, 1);
    if (mode == BB_MODE_COUNTED)
        timing->seconds = count > 2 ? mean(times + 1, count - 2) : mean(times, count);
    else if (mode != BB_MODE_SUSTAINED)
        timing->seconds = timing->median;

    double margin = bb_median_half_interval(times, count), whole = fmax(timing->seconds, 1e-12);
    timing->noise = (quantile(times, count, 0.75) - quantile(times, count, 0.25)) / whole;
    double finest = RESOLUTION_SECONDS / (double)timing->calls;
    timing->at_resolution = margin <= 1.01 * finest;
    timing->uncertainty = (timing->at_resolution ? finest : margin) / whole;
    timing->settled = timing->uncertainty <= sampler->options->precision;
    free(times);
    return true;
}
