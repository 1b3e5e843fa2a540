/* Jobs that multiply a factorisation back together, in double precision. */
#ifndef BB_KERNELS_RESIDUAL_H
#define BB_KERNELS_RESIDUAL_H

#include "core/kernels/compare_element.h"

typedef struct {
    bb_product product;
    bb_matrix pivots; /* row swaps to undo in the result; may be absent */
} bb_multiply_job;

/* The row that getrf's swaps brought to row i. A pivot out of range is left to show as a fault. */
BB_INLINE int64_t bb_row_before_swaps(const bb_matrix *pivots, int64_t i, int64_t member)
{
    for (int64_t step = pivots->data ? pivots->rows - 1 : -1; step >= 0; step--) {
        int64_t other = (int64_t)bb_get(pivots, step, 0, member).re - 1;
        if (other >= 0 && other < pivots->rows)
            i = i == step ? other : i == other ? step : i;
    }
    return i;
}

/* Writes one element of the product. */
BB_INLINE void bb_multiply_item(const bb_multiply_job *job, int64_t item, bb_job_stats *stats)
{
    const bb_product *product = &job->product;
    const bb_matrix *result = &product->result;
    int64_t i = item % result->rows, column = item / result->rows;
    int64_t j = column % result->columns, member = column / result->columns;
    bb_sum sum = bb_dot(product, i, j, member, 0, 1);
    bb_number value = bb_add(bb_add(sum.high, bb_beta_term(product, i, j, member)), sum.low);
    bb_put(result, bb_row_before_swaps(&job->pivots, i, member), j, member, value);
    if (job->pivots.data && j == 0) {
        double pivot = bb_get(&job->pivots, i, 0, member).re;
        double nearest = fmin(fmax(pivot, (double)i + 1), (double)result->rows);
        bb_fault found = {i, 0, member, bb_complex(pivot, 0), bb_complex(nearest, 0)};
        bb_record_error(found, item, stats);
    }
}

typedef struct {
    bb_matrix factored, tau, result;
    double tolerance; /* of a column's length, relative */
} bb_reflect_job;

BB_INLINE double bb_column_norm(const bb_matrix *matrix, int64_t j, int64_t member)
{
    double squares = 0;
    for (int64_t i = 0; i < matrix->rows; i++) {
        bb_number value = bb_get(matrix, i, j, member);
        squares += value.re * value.re + value.im * value.im;
    }
    return sqrt(squares);
}

/* Writes one column of Q R, where Q is the product of geqrf's reflectors I - tau v v^H. If they are
 * unitary, the column keeps its length. */
BB_INLINE void bb_reflect_item(const bb_reflect_job *job, int64_t item, bb_job_stats *stats)
{
    const bb_matrix *result = &job->result;
    bb_matrix upper = bb_triangle_of(job->factored, BB_UPPER, false);
    bb_matrix vectors = bb_triangle_of(job->factored, BB_LOWER, true);
    int64_t j = item % result->columns, member = item / result->columns;
    for (int64_t i = 0; i < result->rows; i++)
        bb_put(result, i, j, member, bb_get(&upper, i, j, member));
    double length = bb_column_norm(result, j, member);
    for (int64_t step = bb_min(j, job->tau.rows - 1); step >= 0; step--) {
        bb_number along = bb_complex(0, 0);
        for (int64_t i = step; i < result->rows; i++)
            along = bb_add(along, bb_multiply(bb_conjugate(bb_get(&vectors, i, step, member)),
                                              bb_get(result, i, j, member)));
        along = bb_scale(bb_multiply(along, bb_get(&job->tau, step, 0, member)), -1);
        for (int64_t i = step; i < result->rows; i++) {
            bb_number change = bb_multiply(along, bb_get(&vectors, i, step, member));
            bb_put(result, i, j, member, bb_add(bb_get(result, i, j, member), change));
        }
    }
    bb_fault found = {bb_min(j, job->tau.rows - 1),
                      0,
                      member,
                      bb_complex(length, 0),
                      bb_complex(bb_column_norm(result, j, member), 0),
                      job->tolerance * length};
    bb_record_error(found, item, stats);
}

#endif
