/* Dispatches a call to the loops for its form of mathematics. The loops access elements through
 * bb_get and bb_put, as the check does. */
#include "core/backends/cpu/reference.h"

#include "core/call/givens.h"
#include "core/call/grouped_args.h"
#include "core/runtime/buffer.h"

void bb_reference_solve(const bb_matrix *triangle, const bb_matrix *x, bb_number alpha)
{
    bool forward = triangle->structure == BB_LOWER;
    int64_t bandwidth = bb_bandwidth(triangle, forward);
    for (int64_t j = 0; j < x->columns; j++) {
        for (int64_t step = 0; step < x->rows; step++) {
            int64_t i = forward ? step : x->rows - 1 - step;
            bb_number residual = bb_multiply(alpha, bb_get(x, i, j, 0));
            for (int64_t distance = 1; distance <= bb_min(step, bandwidth); distance++) {
                int64_t l = forward ? i - distance : i + distance;
                bb_number term = bb_multiply(bb_get(triangle, i, l, 0), bb_get(x, l, j, 0));
                residual = bb_add(residual, bb_scale(term, -1));
            }
            bb_put(x, i, j, 0, bb_multiply(residual, bb_reciprocal(bb_get(triangle, i, i, 0))));
        }
    }
}

static void solve(const bb_call *call)
{
    bb_matrix triangle = bb_call_matrix(call, call->form.left);
    bb_matrix x = bb_call_matrix(call, call->form.target);
    if (call->value[BB_KEY_side] == BB_SIDE_RIGHT) {
        triangle = bb_transpose(triangle);
        x = bb_transpose(x);
    }
    bb_reference_solve(&triangle, &x, call->scalar[call->form.alpha]);
}

/* iamax and iamin. The index starts at 1, and is 0 for an empty vector. */
static void find_extreme(const bb_call *call)
{
    bb_matrix x = bb_call_matrix(call, call->form.left);
    double sign = call->form.traits & BB_SMALLEST ? -1 : 1, best = 0;
    int64_t index = 0;
    for (int64_t i = 0; i < x.rows; i++) {
        double score = sign * bb_magnitude(bb_get(&x, i, 0, 0));
        if (i == 0 || score > best) {
            best = score;
            index = i + 1;
        }
    }
    bb_call_store_index(call, index);
}

/* Returns element i of a vector or scalar, or 0 if the call does not have that operand. */
static bb_number get(const bb_call *call, int slot, int64_t i)
{
    bb_matrix matrix = bb_call_matrix(call, (bb_slot)slot);
    return matrix.data ? bb_get(&matrix, i, 0, 0) : bb_complex(0, 0);
}

static void put(const bb_call *call, int slot, int64_t i, bb_number value)
{
    bb_matrix matrix = bb_call_matrix(call, (bb_slot)slot);
    bb_put(&matrix, i, 0, 0, value);
}

static void rotate(const bb_call *call)
{
    bb_number parameters[BB_PARAM_LENGTH] = {get(call, BB_SLOT_c, 0), get(call, BB_SLOT_s, 0)};
    if (call->data[BB_SLOT_param]) {
        for (int i = 0; i < BB_PARAM_LENGTH; i++)
            parameters[i] = get(call, BB_SLOT_param, i);
    }
    bb_rotation rotation = bb_rotation_of(call, parameters);
    for (int64_t i = 0; i < call->value[BB_KEY_n]; i++) {
        bb_number old[2] = {get(call, BB_SLOT_x, i), get(call, BB_SLOT_y, i)};
        for (int row = 0; row < 2; row++) {
            bb_number value = bb_add(bb_multiply(rotation.h[row][0], old[0]),
                                     bb_multiply(rotation.h[row][1], old[1]));
            put(call, row == 0 ? BB_SLOT_x : BB_SLOT_y, i,
                call->form.traits & BB_MOVES ? old[1 - row] : value);
        }
    }
}

static void make_givens(const bb_call *call)
{
    bool complex = bb_is_complex(call->operand[BB_SLOT_a].type);
    bb_givens givens = bb_make_givens(get(call, BB_SLOT_a, 0), get(call, BB_SLOT_b, 0), complex);
    put(call, BB_SLOT_a, 0, givens.r);
    put(call, BB_SLOT_b, 0, givens.z);
    put(call, BB_SLOT_c, 0, givens.c);
    put(call, BB_SLOT_s, 0, givens.s);
}

static void make_modified_givens(const bb_call *call)
{
    double inputs[4], param[BB_PARAM_LENGTH];
    for (int i = 0; i < 4; i++)
        inputs[i] = get(call, BB_ROTMG_INPUTS[i], 0).re;
    bb_make_modified_givens(inputs, param);
    for (int i = 0; i < 3; i++)
        put(call, BB_ROTMG_INPUTS[i], 0, bb_complex(inputs[i], 0));
    for (int i = 0; i < BB_PARAM_LENGTH; i++)
        if (!isnan(param[i]))
            put(call, BB_SLOT_param, i, bb_complex(param[i], 0));
}

static bool run_directly(bb_call *call, bb_error *error)
{
    static void (*const by_form[])(const bb_call *) = {[BB_FORM_SOLVE] = solve,
                                                       [BB_FORM_IAMAX] = find_extreme,
                                                       [BB_FORM_ROTATE] = rotate,
                                                       [BB_FORM_GIVENS] = make_givens,
                                                       [BB_FORM_MODIFIED_GIVENS] =
                                                           make_modified_givens};
    /* In device pointer mode a script gives only the addresses of its scalars. Read them here. */
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++) {
        bb_type type = call->operand[slot].type;
        if (bb_slot_has(slot, BB_SLOT_IS_SCALAR) && call->data[slot])
            call->scalar[slot] = bb_decode(type, bb_load(type, call->data[slot], 0));
    }
    if (call->form.kind == BB_FORM_PRODUCT)
        return bb_reference_product(call, error);
    if (bb_form_is_factorization(call->form.kind))
        bb_reference_factorization(call);
    else
        by_form[call->form.kind](call);
    return true;
}

/* Runs `count` batch entries one by one, starting at `first`. `single` must be a call that is
 * resolved for their shape. It receives the addresses of each entry in turn. */
static bool run_batch_entries(const bb_call *call, bb_call *single, int64_t first, int64_t count,
                              bb_error *error)
{
    for (int64_t batch_index = first; batch_index < first + count; batch_index++) {
        for (int slot = 0; slot < BB_SLOT_COUNT; slot++) {
            if (!call->operand[slot].ld)
                continue;
            const bb_matrix *matrix = &call->operand[slot];
            single->operand[slot].batch_count = 0;
            single->operand[slot].stride = 0;
            if (bb_call_has_pointer_array(call, (bb_slot)slot))
                single->data[slot] = ((void **)call->data[slot])[batch_index];
            else if (call->data[slot])
                single->data[slot] = (char *)call->data[slot] +
                                     bb_elements_bytes(matrix->type, batch_index * matrix->stride);
        }
        if (!run_directly(single, error))
            return false;
    }
    return true;
}

static bool run_groups(const bb_call *call, bb_error *error)
{
    int64_t first = 0;
    for (int64_t group = 0; group < call->value[BB_KEY_group_count]; group++) {
        bb_call single = *call;
        bb_grouped_args_get(call->groups, group, &single);
        int64_t count = single.value[BB_KEY_group_size];
        single.value[BB_KEY_group_count] = 1;
        if (!bb_call_resolve(&single, error) ||
            !run_batch_entries(call, &single, first, count, error))
            return false;
        first += count;
    }
    return true;
}

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    (void)prepared, (void)call, (void)error;
    return true;
}

static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    (void)prepared;
    bb_call single = *call;
    if (bb_call_has_on_host(call, BB_SLOT_info))
        *(int32_t *)call->data[BB_SLOT_info] = 0;
    if (call->groups)
        return run_groups(call, error);
    if (call->pointer_arrays)
        return run_batch_entries(call, &single, 0, call->value[BB_KEY_batch], error);
    return run_directly(&single, error);
}

const bb_impl bb_reference_impl = {
    .name = "reference", .is_reference = true, .prepare = prepare, .run = run};
