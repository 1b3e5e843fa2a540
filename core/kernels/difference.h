/* The kernel that measures how much a buffer differs from a reference. */
#ifndef BB_KERNELS_DIFFERENCE_H
#define BB_KERNELS_DIFFERENCE_H

#include "core/kernels/job_stats.h"

/* What is computed for each element x and its reference r. */
typedef enum {
    BB_REFERENCE_SIZE, /* |r|, or 0 if that is not finite. */
    BB_DISTANCE,       /* |x - r|. It is infinite if either is NaN. */
    BB_SCALED_DISTANCE /* |x - r| / (|r| + mean_size). Two NaNs count as equal. */
} bb_quantity;

typedef struct {
    const void *data, *reference;
    bb_type type, reference_type;
    bb_quantity quantity;
    int64_t length;
    double mean_size;
    double largest; /* The largest value of the quantity, or 0 if that is not known yet. */
} bb_difference_job;

BB_INLINE double bb_part_distance(double a, double b, bool nans_are_equal)
{
    if (a == b || (nans_are_equal && isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

/* `nonzero` counts the elements whose bits differ, and `sum` becomes the mean of the quantity. Once
 * the largest value is known, the squares are summed relative to it, so that they can neither
 * overflow nor vanish. Each element that reaches it is then recorded as a fault. */
BB_INLINE void bb_difference_item(const bb_difference_job *job, int64_t item, bb_job_stats *stats)
{
    bb_bits bits = bb_load(job->type, job->data, item);
    bb_bits reference_bits = bb_load(job->reference_type, job->reference, item);
    bb_number x = bb_decode(job->type, bits), r = bb_decode(job->reference_type, reference_bits);
    double size = isfinite(bb_modulus(r)) ? bb_modulus(r) : 0;
    double value = size;
    if (job->quantity != BB_REFERENCE_SIZE) {
        bool scaled = job->quantity == BB_SCALED_DISTANCE;
        value = bb_modulus(
            bb_complex(bb_part_distance(x.re, r.re, scaled), bb_part_distance(x.im, r.im, scaled)));
        if (scaled && value > 0 && isfinite(value))
            value /= size + job->mean_size;
    }
    stats->nonzero += bits.re != reference_bits.re || bits.im != reference_bits.im;
    stats->largest = fmax(stats->largest, value);
    stats->sum += value / (double)job->length;
    if (job->largest == 0)
        return;
    double ratio = value == job->largest ? 1 : value / job->largest;
    stats->sum_of_squares += ratio * ratio;
    if (value == job->largest) {
        bb_fault fault = {item};
        bb_record_fault(stats, item, fault);
    }
}

#endif
