/* A job is a function of one item, written once, that a device runs over a range of items: the
 * CPU in threads, a GPU as a kernel. All filling and checking is done by jobs. */
#ifndef BB_KERNELS_LIST_H
#define BB_KERNELS_LIST_H

#include "core/kernels/compare_popcount.h"
#include "core/kernels/compare_sampled.h"
#include "core/kernels/fill_guard.h"
#include "core/kernels/residual.h"

/* Each job's name, which gives its function bb_NAME_item, and the type of its description. */
#define BB_JOBS(_)                                                                                 \
    _(fill, bb_storage_job)                                                                        \
    _(inspect, bb_storage_job)                                                                     \
    _(l2_flush, bb_l2_flush_job)                                                                   \
    _(compare_bits, bb_compare_bits_job)                                                           \
    _(partial_sums, bb_sampled_job)                                                                \
    _(compare_sampled, bb_sampled_job)                                                             \
    _(pack_signs, bb_popcount_job)                                                                 \
    _(compare_popcount, bb_popcount_job)                                                           \
    _(multiply, bb_multiply_job)                                                                   \
    _(reflect, bb_reflect_job)

#define BB_JOB_NAME(name, type) BB_JOB_##name,
typedef enum { BB_JOBS(BB_JOB_NAME) BB_JOB_COUNT } bb_job_kind;

typedef struct {
    bb_job_kind kind;
    const void *description;
    int64_t first, count;
} bb_job;

#endif
