/* The one rule of tolerance, by which each element of a product is held against the reference. */
#ifndef BB_KERNELS_COMPARE_ELEMENT_H
#define BB_KERNELS_COMPARE_ELEMENT_H

#include "core/kernels/job_stats.h"
#include "core/kernels/ref_gemm.h"

BB_INLINE bb_number bb_saturate(bb_type type, bb_number value)
{
    bb_format format = bb_format_of(type);
    if (format.overflow != format.largest)
        return value;
    double maximum = bb_largest(type);
    return bb_complex(fmin(fmax(value.re, bb_is_integer(type) ? -maximum - 1 : -maximum), maximum),
                      0);
}

/* Notes what was found as a fault, unless it is within its tolerance. */
BB_INLINE void bb_record_error(bb_fault found, int64_t item, bb_job_stats *stats)
{
    double error = bb_modulus(bb_add(found.got, bb_scale(found.expected, -1)));
    if (error == 0)
        return;
    double ratio =
        error < BB_RATIO_LIMIT * found.tolerance ? error / found.tolerance : BB_RATIO_LIMIT;
    stats->worst_ratio = fmax(stats->worst_ratio, ratio);
    if (!(error <= found.tolerance))
        bb_record_fault(stats, item, found);
}

/* `z` expects the activation's input, within what the arithmetic up to there may lose. */
BB_INLINE bb_fault bb_find_aux(const bb_lt_operands *lt_operands, bb_fault z)
{
    bb_type type = lt_operands->aux.type;
    bb_fault aux = z;
    aux.place = BB_IN_AUX;
    aux.got = bb_get(&lt_operands->aux, z.row, z.column, z.member);
    if (type == BB_BIT) {
        bool either = fabs(z.expected.re) <= z.tolerance;
        aux.expected = either ? aux.got : bb_complex(z.expected.re > 0, 0);
        aux.tolerance = 0;
        return aux;
    }
    double scale = bb_scale_at(&lt_operands->aux_scale, 0, 0, 0);
    aux.expected = bb_saturate(type, bb_scale(z.expected, scale));
    aux.tolerance = bb_roundoff(type) * fabs(aux.expected.re) + scale * z.tolerance +
                    bb_min_subnormal(type) / 2;
    return aux;
}

/* A scale that is too small shows in its elements. One that is too large leaves the largest of them
 * short of the top of the type: below half of it, for a scale that is a power of two. */
BB_INLINE bb_fault bb_find_block_scale(const bb_product *product, bb_fault first, double scale)
{
    const bb_matrix *result = &product->result, *scales = &product->lt_operands.block_scales;
    int64_t end = bb_min(first.row + ((int64_t)1 << scales->row_shift), result->rows);
    double top = 0, maximum = bb_largest(result->type);
    for (int64_t i = first.row; i < end; i++)
        top = fmax(top, fabs(bb_get(result, i, first.column, first.member).re));
    bool power = scales->type == BB_UE8M0;
    bool minimum = scale >= 0 && scale <= bb_power_of_two(power ? -126 : -6);
    bool fits = minimum || (scale > 0 && top >= (power ? maximum / 2 : maximum));
    bb_fault found = {first.row >> scales->row_shift,
                      first.column,
                      first.member,
                      bb_complex(scale, 0),
                      bb_complex(fits ? scale : fabs(scale) * top / maximum, 0),
                      0,
                      BB_IN_BLOCK_SCALES};
    return found;
}

BB_NOINLINE void bb_compare_epilogue_element(const bb_product *product, bb_fault z, int64_t item,
                                             bb_job_stats *stats)
{
    const bb_lt_operands *lt_operands = &product->lt_operands;
    const bb_tolerance *rule = &product->tolerance;
    const double steepest = 1.13; /* GELU's slope, at 1.42 */
    if (bb_writes_aux(lt_operands))
        bb_record_error(bb_find_aux(lt_operands, z), item, stats);

    bool curved = lt_operands->activation == BB_GELU || lt_operands->activation == BB_DGELU;
    double factor = bb_scale_at(&lt_operands->result_scale, 0, 0, 0);
    double block = bb_scale_at(&lt_operands->block_scales, z.row, z.column, z.member);
    bb_fault y = z;
    y.got.re *= block;
    y.expected.re = factor * bb_activate(lt_operands, z.expected.re, z.row, z.column, z.member);
    if (!lt_operands->block_scales.data)
        y.expected = bb_saturate(product->result.type, y.expected);
    y.tolerance = rule->rounding * fabs(y.expected.re) + block * rule->absolute +
                  factor * (curved ? steepest * z.tolerance + rule->curve * fabs(z.expected.re)
                                   : z.tolerance);
    /* A subnormal scale is itself off by up to half of its least value. */
    if (lt_operands->block_scales.data && lt_operands->block_scales.type == BB_E4M3)
        y.tolerance += bb_largest(product->result.type) * bb_min_subnormal(BB_E4M3) / 2;
    bb_record_error(y, item, stats);
    if (lt_operands->block_scales.data &&
        z.row % ((int64_t)1 << lt_operands->block_scales.row_shift) == 0)
        bb_record_error(bb_find_block_scale(product, z, block), item, stats);
}

/* Holds element (i, j) of the result against the exact sum of its products. */
BB_INLINE void bb_compare_element(const bb_product *product, int64_t i, int64_t j, int64_t member,
                                  bb_number sum, double squares, int64_t item, bb_job_stats *stats)
{
    const bb_lt_operands *lt_operands = &product->lt_operands;
    if (!bb_is_stored(&product->result, i, j))
        return;
    bb_number added =
        product->root ? bb_complex(sqrt(sum.re), 0) : bb_multiply(product->alpha, sum);
    bb_number kept = bb_beta_term(product, i, j, member);
    double bias = 0;
    squares = product->root ? 0 : squares;
    if (i == j && product->result.mirror == BB_HERMITIAN)
        added.im = 0;
    if (lt_operands->any) {
        kept.re *= bb_scale_at(&lt_operands->before_scale, 0, 0, 0);
        bias = bb_bias_at(lt_operands, i, member);
    }
    bb_fault found = {i, j, member, added, bb_scale(kept, -1)};
    if (!product->residual) {
        found.got = bb_get(&product->result, i, j, member);
        found.expected = bb_add(bb_add(added, kept), bb_complex(bias, 0));
    }
    if (!lt_operands->any && found.got.re == found.expected.re && found.got.im == found.expected.im)
        return;

    const bb_tolerance *rule = &product->tolerance;
    double others = bb_modulus(kept) + fabs(bias);
    double q = hypot(bb_modulus(product->alpha) * sqrt(squares), others);
    found.tolerance = rule->early * bb_modulus(added) +
                      rule->growth * (bb_modulus(added) + others + 2 * q) +
                      rule->staged * (bb_modulus(added) + others) + rule->staged_absolute;
    if (lt_operands->any) {
        bb_compare_epilogue_element(product, found, item, stats);
        return;
    }
    found.expected = bb_saturate(product->result.type, found.expected);
    found.tolerance += rule->rounding * bb_modulus(found.expected) + rule->absolute;
    bb_record_error(found, item, stats);
}

#endif
