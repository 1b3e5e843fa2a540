/* The reference for result = alpha left right + beta before, with all that cuBLASLt fuses into it.
 */
#ifndef BB_KERNELS_REF_GEMM_H
#define BB_KERNELS_REF_GEMM_H

#include "core/kernels/generate.h"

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
} bb_lt_operands;

typedef struct {
    bb_operand left, right, before;
    bb_matrix result;
    bb_number alpha, beta;
    bb_lt_operands lt_operands;
    /* If not 0, element (j, i) of left times right is added to (i, j), times this, and first
     * conjugated if the result is Hermitian. */
    bb_number twin;
    bool magnitudes; /* an element of `left` counts as |re| + |im| */
    bool root;       /* the result is the root of the sum */
    bool residual;   /* compare with zero, not with the result: how a solve is judged */
    bb_tolerance tolerance;
} bb_product;

/* A sum that carries its rounding errors along, and so has about twice double precision. */
typedef struct {
    bb_number high, low;
    double squares;
} bb_sum;

BB_INLINE void bb_add_exactly(double *high, double *low, double term)
{
    double sum = *high + term;
    double taken = sum - *high;
    *low += (*high - (sum - taken)) + (term - taken);
    *high = sum;
}

BB_INLINE void bb_add_product(double *high, double *low, double a, double b)
{
    double product = a * b;
    *low += fma(a, b, -product);
    bb_add_exactly(high, low, product);
}

/* The terms in each sum. */
BB_INLINE int64_t bb_inner_dimension(const bb_matrix *left, const bb_matrix *right)
{
    return bb_min(left->columns, 1 + bb_min(bb_reach(left, true) + bb_reach(left, false),
                                            bb_reach(right, true) + bb_reach(right, false)));
}

BB_NOINLINE double bb_term_scale(const bb_lt_operands *lt_operands, int64_t i, int64_t l, int64_t j,
                                 int64_t member)
{
    return bb_scale_at(&lt_operands->left_scales, i, l, member) *
           bb_scale_at(&lt_operands->right_scales, l, j, member);
}

/* Terms first, first + stride, ... of element (i, j) of left times right. */
BB_INLINE bb_sum bb_plain_dot(const bb_product *product, int64_t i, int64_t j, int64_t member,
                              int64_t first, int64_t stride)
{
    const bb_matrix *left = &product->left.matrix, *right = &product->right.matrix;
    bool scaled = product->lt_operands.left_scales.data || product->lt_operands.right_scales.data;
    int64_t start = bb_max(0, bb_max(i - bb_reach(left, true), j - bb_reach(right, false)));
    int64_t end =
        bb_min(left->columns, 1 + bb_min(i + bb_reach(left, false), j + bb_reach(right, true)));
    bb_sum sum = {{0, 0}, {0, 0}, 0};
    for (int64_t l = start + first; l < end; l += stride) {
        bb_number a = bb_original(&product->left, i, l, member);
        bb_number b = bb_original(&product->right, l, j, member);
        if (product->magnitudes)
            a = bb_complex(bb_magnitude(a), 0);
        if (scaled)
            a.re *= bb_term_scale(&product->lt_operands, i, l, j, member);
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

BB_INLINE void bb_add_sum(bb_sum *sum, bb_sum part)
{
    bb_add_exactly(&sum->high.re, &sum->low.re, part.high.re);
    bb_add_exactly(&sum->high.im, &sum->low.im, part.high.im);
    sum->low = bb_add(sum->low, part.low);
    sum->squares += part.squares;
}

BB_INLINE bb_number bb_as_twin(const bb_product *product, bb_number sum)
{
    return bb_multiply(product->twin,
                       product->result.mirror == BB_HERMITIAN ? bb_conjugate(sum) : sum);
}

/* The same with its twin, if it has one. */
BB_INLINE bb_sum bb_dot(const bb_product *product, int64_t i, int64_t j, int64_t member,
                        int64_t first, int64_t stride)
{
    bb_sum sum = {{0, 0}, {0, 0}, 0};
    for (int twin = 0; twin <= !bb_equals(product->twin, 0); twin++) {
        bb_sum part = bb_plain_dot(product, twin ? j : i, twin ? i : j, member, first, stride);
        if (twin) {
            part.high = bb_as_twin(product, part.high);
            part.low = bb_as_twin(product, part.low);
        }
        bb_add_sum(&sum, part);
    }
    return sum;
}

/* beta times the element that was there before the call. */
BB_INLINE bb_number bb_beta_term(const bb_product *product, int64_t i, int64_t j, int64_t member)
{
    if (bb_equals(product->beta, 0))
        return bb_complex(0, 0);
    return bb_multiply(product->beta, bb_regenerate(&product->before, i, j, member));
}

BB_INLINE double bb_bias_at(const bb_lt_operands *lt_operands, int64_t i, int64_t member)
{
    return lt_operands->bias.data ? bb_get(&lt_operands->bias, i, 0, member).re : 0;
}

BB_INLINE bool bb_writes_aux(const bb_lt_operands *lt_operands)
{
    return lt_operands->aux.data &&
           (lt_operands->activation == BB_RELU || lt_operands->activation == BB_GELU);
}

/* GELU has its tanh form, as in cuBLASLt. */
BB_INLINE double bb_activate(const bb_lt_operands *lt_operands, double z, int64_t i, int64_t j,
                             int64_t member)
{
    const double root = 0.7978845608028654, cubic = 0.044715; /* the first is sqrt(2 / pi) */
    if (lt_operands->activation == BB_LINEAR || lt_operands->activation == BB_RELU)
        return lt_operands->activation == BB_RELU && z < 0 ? 0 : z;
    double x = lt_operands->activation == BB_GELU ? z : bb_get(&lt_operands->aux, i, j, member).re;
    if (lt_operands->activation == BB_DRELU)
        return z * x;
    double t = tanh(root * (x + cubic * x * x * x));
    double factor = (1 + t) / 2;
    if (lt_operands->activation == BB_DGELU)
        factor += x * (1 - t * t) * root * (1 + 3 * cubic * x * x) / 2;
    return z * factor;
}

#endif
