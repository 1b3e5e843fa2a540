#include "core/check/compare.h"

enum {
    WIDEST_SPACING = 32,
    MAX_SHARES = 1 << 17, /* in all; enough threads to fill a GPU */
    MIN_SHARE = 64,       /* terms */
};

/* The grid may cost about as much as filling the operands does. */
static int64_t spacing_for(const bb_matrix *result, int64_t depth)
{
    int64_t rows = result->rows, columns = result->columns;
    double m = (double)rows, n = (double)columns, k = (double)depth;
    double budget = fmax(0x1p22 / (double)bb_batch_count(result), 2 * (m * k + k * n + m * n));
    int64_t spacing = 1;
    while (spacing < WIDEST_SPACING &&
           (double)bb_grid_lines(rows, spacing) * (double)bb_grid_lines(columns, spacing) * k >
               budget)
        spacing *= 2;
    return spacing;
}

bool bb_compare_is_small(const bb_matrix *result, int64_t depth)
{
    return spacing_for(result, depth) == 1;
}

static int64_t padded_lines(int64_t lines)
{
    return bb_divide_up(lines, BB_SIGN_BLOCK) * BB_SIGN_BLOCK;
}

double bb_compare_scratch(const bb_matrix *result, int64_t depth)
{
    double partial = (double)MAX_SHARES * sizeof(bb_sum);
    if (bb_compare_is_small(result, depth))
        return partial;
    double words = (double)(padded_lines(result->rows) + padded_lines(result->columns)) *
                   (double)bb_batch_count(result) * (double)bb_divide_up(depth, 64) *
                   (bb_is_complex(result->type) ? 2 : 1);
    return fmax(partial, words * sizeof(bb_sign_word));
}

static bool compare_on(bb_fixture *fixture, const bb_product *product, int64_t row_spacing,
                       int64_t column_spacing, bb_job_stats *stats, bb_error *error)
{
    int64_t depth = bb_inner_dimension(&product->left.matrix, &product->right.matrix);
    bb_sampled_job job = {*product, row_spacing, column_spacing, .partial = fixture->scratch};
    job.rows = bb_grid_lines(product->result.rows, row_spacing);
    job.columns = bb_grid_lines(product->result.columns, column_spacing);
    int64_t points = job.rows * job.columns * bb_batch_count(&product->result);
    job.shares = bb_min(MAX_SHARES / bb_max(1, points), depth / MIN_SHARE);
    /* One thread adds up a point's shares, so more than this would only move the wait there. */
    job.shares = bb_min(job.shares, (int64_t)sqrt((double)depth) * 4);
    return (job.shares <= 1 ||
            bb_fixture_job(fixture, BB_JOB_partial_sums, &job, points * job.shares, NULL, error)) &&
           bb_fixture_job(fixture, BB_JOB_compare_sampled, &job, points, stats, error);
}

bool bb_compare_sampled(bb_fixture *fixture, const bb_product *product, bb_job_stats *stats,
                        bb_error *error)
{
    int64_t rows = product->result.rows, columns = product->result.columns;
    int64_t spacing = spacing_for(
        &product->result, bb_inner_dimension(&product->left.matrix, &product->right.matrix));
    /* The edges in full, so that every element of both factors has been used. */
    const int64_t spacings[3][2] = {{spacing, spacing}, {1, columns}, {rows, 1}};
    double worst = 0;
    for (int i = 0; i < (spacing > 1 ? 3 : 1) && (i == 0 || stats->faults == 0); i++) {
        if (!compare_on(fixture, product, spacings[i][0], spacings[i][1], stats, error))
            return false;
        worst = stats->worst_ratio = fmax(worst, stats->worst_ratio);
    }
    return true;
}

bool bb_compare_popcount(bb_fixture *fixture, const bb_product *product, bb_job_stats *stats,
                         bb_error *error)
{
    const bb_matrix *result = &product->result;
    bb_popcount_job job = {.product = *product,
                           .left = {fixture->scratch, padded_lines(result->rows)},
                           .right.lines = padded_lines(result->columns),
                           .depth = bb_divide_up(product->left.matrix.columns, 64),
                           .parts = bb_is_complex(result->type) ? 2 : 1};
    int64_t members = bb_batch_count(result);
    job.right.words = job.left.words + members * job.parts * job.left.lines * job.depth;
    int64_t words = members * (job.left.lines + job.right.lines) * job.depth;
    int64_t strips = members * result->rows * bb_divide_up(result->columns, BB_SIGN_STRIP);
    return bb_fixture_job(fixture, BB_JOB_pack_signs, &job, words, NULL, error) &&
           bb_fixture_job(fixture, BB_JOB_compare_popcount, &job, strips, stats, error);
}
