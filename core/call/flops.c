#include "core/call/flops.h"

#include "core/call/group_sizes.h"

/* Returns false if the call only scales its target, or does nothing. */
static bool reads_inputs(const bb_call *call)
{
    const bb_form *form = &call->form;
    return !bb_equals(call->scalar[form->alpha], 0) && bb_span(&call->operand[form->left]) > 0 &&
           bb_span(&call->operand[form->target]) > 0;
}

/* A library may return at once from a call that multiplies by 1 and adds nothing. rotm's flag -2
 * means the identity. */
static bool does_nothing(const bb_call *call)
{
    const bb_form *form = &call->form;
    if (form->kind == BB_FORM_ROTATE)
        return call->value[BB_KEY_flag] == -2;
    return form->kind == BB_FORM_PRODUCT && !reads_inputs(call) && !call->value[BB_KEY_epilogue] &&
           bb_call_output(call) == form->target && bb_equals(call->scalar[form->beta], 1);
}

static double flops_of_part(const bb_call *call)
{
    if (does_nothing(call) || (call->form.left && !reads_inputs(call)))
        return 0;
    bb_operations count = call->routine->count(call->value);
    if (bb_is_complex((bb_type)call->value[BB_KEY_atype])) {
        /* A complex multiplication is 6 real operations. It counts as 2 if one factor is real, and
         * in a norm. */
        count.multiplications *= call->form.traits & (BB_BY_REAL | BB_ROOT) ? 2 : 6;
        count.additions *= 2;
    }
    return round((double)call->value[BB_KEY_batch] * (count.multiplications + count.additions));
}

static double stored_bytes(const bb_call *call, bb_slot slot)
{
    const bb_matrix *matrix = &call->operand[slot];
    if (!matrix->ld || matrix->place != BB_ON_DEVICE)
        return 0;
    return bb_stored_count(matrix) * bb_type_bits(matrix->type) / 8;
}

bool bb_call_reads(const bb_call *call, bb_slot slot)
{
    const bb_form *form = &call->form;
    if (!bb_form_is_linear(form->kind)) {
        const bb_argument *argument = bb_slot_argument(call->routine, slot);
        return argument && argument->kind != BB_ARG_OUT;
    }
    if ((slot == form->left || slot == form->right) && reads_inputs(call))
        return true;
    if (slot == form->target && bb_call_reads_target(call))
        return true;
    return bb_slot_has(slot, BB_SLOT_IS_ATTRIBUTE) && !bb_call_writes(call, slot);
}

/* With `per_access`, an element that is both read and written counts twice. */
static double count_bytes(const bb_call *call, bool per_access)
{
    if (does_nothing(call))
        return 0;
    double bytes = 0;
    for (bb_slot slot = 0; slot < BB_SLOT_COUNT; slot++) {
        if (!call->operand[slot].ld || bb_slot_has(slot, BB_SLOT_IS_DIAGNOSTIC))
            continue;
        bool reads = bb_call_reads(call, slot), writes = bb_call_writes(call, slot);
        if (reads && writes && per_access)
            bytes += stored_bytes(call, slot) * 2;
        else if (reads || writes)
            bytes += stored_bytes(call, slot);
    }
    return bytes;
}

static double bytes_of_part(const bb_call *call)
{
    return count_bytes(call, true);
}

static double footprint_of_part(const bb_call *call)
{
    return count_bytes(call, false);
}

static double sum_over_parts(const bb_call *call, double (*count)(const bb_call *part))
{
    double sum = 0;
    bb_call_part part;
    for (bb_first_part(call, &part); part.call; bb_next_part(call, &part))
        sum += count(part.call);
    return sum;
}

double bb_call_flops(const bb_call *call)
{
    return sum_over_parts(call, flops_of_part);
}

double bb_call_bytes(const bb_call *call)
{
    return sum_over_parts(call, bytes_of_part);
}

double bb_call_footprint(const bb_call *call)
{
    return sum_over_parts(call, footprint_of_part);
}
