#include "core/check/pass.h"

#include <inttypes.h>

#include "core/call/flops.h"
#include "core/check/compare.h"
#include "core/check/tolerance.h"
#include "core/fixture/inputs.h"

enum { PASS_KINDS = BB_PASS_ONE_TERM + 1, MAX_SCALAR_EXPONENT = 20 };

static const char *pass_name(const bb_check_pass *pass)
{
    if (pass->audit)
        return "on new data";
    return pass->kind == BB_PASS_EXACT ? "exact pass" : "rounding pass";
}

/* A scalar of 0 or 1 never changes, because libraries take special code paths for those. In the
 * exact pass, any other scalar becomes `exact_value`, times i if it was complex. In the other
 * passes it keeps its digits, but its exponent is limited. Otherwise results could overflow or
 * underflow, where relative bounds do not hold. */
static bb_number adapt_scalar(bb_pass_kind kind, bb_number scalar, double exact_value)
{
    if (bb_equals(scalar, 0) || bb_equals(scalar, 1))
        return scalar;
    if (kind == BB_PASS_EXACT)
        return scalar.im != 0 ? bb_complex(0, exact_value) : bb_complex(exact_value, 0);
    int exponent = ilogb(fmax(fabs(scalar.re), fabs(scalar.im)));
    int shift = (int)bb_max(-MAX_SCALAR_EXPONENT, bb_min(MAX_SCALAR_EXPONENT, exponent)) - exponent;
    return bb_complex(ldexp(scalar.re, shift), ldexp(scalar.im, shift));
}

void bb_pass_begin(bb_check_pass *pass, bb_pass_kind kind, int round)
{
    pass->kind = kind;
    pass->round = round;
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++) {
        double exact_value = slot == BB_SLOT_beta || slot == BB_SLOT_c ? 2 : -1;
        pass->scalar[slot] = adapt_scalar(kind, pass->call->scalar[slot], exact_value);
    }
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        pass->pattern[slot] = (bb_pattern){.kind = BB_POISON};
    bb_set_number_patterns(pass->call, pass->scalar, pass->pattern);
}

/* A GPU's speed depends on its data, so an audit's data has the distribution that was timed. It
 * stays about within the range of the uniform data that it replaces. The check's bounds do not hold
 * for the hard fills, so those stay uniform. */
static void use_timed_distribution(const bb_check_pass *pass, bb_pattern *pattern)
{
    bb_pattern_kind fill = (bb_pattern_kind)pass->call->value[BB_KEY_fill];
    if (bb_is_hard_fill(fill))
        return;
    pattern->kind = fill;
    if (pattern->kind == BB_NORMAL)
        pattern->amplitude /= 3;
    else if (pattern->kind == BB_INTEGERS)
        pattern->amplitude = fmin(1, bb_power_of_two(ilogb(pattern->amplitude) - 1));
}

bb_pattern *bb_pass_set_pattern(bb_check_pass *pass, bb_slot slot, bb_pattern_kind kind,
                                double amplitude)
{
    /* Data set 0 is the data that is timed. */
    int data_set = 1 + pass->round * PASS_KINDS + (int)pass->kind;
    pass->pattern[slot] = (bb_pattern){.kind = kind,
                                       .seed = bb_fixture_seed(pass->fixture, data_set, slot),
                                       .amplitude = amplitude};
    if (pass->audit && kind == BB_UNIFORM)
        use_timed_distribution(pass, &pass->pattern[slot]);
    /* An update that has nothing to do may return at once, and leave the diagonal as it is. */
    pass->pattern[slot].imaginary_diagonal = bb_call_bytes(pass->call) > 0;
    return &pass->pattern[slot];
}

uint64_t bb_pass_random(const bb_check_pass *pass, int64_t index)
{
    return bb_hash(bb_fixture_seed(pass->fixture, 0, BB_SLOT_none), (uint64_t)index);
}

static bool fill_and_call(bb_check_pass *pass)
{
    if (pass->audit)
        return pass->audit->fill_and_call(pass->audit->context, pass->error);
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (!bb_fixture_refill(pass->fixture, (bb_slot)slot, pass->error))
            return false;
    return bb_fixture_call(pass->fixture, 0, pass->error);
}

bool bb_pass_run(bb_check_pass *pass)
{
    bb_fixture *fixture = pass->fixture;
    memcpy(fixture->pattern, pass->pattern, sizeof fixture->pattern);
    if (!bb_fixture_set_scalars(fixture, 0, pass->scalar[BB_SLOT_alpha], pass->scalar[BB_SLOT_beta],
                                pass->error) ||
        !fill_and_call(pass))
        return false;
    return bb_fixture_inspect_all(fixture, pass->inspection, pass->error);
}

static bool check_finite(const bb_check_pass *pass, bb_slot slot)
{
    uint64_t count = pass->inspection[slot].nonfinite;
    if (count > 0)
        return bb_fail(pass->error, BB_WRONG, "%s: %" PRIu64 " elements of %s are not finite",
                       pass_name(pass), count, bb_slot_name(slot));
    return true;
}

/* Takes in the statistics of a comparison. Fails if it found a fault, or if any element of the
 * output is not finite. */
static bool report_comparison(bb_check_pass *pass, bb_slot slot, bool residual,
                              const bb_job_stats *stats)
{
    pass->worst_ratio = fmax(pass->worst_ratio, stats->worst_ratio);
    bool is_result = !bb_slot_has(slot, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_BOOKKEEPING);
    if (pass->kind == BB_PASS_ROUNDING && is_result)
        bb_merge_norms(&pass->norms, &stats->norms);
    if (stats->faults == 0) {
        /* A later part's comparison can tell where an element that is not finite lies. */
        if (pass->part && !pass->part->is_last)
            return true;
        /* rotmg need not write all of param, so some of it may still be poison. */
        if (slot != BB_SLOT_param && !check_finite(pass, slot))
            return false;
        return check_finite(pass, BB_SLOT_aux);
    }
    const bb_fault *fault = &stats->fault;
    if (fault->place != BB_IN_RESULT)
        slot = fault->place == BB_IN_AUX ? BB_SLOT_aux : BB_SLOT_scaleOut;
    const bb_matrix *matrix = &pass->call->operand[slot];
    bool complex = bb_is_complex(matrix->type);
    char within[48] = "";
    if (fault->tolerance > 0)
        bb_snprintf(within, sizeof within, " within %.2g", fault->tolerance);
    bb_error_set(pass->error, BB_WRONG, "%s: %s%s is %s, not %s%s (%" PRIu64 " wrong)",
                 pass_name(pass), residual ? "multiplied back, " : "",
                 bb_element_name(matrix, slot, fault->row, fault->column, fault->batch_index).text,
                 bb_number_text(fault->got, complex).text,
                 bb_number_text(fault->expected, complex).text, within, stats->faults);
    if (pass->part)
        bb_fixture_name_part(pass->fixture, pass->part, pass->error);
    return false;
}

bool bb_pass_uses_popcount(const bb_check_pass *pass, const bb_product *product)
{
    return pass->kind == BB_PASS_EXACT &&
           !bb_compare_is_small(&product->result, bb_call_inner_dimension(pass->call));
}

static bb_tolerance tolerance_of_pass(const bb_check_pass *pass)
{
    /* The fixture's call has the scalars that this pass used. */
    const bb_call *call = &pass->fixture->call;
    const bb_prepared *prepared = pass->fixture->prepared;
    if (pass->kind == BB_PASS_EXACT)
        return bb_tolerance_of_exact(call);
    if (pass->kind == BB_PASS_ONE_TERM)
        return bb_tolerance_of_one_term(call, prepared);
    return bb_tolerance_of(call, prepared, bb_call_inner_dimension(call));
}

bool bb_pass_compare_product(bb_check_pass *pass, bb_product *product)
{
    bb_fixture *fixture = pass->fixture;
    product->tolerance = tolerance_of_pass(pass);
    product->skips_norms = pass->kind != BB_PASS_ROUNDING;
    bb_job_stats stats;
    bool compared = bb_pass_uses_popcount(pass, product)
                        ? bb_compare_popcount(fixture, product, &stats, pass->error)
                        : bb_compare_sampled(fixture, product, &stats, pass->error);
    if (!compared)
        return false;
    return report_comparison(pass, bb_call_output(&fixture->call), product->residual, &stats);
}

bool bb_pass_compare_output(bb_check_pass *pass, bb_slot slot, const bb_product *product)
{
    bb_job_stats stats;
    if (!bb_compare_sampled(pass->fixture, product, &stats, pass->error))
        return false;
    return report_comparison(pass, slot, product->residual, &stats);
}

bool bb_pass_compare_value(bb_check_pass *pass, bb_slot slot, int index, bb_number expected,
                           double tolerance)
{
    bb_number values[BB_MAX_FIXED_ROWS];
    bb_job_stats stats = bb_empty_stats();
    if (!bb_fixture_read(pass->fixture, slot, index + 1, values, pass->error))
        return false;
    bb_record_error((bb_fault){index, 0, 0, values[index], expected, tolerance}, 0, &stats);
    bb_add_to_norms(bb_add(values[index], bb_scale(expected, -1)), expected, 1, &stats.norms);
    return report_comparison(pass, slot, false, &stats);
}

bool bb_pass_job(bb_check_pass *pass, bb_slot slot, bb_job_kind kind, const void *description,
                 int64_t items)
{
    bb_job_stats stats;
    if (!bb_fixture_job(pass->fixture, kind, description, items, &stats, pass->error))
        return false;
    return report_comparison(pass, slot, false, &stats);
}

bool bb_pass_compare_index(bb_check_pass *pass, int64_t expected)
{
    int64_t index;
    if (!bb_fixture_read_index(pass->fixture, &index, pass->error))
        return false;
    if (index != expected)
        return bb_fail(pass->error, BB_WRONG, "%s: the index is %" PRId64 ", not %" PRId64,
                       pass_name(pass), index, expected);
    return true;
}
