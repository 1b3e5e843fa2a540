/* The kernel that copies a matrix into another type and another layout. */
#ifndef BB_KERNELS_CONVERT_H
#define BB_KERNELS_CONVERT_H

#include "core/kernels/fill_guard.h"

/* The distances, in elements, from one element of an array to its neighbours. */
typedef struct {
    int64_t row, column, batch;
} bb_steps;

typedef struct {
    bb_matrix to;   /* Its padding is filled with zeros. */
    int64_t length; /* The span of `to`. */
    const void *from;
    bb_steps from_steps;
    bb_type from_type;
    bool same_layout; /* `from` has the layout of `to`, and the steps are not used. */
} bb_convert_job;

/* Rounding is expected of a floating-point type. An integer type must hold the value exactly, and
 * a real type cannot hold an imaginary part. */
BB_INLINE bool bb_can_hold(bb_type type, bb_number value, bb_bits encoded)
{
    if (value.im != 0 && !bb_is_complex(type))
        return false;
    if (!bb_is_integer(type) && type != BB_BIT)
        return true;
    bb_number stored = bb_decode(type, encoded);
    return stored.re == value.re && stored.im == value.im;
}

/* A value that the new type cannot hold is a fault, whose `row` is its index in `from`. */
BB_INLINE void bb_convert_item(const bb_convert_job *job, int64_t item, bb_job_stats *stats)
{
    const bb_matrix *to = &job->to;
    int width = bb_elements_per_item(to->type);
    for (int64_t offset = item * width; offset < bb_min((item + 1) * width, job->length);
         offset++) {
        bb_bits bits = {0, 0};
        int64_t i, j, batch_index;
        if (bb_locate(to, offset, &i, &j, &batch_index)) {
            const bb_steps *steps = &job->from_steps;
            int64_t index = job->same_layout
                                ? offset
                                : i * steps->row + j * steps->column + batch_index * steps->batch;
            bits = bb_load(job->from_type, job->from, index);
            if (job->from_type != to->type) {
                bb_number value = bb_decode(job->from_type, bits);
                bits = bb_encode(to->type, value);
                bb_fault fault = {index, 0, 0, value};
                if (!bb_can_hold(to->type, value, bits))
                    bb_record_fault(stats, item, fault);
            }
        }
        bb_store(to->type, to->data, offset, bits);
    }
}

#endif
