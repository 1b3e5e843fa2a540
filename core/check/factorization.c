/* Factorisations, inverses and their solves, which are judged by multiplying back. The matrices
 * have a norm near 2 and a small condition number, so one absolute tolerance serves them all. */
#include "core/check/checkers.h"
#include "core/check/compare.h"
#include "core/check/tolerance.h"
#include "core/fixture/inputs.h"

/* A matrix of double precision for each member, shaped as an operand is. */
static bb_matrix wide_like(const bb_matrix *model)
{
    return (bb_matrix){.rows = model->rows,
                       .columns = model->columns,
                       .ld = bb_max(1, model->rows),
                       .batch_count = model->batch_count,
                       .stride = model->batch_count ? model->rows * model->columns : 0,
                       .type = bb_is_complex(model->type) ? BB_CF64 : BB_F64};
}

static const bb_matrix *scratch_model(const bb_call *call)
{
    return &call->operand[call->form.kind == BB_FORM_LEAST_SQUARES ? BB_SLOT_C : BB_SLOT_A];
}

double bb_factorization_scratch(const bb_call *call)
{
    return (bb_stored_count(scratch_model(call)) + 1) * sizeof(bb_bits);
}

static bb_matrix scratch_matrix(const bb_check_pass *pass)
{
    const bb_call *call = pass->call;
    bb_matrix matrix = wide_like(scratch_model(call));
    double used =
        bb_compare_scratch(&call->operand[bb_call_output(call)], bb_call_inner_dimension(call));
    matrix.data = (char *)pass->fixture->scratch + (size_t)used;
    return matrix;
}

static bb_operand original(const bb_check_pass *pass, bb_slot slot)
{
    bb_operand operand = bb_fixture_operand(pass->fixture, slot);
    operand.overwritten = bb_call_writes(pass->call, slot);
    return operand;
}

static bb_matrix current(const bb_check_pass *pass, bb_slot slot)
{
    return bb_call_matrix(&pass->fixture->call, slot);
}

static bool multiply(bb_check_pass *pass, bb_product product, bb_matrix pivots)
{
    bb_multiply_job job = {product, pivots};
    return bb_pass_job(pass, BB_SLOT_P, BB_JOB_multiply, &job,
                       (int64_t)bb_stored_count(&product.result));
}

/* The matrix that A and P stand for. */
static bool multiply_factors(bb_check_pass *pass, bb_matrix whole)
{
    bb_matrix factors = current(pass, BB_SLOT_A);
    bb_product product = {.left.matrix = bb_triangle_of(factors, BB_LOWER, true),
                          .right.matrix = bb_triangle_of(factors, BB_UPPER, false),
                          .result = whole};
    return multiply(pass, product, current(pass, BB_SLOT_P));
}

/* Holds left times right against `wanted`, which is absent for zeros. */
static bool judge(bb_check_pass *pass, bb_operand left, bb_matrix right, const bb_operand *wanted)
{
    bb_slot slot = bb_call_output(pass->call);
    bb_product product = {.left = left,
                          .right.matrix = right,
                          .result = current(pass, slot),
                          .alpha = {1, 0},
                          .residual = true};
    product.result.rows = left.matrix.rows;
    product.tolerance.absolute = bb_tolerance_of_factorization(pass->call);
    if (wanted) {
        product.before = *wanted;
        product.beta.re = -1;
    }
    return bb_pass_compare_other(pass, slot, &product);
}

static bool judge_equal_to_input(bb_check_pass *pass, bb_matrix whole)
{
    bb_operand input = original(pass, BB_SLOT_A);
    return judge(pass, (bb_operand){whole}, bb_identity(whole.columns, whole.columns), &input);
}

/* Without pivoting, the factors of these matrices would multiply back well enough, but be large. */
static bool judge_growth(bb_check_pass *pass)
{
    double largest = pass->found[BB_SLOT_A].largest;
    return largest < 4 ||
           bb_fail(pass->error, BB_WRONG,
                   "rounding pass: A has grown to %.3g, so its pivots are not the largest",
                   largest);
}

static bool judge_qr(bb_check_pass *pass, bb_matrix whole)
{
    bb_reflect_job job = {current(pass, BB_SLOT_A), current(pass, BB_SLOT_tau), whole,
                          bb_tolerance_of_factorization(pass->call)};
    int64_t columns = whole.rows > 0 ? whole.columns * bb_batch_count(&whole) : 0;
    return bb_pass_job(pass, BB_SLOT_tau, BB_JOB_reflect, &job, columns) &&
           judge_equal_to_input(pass, whole);
}

static bool judge_solution(bb_check_pass *pass, bb_matrix whole)
{
    bb_operand matrix = original(pass, BB_SLOT_A), sides = original(pass, pass->form->target);
    if (pass->form->traits & BB_FACTORED) {
        if (!multiply_factors(pass, whole))
            return false;
        int64_t op = pass->call->value[BB_KEY_trans];
        matrix = (bb_operand){op == BB_OP_N   ? whole
                              : op == BB_OP_T ? bb_transpose(whole)
                                              : bb_adjoint(whole)};
    }
    if (pass->form->kind == BB_FORM_INVERSE)
        sides = (bb_operand){bb_identity(whole.rows, whole.rows)};
    return judge(pass, matrix, current(pass, pass->form->target), &sides);
}

/* The residual of a least-squares solution is orthogonal to the columns of A. */
static bool judge_least_squares(bb_check_pass *pass, bb_matrix residual)
{
    bb_product product = {.left = original(pass, BB_SLOT_A),
                          .right.matrix = current(pass, BB_SLOT_C),
                          .before = original(pass, BB_SLOT_C),
                          .result = residual,
                          .beta = {-1, 0}};
    product.right.matrix.rows = product.left.matrix.columns;
    bb_operand adjoint = product.left;
    adjoint.matrix = bb_adjoint(adjoint.matrix);
    return multiply(pass, product, (bb_matrix){0}) && judge(pass, adjoint, residual, NULL);
}

/* A library that has nothing to do need not report on each member. */
static bool judge_info(bb_check_pass *pass, bb_slot slot)
{
    bb_product zeros = {.result = current(pass, slot)};
    bool idle = bb_span(&pass->call->operand[BB_SLOT_A]) == 0 ||
                bb_span(&pass->call->operand[pass->form->target]) == 0;
    return !zeros.result.data || idle || bb_pass_compare_other(pass, slot, &zeros);
}

bool bb_check_factorization(bb_check_pass *pass)
{
    bb_pass_begin(pass, BB_PASS_ROUNDING, 0);
    for (const bb_argument *argument = pass->call->routine->arguments; argument->name; argument++)
        if (argument->kind == BB_ARG_IN || argument->kind == BB_ARG_INOUT)
            bb_pass_set_pattern(pass, (bb_slot)argument->id, BB_UNIFORM, 1);
    bb_adapt_patterns(pass->call, pass->pattern);
    if (!bb_pass_run(pass) || !judge_info(pass, BB_SLOT_info) || !judge_info(pass, BB_SLOT_devinfo))
        return false;
    bb_matrix scratch = scratch_matrix(pass);
    switch (pass->form->kind) {
    case BB_FORM_LU:
        return multiply_factors(pass, scratch) && judge_equal_to_input(pass, scratch) &&
               judge_growth(pass);
    case BB_FORM_QR:
        return judge_qr(pass, scratch);
    case BB_FORM_LEAST_SQUARES:
        return judge_least_squares(pass, scratch);
    default:
        return judge_solution(pass, scratch);
    }
}
