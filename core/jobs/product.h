/* The reference for result = alpha left right + beta before, and the one rule of tolerance. */
#ifndef BB_JOBS_PRODUCT_H
#define BB_JOBS_PRODUCT_H

#include "core/jobs/findings.h"
#include "core/jobs/pattern.h"

/* |error| <= rounding |r| + early |alpha s| + growth (|alpha s| + |beta c| + 2 Q) + absolute,
 * where s is the exact sum, r the exact result, and Q the root of the sum of the squares of all
 * terms. All zero demands equality. */
typedef struct {
    double rounding, early, growth, absolute;
} bb_tolerance;

typedef struct {
    bb_operand left, right, before;
    bb_matrix result;
    bb_number alpha, beta;
    bool residual; /* compare with zero, not with the result: how a solve is judged */
    bb_tolerance tolerance;
} bb_product;

/* A sum that carries its rounding errors along, and so has about twice double precision. */
typedef struct {
    bb_number high, low;
    double squares;
} bb_sum;

BB_SHARED void bb_add_exactly(double *high, double *low, double term)
{
    double sum = *high + term;
    double taken = sum - *high;
    *low += (*high - (sum - taken)) + (term - taken);
    *high = sum;
}

BB_SHARED void bb_add_product(double *high, double *low, double a, double b)
{
    double product = a * b;
    *low += fma(a, b, -product);
    bb_add_exactly(high, low, product);
}

/* Terms first, first + stride, ... of element (i, j) of left times right. */
BB_SHARED bb_sum bb_dot(const bb_matrix *left, const bb_matrix *right, int64_t i, int64_t j,
                        int64_t first, int64_t stride)
{
    bb_sum sum = {{0, 0}, {0, 0}, 0};
    for (int64_t l = first; l < left->columns; l += stride) {
        bb_number a = bb_get(left, i, l);
        bb_number b = bb_get(right, l, j);
        bb_add_product(&sum.high.re, &sum.low.re, a.re, b.re);
        if (a.im != 0 || b.im != 0) {
            bb_add_product(&sum.high.re, &sum.low.re, -a.im, b.im);
            bb_add_product(&sum.high.im, &sum.low.im, a.re, b.im);
            bb_add_product(&sum.high.im, &sum.low.im, a.im, b.re);
        }
        sum.squares += (a.re * a.re + a.im * a.im) * (b.re * b.re + b.im * b.im);
    }
    return sum;
}

BB_SHARED bb_number bb_saturate(bb_type type, bb_number value)
{
    bb_format format = bb_format_of(type);
    if (format.overflow != format.largest)
        return value;
    double most = bb_largest(type);
    return bb_complex(fmin(fmax(value.re, bb_is_integer(type) ? -most - 1 : -most), most), 0);
}

/* Holds element (i, j) of the result against the exact sum of its products. */
BB_SHARED void bb_judge(const bb_product *product, int64_t i, int64_t j, bb_number sum,
                        double squares, int64_t item, bb_findings *findings)
{
    bb_number added = bb_multiply(product->alpha, sum);
    bb_number kept = bb_complex(0, 0);
    if (!bb_equals(product->beta, 0)) {
        bb_number before = bb_generate(&product->before, i, j);
        kept = bb_multiply(product->beta, bb_round(product->before.matrix.type, before));
    }
    bb_fault fault = {i, j, added, bb_scale(kept, -1), 0};
    if (!product->residual) {
        fault.got = bb_get(&product->result, i, j);
        fault.expected = bb_saturate(product->result.type, bb_add(added, kept));
    }
    double error = bb_modulus(bb_add(fault.got, bb_scale(fault.expected, -1)));
    if (error == 0)
        return;

    const bb_tolerance *rule = &product->tolerance;
    double q = hypot(bb_modulus(product->alpha) * sqrt(squares), bb_modulus(kept));
    fault.tolerance =
        rule->rounding * bb_modulus(fault.expected) + rule->early * bb_modulus(added) +
        rule->growth * (bb_modulus(added) + bb_modulus(kept) + 2 * q) + rule->absolute;
    double ratio =
        error < BB_RATIO_LIMIT * fault.tolerance ? error / fault.tolerance : BB_RATIO_LIMIT;
    findings->worst_ratio = fmax(findings->worst_ratio, ratio);
    if (!(error <= fault.tolerance))
        bb_note_fault(findings, item, fault);
}

#endif
