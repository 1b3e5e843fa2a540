#include "core/check/determinism.h"

#include <inttypes.h>

#include "core/runtime/buffer.h"

bool bb_recheck_applies(const bb_call *call, bb_error *error)
{
    const int64_t *value = call->value;
    const char *need = NULL;
    if (call->routine == &bb_free_routine)
        need = "a routine of the table";
    else if (value[BB_KEY_cache] != BB_CACHE_WARM)
        need = "cache=warm";
    else if (value[BB_KEY_atomics] != 0)
        need = "atomics=not_allowed, without which results may vary";
    else if (bb_call_has_on_host(call, bb_call_output(call)))
        need = "a result on the device, as with pointer_mode=device";
    return !need || bb_fail(error, BB_INVALID, "recheck needs %s", need);
}

double bb_recheck_scratch(const bb_call *call)
{
    const bb_matrix *output = &call->operand[bb_call_output(call)];
    return ceil(bb_span(output) * bb_type_bits(output->type) / 8);
}

bool bb_recheck_begin(bb_rig *rig, bb_error *error)
{
    bb_findings none = bb_no_findings();
    return bb_stream_copy(rig->stream, rig->findings, &none, sizeof none, rig->watch, error);
}

bool bb_recheck_sample(bb_rig *rig, int64_t sample, bb_error *error)
{
    const bb_backend *backend = rig->stream->device->backend;
    bb_matrix output = bb_call_matrix(&rig->call, bb_call_output(&rig->call));
    bb_same_job same = {output.type, output.data, rig->scratch};
    bb_job job = {BB_JOB_same, &same, 0, (int64_t)bb_span(&output)};
    if (job.count == 0)
        return true;
    return sample == 0 ? backend->copy(rig->stream, rig->scratch, output.data,
                                       (size_t)bb_recheck_scratch(&rig->call), error)
                       : backend->launch(rig->stream, &job, rig->findings, error);
}

bool bb_recheck_end(bb_rig *rig, int64_t samples, bb_error *error)
{
    bb_findings found;
    if (!bb_stream_copy(rig->stream, &found, rig->findings, sizeof found, rig->watch, error))
        return false;
    if (found.faults == 0)
        return true;
    bb_slot slot = bb_call_output(&rig->call);
    bb_matrix output = bb_call_matrix(&rig->call, slot);
    int64_t i, j, member;
    bool inside = bb_locate(&output, (int64_t)found.first_item, &i, &j, &member);
    return bb_fail(error, BB_WRONG,
                   "under load, the same calls on the same data gave another %s (%" PRIu64
                   " differences in %" PRId64 " samples)",
                   inside ? bb_element_name(&output, slot, i, j, member).text : "padding",
                   found.faults, samples);
}
