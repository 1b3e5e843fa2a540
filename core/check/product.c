#include "core/check/checkers.h"

#include "core/call/lt_operands.h"
#include "core/check/tolerance.h"
#include "core/fixture/inputs.h"
#include "core/runtime/buffer.h"

enum { MOST_EXACT_ROUNDS = 16, TILE = 64 };

static bool has(const bb_trial *trial, bb_slot slot)
{
    return trial->call->operand[slot].step != 0;
}

/* The value that the trial gave a scalar scale. */
static double scale_given(const bb_trial *trial, bb_slot slot)
{
    bb_operand scale = bb_rig_operand(trial->rig, slot);
    return has(trial, slot) ? bb_round(BB_F32, bb_generate(&scale, 0, 0, 0)).re : 1;
}

/* The rest are held against outputs that have been judged by then. */

static bool judge_gradient(bb_trial *trial)
{
    bb_rig *rig = trial->rig;
    bb_bias_use use = bb_epilogue_of(trial->call).bias;
    if (use <= BB_BIAS_ADDED)
        return true;
    bb_product sums = bb_bias_gradient(&rig->call);
    if (use == BB_BIAS_SUMS_RESULT)
        sums.alpha.re = 1 / scale_given(trial, BB_SLOT_scaleD);
    sums.tolerance =
        bb_tolerance_of_gradient(&rig->call, &rig->entrant->prepared, sums.left.matrix.columns,
                                 trial->pass == BB_PASS_EXACT);
    return bb_trial_judge_other(trial, BB_SLOT_bias, &sums);
}

static bool judge_amax(bb_trial *trial, bb_slot amax, bb_slot of, bb_slot scale)
{
    if (!has(trial, amax))
        return true;
    bb_type type = trial->call->operand[of].type;
    double stored = trial->found[of].largest, factor = scale_given(trial, scale);
    double rounding = bb_roundoff(type) + 2 * bb_roundoff(BB_F32);
    return bb_trial_judge_value(trial, amax, 0, bb_complex(stored / factor, 0),
                                (rounding * stored + bb_least(type) / 2) / factor);
}

static bool try_product(bb_trial *trial)
{
    bb_fit_patterns(trial->call, trial->pattern);
    if (!bb_trial_run(trial))
        return false;
    const bb_form *form = trial->form;
    bb_product product = bb_call_product(&trial->rig->call);
    product.left.pattern = trial->pattern[form->left];
    product.right.pattern = trial->pattern[form->right];
    product.before.pattern = trial->pattern[form->target];
    product.right.overwritten = form->right == form->output;
    return bb_trial_judge(trial, &product) && judge_gradient(trial) &&
           judge_amax(trial, BB_SLOT_amaxD, bb_call_output(trial->call), BB_SLOT_scaleD) &&
           judge_amax(trial, BB_SLOT_amaxAux, BB_SLOT_aux, BB_SLOT_scaleAux);
}

/* The inputs of the epilogue, times `sign`, and the scales, which in the exact pass are 1. */
static void give_fused(bb_trial *trial, double sign)
{
    bool exact = trial->pass == BB_PASS_EXACT;
    if (bb_epilogue_of(trial->call).bias == BB_BIAS_ADDED)
        bb_trial_give(trial, BB_SLOT_bias, exact ? BB_SIGNS : BB_UNIFORM, sign);
    if (!bb_fusion_writes(trial->call, BB_SLOT_aux))
        bb_trial_give(trial, BB_SLOT_aux, BB_UNIFORM, 2 * sign);
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (bb_is_input_scale((bb_slot)slot))
            bb_trial_give(trial, (bb_slot)slot, exact ? BB_CONSTANT : BB_FACTORS, 1)->constant =
                bb_complex(1, 0);
}

/* Leaves each sum no more than `most` non-zero terms, by dealing the terms out into classes. Each
 * element of the result gets one class, by its column and then by its row, so that a tile holds as
 * many classes as it can. Returns the rounds that it takes for every class to be used. */
static int64_t thin(bb_trial *trial, int64_t most)
{
    const bb_matrix *target = &trial->call->operand[trial->form->target];
    int64_t rows = bb_max(1, target->rows), columns = bb_max(1, target->columns);
    int64_t classes = bb_max(1, bb_divide_up(bb_call_depth(trial->call), most));
    int64_t by_column = bb_min(bb_min(classes, columns), bb_max(TILE, bb_divide_up(classes, rows)));
    int64_t by_row = bb_divide_up(classes, by_column);
    /* The left comes last, in case both are one operand. */
    trial->pattern[trial->form->right].thinning = (bb_thinning){by_column, 1, 0, false};
    trial->pattern[trial->form->left].thinning =
        (bb_thinning){by_row, by_column, trial->round * rows, true};
    return bb_divide_up(by_row, rows);
}

static bool exact_product(bb_trial *trial, double sign)
{
    int64_t rounds = 1;
    for (int round = 0; round < bb_min(rounds, MOST_EXACT_ROUNDS); round++) {
        bb_trial_begin(trial, BB_PASS_EXACT, round);
        bb_trial_give(trial, trial->form->left, BB_SIGNS, sign);
        bb_trial_give(trial, trial->form->right, BB_SIGNS, 1);
        if (bb_call_reads_target(trial->call))
            bb_trial_give(trial, trial->form->target, BB_SIGNS, sign);
        give_fused(trial, sign);
        rounds = thin(trial, bb_exact_terms(trial->call));
        if (!try_product(trial))
            return false;
    }
    return true;
}

/* Uniform data of the type's usual amplitude, or of `limit` if that is less. */
static void give_uniform(bb_trial *trial, bb_slot slot, double limit)
{
    bb_type type = trial->call->operand[slot].type;
    double usual = bb_fill_pattern(BB_UNIFORM, type, 0).amplitude;
    bb_trial_give(trial, slot, BB_UNIFORM, fmax(usual > 1 ? 1 : 0, fmin(usual, limit)))
        ->diagonal_spread = 1;
}

/* The most that a scale can multiply by. */
static double reach(const bb_trial *trial, bb_slot scale)
{
    return has(trial, scale) ? 2 : 1;
}

/* How large an element may be before the epilogue, if every output is to hold what comes of it. */
static double room_of(const bb_trial *trial)
{
    const bb_call *call = trial->call;
    const bb_matrix *operand = call->operand;
    double room = bb_largest((bb_type)call->value[BB_KEY_outtype]) / reach(trial, BB_SLOT_scaleD);
    if (has(trial, BB_SLOT_scaleOut))
        room *= bb_largest(operand[BB_SLOT_scaleOut].type);
    if (has(trial, BB_SLOT_aux) && bb_epilogue_of(call).activation == BB_GELU)
        room = fmin(room, bb_largest(operand[BB_SLOT_aux].type) / reach(trial, BB_SLOT_scaleAux));
    if (bb_epilogue_of(call).bias == BB_BIAS_SUMS_RESULT)
        room = fmin(room,
                    bb_largest(operand[BB_SLOT_bias].type) / sqrt((double)call->value[BB_KEY_n]));
    return room;
}

/* Fewer terms, in place of smaller ones. `limit` is how large the term of a sum of one could be. */
static void make_sparse(bb_trial *trial, double limit)
{
    bb_number *alpha = &trial->scalar[trial->form->alpha];
    if (limit < 1)
        *alpha = bb_scale(*alpha, bb_power_of_two(ilogb(limit)));
    thin(trial, (int64_t)fmax(1, limit * limit));
}

/* Data is scaled down where the result would otherwise overflow or saturate, and hide its errors.
 * A sum of k products of amplitude a stays below 3 sqrt(k) a^2, which is nine deviations. */
static bool rounding_product(bb_trial *trial, bb_pass pass)
{
    const bb_call *call = trial->call;
    const bb_form *form = trial->form;
    bb_trial_begin(trial, pass, 0);
    double terms = pass == BB_PASS_ONE_TERM ? 1 : (double)bb_max(1, bb_call_depth(call));
    double room = room_of(trial) / 2;
    double sum_room =
        fmin(room / bb_modulus(trial->scalar[form->alpha]), bb_largest(bb_sum_type(call->value)));
    double limit =
        sum_room / (3 * sqrt(terms) * reach(trial, BB_SLOT_scaleA) * reach(trial, BB_SLOT_scaleB));
    if (form->traits & BB_MAGNITUDES)
        limit /= sqrt(terms);
    give_uniform(trial, form->left, form->right ? sqrt(limit) : limit);
    give_uniform(trial, form->right, sqrt(limit));
    if (bb_call_reads_target(call))
        give_uniform(trial, form->target,
                     room / bb_modulus(trial->scalar[form->beta]) / reach(trial, BB_SLOT_scaleC));
    give_fused(trial, 1);
    /* Coarse types cannot be made smaller. An integer result may saturate, unless an epilogue
     * follows, which may come before that or after. */
    bb_type input = call->operand[form->left].type;
    if (limit < 1 && (input == BB_E2M1 || (bb_is_integer(input) && call->value[BB_KEY_epilogue])))
        make_sparse(trial, limit * sqrt(terms));
    if (pass == BB_PASS_ONE_TERM) {
        thin(trial, 1);
        if (bb_call_reads_target(call))
            bb_trial_give(trial, form->target, BB_ZEROS, 0);
    }
    return try_product(trial);
}

/* Whether both factors are general matrices of their own. */
static bool can_be_thinned(const bb_call *call)
{
    const bb_form *form = &call->form;
    const bb_matrix *left = &call->operand[form->left], *right = &call->operand[form->right];
    return !(form->traits & (BB_TRANSPOSE | BB_ADJOINT)) && left->structure == BB_GENERAL &&
           right->structure == BB_GENERAL;
}

bool bb_check_product(bb_trial *trial)
{
    const bb_call *call = trial->call;
    bb_tolerance tolerance =
        bb_tolerance_of(call, &trial->rig->entrant->prepared, bb_call_depth(call));
    /* An activation hides half of the elements. With every sign turned, it hides the others. */
    bool hides = bb_epilogue_of(call).activation != BB_LINEAR;
    return exact_product(trial, 1) && (!hides || exact_product(trial, -1)) &&
           rounding_product(trial, BB_PASS_ROUNDING) &&
           (!bb_tolerance_is_wide(call, tolerance) || !can_be_thinned(call) ||
            rounding_product(trial, BB_PASS_ONE_TERM));
}
