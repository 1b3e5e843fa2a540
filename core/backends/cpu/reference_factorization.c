/* LU and QR without blocks, and the solves and inverses that are made of them. */
#include "core/backends/cpu/reference.h"

static const bb_number ONE = {1, 0};

static bb_number at(const bb_matrix *matrix, int64_t i, int64_t j)
{
    return bb_get(matrix, i, j, 0);
}

static void subtract(const bb_matrix *matrix, int64_t i, int64_t j, bb_number a, bb_number b)
{
    bb_put(matrix, i, j, 0, bb_add(at(matrix, i, j), bb_scale(bb_multiply(a, b), -1)));
}

static void swap_rows(const bb_matrix *matrix, int64_t first, int64_t second)
{
    for (int64_t j = 0; j < matrix->columns; j++) {
        bb_number kept = at(matrix, first, j);
        bb_put(matrix, first, j, 0, at(matrix, second, j));
        bb_put(matrix, second, j, 0, kept);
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

/* Returns the first pivot that is zero, counted from 1, or 0. */
static int64_t first_zero(const bb_matrix *a)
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
        for (int64_t i = step + 1; i < a->rows && !bb_equals(at(a, step, step), 0); i++) {
            bb_put(a, i, step, 0, bb_multiply(at(a, i, step), bb_reciprocal(at(a, step, step))));
            for (int64_t j = step + 1; j < a->columns; j++)
                subtract(a, i, j, at(a, i, step), at(a, step, j));
        }
    }
}

static void solve_lu(const bb_matrix *a, const bb_matrix *pivots, int64_t op, const bb_matrix *x)
{
    bb_matrix lower = bb_triangle_of(*a, BB_LOWER, true),
              upper = bb_triangle_of(*a, BB_UPPER, false);
    bb_matrix (*turn)(bb_matrix) = op == BB_OP_C ? bb_adjoint : bb_transpose;
    bb_matrix first = op == BB_OP_N ? lower : turn(upper),
              second = op == BB_OP_N ? upper : turn(lower);
    for (int64_t i = 0; op == BB_OP_N && pivots->data && i < a->rows; i++)
        swap_rows(x, i, (int64_t)at(pivots, i, 0).re - 1);
    bb_reference_solve(&first, x, ONE);
    bb_reference_solve(&second, x, ONE);
    for (int64_t i = a->rows - 1; op != BB_OP_N && pivots->data && i >= 0; i--)
        swap_rows(x, i, (int64_t)at(pivots, i, 0).re - 1);
}

static int64_t invert(const bb_call *call)
{
    enum { MAX_EXACT_INTEGER = BB_MAX_MATINV_ORDER };
    bb_bits copy[MAX_EXACT_INTEGER * MAX_EXACT_INTEGER];
    int32_t swaps[MAX_EXACT_INTEGER];
    bb_matrix given = bb_call_matrix(call, BB_SLOT_A), a = given;
    bb_matrix pivots = bb_call_matrix(call, BB_SLOT_P), x = bb_call_matrix(call, call->form.target);
    if (!(call->form.traits & BB_FACTORED)) {
        a = (bb_matrix){copy, a.rows, a.rows, MAX_EXACT_INTEGER, .type = BB_CF64};
        pivots = (bb_matrix){swaps, a.rows, 1, MAX_EXACT_INTEGER, .type = BB_I32};
        for (int64_t i = 0; i < a.rows * a.rows; i++)
            bb_put(&a, i % a.rows, i / a.rows, 0, at(&given, i % a.rows, i / a.rows));
        factor_lu(&a, &pivots);
    }
    for (int64_t i = 0; i < x.rows * x.rows; i++)
        bb_put(&x, i % x.rows, i / x.rows, 0, bb_complex(i % x.rows == i / x.rows, 0));
    solve_lu(&a, &pivots, BB_OP_N, &x);
    return first_zero(&a);
}

/* Multiplies x, from column `first` on, by the adjoint of the reflector in column `ld` of A. */
static void reflect(const bb_matrix *a, int64_t step, bb_number tau, const bb_matrix *x,
                    int64_t first)
{
    bb_matrix vectors = bb_triangle_of(*a, BB_LOWER, true);
    for (int64_t j = first; j < x->columns; j++) {
        bb_number along = {0, 0};
        for (int64_t i = step; i < a->rows; i++)
            along = bb_add(along, bb_multiply(bb_conjugate(at(&vectors, i, step)), at(x, i, j)));
        along = bb_multiply(along, bb_conjugate(tau));
        for (int64_t i = step; i < a->rows; i++)
            subtract(x, i, j, along, at(&vectors, i, step));
    }
}

/* As LAPACK does, this makes the diagonal real, and opposite in sign to the element it replaces.
 * Either of `taus` and `sides` may be absent. */
static void factor_qr(const bb_matrix *a, const bb_matrix *taus, const bb_matrix *sides)
{
    for (int64_t step = 0; step < bb_min(a->rows, a->columns); step++) {
        bb_number head = at(a, step, step), tau = {0, 0};
        double tail = 0;
        for (int64_t i = step + 1; i < a->rows; i++)
            tail = hypot(tail, bb_modulus(at(a, i, step)));
        if (tail > 0 || head.im != 0) {
            double length = -copysign(hypot(tail, bb_modulus(head)), head.re);
            bb_number scale = bb_reciprocal(bb_complex(head.re - length, head.im));
            tau = bb_complex(1 - head.re / length, -head.im / length);
            for (int64_t i = step + 1; i < a->rows; i++)
                bb_put(a, i, step, 0, bb_multiply(at(a, i, step), scale));
            bb_put(a, step, step, 0, bb_complex(length, 0));
        }
        if (taus->data)
            bb_put(taus, step, 0, 0, tau);
        reflect(a, step, tau, a, step + 1);
        reflect(a, step, tau, sides, 0);
    }
}

static void report(const bb_call *call, bb_slot slot, int64_t info)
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
        info = first_zero(&a);
    } else if (call->form.kind == BB_FORM_LU_SOLVE) {
        solve_lu(&a, &pivots, call->value[BB_KEY_trans], &x);
    } else if (call->form.kind == BB_FORM_INVERSE) {
        info = invert(call);
    } else if (call->form.kind == BB_FORM_QR) {
        factor_qr(&a, &taus, &(bb_matrix){0});
    } else {
        factor_qr(&a, &taus, &x);
        a.rows = x.rows = a.columns;
        bb_matrix upper = bb_triangle_of(a, BB_UPPER, false);
        bb_reference_solve(&upper, &x, ONE);
        report(call, BB_SLOT_devinfo, first_zero(&a));
    }
    report(call, BB_SLOT_info, info);
}
