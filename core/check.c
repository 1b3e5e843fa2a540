#include "core/check.h"

#include "core/check_product.h"
#include "core/compare.h"

enum { STRATA = 64 };

/* Solves */

/* With a known inverse the solution is a product, all of which can be checked. Otherwise it is
 * multiplied back. */
static bool try_solve(bb_trial *trial)
{
    if (!bb_trial_run(trial))
        return false;
    const bb_call *made = &trial->rig->call[0];
    bb_operand triangle = bb_rig_operand(trial->rig, trial->form->left);
    bb_operand sides = bb_rig_operand(trial->rig, trial->form->target);
    bool left = made->value[BB_KEY_side] == BB_SIDE_LEFT;
    bb_product product = {.left = left ? triangle : sides,
                          .right = left ? sides : triangle,
                          .before = sides,
                          .result = sides.matrix,
                          .alpha = made->scalar[trial->form->alpha]};
    if (bb_trial_packs(trial, &product)) {
        (left ? &product.left : &product.right)->pattern.kind = BB_SOLVABLE_INVERSE;
    } else {
        product.residual = true;
        product.beta = bb_scale(product.alpha, -1);
        product.alpha = bb_complex(1, 0);
    }
    return bb_trial_judge(trial, &product);
}

static bool check_solve(bb_trial *trial)
{
    const bb_form *form = trial->form;
    for (int half = 0; half < 2; half++) {
        /* Both halves need the same round, to split the indices in the same way. */
        bb_trial_begin(trial, BB_PASS_EXACT, 0);
        bb_trial_give(trial, form->left, BB_SOLVABLE, 1)->half = half;
        bb_trial_give(trial, form->target, BB_SIGNS, 1);
        if (!try_solve(trial))
            return false;
    }
    double order = (double)bb_max(1, bb_call_depth(trial->call));
    bb_trial_begin(trial, BB_PASS_ROUNDING, 0);
    bb_trial_give(trial, form->left, BB_UNIFORM, 1 / sqrt(order))->diagonal_spread = 1;
    bb_trial_give(trial, form->target, BB_UNIFORM, 1);
    return try_solve(trial);
}

/* The largest element */

static void plant(bb_pattern *pattern, int64_t row, bb_number value)
{
    pattern->plant_row[pattern->plants] = row;
    pattern->plant_value[pattern->plants++] = value;
}

static int64_t random_below(const bb_trial *trial, int64_t index, int64_t limit)
{
    return (int64_t)(bb_trial_random(trial, index) % (uint64_t)limit);
}

/* A new and larger winner in each part of the vector in turn, at the cost of one call each. */
static bool try_strata(bb_trial *trial, int64_t length)
{
    int64_t width = bb_divide_up(length, STRATA);
    for (int64_t stratum = 0; stratum * width < length; stratum++) {
        int64_t first = stratum * width;
        int64_t row = first + random_below(trial, first, bb_min(width, length - first));
        bb_number value = bb_complex(bb_sign((uint64_t)stratum) * (double)(8 + stratum), 0);
        if (!bb_rig_put(trial->rig, trial->form->left, row, 0, value, trial->error) ||
            !bb_rig_call(trial->rig, 0, trial->error) || !bb_trial_judge_index(trial, row + 1))
            return false;
    }
    return true;
}

static bool check_largest(bb_trial *trial)
{
    bb_slot slot = trial->form->left;
    const bb_matrix *x = &trial->call->operand[slot];
    bb_trial_begin(trial, BB_PASS_EXACT, 0);
    if (x->rows == 0)
        return bb_trial_run(trial) && bb_trial_judge_index(trial, 0);

    /* A tie, which the first wins, and a decoy that has the larger complex modulus. */
    int64_t decoy = random_below(trial, -1, x->rows);
    int64_t a = random_below(trial, -2, x->rows), b = random_below(trial, -3, x->rows);
    bb_number tied = bb_is_complex(x->type) ? bb_complex(-3, 3) : bb_complex(-6, 0);
    bb_pattern *pattern = bb_trial_give(trial, slot, BB_SIGNS, 1);
    plant(pattern, decoy, bb_complex(5, 0));
    plant(pattern, bb_max(a, b), bb_scale(tied, -1));
    plant(pattern, bb_min(a, b), tied);
    if (!bb_trial_run(trial) || !bb_trial_judge_index(trial, bb_min(a, b) + 1) ||
        !try_strata(trial, x->rows))
        return false;

    /* A winner at each end, by the least margin that the type has. */
    for (int last = 0; last < 2; last++) {
        int64_t winner = last * (x->rows - 1);
        bb_trial_begin(trial, BB_PASS_ROUNDING, last);
        pattern = bb_trial_give(trial, slot, BB_UNIFORM, 1);
        plant(pattern, decoy, bb_complex(4, 0));
        plant(pattern, winner, bb_complex(-4 - 8 * bb_roundoff(x->type), 0));
        if (!bb_trial_run(trial) || !bb_trial_judge_index(trial, winner + 1))
            return false;
    }
    return true;
}

double bb_check_scratch(const bb_call *call)
{
    const bb_matrix *result = &call->operand[bb_call_output(call)];
    return bb_compare_scratch(result, bb_call_depth(call));
}

bool bb_check(bb_rig *rig, const bb_call *call, double *error_ratio, bb_error *error)
{
    static bool (*const checkers[])(bb_trial *) = {[BB_FORM_PRODUCT] = bb_check_product,
                                                   [BB_FORM_SOLVE] = check_solve,
                                                   [BB_FORM_LARGEST] = check_largest};
    bb_trial trial = {.rig = rig, .call = call, .form = &call->routine->form, .error = error};
    bool ok = checkers[trial.form->kind](&trial);
    *error_ratio = trial.worst_ratio;
    return ok;
}
