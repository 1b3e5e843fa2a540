#include "core/check/checkers.h"

/* With a known inverse the solution is a product, all of which can be checked. Otherwise it is
 * multiplied back. */
static bool try_solve(bb_trial *trial)
{
    if (!bb_trial_run(trial))
        return false;
    const bb_call *made = &trial->rig->call;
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

bool bb_check_solve(bb_trial *trial)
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
