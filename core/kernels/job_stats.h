/* The statistics that a job reports. Each thread collects its own, and the device merges them. */
#ifndef BB_KERNELS_JOB_STATS_H
#define BB_KERNELS_JOB_STATS_H

#include "core/numeric/dtype.h"

/* The largest error ratio (error / tolerance). It is also the ratio of an error that is NaN or
 * whose tolerance is 0. It is finite because JSON has no infinity. */
#define BB_RATIO_LIMIT 1e9

/* The output that holds a wrong value. The auxiliary matrix and the block scales are compared
 * together with the elements of the result. */
typedef enum { BB_IN_RESULT, BB_IN_AUX, BB_IN_BLOCK_SCALES } bb_fault_place;

/* A value and what was expected of it. It counts as a fault if they differ by more than the
 * tolerance. */
typedef struct {
    /* For memory that should have stayed unchanged, `row` holds the offset. */
    int64_t row, column, batch_index;
    bb_number got, expected;
    double tolerance;
    bb_fault_place place;
} bb_fault;

/* The squares of the norms of an output's error and of its exact value. */
typedef struct {
    double error_squares, exact_squares;
    uint64_t has_nonzero; /* An exact value is not 0, though its square may be. */
} bb_error_norms;

BB_INLINE void bb_merge_norms(bb_error_norms *total, const bb_error_norms *partial)
{
    total->error_squares += partial->error_squares;
    total->exact_squares += partial->exact_squares;
    total->has_nonzero |= partial->has_nonzero;
}

typedef struct {
    uint64_t faults;
    uint64_t first_item; /* The lowest item that has a fault. */
    uint64_t nonfinite, nonzero;
    uint64_t unwritten; /* The elements of an output that are still poison. */
    uint64_t digest;    /* The sum of a hash of each element of an output. */
    double worst_ratio; /* The largest error / tolerance. */
    double largest;     /* The largest absolute real or imaginary part in an output. */
    double sum, sum_of_squares;
    bb_error_norms norms;
    bb_fault fault; /* This is not merged. To get it, run the job on `first_item` alone. */
} bb_job_stats;

BB_INLINE bb_job_stats bb_empty_stats(void)
{
    bb_job_stats stats = {0, UINT64_MAX};
    return stats;
}

BB_INLINE void bb_merge_stats(bb_job_stats *total, const bb_job_stats *partial)
{
    if (partial->first_item < total->first_item) {
        total->first_item = partial->first_item;
        total->fault = partial->fault;
    }
    total->faults += partial->faults;
    total->nonfinite += partial->nonfinite;
    total->nonzero += partial->nonzero;
    total->unwritten += partial->unwritten;
    total->digest += partial->digest;
    total->sum += partial->sum;
    total->sum_of_squares += partial->sum_of_squares;
    bb_merge_norms(&total->norms, &partial->norms);
    total->worst_ratio = fmax(total->worst_ratio, partial->worst_ratio);
    total->largest = fmax(total->largest, partial->largest);
}

/* Moves the statistics of earlier jobs to the host, and leaves empty ones for the next jobs. */
typedef struct {
    bb_job_stats *on_device, *on_host;
} bb_collect_stats_job;

BB_INLINE void bb_collect_stats_item(const bb_collect_stats_job *job, int64_t item,
                                     bb_job_stats *stats)
{
    (void)stats;
    job->on_host[item] = job->on_device[item];
    job->on_device[item] = bb_empty_stats();
}

/* A thread visits its items in ascending order, so its first fault is in its lowest faulty item. */
BB_INLINE void bb_record_fault(bb_job_stats *stats, int64_t item, bb_fault fault)
{
    if (stats->faults++ > 0)
        return;
    stats->first_item = (uint64_t)item;
    stats->fault = fault;
}

#endif
