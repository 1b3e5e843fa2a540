/* Jobs that visit every place of an operand's memory: its elements, its padding and its guards. */
#ifndef BB_KERNELS_FILL_GUARD_H
#define BB_KERNELS_FILL_GUARD_H

#include "core/kernels/generate.h"
#include "core/kernels/job_stats.h"

typedef struct {
    bb_operand operand;
    int64_t first, count; /* offsets; the guard before the operand is at negative ones */
    bool written;         /* the routine may change the elements */
    bb_matrix scales;     /* of a block-scaled output */
} bb_storage_job;

/* Places to an item. Two threads must not share a byte. */
BB_INLINE int bb_fill_width(bb_type type)
{
    return (int)bb_max(1, 8 / bb_type_bits(type));
}

BB_INLINE void bb_fill_item(const bb_storage_job *job, int64_t item, bb_job_stats *stats)
{
    (void)stats;
    const bb_matrix *matrix = &job->operand.matrix;
    int width = bb_fill_width(matrix->type);
    for (int64_t place = item * width; place < bb_min((item + 1) * width, job->count); place++) {
        int64_t offset = job->first + place;
        bb_store(matrix->type, matrix->data, offset, bb_content(&job->operand, offset));
    }
}

/* Counts the kinds of value in an output; all else must be, bit for bit, as it was filled. */
BB_INLINE void bb_inspect_item(const bb_storage_job *job, int64_t item, bb_job_stats *stats)
{
    const bb_matrix *matrix = &job->operand.matrix;
    int64_t offset = job->first + item;
    int64_t i, j, member;
    bb_bits bits = bb_load(matrix->type, matrix->data, offset);
    if (job->written && bb_locate(matrix, offset, &i, &j, &member)) {
        bb_number value = bb_decode(matrix->type, bits);
        stats->nonfinite += !(isfinite(value.re) && isfinite(value.im));
        stats->nonzero += !bb_equals(value, 0);
        stats->largest = fmax(stats->largest, fmax(fabs(value.re), fabs(value.im)) *
                                                  bb_scale_at(&job->scales, i, j, member));
        return;
    }
    if (job->written && bb_is_own_padding(matrix, offset))
        return;
    bb_bits content = bb_content(&job->operand, offset);
    if (bits.re != content.re || bits.im != content.im) {
        bb_fault fault = {
            offset, 0, 0, bb_decode(matrix->type, bits), bb_decode(matrix->type, content), 0};
        bb_record_fault(stats, item, fault);
    }
}

/* Memory that must be, bit for bit, as a copy of it is. */
typedef struct {
    bb_type type;
    const void *data, *copy;
} bb_compare_bits_job;

BB_INLINE void bb_compare_bits_item(const bb_compare_bits_job *job, int64_t item,
                                    bb_job_stats *stats)
{
    bb_bits now = bb_load(job->type, job->data, item), then = bb_load(job->type, job->copy, item);
    if (now.re != then.re || now.im != then.im) {
        bb_fault fault = {item};
        bb_record_fault(stats, item, fault);
    }
}

/* Memory that is read only to push all else out of the cache. It is written once before, since on
 * the host the pages that were never written are all one page. */
typedef struct {
    bb_bits *data;
    bool writes;
} bb_l2_flush_job;

BB_INLINE void bb_l2_flush_item(const bb_l2_flush_job *job, int64_t item, bb_job_stats *stats)
{
    bb_bits own = {(uint64_t)item, 0};
    if (job->writes)
        job->data[item] = own;
    else
        stats->nonzero += job->data[item].re != 0;
}

#endif
