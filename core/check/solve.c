#include "core/check/checkers.h"

/* With a known inverse the solution is a product, all of which can be checked. Otherwise it is
 * multiplied back. */
static bool try_solve(bb_check_pass *pass)
{
    if (!bb_pass_run(pass))
        return false;
    const bb_call *made = &pass->fixture->call;
    bb_operand triangle = bb_fixture_operand(pass->fixture, pass->form->left);
    bb_operand sides = bb_fixture_operand(pass->fixture, pass->form->target);
    bool left = made->value[BB_KEY_side] == BB_SIDE_LEFT;
    bb_product product = {.left = left ? triangle : sides,
                          .right = left ? sides : triangle,
                          .before = sides,
                          .result = sides.matrix,
                          .alpha = made->scalar[pass->form->alpha]};
    if (bb_pass_uses_popcount(pass, &product)) {
        (left ? &product.left : &product.right)->pattern.kind = BB_SOLVABLE_INVERSE;
    } else {
        product.residual = true;
        product.beta = bb_scale(product.alpha, -1);
        product.alpha = bb_complex(1, 0);
    }
    return bb_pass_compare_product(pass, &product);
}

bool bb_check_solve(bb_check_pass *pass)
{
    const bb_form *form = pass->form;
    for (int half = 0; half < 2; half++) {
        /* Both halves need the same round, to split the indices in the same way. */
        bb_pass_begin(pass, BB_PASS_EXACT, 0);
        bb_pass_set_pattern(pass, form->left, BB_SOLVABLE, 1)->half = half;
        bb_pass_set_pattern(pass, form->target, BB_SIGNS, 1);
        if (!try_solve(pass))
            return false;
    }
    double order = (double)bb_max(1, bb_call_inner_dimension(pass->call));
    bb_pass_begin(pass, BB_PASS_ROUNDING, 0);
    bb_pass_set_pattern(pass, form->left, BB_UNIFORM, 1 / sqrt(order))->diagonal_spread = 1;
    bb_pass_set_pattern(pass, form->target, BB_UNIFORM, 1);
    return try_solve(pass);
}
