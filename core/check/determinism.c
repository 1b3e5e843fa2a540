#include "core/check/determinism.h"

#include <inttypes.h>

#include "core/runtime/buffer.h"

bool bb_determinism_applies(const bb_call *call, bb_error *error)
{
    const int64_t *value = call->value;
    const char *need = NULL;
    if (!bb_routine_has_operands(call->routine))
        need = "a routine of the table";
    else if (value[BB_KEY_cache] != BB_CACHE_WARM)
        need = "cache=warm";
    else if (value[BB_KEY_atomics] != 0)
        need = "atomics=not_allowed, without which results may vary";
    else if (bb_call_has_on_host(call, bb_call_output(call)))
        need = "a result on the device, as with pointer_mode=device";
    return !need || bb_fail(error, BB_INVALID, "recheck needs %s", need);
}

double bb_determinism_scratch(const bb_call *call)
{
    const bb_matrix *output = &call->operand[bb_call_output(call)];
    return ceil(bb_span(output) * bb_type_bits(output->type) / 8);
}

bool bb_determinism_begin(bb_fixture *fixture, bb_error *error)
{
    bb_job_stats none = bb_empty_stats();
    return bb_stream_copy(fixture->stream, fixture->stats, &none, sizeof none, fixture->deadline,
                          error);
}

bool bb_determinism_sample(bb_fixture *fixture, int64_t sample, bb_error *error)
{
    const bb_backend *backend = fixture->stream->device->backend;
    bb_matrix output = bb_call_matrix(&fixture->call, bb_call_output(&fixture->call));
    bb_compare_bits_job same = {output.type, output.data, fixture->scratch};
    bb_job job = {BB_JOB_compare_bits, &same, 0, (int64_t)bb_span(&output)};
    if (job.count == 0)
        return true;
    return sample == 0 ? backend->copy(fixture->stream, fixture->scratch, output.data,
                                       (size_t)bb_determinism_scratch(&fixture->call), error)
                       : backend->launch(fixture->stream, &job, fixture->stats, error);
}

bool bb_determinism_end(bb_fixture *fixture, int64_t samples, bb_error *error)
{
    bb_job_stats found;
    if (!bb_stream_copy(fixture->stream, &found, fixture->stats, sizeof found, fixture->deadline,
                        error))
        return false;
    if (found.faults == 0)
        return true;
    bb_slot slot = bb_call_output(&fixture->call);
    bb_matrix output = bb_call_matrix(&fixture->call, slot);
    int64_t i, j, member;
    bool inside = bb_locate(&output, (int64_t)found.first_item, &i, &j, &member);
    return bb_fail(error, BB_WRONG,
                   "under load, the same calls on the same data gave another %s (%" PRIu64
                   " differences in %" PRId64 " samples)",
                   inside ? bb_element_name(&output, slot, i, j, member).text : "padding",
                   found.faults, samples);
}
