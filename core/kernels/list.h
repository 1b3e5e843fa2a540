/* The list of built-in kernels, which do all the filling and checking. Each is a function that
 * handles one item, and is written once for all devices. A job runs that function over a range of
 * items: in threads on the CPU, or as a CUDA kernel on a GPU. */
#ifndef BB_KERNELS_LIST_H
#define BB_KERNELS_LIST_H

#include "core/kernels/compare_popcount.h"
#include "core/kernels/compare_sampled.h"
#include "core/kernels/convert.h"
#include "core/kernels/difference.h"
#include "core/kernels/fill_guard.h"
#include "core/kernels/memory_test.h"
#include "core/kernels/residual.h"

/* Each kernel's name and the type of its arguments. Its function is bb_NAME_item. */
#define BB_JOBS(_)                                                                                 \
    _(fill, bb_storage_job)                                                                        \
    _(inspect, bb_storage_job)                                                                     \
    _(collect_stats, bb_collect_stats_job)                                                         \
    _(l2_flush, bb_l2_flush_job)                                                                   \
    _(compare_bits, bb_compare_bits_job)                                                           \
    _(test_memory, bb_test_memory_job)                                                             \
    _(snapshot, bb_snapshot_job)                                                                   \
    _(rewrite, bb_rewrite_job)                                                                     \
    _(convert, bb_convert_job)                                                                     \
    _(difference, bb_difference_job)                                                               \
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
    const void *description; /* The arguments, of the type that BB_JOBS gives for this kind. */
    int64_t first, count;    /* The range of items. */
} bb_job;

#endif
