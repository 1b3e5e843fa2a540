/* Applying a rotation, whose two outputs are products, and making one. */
#include "core/call/givens.h"
#include "core/check/checkers.h"
#include "core/check/tolerance.h"

/* The values that the trial gave c and s, or param, as they are stored. */
static bool read_cells(bb_trial *trial, bb_number cells[BB_PARAM_LENGTH])
{
    bb_rig *rig = trial->rig;
    if (trial->call->operand[BB_SLOT_param].step)
        return bb_rig_read(rig, BB_SLOT_param, BB_PARAM_LENGTH, cells, trial->error);
    return !trial->call->operand[BB_SLOT_c].step ||
           (bb_rig_read(rig, BB_SLOT_c, 1, cells, trial->error) &&
            bb_rig_read(rig, BB_SLOT_s, 1, cells + 1, trial->error));
}

static bool try_rotation(bb_trial *trial, bb_pass pass)
{
    static const bb_slot vectors[] = {BB_SLOT_x, BB_SLOT_y};
    bool exact = pass == BB_PASS_EXACT;
    int64_t flag = trial->call->value[BB_KEY_flag];
    bb_trial_begin(trial, pass, 0);
    for (int i = 0; i < 2; i++)
        bb_trial_give(trial, vectors[i], exact ? BB_SIGNS : BB_UNIFORM, 1);
    trial->pattern[BB_SLOT_param] =
        exact ? bb_param_pattern(flag, 2, 3, -5, 7) : bb_param_pattern(flag, 0.7, -0.3, 0.9, 1.1);
    bb_number cells[BB_PARAM_LENGTH] = {0};
    if (!bb_trial_run(trial) || !read_cells(trial, cells))
        return false;

    bb_rig *rig = trial->rig;
    bb_rotation rotation = bb_rotation_of(trial->call, cells);
    bb_product product = {.left = bb_rig_operand(rig, BB_SLOT_x),
                          .right.matrix = bb_identity(1, 1),
                          .before = bb_rig_operand(rig, BB_SLOT_y)};
    product.left.overwritten = true;
    if (!exact)
        product.tolerance = bb_tolerance_of(&rig->call, &rig->entrant->prepared, 1);
    for (int i = 0; i < 2; i++) {
        product.result = bb_call_matrix(&rig->call, vectors[i]);
        product.alpha = rotation.h[i][0];
        product.beta = rotation.h[i][1];
        if (!bb_trial_judge_other(trial, vectors[i], &product))
            return false;
    }
    return true;
}

bool bb_check_rotation(bb_trial *trial)
{
    return try_rotation(trial, BB_PASS_EXACT) && try_rotation(trial, BB_PASS_ROUNDING);
}

/* Gives a slot a number, and returns it as its type holds it. */
static bb_number give_number(bb_trial *trial, bb_slot slot, bb_number value)
{
    value = bb_round(trial->call->operand[slot].type, value);
    bb_trial_give(trial, slot, BB_CONSTANT, 1)->constant = value;
    return value;
}

/* Each of these comes of a handful of operations. */
static bool judge_number(bb_trial *trial, bb_slot slot, int index, bb_number expected)
{
    double tolerance = 8 * bb_roundoff(trial->call->operand[slot].type) * bb_modulus(expected);
    return bb_trial_judge_value(trial, slot, index, expected, tolerance);
}

bool bb_check_givens(bb_trial *trial)
{
    /* Libraries differ on a complex rotation with a = 0 unless b is positive, and so on the last.
     */
    static const bb_number pairs[][2] = {{{0.3, 0.2}, {0.7, -1.1}},  {{-1.9, 0.4}, {0.3, 0.1}},
                                         {{0.6, -0.5}, {-2.3, 0.9}}, {{1.3, 0.7}, {0, 0}},
                                         {{0, 0}, {1.7, 0}},         {{0, 0}, {0, 0}}};
    bool complex = bb_is_complex(trial->call->operand[BB_SLOT_a].type);
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs - complex; i++) {
        bb_trial_begin(trial, BB_PASS_ROUNDING, 0);
        bb_number a = give_number(trial, BB_SLOT_a, pairs[i][0]);
        bb_givens expected = bb_make_givens(a, give_number(trial, BB_SLOT_b, pairs[i][1]), complex);
        if (!bb_trial_run(trial) || !judge_number(trial, BB_SLOT_a, 0, expected.r) ||
            !judge_number(trial, BB_SLOT_c, 0, expected.c) ||
            !judge_number(trial, BB_SLOT_s, 0, expected.s) ||
            (!complex && !judge_number(trial, BB_SLOT_b, 0, expected.z)))
            return false;
    }
    return true;
}

bool bb_check_modified_givens(bb_trial *trial)
{
    /* One for each flag: 0, 1, -2, and -1 for a d1 that is negative. */
    static const double inputs[][4] = {
        {2.3, 0.7, 1.9, -0.6}, {0.6, 1.7, 0.3, 2.1}, {1.3, 0.9, 1.1, 0}, {-1, 0.8, 1.4, 0.5}};
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
        double numbers[4], param[BB_PARAM_LENGTH];
        bb_trial_begin(trial, BB_PASS_ROUNDING, 0);
        for (int j = 0; j < 4; j++)
            numbers[j] =
                give_number(trial, (bb_slot)(BB_SLOT_d1 + j), bb_complex(inputs[i][j], 0)).re;
        bb_make_modified_givens(numbers, param);
        if (!bb_trial_run(trial))
            return false;
        for (int j = 0; j < BB_PARAM_LENGTH; j++)
            if (!isnan(param[j]) && !judge_number(trial, BB_SLOT_param, j, bb_complex(param[j], 0)))
                return false;
        for (int j = 0; j < 3; j++)
            if (!judge_number(trial, (bb_slot)(BB_SLOT_d1 + j), 0, bb_complex(numbers[j], 0)))
                return false;
    }
    return true;
}
