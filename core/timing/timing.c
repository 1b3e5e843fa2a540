#include "core/timing/timing.h"

#include <stdlib.h>

#include "core/timing/modes.h"
#include "core/timing/statistics.h"

static const struct {
    bool (*take_samples)(bb_sampler *samplers, int count);
    const char *method; /* NULL if it depends on whether a graph was captured. */
} modes[] = {
    [BB_MODE_BURST] = {bb_time_until_settled},
    [BB_MODE_SUSTAINED] = {bb_time_sustained},
    [BB_MODE_LATENCY] = {bb_time_until_settled, "sync"},
    [BB_MODE_COUNTED] = {bb_time_counted, "events"},
    [BB_MODE_QUICK] = {bb_time_quickly},
};

static const char *method_of(const bb_sampler *sampler)
{
    const char *fixed = modes[sampler->options->mode].method;
    if (fixed)
        return fixed;
    return bb_sampler_has_graph(sampler) ? "graph" : "loop";
}

static bool summarize(bb_sampler *sampler, bb_timing *timing)
{
    if (!bb_summarize(sampler, timing))
        return false;
    timing->method = method_of(sampler);
    if (sampler->options->raw) {
        timing->raw = sampler->samples;
        timing->raw_count = sampler->count;
        sampler->samples = NULL;
    }
    return true;
}

bool bb_time(bb_subject *subject, bb_candidate *const *candidates, int count,
             const bb_sampling_options *options, bb_timing *timings, bb_error *error)
{
    bb_sampler *samplers = calloc((size_t)count, sizeof *samplers);
    if (!samplers)
        return bb_fail(error, BB_FAILED, "out of host memory");
    for (int i = 0; i < count; i++)
        samplers[i] = (bb_sampler){
            .subject = subject,
            .candidate = candidates[i],
            .options = options,
            .stream = subject->stream,
            .backend = subject->stream->device->backend,
            .deadline = subject->deadline,
            .error = error,
            .sequence = {.copies = 1, .rounds = 1, .flushes = subject->cold},
            .sequences_per_sample = 1,
        };
    bool ok = modes[options->mode].take_samples(samplers, count);
    for (int i = 0; i < count; i++) {
        if (ok)
            ok = summarize(&samplers[i], &timings[i]);
        bb_sampler_close(&samplers[i]);
    }
    free(samplers);
    return ok;
}
