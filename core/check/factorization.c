/* Checks factorisations, inverses and their solves by multiplying back. The input matrices have a
 * norm near 2 and a small condition number, so one absolute tolerance is right for all of them. */
#include "core/check/checkers.h"
#include "core/check/compare.h"
#include "core/check/tolerance.h"
#include "core/fixture/inputs.h"

/* Describes a dense matrix in double precision, with an operand's shape and batch count. */
static bb_matrix double_matrix_like(const bb_matrix *model)
{
    return (bb_matrix){.rows = model->rows,
                       .columns = model->columns,
                       .ld = bb_max(1, model->rows),
                       .batch_count = model->batch_count,
                       .stride = model->batch_count ? model->rows * model->columns : 0,
                       .type = bb_is_complex(model->type) ? BB_CF64 : BB_F64};
}

/* Returns the operand whose shape the scratch matrix has. */
static const bb_matrix *scratch_model(const bb_call *call)
{
    return &call->operand[call->form.kind == BB_FORM_LEAST_SQUARES ? BB_SLOT_C : BB_SLOT_A];
}

double bb_factorization_scratch(const bb_call *call)
{
    return (bb_stored_count(scratch_model(call)) + 1) * sizeof(bb_bits);
}

/* The matrix comes after the scratch memory that comparisons use. */
static bb_matrix scratch_matrix(const bb_check_pass *pass)
{
    const bb_call *call = pass->call;
    bb_matrix matrix = double_matrix_like(scratch_model(call));
    double compare_bytes =
        bb_compare_scratch(&call->operand[bb_call_output(call)], bb_call_inner_dimension(call));
    matrix.data = (char *)pass->fixture->scratch + (size_t)compare_bytes;
    return matrix;
}

static bb_operand before_call(const bb_check_pass *pass, bb_slot slot)
{
    bb_operand operand = bb_fixture_operand(pass->fixture, slot);
    operand.overwritten = bb_call_writes(pass->call, slot);
    return operand;
}

static bb_matrix after_call(const bb_check_pass *pass, bb_slot slot)
{
    return bb_call_matrix(&pass->fixture->call, slot);
}

/* Writes a product to its result matrix. If there are pivots, this also undoes their row swaps and
 * checks that they are in range. */
static bool multiply(bb_check_pass *pass, bb_product product, bb_matrix pivots)
{
    bb_multiply_job job = {product, pivots};
    return bb_pass_job(pass, BB_SLOT_P, BB_JOB_multiply, &job,
                       (int64_t)bb_stored_count(&product.result));
}

/* Reconstructs the matrix whose LU factors are in A and whose pivots are in P. */
static bool multiply_lu_factors(bb_check_pass *pass, bb_matrix reconstructed)
{
    bb_matrix factors = after_call(pass, BB_SLOT_A);
    bb_product product = {.left.matrix = bb_triangle_of(factors, BB_LOWER, true),
                          .right.matrix = bb_triangle_of(factors, BB_UPPER, false),
                          .result = reconstructed};
    return multiply(pass, product, after_call(pass, BB_SLOT_P));
}

/* Compares left times right with `expected`, or with zeros if that is NULL. */
static bool compare_multiplied(bb_check_pass *pass, bb_operand left, bb_matrix right,
                               const bb_operand *expected)
{
    bb_slot slot = bb_call_output(pass->call);
    bb_product product = {.left = left,
                          .right.matrix = right,
                          .result = after_call(pass, slot),
                          .alpha = {1, 0},
                          .residual = true};
    product.result.rows = left.matrix.rows;
    product.tolerance.absolute = bb_tolerance_of_factorization(pass->call, pass->fixture->prepared);
    if (expected) {
        product.before = *expected;
        product.beta.re = -1;
    }
    return bb_pass_compare_output(pass, slot, &product);
}

static bool compare_with_input(bb_check_pass *pass, bb_matrix reconstructed)
{
    bb_operand input = before_call(pass, BB_SLOT_A);
    return compare_multiplied(pass, (bb_operand){reconstructed},
                              bb_identity(reconstructed.columns, reconstructed.columns), &input);
}

/* If the library did not pivot, the factors of these matrices would still multiply back well
 * enough. But they would have large elements. */
static bool check_growth(bb_check_pass *pass)
{
    double largest = pass->inspection[BB_SLOT_A].largest;
    if (largest < 4)
        return true;
    return bb_fail(pass->error, BB_WRONG,
                   "rounding pass: A has grown to %.3g, so its pivots are not the largest",
                   largest);
}

static bool check_lu(bb_check_pass *pass, bb_matrix reconstructed)
{
    if (!multiply_lu_factors(pass, reconstructed) || !compare_with_input(pass, reconstructed))
        return false;
    return check_growth(pass);
}

static bool check_qr(bb_check_pass *pass, bb_matrix reconstructed)
{
    bb_reflect_job job = {after_call(pass, BB_SLOT_A), after_call(pass, BB_SLOT_tau), reconstructed,
                          bb_tolerance_of_factorization(pass->call, pass->fixture->prepared)};
    int64_t columns =
        reconstructed.rows > 0 ? reconstructed.columns * bb_batch_count(&reconstructed) : 0;
    if (!bb_pass_job(pass, BB_SLOT_tau, BB_JOB_reflect, &job, columns))
        return false;
    return compare_with_input(pass, reconstructed);
}

static bb_matrix apply_op(bb_matrix matrix, int64_t op)
{
    if (op == BB_OP_N)
        return matrix;
    return op == BB_OP_T ? bb_transpose(matrix) : bb_adjoint(matrix);
}

/* The matrix times the solution must give the right-hand sides. For an inverse, those are the
 * identity. */
static bool check_solution(bb_check_pass *pass, bb_matrix reconstructed)
{
    bb_operand matrix = before_call(pass, BB_SLOT_A);
    bb_operand right_hand_sides = before_call(pass, pass->form->target);
    if (pass->form->traits & BB_FACTORED) {
        if (!multiply_lu_factors(pass, reconstructed))
            return false;
        matrix = (bb_operand){apply_op(reconstructed, pass->call->value[BB_KEY_trans])};
    }
    if (pass->form->kind == BB_FORM_INVERSE)
        right_hand_sides = (bb_operand){bb_identity(reconstructed.rows, reconstructed.rows)};
    return compare_multiplied(pass, matrix, after_call(pass, pass->form->target),
                              &right_hand_sides);
}

/* The residual of a least-squares solution is orthogonal to the columns of A. */
static bool check_least_squares(bb_check_pass *pass, bb_matrix residual)
{
    bb_product product = {.left = before_call(pass, BB_SLOT_A),
                          .right.matrix = after_call(pass, BB_SLOT_C),
                          .before = before_call(pass, BB_SLOT_C),
                          .result = residual,
                          .beta = {-1, 0}};
    product.right.matrix.rows = product.left.matrix.columns;
    bb_operand adjoint = product.left;
    adjoint.matrix = bb_adjoint(adjoint.matrix);
    if (!multiply(pass, product, (bb_matrix){0}))
        return false;
    return compare_multiplied(pass, adjoint, residual, NULL);
}

/* `info` must be 0 for every batch entry. For an empty problem, a library need not write it. */
static bool check_info(bb_check_pass *pass, bb_slot slot)
{
    bb_product zeros = {.result = after_call(pass, slot)};
    bool is_empty = bb_span(&pass->call->operand[BB_SLOT_A]) == 0 ||
                    bb_span(&pass->call->operand[pass->form->target]) == 0;
    if (!zeros.result.data || is_empty)
        return true;
    return bb_pass_compare_output(pass, slot, &zeros);
}

bool bb_check_factorization(bb_check_pass *pass)
{
    bb_pass_begin(pass, BB_PASS_ROUNDING, 0);
    for (const bb_argument *argument = pass->call->routine->arguments; argument->name; argument++)
        if (argument->kind == BB_ARG_IN || argument->kind == BB_ARG_INOUT)
            bb_pass_set_pattern(pass, (bb_slot)argument->id, BB_UNIFORM, 1);
    bb_adapt_patterns(pass->call, pass->pattern);
    if (!bb_pass_run(pass))
        return false;
    if (!check_info(pass, BB_SLOT_info) || !check_info(pass, BB_SLOT_devinfo))
        return false;
    bb_matrix scratch = scratch_matrix(pass);
    switch (pass->form->kind) {
    case BB_FORM_LU:
        return check_lu(pass, scratch);
    case BB_FORM_QR:
        return check_qr(pass, scratch);
    case BB_FORM_LEAST_SQUARES:
        return check_least_squares(pass, scratch);
    default:
        return check_solution(pass, scratch);
    }
}
