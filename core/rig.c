#include "core/rig.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/buffer.h"
#include "core/layout.h"

enum { ALIGNMENT = 256, GUARD_BYTES = 4096 };

/* How long work that was cut short gets to end, before the device is given up. */
static const double GRACE_SECONDS = 2;

static bool in_pool(const bb_call *call, int slot)
{
    return call->operand[slot].step != 0;
}

static double take(double *used, double bytes)
{
    double offset = *used;
    *used += ceil(bytes / ALIGNMENT) * ALIGNMENT;
    return offset;
}

/* Writes the address of each member of an operand to an array on the device. */
static bool list_members(bb_rig *rig, bb_slot slot, void *array, bb_error *error)
{
    bb_matrix matrix = bb_call_matrix(&rig->call, slot);
    size_t count = (size_t)rig->call.value[BB_KEY_batch];
    char **members = malloc((count + 1) * sizeof *members);
    if (!members)
        return bb_fail(error, BB_NO_MEMORY, "needs more host memory than there is");
    for (size_t i = 0; i < count; i++)
        members[i] = (char *)matrix.data + i * bb_elements_bytes(matrix.type, matrix.stride);
    bool ok = bb_stream_copy(rig->stream, array, (void *)members, count * sizeof *members,
                             rig->watch, error);
    free((void *)members);
    return ok;
}

static bool pass_operands(bb_rig *rig, char *lists, size_t list_bytes, bb_error *error)
{
    const bb_call *call = &rig->call;
    bb_call *passed = &rig->passed[0];
    *passed = *call;
    for (int slot = 0; slot < BB_SLOT_bias; slot++) {
        if (bb_call_has_on_host(call, (bb_slot)slot))
            passed->data[slot] = rig->cells[slot];
        if (!bb_call_lists(call, (bb_slot)slot))
            continue;
        passed->data[slot] = lists;
        lists += list_bytes;
        if (!list_members(rig, (bb_slot)slot, passed->data[slot], error))
            return false;
    }
    rig->passed[1] = *passed;
    for (int set = 0; set < BB_SCALAR_SETS && bb_call_is_grouped(call); set++) {
        rig->passed[set].groups = &rig->groups[set];
        if (!bb_groups_reserve(&rig->groups[set], call->value[BB_KEY_group_count], error))
            return false;
    }
    return true;
}

static bool place(bb_rig *rig, bb_device *device, double scratch_bytes, bb_error *error)
{
    bb_call *call = &rig->call;
    double used = 0, pinned = 0;
    double offset[BB_SLOT_COUNT] = {0};
    double findings = take(&used, sizeof(bb_findings));
    double scalars = take(&used, sizeof rig->host_scalars);
    double scratch = take(&used, scratch_bytes);
    double list_bytes = (double)call->value[BB_KEY_batch] * sizeof(void *);
    double lists = take(&used, list_bytes * bb_count_bits(call->listed));
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++) {
        const bb_matrix *matrix = &call->operand[slot];
        double bytes = bb_span(matrix) * bb_type_bits(matrix->type) / 8;
        if (in_pool(call, slot))
            offset[slot] =
                take(bb_is_pinned(call, (bb_slot)slot) ? &pinned : &used, bytes + 2 * GUARD_BYTES) +
                GUARD_BYTES;
    }
    /* The pool comes last, since an allocation may give it up. */
    if ((pinned > 0 && !bb_device_allocate(device, pinned, true, &rig->pinned, error)) ||
        !bb_device_reserve(device, used, error))
        return false;
    char *pool = device->pool;
    rig->findings = (bb_findings *)(pool + (size_t)findings);
    rig->device_scalars = (bb_bits *)(pool + (size_t)scalars);
    rig->scratch = pool + (size_t)scratch;
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++) {
        char *base = bb_is_pinned(call, (bb_slot)slot) ? rig->pinned : pool;
        call->data[slot] = in_pool(call, slot) ? base + (size_t)offset[slot] : NULL;
    }
    return pass_operands(rig, pool + (size_t)lists, (size_t)list_bytes, error);
}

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

bool bb_rig_open(bb_rig *rig, bb_device *device, const bb_impl *impl, const bb_call *call,
                 double scratch_bytes, const bb_watch *watch, bb_error *error)
{
    *rig = (bb_rig){.watch = watch, .prepared.impl = impl, .call = *call};
    if (!bb_impl_check_device(impl, device, error) || !ready_engine(device, call, error))
        return false;
    rig->stream = device->engine->stream;
    rig->prepared.handle = device->engine;
    return place(rig, device, scratch_bytes, error) &&
           bb_impl_prepare(&rig->prepared, &rig->passed[0], error);
}

void bb_rig_close(bb_rig *rig)
{
    bb_error error;
    bb_watch grace = {.deadline = bb_now() + GRACE_SECONDS};
    if (rig->stream && !bb_stream_wait(rig->stream, BB_MARK_END, &grace, &error) &&
        error.status == BB_TIMED_OUT)
        bb_error_set(&rig->stream->device->lost, BB_FAILED,
                     "it is still busy with an earlier case");
    bb_impl_release(&rig->prepared);
    for (int set = 0; set < BB_SCALAR_SETS; set++)
        bb_groups_free(&rig->groups[set]);
    if (rig->pinned)
        bb_device_free(rig->stream->device, rig->pinned, true);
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
    int64_t guard = GUARD_BYTES * 8 / bb_type_bits(operand.matrix.type);
    const bb_call *call = &rig->call;
    bb_storage_job job = {operand, -guard, (int64_t)bb_span(&operand.matrix) + 2 * guard,
                          bb_call_writes(call, slot)};
    if (slot == bb_call_output(call))
        job.scales = bb_call_matrix(call, BB_SLOT_scaleOut);
    return job;
}

/* Copies an operand that the library has on the host, with the start of its guard, to or from
 * there. */
static bool copy_cell(bb_rig *rig, bb_slot slot, bool to_host, bb_error *error)
{
    if (!bb_call_has_on_host(&rig->call, slot))
        return true;
    void *host = rig->cells[slot], *pool = rig->call.data[slot];
    return bb_stream_copy(rig->stream, to_host ? host : pool, to_host ? pool : host, BB_CELL_BYTES,
                          rig->watch, error);
}

bool bb_rig_fill(bb_rig *rig, bb_slot slot, bb_pattern pattern, bb_error *error)
{
    rig->pattern[slot] = pattern;
    if (!in_pool(&rig->call, slot))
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
    return rig->prepared.impl->run(&rig->prepared, &rig->passed[set], error);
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
    if (!in_pool(&rig->call, slot))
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
    int64_t staged;
    if (!bb_stream_copy(rig->stream, &staged, rig->passed[0].data[BB_SLOT_result], sizeof staged,
                        rig->watch, error))
        return false;
    *index = bb_call_load_index(call, &staged);
    return true;
}
