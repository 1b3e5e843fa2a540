/* Kernels that fill and inspect all of an operand's memory: its elements, its padding and its
 * guards. The kernels that compare memory with a copy, and that flush the L2 cache, are here too.
 */
#ifndef BB_KERNELS_FILL_GUARD_H
#define BB_KERNELS_FILL_GUARD_H

#include "core/kernels/generate.h"
#include "core/kernels/job_stats.h"

typedef struct {
    bb_operand operand;
    int64_t first, count; /* A range of offsets. Those in the leading guard are negative. */
    bool written;         /* The routine may change the elements. */
    bb_matrix scales;     /* The block scales of an output that has them. */
} bb_storage_job;

/* Returns how many elements one item fills. It is more than 1 for types that are smaller than a
 * byte, because two threads must not write to the same byte. */
BB_INLINE int bb_elements_per_item(bb_type type)
{
    return (int)bb_max(1, 8 / bb_type_bits(type));
}

/* Finds the element at an offset, if there is one and the short paths below can handle it. */
BB_INLINE bool bb_has_short_path(const bb_matrix *matrix, int64_t offset, int64_t *i, int64_t *j,
                                 int64_t *batch_index)
{
    return bb_is_full_and_real(matrix) && bb_locate_in_full(matrix, offset, i, j, batch_index);
}

BB_INLINE void bb_store_real(bb_type type, void *data, int64_t offset, double value)
{
    bb_store(type, data, offset, bb_encode(type, bb_complex(value, 0)));
}

BB_INLINE bool bb_holds_real(bb_type type, const void *data, int64_t offset, double value)
{
    return bb_load(type, data, offset).re == bb_encode(type, bb_complex(value, 0)).re;
}

BB_INLINE void bb_fill_item(const bb_storage_job *job, int64_t item, bb_job_stats *stats)
{
    (void)stats;
    const bb_matrix *matrix = &job->operand.matrix;
    int64_t i, j, batch_index;
    if (bb_is_elementwise(&job->operand.pattern) &&
        bb_has_short_path(matrix, job->first + item, &i, &j, &batch_index)) {
        double value = bb_generate_elementwise(&job->operand, i, j, batch_index);
        BB_WITH_REAL_TYPE(bb_store_real, matrix->type, matrix->data, job->first + item, value);
        return;
    }
    int width = bb_elements_per_item(matrix->type);
    for (int64_t index = item * width; index < bb_min((item + 1) * width, job->count); index++) {
        int64_t offset = job->first + index;
        bb_store(matrix->type, matrix->data, offset, bb_initial_bits(&job->operand, offset));
    }
}

/* Adds an element of an output to the digest, and to the counts of non-finite, non-zero and
 * unwritten values. Returns its value. */
BB_INLINE bb_number bb_count_output(bb_type type, const void *data, int64_t offset,
                                    bb_job_stats *stats)
{
    bb_bits bits = bb_load(type, data, offset);
    bb_number value = bb_decode(type, bits);
    stats->nonfinite += !(isfinite(value.re) && isfinite(value.im));
    stats->nonzero += !bb_equals(value, 0);
    stats->unwritten += !isfinite(value.re) && bits.re == bb_poison(type).re;
    /* Digests in old records are compared with new ones, so this hash must not change. */
    stats->digest += bb_hash(bits.re ^ (bits.im << 32 | bits.im >> 32), (uint64_t)offset);
    return value;
}

/* Inspects an element of a full, real matrix. Returns false if it needs the general path, which
 * also describes any fault. */
BB_INLINE bool bb_inspect_on_short_path(const bb_storage_job *job, int64_t offset,
                                        bb_job_stats *stats)
{
    const bb_matrix *matrix = &job->operand.matrix;
    int64_t i, j, batch_index;
    if (job->scales.data || !bb_has_short_path(matrix, offset, &i, &j, &batch_index))
        return false;
    if (job->written) {
        bb_number value =
            BB_WITH_REAL_TYPE(bb_count_output, matrix->type, matrix->data, offset, stats);
        if (fabs(value.re) > stats->largest)
            stats->largest = fabs(value.re);
        return true;
    }
    if (!bb_is_elementwise(&job->operand.pattern))
        return false;
    double initial = bb_generate_elementwise(&job->operand, i, j, batch_index);
    return BB_WITH_REAL_TYPE(bb_holds_real, matrix->type, matrix->data, offset, initial);
}

/* An element of an output is counted, and updates the largest value. Any other memory must still
 * have exactly the bits with which it was filled, except for an output's own padding. */
BB_INLINE void bb_inspect_item(const bb_storage_job *job, int64_t item, bb_job_stats *stats)
{
    const bb_matrix *matrix = &job->operand.matrix;
    int64_t offset = job->first + item;
    if (bb_inspect_on_short_path(job, offset, stats))
        return;
    int64_t i, j, batch_index;
    if (job->written && bb_locate(matrix, offset, &i, &j, &batch_index)) {
        bb_number value = bb_count_output(matrix->type, matrix->data, offset, stats);
        stats->largest = fmax(stats->largest, fmax(fabs(value.re), fabs(value.im)) *
                                                  bb_scale_at(&job->scales, i, j, batch_index));
        return;
    }
    if (job->written && bb_is_own_padding(matrix, offset))
        return;
    bb_bits bits = bb_load(matrix->type, matrix->data, offset);
    bb_bits initial = bb_initial_bits(&job->operand, offset);
    if (bits.re != initial.re || bits.im != initial.im) {
        bb_fault fault = {
            offset, 0, 0, bb_decode(matrix->type, bits), bb_decode(matrix->type, initial), 0};
        bb_record_fault(stats, item, fault);
    }
}

/* Compares memory with an earlier copy of it, bit for bit. */
typedef struct {
    bb_type type;
    const void *data, *copy;
} bb_compare_bits_job;

BB_INLINE void bb_compare_bits_item(const bb_compare_bits_job *job, int64_t item,
                                    bb_job_stats *stats)
{
    bb_bits current = bb_load(job->type, job->data, item);
    bb_bits saved = bb_load(job->type, job->copy, item);
    if (current.re != saved.re || current.im != saved.im) {
        bb_fault fault = {item};
        bb_record_fault(stats, item, fault);
    }
}

/* A snapshot misses a change in a tenth of the elements about once in a million times. */
enum { BB_SNAPSHOT_ELEMENTS = 128 };

/* Copies random elements of a matrix, or compares them with such a copy. */
typedef struct {
    bb_matrix matrix; /* It may be empty. */
    uint64_t seed;
    bb_number *elements;
    bool compares;
} bb_snapshot_job;

BB_INLINE void bb_snapshot_item(const bb_snapshot_job *job, int64_t item, bb_job_stats *stats)
{
    const bb_matrix *matrix = &job->matrix;
    if (matrix->rows == 0 || matrix->columns == 0)
        return;
    uint64_t random = bb_hash(job->seed, (uint64_t)item);
    double row = bb_fraction(bb_hash(random, 0)) * (double)matrix->rows;
    double column = bb_fraction(bb_hash(random, 1)) * (double)matrix->columns;
    double batch_index = bb_fraction(bb_hash(random, 2)) * (double)bb_batch_count(matrix);
    bb_number value = bb_get(matrix, (int64_t)row, (int64_t)column, (int64_t)batch_index);
    bb_number *saved = &job->elements[item];
    if (!job->compares) {
        *saved = value;
    } else if (bb_double_bits(saved->re) != bb_double_bits(value.re) ||
               bb_double_bits(saved->im) != bb_double_bits(value.im)) {
        bb_fault fault = {item};
        bb_record_fault(stats, item, fault);
    }
}

/* Writes to each byte the value that it has. This changes only where the caches hold it. */
typedef struct {
    volatile char *bytes;
} bb_rewrite_job;

BB_INLINE void bb_rewrite_item(const bb_rewrite_job *job, int64_t item, bb_job_stats *stats)
{
    (void)stats;
    char value = job->bytes[item];
    job->bytes[item] = value;
}

/* Reads a block of memory only to evict everything else from the cache. The block must be written
 * once first, because the host maps all pages that were never written to one physical page. */
typedef struct {
    bb_bits *data;
    bool writes;
} bb_l2_flush_job;

BB_INLINE void bb_l2_flush_item(const bb_l2_flush_job *job, int64_t item, bb_job_stats *stats)
{
    bb_bits value = {(uint64_t)item, 0};
    if (job->writes)
        job->data[item] = value;
    else
        stats->nonzero += job->data[item].re != 0;
}

#endif
