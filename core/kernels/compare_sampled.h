/* Jobs that judge a product term by term, on a grid of its elements. */
#ifndef BB_KERNELS_COMPARE_SAMPLED_H
#define BB_KERNELS_COMPARE_SAMPLED_H

#include "core/kernels/compare_element.h"

typedef struct {
    bb_product product;
    int64_t row_spacing, column_spacing; /* one line in every so many */
    int64_t rows, columns;               /* of the grid on each member */
    int64_t shares;  /* threads that share one sum, where sums are few and long */
    bb_sum *partial; /* their results, if there is more than one */
} bb_sampled_job;

BB_INLINE int64_t bb_grid_lines(int64_t extent, int64_t spacing)
{
    return extent == 0 ? 0 : bb_divide_up(extent - 1, spacing) + 1;
}

/* Both edges, and a random line from each interval between them. */
BB_INLINE int64_t bb_grid_line(int64_t line, int64_t extent, int64_t spacing)
{
    if (spacing == 1 || line == 0)
        return line;
    int64_t jitter = (int64_t)(bb_hash((uint64_t)extent, (uint64_t)line) % (uint64_t)spacing);
    return bb_min(line * spacing + jitter, extent - 1);
}

BB_INLINE void bb_grid_point(const bb_sampled_job *job, int64_t point, int64_t *i, int64_t *j,
                             int64_t *member)
{
    *member = point / (job->rows * job->columns);
    point -= *member * job->rows * job->columns;
    *i = bb_grid_line(point % job->rows, job->product.result.rows, job->row_spacing);
    *j = bb_grid_line(point / job->rows, job->product.result.columns, job->column_spacing);
}

BB_INLINE void bb_partial_sums_item(const bb_sampled_job *job, int64_t item, bb_job_stats *stats)
{
    (void)stats;
    int64_t i, j, member;
    bb_grid_point(job, item / job->shares, &i, &j, &member);
    job->partial[item] = bb_dot(&job->product, i, j, member, item % job->shares, job->shares);
}

BB_INLINE void bb_compare_sampled_item(const bb_sampled_job *job, int64_t item, bb_job_stats *stats)
{
    int64_t i, j, member;
    bb_grid_point(job, item, &i, &j, &member);
    bb_sum sum = job->shares > 1 ? job->partial[item * job->shares]
                                 : bb_dot(&job->product, i, j, member, 0, 1);
    for (int64_t share = 1; share < job->shares; share++)
        bb_add_sum(&sum, job->partial[item * job->shares + share]);
    bb_compare_element(&job->product, i, j, member, bb_add(sum.high, sum.low), sum.squares, item,
                       stats);
}

#endif
