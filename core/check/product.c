#include "core/check/checkers.h"

#include "core/call/lt_operands.h"
#include "core/check/tolerance.h"
#include "core/fixture/inputs.h"
#include "core/runtime/buffer.h"

enum { MAX_EXACT_ROUNDS = 16, TILE = 64 };

static bool has(const bb_check_pass *pass, bb_slot slot)
{
    return pass->call->operand[slot].ld != 0;
}

/* The value that the trial gave a scalar scale. */
static double scale_given(const bb_check_pass *pass, bb_slot slot)
{
    bb_operand scale = bb_fixture_operand(pass->fixture, slot);
    return has(pass, slot) ? bb_round(BB_F32, bb_generate(&scale, 0, 0, 0)).re : 1;
}

/* The rest are held against outputs that have been judged by then. */

static bool judge_gradient(bb_check_pass *pass)
{
    bb_fixture *fixture = pass->fixture;
    bb_bias_use use = bb_epilogue_of(pass->call).bias;
    if (!bb_is_bias_gradient(use))
        return true;
    bb_product sums = bb_bias_gradient(&fixture->call);
    if (use == BB_BIAS_SUMS_RESULT)
        sums.alpha.re = 1 / scale_given(pass, BB_SLOT_scaleD);
    sums.tolerance =
        bb_tolerance_of_gradient(&fixture->call, fixture->prepared, sums.left.matrix.columns,
                                 pass->pass_kind == BB_PASS_EXACT);
    return bb_pass_compare_other(pass, BB_SLOT_bias, &sums);
}

static bool judge_amax(bb_check_pass *pass, bb_slot amax, bb_slot of, bb_slot scale)
{
    if (!has(pass, amax))
        return true;
    bb_type type = pass->call->operand[of].type;
    double stored = pass->found[of].largest, factor = scale_given(pass, scale);
    double rounding = bb_roundoff(type) + 2 * bb_roundoff(BB_F32);
    return bb_pass_compare_value(pass, amax, 0, bb_complex(stored / factor, 0),
                                 (rounding * stored + bb_min_subnormal(type) / 2) / factor);
}

static bool try_product(bb_check_pass *pass)
{
    bb_adapt_patterns(pass->call, pass->pattern);
    if (!bb_pass_run(pass))
        return false;
    const bb_form *form = pass->form;
    bb_product product = bb_call_product(&pass->fixture->call);
    product.left.pattern = pass->pattern[form->left];
    product.right.pattern = pass->pattern[form->right];
    product.before.pattern = pass->pattern[form->target];
    product.right.overwritten = form->right == form->output;
    return bb_pass_compare_product(pass, &product) && judge_gradient(pass) &&
           judge_amax(pass, BB_SLOT_amaxD, bb_call_output(pass->call), BB_SLOT_scaleD) &&
           judge_amax(pass, BB_SLOT_amaxAux, BB_SLOT_aux, BB_SLOT_scaleAux);
}

/* The inputs of the epilogue, times `sign`, and the scales, which in the exact pass are 1. */
static void give_fused(bb_check_pass *pass, double sign)
{
    bool exact = pass->pass_kind == BB_PASS_EXACT;
    if (bb_epilogue_of(pass->call).bias == BB_BIAS_ADDED)
        bb_pass_set_pattern(pass, BB_SLOT_bias, exact ? BB_SIGNS : BB_UNIFORM, sign);
    if (!bb_lt_operands_writes(pass->call, BB_SLOT_aux))
        bb_pass_set_pattern(pass, BB_SLOT_aux, BB_UNIFORM, 2 * sign);
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (bb_slot_has(slot, BB_SLOT_IS_INPUT_SCALE))
            bb_pass_set_pattern(pass, (bb_slot)slot, exact ? BB_CONSTANT : BB_FACTORS, 1)
                ->constant = bb_complex(1, 0);
}

/* Leaves each sum no more than `maximum` non-zero terms, by dealing the terms out into classes.
 * Each element of the result gets one class, by its column and then by its row, so that a tile
 * holds as many classes as it can. Returns the rounds that it takes for every class to be used. */
static int64_t thin(bb_check_pass *pass, int64_t maximum)
{
    const bb_matrix *target = &pass->call->operand[pass->form->target];
    int64_t rows = bb_max(1, target->rows), columns = bb_max(1, target->columns);
    int64_t classes = bb_max(1, bb_divide_up(bb_call_inner_dimension(pass->call), maximum));
    int64_t by_column = bb_min(bb_min(classes, columns), bb_max(TILE, bb_divide_up(classes, rows)));
    int64_t by_row = bb_divide_up(classes, by_column);
    /* The left comes last, in case both are one operand. */
    pass->pattern[pass->form->right].thinning = (bb_thinning){by_column, 1, 0, false};
    pass->pattern[pass->form->left].thinning =
        (bb_thinning){by_row, by_column, pass->round * rows, true};
    return bb_divide_up(by_row, rows);
}

static bool exact_product(bb_check_pass *pass, double sign)
{
    int64_t rounds = 1;
    for (int round = 0; round < bb_min(rounds, MAX_EXACT_ROUNDS); round++) {
        bb_pass_begin(pass, BB_PASS_EXACT, round);
        bb_pass_set_pattern(pass, pass->form->left, BB_SIGNS, sign);
        bb_pass_set_pattern(pass, pass->form->right, BB_SIGNS, 1);
        if (bb_call_reads_target(pass->call))
            bb_pass_set_pattern(pass, pass->form->target, BB_SIGNS, sign);
        give_fused(pass, sign);
        rounds = thin(pass, bb_exact_terms(pass->call));
        if (!try_product(pass))
            return false;
    }
    return true;
}

/* Uniform data of the type's usual amplitude, or of `limit` if that is less. */
static void give_uniform(bb_check_pass *pass, bb_slot slot, double limit)
{
    bb_type type = pass->call->operand[slot].type;
    double usual = bb_fill_pattern(BB_UNIFORM, type, 0).amplitude;
    bb_pass_set_pattern(pass, slot, BB_UNIFORM, fmax(usual > 1 ? 1 : 0, fmin(usual, limit)))
        ->diagonal_spread = 1;
}

/* The most that a scale can multiply by. */
static double reach(const bb_check_pass *pass, bb_slot scale)
{
    return has(pass, scale) ? 2 : 1;
}

/* How large an element may be before the epilogue, if every output is to hold what comes of it. */
static double room_of(const bb_check_pass *pass)
{
    const bb_call *call = pass->call;
    const bb_matrix *operand = call->operand;
    double room = bb_largest((bb_type)call->value[BB_KEY_outtype]) / reach(pass, BB_SLOT_scaleD);
    if (has(pass, BB_SLOT_scaleOut))
        room *= bb_largest(operand[BB_SLOT_scaleOut].type);
    if (has(pass, BB_SLOT_aux) && bb_epilogue_of(call).activation == BB_GELU)
        room = fmin(room, bb_largest(operand[BB_SLOT_aux].type) / reach(pass, BB_SLOT_scaleAux));
    if (bb_epilogue_of(call).bias == BB_BIAS_SUMS_RESULT)
        room = fmin(room,
                    bb_largest(operand[BB_SLOT_bias].type) / sqrt((double)call->value[BB_KEY_n]));
    return room;
}

/* Fewer terms, in place of smaller ones. `limit` is how large the term of a sum of one could be. */
static void make_sparse(bb_check_pass *pass, double limit)
{
    bb_number *alpha = &pass->scalar[pass->form->alpha];
    if (limit < 1)
        *alpha = bb_scale(*alpha, bb_power_of_two(ilogb(limit)));
    thin(pass, (int64_t)fmax(1, limit * limit));
}

/* Data is scaled down where the result would otherwise overflow or saturate, and hide its errors.
 * A sum of k products of amplitude a stays below 3 sqrt(k) a^2, which is nine deviations. */
static bool rounding_product(bb_check_pass *pass, bb_pass_kind pass_kind)
{
    const bb_call *call = pass->call;
    const bb_form *form = pass->form;
    bb_pass_begin(pass, pass_kind, 0);
    double terms =
        pass_kind == BB_PASS_ONE_TERM ? 1 : (double)bb_max(1, bb_call_inner_dimension(call));
    double room = room_of(pass) / 2;
    double sum_room =
        fmin(room / bb_modulus(pass->scalar[form->alpha]), bb_largest(bb_sum_type(call->value)));
    double limit =
        sum_room / (3 * sqrt(terms) * reach(pass, BB_SLOT_scaleA) * reach(pass, BB_SLOT_scaleB));
    if (form->traits & BB_MAGNITUDES)
        limit /= sqrt(terms);
    give_uniform(pass, form->left, form->right ? sqrt(limit) : limit);
    give_uniform(pass, form->right, sqrt(limit));
    if (bb_call_reads_target(call))
        give_uniform(pass, form->target,
                     room / bb_modulus(pass->scalar[form->beta]) / reach(pass, BB_SLOT_scaleC));
    give_fused(pass, 1);
    /* Coarse types cannot be made smaller. An integer result may saturate, unless an epilogue
     * follows, which may come before that or after. */
    bb_type input = call->operand[form->left].type;
    if (limit < 1 && (input == BB_E2M1 || (bb_is_integer(input) && call->value[BB_KEY_epilogue])))
        make_sparse(pass, limit * sqrt(terms));
    if (pass_kind == BB_PASS_ONE_TERM) {
        thin(pass, 1);
        if (bb_call_reads_target(call))
            bb_pass_set_pattern(pass, form->target, BB_ZEROS, 0);
    }
    return try_product(pass);
}

/* Whether both factors are general matrices of their own. */
static bool can_be_thinned(const bb_call *call)
{
    const bb_form *form = &call->form;
    const bb_matrix *left = &call->operand[form->left], *right = &call->operand[form->right];
    return !(form->traits & (BB_TRANSPOSE | BB_ADJOINT)) && left->structure == BB_GENERAL &&
           right->structure == BB_GENERAL;
}

bool bb_check_product(bb_check_pass *pass)
{
    const bb_call *call = pass->call;
    bb_tolerance tolerance =
        bb_tolerance_of(call, pass->fixture->prepared, bb_call_inner_dimension(call));
    /* An activation hides half of the elements. With every sign turned, it hides the others. */
    bool hides = bb_epilogue_of(call).activation != BB_LINEAR;
    return exact_product(pass, 1) && (!hides || exact_product(pass, -1)) &&
           rounding_product(pass, BB_PASS_ROUNDING) &&
           (!bb_tolerance_is_wide(call, tolerance) || !can_be_thinned(call) ||
            rounding_product(pass, BB_PASS_ONE_TERM));
}
