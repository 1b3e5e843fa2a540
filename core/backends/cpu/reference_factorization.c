/* The reference's unblocked LU and QR factorizations, and the solves and inverses that use them. */
#include "core/backends/cpu/reference.h"

static const bb_number ONE = {1, 0};

static bb_number at(const bb_matrix *matrix, int64_t i, int64_t j)
{
    return bb_get(matrix, i, j, 0);
}

/* Subtracts a * b from element (i, j). */
static void subtract_product(const bb_matrix *matrix, int64_t i, int64_t j, bb_number a,
                             bb_number b)
{
    bb_put(matrix, i, j, 0, bb_add(at(matrix, i, j), bb_scale(bb_multiply(a, b), -1)));
}

static void swap_rows(const bb_matrix *matrix, int64_t first, int64_t second)
{
    for (int64_t j = 0; j < matrix->columns; j++) {
        bb_number saved = at(matrix, first, j);
        bb_put(matrix, first, j, 0, at(matrix, second, j));
        bb_put(matrix, second, j, 0, saved);
    }
}

static int64_t pivot_row(const bb_matrix *a, int64_t step)
{
    int64_t best = step;
    for (int64_t i = step; i < a->rows; i++)
        if (bb_magnitude(at(a, i, step)) > bb_magnitude(at(a, best, step)))
            best = i;
    return best;
}

/* Returns LAPACK's `info`: the 1-based index of the first zero on the diagonal, or 0 if none. */
static int64_t first_zero_pivot(const bb_matrix *a)
{
    for (int64_t i = 0; i < bb_min(a->rows, a->columns); i++)
        if (bb_equals(at(a, i, i), 0))
            return i + 1;
    return 0;
}

static void factor_lu(const bb_matrix *a, const bb_matrix *pivots)
{
    for (int64_t step = 0; step < a->rows; step++) {
        if (pivots->data) {
            int64_t best = pivot_row(a, step);
            bb_put(pivots, step, 0, 0, bb_complex((double)best + 1, 0));
            swap_rows(a, step, best);
        }
        for (int64_t i = step + 1; i < a->rows; i++) {
            if (bb_equals(at(a, step, step), 0))
                break;
            bb_put(a, i, step, 0, bb_multiply(at(a, i, step), bb_reciprocal(at(a, step, step))));
            for (int64_t j = step + 1; j < a->columns; j++)
                subtract_product(a, i, j, at(a, i, step), at(a, step, j));
        }
    }
}

static void solve_lu(const bb_matrix *a, const bb_matrix *pivots, int64_t op, const bb_matrix *x)
{
    bb_matrix lower = bb_triangle_of(*a, BB_LOWER, true),
              upper = bb_triangle_of(*a, BB_UPPER, false);
    if (op == BB_OP_N) {
        if (pivots->data) {
            for (int64_t i = 0; i < a->rows; i++)
                swap_rows(x, i, (int64_t)at(pivots, i, 0).re - 1);
        }
        bb_reference_solve(&lower, x, ONE);
        bb_reference_solve(&upper, x, ONE);
        return;
    }
    /* Transposing A = P L U reverses the order of the three steps. */
    bb_matrix (*apply_op)(bb_matrix) = op == BB_OP_C ? bb_adjoint : bb_transpose;
    bb_matrix op_upper = apply_op(upper), op_lower = apply_op(lower);
    bb_reference_solve(&op_upper, x, ONE);
    bb_reference_solve(&op_lower, x, ONE);
    if (pivots->data) {
        for (int64_t i = a->rows - 1; i >= 0; i--)
            swap_rows(x, i, (int64_t)at(pivots, i, 0).re - 1);
    }
}

/* Solves A X = I and returns `info`. getri is given the LU factors. matinv is given A itself, which
 * must not change, so it factors a copy. */
static int64_t invert(const bb_call *call)
{
    enum { MAX_ORDER = BB_MAX_MATINV_ORDER };
    bb_bits copy[MAX_ORDER * MAX_ORDER];
    int32_t swaps[MAX_ORDER];
    bb_matrix given = bb_call_matrix(call, BB_SLOT_A), a = given;
    bb_matrix pivots = bb_call_matrix(call, BB_SLOT_P), x = bb_call_matrix(call, call->form.target);
    if (!(call->form.traits & BB_FACTORED)) {
        a = (bb_matrix){copy, a.rows, a.rows, MAX_ORDER, .type = BB_CF64};
        pivots = (bb_matrix){swaps, a.rows, 1, MAX_ORDER, .type = BB_I32};
        for (int64_t i = 0; i < a.rows * a.rows; i++)
            bb_put(&a, i % a.rows, i / a.rows, 0, at(&given, i % a.rows, i / a.rows));
        factor_lu(&a, &pivots);
    }
    for (int64_t i = 0; i < x.rows * x.rows; i++)
        bb_put(&x, i % x.rows, i / x.rows, 0, bb_complex(i % x.rows == i / x.rows ? 1 : 0, 0));
    solve_lu(&a, &pivots, BB_OP_N, &x);
    return first_zero_pivot(&a);
}

/* Multiplies the columns of x, from column `first` on, by the adjoint of the Householder reflector
 * that is stored in column `step` of A. */
static void apply_reflector(const bb_matrix *a, int64_t step, bb_number tau, const bb_matrix *x,
                            int64_t first)
{
    bb_matrix vectors = bb_triangle_of(*a, BB_LOWER, true);
    for (int64_t j = first; j < x->columns; j++) {
        bb_number projection = {0, 0};
        for (int64_t i = step; i < a->rows; i++)
            projection =
                bb_add(projection, bb_multiply(bb_conjugate(at(&vectors, i, step)), at(x, i, j)));
        projection = bb_multiply(projection, bb_conjugate(tau));
        for (int64_t i = step; i < a->rows; i++)
            subtract_product(x, i, j, projection, at(&vectors, i, step));
    }
}

/* Householder QR. As in LAPACK, each diagonal element of R is real, and opposite in sign to the
 * element that it replaces. The reflectors are also applied to the right-hand sides `rhs`. Either
 * of `taus` and `rhs` may be absent. */
static void factor_qr(const bb_matrix *a, const bb_matrix *taus, const bb_matrix *rhs)
{
    for (int64_t step = 0; step < bb_min(a->rows, a->columns); step++) {
        bb_number diagonal = at(a, step, step), tau = {0, 0};
        double norm_below = 0;
        for (int64_t i = step + 1; i < a->rows; i++)
            norm_below = hypot(norm_below, bb_modulus(at(a, i, step)));
        if (norm_below > 0 || diagonal.im != 0) {
            double beta = -copysign(hypot(norm_below, bb_modulus(diagonal)), diagonal.re);
            bb_number scale = bb_reciprocal(bb_complex(diagonal.re - beta, diagonal.im));
            tau = bb_complex(1 - diagonal.re / beta, -diagonal.im / beta);
            for (int64_t i = step + 1; i < a->rows; i++)
                bb_put(a, i, step, 0, bb_multiply(at(a, i, step), scale));
            bb_put(a, step, step, 0, bb_complex(beta, 0));
        }
        if (taus->data)
            bb_put(taus, step, 0, 0, tau);
        apply_reflector(a, step, tau, a, step + 1);
        apply_reflector(a, step, tau, rhs, 0);
    }
}

static void store_info(const bb_call *call, bb_slot slot, int64_t info)
{
    bb_matrix matrix = bb_call_matrix(call, slot);
    if (matrix.data)
        bb_put(&matrix, 0, 0, 0, bb_complex((double)info, 0));
}

void bb_reference_factorization(const bb_call *call)
{
    bb_matrix a = bb_call_matrix(call, BB_SLOT_A), x = bb_call_matrix(call, call->form.target);
    bb_matrix pivots = bb_call_matrix(call, BB_SLOT_P), taus = bb_call_matrix(call, BB_SLOT_tau);
    int64_t info = 0;
    if (call->form.kind == BB_FORM_LU) {
        factor_lu(&a, &pivots);
        info = first_zero_pivot(&a);
    } else if (call->form.kind == BB_FORM_LU_SOLVE) {
        solve_lu(&a, &pivots, call->value[BB_KEY_trans], &x);
    } else if (call->form.kind == BB_FORM_INVERSE) {
        info = invert(call);
    } else if (call->form.kind == BB_FORM_QR) {
        factor_qr(&a, &taus, &(bb_matrix){0});
    } else {
        /* Least squares: solve R x = Q^H b in the first n rows. */
        factor_qr(&a, &taus, &x);
        a.rows = x.rows = a.columns;
        bb_matrix upper = bb_triangle_of(a, BB_UPPER, false);
        bb_reference_solve(&upper, &x, ONE);
        store_info(call, BB_SLOT_devinfo, first_zero_pivot(&a));
    }
    store_info(call, BB_SLOT_info, info);
}
