#include "core/call.h"

#include <inttypes.h>

#include "core/fusion.h"
#include "core/layout.h"

void bb_call_init(bb_call *call, const bb_routine *routine)
{
    *call = (bb_call){.routine = routine};
    bb_keys_reset(call->value);
    if (routine == &bb_routines[BB_ROUTINE_gemm]) /* the precision has the default */
        call->value[BB_KEY_ascale] = call->value[BB_KEY_bscale] = BB_AUTO;
    call->scalar[BB_SLOT_none] = call->scalar[BB_SLOT_alpha] = bb_complex(1, 0);
}

static bb_type operand_type(const bb_call *call, int slot)
{
    int key =
        slot >= BB_SLOT_A && slot <= BB_SLOT_C ? BB_KEY_atype + slot - BB_SLOT_A : BB_KEY_atype;
    return (bb_type)call->value[key];
}

static bool resolve_arguments(bb_call *call, bb_error *error)
{
    for (const bb_argument *argument = call->routine->arguments; argument->name; argument++) {
        if (argument->kind == BB_ARG_KEY)
            call->wide |= call->value[argument->id] > INT32_MAX;
        if (!bb_is_operand(argument))
            continue;
        bb_matrix *matrix = &call->operand[argument->id];
        matrix->type = operand_type(call, argument->id);
        if (!bb_lay_out(call, (bb_slot)argument->id, bb_step_key(argument), error))
            return false;
        /* A 32-bit level 1 routine may form the product of its length and increment in an int. */
        call->wide |= matrix->step > INT32_MAX || (matrix->vector && bb_span(matrix) > INT32_MAX);
    }
    return true;
}

static bool check_algo(const bb_call *call, bb_error *error)
{
    int64_t algo = call->value[BB_KEY_algo];
    bool numbered = call->routine == &bb_routines[BB_ROUTINE_gemmex];
    if (algo == BB_ALGO_DEFAULT || numbered == (algo < BB_RANKED))
        return true;
    return bb_fail(error, BB_INVALID, "algo=%s is %s", bb_key_text(BB_KEY_algo, algo).text,
                   numbered ? "a rank in cuBLASLt's list, which is for routine=gemm"
                            : "a number for routine=gemmex; cuBLASLt's list is h1, h2, ...");
}

bool bb_call_resolve(bb_call *call, bb_error *error)
{
    const bb_routine *routine = call->routine;
    memset(call->operand, 0, sizeof call->operand);
    routine->shape(call->value, call->operand);
    call->wide = false;
    call->value[BB_KEY_out_of_place] |= call->value[BB_KEY_outtype] != call->value[BB_KEY_ctype];
    if (!resolve_arguments(call, error) || !bb_lay_out_result(call, error) ||
        !bb_fusion_resolve(call, error) || !check_algo(call, error))
        return false;
    if (routine->form.target == BB_SLOT_result)
        call->operand[BB_SLOT_result] =
            (bb_matrix){.rows = call->wide ? 2 : 1, .columns = 1, .step = 2, .type = BB_I32};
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

bool bb_call_check_length(const bb_call *call, bb_slot slot, int64_t length, bb_error *error)
{
    const bb_matrix *matrix = &call->operand[slot];
    double span = bb_span(matrix);
    if (span <= (double)length)
        return true;
    char extent[160] = "";
    if (matrix->members)
        bb_print(extent, sizeof extent, "a batch of %" PRId64 " at a stride of %" PRId64 ", each ",
                 matrix->members, matrix->stride);
    if (matrix->vector)
        bb_append(extent, sizeof extent, "%s=%" PRId64, length_name(call, matrix->rows),
                  matrix->rows);
    else if (matrix->transposed == matrix->row_major)
        bb_append(extent, sizeof extent, "%" PRId64 " x %" PRId64, matrix->rows, matrix->columns);
    else
        bb_append(extent, sizeof extent, "%" PRId64 " x %" PRId64, matrix->columns, matrix->rows);
    bb_key key = bb_slot_step_key(call->routine, slot);
    if (key != BB_KEY_COUNT)
        bb_append(extent, sizeof extent, " with %s=%" PRId64, bb_keys[key].name, call->value[key]);
    else if (matrix->owns_padding)
        bb_append(extent, sizeof extent, " with its padding");
    return bb_fail(error, BB_INVALID, "%s holds %" PRId64 " elements, but %s %s %.0f",
                   bb_slot_names[slot], length, extent,
                   bb_call_writes(call, slot) ? "writes" : "reads", span);
}

bb_matrix bb_call_matrix(const bb_call *call, bb_slot slot)
{
    bb_matrix matrix = call->operand[slot];
    matrix.data = call->data[slot];
    return matrix;
}

bb_product bb_call_product(const bb_call *call)
{
    const bb_form *form = &call->routine->form;
    bb_product product = {.before.matrix = bb_call_matrix(call, form->target),
                          .result = bb_call_matrix(call, bb_call_output(call)),
                          .alpha = call->scalar[form->alpha],
                          .beta = call->scalar[form->beta],
                          .fusion = bb_fusion_of(call)};
    bb_matrix *left = &product.left.matrix, *right = &product.right.matrix;
    *left = (bb_matrix){.rows = product.result.rows, .structure = BB_ONES};
    if (form->left)
        *left = bb_call_matrix(call, form->left);
    *right = (bb_matrix){
        .rows = left->columns, .columns = product.result.columns, .structure = BB_IDENTITY};
    if (form->right)
        *right = bb_call_matrix(call, form->right);
    return product;
}

int64_t bb_call_depth(const bb_call *call)
{
    const bb_form *form = &call->routine->form;
    int64_t columns = call->operand[form->left].columns;
    return form->kind == BB_FORM_PRODUCT && !form->right ? bb_min(1, columns) : columns;
}

bool bb_call_uses_key(const bb_call *call, bb_key key)
{
    if (key == BB_KEY_auxscale || key == BB_KEY_auxamax)
        return bb_epilogue_of(call).aux && bb_epilogue_of(call).activation == BB_GELU;
    return bb_routine_has_key(call->routine, key) &&
           (call->value[key] != BB_AUTO || bb_keys[key].group == BB_GROUP_HANDLE);
}

bb_key bb_call_lt_key(const bb_call *call)
{
    for (int key = BB_KEY_order; bb_routine_is_lt(call->routine) && key <= BB_KEY_algo; key++)
        if (key != BB_KEY_pinned && call->value[key] != bb_keys[key].standard)
            return (bb_key)key;
    return BB_KEY_COUNT;
}

bb_slot bb_call_output(const bb_call *call)
{
    return call->value[BB_KEY_out_of_place] ? BB_SLOT_D : call->routine->form.output;
}

bool bb_call_writes(const bb_call *call, bb_slot slot)
{
    return slot == bb_call_output(call) || bb_fusion_writes(call, slot);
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
    return form->kind == BB_FORM_PRODUCT && !reads_inputs(call) && !call->value[BB_KEY_epilogue] &&
           bb_call_output(call) == form->target && bb_equals(call->scalar[form->beta], 1);
}

double bb_call_flops(const bb_call *call)
{
    if (does_nothing(call) || (call->routine->form.left && !reads_inputs(call)))
        return 0;
    bb_operations count = call->routine->count(call->value);
    bool complex = bb_is_complex((bb_type)call->value[BB_KEY_atype]);
    return (double)call->value[BB_KEY_batch] *
           ((complex ? 6 : 1) * count.multiplications + (complex ? 2 : 1) * count.additions);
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
    for (int slot = BB_SLOT_bias; slot < BB_SLOT_bits; slot++)
        bytes += stored_bytes(call, (bb_slot)slot);
    return bytes + stored_bytes(call, bb_call_output(call));
}
