#include "core/timing/timing.h"

#include <stdlib.h>

#include "core/timing/modes.h"
#include "core/timing/statistics.h"

static bool sample(bb_sampler *samplers, int count, int64_t mode, const bb_effort *effort)
{
    if (mode == BB_MODE_SUSTAINED)
        return bb_time_sustained(samplers, count, effort->seconds);
    if (mode == BB_MODE_QUICK)
        return bb_time_quickly(samplers, count);
    if (bb_mode_settles(mode))
        return bb_time_in_turns(samplers, count, effort);
    for (int i = 0; i < count; i++)
        if (!bb_time_counted(&samplers[i]))
            return false;
    return true;
}

static const char *method_of(const bb_sampler *s, int64_t mode)
{
    if (mode == BB_MODE_LATENCY || mode == BB_MODE_COUNTED)
        return mode == BB_MODE_LATENCY ? "sync" : "events";
    return s->recording[0] ? "graph" : "loop";
}

bool bb_time(bb_workload *load, bb_entrant *const *entrants, int count, const bb_effort *effort,
             bb_timing *timings, bb_error *error)
{
    bb_rig *rig = load->rig;
    bb_sampler *samplers = calloc((size_t)count, sizeof *samplers);
    if (!samplers)
        return bb_fail(error, BB_FAILED, "out of host memory");
    for (int i = 0; i < count; i++)
        samplers[i] =
            (bb_sampler){load,        entrants[i], rig->stream,     rig->stream->device->backend,
                         rig->watch,  error,       effort->recheck, .batch = {1, 1, load->cold},
                         .batches = 1};
    int64_t mode = rig->call.value[BB_KEY_mode];
    bool ok = sample(samplers, count, mode, effort);
    for (int i = 0; i < count; i++) {
        bb_sampler *s = &samplers[i];
        ok = ok && bb_summarize(s, effort->precision, &timings[i]);
        timings[i].method = method_of(s, mode);
        if (ok && effort->raw) {
            timings[i].raw = s->samples;
            timings[i].raw_count = s->count;
            s->samples = NULL;
        }
        bb_sampler_close(s);
    }
    free(samplers);
    return ok;
}
