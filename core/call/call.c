#include "core/call/call.h"

#include <inttypes.h>

#include "core/call/layout.h"
#include "core/call/lt_operands.h"

void bb_call_init(bb_call *call, const bb_routine *routine)
{
    *call = (bb_call){.routine = routine, .form = routine->form};
    bb_keys_reset(call->value);
    /* The precision chooses these, since some types cannot do without scales. */
    if (bb_key_is_optional(routine, BB_KEY_ascale))
        call->value[BB_KEY_ascale] = call->value[BB_KEY_bscale] = BB_AUTO;
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        call->scalar[slot].re = bb_slots[slot].default_value;
}

void bb_call_set_precision(bb_call *call, const bb_precision *precision)
{
    if (call->routine->form.traits & BB_CONVERTS)
        bb_precision_apply_alike(precision, call->value);
    else
        bb_precision_apply(precision, call->value);
}

static bb_type default_type(const bb_call *call, const bb_argument *argument)
{
    switch (argument->type) {
    case BB_CLASS_S:
        return BB_F32;
    case BB_CLASS_C:
        return BB_CF32;
    case BB_CLASS_I:
        return BB_I32;
    default:
        break;
    }
    bb_key key = BB_KEY_atype;
    if (bb_is_output(argument))
        key = BB_KEY_ctype;
    else if (argument->id == BB_SLOT_B)
        key = BB_KEY_btype;
    bb_type type = bb_is_operand(argument) ? (bb_type)call->value[key] : bb_scale_type(call->value);
    return argument->type == BB_CLASS_R ? bb_real_type(type) : type;
}

/* A key that is given overrides the type of its slots, and one that is not learns it. */
static void resolve_type_key(bb_call *call, const bb_argument *argument)
{
    int64_t *value = &call->value[argument->id];
    if (*value == BB_AUTO)
        *value = argument->typed[0] ? call->operand[argument->typed[0]].type
                                    : default_type(call, argument);
    *value = bb_stored_type((bb_type)*value);
    for (int i = 0; i < 2 && argument->typed[i]; i++)
        call->operand[argument->typed[i]].type = (bb_type)*value;
}

/* A typed level 1 routine names its types in its own way, and its precision follows them. */
static void adopt_types(bb_call *call)
{
    int64_t *value = call->value;
    bb_type in = call->operand[call->form.left ? call->form.left : call->form.target].type;
    bb_type out = call->operand[call->form.output].type;
    if (call->form.kind == BB_FORM_IAMAX || bb_is_complex(in) != bb_is_complex(out))
        out = in;
    bb_type sum =
        value[BB_KEY_executiontype] == BB_AUTO ? in : (bb_type)value[BB_KEY_executiontype];
    value[BB_KEY_atype] = value[BB_KEY_btype] = in;
    value[BB_KEY_ctype] = value[BB_KEY_outtype] = out;
    value[BB_KEY_compute] = bb_real_type(sum) == BB_F64 ? BB_COMPUTE_F64 : BB_COMPUTE_F32;
}

static void resolve_types(bb_call *call)
{
    bool typed = false;
    call->written = call->pointer_arrays = 0;
    for (const bb_argument *argument = call->routine->arguments; argument->name; argument++) {
        if (argument->kind != BB_ARG_KEY) {
            call->operand[argument->id].type = default_type(call, argument);
            if (bb_is_output(argument))
                call->written |= BB_SLOT_BIT(argument->id);
            if (argument->is & BB_IS_POINTER_ARRAY)
                call->pointer_arrays |= BB_SLOT_BIT(argument->id);
        } else if (argument->typed[0] || argument->is & BB_IS_EXECUTION) {
            resolve_type_key(call, argument);
            typed = true;
        }
    }
    if (typed && call->routine->level == 1)
        adopt_types(call);
    if (call->value[BB_KEY_out_of_place])
        call->written = BB_SLOT_BIT(BB_SLOT_D);
}

static bool resolve_layouts(bb_call *call, bb_error *error)
{
    call->ilp64 = call->value[BB_KEY_int64];
    for (const bb_argument *argument = call->routine->arguments; argument->name; argument++) {
        if (argument->kind == BB_ARG_KEY && !(argument->is & BB_IS_STRIDE))
            call->ilp64 |= call->value[argument->id] > INT32_MAX;
        if (!bb_is_operand(argument) ||
            (argument->id == BB_SLOT_P && !call->value[BB_KEY_pivoting]))
            continue;
        if (!bb_lay_out_argument(call, argument, error))
            return false;
        /* A 32-bit routine may form the place of an element of these in an int. */
        bb_matrix one = call->operand[argument->id];
        one.batch_count = 0;
        call->ilp64 |=
            one.ld > INT32_MAX || ((one.vector || one.packed) && bb_span(&one) > INT32_MAX);
    }
    if (call->form.kind == BB_FORM_IAMAX && call->ilp64)
        call->operand[BB_SLOT_result].rows = 2;
    return true;
}

static bool check_algo(const bb_call *call, bb_error *error)
{
    int64_t algo = call->value[BB_KEY_algo];
    bool numbered = !bb_key_is_optional(call->routine, BB_KEY_algo);
    if (algo == BB_ALGO_DEFAULT || numbered == (algo < BB_RANKED))
        return true;
    return bb_fail(error, BB_INVALID, "algo=%s is %s", bb_key_text(BB_KEY_algo, algo).text,
                   numbered ? "one of cuBLASLt's, which is for routine=gemm"
                            : "a number for routine=gemmex; cuBLASLt's list is h1, h2, ...");
}

static bb_key first_extension_key(const bb_call *call)
{
    if (!call->routine->optional_keys)
        return BB_NO_KEY;
    for (bb_key key = 0; key < BB_KEY_COUNT; key++)
        if (bb_key_is_extension(call->routine, key) &&
            call->value[key] != bb_keys[key].default_value)
            return key;
    return BB_NO_KEY;
}

bool bb_call_resolve(bb_call *call, bb_error *error)
{
    const bb_routine *routine = call->routine;
    int64_t *value = call->value;

    call->form = routine->form;
    if (call->form.traits & BB_SIDED && value[BB_KEY_side] == BB_SIDE_RIGHT) {
        call->form.left = routine->form.right;
        call->form.right = routine->form.left;
    }
    if (bb_call_is_grouped(call))
        value[BB_KEY_batch] = value[BB_KEY_group_count] * value[BB_KEY_group_size];
    if (bb_operand_is_optional(routine, BB_SLOT_D) && value[BB_KEY_outtype] != value[BB_KEY_ctype])
        value[BB_KEY_out_of_place] = true;

    routine->shape(value, call->operand);
    resolve_types(call);
    if (!resolve_layouts(call, error) || !bb_lay_out_result(call, error) ||
        !bb_resolve_alignments(call, error) || !bb_lt_operands_resolve(call, error) ||
        !check_algo(call, error))
        return false;
    call->extension_key = first_extension_key(call);
    call->entry = bb_entry_for(routine, value);
    return true;
}

bool bb_call_resize(bb_call *call, bb_error *error)
{
    call->routine->shape(call->value, call->operand);
    return resolve_layouts(call, error);
}

bool bb_call_is_grouped(const bb_call *call)
{
    return call->routine->arguments[0].is & BB_IS_GROUPED;
}

bool bb_call_check_scalars(const bb_call *call, bb_error *error)
{
    for (const bb_argument *argument = call->routine->arguments; argument->name; argument++) {
        int slot = argument->id;
        if (!bb_is_number(argument))
            continue;
        bb_type type = call->operand[slot].type;
        bb_number given = call->scalar[slot];
        if (bb_equals(given, 0) || bb_equals(given, 1))
            continue;
        bb_number held = bb_round(type, given);
        const char *need = NULL;
        if (given.im != 0 && (!bb_is_complex(type) || slot == BB_SLOT_c))
            need = "real";
        else if (!isfinite(given.re) || !isfinite(held.re) || !isfinite(held.im))
            need = "finite in that type";
        else if (bb_is_integer(type) && held.re != given.re)
            need = "a whole number in its range";
        else if (bb_equals(held, 0) && !bb_equals(given, 0))
            need = "0, or large enough not to round to 0";
        if (need)
            return bb_fail(error, BB_INVALID, "%s is passed as %s, so it must be %s (got %s)",
                           bb_slot_name(slot), bb_type_name(type), need,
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
    if (matrix->batch_count)
        bb_snprintf(extent, sizeof extent,
                    "a batch of %" PRId64 " at a stride of %" PRId64 ", each ", matrix->batch_count,
                    matrix->stride);
    int64_t elements = bb_stored_columns(matrix);
    bool plain = matrix->place != BB_ON_DEVICE || bb_slot_has(slot, BB_SLOT_IS_BOOKKEEPING);
    if (matrix->vector && !plain)
        bb_append(extent, sizeof extent, "%s=%" PRId64, length_name(call, elements), elements);
    else if (plain || matrix->transposed == matrix->row_major)
        bb_append(extent, sizeof extent, "%" PRId64 " x %" PRId64, matrix->rows, matrix->columns);
    else
        bb_append(extent, sizeof extent, "%" PRId64 " x %" PRId64, matrix->columns, matrix->rows);
    if (matrix->packed || (matrix->banded && !matrix->vector))
        bb_append(extent, sizeof extent, matrix->packed ? ", packed," : ", as a band,");
    bb_key key = bb_slot_ld_key(call->routine, slot);
    if (key != BB_NO_KEY)
        bb_append(extent, sizeof extent, " with %s=%" PRId64, bb_keys[key].name, call->value[key]);
    else if (matrix->owns_padding)
        bb_append(extent, sizeof extent, " with its padding");
    return bb_fail(error, BB_INVALID, "%s holds %" PRId64 " elements, but %s %s %.0f",
                   bb_slot_name(slot), length, extent,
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
    const bb_form *form = &call->form;
    bb_product product = {.before.matrix = bb_call_matrix(call, form->target),
                          .result = bb_call_matrix(call, bb_call_output(call)),
                          .alpha = call->scalar[form->alpha],
                          .beta = call->scalar[form->beta],
                          .lt_operands = bb_lt_operands_of(call)};
    bb_matrix *left = &product.left.matrix, *right = &product.right.matrix;
    *left = (bb_matrix){.rows = product.result.rows, .structure = BB_ONES};
    if (form->left)
        *left = bb_call_matrix(call, form->left);
    *right = bb_identity(left->columns, product.result.columns);
    if (form->right)
        *right = bb_call_matrix(call, form->right);
    if (form->traits & (BB_TRANSPOSE | BB_ADJOINT))
        *right = form->traits & BB_ADJOINT ? bb_adjoint(*right) : bb_transpose(*right);
    product.root = form->traits & BB_ROOT;
    product.magnitudes = form->traits & BB_MAGNITUDES;
    right->banded &= !product.magnitudes;
    if (form->traits & BB_ADDS_TRANSPOSE) {
        /* conj(alpha) / alpha, since the whole sum is then multiplied by alpha. */
        bb_number alpha = product.alpha;
        bool turns = form->traits & BB_ADJOINT && alpha.im != 0;
        product.twin =
            turns ? bb_multiply(bb_conjugate(alpha), bb_reciprocal(alpha)) : bb_complex(1, 0);
    }
    return product;
}

int64_t bb_call_inner_dimension(const bb_call *call)
{
    if (call->form.kind != BB_FORM_PRODUCT)
        return bb_inner_dimension(&call->operand[call->form.left], &call->operand[call->form.left]);
    bb_product product = bb_call_product(call);
    return bb_inner_dimension(&product.left.matrix, &product.right.matrix);
}

bool bb_call_uses_key(const bb_call *call, bb_key key)
{
    if (key == BB_KEY_auxscale || key == BB_KEY_auxamax)
        return bb_epilogue_of(call).aux && bb_epilogue_of(call).activation == BB_GELU;
    return bb_routine_has_key(call->routine, key) &&
           (call->value[key] != BB_AUTO || bb_keys[key].group == BB_GROUP_HANDLE);
}

bool bb_call_passes_key(const bb_call *call, bb_key key)
{
    return call->value[key] != BB_AUTO &&
           (bb_call_uses_key(call, key) || (key == BB_KEY_batch && bb_call_is_grouped(call)));
}

bool bb_call_passes_slot(const bb_call *call, bb_slot slot)
{
    return slot && (call->operand[slot].ld || bb_slot_argument(call->routine, slot));
}

bb_slot bb_call_output(const bb_call *call)
{
    return call->value[BB_KEY_out_of_place] ? BB_SLOT_D : call->form.output;
}

bool bb_call_writes(const bb_call *call, bb_slot slot)
{
    return call->written >> slot & 1 || bb_lt_operands_writes(call, slot);
}

void bb_call_store_index(const bb_call *call, int64_t index)
{
    int32_t narrow = (int32_t)index;
    memcpy(call->data[BB_SLOT_result], call->ilp64 ? (void *)&index : &narrow,
           call->ilp64 ? sizeof index : sizeof narrow);
}

int64_t bb_call_load_index(const bb_call *call, const void *result)
{
    int64_t index = 0;
    int32_t narrow = 0;
    memcpy(call->ilp64 ? (void *)&index : &narrow, result,
           call->ilp64 ? sizeof index : sizeof narrow);
    return call->ilp64 ? index : narrow;
}

bool bb_call_reads_target(const bb_call *call)
{
    const bb_form *form = &call->form;
    bool scaled = form->beta == BB_SLOT_beta || form->beta == BB_SLOT_zero;
    return bb_form_is_linear(form->kind) && !(scaled && bb_equals(call->scalar[form->beta], 0));
}

bb_slot bb_call_overwritten_input(const bb_call *call)
{
    for (const bb_argument *argument = call->routine->arguments; argument->name; argument++)
        if (argument->kind == BB_ARG_INOUT && bb_form_overwrites_input(call->form.kind))
            return (bb_slot)argument->id;
    return BB_SLOT_none;
}

bool bb_call_has_pointer_array(const bb_call *call, bb_slot slot)
{
    return call->pointer_arrays >> slot & 1;
}

bool bb_call_has_on_host(const bb_call *call, bb_slot slot)
{
    int place = call->operand[slot].place;
    return place == BB_ON_HOST ||
           (place == BB_BY_POINTER_MODE && call->value[BB_KEY_pointer_mode] == BB_POINTER_HOST);
}
