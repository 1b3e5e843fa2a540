#include "core/call/layout.h"

#include <inttypes.h>
#include <stdlib.h>

/* The operand's bit in `order` and `pinned`. */
static int bit_of(bb_slot slot)
{
    return slot >= BB_SLOT_A && slot <= BB_SLOT_D ? BB_MATRIX_A << (slot - BB_SLOT_A) : 0;
}

bool bb_is_pinned(const bb_call *call, bb_slot slot)
{
    return call->value[BB_KEY_pinned] & bit_of(slot);
}

static bool set_ld(bb_call *call, bb_slot slot, bb_key key, bb_error *error)
{
    bb_matrix *matrix = &call->operand[slot];
    const char *name = bb_keys[key].name;
    int64_t minimum = bb_max(1, bb_column_length(matrix));
    if (call->value[key] == BB_AUTO)
        call->value[key] = minimum;
    int64_t step = call->value[key];
    if (matrix->vector && step == 0)
        return bb_fail(error, BB_INVALID, "%s must not be 0; 1 means adjacent elements", name);
    if (!matrix->vector && step < minimum)
        return bb_fail(error, BB_INVALID,
                       "%s=%" PRId64 " is too small: %s is stored with %" PRId64
                       " %s, so %s must be at least %" PRId64,
                       name, step, bb_slot_names[slot], bb_column_length(matrix),
                       matrix->row_major ? "columns"
                       : matrix->banded  ? "diagonals"
                                         : "rows",
                       name, minimum);
    matrix->ld = llabs(step);
    matrix->reversed = step < 0;
    return true;
}

bool bb_lay_out_batch(bb_call *call, bb_slot slot, const char *name, int64_t *stride,
                      bb_error *error)
{
    bb_matrix *matrix = &call->operand[slot];
    int64_t batch = call->value[BB_KEY_batch];
    if (batch == 1 && bb_routine_is_lt(call->routine)) {
        *stride = BB_AUTO;
        return true;
    }
    double span = bb_span(matrix), maximum = (double)bb_keys[BB_KEY_stridea].maximum;
    if (span > maximum)
        return bb_fail(error, BB_INVALID, "each %s spans %.0f elements, and the limit is %.0f",
                       bb_slot_names[slot], span, maximum);
    if (*stride == BB_AUTO) {
        double whole = fmax(span, (double)matrix->ld * (double)bb_stored_columns(matrix));
        double unit = bb_call_has_pointer_array(call, slot)
                          ? BB_POINTER_ARRAY_ALIGNMENT * 8 / bb_type_bits(matrix->type)
                          : 1;
        *stride = (int64_t)fmin(maximum, ceil(whole / unit) * unit);
    }
    if (batch == 0)
        matrix->rows = matrix->columns = 0;
    if (batch <= 1)
        return true;
    if (*stride == 0 && (span == 0 || !bb_call_writes(call, slot)))
        return true;
    double rows = (double)bb_stored_rows(matrix), apart = (double)*stride;
    matrix->batch_count = batch;
    matrix->stride = *stride;
    matrix->interleaved = apart < span;
    if (apart >= span ||
        (apart >= rows && (double)(batch - 1) * apart + rows <= (double)matrix->ld))
        return true;
    return bb_fail(error, BB_INVALID,
                   "%s=%" PRId64 " makes the members of %s overlap: each spans %.0f elements", name,
                   *stride, bb_slot_names[slot], span);
}

bool bb_lay_out(bb_call *call, bb_slot slot, bb_key key, bb_error *error)
{
    static const bb_key strides[] = {BB_KEY_stridea, BB_KEY_strideb, BB_KEY_stridec,
                                     BB_KEY_strided};
    bb_matrix *matrix = &call->operand[slot];
    matrix->row_major = call->value[BB_KEY_order] & bit_of(slot == BB_SLOT_D ? BB_SLOT_C : slot);
    matrix->transposed ^= matrix->row_major;
    if (!set_ld(call, slot, key, error))
        return false;
    if (!bit_of(slot) || !bb_routine_is_lt(call->routine))
        return true;
    bb_key stride = strides[slot - BB_SLOT_A];
    return bb_lay_out_batch(call, slot, bb_keys[stride].name, &call->value[stride], error);
}

bool bb_lay_out_argument(bb_call *call, const bb_argument *operand, bb_error *error)
{
    bb_slot slot = (bb_slot)operand->id;
    bb_key step = bb_key_after(operand, BB_IS_LD);
    call->operand[slot].ld = 1;
    if (step != BB_KEY_COUNT && !bb_lay_out(call, slot, step, error))
        return false;
    bb_key stride = bb_key_after(operand, BB_IS_STRIDE);
    if (stride != BB_KEY_COUNT)
        return bb_lay_out_batch(call, slot, bb_keys[stride].name, &call->value[stride], error);
    bool alone = call->value[BB_KEY_batch] == 1 || call->operand[slot].place != BB_ON_DEVICE;
    return alone || bb_routine_is_lt(call->routine) || bb_pack_batch(call, slot, error);
}

bool bb_pack_batch(bb_call *call, bb_slot slot, bb_error *error)
{
    int64_t stride = BB_AUTO;
    return bb_lay_out_batch(call, slot, "its stride", &stride, error);
}

/* In place, D is another name for C. */
static bool merge_with_c(bb_call *call, bb_key of_d, bb_key of_c, bb_error *error)
{
    int64_t *value = call->value;
    if (value[of_d] != BB_AUTO && value[of_c] != BB_AUTO && value[of_d] != value[of_c])
        return bb_fail(error, BB_INVALID, "%s differs from %s, which needs out_of_place=true",
                       bb_keys[of_d].name, bb_keys[of_c].name);
    value[of_d] = BB_AUTO;
    return true;
}

bool bb_lay_out_result(bb_call *call, bb_error *error)
{
    int64_t *value = call->value;
    if (bb_call_output(call) != BB_SLOT_D) {
        if (value[BB_KEY_pinned] & BB_MATRIX_D)
            value[BB_KEY_pinned] = (value[BB_KEY_pinned] ^ BB_MATRIX_D) | BB_MATRIX_C;
        return merge_with_c(call, BB_KEY_ldd, BB_KEY_ldc, error) &&
               merge_with_c(call, BB_KEY_strided, BB_KEY_stridec, error);
    }
    const bb_matrix *c = &call->operand[BB_SLOT_C];
    call->operand[BB_SLOT_D] =
        (bb_matrix){.rows = c->rows, .columns = c->columns, .type = (bb_type)value[BB_KEY_outtype]};
    if (value[BB_KEY_ldd] == BB_AUTO)
        value[BB_KEY_ldd] = value[BB_KEY_ldc];
    if (value[BB_KEY_strided] == BB_AUTO && value[BB_KEY_ldd] == c->ld && c->stride > 0)
        value[BB_KEY_strided] = c->stride;
    return bb_lay_out(call, BB_SLOT_D, BB_KEY_ldd, error);
}

bool bb_resolve_alignments(bb_call *call, bb_error *error)
{
    for (bb_key key = BB_KEY_aligna; key <= BB_KEY_aligny; key++) {
        int64_t bytes = call->value[key];
        if (bytes == BB_AUTO)
            continue;
        bb_slot slot = bb_aligned_slot(key), other = key == BB_KEY_alignc ? BB_SLOT_D : slot;
        int minimum = bb_type_bits(call->operand[slot].type) / 8;
        if (call->operand[other].ld)
            minimum = (int)bb_max(minimum, bb_type_bits(call->operand[other].type) / 8);
        if (bytes & (bytes - 1) || bytes < minimum)
            return bb_fail(error, BB_INVALID,
                           "%s must be a power of two, and at least the %d bytes of an element",
                           bb_keys[key].name, minimum);
        call->value[key] = bytes == BB_USUAL_ALIGNMENT ? BB_AUTO : bytes;
    }
    return true;
}

int64_t bb_misalignment(const bb_call *call, bb_slot slot)
{
    for (bb_key key = BB_KEY_aligna; key <= BB_KEY_aligny; key++)
        if (bb_aligned_slot(key) == (slot == BB_SLOT_D ? BB_SLOT_C : slot))
            return bb_max(0, call->value[key]);
    return 0;
}
