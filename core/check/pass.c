#include "core/check/pass.h"

#include <inttypes.h>

#include "core/check/compare.h"
#include "core/check/tolerance.h"
#include "core/fixture/inputs.h"

enum { PASSES = BB_PASS_ONE_TERM + 1, MOST_EXPONENT = 20 };

static const char *pass_name(const bb_trial *trial)
{
    return trial->pass == BB_PASS_EXACT ? "exact pass" : "rounding pass";
}

/* Libraries take other paths for a scalar of 0 or 1, so those stay. For the exact pass, any other
 * becomes a small whole number, imaginary if it was complex. For the rest it keeps its digits, but
 * not an exponent that would take results to where relative bounds fail. */
static bb_number scalar_for(bb_pass pass, bb_number scalar, double whole)
{
    if (bb_equals(scalar, 0) || bb_equals(scalar, 1))
        return scalar;
    if (pass == BB_PASS_EXACT)
        return scalar.im != 0 ? bb_complex(0, whole) : bb_complex(whole, 0);
    int exponent = ilogb(fmax(fabs(scalar.re), fabs(scalar.im)));
    int shift = (int)bb_max(-MOST_EXPONENT, bb_min(MOST_EXPONENT, exponent)) - exponent;
    return bb_complex(ldexp(scalar.re, shift), ldexp(scalar.im, shift));
}

void bb_trial_begin(bb_trial *trial, bb_pass pass, int round)
{
    trial->pass = pass;
    trial->round = round;
    for (int slot = BB_SLOT_none; slot < BB_NUMBERS; slot++)
        trial->scalar[slot] = scalar_for(pass, trial->call->scalar[slot],
                                         slot == BB_SLOT_beta || slot == BB_SLOT_c ? 2 : -1);
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        trial->pattern[slot] = (bb_pattern){.kind = BB_POISON};
    bb_give_numbers(trial->call, trial->scalar, trial->pattern);
}

bb_pattern *bb_trial_give(bb_trial *trial, bb_slot slot, bb_pattern_kind kind, double amplitude)
{
    /* The data that is timed has number 0. */
    int number = 1 + trial->round * PASSES + (int)trial->pass;
    trial->pattern[slot] = (bb_pattern){
        .kind = kind, .key = bb_rig_key(trial->rig, number, slot), .amplitude = amplitude};
    return &trial->pattern[slot];
}

uint64_t bb_trial_random(const bb_trial *trial, int64_t index)
{
    return bb_hash(bb_rig_key(trial->rig, 0, BB_SLOT_none), (uint64_t)index);
}

bool bb_trial_run(bb_trial *trial)
{
    bb_rig *rig = trial->rig;
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (!bb_rig_fill(rig, (bb_slot)slot, trial->pattern[slot], trial->error))
            return false;
    if (!bb_rig_set_scalars(rig, 0, trial->scalar[BB_SLOT_alpha], trial->scalar[BB_SLOT_beta],
                            trial->error) ||
        !bb_rig_call(rig, 0, trial->error))
        return false;
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (!bb_rig_inspect(rig, (bb_slot)slot, &trial->found[slot], trial->error))
            return false;
    return true;
}

static bool is_finite(const bb_trial *trial, bb_slot slot)
{
    uint64_t count = trial->found[slot].nonfinite;
    return count == 0 ||
           bb_fail(trial->error, BB_WRONG, "%s: %" PRIu64 " elements of %s are not finite",
                   pass_name(trial), count, bb_slot_names[slot]);
}

static bool report(bb_trial *trial, bb_slot slot, bool residual, const bb_findings *findings)
{
    trial->worst_ratio = fmax(trial->worst_ratio, findings->worst_ratio);
    if (findings->faults == 0)
        return (slot == BB_SLOT_param || is_finite(trial, slot)) && is_finite(trial, BB_SLOT_aux);
    const bb_fault *fault = &findings->fault;
    if (fault->place != BB_IN_RESULT)
        slot = fault->place == BB_IN_AUX ? BB_SLOT_aux : BB_SLOT_scaleOut;
    const bb_matrix *matrix = &trial->call->operand[slot];
    bool complex = bb_is_complex(matrix->type);
    char within[48] = "";
    if (fault->tolerance > 0)
        bb_print(within, sizeof within, " within %.2g", fault->tolerance);
    return bb_fail(trial->error, BB_WRONG, "%s: %s%s is %s, not %s%s (%" PRIu64 " wrong)",
                   pass_name(trial), residual ? "multiplied back, " : "",
                   bb_element_name(matrix, slot, fault->row, fault->column, fault->member).text,
                   bb_number_text(fault->got, complex).text,
                   bb_number_text(fault->expected, complex).text, within, findings->faults);
}

bool bb_trial_packs(const bb_trial *trial, const bb_product *product)
{
    return trial->pass == BB_PASS_EXACT &&
           !bb_compare_is_small(&product->result, bb_call_depth(trial->call));
}

bool bb_trial_judge(bb_trial *trial, bb_product *product)
{
    bb_rig *rig = trial->rig;
    const bb_call *made = &rig->call;
    product->tolerance = trial->pass == BB_PASS_EXACT ? bb_tolerance_of_exact(made)
                         : trial->pass == BB_PASS_ONE_TERM
                             ? bb_tolerance_of_one(made, &rig->entrant->prepared)
                             : bb_tolerance_of(made, &rig->entrant->prepared, bb_call_depth(made));
    bb_findings findings;
    bool compared = bb_trial_packs(trial, product)
                        ? bb_compare_signs(rig, product, &findings, trial->error)
                        : bb_compare_grid(rig, product, &findings, trial->error);
    return compared && report(trial, bb_call_output(made), product->residual, &findings);
}

bool bb_trial_judge_other(bb_trial *trial, bb_slot slot, const bb_product *product)
{
    bb_findings findings;
    return bb_compare_grid(trial->rig, product, &findings, trial->error) &&
           report(trial, slot, product->residual, &findings);
}

bool bb_trial_judge_value(bb_trial *trial, bb_slot slot, int index, bb_number expected,
                          double tolerance)
{
    bb_number values[BB_MAX_PLANTS];
    bb_findings findings = bb_no_findings();
    if (!bb_rig_read(trial->rig, slot, index + 1, values, trial->error))
        return false;
    bb_weigh((bb_fault){index, 0, 0, values[index], expected, tolerance}, 0, &findings);
    return report(trial, slot, false, &findings);
}

bool bb_trial_job(bb_trial *trial, bb_slot slot, bb_job_kind kind, const void *description,
                  int64_t items)
{
    bb_findings findings;
    return bb_rig_job(trial->rig, kind, description, items, &findings, trial->error) &&
           report(trial, slot, false, &findings);
}

bool bb_trial_judge_index(bb_trial *trial, int64_t expected)
{
    int64_t index;
    return bb_rig_index(trial->rig, &index, trial->error) &&
           (index == expected ||
            bb_fail(trial->error, BB_WRONG, "%s: the index is %" PRId64 ", not %" PRId64,
                    pass_name(trial), index, expected));
}
