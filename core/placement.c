#include "core/placement.h"

#include <stdlib.h>

#include "core/buffer.h"
#include "core/counts.h"
#include "core/layout.h"

/* A cache does not always give up its oldest line, so its own size would not do. */
static const double EVICTION_FACTOR = 3, ASSUMED_CACHE_BYTES = 0x1p26;
static const double MOST_COPIED_BYTES = 0x1p33;

static double aligned(double bytes)
{
    return ceil(bytes / BB_USUAL_ALIGNMENT) * BB_USUAL_ALIGNMENT;
}

static double take(double *used, double bytes)
{
    double offset = *used;
    *used += aligned(bytes);
    return offset;
}

static double span_bytes(const bb_matrix *matrix)
{
    return ceil(bb_span(matrix) * bb_type_bits(matrix->type) / 8);
}

static double guarded_bytes(const bb_call *call, bb_slot slot)
{
    const bb_matrix *matrix = &call->operand[slot];
    double around = 2.0 * BB_GUARD_BYTES + (double)bb_misalignment(call, slot);
    return matrix->step ? aligned(span_bytes(matrix) + around) : 0;
}

static bool is_cold(const bb_call *call)
{
    return call->value[BB_KEY_cache] == BB_CACHE_COLD;
}

double bb_eviction_bytes(const bb_device *device)
{
    double cache = (double)device->info.l2_bytes;
    return EVICTION_FACTOR * (cache > 0 ? cache : ASSUMED_CACHE_BYTES);
}

double bb_copies_to_evict(const bb_rig *rig)
{
    return 1 +
           ceil(bb_eviction_bytes(rig->stream->device) / fmax(1, bb_call_footprint(&rig->call)));
}

/* A call that spoils its input can be repeated in a batch only on copies, which if warm must all
 * stay in the cache. Too few copies cost only shorter batches, so they take no memory that is
 * short. Modes that time each call apart need none. */
static int64_t count_copies(const bb_rig *rig)
{
    const bb_call *call = &rig->call;
    bb_slot spoiled = bb_call_spoiled(call);
    int64_t mode = call->value[BB_KEY_mode];
    if ((mode > BB_MODE_SUSTAINED && mode != BB_MODE_QUICK) || call->routine == &bb_free_routine ||
        (spoiled ? bb_call_has_on_host(call, spoiled) : !is_cold(call)))
        return 1;
    bb_device *device = rig->stream->device;
    double each = (double)call->value[BB_KEY_batch] * sizeof(void *) * bb_count_bits(call->listed);
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        each += guarded_bytes(call, (bb_slot)slot);
    double room = (device->backend->free_bytes(device) + (double)device->pool_bytes) / 4;
    double fitting = fmin(MOST_COPIED_BYTES, room) / each;
    double wanted =
        is_cold(call) ? bb_copies_to_evict(rig) : (double)device->info.l2_bytes / 4 / each;
    return (int64_t)fmax(1, fmin(fmin(wanted, BB_MOST_COPIES), fitting));
}

/* Writes the address of each member of an operand, copy after copy, to an array on the device. */
static bool list_members(bb_rig *rig, bb_slot slot, void *array, bb_error *error)
{
    bb_matrix matrix = bb_call_matrix(&rig->call, slot);
    size_t count = (size_t)rig->call.value[BB_KEY_batch], room = rig->lists_apart / sizeof(void *);
    size_t total = room * (size_t)rig->copies;
    char **members = calloc(total + 1, sizeof *members);
    if (!members)
        return bb_fail(error, BB_NO_MEMORY, "needs more host memory than there is");
    for (size_t copy = 0; copy < (size_t)rig->copies; copy++)
        for (size_t i = 0; i < count; i++)
            members[copy * room + i] = (char *)matrix.data + copy * rig->apart[slot] +
                                       i * bb_elements_bytes(matrix.type, matrix.stride);
    bool ok = bb_stream_copy(rig->stream, array, (void *)members, total * sizeof *members,
                             rig->watch, error);
    free((void *)members);
    return ok;
}

static bool pass_operands(bb_rig *rig, char *lists, bb_error *error)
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
        lists += rig->lists_apart * (size_t)rig->copies;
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

static bool allocate_staging(bb_rig *rig, bb_error *error)
{
    int64_t kind = rig->call.value[BB_KEY_transfer];
    double bytes = 0;
    for (int slot = 0; kind && slot < BB_SLOT_COUNT; slot++)
        bytes += 2 * (double)rig->apart[slot];
    bb_device *device = rig->stream->device;
    if (bytes == 0 || kind == BB_TRANSFER_PINNED)
        return bytes == 0 || bb_device_allocate(device, bytes, true, (void **)&rig->staging, error);
    rig->staging = bytes <= bb_cpu_backend.free_bytes(device) ? malloc((size_t)bytes) : NULL;
    return rig->staging || bb_fail(error, BB_NO_MEMORY, "needs %s of host memory for its transfers",
                                   bb_bytes_text(bytes).text);
}

bool bb_place(bb_rig *rig, double scratch_bytes, bb_error *error)
{
    bb_device *device = rig->stream->device;
    bb_call *call = &rig->call;
    if (is_cold(call) && call->value[BB_KEY_transfer])
        return bb_fail(error, BB_UNSUPPORTED,
                       "a transfer brings the operands into the cache, so it takes cache=warm");
    rig->copies = count_copies(rig);
    double used = 0, pinned = 0, copies = (double)rig->copies;
    double offset[BB_SLOT_COUNT] = {0};
    double findings = take(&used, sizeof(bb_findings));
    double scalars = take(&used, sizeof rig->host_scalars);
    double scratch =
        take(&used, fmax(scratch_bytes, is_cold(call) ? bb_eviction_bytes(device) : 0));
    rig->lists_apart = (size_t)aligned((double)call->value[BB_KEY_batch] * sizeof(void *));
    double lists = take(&used, (double)rig->lists_apart * copies * bb_count_bits(call->listed));
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++) {
        double bytes = guarded_bytes(call, (bb_slot)slot);
        offset[slot] = take(bb_is_pinned(call, (bb_slot)slot) ? &pinned : &used, bytes * copies) +
                       BB_GUARD_BYTES + (double)bb_misalignment(call, (bb_slot)slot);
        rig->apart[slot] = (size_t)fmin(bytes, 0x1p62);
    }
    /* The pool comes last, since an allocation may give it up. */
    if ((pinned > 0 && !bb_device_allocate(device, pinned, true, &rig->pinned, error)) ||
        !allocate_staging(rig, error) || !bb_device_reserve(device, used, error))
        return false;
    char *pool = device->pool;
    rig->findings = (bb_findings *)(pool + (size_t)findings);
    rig->device_scalars = (bb_bits *)(pool + (size_t)scalars);
    rig->scratch = pool + (size_t)scratch;
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++) {
        char *base = bb_is_pinned(call, (bb_slot)slot) ? rig->pinned : pool;
        call->data[slot] = rig->apart[slot] ? base + (size_t)offset[slot] : NULL;
    }
    return pass_operands(rig, pool + (size_t)lists, error);
}

void bb_unplace(bb_rig *rig)
{
    bb_device *device = rig->stream->device;
    for (int set = 0; set < BB_SCALAR_SETS; set++)
        bb_groups_free(&rig->groups[set]);
    bb_device_free(device, rig->pinned, true);
    if (rig->call.value[BB_KEY_transfer] == BB_TRANSFER_PINNED)
        bb_device_free(device, rig->staging, true);
    else
        free(rig->staging);
}

void bb_pass_copy(bb_rig *rig, int64_t copy)
{
    int64_t steps = copy - rig->copy_passed;
    rig->copy_passed = copy;
    for (bb_slot slot = 0; steps != 0 && slot < BB_SLOT_bits; slot++) {
        if (!rig->apart[slot] || bb_call_has_on_host(&rig->call, slot))
            continue;
        size_t apart = bb_call_lists(&rig->call, slot) ? rig->lists_apart : rig->apart[slot];
        rig->passed[0].data[slot] = (char *)rig->passed[0].data[slot] + steps * (int64_t)apart;
        rig->passed[1].data[slot] = rig->passed[0].data[slot];
    }
}

bool bb_spread(bb_rig *rig, bb_slot slot, int64_t count, bb_error *error)
{
    size_t apart = rig->apart[slot];
    for (int64_t made = 1; apart > 0 && made < count; made *= 2) {
        char *first =
            (char *)rig->call.data[slot] - BB_GUARD_BYTES - bb_misalignment(&rig->call, slot);
        if (!rig->stream->device->backend->copy(rig->stream, first + (size_t)made * apart, first,
                                                (size_t)bb_min(made, count - made) * apart, error))
            return false;
    }
    return true;
}

bool bb_transfer(bb_rig *rig, bb_move move, bb_error *error)
{
    const bb_call *call = &rig->call;
    char *next = rig->staging;
    for (bb_slot slot = 0; next && slot < BB_SLOT_bits; next += 2 * rig->apart[slot++]) {
        size_t apart = rig->apart[slot], bytes = (size_t)span_bytes(&call->operand[slot]);
        bool fetches = move == BB_FETCH_OUTPUTS, sends = move == BB_SEND_INPUTS;
        if (!apart || !bytes || bb_call_has_on_host(call, slot) || bb_is_pinned(call, slot) ||
            !(fetches ? bb_call_writes(call, slot) : bb_call_reads(call, slot)))
            continue;
        char *host = fetches ? next + apart : next;
        char *device = (char *)call->data[slot] + (size_t)rig->copy_passed * apart;
        if (!rig->stream->device->backend->copy(rig->stream, sends ? device : host,
                                                sends ? host : device, bytes, error))
            return false;
    }
    return true;
}
