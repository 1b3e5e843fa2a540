/* The reference for a matrix product, result = alpha * left * right + beta * before, with the
 * scales and epilogues that cuBLASLt can fuse into it. */
#ifndef BB_KERNELS_REF_GEMM_H
#define BB_KERNELS_REF_GEMM_H

#include "core/kernels/generate.h"

/* The coefficients of the bound on the error of one element:
 *
 *     |error| <= rounding |r| + early_rounding |alpha s|
 *                + growth (|alpha s| + |beta c| + 2 Q) + absolute
 *
 * Here s is the exact sum of the products, c is the element before the call, r is the exact result,
 * and Q is the square root of the sum of the squares of all terms. If all coefficients are 0, the
 * result must be exact. */
typedef struct {
    double rounding, early_rounding, growth, absolute;
    /* These allow for an intermediate value that the library stores in the result's type. They add
     * intermediate (|alpha s| + |beta c|) + intermediate_absolute to the bound. */
    double intermediate, intermediate_absolute;
    /* This is added to `early_rounding` on the diagonal, if all terms there have the same sign. */
    double same_sign_drift;
    double
        gelu_error; /* The error of GELU or of its gradient, relative to the activation's input. */
} bb_tolerance;

typedef enum { BB_LINEAR, BB_RELU, BB_GELU, BB_DRELU, BB_DGELU } bb_activation;

/* cuBLASLt's further operands. With z = alpha (sA A) (sB B) + beta sC C + bias, the result is
 * sD activation(z), divided by its block scales. An absent operand has a null `data`. */
typedef struct {
    /* There is an activation, a bias, a vector of alphas, or a scale of C or of the result. */
    bool has_epilogue;
    bb_activation activation;
    bb_matrix alphas; /* Each row of the sum is multiplied by one of these. */
    bb_matrix bias;
    bb_matrix aux; /* ReLU's mask or GELU's input. They write it, and their gradients read it. */
    bb_matrix left_scales, right_scales, before_scale, result_scale, block_scales, aux_scale;
} bb_lt_operands;

typedef struct {
    bb_operand left, right;
    bb_operand before; /* The matrix that beta multiplies, as it was before the call. */
    bb_matrix result;
    bb_number alpha, beta;
    bb_lt_operands lt_operands;
    /* For updates of rank 2 and 2k. With P = left * right, the sum is P + transpose_factor * P^T,
     * or the same with P^H if the result is Hermitian. It is 0 for other routines. */
    bb_number transpose_factor;
    bool magnitudes;  /* An element of `left` counts as |re| + |im|. */
    bool root;        /* The result is the square root of the sum. */
    bool residual;    /* Compare with zero, not with `result`. This is how a solve is checked. */
    bool skips_norms; /* A comparison need not add up the norms of the error. */
    bb_tolerance tolerance;
} bb_product;

/* A compensated sum. `low` collects the rounding errors of `high`, so that together they have about
 * twice the digits of a double. */
typedef struct {
    bb_number high, low;
    double squares; /* The sum of the squared moduli of the terms, for the tolerance. */
} bb_sum;

/* This is Knuth's TwoSum, which finds the exact rounding error of an addition. */
BB_INLINE void bb_add_exactly(double *high, double *low, double term)
{
    double sum = *high + term;
    double rounded_term = sum - *high;
    *low += (*high - (sum - rounded_term)) + (term - rounded_term);
    *high = sum;
}

BB_INLINE void bb_add_product(double *high, double *low, double a, double b)
{
    double product = a * b;
    *low += fma(a, b, -product); /* The exact rounding error of the product. */
    bb_add_exactly(high, low, product);
}

BB_INLINE void bb_add_complex_product(bb_sum *sum, bb_number a, bb_number b)
{
    bb_add_product(&sum->high.re, &sum->low.re, a.re, b.re);
    if (a.im != 0 || b.im != 0) {
        bb_add_product(&sum->high.re, &sum->low.re, -a.im, b.im);
        bb_add_product(&sum->high.im, &sum->low.im, a.re, b.im);
        bb_add_product(&sum->high.im, &sum->low.im, a.im, b.re);
    }
}

/* Returns the number of terms in each sum. A band matrix limits it to the width of its band. */
BB_INLINE int64_t bb_inner_dimension(const bb_matrix *left, const bb_matrix *right)
{
    return bb_min(left->columns,
                  1 + bb_min(bb_bandwidth(left, true) + bb_bandwidth(left, false),
                             bb_bandwidth(right, true) + bb_bandwidth(right, false)));
}

BB_NOINLINE double bb_term_scale(const bb_lt_operands *lt_operands, int64_t i, int64_t l, int64_t j,
                                 int64_t batch_index)
{
    return bb_scale_at(&lt_operands->left_scales, i, l, batch_index) *
           bb_scale_at(&lt_operands->right_scales, l, j, batch_index);
}

/* Returns whether a factor's values are read as they are from a full, real matrix. */
BB_INLINE bool bb_is_read_directly(const bb_operand *factor)
{
    return bb_is_full_and_real(&factor->matrix) && !factor->overwritten && !factor->is_unrounded;
}

/* This is bb_plain_dot for two such factors of the same type, without scales. */
BB_INLINE bb_sum bb_strided_dot(bb_type type, const bb_product *product, int64_t i, int64_t j,
                                int64_t batch_index, int64_t first, int64_t stride)
{
    const bb_matrix *left = &product->left.matrix, *right = &product->right.matrix;
    int64_t left_offset = bb_offset(left, i, first, batch_index);
    int64_t right_offset = bb_offset(right, first, j, batch_index);
    int64_t left_step = bb_offset(left, 0, stride, 0), right_step = bb_offset(right, stride, 0, 0);
    bb_sum sum = {{0, 0}, {0, 0}, 0};
    for (int64_t l = first; l < left->columns; l += stride) {
        double a = bb_decode(type, bb_load(type, left->data, left_offset)).re;
        double b = bb_decode(type, bb_load(type, right->data, right_offset)).re;
        bb_add_product(&sum.high.re, &sum.low.re, a, b);
        sum.squares += (a * a) * (b * b);
        left_offset += left_step;
        right_offset += right_step;
    }
    return sum;
}

/* Adds up the terms first, first + stride, ... of element (i, j) of left * right. */
BB_INLINE bb_sum bb_plain_dot(const bb_product *product, int64_t i, int64_t j, int64_t batch_index,
                              int64_t first, int64_t stride)
{
    const bb_matrix *left = &product->left.matrix, *right = &product->right.matrix;
    bool scaled = product->lt_operands.left_scales.data || product->lt_operands.right_scales.data;
    if (bb_is_read_directly(&product->left) && bb_is_read_directly(&product->right) &&
        left->type == right->type && !scaled && !product->magnitudes)
        return BB_WITH_REAL_TYPE(bb_strided_dot, left->type, product, i, j, batch_index, first,
                                 stride);
    int64_t start = bb_max(0, bb_max(i - bb_bandwidth(left, true), j - bb_bandwidth(right, false)));
    int64_t end = bb_min(left->columns,
                         1 + bb_min(i + bb_bandwidth(left, false), j + bb_bandwidth(right, true)));
    bb_sum sum = {{0, 0}, {0, 0}, 0};
    for (int64_t l = start + first; l < end; l += stride) {
        bb_number a = bb_input_element(&product->left, i, l, batch_index);
        bb_number b = bb_input_element(&product->right, l, j, batch_index);
        if (product->magnitudes)
            a = bb_complex(bb_magnitude(a), 0);
        if (scaled)
            a.re *= bb_term_scale(&product->lt_operands, i, l, j, batch_index);
        bb_add_complex_product(&sum, a, b);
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

BB_INLINE bool bb_adds_transpose(const bb_product *product)
{
    return !bb_equals(product->transpose_factor, 0);
}

/* Returns what `sum`, which is element (j, i) of left * right, adds to element (i, j). */
BB_INLINE bb_number bb_transpose_term(const bb_product *product, bb_number sum)
{
    return bb_multiply(product->transpose_factor,
                       product->result.mirror == BB_HERMITIAN ? bb_conjugate(sum) : sum);
}

BB_INLINE bb_sum bb_transpose_sum(const bb_product *product, bb_sum sum)
{
    sum.high = bb_transpose_term(product, sum.high);
    sum.low = bb_transpose_term(product, sum.low);
    return sum;
}

/* This is bb_plain_dot plus the term from the transpose, if the product has one. */
BB_INLINE bb_sum bb_dot(const bb_product *product, int64_t i, int64_t j, int64_t batch_index,
                        int64_t first, int64_t stride)
{
    bb_sum sum = {{0, 0}, {0, 0}, 0};
    int last = bb_adds_transpose(product) ? 1 : 0;
    for (int transposed = 0; transposed <= last; transposed++) {
        bb_sum part = bb_plain_dot(product, transposed ? j : i, transposed ? i : j, batch_index,
                                   first, stride);
        if (transposed)
            part = bb_transpose_sum(product, part);
        bb_add_sum(&sum, part);
    }
    return sum;
}

BB_INLINE bb_number bb_element_before(const bb_product *product, int64_t i, int64_t j,
                                      int64_t batch_index)
{
    const bb_matrix *matrix = &product->before.matrix;
    return bb_regenerate(&product->before, i >> matrix->row_shift, j >> matrix->column_shift,
                         batch_index);
}

/* Returns beta times the element that was there before the call. */
BB_INLINE bb_number bb_beta_term(const bb_product *product, int64_t i, int64_t j,
                                 int64_t batch_index)
{
    if (bb_equals(product->beta, 0))
        return bb_complex(0, 0);
    return bb_multiply(product->beta, bb_element_before(product, i, j, batch_index));
}

BB_INLINE double bb_bias_at(const bb_lt_operands *lt_operands, int64_t i, int64_t batch_index)
{
    return lt_operands->bias.data ? bb_get(&lt_operands->bias, i, 0, batch_index).re : 0;
}

BB_INLINE bool bb_writes_aux(const bb_lt_operands *lt_operands)
{
    return lt_operands->aux.data &&
           (lt_operands->activation == BB_RELU || lt_operands->activation == BB_GELU);
}

/* Applies the activation to z, the value for element (i, j). GELU uses the tanh approximation, as
 * in cuBLASLt. */
BB_INLINE double bb_activate(const bb_lt_operands *lt_operands, double z, int64_t i, int64_t j,
                             int64_t batch_index)
{
    const double sqrt_2_over_pi = 0.7978845608028654, cubic = 0.044715;
    if (lt_operands->activation == BB_LINEAR || lt_operands->activation == BB_RELU)
        return lt_operands->activation == BB_RELU && z < 0 ? 0 : z;
    double x =
        lt_operands->activation == BB_GELU ? z : bb_get(&lt_operands->aux, i, j, batch_index).re;
    if (lt_operands->activation == BB_DRELU)
        return z * x;
    double t = tanh(sqrt_2_over_pi * (x + cubic * x * x * x));
    double factor = (1 + t) / 2;
    if (lt_operands->activation == BB_DGELU)
        factor += x * (1 - t * t) * sqrt_2_over_pi * (1 + 3 * cubic * x * x) / 2;
    return z * factor;
}

#endif
