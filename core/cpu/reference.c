/* The implementation "reference": each form of mathematics as plain loops over the accessor that
 * the check uses too. */
#include "core/impl.h"

static void multiply(const bb_call *call)
{
    const bb_form *form = &call->routine->form;
    bb_matrix left, right;
    bb_call_factors(call, &left, &right);
    bb_matrix before = bb_call_matrix(call, form->target);
    bb_matrix result = bb_call_matrix(call, bb_call_output(call));
    for (int64_t j = 0; j < result.columns; j++) {
        for (int64_t i = 0; i < result.rows; i++) {
            bb_sum sum = bb_dot(&left, &right, i, j, 0, 1);
            bb_number value = bb_multiply(call->scalar[form->alpha], bb_add(sum.high, sum.low));
            if (bb_call_reads_target(call))
                value = bb_add(value, bb_multiply(call->scalar[form->beta], bb_get(&before, i, j)));
            bb_put(&result, i, j, value);
        }
    }
}

static void transpose(bb_matrix *matrix)
{
    int64_t rows = matrix->rows;
    matrix->rows = matrix->columns;
    matrix->columns = rows;
    matrix->transposed = !matrix->transposed;
    if (matrix->structure != BB_GENERAL)
        matrix->structure = matrix->structure == BB_LOWER ? BB_UPPER : BB_LOWER;
}

static void solve(const bb_call *call)
{
    const bb_form *form = &call->routine->form;
    bb_matrix triangle = bb_call_matrix(call, form->left);
    bb_matrix x = bb_call_matrix(call, form->target);
    if (call->value[BB_KEY_side] == BB_SIDE_RIGHT) {
        transpose(&triangle);
        transpose(&x);
    }
    bool forward = triangle.structure == BB_LOWER;
    for (int64_t j = 0; j < x.columns; j++) {
        for (int64_t step = 0; step < x.rows; step++) {
            int64_t i = forward ? step : x.rows - 1 - step;
            bb_number rest = bb_multiply(call->scalar[form->alpha], bb_get(&x, i, j));
            for (int64_t l = forward ? 0 : i + 1; l < (forward ? i : x.rows); l++)
                rest = bb_add(rest,
                              bb_scale(bb_multiply(bb_get(&triangle, i, l), bb_get(&x, l, j)), -1));
            bb_put(&x, i, j, bb_multiply(rest, bb_reciprocal(bb_get(&triangle, i, i))));
        }
    }
}

static void find_largest(const bb_call *call)
{
    bb_matrix x = bb_call_matrix(call, call->routine->form.left);
    int64_t index = 0;
    double largest = -1;
    for (int64_t i = 0; i < x.rows; i++) {
        bb_number value = bb_get(&x, i, 0);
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

static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    (void)prepared, (void)error;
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
