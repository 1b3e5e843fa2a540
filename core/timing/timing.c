#include "core/timing/timing.h"

#include <stdlib.h>

#include "core/timing/modes.h"
#include "core/timing/statistics.h"

static bool sample(bb_sampler *samplers, int count, int64_t mode,
                   const bb_sampling_options *sampling)
{
    if (mode == BB_MODE_SUSTAINED)
        return bb_time_sustained(samplers, count, sampling->seconds);
    if (mode == BB_MODE_QUICK)
        return bb_time_quickly(samplers, count);
    if (bb_mode_settles(mode))
        return bb_time_until_settled(samplers, count, sampling);
    for (int i = 0; i < count; i++)
        if (!bb_time_counted(&samplers[i]))
            return false;
    return true;
}

static const char *method_of(const bb_sampler *s, int64_t mode)
{
    if (mode == BB_MODE_LATENCY || mode == BB_MODE_COUNTED)
        return mode == BB_MODE_LATENCY ? "sync" : "events";
    return s->graph[0] ? "graph" : "loop";
}

bool bb_time(bb_timed_loop *loop, bb_candidate *const *candidates, int count,
             const bb_sampling_options *sampling, bb_timing *timings, bb_error *error)
{
    bb_fixture *fixture = loop->fixture;
    bb_sampler *samplers = calloc((size_t)count, sizeof *samplers);
    if (!samplers)
        return bb_fail(error, BB_FAILED, "out of host memory");
    for (int i = 0; i < count; i++)
        samplers[i] = (bb_sampler){loop,
                                   candidates[i],
                                   fixture->stream,
                                   fixture->stream->device->backend,
                                   fixture->deadline,
                                   error,
                                   sampling->recheck,
                                   .sequence = {1, 1, loop->cold},
                                   .sequences = 1};
    int64_t mode = fixture->call.value[BB_KEY_mode];
    bool ok = sample(samplers, count, mode, sampling);
    for (int i = 0; i < count; i++) {
        bb_sampler *s = &samplers[i];
        ok = ok && bb_summarize(s, sampling->precision, &timings[i]);
        timings[i].method = method_of(s, mode);
        if (ok && sampling->raw) {
            timings[i].raw = s->samples;
            timings[i].raw_count = s->count;
            s->samples = NULL;
        }
        bb_sampler_close(s);
    }
    free(samplers);
    return ok;
}
