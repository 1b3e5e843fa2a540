/* Kernels that multiply the factors of a factorization back together, in double precision. */
#ifndef BB_KERNELS_RESIDUAL_H
#define BB_KERNELS_RESIDUAL_H

#include "core/kernels/compare_element.h"

typedef struct {
    bb_product product;
    bb_matrix pivots; /* The row swaps to undo in the result. Its `data` may be NULL. */
} bb_multiply_job;

/* Returns the original index of the row that getrf's swaps moved to row i. A pivot that is out of
 * range is skipped here, and bb_multiply_item reports it as a fault. */
BB_INLINE int64_t bb_row_before_swaps(const bb_matrix *pivots, int64_t i, int64_t batch_index)
{
    if (!pivots->data)
        return i;
    for (int64_t step = pivots->rows - 1; step >= 0; step--) {
        int64_t other = (int64_t)bb_get(pivots, step, 0, batch_index).re - 1;
        if (other < 0 || other >= pivots->rows)
            continue;
        if (i == step)
            i = other;
        else if (i == other)
            i = step;
    }
    return i;
}

/* Writes one element of the product. The items of column 0 also check that their row's pivot is in
 * range. */
BB_INLINE void bb_multiply_item(const bb_multiply_job *job, int64_t item, bb_job_stats *stats)
{
    const bb_product *product = &job->product;
    const bb_matrix *result = &product->result;
    int64_t i = item % result->rows, column = item / result->rows;
    int64_t j = column % result->columns, batch_index = column / result->columns;
    bb_sum sum = bb_dot(product, i, j, batch_index, 0, 1);
    bb_number value = bb_add(bb_add(sum.high, bb_beta_term(product, i, j, batch_index)), sum.low);
    bb_put(result, bb_row_before_swaps(&job->pivots, i, batch_index), j, batch_index, value);
    if (job->pivots.data && j == 0) {
        double pivot = bb_get(&job->pivots, i, 0, batch_index).re;
        double nearest_valid = fmin(fmax(pivot, (double)i + 1), (double)result->rows);
        bb_fault comparison = {i, 0, batch_index, bb_complex(pivot, 0),
                               bb_complex(nearest_valid, 0)};
        bb_record_error(comparison, item, stats);
    }
}

typedef struct {
    bb_matrix factored, tau, result;
    double tolerance; /* The largest relative change that is allowed in a column's norm. */
} bb_reflect_job;

BB_INLINE double bb_column_norm(const bb_matrix *matrix, int64_t j, int64_t batch_index)
{
    double squares = 0;
    for (int64_t i = 0; i < matrix->rows; i++) {
        bb_number value = bb_get(matrix, i, j, batch_index);
        squares += value.re * value.re + value.im * value.im;
    }
    return sqrt(squares);
}

/* Writes one column of Q R, where Q is the product of geqrf's reflectors I - tau v v^H. It also
 * checks that the column keeps its norm, as it must if the reflectors are unitary. */
BB_INLINE void bb_reflect_item(const bb_reflect_job *job, int64_t item, bb_job_stats *stats)
{
    const bb_matrix *result = &job->result;
    bb_matrix upper = bb_triangle_of(job->factored, BB_UPPER, false);
    bb_matrix vectors = bb_triangle_of(job->factored, BB_LOWER, true);
    int64_t j = item % result->columns, batch_index = item / result->columns;
    for (int64_t i = 0; i < result->rows; i++)
        bb_put(result, i, j, batch_index, bb_get(&upper, i, j, batch_index));
    double norm = bb_column_norm(result, j, batch_index);
    for (int64_t step = bb_min(j, job->tau.rows - 1); step >= 0; step--) {
        bb_number coefficient = bb_complex(0, 0);
        for (int64_t i = step; i < result->rows; i++)
            coefficient = bb_add(coefficient,
                                 bb_multiply(bb_conjugate(bb_get(&vectors, i, step, batch_index)),
                                             bb_get(result, i, j, batch_index)));
        coefficient =
            bb_scale(bb_multiply(coefficient, bb_get(&job->tau, step, 0, batch_index)), -1);
        for (int64_t i = step; i < result->rows; i++) {
            bb_number change = bb_multiply(coefficient, bb_get(&vectors, i, step, batch_index));
            bb_put(result, i, j, batch_index, bb_add(bb_get(result, i, j, batch_index), change));
        }
    }
    bb_fault comparison = {bb_min(j, job->tau.rows - 1),
                           0,
                           batch_index,
                           bb_complex(norm, 0),
                           bb_complex(bb_column_norm(result, j, batch_index), 0),
                           job->tolerance * norm};
    bb_record_error(comparison, item, stats);
}

#endif
