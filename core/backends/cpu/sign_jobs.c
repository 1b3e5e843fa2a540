/* The CPU's forms of the jobs pack_signs and compare_popcount. */
#include "core/backends/cpu/jobs.h"
#include "core/backends/cpu/parallel_for.h"
#include "core/backends/cpu/segment.h"
#include "core/backends/cpu/specialize.h"

enum { MIN_WORDS_PER_RANGE = 1024, MIN_STRIPS_PER_RANGE = 1024 };

/* This generates the 64 elements of a word together. */
static void pack_range(const bb_job *range, bb_job_stats *stats)
{
    (void)stats;
    const bb_popcount_job *job = range->description;
    for (int64_t item = range->first; item < range->first + range->count; item++) {
        bb_sign_place place = bb_sign_place_of(job, item);
        int64_t term = 64 * place.word;
        bb_segment segment = {place.is_left ? place.line : term,
                              place.is_left ? term : place.line,
                              place.batch_index,
                              !place.is_left,
                              place.is_left,
                              (int)place.terms};
        bb_number values[64];
        if (place.terms > 0)
            bb_generate_segment(place.factor, &segment, values);
        bb_sign_word re = {0, 0}, im = {0, 0};
        for (int bit = 0; bit < place.terms; bit++)
            bb_set_sign(&re, bit, values[bit].re);
        for (int bit = 0; job->parts == 2 && bit < place.terms; bit++)
            bb_set_sign(&im, bit, values[bit].im);
        bb_store_signs(job, &place, re, im);
    }
}

void bb_cpu_pack_signs(const bb_job *job, bb_job_stats *stats)
{
    if (((const bb_popcount_job *)job->description)->classes == 1)
        bb_parallel_for(pack_range, job, MIN_WORDS_PER_RANGE, stats);
    else
        bb_cpu_run_items(job, stats);
}

/* Returns whether a real result is just alpha times the sums, in an ordinary matrix. */
static bool is_plain_product(const bb_product *product)
{
    const bb_matrix *result = &product->result;
    return result->structure == BB_GENERAL && !result->banded && !bb_is_complex(result->type) &&
           bb_equals(product->beta, 0) && !product->root && !product->residual &&
           !product->lt_operands.has_epilogue && !bb_adds_transpose(product);
}

/* Returns whether all results of one item are exactly right, as they usually are. */
static bool is_exact(const bb_popcount_job *job, int64_t i, int64_t j, int64_t batch_index)
{
    const bb_matrix *result = &job->product.result;
    double sums[BB_SIGN_STRIP] = {0};
    bb_add_strip(job, bb_sign_line(job, &job->left, batch_index, 0, i),
                 bb_sign_line(job, &job->right, batch_index, 0, j), j, 1, sums);
    for (int c = 0; c < bb_min(BB_SIGN_STRIP, result->columns - j); c++) {
        int64_t offset = bb_offset(result, i, j + c, batch_index);
        bb_number got = bb_decode(result->type, bb_load(result->type, result->data, offset));
        if (got.re != job->product.alpha.re * sums[c])
            return false;
    }
    return true;
}

/* This is several times faster with the popcnt instruction. */
BB_INLINE_ALL BB_ALSO_FOR("popcnt") static void compare_range(const bb_job *range,
                                                              bb_job_stats *stats)
{
    const bb_popcount_job job = *(const bb_popcount_job *)range->description;
    bool is_plain = is_plain_product(&job.product);
    for (int64_t item = range->first; item < range->first + range->count; item++) {
        int64_t i, j, batch_index;
        bb_locate_strip(&job, item, &i, &j, &batch_index);
        if (!is_plain || !is_exact(&job, i, j, batch_index))
            bb_compare_popcount_item(&job, item, stats);
    }
}

void bb_cpu_compare_popcount(const bb_job *job, bb_job_stats *stats)
{
    bb_parallel_for(compare_range, job, MIN_STRIPS_PER_RANGE, stats);
}
