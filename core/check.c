#include "core/check.h"

#include <inttypes.h>

#include "core/compare.h"
#include "core/tolerance.h"

enum {
    MOST_EXACT_ROUNDS = 16,
    ROUNDING = MOST_EXACT_ROUNDS + 1, /* the round of the rounding pass; timing has round 0 */
    TILE = 64,
};

typedef struct {
    bb_rig *rig;
    const bb_call *call;
    const bb_form *form;
    bb_error *error;
    double worst_ratio;

    /* One trial. An operand with no pattern of its own gets poison. */
    int round;
    bb_pattern pattern[BB_SLOT_COUNT];
    bb_findings output;
} checker;

static bool is_exact(const checker *check)
{
    return check->round != ROUNDING;
}

static const char *pass_name(const checker *check)
{
    return is_exact(check) ? "exact pass" : "rounding pass";
}

static void begin_trial(checker *check, int round)
{
    check->round = round;
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        check->pattern[slot] = (bb_pattern){.kind = BB_POISON};
}

static bb_pattern *give(checker *check, bb_slot slot, bb_pattern_kind kind, double amplitude)
{
    check->pattern[slot] = (bb_pattern){
        .kind = kind, .key = bb_rig_key(check->rig, check->round, slot), .amplitude = amplitude};
    return &check->pattern[slot];
}

/* Libraries take other paths for a scalar of 0 or 1, so those stay. Any other becomes a small
 * whole number, imaginary if it was complex. */
static bb_number exact_scalar(bb_number scalar, double other)
{
    if (bb_equals(scalar, 0) || bb_equals(scalar, 1))
        return scalar;
    return scalar.im != 0 ? bb_complex(0, other) : bb_complex(other, 0);
}

/* Fills the operands, makes the call, and sees that it changed nothing but its output. */
static bool run_trial(checker *check)
{
    bb_rig *rig = check->rig;
    bb_number alpha = check->call->scalar[BB_SLOT_alpha];
    bb_number beta = check->call->scalar[BB_SLOT_beta];
    if (is_exact(check)) {
        alpha = exact_scalar(alpha, -1);
        beta = exact_scalar(beta, 2);
    }
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (!bb_rig_fill(rig, (bb_slot)slot, check->pattern[slot], check->error))
            return false;
    if (!bb_rig_set_scalars(rig, 0, alpha, beta, check->error) ||
        !bb_rig_call(rig, 0, check->error))
        return false;
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++) {
        bb_findings findings;
        if (!bb_rig_inspect(rig, (bb_slot)slot, &findings, check->error))
            return false;
        if (slot == (int)bb_call_output(check->call))
            check->output = findings;
    }
    return true;
}

static bool report(checker *check, const bb_product *product, const bb_findings *findings)
{
    bb_slot slot = bb_call_output(check->call);
    check->worst_ratio = fmax(check->worst_ratio, findings->worst_ratio);
    if (findings->faults == 0 && check->output.nonfinite == 0)
        return true;
    if (findings->faults == 0)
        return bb_fail(check->error, BB_WRONG, "%s: %" PRIu64 " elements of %s are not finite",
                       pass_name(check), check->output.nonfinite, bb_slot_names[slot]);
    const bb_fault *fault = &findings->fault;
    bool complex = bb_is_complex(product->result.type);
    char within[48] = "";
    if (!is_exact(check))
        bb_print(within, sizeof within, " within %.2g", fault->tolerance);
    return bb_fail(check->error, BB_WRONG, "%s: %s%s is %s, not %s%s (%" PRIu64 " wrong)",
                   pass_name(check), product->residual ? "multiplied back, " : "",
                   bb_element_name(&product->result, slot, fault->row, fault->column).text,
                   bb_number_text(fault->got, complex).text,
                   bb_number_text(fault->expected, complex).text, within, findings->faults);
}

static bool is_small(const bb_product *product)
{
    return bb_compare_is_small(product->result.rows, product->result.columns,
                               product->left.matrix.columns);
}

static bool judge(checker *check, bb_product *product)
{
    bb_findings findings;
    if (!is_exact(check))
        product->tolerance =
            bb_tolerance_of(check->call, &check->rig->prepared, product->left.matrix.columns);
    bool compared = is_exact(check) && !is_small(product)
                        ? bb_compare_signs(check->rig, product, &findings, check->error)
                        : bb_compare_grid(check->rig, product, &findings, check->error);
    return compared && report(check, product, &findings);
}

/* Products */

static bool try_product(checker *check)
{
    if (!run_trial(check))
        return false;
    const bb_form *form = check->form;
    const bb_call *made = &check->rig->call[0];
    bb_product product = {.left.pattern = check->pattern[form->left],
                          .right.pattern = check->pattern[form->right],
                          .before = bb_rig_operand(check->rig, form->target),
                          .result = bb_call_matrix(made, bb_call_output(made)),
                          .alpha = made->scalar[form->alpha],
                          .beta = made->scalar[form->beta]};
    bb_call_factors(made, &product.left.matrix, &product.right.matrix);
    return judge(check, &product);
}

/* A sum may have only so many non-zero terms, so the terms are dealt out into classes. Each
 * element of the result gets one class, by its column and then by its row, so that a tile holds as
 * many classes as it can. A result with fewer elements than classes takes further rounds. */
static bool exact_product(checker *check, int64_t rows, int64_t columns, int64_t depth)
{
    int64_t classes = bb_max(1, bb_divide_up(depth, bb_exact_terms(check->call)));
    int64_t by_column = bb_min(bb_min(classes, columns), bb_max(TILE, bb_divide_up(classes, rows)));
    int64_t by_row = bb_divide_up(classes, by_column);
    int64_t rounds = bb_min(bb_divide_up(by_row, rows), MOST_EXACT_ROUNDS);
    for (int round = 0; round < rounds; round++) {
        begin_trial(check, 1 + round);
        give(check, check->form->left, BB_SIGNS, 1)->thinning =
            (bb_thinning){by_row, by_column, round * rows, true};
        give(check, check->form->right, BB_SIGNS, 1)->thinning =
            (bb_thinning){by_column, 1, 0, false};
        if (bb_call_reads_target(check->call))
            give(check, check->form->target, BB_SIGNS, 1);
        if (!try_product(check))
            return false;
    }
    return true;
}

/* The largest amplitude, up to the type's usual one, that does not exceed `limit`. */
static double amplitude_within(bb_type type, double limit)
{
    return bb_is_integer(type) ? fmax(1, fmin(127, limit)) : fmin(1, limit);
}

/* Data is scaled down where the result would otherwise overflow or saturate, and hide its errors.
 * A sum of k products of amplitude a stays below 3 sqrt(k) a^2, which is nine deviations. */
static bool rounding_product(checker *check, int64_t depth)
{
    const bb_call *call = check->call;
    const bb_form *form = check->form;
    double room = bb_largest((bb_type)call->value[BB_KEY_outtype]) / 2;
    double sum_room =
        fmin(room / bb_modulus(call->scalar[form->alpha]), bb_largest(bb_sum_type(call->value)));
    double product_limit = sum_room / (3 * sqrt((double)bb_max(1, depth)));
    double limit = form->right ? sqrt(product_limit) : product_limit;
    begin_trial(check, ROUNDING);
    give(check, form->left, BB_UNIFORM, amplitude_within(call->operand[form->left].type, limit));
    give(check, form->right, BB_UNIFORM, amplitude_within(call->operand[form->right].type, limit));
    if (bb_call_reads_target(call))
        give(check, form->target, BB_UNIFORM,
             amplitude_within(call->operand[form->target].type,
                              room / bb_modulus(call->scalar[form->beta])));
    return try_product(check);
}

/* Solves */

/* With a known inverse the solution is a product, all of which can be checked. Otherwise it is
 * multiplied back. */
static bool try_solve(checker *check)
{
    if (!run_trial(check))
        return false;
    const bb_call *made = &check->rig->call[0];
    bb_operand triangle = bb_rig_operand(check->rig, check->form->left);
    bb_operand sides = bb_rig_operand(check->rig, check->form->target);
    bool left = made->value[BB_KEY_side] == BB_SIDE_LEFT;
    bb_product product = {.left = left ? triangle : sides,
                          .right = left ? sides : triangle,
                          .before = sides,
                          .result = sides.matrix,
                          .alpha = made->scalar[check->form->alpha]};
    if (is_exact(check) && !is_small(&product)) {
        (left ? &product.left : &product.right)->pattern.kind = BB_SOLVABLE_INVERSE;
    } else {
        product.residual = true;
        product.beta = bb_scale(product.alpha, -1);
        product.alpha = bb_complex(1, 0);
    }
    return judge(check, &product);
}

static bool check_solve(checker *check, int64_t order)
{
    const bb_form *form = check->form;
    for (int half = 0; half < 2; half++) {
        /* Both halves need the same key, to split the indices in the same way. */
        begin_trial(check, 1);
        give(check, form->left, BB_SOLVABLE, 1)->half = half;
        give(check, form->target, BB_SIGNS, 1);
        if (!try_solve(check))
            return false;
    }
    double room = bb_largest(check->call->operand[form->target].type) / 16;
    begin_trial(check, ROUNDING);
    give(check, form->left, BB_UNIFORM, 1 / sqrt((double)bb_max(1, order)))->diagonal_spread = 1;
    give(check, form->target, BB_UNIFORM,
         fmin(1, room / bb_modulus(check->call->scalar[form->alpha])));
    return try_solve(check);
}

/* The largest element */

static void plant(bb_pattern *pattern, int64_t row, bb_number value)
{
    pattern->plant_row[pattern->plants] = row;
    pattern->plant_value[pattern->plants++] = value;
}

static bool try_largest(checker *check, int64_t winner)
{
    int64_t expected = check->call->operand[check->form->left].rows > 0 ? winner + 1 : 0;
    int64_t index;
    if (!run_trial(check) || !bb_rig_index(check->rig, &index, check->error))
        return false;
    return index == expected ||
           bb_fail(check->error, BB_WRONG, "%s: the index is %" PRId64 ", not %" PRId64,
                   pass_name(check), index, expected);
}

static bool check_largest(checker *check)
{
    bb_slot slot = check->form->left;
    const bb_matrix *x = &check->call->operand[slot];
    int64_t length = bb_max(1, x->rows);
    int64_t place[3];
    for (int i = 0; i < 3; i++)
        place[i] = (int64_t)(bb_hash(bb_rig_key(check->rig, 1, BB_SLOT_result), (uint64_t)i) %
                             (uint64_t)length);

    /* A tie, which the first wins, and a decoy that has the larger complex modulus. */
    bb_number tied = bb_is_complex(x->type) ? bb_complex(-3, 3) : bb_complex(-6, 0);
    begin_trial(check, 1);
    bb_pattern *pattern = give(check, slot, BB_SIGNS, 1);
    plant(pattern, place[0], bb_complex(5, 0));
    plant(pattern, bb_max(place[1], place[2]), bb_scale(tied, -1));
    plant(pattern, bb_min(place[1], place[2]), tied);
    if (!try_largest(check, bb_min(place[1], place[2])))
        return false;

    /* A winner at each end, by the least margin that the type has. */
    for (int last = 0; last < 2; last++) {
        begin_trial(check, ROUNDING);
        pattern = give(check, slot, BB_UNIFORM, 1);
        plant(pattern, place[0], bb_complex(4, 0));
        plant(pattern, last * (length - 1), bb_complex(-4 - 8 * bb_roundoff(x->type), 0));
        if (!try_largest(check, last * (length - 1)))
            return false;
    }
    return true;
}

/* The terms in each sum; for a solve, the order of its triangle. */
static int64_t depth_of(const bb_call *call)
{
    return call->operand[call->routine->form.left].columns;
}

double bb_check_scratch(const bb_call *call)
{
    const bb_matrix *target = &call->operand[call->routine->form.target];
    return bb_compare_scratch(target->rows, target->columns, depth_of(call), target->type);
}

bool bb_check(bb_rig *rig, const bb_call *call, double *error_ratio, bb_error *error)
{
    checker check = {.rig = rig, .call = call, .form = &call->routine->form, .error = error};
    const bb_matrix *target = &call->operand[check.form->target];
    bool ok = false;
    switch (check.form->kind) {
    case BB_FORM_PRODUCT:
        ok = exact_product(&check, bb_max(1, target->rows), bb_max(1, target->columns),
                           depth_of(call)) &&
             rounding_product(&check, depth_of(call));
        break;
    case BB_FORM_SOLVE:
        ok = check_solve(&check, depth_of(call));
        break;
    case BB_FORM_LARGEST:
        ok = check_largest(&check);
        break;
    }
    *error_ratio = ok || check.worst_ratio > 1 ? check.worst_ratio : BB_RATIO_LIMIT;
    return ok;
}
