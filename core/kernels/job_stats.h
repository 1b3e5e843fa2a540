/* What a job reports. Each thread keeps its own findings, and the device merges them. */
#ifndef BB_KERNELS_JOB_STATS_H
#define BB_KERNELS_JOB_STATS_H

#include "core/numeric/dtype.h"

/* The error ratio of anything that has no tolerance, or is not a number. Finite, for JSON's sake.
 */
#define BB_RATIO_LIMIT 1e9

/* The outputs that are judged along with each element of a product. */
typedef enum { BB_IN_RESULT, BB_IN_AUX, BB_IN_BLOCK_SCALES } bb_fault_place;

typedef struct {
    int64_t row, column, member; /* a damaged place outside the matrix has its offset in `row` */
    bb_number got, expected;
    double tolerance;
    bb_fault_place place;
} bb_fault;

typedef struct {
    uint64_t faults;
    uint64_t first_item; /* the least item with a fault */
    uint64_t nonfinite, nonzero;
    double worst_ratio;
    double largest; /* in size, of the parts of an output's elements */
    bb_fault fault; /* not merged: to read it, run the job on `first_item` alone */
} bb_job_stats;

BB_INLINE bb_job_stats bb_empty_stats(void)
{
    bb_job_stats stats = {0, UINT64_MAX};
    return stats;
}

/* A thread visits its items in rising order, so its first fault is its least. */
BB_INLINE void bb_record_fault(bb_job_stats *stats, int64_t item, bb_fault fault)
{
    if (stats->faults++ > 0)
        return;
    stats->first_item = (uint64_t)item;
    stats->fault = fault;
}

#endif
