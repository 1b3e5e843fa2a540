/* The implementation "reference": each form of mathematics as plain loops over the accessor that
 * the check uses too. */
#include "core/fusion.h"
#include "core/impl.h"

enum { MOST_BLOCK = 32 };

/* What a call's elements add up to, beside themselves. */
typedef struct {
    double largest_input, largest_result;
    double row_sums[MOST_BLOCK];
} totals;

static void put_real(const bb_matrix *matrix, int64_t i, int64_t j, int64_t member, double value)
{
    if (matrix->data)
        bb_put(matrix, i, j, member, bb_complex(value, 0));
}

/* An element of the result, before its scales. Writes the auxiliary output on the way. */
static bb_number element(const bb_product *product, bool adds, int64_t i, int64_t j, int64_t member,
                         totals *total)
{
    const bb_fusion *fusion = &product->fusion;
    bb_sum sum = bb_dot(product, i, j, member, 0, 1);
    bb_number value = bb_multiply(product->alpha, bb_add(sum.high, sum.low));
    if (adds) {
        bb_number factor = bb_scale(product->beta, bb_scale_at(&fusion->before_scale, 0, 0, 0));
        value = bb_add(value, bb_multiply(factor, bb_get(&product->before.matrix, i, j, member)));
    }
    value.re += bb_bias_at(fusion, i, member);
    if (bb_writes_aux(fusion))
        put_real(&fusion->aux, i, j, member, value.re * bb_scale_at(&fusion->aux_scale, 0, 0, 0));
    total->largest_input = fmax(total->largest_input, fabs(value.re));
    value.re = bb_activate(fusion, value.re, i, j, member);
    total->largest_result = fmax(total->largest_result, fabs(value.re));
    return value;
}

/* NVIDIA's rule: the largest element over the type's, rounded up if it must be a power of two. */
static double block_scale(const bb_product *product, double largest)
{
    bb_type type = product->fusion.block_scales.type;
    double wanted = (float)(largest / bb_largest(product->result.type));
    double nearest = bb_round(type, bb_complex(wanted, 0)).re;
    return type == BB_UE8M0 && nearest < wanted ? 2 * nearest : nearest;
}

/* Rows `first` to before `end` of column j, which are one block if the result has block scales. */
static void write_block(const bb_product *product, bool adds, int64_t first, int64_t end, int64_t j,
                        int64_t member, totals *total)
{
    const bb_matrix *scales = &product->fusion.block_scales;
    bb_number values[MOST_BLOCK];
    double largest = 0;
    for (int64_t i = first; i < end; i++) {
        bb_number *value = &values[i - first];
        *value = element(product, adds, i, j, member, total);
        total->row_sums[i - first] += value->re;
        value->re *= bb_scale_at(&product->fusion.result_scale, 0, 0, 0);
        largest = fmax(largest, fabs(value->re));
    }
    double scale = scales->data ? block_scale(product, largest) : 1;
    put_real(scales, first >> scales->row_shift, j, member, scale);
    for (int64_t i = first; i < end; i++)
        bb_put(&product->result, i, j, member,
               bb_scale(values[i - first], scale > 0 ? 1 / scale : 0));
}

static void write_product(const bb_product *product, bool adds, const bb_matrix *row_sums,
                          totals *total)
{
    const bb_matrix *result = &product->result, *scales = &product->fusion.block_scales;
    int64_t block = scales->data ? 1 << scales->row_shift : MOST_BLOCK;
    for (int64_t member = 0; member < bb_members(result); member++) {
        for (int64_t first = 0; first < result->rows; first += block) {
            int64_t end = bb_min(first + block, result->rows);
            memset(total->row_sums, 0, sizeof total->row_sums);
            for (int64_t j = 0; j < result->columns; j++)
                write_block(product, adds, first, end, j, member, total);
            for (int64_t i = first; i < end; i++)
                put_real(row_sums, i, 0, member, total->row_sums[i - first]);
        }
    }
}

static void multiply(const bb_call *call)
{
    bb_bias_use bias = bb_epilogue_of(call).bias;
    bb_matrix none = {0}, gradient = bb_call_matrix(call, BB_SLOT_bias);
    bb_matrix amax = bb_call_matrix(call, BB_SLOT_amaxD);
    bb_matrix aux_amax = bb_call_matrix(call, BB_SLOT_amaxAux);
    bb_product product = bb_call_product(call);
    totals total = {0};
    write_product(&product, bb_call_reads_target(call),
                  bias == BB_BIAS_SUMS_RESULT ? &gradient : &none, &total);
    put_real(&amax, 0, 0, 0, total.largest_result);
    put_real(&aux_amax, 0, 0, 0, total.largest_input);
    if (bias > BB_BIAS_SUMS_RESULT) {
        product = bb_bias_gradient(call);
        write_product(&product, false, &none, &total);
    }
}

static void solve(const bb_call *call)
{
    const bb_form *form = &call->routine->form;
    bb_matrix triangle = bb_call_matrix(call, form->left);
    bb_matrix x = bb_call_matrix(call, form->target);
    if (call->value[BB_KEY_side] == BB_SIDE_RIGHT) {
        triangle = bb_transpose(triangle);
        x = bb_transpose(x);
    }
    bool forward = triangle.structure == BB_LOWER;
    for (int64_t j = 0; j < x.columns; j++) {
        for (int64_t step = 0; step < x.rows; step++) {
            int64_t i = forward ? step : x.rows - 1 - step;
            bb_number rest = bb_multiply(call->scalar[form->alpha], bb_get(&x, i, j, 0));
            for (int64_t l = forward ? 0 : i + 1; l < (forward ? i : x.rows); l++)
                rest = bb_add(
                    rest,
                    bb_scale(bb_multiply(bb_get(&triangle, i, l, 0), bb_get(&x, l, j, 0)), -1));
            bb_put(&x, i, j, 0, bb_multiply(rest, bb_reciprocal(bb_get(&triangle, i, i, 0))));
        }
    }
}

static void find_largest(const bb_call *call)
{
    bb_matrix x = bb_call_matrix(call, call->routine->form.left);
    int64_t index = 0;
    double largest = -1;
    for (int64_t i = 0; i < x.rows; i++) {
        bb_number value = bb_get(&x, i, 0, 0);
        if (fabs(value.re) + fabs(value.im) > largest) {
            largest = fabs(value.re) + fabs(value.im);
            index = i + 1;
        }
    }
    bb_call_store_index(call, index);
}

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    (void)prepared, (void)call, (void)error;
    return true;
}

static bool run(bb_prepared *prepared, const bb_call *given, bb_error *error)
{
    (void)prepared, (void)error;
    /* In device pointer mode, a script's scalars are known by their addresses alone. */
    bb_call made = *given, *call = &made;
    bb_type type = bb_scale_type(call->value);
    for (int slot = BB_SLOT_alpha; slot <= BB_SLOT_beta; slot++)
        call->scalar[slot] = bb_decode(type, bb_load(type, call->data[slot], 0));
    switch (call->routine->form.kind) {
    case BB_FORM_PRODUCT:
        multiply(call);
        break;
    case BB_FORM_SOLVE:
        solve(call);
        break;
    case BB_FORM_LARGEST:
        find_largest(call);
        break;
    }
    return true;
}

const bb_impl bb_reference_impl = {"reference", true, prepare, run, NULL};
