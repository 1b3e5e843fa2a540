/* The reference for result = alpha left right + beta before, with all that cuBLASLt fuses into it.
 */
#ifndef BB_JOBS_PRODUCT_H
#define BB_JOBS_PRODUCT_H

#include "core/jobs/pattern.h"

/* |error| <= rounding |r| + early |alpha s| + growth (|alpha s| + |beta c| + 2 Q) + absolute,
 * where s is the exact sum, r the exact result, and Q the root of the sum of the squares of all
 * terms. All zero demands equality. */
typedef struct {
    double rounding, early, growth, absolute;
    /* For a value that is stored before it is finished: of the sizes of its parts, and absolute. */
    double staged, staged_absolute;
    double curve; /* of the size of an activation's input */
} bb_tolerance;

typedef enum { BB_LINEAR, BB_RELU, BB_GELU, BB_DRELU, BB_DGELU } bb_activation;

/* With z = alpha (sA A) (sB B) + beta sC C + bias, the result is sD activation(z), divided by its
 * block scales. What is absent has no data. */
typedef struct {
    bool any;
    bb_activation activation;
    bb_matrix bias;
    bb_matrix aux; /* ReLU's mask or GELU's input, which they write and their gradients read */
    bb_matrix left_scales, right_scales, before_scale, result_scale, block_scales, aux_scale;
} bb_fusion;

typedef struct {
    bb_operand left, right, before;
    bb_matrix result;
    bb_number alpha, beta;
    bb_fusion fusion;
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

/* The terms in each sum. */
BB_SHARED int64_t bb_depth(const bb_matrix *left, const bb_matrix *right)
{
    return right->structure == BB_IDENTITY ? bb_min(1, left->columns) : left->columns;
}

BB_SELDOM double bb_term_scale(const bb_fusion *fusion, int64_t i, int64_t l, int64_t j,
                               int64_t member)
{
    return bb_scale_at(&fusion->left_scales, i, l, member) *
           bb_scale_at(&fusion->right_scales, l, j, member);
}

/* Terms first, first + stride, ... of element (i, j) of left times right. */
BB_SHARED bb_sum bb_dot(const bb_product *product, int64_t i, int64_t j, int64_t member,
                        int64_t first, int64_t stride)
{
    const bb_matrix *left = &product->left.matrix, *right = &product->right.matrix;
    bool scaled = product->fusion.left_scales.data || product->fusion.right_scales.data;
    int64_t start = right->structure == BB_IDENTITY ? j : 0;
    bb_sum sum = {{0, 0}, {0, 0}, 0};
    for (int64_t l = start + first; l < start + bb_depth(left, right); l += stride) {
        bb_number a = bb_get(left, i, l, member);
        bb_number b = bb_get(right, l, j, member);
        if (scaled)
            a.re *= bb_term_scale(&product->fusion, i, l, j, member);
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

BB_SHARED double bb_bias_at(const bb_fusion *fusion, int64_t i, int64_t member)
{
    return fusion->bias.data ? bb_get(&fusion->bias, i, 0, member).re : 0;
}

BB_SHARED bool bb_writes_aux(const bb_fusion *fusion)
{
    return fusion->aux.data && (fusion->activation == BB_RELU || fusion->activation == BB_GELU);
}

/* GELU has its tanh form, as in cuBLASLt. */
BB_SHARED double bb_activate(const bb_fusion *fusion, double z, int64_t i, int64_t j,
                             int64_t member)
{
    const double root = 0.7978845608028654, cubic = 0.044715; /* the first is sqrt(2 / pi) */
    if (fusion->activation == BB_LINEAR || fusion->activation == BB_RELU)
        return fusion->activation == BB_RELU && z < 0 ? 0 : z;
    double x = fusion->activation == BB_GELU ? z : bb_get(&fusion->aux, i, j, member).re;
    if (fusion->activation == BB_DRELU)
        return z * x;
    double t = tanh(root * (x + cubic * x * x * x));
    double factor = (1 + t) / 2;
    if (fusion->activation == BB_DGELU)
        factor += x * (1 - t * t) * root * (1 + 3 * cubic * x * x) / 2;
    return z * factor;
}

#endif
