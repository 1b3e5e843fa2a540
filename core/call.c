#include "core/call.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/text.h"

void bb_call_init(bb_call *call, const bb_routine *routine)
{
    *call = (bb_call){.routine = routine};
    bb_keys_reset(call->value);
    call->scalar[BB_SLOT_none] = call->scalar[BB_SLOT_alpha] = bb_complex(1, 0);
}

static bool resolve_step(bb_call *call, const bb_argument *argument, bb_error *error)
{
    bb_matrix *matrix = &call->operand[argument->id];
    bb_key key = bb_step_key(argument);
    const char *name = bb_keys[key].name;
    int64_t least = bb_max(1, bb_stored_rows(matrix));
    if (call->value[key] == BB_AUTO)
        call->value[key] = least;
    int64_t step = call->value[key];
    if (matrix->vector && step == 0)
        return bb_fail(error, BB_INVALID, "%s must not be 0; 1 means adjacent elements", name);
    if (!matrix->vector && step < least)
        return bb_fail(error, BB_INVALID,
                       "%s=%" PRId64 " is too small: %s is stored with %" PRId64
                       " rows, so %s must be at least %" PRId64,
                       name, step, argument->name, bb_stored_rows(matrix), name, least);
    matrix->step = llabs(step);
    matrix->reversed = step < 0;
    /* A 32-bit level 1 routine may form the product of its length and increment in an int. */
    call->wide |= matrix->step > INT32_MAX || (matrix->vector && bb_span(matrix) > INT32_MAX);
    return true;
}

static bb_type operand_type(const bb_call *call, int slot)
{
    const bb_form *form = &call->routine->form;
    if (slot == (int)form->target)
        return (bb_type)call->value[BB_KEY_ctype];
    return (bb_type)call->value[slot == (int)form->left ? BB_KEY_atype : BB_KEY_btype];
}

bool bb_call_resolve(bb_call *call, bb_error *error)
{
    const bb_routine *routine = call->routine;
    routine->shape(call->value, call->operand);
    call->wide = false;
    for (const bb_argument *argument = routine->arguments; argument->name; argument++) {
        if (argument->kind == BB_ARG_KEY)
            call->wide |= call->value[argument->id] > INT32_MAX;
        if (!bb_is_operand(argument))
            continue;
        call->operand[argument->id].type = operand_type(call, argument->id);
        if (!resolve_step(call, argument, error))
            return false;
    }
    if (routine->form.target == BB_SLOT_result)
        call->operand[BB_SLOT_result] =
            (bb_matrix){.rows = call->wide ? 2 : 1, .columns = 1, .step = 2, .type = BB_I32};
    if (bb_call_output(call) == BB_SLOT_D) {
        call->operand[BB_SLOT_D] = call->operand[routine->form.target];
        call->operand[BB_SLOT_D].type = (bb_type)call->value[BB_KEY_outtype];
    }
    call->entry = bb_entry_for(routine, call->value);
    return true;
}

bool bb_call_check_scalars(const bb_call *call, bb_error *error)
{
    bb_type type = bb_scale_type(call->value);
    for (int slot = BB_SLOT_alpha; slot <= BB_SLOT_beta; slot++) {
        bb_number given = call->scalar[slot];
        bb_number held = bb_round(type, given);
        const char *need = NULL;
        if (given.im != 0 && !bb_is_complex(type))
            need = "real";
        else if (!isfinite(given.re) || !isfinite(held.re) || !isfinite(held.im))
            need = "finite in that type";
        else if (bb_is_integer(type) && held.re != given.re)
            need = "a whole number in its range";
        else if (bb_equals(held, 0) && !bb_equals(given, 0))
            need = "0, or large enough not to round to 0";
        if (need)
            return bb_fail(error, BB_INVALID, "%s is passed as %s, so it must be %s (got %s)",
                           bb_slot_names[slot], bb_type_name(type), need,
                           bb_number_text(given, given.im != 0).text);
    }
    return true;
}

/* The dimension that gives a vector its length. */
static const char *length_name(const bb_call *call, int64_t length)
{
    return call->value[BB_KEY_n] == length ? "n" : "m";
}

bool bb_call_check_length(const bb_call *call, const bb_argument *operand, int64_t length,
                          bb_error *error)
{
    const bb_matrix *matrix = &call->operand[operand->id];
    double span = bb_span(matrix);
    if (span <= (double)length)
        return true;
    char extent[64];
    if (matrix->vector)
        bb_print(extent, sizeof extent, "%s=%" PRId64, length_name(call, matrix->rows),
                 matrix->rows);
    else
        bb_print(extent, sizeof extent, "%" PRId64 " x %" PRId64, bb_stored_rows(matrix),
                 bb_stored_columns(matrix));
    bb_key key = bb_step_key(operand);
    return bb_fail(error, BB_INVALID,
                   "%s holds %" PRId64 " elements, but %s with %s=%" PRId64 " %s %.0f",
                   operand->name, length, extent, bb_keys[key].name, call->value[key],
                   operand->kind == BB_ARG_IN ? "reads" : "writes", span);
}

bb_matrix bb_call_matrix(const bb_call *call, bb_slot slot)
{
    bb_matrix matrix = call->operand[slot];
    matrix.data = call->data[slot];
    return matrix;
}

void bb_call_factors(const bb_call *call, bb_matrix *left, bb_matrix *right)
{
    const bb_form *form = &call->routine->form;
    const bb_matrix *target = &call->operand[form->target];
    *left = (bb_matrix){.rows = target->rows, .structure = BB_ONES};
    if (form->left)
        *left = bb_call_matrix(call, form->left);
    *right = (bb_matrix){.rows = left->columns, .columns = target->columns, .structure = BB_ONES};
    if (form->right)
        *right = bb_call_matrix(call, form->right);
}

bb_slot bb_call_output(const bb_call *call)
{
    bool apart = call->value[BB_KEY_outtype] != call->value[BB_KEY_ctype];
    return apart ? BB_SLOT_D : call->routine->form.target;
}

void bb_call_store_index(const bb_call *call, int64_t index)
{
    int32_t narrow = (int32_t)index;
    memcpy(call->data[BB_SLOT_result], call->wide ? (void *)&index : &narrow,
           call->wide ? sizeof index : sizeof narrow);
}

int64_t bb_call_load_index(const bb_call *call, const void *result)
{
    int64_t index = 0;
    int32_t narrow = 0;
    memcpy(call->wide ? (void *)&index : &narrow, result,
           call->wide ? sizeof index : sizeof narrow);
    return call->wide ? index : narrow;
}

bool bb_call_reads_target(const bb_call *call)
{
    const bb_form *form = &call->routine->form;
    return form->kind != BB_FORM_LARGEST &&
           !(form->beta == BB_SLOT_beta && bb_equals(call->scalar[BB_SLOT_beta], 0));
}

/* Whether the call combines its inputs, as against only scaling its target or doing nothing. */
static bool reads_inputs(const bb_call *call)
{
    const bb_form *form = &call->routine->form;
    return !bb_equals(call->scalar[form->alpha], 0) && bb_span(&call->operand[form->left]) > 0 &&
           bb_span(&call->operand[form->target]) > 0;
}

/* To multiply by 1 and add nothing is a call from which a library may return at once. */
static bool does_nothing(const bb_call *call)
{
    const bb_form *form = &call->routine->form;
    return form->kind == BB_FORM_PRODUCT && !reads_inputs(call) &&
           bb_call_output(call) == form->target && bb_equals(call->scalar[form->beta], 1);
}

double bb_call_flops(const bb_call *call)
{
    if (does_nothing(call) || (call->routine->form.left && !reads_inputs(call)))
        return 0;
    bb_operations count = call->routine->count(call->value);
    if (bb_is_complex((bb_type)call->value[BB_KEY_atype]))
        return 6 * count.multiplications + 2 * count.additions;
    return count.multiplications + count.additions;
}

static double stored_bytes(const bb_call *call, bb_slot slot)
{
    const bb_matrix *matrix = &call->operand[slot];
    return bb_stored_count(matrix) * bb_type_bits(matrix->type) / 8;
}

double bb_call_bytes(const bb_call *call)
{
    const bb_form *form = &call->routine->form;
    double bytes = 0;
    if (reads_inputs(call))
        bytes += stored_bytes(call, form->left) + stored_bytes(call, form->right);
    if (form->target == BB_SLOT_result || does_nothing(call))
        return bytes;
    if (bb_call_reads_target(call))
        bytes += stored_bytes(call, form->target);
    return bytes + stored_bytes(call, bb_call_output(call));
}
