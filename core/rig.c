#include "core/rig.h"

#include <inttypes.h>

#include "core/buffer.h"
#include "core/placement.h"

static bool configure_engine(bb_device *device, const bb_call *call, bb_error *error)
{
    if (!device->engine && !bb_handle_open(device, &device->engine, error))
        return false;
    bb_stream *stream = bb_stream_retain(device->engine->stream);
    bool ok = (stream || bb_stream_open(device, true, &stream, error)) &&
              bb_handle_configure(device->engine, stream, call->value, error);
    bb_stream_release(stream);
    return ok;
}

/* After some calls of trsmBatched, cuBLAS 13.1.0 fails to give a handle its workspace again. */
static bool ready_engine(bb_device *device, const bb_call *call, bb_error *error)
{
    if (configure_engine(device, call, error))
        return true;
    if (error->status != BB_FAILED || device->lost.status)
        return false;
    bb_handle_close(device->engine);
    device->engine = NULL;
    return configure_engine(device, call, error);
}

bool bb_rig_open(bb_rig *rig, bb_device *device, const bb_call *call, double scratch_bytes,
                 const bb_watch *watch, bb_error *error)
{
    *rig = (bb_rig){.watch = watch, .call = *call};
    if (!ready_engine(device, call, error))
        return false;
    rig->stream = device->engine->stream;
    return bb_place(rig, scratch_bytes, error);
}

void bb_rig_use(bb_rig *rig, bb_entrant *entrant)
{
    bb_call *calls[] = {&rig->call, &rig->passed[0], &rig->passed[1]};
    for (size_t i = 0; i < sizeof calls / sizeof(bb_call *); i++) {
        calls[i]->value[BB_KEY_algo] = entrant->algo;
        calls[i]->lt_key = entrant->lt_key;
    }
    rig->entrant = entrant;
    if (rig->watch && rig->watch->running)
        atomic_store(rig->watch->running, entrant->number);
}

bool bb_rig_admit(bb_rig *rig, const bb_impl *impl, const bb_call *call, bb_entrant *entrant,
                  bb_error *error)
{
    bb_device *device = rig->stream->device;
    *entrant = (bb_entrant){{impl, device->engine, .pooled = rig->call.data},
                            call->value[BB_KEY_algo],
                            call->lt_key,
                            entrant->number};
    bb_rig_use(rig, entrant);
    return bb_impl_prepare(&entrant->prepared, &rig->passed[0], error);
}

void bb_rig_close(bb_rig *rig, bb_entrant *entrants, int count)
{
    bb_error error;
    bb_watch grace = {.deadline = bb_now() + BB_GRACE_SECONDS};
    if (rig->stream && !bb_stream_wait(rig->stream, BB_MARK_END, &grace, &error) &&
        error.status == BB_TIMED_OUT)
        bb_error_set(&rig->stream->device->lost, BB_FAILED,
                     "it is still busy with an earlier case");
    for (int i = 0; i < count; i++)
        if (entrants[i].prepared.impl)
            bb_impl_release(&entrants[i].prepared);
    if (rig->stream)
        bb_unplace(rig);
}

uint64_t bb_rig_key(const bb_rig *rig, int round, bb_slot slot)
{
    uint64_t seed = bb_hash(0, (uint64_t)rig->call.value[BB_KEY_seed]);
    return bb_hash(bb_hash(seed, (uint64_t)round), slot);
}

bb_operand bb_rig_operand(const bb_rig *rig, bb_slot slot)
{
    return (bb_operand){bb_call_matrix(&rig->call, slot), rig->pattern[slot]};
}

static bb_storage_job with_guards(const bb_rig *rig, bb_slot slot)
{
    bb_operand operand = bb_rig_operand(rig, slot);
    int64_t guard = BB_GUARD_BYTES * 8 / bb_type_bits(operand.matrix.type);
    const bb_call *call = &rig->call;
    bb_storage_job job = {operand, -guard, (int64_t)bb_span(&operand.matrix) + 2 * guard,
                          bb_call_writes(call, slot)};
    if (slot == bb_call_output(call))
        job.scales = bb_call_matrix(call, BB_SLOT_scaleOut);
    return job;
}

static bool writes_pool(const bb_rig *rig)
{
    return rig->entrant && rig->entrant->prepared.impl->writes_pool;
}

/* Copies an operand that the library has on the host, with the start of its guard, to or from
 * there. */
static bool copy_cell(bb_rig *rig, bb_slot slot, bool to_host, bb_error *error)
{
    if (!bb_call_has_on_host(&rig->call, slot) || (!to_host && writes_pool(rig)))
        return true;
    void *host = rig->cells[slot], *pool = rig->call.data[slot];
    return bb_stream_copy(rig->stream, to_host ? host : pool, to_host ? pool : host, BB_CELL_BYTES,
                          rig->watch, error);
}

bool bb_rig_fill(bb_rig *rig, bb_slot slot, bb_pattern pattern, bb_error *error)
{
    rig->pattern[slot] = pattern;
    if (!rig->call.operand[slot].step)
        return true;
    bb_storage_job fill = with_guards(rig, slot);
    int64_t items = bb_divide_up(fill.count, bb_fill_width(fill.operand.matrix.type));
    return bb_rig_job(rig, BB_JOB_fill, &fill, items, NULL, error) &&
           copy_cell(rig, slot, true, error);
}

bool bb_rig_put(bb_rig *rig, bb_slot slot, int64_t i, int64_t j, bb_number value, bb_error *error)
{
    bb_matrix matrix = bb_call_matrix(&rig->call, slot);
    size_t bytes = (size_t)bb_type_bits(matrix.type) / 8;
    bb_bits staged = {0};
    bb_store(matrix.type, &staged, 0, bb_encode(matrix.type, bb_as_stored(&matrix, value)));
    return bb_stream_copy(rig->stream,
                          (char *)matrix.data + (size_t)bb_offset(&matrix, i, j, 0) * bytes,
                          &staged, bytes, rig->watch, error);
}

bool bb_rig_set_scalars(bb_rig *rig, int set, bb_number alpha, bb_number beta, bb_error *error)
{
    bb_call *call = &rig->passed[set];
    bool host = call->value[BB_KEY_pointer_mode] == BB_POINTER_HOST;
    bb_bits *staged = rig->host_scalars[set];
    bb_bits *passed = host ? staged : rig->device_scalars + 2 * (size_t)set;
    for (int i = 0; i < 2; i++) {
        int slot = BB_SLOT_alpha + i;
        bb_type type = call->operand[slot].type;
        bb_bits bits = bb_encode(type, i ? beta : alpha);
        bb_store(type, &staged[i], 0, bits);
        call->scalar[slot] = bb_decode(type, bits);
        call->data[slot] = &passed[i];
        if (set == 0)
            rig->call.scalar[slot] = call->scalar[slot];
    }
    for (int64_t group = 0; call->groups && group < call->value[BB_KEY_group_count]; group++)
        bb_groups_put(call->groups, group, call);
    return host ||
           bb_stream_copy(rig->stream, passed, staged, 2 * sizeof *staged, rig->watch, error);
}

bool bb_rig_call(bb_rig *rig, int set, bb_error *error)
{
    bb_prepared *prepared = &rig->entrant->prepared;
    return prepared->impl->run(prepared, &rig->passed[set], error);
}

static bool run_for_findings(bb_rig *rig, const bb_job *job, bb_findings *findings, bb_error *error)
{
    const bb_backend *backend = rig->stream->device->backend;
    *findings = bb_no_findings();
    return bb_stream_copy(rig->stream, rig->findings, findings, sizeof *findings, rig->watch,
                          error) &&
           backend->launch(rig->stream, job, rig->findings, error) &&
           bb_stream_copy(rig->stream, findings, rig->findings, sizeof *findings, rig->watch,
                          error);
}

bool bb_rig_job(bb_rig *rig, bb_job_kind kind, const void *description, int64_t items,
                bb_findings *findings, bb_error *error)
{
    bb_job job = {kind, description, 0, items};
    if (!findings)
        return bb_watch_check(rig->watch, error) &&
               rig->stream->device->backend->launch(rig->stream, &job, NULL, error);
    if (!run_for_findings(rig, &job, findings, error))
        return false;
    if (findings->faults == 0)
        return true;
    bb_findings first;
    job = (bb_job){kind, description, (int64_t)findings->first_item, 1};
    if (!run_for_findings(rig, &job, &first, error))
        return false;
    findings->fault = first.fault;
    return true;
}

bb_text bb_element_name(const bb_matrix *matrix, bb_slot slot, int64_t i, int64_t j, int64_t member)
{
    bool vector = matrix->vector || slot == BB_SLOT_bias;
    bool swapped = vector ? j > i : matrix->transposed != matrix->row_major;
    bb_text name;
    bb_print(name.text, sizeof name.text, "%s(%" PRId64, bb_slot_names[slot],
             (swapped ? j : i) + 1);
    if (!vector)
        bb_append(name.text, sizeof name.text, ", %" PRId64, (swapped ? i : j) + 1);
    if (matrix->members)
        bb_append(name.text, sizeof name.text, ", %" PRId64, member + 1);
    bb_append(name.text, sizeof name.text, ")");
    return name;
}

static bool damaged(const bb_matrix *matrix, bb_slot slot, int64_t offset, bb_error *error)
{
    const char *name = bb_slot_names[slot];
    int64_t span = (int64_t)bb_span(matrix);
    int64_t i, j, member;
    if (offset < 0 || offset >= span)
        return bb_fail(error, BB_WRONG, "a guard was hit: element %" PRId64 " %s %s was written",
                       offset < 0 ? -offset : offset - span + 1,
                       offset < 0 ? "before the start of" : "past the end of", name);
    if (bb_locate(matrix, offset, &i, &j, &member))
        return bb_fail(error, BB_WRONG, "the input %s was changed",
                       bb_element_name(matrix, slot, i, j, member).text);
    return bb_fail(error, BB_WRONG, "padding in %s was written, at offset %" PRId64, name, offset);
}

bool bb_rig_inspect(bb_rig *rig, bb_slot slot, bb_findings *findings, bb_error *error)
{
    *findings = bb_no_findings();
    if (!rig->call.operand[slot].step)
        return true;
    bb_storage_job inspect = with_guards(rig, slot);
    return copy_cell(rig, slot, false, error) &&
           bb_rig_job(rig, BB_JOB_inspect, &inspect, inspect.count, findings, error) &&
           (findings->faults == 0 ||
            damaged(&inspect.operand.matrix, slot, findings->fault.row, error));
}

bool bb_rig_read(bb_rig *rig, bb_slot slot, int count, bb_number *values, bb_error *error)
{
    bb_type type = rig->call.operand[slot].type;
    bb_bits staged[BB_CELL_BYTES / sizeof(bb_bits)] = {0};
    if (!bb_stream_copy(rig->stream, staged, rig->call.data[slot], bb_elements_bytes(type, count),
                        rig->watch, error))
        return false;
    for (int i = 0; i < count; i++)
        values[i] = bb_decode(type, bb_load(type, staged, i));
    return true;
}

bool bb_rig_index(bb_rig *rig, int64_t *index, bb_error *error)
{
    const bb_call *call = &rig->call;
    const bb_call *written = writes_pool(rig) ? call : &rig->passed[0];
    int64_t staged;
    if (!bb_stream_copy(rig->stream, &staged, written->data[BB_SLOT_result], sizeof staged,
                        rig->watch, error))
        return false;
    *index = bb_call_load_index(call, &staged);
    return true;
}
