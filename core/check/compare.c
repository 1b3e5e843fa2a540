#include "core/check/compare.h"

enum {
    MAX_GRID_SPACING = 32,
    /* If sums are few and long, several threads share each of them. This many partial sums in total
     * give enough threads to fill a GPU. */
    MAX_PARTIAL_SUMS = 1 << 17,
    MIN_TERMS_PER_PARTIAL_SUM = 64,
};

/* So many terms for the whole batch are always affordable. An audit compares many results, so it
 * gives each fewer. */
static const double AFFORDABLE_TERMS = 0x1p22, AFFORDABLE_TERMS_IN_AUDIT = 0x1p17;

/* Chooses the finest grid that costs about as much as filling the operands does, or is affordable
 * anyway. The cost is counted in terms. */
static int64_t grid_spacing(const bb_matrix *result, int64_t terms, double affordable)
{
    int64_t rows = result->rows, columns = result->columns;
    double m = (double)rows, n = (double)columns, k = (double)terms;
    double budget = fmax(affordable / (double)bb_batch_count(result), 2 * (m * k + k * n + m * n));
    for (int64_t spacing = 1; spacing < MAX_GRID_SPACING; spacing *= 2) {
        double points =
            (double)bb_grid_lines(rows, spacing) * (double)bb_grid_lines(columns, spacing);
        if (points * k <= budget)
            return spacing;
    }
    return MAX_GRID_SPACING;
}

bool bb_compare_is_small(const bb_matrix *result, int64_t k)
{
    return grid_spacing(result, k, AFFORDABLE_TERMS) == 1;
}

static int64_t padded_lines(int64_t lines)
{
    return bb_divide_up(lines, BB_SIGN_BLOCK) * BB_SIGN_BLOCK;
}

double bb_compare_scratch(const bb_matrix *result, int64_t k)
{
    double partial_sums_bytes = (double)MAX_PARTIAL_SUMS * sizeof(bb_sum);
    if (bb_compare_is_small(result, k))
        return partial_sums_bytes;
    double words = (double)(padded_lines(result->rows) + padded_lines(result->columns)) *
                   (double)bb_batch_count(result) * (double)bb_divide_up(k, 64) *
                   (bb_is_complex(result->type) ? 2 : 1);
    return fmax(partial_sums_bytes, words * sizeof(bb_sign_word));
}

static int64_t threads_per_sum(int64_t points, int64_t k)
{
    int64_t threads = bb_min(MAX_PARTIAL_SUMS / bb_max(1, points), k / MIN_TERMS_PER_PARTIAL_SUM);
    /* A single thread adds up the partial sums of a point. With more of them than this, that thread
     * would become the bottleneck. */
    return bb_min(threads, (int64_t)sqrt((double)k) * 4);
}

static bool compare_on_grid(bb_fixture *fixture, const bb_product *product, int64_t row_spacing,
                            int64_t column_spacing, uint64_t seed, bb_job_stats *stats,
                            bb_error *error)
{
    int64_t k = bb_inner_dimension(&product->left.matrix, &product->right.matrix);
    bb_sampled_job job = {*product, row_spacing, column_spacing, .partial = fixture->scratch,
                          .seed = seed};
    job.rows = bb_grid_lines(product->result.rows, row_spacing);
    job.columns = bb_grid_lines(product->result.columns, column_spacing);
    int64_t points = job.rows * job.columns * bb_batch_count(&product->result);
    if (fixture->stream->device->backend->capabilities->splits_long_sums)
        job.threads_per_sum = threads_per_sum(points, k);
    if (job.threads_per_sum > 1 && !bb_fixture_job(fixture, BB_JOB_partial_sums, &job,
                                                   points * job.threads_per_sum, NULL, error))
        return false;
    return bb_fixture_job(fixture, BB_JOB_compare_sampled, &job, points, stats, error);
}

bool bb_compare_sampled(bb_fixture *fixture, const bb_product *product, bb_job_stats *stats,
                        bb_error *error)
{
    int64_t rows = product->result.rows, columns = product->result.columns;
    int64_t k = bb_inner_dimension(&product->left.matrix, &product->right.matrix);
    double affordable = fixture->audit_seed ? AFFORDABLE_TERMS_IN_AUDIT : AFFORDABLE_TERMS;
    int64_t spacing = grid_spacing(&product->result, k, affordable);
    /* After a sparse grid come the first and last columns, and then the first and last rows. These
     * edges use every element of both factors. */
    const int64_t spacings[3][2] = {{spacing, spacing}, {1, columns}, {rows, 1}};
    int grids = spacing > 1 ? 3 : 1;
    *stats = bb_empty_stats();
    for (int i = 0; i < grids && stats->faults == 0; i++) {
        /* In an audit, the candidate cannot know where the grid is. */
        uint64_t seed = i == 0 ? fixture->audit_seed : 0;
        /* The norms come from the sparse grid, which has the edges in their proper share. */
        bb_product compared = *product;
        compared.skips_norms = product->skips_norms || i > 0;
        bb_job_stats found;
        if (!compare_on_grid(fixture, &compared, spacings[i][0], spacings[i][1], seed, &found,
                             error))
            return false;
        bb_merge_stats(stats, &found);
    }
    return true;
}

static bool has_no_zeros(const bb_operand *factor)
{
    return factor->matrix.structure == BB_GENERAL && !factor->matrix.banded &&
           factor->pattern.kind == BB_SIGNS && factor->pattern.thinning.period <= 1;
}

/* Returns the value for `classes` in bb_popcount_job. It is 1 for a product that is added to its
 * transpose, because there the right factor's columns also serve as rows. */
static int64_t count_classes(const bb_product *product)
{
    const bb_matrix *right = &product->right.matrix;
    const bb_thinning *thinning = &product->right.pattern.thinning;
    bool is_by_column = !thinning->left && thinning->run == 1 && thinning->shift == 0;
    bool is_general = right->structure == BB_GENERAL && !right->transposed_view;
    return is_by_column && is_general && !bb_adds_transpose(product) ? thinning->period : 1;
}

bool bb_compare_popcount(bb_fixture *fixture, const bb_product *product, bb_job_stats *stats,
                         bb_error *error)
{
    const bb_matrix *result = &product->result;
    bb_popcount_job job = {.product = *product,
                           .left = {fixture->scratch, padded_lines(result->rows)},
                           .right.lines = padded_lines(result->columns),
                           .words_per_line = bb_divide_up(product->left.matrix.columns, 64),
                           .parts = bb_is_complex(result->type) ? 2 : 1,
                           .classes = count_classes(product)};
    job.is_dense = has_no_zeros(&product->left) && has_no_zeros(&product->right) &&
                   bb_is_complex(product->left.matrix.type) == bb_is_complex(result->type);
    int64_t batch_count = bb_batch_count(result);
    job.right.words =
        job.left.words + batch_count * job.parts * job.left.lines * job.words_per_line;
    int64_t words = batch_count * (job.left.lines + job.right.lines) * job.words_per_line;
    int64_t strips = batch_count * result->rows * bb_divide_up(result->columns, BB_SIGN_STRIP);
    if (!bb_fixture_job(fixture, BB_JOB_pack_signs, &job, words, NULL, error))
        return false;
    return bb_fixture_job(fixture, BB_JOB_compare_popcount, &job, strips, stats, error);
}
